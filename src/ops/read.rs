//! The one read path: sources, the facts of their runs, and surveys.

pub mod locate;
pub mod past;
pub mod sources;
pub mod survey;

//! What runwatch stores, a file for each subject.

pub mod beat;
mod engine;
pub mod formats;
pub mod run;
mod run_number;

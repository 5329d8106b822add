//! The statements that find things out.

pub mod audit;
pub mod beats;
mod changes;
pub mod claims;
pub mod doctor;
mod external_beats;
pub mod family;
pub mod finished;
pub mod groups;
pub mod history;
pub mod keyed;
pub mod log;
pub mod movement;
mod names;
pub mod past;
pub mod runs;
mod schedules;
mod steps;
mod vanished;
mod work;

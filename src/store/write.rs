//! What runwatch stores, a file for each subject.

pub mod beat;
pub mod formats;
pub mod incidents;
pub mod policy;
pub mod run;
pub mod watchdog;

//! Every judgement and every transition, as pure functions. `now` is always an argument.

pub mod change;
pub mod doctor;
pub mod engine;
pub mod family;
pub mod fleet;
pub mod guess_mapping;
pub mod history;
pub mod policy;
pub mod run;
#[cfg(test)]
pub mod scene;
pub mod session;
pub mod watchdog;

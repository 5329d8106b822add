//! The rules that judge a single run, and describe it.

pub mod advice;
pub mod budget;
pub mod chain;
pub mod clock;
pub mod effects;
pub mod fingerprint;
pub mod growth;
pub mod last_failure;
pub mod limit;
pub mod liveness;
pub mod log;
pub mod long_cycle;
pub mod model_noise;
pub mod noise;
pub mod output;
pub mod owner;
pub mod progress;
pub mod proof;
pub mod reason;
pub mod repeats;
pub mod report;
pub mod scan;
pub mod session;
pub mod session_status;
pub mod session_work;
pub mod summary;
pub mod tally;
pub mod task;
pub mod tokens;
pub mod usual;
pub mod verdict;
pub mod wait;
pub mod warnings;
pub mod work;

#[cfg(test)]
mod tests;

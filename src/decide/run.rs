//! How one run is doing.

pub mod advice;
pub mod effects;
pub mod liveness;
pub mod log;
pub mod owner;
pub mod progress;
pub mod report;
pub mod summary;
pub mod tally;
pub mod verdict;
pub mod warnings;

#[cfg(test)]
mod tests;

//! How one run is doing.

pub mod advice;
pub mod liveness;
pub mod owner;
pub mod progress;
pub mod report;
pub mod summary;
pub mod verdict;
pub mod warnings;

#[cfg(test)]
mod tests;

//! Turns the facts that `doctor` read into health checks, and into answers to its questions.

mod cases;
pub mod count;
mod data;
mod questions;
mod storage;

pub use self::data::{data_checks, schema_check};
pub use self::questions::questions;
pub use self::storage::storage_checks;

#[cfg(test)]
mod tests;

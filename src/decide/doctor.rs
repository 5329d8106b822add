//! Judges what `doctor` read: first the checks, then whether the fleet can be trusted.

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

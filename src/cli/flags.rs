//! Flags that several commands share.

pub mod choice;
pub mod claim;
pub mod fleet;
pub mod global;
pub mod input;
pub mod operator;
pub mod read;
pub mod target;

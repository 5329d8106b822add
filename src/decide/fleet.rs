//! How a whole fleet is doing.

pub mod account;
pub mod findings;
pub mod measure;
pub mod movement;
pub mod survey;

#[cfg(test)]
mod tests;

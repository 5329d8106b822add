//! How a whole fleet is doing.

pub mod findings;
pub mod measure;
pub mod survey;

#[cfg(test)]
mod tests;

//! What the record tells: a run at a past moment, its story, and a timeline folded for people.

pub mod beats;
pub mod fold;
pub mod outage;
pub mod outline;
pub mod prune;
pub mod replay;
mod signs;
pub mod story;

#[cfg(test)]
mod tests;

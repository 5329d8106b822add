//! Rules about a whole fleet: its totals, and the problems that no single run shows.

pub mod account;
pub mod backlog;
pub mod blind_spots;
pub mod endings;
pub mod families;
pub mod findings;
pub mod flow;
pub mod measure;
pub mod movement;
pub mod suggest;
pub mod view;
pub mod watchdogs;
pub mod words;

#[cfg(test)]
mod tests;

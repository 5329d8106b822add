//! Rules about a whole fleet: its totals, and the problems that no single run shows.

pub mod account;
pub mod after_end;
pub mod arrivals;
pub mod backlog;
pub mod blind_spots;
pub mod causes;
pub mod endings;
pub mod failures;
pub mod families;
pub mod findings;
pub mod limits;
pub mod lost_sources;
pub mod measure;
pub mod misspelt;
pub mod movement;
pub mod services;
pub mod sessions;
pub mod starts;
pub mod suggest;
pub mod view;
pub mod watchdogs;
pub mod words;

#[cfg(test)]
mod tests;

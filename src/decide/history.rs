//! Rules about history: rebuilding a past moment, summarising a run or an outage, and folding a timeline.

pub mod beats;
pub mod engine_replay;
pub mod fold;
pub mod outage;
pub mod outline;
pub mod prune;
pub mod replay;
mod run_evidence;
pub mod state_changes;
pub mod state_events;
pub mod story;
pub mod transcript;

#[cfg(test)]
mod tests;

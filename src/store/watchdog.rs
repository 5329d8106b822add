//! Reads and writes the watchdog's own tables.

mod incidents;
mod outbox;
pub mod state;

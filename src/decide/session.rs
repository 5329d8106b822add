//! Rules for long-lived leases: those of a wrapped command, an agent's session and a client.

pub mod exec;
pub mod hook;
pub mod import;
pub mod lease;
pub mod look_back;
pub mod nudge;
pub mod refusal;
pub mod transcript;
pub mod turns;
pub mod unreported;

//! Rules for long-lived leases: those of a wrapped command, an agent's session and a client.

pub mod exec;
pub mod hook;
pub mod lease;
pub mod nudge;
pub mod refusal;
pub mod turns;

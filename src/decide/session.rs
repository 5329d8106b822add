//! Leases that last: a wrapped command, an agent's hooks, the client.

pub mod exec;
pub mod hook;
pub mod lease;
pub mod refusal;
pub mod turns;

//! Leases that last: a wrapped command, an agent's hooks, the client.

pub mod hook;

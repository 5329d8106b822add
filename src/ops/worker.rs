//! Workers that hold a lease over time: a wrapped command, an agent's hooks, the Rust client.

pub mod beat;
mod beating;
pub mod claim;
pub mod command;
pub mod effect;
pub mod exec;
mod heartbeats;
pub mod hook;
mod idle;
pub mod lease;
mod link;
pub mod serve;

pub use self::beating::{BeatingLease, Request};
pub use self::heartbeats::HeartbeatThread;
pub use self::link::Link;

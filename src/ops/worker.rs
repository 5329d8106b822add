//! The worker's side of a run: claims, heartbeats and effects, for the command line and the
//! clients.

pub mod beat;
mod beating;
pub mod claim;
pub mod command;
mod connection;
pub mod effect;
pub mod exec;
mod heartbeats;
pub mod hook;
mod idle;
pub mod lease;
pub mod serve;

pub use self::beating::{BeatingLease, ClaimRequest};
pub use self::connection::Connection;
pub use self::heartbeats::HeartbeatThread;

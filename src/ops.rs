//! One file for each use case: read, decide, write.

pub mod board;
pub mod bulk;
pub mod demo;
pub mod doctor;
pub mod history;
pub mod import;
pub mod init;
pub mod inspect;
pub mod ledger;
pub mod map;
pub mod policy;
pub mod probe;
pub mod prune;
pub mod read;
pub mod restore;
pub mod snapshot;
pub mod suggest;
pub mod watchdog;
pub mod worker;
pub mod write;

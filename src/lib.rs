//! The worker's side of runwatch: claim a run, record its progress, and make each side effect
//! at most once.
//!
//! A [`Worker`] claims runs from a database that `runwatch init` has made or adopted. Each claim
//! gives a [`Lease`], which carries the fencing token and beats in the background. Beats only
//! show that the process lives: a run that records no [`Lease::progress`] turns `stalled`.
//!
//! ```
//! use runwatch::{ErrorKind, Progress, Worker};
//!
//! # let folder = tempfile::tempdir()?;
//! # let database = folder.path().join("runs.db");
//! # runwatch::init(&database)?;
//! let mut worker = Worker::connect(&database, "w1")?;
//! let lease = worker.claim_run("index-7")?;
//! for page in 1..=3 {
//!     lease.step("fetch")?;
//!     match lease.progress(Progress::ToolOutcomeConfirmed, &page) {
//!         // Someone else may have the run by now.
//!         Err(error) if error.kind() == ErrorKind::LeaseLost => return Ok(()),
//!         other => other?,
//!     }
//! }
//! lease.succeed()?;
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```
//!
//! Every call blocks. From async code, make them on a thread where that is allowed.

#![cfg_attr(not(feature = "inside"), warn(missing_docs))]

mod cli;
mod client;
mod decide;
mod host;
mod http;
mod model;
mod ops;
mod render;
mod store;

pub use client::{CallError, Error, ErrorKind, Lease, Phase, Progress, Worker, init};

#[doc(hidden)]
pub fn main() -> std::process::ExitCode {
    host::supervise::helpers::run().unwrap_or_else(cli::main)
}

/// The private layers, opened for the tests in `tests/inside`. This is not a stable API.
#[cfg(feature = "inside")]
#[doc(hidden)]
pub mod inside {
    macro_rules! open {
        ($($layer:ident),*) => {$(pub mod $layer { pub use crate::$layer::*; })*};
    }
    open!(decide, host, model, ops, store);
}

//! Writes under a lease, and checks whether it still holds.

use std::ffi::OsString;

use crate::decide::session::lease;
use crate::model::*;
use crate::ops::write;
use crate::store::{Store, Tx};

/// Copies of `RUNWATCH_RUN` and `RUNWATCH_TOKEN`. Gemini CLI may keep from its hooks any variable whose name has
/// `TOKEN` in it, or in CI any that lacks its own prefix.
pub const GEMINI_RUN_VARIABLE: &str = "GEMINI_CLI_RUNWATCH_RUN";
pub const GEMINI_TOKEN_VARIABLE: &str = "GEMINI_CLI_RUNWATCH_LEASE";

pub fn act(store: &Store, lease: &LeaseId, act: &WorkerAct) -> Result<WriteAnswer> {
    write::change(store, &lease.run, &Command::Worker { token: lease.token, act: act.clone() })
}

/// The environment variables with which a wrapped command writes under `lease`.
pub fn variables(lease: &LeaseId) -> [(&'static str, Option<OsString>); 4] {
    [
        ("RUNWATCH_RUN", Some(lease.run.as_str().into())),
        ("RUNWATCH_TOKEN", Some(lease.token.to_string().into())),
        (GEMINI_RUN_VARIABLE, Some(lease.run.as_str().into())),
        (GEMINI_TOKEN_VARIABLE, Some(lease.token.to_string().into())),
    ]
}

pub fn status(tx: &Tx, lease: &LeaseId) -> Result<LeaseStatus> {
    match tx.row(&lease.run)? {
        Some(run) => status_in(tx, lease, &run.facts),
        None => Ok(LeaseStatus::Lost(lease.lost("deleted"))),
    }
}

/// Like [`status`], for a run whose facts are already loaded.
pub fn status_in(tx: &Tx, id: &LeaseId, facts: &Facts) -> Result<LeaseStatus> {
    let was_given_up = !lease::is_held(id, facts) && tx.has_audited(id, &lease::GIVING_UP)?;
    Ok(lease::status(id, facts, was_given_up))
}

//! Writes under a lease, and checks whether it still holds.

use std::ffi::OsString;

use crate::decide::session::lease;
use crate::model::*;
use crate::ops::write;
use crate::store::{Store, Tx};

pub fn act(store: &Store, lease: &LeaseId, act: &WorkerAct) -> Result<WriteAnswer> {
    write::change(store, &lease.run, &Command::Worker { token: lease.token, act: act.clone() })
}

/// The environment variables with which a wrapped command writes under `lease`.
pub fn variables(lease: &LeaseId) -> [(&'static str, Option<OsString>); 2] {
    [
        ("RUNWATCH_RUN", Some(lease.run.as_str().into())),
        ("RUNWATCH_TOKEN", Some(lease.token.to_string().into())),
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
    let was_given_up = !lease::is_held(id, facts) && tx.met(id, &lease::GIVING_UP)?;
    Ok(lease::status(id, facts, was_given_up))
}

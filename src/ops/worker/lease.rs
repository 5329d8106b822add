//! Whether a lease still holds, and if not, who ended it.

use std::ffi::OsString;

use crate::model::{
    Code, Command, Error, Facts, Result, RunId, State, Token, WorkerAct, WriteAnswer,
};
use crate::ops::write;
use crate::store::{Store, Tx};

/// One lease on one run.
#[derive(Clone, Debug)]
pub struct LeaseId {
    pub run: RunId,
    pub token: Token,
}

#[derive(Clone, Debug, PartialEq)]
pub enum LeaseStatus {
    Held,
    /// Its own holder released or finished the run.
    GivenUp,
    Lost(Error),
}

impl LeaseId {
    pub fn act(&self, store: &Store, act: &WorkerAct) -> Result<WriteAnswer> {
        write::change(store, &self.run, &Command::Worker { token: self.token, act: act.clone() })
    }

    /// What lets a command write under this lease.
    pub(super) fn variables(&self) -> [(&'static str, Option<OsString>); 2] {
        [
            ("RUNWATCH_RUN", Some(self.run.as_str().into())),
            ("RUNWATCH_TOKEN", Some(self.token.to_string().into())),
        ]
    }

    pub(super) fn status(&self, tx: &Tx) -> Result<LeaseStatus> {
        match tx.row(&self.run)? {
            Some(run) => self.status_in(tx, &run.facts),
            None => Ok(LeaseStatus::Lost(self.lost("deleted"))),
        }
    }

    pub(super) fn status_in(&self, tx: &Tx, facts: &Facts) -> Result<LeaseStatus> {
        if facts.token() == self.token && facts.is_leased() {
            return Ok(LeaseStatus::Held);
        }
        if self.left_in_plain_sql(facts) || tx.was_given_up(&self.run, self.token)? {
            return Ok(LeaseStatus::GivenUp);
        }
        Ok(LeaseStatus::Lost(self.ended(facts)))
    }

    /// Plain SQL does not say who wrote, so this goes by what a worker would write.
    fn left_in_plain_sql(&self, facts: &Facts) -> bool {
        let is_unraised = facts.token() == self.token;
        let is_next = Some(facts.token()) == self.token.next() && facts.ended_lease().is_none();
        match facts.state() {
            Some(State::Succeeded | State::Failed) => is_unraised || is_next,
            Some(State::Queued | State::Unknown) => is_unraised,
            _ => false,
        }
    }

    fn ended(&self, facts: &Facts) -> Error {
        let state = facts.row.state.text_or("NULL");
        let held = facts.lease_owner().map(|owner| format!(", held by {owner}"));
        self.lost(&format!("{state} at token {}{}", facts.token(), held.unwrap_or_default()))
    }

    pub fn lost(&self, now: &str) -> Error {
        let Self { run, token } = self;
        Error::new(Code::Fenced, format!("lease {token} on run {run} is lost: the run is {now}"))
            .hint("stop working on this run; `runwatch history RUN` shows who took it, and why")
    }
}

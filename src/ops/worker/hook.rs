//! `worker hook`: records one event of an agent's session, in one transaction.
//!
//! A hook keeps no state between calls. Its worker id holds the session's id, so the run's owner
//! and its audit log tell which lease the session has, or had.

use super::lease::{LeaseId, LeaseStatus};
use crate::decide::change;
use crate::decide::session::hook;
use crate::model::{
    Actor, Claim, Code, Command, Error, Facts, HookEvent, HookKind, Phase, Policies, Promise,
    Queue, Result, RunId, State, Token, WorkerId,
};
use crate::ops::write::Plan;
use crate::store::{Depth, Store, Tx};

/// What the session's environment and the hook's flags say.
pub struct HookOptions {
    pub run: Option<RunId>,
    /// A wrapper's lease on `run`.
    pub token: Option<Token>,
    pub queue: Option<Queue>,
}

/// Fails with [`Code::Fenced`] only if the session had a lease and it has ended.
pub fn record(store: &Store, options: &HookOptions, event: &HookEvent) -> Result<()> {
    let outcome = store.write(|tx| {
        let worker = WorkerId::new(format!("claude-code:{}", event.session));
        Session { tx, policies: tx.policies(&[], None)?, options, event, worker }.record()
    });
    outcome?
}

struct Session<'a> {
    tx: &'a Tx<'a>,
    policies: Policies,
    options: &'a HookOptions,
    event: &'a HookEvent,
    worker: WorkerId,
}

/// The outer error undoes the transaction. The inner one is an answer, whose audit event is kept.
type Recorded = Result<Result<()>>;

impl Session<'_> {
    fn record(&self) -> Recorded {
        let Some(facts) = self.find()? else { return Ok(Ok(())) };
        let run = facts.row.id.clone();
        let token = match self.options.token {
            Some(token) => Some(token),
            None if facts.lease_owner() == Some(&self.worker) => Some(facts.token()),
            None => self.tx.last_token_of(&run, &self.worker)?,
        };
        let Some(token) = token else {
            // The lease that an earlier session lost is lost to this one too, or /clear would undo a pause.
            let was_taken = facts.ended_lease().is_some_and(|ended| ended.revoked)
                && facts.state() != Some(State::Queued);
            let lost = |error: Error| {
                if was_taken { Error { code: Code::Fenced, ..error } } else { error }
            };
            return Ok(self.claim(&run)?.map_err(lost));
        };
        let lease = LeaseId { run, token };
        let may_claim = self.options.token.is_none() && facts.state() == Some(State::Queued);
        match lease.status_in(self.tx, &facts)? {
            LeaseStatus::Held => self.act(&lease, &facts),
            _ if may_claim && hook::is_fresh_start(self.event) => self.claim(&lease.run),
            // The agent ended the run itself, and may go on to say so.
            LeaseStatus::GivenUp => Ok(Ok(())),
            LeaseStatus::Lost(error) => {
                // Refused in its turn, which puts the attempt in the audit log.
                let _ = self.act(&lease, &facts)?;
                Ok(Err(error))
            }
        }
    }

    /// The session's run, locked, and enqueued if this event can start one.
    fn find(&self) -> Result<Option<Facts>> {
        let session = &self.event.session;
        let mut id = self.options.run.clone().unwrap_or_else(|| RunId::new(session));
        // A final state is final, so a conversation that is taken up again goes on as SESSION.2.
        let mut part = 1;
        while let Some(facts) = self.load(&id)? {
            let has_ended = matches!(facts.state(), Some(State::Succeeded | State::Failed))
                && !facts.ended_lease().is_some_and(|ended| ended.revoked);
            if self.options.run.is_some() || !has_ended {
                return Ok(Some(facts));
            }
            part += 1;
            id = RunId::new(format!("{session}.{part}"));
        }
        if self.options.token.is_some() {
            return Err(Error::new(Code::NoSuchRun, format!("there is no run {id}"))
                .hint("give the hook the same database as the worker that set RUNWATCH_RUN"));
        }
        let starts = hook::is_fresh_start(self.event) || self.event.kind == HookKind::PreToolUse;
        if self.event.kind == HookKind::SessionEnd || (part > 1 && !starts) {
            return Ok(None);
        }
        let (blank, now) = (self.tx.blank(id.clone())?, self.tx.now()?);
        let queue = self.options.queue.clone();
        let policy = self.policies.get(queue.as_ref(), Some(State::Queued));
        let actor = Actor::new(self.worker.as_str());
        let decision = change::enqueue(&blank.facts, queue, None, actor, now, &policy);
        decision.answer.clone()?;
        self.tx.apply(&blank, &decision, now)?;
        self.load(&id)
    }

    fn load(&self, id: &RunId) -> Result<Option<Facts>> {
        // Its name too: parallel calls may all find that the run has no row yet.
        self.tx.lock_name("run", id.as_str())?;
        self.tx.lock_run(id, false)?;
        Ok(self.tx.run(id, Depth::Verdict, &self.policies, self.tx.now()?)?.map(|run| run.facts))
    }

    fn claim(&self, run: &RunId) -> Recorded {
        if self.event.kind == HookKind::SessionEnd {
            return Ok(Ok(()));
        }
        let claim = Command::Claim(Claim {
            worker: self.worker.clone(),
            incarnation: None,
            // Hooks fire on events, so they are no heartbeat.
            promise: Some(Promise::Never),
            first_phase: Phase::Executing,
            retry_safe: false,
        });
        match self.apply(run, &claim)? {
            Ok(facts) => self.act(&LeaseId { run: run.clone(), token: facts.token() }, &facts),
            Err(error) => Ok(Err(error)),
        }
    }

    fn act(&self, lease: &LeaseId, facts: &Facts) -> Recorded {
        let HookOptions { run, token, .. } = self.options;
        for act in hook::acts(self.event, facts, token.is_none(), run.is_some()) {
            if let Err(error) =
                self.apply(&lease.run, &Command::Worker { token: lease.token, act })?
            {
                // Any refusal but the fence undoes the acts before it, such as an unblock.
                return if error.code == Code::Fenced || !facts.is_leased() {
                    Ok(Err(error))
                } else {
                    Err(error)
                };
            }
        }
        Ok(Ok(()))
    }

    fn apply(&self, run: &RunId, command: &Command) -> Result<Result<Facts>> {
        let Some(plan) = Plan::make(self.tx, run, command, &self.policies)? else {
            return Err(Error::new(Code::NoSuchRun, format!("there is no run {run}")));
        };
        self.tx.apply(&plan.run, &plan.decision, plan.now)?;
        Ok(plan.decision.answer.map(|_| plan.decision.after))
    }
}

//! The basic edits from which every change to a run is built.

use super::row;
use crate::decide::run::{log, progress, session, tally};
use crate::model::*;

/// A change to one run while it is being decided: the run before and after, and the rows to add.
pub struct RunEdit<'a> {
    pub before: &'a Facts,
    pub after: Facts,
    pub writes: Writes,
    pub now: Time,
    pub policy: &'a Policy,
    pub actor: Option<Actor>,
    pub reason: Option<Note>,
    pub evidence: Option<Detail>,
    effect: Option<Effect>,
}

/// How a write ends a run's lease: given up by its worker, or revoked by someone else.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum LeaseEnd {
    GivenUp,
    Revoked,
}

pub fn changed(message: impl Into<String>) -> Result<CommandReply> {
    Ok(CommandReply { changed: true, message: message.into(), ..CommandReply::default() })
}

pub fn unchanged(message: impl Into<String>) -> Result<CommandReply> {
    Ok(CommandReply { changed: false, message: message.into(), ..CommandReply::default() })
}

impl<'a> RunEdit<'a> {
    pub fn new(before: &'a Facts, now: Time, policy: &'a Policy) -> Self {
        Self {
            before,
            after: before.clone(),
            writes: Writes::default(),
            now,
            policy,
            actor: None,
            reason: None,
            evidence: None,
            effect: None,
        }
    }

    /// The state before the change, for a message.
    pub fn old_state(&self) -> String {
        self.before.row.state.text_or("NULL")
    }

    /// The state after the change, for a message.
    pub fn new_state(&self) -> String {
        self.after.row.state.text_or("")
    }

    pub fn set_state(&mut self, state: State) {
        let old = self.after.state();
        if old == Some(state) {
            return;
        }
        self.after.record.to_mut().left_phase =
            old.and_then(State::phase).or(self.after.record.left_phase);
        self.after.row.state = Stored::Valid(state);
        self.after.row.updated_at = Stored::Valid(self.now);
        row::new_state(&mut self.after.changes, old, Some(state), self.now);
    }

    /// Fences out whoever holds the current token.
    pub fn raise_token(&mut self) -> Result<()> {
        let highest = self.after.token().max(self.after.changes.top_token);
        let at_end = || Error::refused("lease_token is at its largest value and cannot rise");
        let token = highest.next().ok_or_else(at_end)?;
        self.after.row.token = Stored::Valid(token);
        self.after.row.updated_at = Stored::Valid(self.now);
        let head = self.after.head();
        row::new_token(&mut self.after.changes, token, head, self.now);
        self.after.record.to_mut().stall = None;
        Ok(())
    }

    /// Moves the run to `state` under a new token and with no owner.
    ///
    /// An agent's session becomes BLOCKED instead of QUEUED, since a plain-SQL worker would claim
    /// any QUEUED run.
    pub fn leave(&mut self, state: State, how: LeaseEnd) -> Result<()> {
        let before = self.before;
        let awaits_prompt = state == State::Queued && session::reserved_for(before).is_some();
        self.end_step();
        self.raise_token()?;
        let next_token = self.after.token();
        let record = self.after.record.to_mut();
        if before.is_leased() {
            let revoked = how == LeaseEnd::Revoked;
            record.ended = Some(Box::new(EndedLease {
                at: self.now,
                token: before.token(),
                next_token,
                owner: before.recorded_owner(),
                revoked,
                awaits_prompt,
                tool: before.row.current_tool.clone(),
            }));
            let last_beat = before.beat_summary.newest.as_ref().filter(|_| revoked);
            record.last_known_state = last_beat.and_then(|beat| beat.state.clone());
        } else if let Some(ended) = record.ended.as_mut().filter(|_| before.ended_lease().is_some())
        {
            ended.next_token = next_token;
            ended.awaits_prompt = awaits_prompt;
        }
        record.lease = None;
        record.pause = None;
        self.after.owner = None;
        self.after.beat_summary = Default::default();
        self.after.row.owner = None;
        self.after.row.leased_at = Stored::Missing;
        self.after.row.current_tool = None;
        self.set_state(if awaits_prompt { State::Blocked } else { state });
        Ok(())
    }

    /// Like `leave`, but a run with an open effect becomes UNKNOWN, so that no worker can claim it.
    pub fn leave_unless_open(&mut self, state: State, how: LeaseEnd) -> Result<()> {
        let has_open = self.after.has_open_effect();
        self.leave(if has_open { State::Unknown } else { state }, how)
    }

    /// The record of the current lease. It is created here if the claim was made in plain SQL.
    pub fn lease(&mut self) -> &mut Lease {
        let token = self.after.token();
        let slot = &mut self.after.record.to_mut().lease;
        slot.take_if(|lease| lease.token != token);
        slot.get_or_insert_with(|| Box::new(Lease { token, ..Lease::default() }))
    }

    /// Clears the current step. The row's columns are left alone unless runwatch set them.
    pub fn end_step(&mut self) {
        if self.after.lease().is_some_and(|lease| lease.step.is_some()) {
            self.lease().step = None;
            self.after.row.current_tool = None;
            self.after.row.retry_count = Some(0);
        }
    }

    /// Appends an event to the progress log, and moves the row to the same sequence number.
    pub fn log(&mut self, kind: Kind, detail: Option<Detail>) -> Result<()> {
        let at_end = || Error::refused("progress_seq is at its largest value");
        let seq = self.after.head().next().ok_or_else(at_end)?;
        if progress::row_stands(&self.after) {
            let row = &self.after.row;
            let kind = row.kind.clone().unwrap_or(Kind::UNNAMED);
            let saved = Event::new(self.after.seq(), kind, row.progress_at.clone(), None);
            self.after.record.to_mut().row_boundary = Some(saved);
        }
        let event = Event::new(seq, kind.clone(), Stored::Valid(self.now), detail);
        log::append(&mut self.after, &event, self.policy);
        self.after.row.seq = Stored::Valid(seq);
        self.after.row.kind = Some(kind);
        self.after.row.progress_at = Stored::Valid(self.now);
        self.after.row.updated_at = Stored::Valid(self.now);
        row::moved(&mut self.after.changes);
        self.writes.event = Some(event);
        Ok(())
    }

    /// Moves the fence, for a change that neither the token nor the sequence shows.
    pub fn revise(&mut self) {
        if self.after.fence() == self.before.fence() {
            row::revised(&mut self.after.changes);
        }
    }

    pub fn put_effect(&mut self, effect: Effect) {
        let old = self.before.effect(effect.key.as_ref());
        self.notify_successor(|edit| EffectChange {
            record: ChainEffect { run: edit.before.row.id.clone(), effect: effect.clone() },
            was_not_applied: old.is_some_and(|old| old.status == EffectStatus::NotApplied),
            actor: edit.actor.clone(),
        });
        self.after.effects.to_mut().retain(|other| other.key != effect.key);
        self.after.effects.to_mut().push(effect.clone());
        self.effect = Some(effect);
        self.revise();
    }

    /// Passes a changed effect on to the run's retry, if it has one.
    pub fn notify_successor(&mut self, change: impl FnOnce(&Self) -> EffectChange) {
        if let Some(id) = self.before.record.retried_as.clone() {
            self.writes.successor = Some((id, Command::EarlierEffect(Box::new(change(self)))));
        }
    }

    /// Adds the audit row. Call it last, since it records the run as it stands.
    pub fn audit(&mut self, action: Action) {
        let state_and_token = |facts: &Facts| StateAndToken {
            state: facts.row.state.clone(),
            token: facts.row.token.valid(),
        };
        let audit = Audit {
            action,
            actor: self.actor.clone(),
            reason: self.reason.clone(),
            worker: self.after.lease_owner().or(self.before.lease_owner()).cloned(),
            seq: self.after.head(),
            before: state_and_token(self.before),
            after: state_and_token(&self.after),
            evidence: self.evidence.take(),
            effect: self.effect.take(),
        };
        tally::record(&mut self.after, &audit, self.now);
        self.writes.audit = Some(audit);
    }

    /// Adds the audit row, and answers that the run has changed.
    pub fn done(&mut self, action: Action, message: impl Into<String>) -> Result<CommandReply> {
        self.audit(action);
        changed(message)
    }

    /// The writes are kept even if `answer` is a refusal.
    pub fn into_decision(self, answer: Result<CommandReply>) -> Decision {
        Decision { after: self.after, writes: self.writes, answer }
    }
}

//! Counts the tokens that a run has spent, from the member `tokens` of its events' details.

use super::{progress, verdict};
use crate::model::*;

/// A stuck run whose newest this many events have no tokens is taken to report none.
const SAMPLED_EVENTS: usize = 8;

/// Adds up a run's tokens as its events are read, newest first.
pub struct TokenSum {
    /// The sequence number of the run's last new progress.
    new_seq: Seq,
    needs_total: bool,
    total: u64,
    since_progress: u64,
    events: usize,
}

impl TokenSum {
    /// `None` unless the run has a budget of tokens, or is stuck and may have spent some since its last progress.
    pub fn if_needed(facts: &Facts, now: Time, policy: &Policy) -> Option<Self> {
        // A session's failed calls cost tokens, and log no event.
        let session = facts.record.session.as_deref();
        let unlogged = session.map_or(0, |it| it.tokens.total.saturating_sub(it.logged_tokens));
        let needs_total = policy.max_tokens.is_some() && !facts.is_final();
        let has_later_events = facts.log.head > facts.log.last_new.as_ref().map(|new| new.seq);
        let may_be_stuck = || {
            facts.engine.is_none()
                && (progress::repeats(facts, policy).is_some()
                    || facts.changes.claims >= policy.max_claims
                    || facts.is_parked()
                    || verdict::is_past_stall_after(facts, now, policy))
        };
        (needs_total || ((unlogged > 0 || has_later_events) && may_be_stuck())).then(|| Self {
            new_seq: progress::new_seq(facts, policy),
            needs_total,
            total: unlogged,
            since_progress: unlogged,
            events: 0,
        })
    }

    /// Counts one event, and returns whether older ones are needed.
    pub fn add(&mut self, event: Option<&Event>) -> bool {
        let tokens = event.and_then(|event| event.detail.as_ref()?.tokens()).unwrap_or(0);
        let is_after_progress = event.is_none_or(|event| event.seq > self.new_seq);
        self.events += 1;
        self.total = self.total.saturating_add(tokens);
        if is_after_progress {
            self.since_progress = self.since_progress.saturating_add(tokens);
        }
        self.needs_total || (is_after_progress && (self.total > 0 || self.events < SAMPLED_EVENTS))
    }

    pub fn store(self, facts: &mut Facts) {
        if self.total > 0 {
            let spent = facts.spent.to_mut();
            spent.tokens = self.needs_total.then_some(self.total);
            spent.tokens_since_progress = Some(self.since_progress).filter(|tokens| *tokens > 0);
        }
    }
}

//! Counts claims and returns to the queue, back to the last new progress.

use super::last_failure::REASON_CHARACTERS;
use super::progress;
use crate::model::*;

/// After this many releases with no progress, a run counts as waiting even during its back-off.
const COMES_BACK: u32 = 2;
/// How many of a run's transitions are read at most.
pub const MOST_TRANSITIONS: usize = 10_000;
/// The actions that count as transitions even if the state does not change.
pub const ACTIONS: [Action; 5] =
    [Action::Claim, Action::SqlClaim, Action::Recover, Action::Enqueue, Action::SqlInsert];

/// A run's claims, recoveries and releases since its last progress, counted to detect churning and limit recoveries.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Tally {
    /// A `resume` resets this count, and `recoveries` too.
    pub claims: u32,
    pub recoveries: u32,
    /// The claims that the source's own attempt counter shows.
    pub attempts: u32,
    /// When an operator or the watchdog last put it in the queue.
    pub requeued_at: Option<Time>,
    /// How often its workers have released it since `requeued_at`.
    pub releases: u32,
}

impl Tally {
    pub fn keeps_coming_back(&self) -> bool {
        self.releases >= COMES_BACK
    }
}

/// The sequence number from which the run's transitions must be read, or `None` if it can have
/// none. The run's log must be loaded.
pub fn since(facts: &Facts, policy: &Policy) -> Option<Seq> {
    let (changes, record) = (&facts.changes, &facts.record);
    let (seq, at) = match facts.log.last_fresh.as_ref().filter(|_| facts.log.repeats.is_some()) {
        Some(fresh) => (fresh.seq, fresh.at.valid()),
        None => (progress::new_seq(facts, policy), progress::new_at(facts, policy).valid()),
    };
    let was_held = changes.claims > 0 || record.ended.is_some() || record.resumed_seq.is_some();
    // Each claim raises the token, so none can follow progress that the token precedes.
    let was_claimed = was_held && changes.token_seq.is_none_or(|token_seq| token_seq >= seq);
    let has_waited = changes.unblocked_at.is_some() && changes.unblocked_at >= at;
    let may_be_touched =
        changes.token_at.is_none() && facts.is_leased() && facts.row.leased_at.valid().is_some();
    (facts.adopted_at.is_some() && (was_claimed || has_waited || may_be_touched)).then_some(seq)
}

/// Adds a write of runwatch's own to the run's transitions, as the next read would find it.
pub fn record(facts: &mut Facts, audit: &Audit, at: Time) {
    let (before, after) = (audit.before.state.valid(), audit.after.state.valid());
    if before != after || ACTIONS.contains(&audit.action) {
        let reason = audit.reason.as_ref().map(Note::to_string);
        let change = Transition { seq: audit.seq, at, action: audit.action, before, after, reason };
        facts.transitions.to_mut().insert(0, change);
    }
}

fn recent<'a>(
    facts: &'a Facts,
    policy: &Policy,
) -> impl Iterator<Item = &'a Transition> + Clone + use<'a> {
    let since = progress::new_seq(facts, policy);
    facts.transitions.iter().filter(move |change| change.seq >= since)
}

fn is_requeue(change: &&Transition) -> bool {
    change.after == Some(State::Queued) && change.before.is_some_and(|state| state != State::Queued)
}

/// Counts by runwatch's audit log or by the source's own records, whichever shows more.
pub fn of(facts: &Facts, policy: &Policy) -> Tally {
    let counted = recent(facts, policy).take_while(|change| change.action != Action::Resume);
    let count = |fits: fn(Action) -> bool| {
        counted.clone().filter(|change| fits(change.action)).count() as u32
    };
    let forgiven =
        progress::new_seq(facts, policy).max(facts.record.resumed_seq.unwrap_or_default());
    let logged = facts.log.claims.iter().filter(|seq| **seq > forgiven).count() as u32;
    let attempts = fruitless_attempts(facts, policy);
    let is_own =
        |change: &&Transition| change.action == Action::Release || change.action.is_plain_sql();
    let requeues = recent(facts, policy).filter(is_requeue);
    let requeued_at = requeues.clone().find(|change| !is_own(change)).map(|change| change.at);
    let released = requeues.take_while(is_own).count() as u32;
    Tally {
        claims: count(Action::is_claim).max(logged).max(attempts),
        recoveries: count(|action| action == Action::Recover),
        attempts,
        requeued_at,
        releases: if requeued_at.is_some() { released } else { released.max(logged).max(attempts) },
    }
}

/// The source's attempt counter, if those attempts achieved nothing: the run repeats itself, or had
/// long stood still when the newest began. Otherwise 0, since progress never resets that counter.
fn fruitless_attempts(facts: &Facts, policy: &Policy) -> u32 {
    let Some(attempts) = facts.reported_attempts() else { return 0 };
    let moved_at = progress::new_at(facts, policy)
        .valid()
        .max(progress::wakes_at(facts, policy))
        .max(facts.family.as_ref().and_then(|family| family.subrun_ended_at));
    let tried_at = facts.granted_at().valid().or(facts.row.updated_at.valid());
    let stood_still = moved_at
        .is_none_or(|moved_at| tried_at.is_some_and(|at| at.since(moved_at) > policy.stall_after));
    let is_fruitless = stood_still || progress::repeats(facts, policy).is_some();
    // A run that waits for others is not blamed; they are judged instead.
    let is_to_blame = facts.record.resumed_seq.is_none() && facts.awaits().is_empty();
    if is_fruitless && is_to_blame { attempts } else { 0 }
}

/// Why it last went back to the queue, if it has made no progress since.
pub fn given_back(facts: &Facts, policy: &Policy) -> Option<String> {
    let last =
        recent(facts, policy).filter(|change| change.action != Action::Resume).find(is_requeue);
    let logged = facts.log.last_failure.as_deref().filter(|LoggedFailure { seq, .. }| {
        *seq > progress::new_seq(facts, policy)
            && (last.is_some()
                || facts.log.claims.last() < Some(seq) && !facts.log.claims.is_empty())
    });
    let audited = last.and_then(|change| change.reason.as_ref());
    let reason = audited.or(logged.map(|failure| &failure.reason));
    reason.filter(|_| !facts.is_final()).map(|reason| excerpt(reason, REASON_CHARACTERS))
}

#[cfg(test)]
mod tests;

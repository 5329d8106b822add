//! Who holds a run, and on what terms.

use std::collections::HashMap;

use super::{liveness, session};
use crate::model::*;

pub fn is_retry_safe(facts: &Facts, policy: &Policy) -> bool {
    policy.retry_safe || facts.lease().is_some_and(|lease| lease.retry_safe)
}

/// Whether the owner of the lease may have changed the outside world without recording it.
pub fn may_have_acted(facts: &Facts) -> bool {
    // The hook sees each of a session's calls, so it knows when none is in flight.
    if let Some(session) = session::lease_owner(facts) {
        return session::is_in_call(session);
    }
    let has_called = facts.leased_session().is_some_and(|agent| agent.has_called);
    match facts.state() {
        Some(State::Planning) => !has_stated_phase(facts) || has_called,
        Some(State::Blocked) => session::is_blocked_in_call(facts),
        Some(state) => state.is_working(),
        None => true,
    }
}

/// Whether the worker named its phase. A claim through runwatch may leave it out, whereas a claim
/// in plain SQL wrote the state itself.
fn has_stated_phase(facts: &Facts) -> bool {
    facts.lease().is_none_or(|lease| lease.is_phase_stated || lease.owner.worker.is_none())
}

/// The current lease's process, or one that outlived a revoked lease.
pub fn child(facts: &Facts) -> Option<&Process> {
    let current = facts.lease().and_then(|lease| lease.owner.processes().next());
    let revoked = || facts.ended_lease().filter(|ended| ended.revoked)?.owner.processes().next();
    current.or_else(revoked)
}

/// Whether the program that works on the run has exited, with all else that is on record for it. That alone is no verdict,
/// since the program may have ended the run after the run was read, or its wrapper may be about to.
pub fn has_exited(facts: &Facts) -> bool {
    facts.lease().filter(|_| facts.is_working()).is_some_and(|Lease { owner, .. }| {
        (owner.command.is_some() || owner.client.is_some())
            && owner.processes().all(|process| process.status.has_ended())
    })
}

/// Whether the run should have an owner and names none. That includes a run which plain SQL made
/// UNKNOWN, since its last owner may still be acting.
pub fn lacks_owner(facts: &Facts) -> bool {
    facts.owner.is_none()
        && (facts.is_leased()
            || (facts.state() == Some(State::Unknown) && facts.ended_lease().is_none()))
}

/// Gives each run with no `lease_owner` the worker whose newest heartbeat names it.
pub fn infer<'a>(runs: impl Iterator<Item = &'a mut Facts>, beats: &BeatsByWorker, now: Time) {
    let mut runs = runs.filter(|facts| lacks_owner(facts)).peekable();
    if runs.peek().is_none() {
        return;
    }
    let newest = newest_beats(beats, now);
    let named = by_named_run(&newest);
    for facts in runs {
        let ended = facts.record.ended.as_ref();
        let naming = named.get(facts.row.id.as_str()).into_iter().flatten();
        let since = naming.filter(|beat| Some(beat.at) > ended.map(|ended| ended.at));
        // A worker that was fenced out may go on naming the run, so any other comes first.
        let fenced_out =
            ended.filter(|ended| ended.revoked).and_then(|ended| ended.owner.worker.as_ref());
        let beat =
            since.max_by_key(|beat| (Some(&beat.worker) != fenced_out, beat.at, &beat.worker));
        facts.owner = beat.map(|beat| beat.worker.clone());
    }
}

/// The workers among which [`infer`] would look for each run's owner.
pub fn naming_workers(beats: &BeatsByWorker, now: Time) -> WorkersByRun {
    let newest = newest_beats(beats, now);
    let workers = |beats: Vec<&Beat>| beats.iter().map(|beat| beat.worker.clone()).collect();
    by_named_run(&newest)
        .into_iter()
        .map(|(run, beats)| (RunId::new(run), workers(beats)))
        .collect()
}

fn newest_beats(beats: &BeatsByWorker, now: Time) -> Vec<Beat> {
    beats.values().filter_map(|rows| liveness::beat_summary(rows, None, now).newest).collect()
}

fn by_named_run(beats: &[Beat]) -> HashMap<&str, Vec<&Beat>> {
    let mut named: HashMap<_, Vec<_>> = HashMap::new();
    for beat in beats {
        for name in beat.state.iter().flat_map(|state| names_in(state)) {
            named.entry(name).or_default().push(beat);
        }
    }
    named
}

/// `, held by WORKER` for a message, or nothing if the run has no owner.
pub fn held_by(facts: &Facts) -> String {
    facts.lease_owner().map(|owner| format!(", held by {owner}")).unwrap_or_default()
}

/// The run ids that a heartbeat's state may name: the whole text, and each word that is not a bare
/// number. So `step 3 of r9` does not name a run 3.
fn names_in(state: &str) -> impl Iterator<Item = &str> {
    let words = state
        .split(|character: char| character.is_whitespace() || "\"',;:=()[]{}".contains(character));
    std::iter::once(state)
        .chain(words.filter(|word| !word.bytes().all(|byte| byte.is_ascii_digit())))
}

pub fn incarnation(facts: &Facts) -> Option<&Incarnation> {
    facts.lease()?.owner.incarnation.as_ref()
}

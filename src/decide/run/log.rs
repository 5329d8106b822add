//! Classifies a run's events, and keeps the [`LogTail`] up to date as runwatch appends them.

use super::last_failure::last_failure;
use super::repeats::{self, COMPARED_STEPS, FEWEST_REPEATS};
use super::{fingerprint, long_cycle};
use crate::model::*;

/// The most steps that a scan collects, unless the loop window or a long cycle needs more.
const MOST_STEPS: usize = 512;

pub fn class(kind: &Kind, policy: &Policy) -> EventClass {
    match kind {
        Kind::Other(name) if policy.ignore_kinds.matches(name) => EventClass::Ignored,
        Kind::RunFailed | Kind::BlockerSaved | Kind::ReconciliationAttempted => EventClass::Noted,
        Kind::CallFailed => EventClass::Failed,
        Kind::EffectReconciled => EventClass::Reconciled,
        _ => EventClass::Work,
    }
}

/// Whether progress of this kind is a worker's work. A run's row that names no kind counts as work.
pub fn is_work(kind: Option<&Kind>, policy: &Policy) -> bool {
    kind.is_none_or(|kind| class(kind, policy) == EventClass::Work)
}

/// A step is a boundary or a failed call.
pub fn is_step(kind: &Kind, policy: &Policy) -> bool {
    class(kind, policy) >= EventClass::Failed
}

/// The event's signature, or `None` if the event is not a step.
pub fn step(event: &Event, policy: &Policy) -> Option<StepSignature> {
    is_step(&event.kind, policy)
        .then(|| fingerprint::signature(event, class(&event.kind, policy), policy))
}

/// How many steps it takes to fill the loop window and to name a cycle.
pub(super) fn window_steps(policy: &Policy) -> usize {
    COMPARED_STEPS.max(policy.loop_window as usize) + COMPARED_STEPS
}

pub(super) fn most_steps(seeks_long_cycle: bool, policy: &Policy) -> usize {
    let most = if seeks_long_cycle { long_cycle::CYCLE_STEPS } else { MOST_STEPS };
    most.max(window_steps(policy) + 1)
}

/// Updates the facts for an event that runwatch is appending. Such an event is never ignored.
pub fn append(facts: &mut Facts, event: &Event, policy: &Policy) {
    let tail = facts.log.to_mut();
    (tail.head, tail.previous) = (Some(event.seq), tail.newest.replace(event.header()));
    if !event.kind.is_reconciliation() {
        tail.blocker = (event.kind == Kind::BlockerSaved).then(|| Box::new(event.clone()));
    }
    if let Some(at) = event.at.valid().filter(|_| event.kind == Kind::BlockerSaved) {
        tail.blocked.to_mut().insert(0, (event.seq, at));
    }
    let Some(step) = step(event, policy) else {
        tail.last_failure = last_failure(event).map(Box::new).or(tail.last_failure.take());
        return;
    };
    if step.class >= EventClass::Reconciled {
        tail.boundary = Some(event.clone());
    }
    if let Some(spent) = &mut facts.spent.to_mut().steps {
        *spent += 1;
    }
    let calls = &mut facts.record.to_mut().failed_calls;
    calls.retain(|call| event.seq.0 - call.after.0 <= window_steps(policy) as i64);
    add_newest(facts, step, policy);
}

pub fn fail_call(facts: &mut Facts, tool: &Tool, fingerprint: &str, at: Time, policy: &Policy) {
    let fingerprint = fingerprint::short(fingerprint);
    let call = FailedCall { after: facts.head(), at, tool: tool.to_string(), fingerprint };
    add_newest(facts, fingerprint::of_failed_call(&call), policy);
    let calls = &mut facts.record.to_mut().failed_calls;
    calls.push(call);
    calls.drain(..calls.len().saturating_sub(2 * COMPARED_STEPS));
}

fn add_newest(facts: &mut Facts, step: StepSignature, policy: &Policy) {
    let (tail, record, through) = (facts.log.to_mut(), facts.record.to_mut(), step.header.seq);
    let seeks_long_cycle = long_cycle::is_suspected(record);
    tail.steps.insert(0, step);
    tail.steps.truncate(most_steps(seeks_long_cycle, policy));
    if repeats::is_fresh(&tail.steps) {
        long_cycle::sample(&mut record.cycle_samples, &tail.steps);
    }
    if let Some(samples) = record.cycle_samples.as_mut().filter(|_| seeks_long_cycle) {
        samples.is_suspected = repeats::mark_long_cycle(&mut tail.steps);
    }
    let is_fresh = repeats::is_fresh(&tail.steps);
    let mut note =
        RepeatNote { through, rules: fingerprint::rules(policy), count: 0, is_fresh, before: None };
    if !is_fresh {
        let earlier = tail.repeats.as_ref().map_or(0, |repeats| repeats.count);
        note.count = earlier.saturating_add(u32::from(repeats::score(&tail.steps) > 0));
        note.before = tail.last_fresh.as_deref().cloned();
    }
    // The third round of a long cycle shows that the second was no progress either.
    if tail.steps.first().is_some_and(|step| step.is_in_long_cycle)
        && let (stale, count) = repeats::stale(&tail.steps)
        && count > note.count
    {
        (note.count, note.before) = (count, tail.steps.get(stale).map(|step| step.header.clone()));
    }
    // If the scan reached its limits, the count is only a lower bound, and must not be stored.
    let note = Some(note).filter(|_| is_fresh || !tail.is_cut);
    summarise(tail, note.as_ref(), tail.is_cut, policy);
    record.repeats = note.map(Box::new);
}

/// Works out the tail's repeats and last progress from its steps. `is_cut` means that the scan
/// reached its limits first.
pub(super) fn summarise(
    tail: &mut LogTail,
    note: Option<&RepeatNote>,
    is_cut: bool,
    policy: &Policy,
) {
    let steps = &tail.steps;
    let (fresh, count) = match note {
        Some(note) if note.is_fresh => (steps.first().map(|step| step.header.clone()), 0),
        Some(note) => (note.before.clone(), note.count),
        None => {
            let (stale, count) = repeats::stale(steps);
            (steps.get(stale).map(|step| step.header.clone()), count)
        }
    };
    let newest_boundary = tail.boundary.as_ref().map(Event::header);
    tail.last_new = if count < FEWEST_REPEATS { newest_boundary } else { fresh.clone() };
    tail.is_cut = is_cut && note.is_none() && count >= FEWEST_REPEATS;
    tail.repeats = repeats::describe(steps, count, fresh.as_ref(), policy).map(Box::new);
    tail.worked_at = tail.last_new.as_ref().filter(|_| !tail.is_cut).and_then(|new| {
        let earlier = steps.iter().map(|step| &step.header).filter(|header| header.seq < new.seq);
        let mut headers = std::iter::once(new).chain(earlier);
        headers.find(|header| is_work(Some(&header.kind), policy)).map(|header| header.at.clone())
    });
    tail.last_fresh = fresh.map(Box::new);
}

//! Counts the faults in the rows, audit events and sampled events that `doctor` reads.

use std::cmp::Ordering;
use std::fmt;

use crate::decide::run::{log, repeats};
use crate::model::*;

/// The audit actions that show whether fencing tokens are used correctly.
pub const ACTIONS: [Action; 5] =
    [Action::Claim, Action::Refused, Action::SqlInsert, Action::SqlClaim, Action::SqlChange];

/// Adds the faults of one run's row and log to `counts`.
pub fn run(counts: &mut RowCounts, run: &RowAndLogCounts, now: Time) {
    let id = run.id.as_deref().unwrap_or("NULL");
    let with = |what: &str, text: &str| format!("{id} ({what} {})", excerpt(text, 40));
    counts.runs += 1;
    if run.state.valid().is_none() || run.id.is_none() {
        counts.unreadable.add(with("state", &run.state.text_or("NULL")));
    } else if let Some(text) = run.seq.invalid() {
        counts.unreadable.add(with("progress_seq", text));
    }
    if let Some(text) = run.token.invalid() {
        counts.bad_tokens.add(with("token", text));
    } else if run.token.is_missing() && run.state.is_working() {
        counts.no_token.add(id);
    }
    for (name, stamp, text) in &run.times {
        match stamp {
            Stored::Invalid(_) => counts.bad_times.add(with(name, text)),
            Stored::Valid(at) if at.is_future(now) => counts.future_times.add(with(name, text)),
            Stored::Valid(_) | Stored::Missing => {}
        }
    }
    let Some(LogSize { head, events, distinct_seqs }) = run.log else { return };
    let seq = run.seq.valid().and_then(|seq| u64::try_from(seq).ok()).unwrap_or(0);
    counts.events += events;
    match seq.cmp(&head) {
        Ordering::Greater => counts.log_behind.add(format_args!("{id} (row {seq}, log {head})")),
        Ordering::Less => counts.log_ahead.add(format_args!("{id} (row {seq}, log {head})")),
        Ordering::Equal => {}
    }
    if distinct_seqs < head {
        counts.gaps.add(format_args!("{id} ({} of {head} missing)", head - distinct_seqs));
    }
    if distinct_seqs < events {
        counts.repeats.add(id);
    }
}

/// Adds one audit row of run `id` to `tokens`.
pub fn change(
    tokens: &mut TokenHistory,
    id: &str,
    action: Action,
    [before, after]: [StateAndToken; 2],
) {
    tokens.claims += u64::from(action == Action::Claim);
    tokens.plain_claims += u64::from(action == Action::SqlClaim);
    tokens.refusals += u64::from(action == Action::Refused);
    let was_unheld =
        matches!(before.state.valid(), Some(State::Queued | State::Paused | State::Unknown));
    let is_working = after.state.is_working();
    match before.token.zip(after.token).filter(|(from, to)| to < from && action != Action::Refused)
    {
        Some((from, to)) => tokens.went_back.add(format_args!("{id} ({from} to {to})")),
        None if action == Action::SqlChange && was_unheld && is_working => {
            tokens.claims_with_old_token.add(id)
        }
        None => {}
    }
}

/// Patterns for the members of a detail that count the attempts at one step.
const TRY_COUNTERS: &str = "*attempt*,*retry*,*retries*,try,tries";

/// Inspects the newest events and heartbeats. Each is paired with its run's id or its worker's id.
pub fn sample(
    mut events: Vec<(String, Event)>,
    beats: &[(String, StoredTime)],
    policy: &Policy,
    now: Time,
) -> RecentSample {
    let mut sample = RecentSample::default();
    for (run, event) in &events {
        sample.events += 1;
        *sample.kinds.entry(excerpt(&event.kind.to_string(), 60)).or_default() += 1;
        let is_bare = log::step(event, policy)
            .is_some_and(|step| matches!(step.fingerprint, Fingerprint::Distinct(_)))
            && !event.detail.as_ref().is_some_and(Detail::is_omitted);
        let is_work = log::class(&event.kind, policy) == EventClass::Work;
        sample.events_without_detail +=
            u64::from(is_bare && is_work && event.kind != Kind::RunSucceeded);
        note_time(&mut sample, &event.at, now, format_args!("event {} of {run}", event.seq));
    }
    for (worker, at) in beats {
        sample.beats += 1;
        note_time(&mut sample, at, now, format_args!("a heartbeat of {worker}"));
    }
    events.sort_by(|(run, event), (other, next)| (run, event.seq).cmp(&(other, next.seq)));
    let mut keys = policy.ignore_keys.texts();
    keys.extend(TRY_COUNTERS.split(',').map(String::from));
    let ignoring_counters = Policy { ignore_keys: Patterns::ignore_list(keys), ..policy.clone() };
    for own in events.chunk_by(|(run, _), (other, _)| run == other) {
        let uncounted = |policy| {
            let steps: Vec<_> =
                own.iter().rev().filter_map(|(_, event)| log::step(event, policy)).collect();
            repeats::counting(&steps).into_iter().filter(|counts| !counts).count()
        };
        if uncounted(&ignoring_counters) > uncounted(policy) {
            sample.hidden_repeats.add(&own[0].0);
        }
        let mut previous: Option<Time> = None;
        for (run, event) in own {
            let Some(at) = event.at.valid() else { continue };
            if let Some(before) = previous.replace(at).filter(|before| before.is_future(at)) {
                let (seq, by) = (event.seq, before.since(at));
                sample.backward_times.add(format_args!("event {seq} of {run} (by {by})"));
            }
        }
    }
    sample
}

fn note_time(sample: &mut RecentSample, stamp: &StoredTime, now: Time, what: fmt::Arguments) {
    match stamp.valid() {
        Some(at) if at.is_future(now) => {
            sample.future_times.add(format_args!("{what} ({} ahead)", at.since(now)))
        }
        Some(_) => {}
        None => sample.bad_times.add(format_args!("{what} ({})", stamp.text_or("NULL"))),
    }
}

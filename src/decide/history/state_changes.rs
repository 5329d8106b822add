//! Works out which states a mapped source's run has been in, and when.
//!
//! The engine's own changes are used if the mapping has a `changes` query. Otherwise they are inferred from the row's
//! times and the run's steps. The ledger's writes are merged in either way. A period that none of these accounts for
//! gets a change with no state.

use self::Role::*;
use crate::decide::engine::COMMAND_TIME;
use crate::decide::run::last_failure::may_report_failure;
use crate::decide::run::{log, usual};
use crate::model::*;

/// Engines may cut their times to the second, so two times this close may be one moment.
const RESOLUTION: Span = Span::seconds(1);

/// A time at which something is known of the run's state.
struct Evidence {
    role: Role,
    change: StateChange,
}

/// What a piece of evidence says of the state before it.
#[derive(Clone, Copy, PartialEq)]
enum Role {
    /// The previous state lasted until this change.
    Exact,
    /// The row's newest attempt began. The row may have forgotten earlier ones.
    LastStart,
    /// The row entered its present state. It does not say from which.
    LastChange,
    /// The run was found in this state, which it may have entered earlier.
    Sighting,
    /// A sighting of a working run that began to sleep or wait.
    Wait,
}

/// The run's changes of state, oldest first. `today` is its row with the ledger applied.
pub fn of(today: &Facts, record: &EngineRecord, policy: &Policy) -> Vec<StateChange> {
    let is_recorded = !record.changes.is_empty();
    let mut evidence =
        if is_recorded { from_changes(today, record) } else { from_row(today, record, policy) };
    evidence.sort_by_key(|it| it.change.at);
    add_ledger(&mut evidence, today, record);
    let may_hide_attempts = record.times.leased_at && attempts(today).is_none();
    let mut sequence = Sequence {
        today,
        is_recorded,
        changes: Vec::new(),
        known_until: Time::MIN,
        waits: false,
        longest_gap: may_hide_attempts.then_some(policy.stall_after),
    };
    evidence.into_iter().for_each(|it| sequence.add(it));
    sequence.end_as_today(record.times.last_change || !record.steps.is_empty());
    let mut changes = sequence.changes;
    add_from_row(&mut changes, today, is_recorded);
    changes
}

fn inferred(role: Role, at: Time, state: impl Into<Stored<State>>) -> Evidence {
    Evidence { role, change: StateChange::new(at, state.into(), ChangeOrigin::Inferred) }
}

fn start(role: Role, at: Time) -> Evidence {
    let mut start = inferred(role, at, Some(State::Executing));
    start.change.is_start = true;
    start
}

/// How often the run has been started, if the source counts that.
fn attempts(today: &Facts) -> Option<u32> {
    let retries = today.row.retry_count.and_then(|count| u32::try_from(count).ok());
    let by_retries = retries.filter(|count| *count > 0).map(|count| count.saturating_add(1));
    today.reported_attempts().or(by_retries)
}

/// Whether two states are the same, or are both phases of work.
fn is_same(one: &Stored<State>, other: &Stored<State>) -> bool {
    one == other || (one.is_working() && other.is_working())
}

fn is_hold(state: &Stored<State>) -> bool {
    matches!(state.valid(), Some(State::Unknown | State::Paused))
}

fn from_changes(today: &Facts, record: &EngineRecord) -> Vec<Evidence> {
    let recorded = record.changes.iter().cloned().map(|change| Evidence { role: Exact, change });
    let mut evidence: Vec<_> = recorded.collect();
    if let Some((first, created_at)) = evidence.first_mut().zip(today.row.created_at.valid()) {
        let (at, is_queued) = (first.change.at, first.change.state.valid() == Some(State::Queued));
        if !is_queued || at.since(created_at) > RESOLUTION {
            // The engine may have deleted its oldest changes.
            if !first.change.is_working() && at.since(created_at) > RESOLUTION {
                first.role = LastChange;
            }
            evidence.insert(0, inferred(Exact, created_at.min(at), Some(State::Queued)));
        }
    }
    evidence
}

fn from_row(today: &Facts, record: &EngineRecord, policy: &Policy) -> Vec<Evidence> {
    let steps: Vec<_> = record.steps.iter().filter_map(|step| from_step(step, policy)).collect();
    let step_times = || steps.iter().map(|step| step.change.at);
    let (row, first_step_at) = (&today.row, step_times().min());
    let leased_at = row.leased_at.valid();
    let has_earlier_attempt = |last_start: Time| {
        let first_sign = first_step_at.into_iter().chain(record.writes.first().map(|it| it.at));
        attempts(today) > Some(1) || first_sign.min().is_some_and(|at| at < last_start)
    };
    let mut erased = record.writes.iter().map(LastAttempt::before);
    let first_erased = erased.find(|it| it.started_at.is_some()).filter(|it| it.number <= Some(1));
    let first_start = first_erased.and_then(|it| it.started_at).or(record.first_started_at);
    let first_start = first_start.filter(|first| {
        leased_at.is_none_or(|last| last.since(*first) > RESOLUTION && has_earlier_attempt(last))
    });
    let earliest =
        [first_start, leased_at, first_step_at, row.updated_at.valid()].into_iter().flatten().min();
    let created_at = row.created_at.valid().map(|at| at.min(earliest.unwrap_or(at)));
    let mut evidence =
        Vec::from_iter(created_at.map(|at| inferred(Exact, at, Some(State::Queued))));
    evidence.extend(first_start.map(|at| start(Exact, at)));
    evidence.extend(leased_at.map(|at| start(LastStart, at)));

    let is_dated = record.times.last_change || !today.is_final();
    let changed_at = row.updated_at.valid().filter(|_| is_dated).map(|at| {
        let just_after = step_times().filter(|step_at| step_at.since(at) <= RESOLUTION);
        just_after.chain(leased_at).fold(at, Time::max)
    });
    let role = if today.is_working() { Sighting } else { LastChange };
    let changed_at = changed_at.filter(|_| !is_as_the_ledger_left_it(today, record));
    let last = changed_at.map(|at| inferred(role, at, row.state.clone()));
    evidence.into_iter().chain(steps).chain(last).collect()
}

/// What an event shows of the run's state. Mere activity, such as a note that the run is queued, shows nothing.
fn from_step(step: &StepTime, policy: &Policy) -> Option<Evidence> {
    let (role, state) = match &step.kind {
        Kind::BlockerSaved => (Exact, State::Blocked),
        kind if usual::begins_wait(kind) => (Wait, State::Executing),
        kind if log::is_step(kind, policy) || may_report_failure(kind) => {
            (Sighting, State::Executing)
        }
        _ => return None,
    };
    Some(inferred(role, step.at, Some(state)))
}

/// Whether runwatch's last change of the run's state accounts for its present one.
fn is_as_the_ledger_left_it(today: &Facts, record: &EngineRecord) -> bool {
    let last = record.writes.iter().rfind(|write| write.act.before.state != write.act.after.state);
    last.is_some_and(|write| {
        let has_run_since = today.row.leased_at.valid() > Some(write.at)
            || record.steps.last().is_some_and(|step| step.at > write.at + COMMAND_TIME);
        write.act.after.state == today.row.state && (is_hold(&today.row.state) || !has_run_since)
    })
}

/// Merges the ledger's writes into `evidence`, which is sorted, in place of what they caused in the engine.
fn add_ledger(evidence: &mut Vec<Evidence>, today: &Facts, record: &EngineRecord) {
    let mut written = Vec::new();
    for (index, write @ PastWrite { at, act, .. }) in record.writes.iter().enumerate() {
        let (before, after) = (&act.before.state, &act.after.state);
        let next = record.writes.get(index + 1);
        // While a hold lasts, it outranks whatever the engine shows.
        if is_hold(after) && after == next.map_or(&today.row.state, |next| &next.act.before.state) {
            let until = next.map_or(Time::MAX, |next| next.at);
            evidence.retain(|it| it.change.at <= *at || it.change.at > until);
        }
        // The engine changes before the ledger records that.
        let is_caused = |Evidence { change, .. }: &Evidence| {
            change.origin == ChangeOrigin::Engine
                && at.since(change.at) <= COMMAND_TIME
                && before != after
                && if is_hold(before) {
                    change.state == *after
                } else {
                    !is_same(&change.state, before)
                }
        };
        let last = evidence.iter().rposition(|it| it.change.at <= *at);
        if let Some(last) = last.filter(|last| is_caused(&evidence[*last])) {
            evidence.remove(last);
        }
        let attempt = LastAttempt::before(write);
        if let Some(ended_at) = attempt.ended_at.filter(|_| record.changes.is_empty()) {
            let just_after = evidence
                .iter()
                .map(|it| it.change.at)
                .filter(|at| at.since(ended_at) <= RESOLUTION);
            let ended_at = just_after.fold(ended_at, Time::max).min(*at);
            let role = if attempt.started_at.is_some() { Exact } else { LastChange };
            let mut end = inferred(role, ended_at, before.clone());
            end.change.reason = attempt.reason();
            written.push(end);
        }
        if !before.is_missing() {
            // The verdict in the audit row says for how long the run had stood still.
            let age = act.age_in_evidence("progress_age_s");
            let has_worked = record.changes.is_empty() && before.is_working();
            let since = age.filter(|_| has_worked).map(|age| *at - age);
            let role = if since.is_some() { Exact } else { Sighting };
            for (role, at) in since.map(|at| (Sighting, at)).into_iter().chain([(role, *at)]) {
                let mut found = inferred(role, at, before.clone());
                found.change.worker = act.worker.clone().filter(|_| found.change.is_working());
                written.push(found);
            }
        }
        if before != after {
            let change = StateChange::new(*at, after.clone(), ChangeOrigin::Ledger);
            written.push(Evidence { role: Exact, change });
        }
    }
    evidence.append(&mut written);
    evidence.sort_by_key(|it| it.change.at);
}

/// The changes so far, while the evidence is gone through in the order of time.
struct Sequence<'a> {
    today: &'a Facts,
    is_recorded: bool,
    changes: Vec<StateChange>,
    /// The time of the last evidence.
    known_until: Time,
    /// Whether the last evidence was the start of a sleep or wait.
    waits: bool,
    /// A longer gap between two steps may be an idle time between two attempts, such as two turns of a conversation.
    /// `None` if the source counts attempts, or once the newest attempt has begun.
    longest_gap: Option<Span>,
}

impl Sequence<'_> {
    fn add(&mut self, Evidence { role, mut change }: Evidence) {
        let is_sighting = matches!(role, Sighting | Wait);
        let has_ended =
            |last: &StateChange| self.today.is_final() && last.state == self.today.row.state;
        // A step that was in flight may end after its run did.
        if is_sighting && change.is_working() && self.changes.last().is_some_and(has_ended) {
            return;
        }
        let is_lost = self.changes.last().is_some_and(|last| !self.lasted(last, role, &change));
        if is_lost && change.at.since(self.known_until) > RESOLUTION {
            self.mark_unrecorded();
        }
        (self.known_until, self.waits) = (change.at, role == Wait);
        self.longest_gap.take_if(|_| role == LastStart);
        if let Some(last) =
            self.changes.last_mut().filter(|last| is_same(&last.state, &change.state))
        {
            let is_other_worker =
                last.worker.is_some() && change.worker.is_some() && last.worker != change.worker;
            let is_recorded = change.origin == ChangeOrigin::Engine;
            change.is_start |= is_recorded && change.is_working() && is_other_worker;
            let is_news = is_recorded
                && last.origin != ChangeOrigin::Ledger
                && (&last.event, &last.reason, last.wakes_at)
                    != (&change.event, &change.reason, change.wakes_at);
            if !change.is_start && !is_news {
                last.worker = last.worker.take().or(change.worker);
                return;
            }
        }
        let before = self.changes.last().and_then(|last| last.state.valid());
        change.is_start |= change.is_working()
            && before.is_none_or(|state| state == State::Queued || state.is_final());
        self.changes.push(change);
    }

    /// Whether the state that began at `last` is known to have lasted until `next`.
    fn lasted(&self, last: &StateChange, role: Role, next: &StateChange) -> bool {
        let (state, attempts) = (last.state.valid(), attempts(self.today));
        let is_written = last.origin == ChangeOrigin::Ledger;
        if is_hold(&last.state) || state == Some(State::Blocked) {
            return true;
        }
        match role {
            Exact => true,
            Sighting | Wait if self.is_recorded => true,
            Sighting | Wait => {
                let gap = next.at.since(self.known_until);
                let is_too_long = self.longest_gap.is_some_and(|longest| gap > longest);
                is_same(&last.state, &next.state)
                    && (self.waits || !last.is_working() || !is_too_long)
            }
            // A run that was taken over, with no back-off, had been left in its old worker's hands.
            LastStart if last.is_working() => {
                let backed_off = self.today.row.not_before.valid() > Some(self.known_until);
                self.waits || (attempts > Some(1) && !backed_off)
            }
            LastStart => state == Some(State::Queued) && (is_written || attempts <= Some(1)),
            // A count of 0 after work was reset, by a change that is not on record.
            LastChange if last.is_working() => attempts != Some(0),
            LastChange => attempts == Some(0) && next.state.valid() != Some(State::Succeeded),
        }
    }

    fn mark_unrecorded(&mut self) {
        if self.changes.last().is_some_and(|last| !last.state.is_missing()) {
            let at = self.known_until + Span::millis(1);
            self.changes.push(StateChange::new(at, Stored::Missing, ChangeOrigin::Inferred));
        }
    }

    /// Makes the last state the row's, which outranks all other evidence. `can_date_end` means that the last
    /// evidence is a fair time for the end of a finished run.
    fn end_as_today(&mut self, can_date_end: bool) {
        let row = &self.today.row;
        if self.changes.last().is_none_or(|last| is_same(&last.state, &row.state)) {
            return;
        }
        // A row that was deleted after it had ended stays ended.
        let has_ended = self.changes.last().is_some_and(|last| last.state.is_final());
        if row.state.is_missing() && has_ended {
            return;
        }
        if row.state.is_missing() || (self.today.is_final() && !can_date_end) {
            return self.mark_unrecorded();
        }
        let at = row.updated_at.valid().map_or(self.known_until, |at| at.max(self.known_until));
        let role = if self.today.is_working() { Sighting } else { LastChange };
        self.add(inferred(role, at, row.state.clone()));
    }
}

/// Adds what the row knows of the newest changes: its worker, its error, its due time and its count of attempts.
fn add_from_row(changes: &mut [StateChange], today: &Facts, is_recorded: bool) {
    let (row, reported) = (&today.row, today.reported.as_deref());
    let is_queued = |change: &StateChange| change.state.valid() == Some(State::Queued);
    let last_start = changes.iter().rposition(|it| it.is_working() || it.state.is_missing());
    for index in 0..changes.len() {
        let ended_at = changes[index..].iter().find(|it| !is_queued(it)).map(|it| it.at);
        // The row keeps one due time, so an earlier wait had it only if that wait ended after it.
        let is_its_own = |due_at: &Time| last_start < Some(index) || Some(*due_at) <= ended_at;
        let due_at = row.not_before.valid().filter(is_its_own);
        let change = &mut changes[index];
        if is_queued(change) && change.origin != ChangeOrigin::Ledger {
            change.wakes_at =
                change.wakes_at.or(due_at).filter(|at| at.since(change.at) > RESOLUTION);
        }
    }
    if let Some(last) = changes.last_mut() {
        match last.state.valid() {
            Some(State::Failed | State::Cancelled | State::Queued) if last.reason.is_none() => {
                last.reason = today.reported_error().cloned()
            }
            Some(State::Blocked) => {
                last.wakes_at = last.wakes_at.or(reported.and_then(|it| it.wakes_at))
            }
            _ => {}
        }
    }
    let first_at = changes.first().map(|change| change.at);
    let mut starts: Vec<_> = changes.iter_mut().filter(|change| change.is_start).collect();
    let count = u32::try_from(starts.len()).unwrap_or(u32::MAX);
    let Some(last) = starts.last_mut() else { return };
    let attempts = attempts(today);
    // A `leased_at` at the creation of a run that was started again is that of its first attempt.
    let is_newest = is_recorded
        || attempts <= Some(count)
        || (row.leased_at.valid() == Some(last.at) && Some(last.at) > first_at);
    if is_newest {
        last.worker = last.worker.take().or(row.owner.clone());
        last.attempt = attempts.map(|attempts| attempts.max(count));
    }
    if attempts.is_some_and(|attempts| is_recorded || attempts <= count) {
        starts.into_iter().zip(1..).for_each(|(start, number)| start.attempt = Some(number));
    }
}

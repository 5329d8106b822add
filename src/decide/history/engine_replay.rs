//! Rebuilds the facts of a mapped source's run for a past moment, from its changes of state and its steps.

use super::{replay, state_changes};
use crate::decide::run::usual;
use crate::model::*;

/// Why runs that were live at a past moment may be missing from a source that deletes them once they succeed.
pub const DELETED: &str =
    "runs are deleted when they succeed, so those that have since are not on record";
/// Why runs that were live at a past moment may be missing from a source whose mapping has no time for their end.
pub const UNDATED_ENDS: &str = "the mapping yields no updated_at, so which of the finished runs were live then is not on record";

/// The run at `at`, without its log and heartbeats. `None` if it did not exist then.
///
/// `today` is its row with the ledger applied. It is `None` if the engine has deleted the row.
pub fn run_at(
    id: &RunId,
    today: Option<&Facts>,
    record: &EngineRecord,
    at: Time,
    policy: &Policy,
) -> Option<Facts> {
    let blank = Facts::new(Row::blank(id.clone()), RecordedTables::default());
    let (is_deleted, today) = (today.is_none(), today.unwrap_or(&blank));
    let changes = state_changes::of(today, record, policy);
    let (so_far, later) = changes.split_at(changes.partition_point(|change| change.at <= at));
    let writes = &record.writes[..record.writes.partition_point(|write| write.at <= at)];
    let has_later_write = writes.len() < record.writes.len();
    let is_known = so_far.last().is_some_and(|change| !change.state.is_missing());
    // A deleted row may have gone at any time after its last change.
    if (so_far.is_empty() && today.row.created_at.valid() > Some(at))
        || (is_deleted && !is_known && !has_later_write)
    {
        return None;
    }
    let step_count = record.steps.iter().rposition(|step| step.at <= at).map_or(0, |last| last + 1);

    let is_untouched = is_known
        && later.is_empty()
        && step_count == record.steps.len()
        && !has_later_write
        && !is_deleted
        && today.row.last_written_at() <= Some(at);
    let mut unrecorded = Vec::new();
    if record.changes.is_empty() && is_known {
        unrecorded.push(
            "the source keeps no history of states, so this one is inferred from the row's times and the run's steps",
        );
    }
    let mut facts = if is_untouched {
        today.clone()
    } else {
        let past = Past { today, record, at, so_far, later, writes, step_count };
        past.rebuild(policy, &mut unrecorded)
    };
    replay::add_effects(&mut facts, writes, Some(today).filter(|_| !has_later_write));
    facts.engine = None;
    let undated = (record.undated_changes > 0).then_some(Damage::Unrecorded("state"));
    if undated.is_some() {
        unrecorded.push("one of its changes of state has no readable time");
    }
    facts.damage = record.damage.clone().or(undated).map(Box::new).or(facts.damage);
    facts.past = Some(Box::new(PastMoment {
        at,
        unrecorded: unrecorded.into_iter().map(str::to_owned).collect(),
        head: record.steps[..step_count].last().map(|step| step.seq),
        is_from_engine: !is_untouched,
    }));
    Some(facts)
}

/// A run's record, split at a past moment after which the run has changed.
struct Past<'a> {
    today: &'a Facts,
    record: &'a EngineRecord,
    at: Time,
    so_far: &'a [StateChange],
    later: &'a [StateChange],
    /// The ledger's writes up to that moment.
    writes: &'a [PastWrite],
    /// How many of the record's steps came up to that moment.
    step_count: usize,
}

impl Past<'_> {
    fn rebuild(&self, policy: &Policy, unrecorded: &mut Vec<&str>) -> Facts {
        let Row { id, queue, created_at, parent, .. } = self.today.row.clone();
        let first_at = self.so_far.first().map(|change| change.at);
        let created_at = created_at.valid().min(first_at).into();
        let row = Row { queue, created_at, parent, ..Row::blank(id) };
        let mut facts = Facts::new(row, self.today.keeps);
        let mut reported = replay::lasting_columns(self.today);
        match self.so_far.last().filter(|change| !change.state.is_missing()) {
            Some(change) => {
                self.add_state(&mut facts, &mut reported, change);
                self.add_wait(&mut reported, unrecorded);
            }
            None => {
                facts.damage = Some(Box::new(Damage::Unrecorded("state")));
                unrecorded.push(
                    "the source keeps no history of states, and neither the row's times nor the run's steps show its \
                     state at that moment",
                );
            }
        }
        facts.reported = Some(Box::new(reported));
        if !self.add_progress(&mut facts.row) && facts.is_working() {
            unrecorded.push("no steps are kept, and the row has moved on: its progress is unknown");
            // An attempt that is younger than the limit cannot have stalled.
            if facts.row.leased_at.valid().is_none_or(|it| self.at.since(it) > policy.stall_after) {
                facts.damage = Some(Box::new(Damage::Unrecorded("progress")));
            }
        }
        facts
    }

    fn add_state(&self, facts: &mut Facts, reported: &mut ReportedColumns, change: &StateChange) {
        let newest_first = || self.so_far.iter().rev();
        let is_entry = |pair: &&[StateChange]| pair[1].is_start || pair[0].state != pair[1].state;
        let entered = self.so_far.windows(2).rev().find(is_entry).map(|pair| pair[1].at);
        let since = entered.unwrap_or(self.so_far[0].at);
        let start = newest_first().find(|change| change.is_start);
        let row = &mut facts.row;
        (row.state, row.updated_at) = (change.state.clone(), Stored::Valid(since));
        facts.changes.state_at = Some(since);
        if change.is_working() {
            row.leased_at = Stored::Valid(since);
            row.owner = change.worker.clone().or_else(|| start?.worker.clone());
            row.deadline = self.extended_until(since).into();
            facts.owner = row.owner.clone();
            let steps = &self.record.steps[..self.step_count];
            let has_woken = steps.last().is_some_and(|step| step.at > change.at);
            reported.wakes_at = change.wakes_at.filter(|_| !has_woken);
        } else if change.state.valid() == Some(State::Queued) {
            row.not_before = change.wakes_at.max(entered).into();
        } else {
            reported.wakes_at = change.wakes_at;
        }
        let Some(today) = self.today.reported.as_deref() else { return };
        reported.attempts = start.and_then(|start| start.attempt).min(today.attempts);
        row.retry_count = reported.attempts.map(|count| count.saturating_sub(1).into());
        let has_error = |change: &&StateChange| {
            matches!(change.state.valid(), Some(State::Failed | State::Queued | State::Cancelled))
        };
        reported.last_error = newest_first().find(has_error).and_then(|it| it.reason.clone());
        // The row keeps the last heartbeat of its newest attempt.
        if !self.later.iter().any(|change| change.is_start) {
            (reported.heartbeat_at, reported.heartbeat_every) =
                (today.heartbeat_at.clone(), today.heartbeat_every);
        }
        if self.later.is_empty() && self.step_count == self.record.steps.len() {
            (reported.wakes_at, reported.answered_at) = (today.wakes_at, today.answered_at);
            reported.waits_for = today.waits_for.clone();
        }
    }

    /// The deadline that `lease extend` last granted to the attempt that began at `since`.
    fn extended_until(&self, since: Time) -> Option<Time> {
        let is_extension =
            |it: &&PastWrite| it.at >= since && it.act.known() == Some(Action::Extend);
        let evidence = self.writes.iter().rfind(is_extension)?.act.evidence.as_ref()?;
        Time::parse_stored(&evidence.text_of("extended_until")?)
    }

    /// Sets the wake time of a run whose newest step began a sleep or wait.
    fn add_wait(&self, reported: &mut ReportedColumns, unrecorded: &mut Vec<&str>) {
        let (steps, later) = self.record.steps.split_at(self.step_count);
        let Some(step) = steps.last().filter(|_| reported.wakes_at.is_none()) else { return };
        reported.wakes_at = step.wakes_at;
        if self.record.times.only_present_wait && usual::begins_wait(&step.kind) {
            let next = later.first().map(|step| step.at);
            reported.wakes_at = next.into_iter().chain(self.later.first().map(|it| it.at)).min();
            unrecorded
                .push("when its wait was due to end is not kept, so it is taken to be on time");
        }
    }

    /// Sets the row's progress. Returns false if the records do not show how far the run had come.
    fn add_progress(&self, row: &mut Row) -> bool {
        let today = &self.today.row;
        if self.today.keeps.log {
            let last = self.record.steps[..self.step_count].last();
            row.seq = Stored::Valid(last.map(|step| step.seq).unwrap_or_default());
            return true;
        }
        // With neither steps nor a start, `updated_at` is taken for progress.
        let is_by_update = !self.record.times.leased_at && today.progress_at.is_missing();
        let moved_at = if is_by_update { &today.updated_at } else { &today.progress_at };
        let stood_still = moved_at.valid() <= Some(self.at);
        if stood_still {
            (row.seq, row.kind) = (today.seq.clone(), today.kind.clone());
            row.progress_at = today.progress_at.clone();
            row.updated_at = row.updated_at.valid().max(moved_at.valid()).into();
        }
        stood_still
    }
}

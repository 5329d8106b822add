//! Rebuilds a run's facts for a past moment, so that the usual rules can judge them.
//!
//! Each write by runwatch left an image of the run in the audit log. Plain SQL left only the state and token there, and
//! progress is only in the progress log, so both are replayed on top of the last image. The present row is used only
//! for what provably has not changed since.

use std::collections::BTreeMap;

use crate::decide::change::row;
use crate::decide::run::{effects, long_cycle};
use crate::model::*;

/// Whether the run cannot be judged only because too little of its past was recorded.
pub fn is_unrecorded(facts: &Facts) -> bool {
    matches!(facts.damage.as_deref(), Some(Damage::Unrecorded(_)))
}

/// The run at `at`, without its log, transitions and heartbeats. `None` if it did not exist then.
pub fn run_at(history: &RunHistory, at: Time) -> Option<Facts> {
    if !existed(history, at) {
        return None;
    }
    let mut unrecorded = Vec::new();
    let mut facts = match history.today.as_ref().filter(|today| is_untouched(history, today, at)) {
        Some(today) => {
            if !history.is_audited {
                unrecorded.push(
                    "no history of states was kept then; the row stands because its times say \
                     that it has not changed since",
                );
            }
            today.clone()
        }
        None => {
            let mut facts = rebuild(history, at, &mut unrecorded);
            if let Some(today) = &history.today {
                long_cycle::suspect_in_past(&mut facts, today);
            }
            facts
        }
    };
    // A deleted row may have gone at any time after its last change.
    let is_final = facts.is_final();
    if history.today.is_none() && history.next_write.is_none() && !is_final {
        return None;
    }
    let today = history.today.as_ref().filter(|_| history.next_write.is_none());
    add_effects(&mut facts, &history.writes, today);
    facts.damage = history.damage.clone().map(Box::new).or(facts.damage);
    let head = history.last_event.as_ref().map(|event| event.seq);
    let unrecorded = unrecorded.into_iter().map(str::to_owned).collect();
    facts.past = Some(Box::new(PastMoment { at, unrecorded, head, is_from_engine: false }));
    Some(facts)
}

/// Adds the effects that `writes` left unsettled. `today` is the run as it is now, if those are all of its writes.
pub(super) fn add_effects(facts: &mut Facts, writes: &[PastWrite], today: Option<&Facts>) {
    let changed = writes.iter().filter_map(|write| write.effect.as_ref());
    let mut last: BTreeMap<_, _> = changed.map(|effect| (&effect.key, effect)).collect();
    last.retain(|_, effect| effect.is_unsettled());
    effects::attach(facts, last.into_values().cloned().map(Ok).collect());
    if let Some(today) = today {
        // A write to an engine that was cut short has left its effect in no audit row.
        effects::attach(facts, today.effects.iter().cloned().map(Ok).collect());
    }
}

/// The reported columns that are taken to have been the same throughout the run's life.
pub(super) fn lasting_columns(today: &Facts) -> ReportedColumns {
    let (label, dispatch) = (today.label().cloned(), today.dispatch().clone());
    ReportedColumns { label, dispatch, ..ReportedColumns::default() }
}

fn existed(history: &RunHistory, at: Time) -> bool {
    let next = history.next_write.as_ref().and_then(|change| change.act.known());
    let is_new = matches!(next, Some(Action::Enqueue | Action::SqlInsert));
    let is_old =
        |today: &Facts| today.row.created_at.valid() <= Some(at) || history.last_event.is_some();
    !history.writes.is_empty() || (!is_new && history.today.as_ref().is_some_and(is_old))
}

/// Whether the present row provably has not changed since `at`.
fn is_untouched(history: &RunHistory, today: &Facts, at: Time) -> bool {
    let row = &today.row;

    history.next_write.is_none()
        && history.next_event.is_none()
        && row.last_written_at() <= Some(at)
        && (history.is_audited || row.updated_at.valid().is_some())
}

fn rebuild(history: &RunHistory, at: Time, unrecorded: &mut Vec<&str>) -> Facts {
    let today = history.today.as_ref().map(|today| &today.row);
    let mut facts = Facts::new(Row::blank(history.id.clone()), history.keeps);
    facts.reported = history.today.as_ref().map(lasting_columns).map(Box::new);
    facts.reported.take_if(|reported| **reported == ReportedColumns::default());
    facts.row.queue = today.and_then(|row| row.queue.clone());
    facts.row.created_at = today.map(|row| row.created_at.clone()).unwrap_or_default();
    if history.is_audited {
        match (history.writes.first().or(history.next_write.as_ref()), today) {
            (Some(first), _) => {
                set_state_and_token(&mut facts.row, &first.act.before);
                // A trigger's row and a claim's row both name the owner after the change, not before it.
                let names_owner = first.image.is_some() && first.act.known() != Some(Action::Claim);
                facts.row.owner = first.act.worker.clone().filter(|_| names_owner);
            }
            (None, Some(row)) => {
                (facts.row.state, facts.row.token) = (row.state.clone(), row.token.clone())
            }
            (None, None) => {}
        }
    }
    let last_image = history.writes.iter().rposition(|change| change.image.is_some());
    for write in &history.writes[last_image.unwrap_or(0)..] {
        apply_write(&mut facts, write, history);
    }
    let is_same_lease = |row: &&Row| {
        history.is_audited && row.token == facts.row.token && row.leased_at.valid() <= Some(at)
    };
    if let Some(row) = today.filter(is_same_lease).filter(|_| facts.row.leased_at.is_missing()) {
        facts.row.owner = facts.row.owner.take().or(row.owner.clone());
        facts.row.leased_at = row.leased_at.clone();
    }
    // Plain SQL leaves no image that would name the parent, so it is taken to have been the present one.
    facts.row.parent = facts.row.parent.take().or_else(|| today?.parent.clone());
    facts.owner = facts.row.owner.clone();

    let knows_progress = catch_up(&mut facts, history, at);
    if facts.row.state.is_missing() {
        facts.damage = Some(Box::new(Damage::Unrecorded("state")));
        unrecorded.push(
            "no history of states was kept then, and the row has changed since: its state and \
             lease are unknown",
        );
    } else if history.writes.last().is_none_or(|change| change.image.is_none()) {
        unrecorded
            .push("plain SQL wrote the row, so its tool, retries and not_before were not kept");
    }
    if !knows_progress {
        let row = &mut facts.row;
        (row.seq, row.kind, row.progress_at) = (Stored::Missing, None, Stored::Missing);
        unrecorded.push("no log was kept, and the row has moved on: its progress is unknown");
        if facts.is_leased() {
            facts.damage.get_or_insert(Box::new(Damage::Unrecorded("progress")));
        }
    }
    facts
}

fn set_state_and_token(row: &mut Row, side: &StateAndToken) {
    (row.state, row.token) = (side.state.clone(), side.token.into());
}

/// Applies one past write to `facts`. For a write in plain SQL, it repeats what the trigger did.
fn apply_write(facts: &mut Facts, write: &PastWrite, history: &RunHistory) {
    if let Some(image) = &write.image {
        (facts.row, facts.changes) = (image.row.clone(), image.changes.clone());
        facts.record = image.record.clone().into();
        return;
    }
    let (was, action) = (facts.row.clone(), write.act.known());
    let (now, changes) = (&mut facts.row, &mut facts.changes);
    set_state_and_token(now, &write.act.after);
    now.updated_at = Stored::Valid(write.at);
    let has_moved = was.seq.valid() != Some(write.seq);
    if has_moved {
        (now.seq, now.kind, now.progress_at) = (Stored::Valid(write.seq), None, Stored::Missing);
        row::moved(changes);
    }
    let is_same_fence =
        || write.is_same_fence.unwrap_or_else(|| !has_moved || follows_progress(write, history));
    if action != Some(Action::SqlInsert) {
        if was.token != now.token {
            row::new_token(changes, now.token.valid().unwrap_or_default(), write.seq, write.at);
            (now.owner, now.leased_at) = (None, Stored::Missing);
            (now.current_tool, now.retry_count) = (None, None);
        } else if is_same_fence() {
            row::revised(changes);
        } else {
            row::moved(changes);
        }
        if was.state != now.state {
            row::new_state(changes, was.state.valid(), now.state.valid(), write.at);
        }
    }
    if action == Some(Action::SqlClaim) {
        row::claimed(changes);
    }
    now.owner = write.act.worker.clone().or(now.owner.take());
}

/// Guesses whether the progress was written before `write`, in its own statement, if the audit row does not say.
fn follows_progress(write: &PastWrite, history: &RunHistory) -> bool {
    let logged = history.last_event.iter().map(|event| (event.seq, &event.at));
    let in_row = history.today.iter().map(|today| (today.seq(), &today.row.progress_at));
    let made_at =
        logged.chain(in_row).find(|(seq, _)| *seq == write.seq).and_then(|(_, at)| at.valid());
    // The owner's times may be cut to the second.
    write.seq == Seq(0) || made_at.is_some_and(|at| write.at.since(at) >= Span::seconds(1))
}

/// Brings the row's progress up to `at`. Returns false if the records do not show how far the run had come.
fn catch_up(facts: &mut Facts, history: &RunHistory, at: Time) -> bool {
    if let Some(event) = &history.last_event {
        advance(facts, event);
    }
    let Some(today) = &history.today else { return true };
    let stood_still = today.row.progress_at.valid().is_some_and(|moved_at| moved_at <= at);
    if stood_still && history.next_event.is_none() {
        let row = &mut facts.row;
        (row.seq, row.kind) = (today.row.seq.clone(), today.row.kind.clone());
        row.progress_at = today.row.progress_at.clone();
        return true;
    }
    if history.keeps.log || today.seq() == Seq(0) {
        facts.row.seq = Stored::Valid(facts.seq());
        return true;
    }
    let is_dated = facts.seq() == Seq(0) || !facts.row.progress_at.is_missing();
    let stayed = today.seq() == facts.seq()
        || history.next_event == facts.seq().next()
        || history.next_write.as_ref().is_some_and(|change| change.seq == facts.seq());
    is_dated && stayed
}

/// Applies a progress event to the row, unless the row already includes it.
fn advance(facts: &mut Facts, event: &Event) {
    if event.seq < facts.seq() || (event.seq == facts.seq() && facts.row.kind.is_some()) {
        return;
    }
    if event.seq > facts.seq() {
        row::moved(&mut facts.changes);
        let token = facts.token();
        let lease = facts.record.to_mut().lease.as_mut().filter(|lease| lease.token == token);
        if lease.and_then(|lease| lease.step.take()).is_some() {
            (facts.row.current_tool, facts.row.retry_count) = (None, Some(0));
        }
    }
    let row = &mut facts.row;
    row.seq = Stored::Valid(event.seq);
    row.kind = Some(event.kind.clone());
    row.progress_at = event.at.clone();
    row.updated_at = row.updated_at.valid().max(event.at.valid()).into();
}

/// A watchdog's tick as of `at`. Only the newest tick is stored, so this is `None` if that came after `at`.
pub fn tick_at(tick: &Tick, at: Time) -> Option<Tick> {
    let stopped_at = tick.stopped_at.filter(|stopped_at| *stopped_at <= at);
    (tick.last_tick_at <= at).then(|| Tick { stopped_at, ..tick.clone() })
}

#[cfg(test)]
mod tests;

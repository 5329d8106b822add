//! Turns a mapped source's changes of state into the events that `history` lists.

use crate::model::*;

/// The events for `changes`, in order. Those that runwatch made are left out, since the audit log has them.
pub fn entries(
    source: &SourceName,
    run: &RunId,
    changes: &[StateChange],
    record: &EngineRecord,
) -> Vec<TimelineEntry> {
    let (mut entries, mut holder) = (Vec::new(), None);
    let (mut steps, mut writes) = (record.steps.iter().peekable(), record.writes.iter().peekable());
    let (mut seq, mut last_audit_id) = (Seq(0), None);
    for (index, change) in changes.iter().enumerate() {
        let before = changes[..index].last().map(|last| last.state.clone());
        let kind = kind(before.as_ref(), change);
        // A step is done by a run that has started, and before the run leaves that state.
        let is_opening = change.is_working() || kind == ChangeKind::Created;
        let is_before = |at: Time| at < change.at || (at == change.at && !is_opening);
        while let Some(step) = steps.next_if(|step| is_before(step.at)) {
            seq = seq.max(step.seq);
        }
        while let Some(write) = writes.next_if(|write| write.at < change.at) {
            (seq, last_audit_id) = (seq.max(write.seq), Some(write.act.id));
        }
        let worker = change.worker.clone().or(holder.take().filter(|_| !change.is_start));
        holder = worker.clone().filter(|_| change.is_working());
        if change.origin == ChangeOrigin::Ledger {
            continue;
        }
        let side = |state| StateAndToken { state, token: None };
        let event = StateEvent {
            kind,
            event: change.event.clone(),
            before: side(before.unwrap_or_default()),
            after: side(change.state.clone()),
            worker,
            attempt: change.attempt,
            reason: change.reason.clone(),
            wakes_at: change.wakes_at,
            inferred: change.origin == ChangeOrigin::Inferred,
            last_audit_id,
        };
        entries.push(TimelineEntry {
            source: source.clone(),
            run_id: run.clone(),
            at: Some(change.at),
            seq: Some(seq),
            what: EntryBody::State(Box::new(event)),
        });
    }
    entries
}

fn kind(before: Option<&Stored<State>>, change: &StateChange) -> ChangeKind {
    let Some(state) = change.state.valid() else {
        return if change.state.is_missing() {
            ChangeKind::NotRecorded
        } else {
            ChangeKind::Changed
        };
    };
    let was = before.and_then(Stored::valid);
    match state {
        _ if change.is_start => ChangeKind::Started,
        _ if was == Some(state) => ChangeKind::Changed,
        State::Queued if before.is_none() => ChangeKind::Created,
        State::Queued => ChangeKind::Queued,
        State::Blocked => ChangeKind::Blocked,
        State::Paused => ChangeKind::Paused,
        State::Succeeded => ChangeKind::Succeeded,
        State::Failed => ChangeKind::Failed,
        State::Cancelled => ChangeKind::Cancelled,
        State::Unknown => ChangeKind::Changed,
        _ if was.is_some_and(State::is_working) => ChangeKind::Changed,
        State::Planning | State::Executing | State::Verifying | State::Stalled => {
            ChangeKind::Resumed
        }
    }
}

/// A change of state as the audit row that a trigger would have written, so that one set of rules finds any run's
/// leases and silences. Other entries are returned as they are.
pub fn as_audit_row(entry: TimelineEntry) -> TimelineEntry {
    let EntryBody::State(change) = entry.what else { return entry };
    let id = change.sort_id();
    let StateEvent { kind, before, mut after, worker, .. } = *change;
    let action = if kind == ChangeKind::Started { Action::SqlClaim } else { Action::SqlChange };
    // A new token is what tells one lease from the next.
    after.token = (kind == ChangeKind::Started).then(Token::default);
    let row = AuditRow {
        id,
        action: action.to_string(),
        actor: None,
        reason: None,
        worker,
        before,
        after,
        evidence: None,
        effect: None,
    };
    TimelineEntry { what: EntryBody::Audit(Box::new(row)), ..entry }
}

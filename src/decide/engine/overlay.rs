//! Applies a run's ledger entry to the facts that were read from its engine.

use std::sync::Arc;

use crate::decide::run::effects;
use crate::model::*;

/// A fence's suffix is below this.
const CHECKSUM_LIMIT: u32 = 100_000;

/// The state to assume for a run that has a ledger entry but whose row the engine has deleted.
pub fn state_if_gone(deletes_finished: bool) -> State {
    if deletes_finished { State::Succeeded } else { State::Cancelled }
}

/// Applies the ledger entry `stored` to `facts`, which so far come from the engine alone.
pub fn apply_ledger(
    facts: &mut Facts,
    actions: &Arc<Actions>,
    address: &Arc<EngineAddress>,
    stored: Option<LedgerEntry>,
) {
    let (row, progress) = (EngineRow::from(&facts.row), RowProgress::from(&facts.row));
    // An engine may start or end an attempt without changing a token or sequence, so the fence has a checksum.
    let version = (&row, stored.as_ref().map_or(0, |entry| entry.writes));
    let checksum = u32::from_str_radix(&digest(serde_json::json!(version).to_string())[..7], 16)
        .unwrap_or_default();
    facts.changes.revision = checksum % (CHECKSUM_LIMIT - 1) + 1;
    let (mut is_held, mut is_dismissed, mut unconfirmed_note) = (false, false, None);
    if let Some(stored) = &stored {
        let entry;
        (entry, unconfirmed_note) = resolve_intent(stored, &row);
        effects::attach(facts, entry.effects.into_iter().map(Ok).collect());
        if entry.row == row && entry.dismissed.is_none_or(|at| at == progress) {
            facts.record = entry.record.into();
            facts.changes.state_at = entry.at;
            // The run has waited since the requeue, whose time the engine may not record.
            if let Some(at) = entry.at.filter(|_| facts.state() == Some(State::Queued)) {
                let (seq, before, after) = (facts.seq(), Some(State::Unknown), facts.state());
                let action = Action::Reconcile;
                let requeue = Transition { seq, at, action, before, after, reason: None };
                facts.transitions.to_mut().push(requeue);
            }
            if let Some(state) = entry.state {
                (facts.row.state, facts.row.owner, facts.owner, is_held) =
                    (Stored::Valid(state), None, None, true);
            }
            if entry.dismissed.is_some() {
                (facts.row.state, is_dismissed) = (Stored::Valid(State::Cancelled), true);
            }
        }
    }
    facts.engine = Some(Box::new(EngineFacts {
        actions: Arc::clone(actions),
        address: Arc::clone(address),
        row,
        progress,
        entry: stored.map(Box::new),
        is_held,
        is_dismissed,
        lookups: None,
        unconfirmed_note,
    }));
}

/// Works out from the engine's row whether an unconfirmed write arrived. Returns the entry to use, and a note.
fn resolve_intent(stored: &LedgerEntry, row: &EngineRow) -> (LedgerEntry, Option<String>) {
    let Some(intent) = &stored.intent else { return (stored.clone(), None) };
    let by = prefixed(" by ", intent.actor.as_ref());
    let what = format!("a {}{by} at {} was not confirmed", intent.operation, intent.at.to_second());
    let mut entry = stored.clone();
    let outcome = if !intent.is_command && *row == intent.before {
        "did not reach the engine; repeat it if it is still wanted"
    } else if !intent.is_command && *row == intent.then.row {
        entry = intent.then.clone();
        "the engine shows that it went through"
    } else {
        // The outcome is unknown, so an effect that is unsettled in either entry stays unsettled.
        for effect in intent.then.effects.iter().filter(|effect| effect.is_unsettled()) {
            entry.effects.retain(|other| other.key != effect.key);
            entry.effects.push(effect.clone());
        }
        "may or may not have reached the engine; look at the run there"
    };
    (entry, Some(format!("{what}, and {outcome}")))
}

//! Makes a database that was loaded from a copy safe to use, though its original may have gone on working.

use super::edit::RunEdit;
use super::{lease, row};
use crate::model::*;

const SMALLEST_TOKEN_GAP: i64 = 1_000_000;
/// 2026-01-01. From so late a start, tokens still fit a 32-bit integer in a plain-SQL worker.
const GAP_COUNTED_FROM: Time = Time::from_millis(1_767_225_600_000);

/// How far a load raises every token. It grows by one each second, so that two loads of one snapshot do not issue
/// the same tokens either.
pub fn token_gap(now: Time) -> i64 {
    SMALLEST_TOKEN_GAP + now.since(GAP_COUNTED_FROM).as_millis() / 1000
}

/// Raises the token of a run that is not final. A lease is revoked, since its worker may have done
/// anything since the copy was made. Any other run stays as it is.
pub(super) fn fence_out(edit: &mut RunEdit, actor: &Actor, token_gap: i64) -> Result<CommandReply> {
    let facts = edit.before;
    edit.actor = Some(actor.clone());
    edit.reason = Some(Note::new("the database was loaded with `init --from`"));
    let token = Token(facts.token().max(facts.changes.top_token).0.saturating_add(token_gap));
    edit.after.changes.top_token = token;
    // A state that runwatch does not know may be one of the owner's final states, so it is not replaced.
    if facts.is_leased() && facts.state().is_some() {
        lease::revoke(edit, false)?;
        // Its processes may be at work for the original, so a watchdog of this copy must not end them.
        if let Some(ended) = &mut edit.after.record.to_mut().ended {
            ended.revoked = false;
        }
        return edit.done(Action::Revoke, lease::outcome(edit, "lease revoked"));
    }
    // The times stay, so that no wait starts again.
    edit.after.row.token = Stored::Valid(token);
    row::moved(&mut edit.after.changes);
    // These records count only under the token that they name.
    let record = edit.after.record.to_mut();
    if let Some(pause) = record.pause.as_mut().filter(|_| facts.pause().is_some()) {
        pause.token = token;
    }
    if let Some(ended) = record.ended.as_mut().filter(|_| facts.ended_lease().is_some()) {
        ended.next_token = token;
    }
    edit.done(Action::Restore, "token raised")
}

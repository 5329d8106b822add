//! How each kind of change updates a run's `RowChanges`, and so its fence.
//!
//! runwatch's own writes use these rules, and so does the replay of plain-SQL writes.
//! `store::schema::trigger` repeats them in SQL.

use crate::model::*;

/// `seq` is the row's sequence number when the token changed.
pub fn new_token(changes: &mut RowChanges, token: Token, seq: Seq, at: Time) {
    (changes.token_at, changes.token_seq) = (Some(at), Some(seq));
    changes.top_token = changes.top_token.max(token);
    moved(changes);
}

pub fn new_state(changes: &mut RowChanges, from: Option<State>, to: Option<State>, at: Time) {
    changes.state_at = Some(at);
    if from == Some(State::Blocked) && to.is_some_and(|to| to.is_working() && to != State::Stalled)
    {
        changes.unblocked_at = Some(at);
    }
}

pub fn claimed(changes: &mut RowChanges) {
    changes.claims = changes.claims.saturating_add(1);
}

/// The token or the sequence moved, and with it the fence.
pub fn moved(changes: &mut RowChanges) {
    changes.revision = 0;
}

/// Something changed that neither the token nor the sequence shows.
pub fn revised(changes: &mut RowChanges) {
    changes.revision = changes.revision.saturating_add(1);
}

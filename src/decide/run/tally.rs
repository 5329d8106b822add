//! Counts claims and recoveries, back to the last boundary or `resume`.

use super::progress;
use crate::model::*;

/// The actions that count, and those that end the count.
pub const ACTIONS: [Action; 5] =
    [Action::Claim, Action::SqlClaim, Action::Recover, Action::Resume, Action::Enqueue];

/// The sequence from which actions count; `None` where there can be none. Needs the log read.
pub fn since(facts: &Facts) -> Option<Seq> {
    let since = progress::boundary_seq(facts);
    let was_held = facts.changes.claims > 0 || facts.record.ended.is_some();
    // Each claim raises the token, so none can follow a boundary that the token precedes.
    (was_held && facts.changes.token_seq.is_none_or(|seq| seq >= since)).then_some(since)
}

/// Takes the next older of those actions. False once the count has ended.
pub fn count(tally: &mut Tally, action: Action) -> bool {
    tally.claims += u32::from(action.is_claim());
    tally.recoveries += u32::from(action == Action::Recover);
    !matches!(action, Action::Resume | Action::Enqueue)
}

/// Claims since the last boundary or `resume`, by the audit log or by the owner's own.
pub fn claims(facts: &Facts) -> u32 {
    let logged =
        facts.log.claims.iter().filter(|seq| Some(**seq) > facts.record.resumed_seq).count();
    facts.tally.claims.max(logged as u32)
}

#[cfg(test)]
mod tests;

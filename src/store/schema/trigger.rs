//! What both stores' triggers record of a change that plain SQL makes to a run.
//!
//! It is `decide::change::row` in SQL, and a property test holds the two together. It runs in the
//! owner's SQLite too, so it keeps to version 3.8.

use super::columns::{ColumnNeed, RUN_COLUMNS, names};
use crate::model::*;
use crate::store::driver::Dialect;

/// The SQL expressions for a changed run's id, state, token and so on, from which `init` builds its audit triggers.
pub struct TriggerTerms<'a> {
    pub id: &'a str,
    pub now: &'a str,
    pub owner: &'a str,
    pub state: &'a str,
    pub token: &'a str,
    /// The new token and sequence as integers. Each is 0 if its column holds no integer.
    pub integer_token: &'a str,
    pub seq: &'a str,
    pub is_new_token: &'a str,
    pub is_same_seq: &'a str,
}

pub fn record(dialect: &dyn Dialect, terms: TriggerTerms) -> String {
    let TriggerTerms { id, now, owner, state, token, integer_token, seq, is_new_token, .. } = terms;
    let (before, after) = (dialect.state_word("state"), dialect.state_word(state));
    let is_working = format!("{after} IN ('PLANNING', 'EXECUTING', 'VERIFYING')");
    let is_claim = format!("({is_new_token}) AND {is_working}");
    let is_same_fence = format!("NOT ({is_new_token}) AND {}", terms.is_same_seq);
    let fence = format!("{integer_token} || ':' || {seq}");
    let of_lease = names(RUN_COLUMNS, |need| need == ColumnNeed::OfLease)
        .into_iter()
        .map(|name| (name, "NULL"));
    let on_new_token = [("token_at", now), ("token_seq", seq)].into_iter().chain(of_lease);
    let set =
        |(name, value)| format!("{name} = CASE WHEN {is_new_token} THEN {value} ELSE {name} END, ");
    let on_new_token: String = on_new_token.map(set).collect();
    format!(
        "INSERT INTO runwatch_audit (run_id, at, seq, action, worker, state_before, token_before, state_after, token_after, same_fence) \
         SELECT run_id, {now}, {seq}, CASE WHEN state IS NULL THEN '{insert}' WHEN {is_claim} THEN '{claim}' ELSE '{change}' END, \
         {owner}, upper(state), CASE WHEN state IS NOT NULL THEN token END, upper({state}), {token}, \
         CASE WHEN {is_same_fence} THEN 1 ELSE 0 END FROM runwatch_runs WHERE run_id = {id}; \
         UPDATE runwatch_runs SET {on_new_token}\
         state_at = CASE WHEN state IS NULL OR {before} = {after} THEN state_at ELSE {now} END, \
         unblocked_at = CASE WHEN {before} = 'BLOCKED' AND {is_working} THEN {now} ELSE unblocked_at END, \
         claims = coalesce(claims, 0) + CASE WHEN {is_claim} THEN 1 ELSE 0 END, \
         top_token = CASE WHEN {integer_token} > coalesce(top_token, 0) THEN {integer_token} ELSE coalesce(top_token, 0) END, \
         revision = CASE WHEN NOT ({is_same_fence}) THEN 0 WHEN revision_of = {fence} THEN revision + 1 ELSE 1 END, \
         revision_of = {fence}, token = {token}, state = {state} WHERE run_id = {id};",
        insert = Action::SqlInsert,
        claim = Action::SqlClaim,
        change = Action::SqlChange,
    )
}

//! Reads from the audit log what a run's record does not keep.

use crate::model::*;
use crate::store::driver::value::Value;
use crate::store::driver::{MORE, more_while};
use crate::store::sql_text::literals;
use crate::store::tx::{Tx, action_in};

/// How many of the newest audit rows are searched for the actions that ended a run.
const ACTION_ROWS: usize = 2000;
/// The first step back through the audit log, in rows, in search of a time. Each later step is twice as long.
const FIRST_STEP: i64 = 1000;
/// How much of a reason is loaded. A summary shows less than this.
const REASON_CHARACTERS: usize = 400;

impl Tx<'_> {
    /// Whether the audit log was already kept at `at`.
    pub fn is_audited(&self, at: Time) -> bool {
        self.adopted_at().is_some_and(|adopted_at| adopted_at <= at)
    }

    /// Gives `each` a run's changes of state and its `actions`, newest first, back to the progress
    /// at `since` or until it returns false.
    pub fn transitions(
        &self,
        run: &RunId,
        since: Seq,
        actions: &[Action],
        mut each: impl FnMut(Transition) -> bool,
    ) -> Result<()> {
        let audit = self.audit();
        let sql = format!(
            "SELECT seq, at, action, state_before, state_after, substr(reason, 1, {REASON_CHARACTERS}) FROM {audit} a \
             WHERE run_id = ?1 AND seq >= ?2 AND ({} OR state_before <> state_after) ORDER BY seq DESC, id DESC",
            action_in(actions)
        );
        let params = [run.as_str().into(), since.into()];
        self.driver.scan(&sql, &params, |[seq, at, action, before, after, reason]| {
            let Some((at, action)) = at.time().zip(action.word()) else { return MORE };
            let [before, after] = [before, after].map(|state| self.schema.state(state).valid());
            let (seq, reason) = (Seq(seq.count()), reason.name(String::from));
            more_while(each(Transition { seq, at, action, before, after, reason }))
        })
    }

    /// At least the runs that the audit log shows to have reached one of `states` from `since` on.
    pub(super) fn audited_endings(&self, since: Time, states: &[State]) -> Result<Vec<RunId>> {
        let audit = self.audit();
        let sql = format!(
            "SELECT run_id FROM {audit} a WHERE id > ?1 AND state_after IN ({}) \
             AND (state_before IS NULL OR state_before <> state_after)",
            literals(State::names_of(states))
        );
        let rows = self
            .driver
            .all(&sql, &[self.audit_id_before(since)?.into()], |[id]| id.name(RunId::new))?;
        Ok(rows.into_iter().flatten().collect())
    }

    /// The id of an audit row that was written before `at`, and not very long before. 0 if there is none.
    fn audit_id_before(&self, at: Time) -> Result<i64> {
        let sql = "SELECT id, at FROM runwatch_audit WHERE id <= ?1 ORDER BY id DESC LIMIT 1";
        let (mut up_to, mut step) = (i64::MAX, FIRST_STEP);
        loop {
            let row = |[id, at]: &[Value; 2]| Some((id.int()?, at.time()));
            let Some((id, written_at)) = self.driver.first(sql, &[up_to.into()], row)? else {
                return Ok(0);
            };
            // The newest row alone proves nothing, since its writer's clock may be behind.
            if up_to < i64::MAX && written_at.is_some_and(|written_at| written_at < at) {
                return Ok(id);
            }
            (up_to, step) = (id.saturating_sub(step), step.saturating_mul(2));
        }
    }

    pub fn adopted_at(&self) -> Option<Time> {
        self.meta_time("adopted_at")
    }

    /// Gives `each` the run, time, action and resulting state of every audit row, newest first,
    /// until it returns false.
    pub fn newest_actions(
        &self,
        mut each: impl FnMut(&str, Option<Time>, Option<Action>, Option<State>) -> bool,
    ) -> Result<()> {
        let audit = self.audit();
        let sql = format!("SELECT run_id, at, action, state_after FROM {audit} a ORDER BY id DESC");
        self.driver.scan(&sql, &[], |[id, at, action, state]| {
            let id = id.text().unwrap_or_default();
            more_while(each(&id, at.time(), action.word(), self.schema.state(state).valid()))
        })
    }

    /// The token of the newest claim that `worker` made on the run.
    pub fn last_token_of(&self, run: &RunId, worker: &WorkerId) -> Result<Option<Token>> {
        let audit = self.audit();
        let sql = format!(
            "SELECT token_after FROM {audit} a WHERE run_id = ?1 AND worker = ?2 AND {} ORDER BY seq DESC, id DESC",
            action_in(&[Action::Claim])
        );
        let params = [run.as_str().into(), worker.as_str().into()];
        self.driver.first(&sql, &params, |[token]| token.int().map(Token))
    }

    pub fn last_change(&self, run: &RunId) -> Result<Option<LastChange>> {
        let audit = self.audit();
        let sql = format!(
            "SELECT at, action, state_before, actor, substr(reason, 1, {REASON_CHARACTERS}) FROM {audit} a \
             WHERE run_id = ?1 AND (state_before <> state_after OR token_before <> token_after) ORDER BY seq DESC, id DESC"
        );
        self.driver.first(&sql, &[run.as_str().into()], |[at, action, before, actor, reason]| {
            let before = self.schema.state(before).valid();
            let (actor, reason) = (actor.name(Actor::new), reason.name(String::from));
            Some(LastChange { at: at.time()?, action: action.word()?, before, actor, reason })
        })
    }

    /// Whether one of `actions` was recorded for the run under this lease.
    pub fn has_audited(&self, lease: &LeaseId, actions: &[Action]) -> Result<bool> {
        let rows = format!("{} a WHERE run_id = ?1 AND token_before = ?2", self.audit());
        let sql = format!("SELECT 1 FROM {rows} AND {}", action_in(actions));
        self.driver.exists(&sql, &[lease.run.as_str().into(), lease.token.into()])
    }

    /// The runs that one of `actions` ended, among the newest audit rows.
    pub fn lately_ended(&self, actions: &[Action]) -> Result<Vec<RunId>> {
        let audit = self.audit();
        let sql = format!(
            "SELECT DISTINCT run_id FROM (SELECT run_id, action, state_after FROM {audit} a ORDER BY id DESC LIMIT {ACTION_ROWS}) newest \
             WHERE {} AND state_after IN ({})",
            action_in(actions),
            literals(State::FINAL),
        );
        Ok(self.driver.all(&sql, &[], |[id]| id.name(RunId::new))?.into_iter().flatten().collect())
    }
}

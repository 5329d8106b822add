//! Locks a run, and applies a decision. Only `prune` and a restore write a run in another way.

use crate::model::*;
use crate::store::driver::value::Value;
use crate::store::read::runs::{LoadedRun, revision_of};
use crate::store::schema::columns::{self, LOG, LogCells, RUNS, RunCells, TrackingCells};
use crate::store::sql_text::listed;
use crate::store::tx::Tx;

/// The column names and values that an INSERT or UPDATE writes to a run's row.
type Cells = Vec<(&'static str, Value<'static>)>;

/// Proof that a run is locked until the commit: by its row, or by its id if it has no row.
pub struct RowLock<'a>(&'a Tx<'a>);

impl RowLock<'_> {
    /// Writes a decision. `run` is what the decision was made on, and must have been read under this lock.
    pub fn apply(&self, run: &LoadedRun, decision: &Decision, now: Time) -> Result<()> {
        self.0.put_decision(run, decision, now)
    }
}

impl Tx<'_> {
    /// Waits for the lock. `None` if there is no such run.
    pub fn lock_run(&self, id: &RunId) -> Result<Option<RowLock<'_>>> {
        self.lock_row(id, "", "")
    }

    /// Locks one of the `queued` runs, unless another writer holds it or has claimed it since.
    pub fn lock_if_queued(&self, id: &RunId) -> Result<Option<RowLock<'_>>> {
        let is_queued = self.state_is(|state| state == State::Queued);
        self.lock_row(id, &format!("AND {is_queued}"), "SKIP LOCKED")
    }

    /// Whether the run's row can be locked without waiting.
    pub fn is_row_free(&self, id: &RunId) -> Result<bool> {
        Ok(self.lock_row(id, "", "SKIP LOCKED")?.is_some() || !self.has_run(id)?)
    }

    /// Locks a run by its id as well as its row, since others may be adding it at this moment.
    pub fn lock_run_by_name(&self, id: &RunId) -> Result<RowLock<'_>> {
        self.driver.lock_name("run", id.as_str())?;
        self.lock_run(id).map(|_| RowLock(self))
    }

    /// Excludes other writers of `name` until the commit. `name` is a `kind` of thing that has no row to lock.
    pub fn lock_name(&self, kind: &str, name: &str) -> Result<()> {
        self.driver.lock_name(kind, name)
    }

    /// `only` is a further condition on the row. It waits for another writer unless `if_held` is SKIP LOCKED.
    fn lock_row(&self, id: &RunId, only: &str, if_held: &str) -> Result<Option<RowLock<'_>>> {
        let Some(lock) = self.dialect().fixed().lock_row else { return Ok(Some(RowLock(self))) };
        Ok(self.find(id, &format!("{only} {lock} {if_held}"))?.then_some(RowLock(self)))
    }

    fn put_decision(&self, run: &LoadedRun, decision: &Decision, now: Time) -> Result<()> {
        let Decision { after, writes, .. } = decision;
        let before = &run.facts;
        let id = &after.row.id;
        if (&before.row, &before.changes, &before.record)
            != (&after.row, &after.changes, &after.record)
        {
            self.put_run(run, after)?;
        }
        if let Some(event) = &writes.event {
            let needs_detail =
                self.schema.log.as_ref().is_some_and(|log| log.is_not_null("detail_json"));
            let detail = event.detail.as_ref().map(Detail::as_json);
            let cells = LogCells {
                run_id: run.guard.key.borrowed(),
                progress_seq: event.seq.into(),
                kind: event.kind.to_string().into(),
                detail_json: detail.or(needs_detail.then_some("{}")).into(),
                recorded_at: self.formats()?.time(LOG, "recorded_at", now),
            };
            self.driver.insert(LOG, &cells.named(), "")?;
        }
        let run_id = ("run_id", Value::from(id.as_str()));
        if let Some((key, digest)) = &writes.key {
            let key = ("progress_key", key.as_str().into());
            let values = [run_id.clone(), key, ("digest", digest.as_str().into())];
            self.driver.insert("runwatch_keys", &values, "")?;
        }
        if !run.exists && before.pruned.is_none() && !self.schema.runs.has(columns::PARENT) {
            // An earlier run of this id may have left its parent there.
            let sql = "DELETE FROM runwatch_parents WHERE run_id = ?1";
            self.driver.execute(sql, &[id.as_str().into()])?;
            if let Some(parent) = &after.row.parent {
                let values = [run_id, ("parent_run_id", parent.as_str().into())];
                self.driver.insert("runwatch_parents", &values, "")?;
            }
        }
        if let Some(awaited) = &writes.awaited {
            let values = [("run_id", awaited.as_str().into()), ("awaited_by", id.as_str().into())];
            self.driver.insert("runwatch_awaited", &values, "ON CONFLICT DO NOTHING")?;
        }
        if let Some(audit) = &writes.audit {
            self.put_audit(audit, after, now)?;
        }
        if let Some(payload) = &writes.payload {
            self.put_payload(id, payload.as_ref())?;
        }
        if let Some(action) = &writes.pending_action {
            self.put_pending_action(action)?;
        }
        writes.beat.as_ref().map_or(Ok(()), |beat| self.put_beat(beat))
    }

    fn put_run(&self, run: &LoadedRun, after: &Facts) -> Result<()> {
        let before = &run.facts;
        let formats = self.formats()?;
        let state = match after.state().filter(|_| after.row.state != before.row.state) {
            Some(state) => formats.state(state, &run.guard.state).into(),
            None => run.guard.state.owned(),
        };
        let cells = |row| RunCells::written(row, |column, time| formats.time(RUNS, column, time));
        let changed =
            cells(&after.row).into_iter().zip(cells(&before.row)).filter(|(new, old)| new != old);
        let (mut public, stand_ins): (Cells, Cells) =
            changed.map(|(new, _)| new).partition(|(name, _)| self.schema.runs.has(name));
        if state != run.guard.state {
            public.push(("state", state.clone()));
        }
        // `runwatch_runs` is written first, so that the triggers find the change there and do not record it again.
        if state != run.guard.state
            || !stand_ins.is_empty()
            || (&before.changes, &before.record) != (&after.changes, &after.record)
        {
            let is_new = !run.guard.is_state_known || state != run.guard.state;
            self.put_tracking(after, is_new.then_some(state))?;
        }
        public.retain_mut(|(name, value)| {
            let is_refused = *value == Value::Null && self.schema.runs.is_not_null(name);
            if is_refused && matches!(*name, "lease_owner" | "current_tool") {
                *value = "".into();
                return true;
            }
            !is_refused
        });
        if !run.exists {
            public.push(("run_id", run.guard.key.clone()));
            self.fill_required(&mut public, after);
            return self.driver.insert(RUNS, &public, "").map(drop);
        }
        if public.is_empty() { Ok(()) } else { self.guarded_update(run, public) }
    }

    /// An owner's table may demand values that a new run does not have yet.
    fn fill_required(&self, cells: &mut Cells, after: &Facts) {
        let created =
            cells.iter().find(|(name, _)| *name == "updated_at").map(|(_, value)| value.clone());
        if after.row.kind.is_none() && self.schema.runs.is_not_null("progress_kind") {
            cells.push(("progress_kind", "queued".into()));
        }
        let is_needed = self.schema.runs.is_not_null("progress_at");
        cells.extend(created.filter(|_| is_needed).map(|at| ("progress_at", at)));
    }

    /// The lock already excludes other writers. The guard is there in case it ever does not.
    fn guarded_update(&self, run: &LoadedRun, cells: Cells) -> Result<()> {
        let sets = listed(cells.iter().zip(4..).map(|((name, _), at)| format!("{name} = ?{at}")));
        let sql = format!(
            "UPDATE {RUNS} SET {sets} WHERE run_id = ?1 AND lease_token IS NOT DISTINCT FROM ?2 AND progress_seq IS NOT DISTINCT FROM ?3"
        );
        let guard = [&run.guard.key, &run.guard.token, &run.guard.seq];
        let values = guard.into_iter().chain(cells.iter().map(|(_, value)| value));
        let rows = self.driver.execute(&sql, &Vec::from_iter(values.map(Value::borrowed)))?;
        if rows == 0 {
            let message = "the run moved while it was being written; nothing was changed";
            return Err(Error::new(Code::Fenced, message).hint("look again"));
        }
        if rows > 1 {
            let message = format!("{rows} rows of {RUNS} have this run_id; nothing was changed");
            return Err(Error::refused(message).hint("make run_id unique"));
        }
        Ok(())
    }

    /// Writes the run's row in `runwatch_runs`. `state` is `None` if unchanged, which spares an index update.
    fn put_tracking(&self, after: &Facts, state: Option<Value<'static>>) -> Result<()> {
        let changes = &after.changes;
        let tracking = TrackingCells {
            token: after.row.token.valid().into(),
            state: state.clone().unwrap_or_default(),
            token_at: changes.token_at.into(),
            token_seq: changes.token_seq.into(),
            state_at: changes.state_at.into(),
            unblocked_at: changes.unblocked_at.into(),
            top_token: changes.top_token.max(after.token()).into(),
            claims: i64::from(changes.claims).into(),
            revision: i64::from(changes.revision).into(),
            revision_of: revision_of(after).into(),
            record: Value::json(&*after.record),
        };
        let (mut stand_ins, optional) =
            (RunCells::written(&after.row, |_, time| time.into()), columns::optional());
        stand_ins.retain(|(name, _)| optional.contains(name) && !self.schema.runs.has(name));
        let key = vec![("run_id", after.row.id.to_string().into())];
        let mut cells = [key, tracking.named(), stand_ins].concat();
        cells.retain(|(name, _)| *name != "state" || state.is_some());
        self.driver.upsert("runwatch_runs", 1, &cells)
    }

    fn put_audit(&self, audit: &Audit, after: &Facts, now: Time) -> Result<()> {
        if let Some(effect) = &audit.effect {
            self.records().put_effect(&after.row.id, effect)?;
        }
        let image = RunImage {
            row: after.row.clone(),
            changes: after.changes.clone(),
            record: (*after.record).clone(),
        };
        self.records().put_audit(&after.row.id, audit, Some(&image), now)
    }

    fn put_payload(&self, run: &RunId, payload: Option<&Detail>) -> Result<()> {
        let key = Value::from(run.as_str());
        let Some(payload) = payload else {
            let sql = "DELETE FROM runwatch_payloads WHERE run_id = ?1";
            return self.driver.execute(sql, &[key]).map(drop);
        };
        let values = [("run_id", key), ("payload", payload.as_json().into())];
        self.driver.upsert("runwatch_payloads", 1, &values)
    }
}

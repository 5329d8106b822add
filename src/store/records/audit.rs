//! Reads and writes the audit log.

use super::{Records, of_run};
use crate::model::*;
use crate::store::driver::Flow;
use crate::store::driver::value::Value;
use crate::store::schema::columns::{AUDIT, AuditCells};

impl Records<'_> {
    /// Adds an audit row. `image` is the run after the write, which a ledger does not store.
    pub(in crate::store) fn put_audit(
        &self,
        run: &RunId,
        audit: &Audit,
        image: Option<&RunImage>,
        now: Time,
    ) -> Result<()> {
        self.insert_audit(AuditCells {
            run_id: run.as_str().into(),
            at: now.into(),
            seq: audit.seq.into(),
            action: <&str>::from(audit.action).into(),
            actor: Value::shown(audit.actor.as_ref()),
            reason: Value::shown(audit.reason.as_ref().map(|reason| redact(reason.as_str()))),
            worker: Value::shown(audit.worker.as_ref()),
            state_before: audit.before.state.text().into(),
            token_before: audit.before.token.into(),
            state_after: audit.after.state.text().into(),
            token_after: audit.after.token.into(),
            evidence: Value::shown(audit.evidence.as_ref().map(|it| redact(it.as_json()))),
            image: image.map_or(Value::Null, Value::redacted_json),
            effect: audit.effect.as_ref().map_or(Value::Null, Value::redacted_json),
            ..AuditCells::default()
        })
    }

    /// Inserts an audit row as it is. If `cells.id` is NULL, the database chooses the id.
    pub(super) fn insert_audit(&self, cells: AuditCells) -> Result<()> {
        let mut values = cells.named();
        values.retain(|(name, value)| *name != "id" || *value != Value::Null);
        values.push(("source", self.source.into()));
        self.driver.insert(&self.table(AUDIT), &values, "").map(drop)
    }

    /// Calls `each` for the rows of one run or of all, oldest first, from the one after `after_id`.
    /// Images are large, so they are NULL unless `with_images`.
    pub(in crate::store) fn scan_audit(
        &self,
        run: Option<&RunId>,
        after_id: Option<i64>,
        with_images: bool,
        mut each: impl FnMut(&AuditCells) -> Flow,
    ) -> Result<()> {
        let mut params = vec![after_id.unwrap_or(i64::MIN).into()];
        params.extend(run.map(|id| Value::from(id.as_str())));
        // With `id + 0`, one run's rows are found by its index and not by a range of ids.
        let by_index = "id + 0 > ?1 AND run_id = ?2 ORDER BY id + 0";
        let chosen = if run.is_some() { by_index } else { "id > ?1 ORDER BY id" };
        let columns = AuditCells::select(|name| {
            if name == "image" && !with_images { "NULL" } else { name }.to_owned()
        });
        let sql = format!("SELECT {columns} FROM {} a WHERE {chosen}", self.rows(AUDIT));
        self.driver.scan(&sql, &params, |row: &[Value; AuditCells::WIDTH]| {
            each(&AuditCells::take(&mut row.iter()))
        })
    }

    /// The id of the newest row, for one run or for each.
    pub fn newest_audit_ids(&self, run: Option<&RunId>) -> Result<Vec<(RunId, Option<i64>)>> {
        let (chosen, params) = of_run(run);
        // The index alone answers this, unless `source` is tested. Another source's id does no harm as a cursor.
        let rows = if self.source.is_empty() { self.table(AUDIT) } else { self.rows(AUDIT) };
        let sql = format!("SELECT run_id, max(id) FROM {rows} a WHERE {chosen} GROUP BY run_id");
        self.driver.all(&sql, &params, |[run, id]| (RunId::new(run.string()), id.int()))
    }

    /// When the run's newest row was written.
    pub fn last_audited_at(&self, run: &RunId) -> Result<StoredTime> {
        let sql = format!("SELECT max(at) FROM {} a WHERE run_id = ?1", self.rows(AUDIT));
        let at = self.driver.first(&sql, &[run.as_str().into()], |[at]| Some(at.stamp()))?;
        Ok(at.unwrap_or_default())
    }
}

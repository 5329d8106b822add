//! Finds an id for a retry where the owner's run ids are integers.

use crate::model::*;
use crate::store::schema::columns::RUNS;
use crate::store::tx::Tx;

impl Tx<'_> {
    /// A number that no run has had, for the retry of `run`. `None` if run ids are not integers.
    ///
    /// It comes from the column's own sequence if there is one, so that the owner's next insert
    /// does not collide with it.
    pub fn unused_run_number(&self, run: &RunId) -> Result<Option<RunId>> {
        let declared = self.schema.runs.declared("run_id");
        let is_integer = declared.contains("int") || declared.starts_with("numeric");
        if !is_integer || run.as_str().parse::<i64>().is_err() {
            return Ok(None);
        }
        self.lock_name("run", "number")?;
        let largest = match declared {
            "smallint" if self.dialect().is_postgres() => i16::MAX.into(),
            "integer" if self.dialect().is_postgres() => i32::MAX.into(),
            _ => i64::MAX,
        };
        let id = |number: i64| RunId::new(number.to_string());
        // A pruned or deleted run has left a row in `runwatch_runs`.
        let is_unused = |id: &RunId| {
            let sql = "SELECT 1 FROM runwatch_runs WHERE run_id = ?1";
            Ok::<_, Error>(!self.has_run(id)? && !self.driver.exists(sql, &[id.as_str().into()])?)
        };
        if let Some(next) = self.driver.next_run_number()?.map(id)
            && is_unused(&next)?
        {
            return Ok(Some(next));
        }
        // SQLite may hold text in the column too, which sorts after every number.
        let rows = format!("SELECT run_id FROM {RUNS} WHERE run_id <= {largest}");
        // This one reads every run, so it is left for when the newest runs are gone.
        let recorded = format!("{rows} UNION ALL SELECT CAST(run_id AS BIGINT) FROM runwatch_runs");
        for ids in [rows, recorded] {
            let sql = format!("{ids} ORDER BY 1 DESC LIMIT 1");
            let highest = self.driver.first(&sql, &[], |[highest]| highest.int())?;
            if let Some(next) = highest.filter(|it| *it < largest).map(|it| id(it + 1))
                && is_unused(&next)?
            {
                return Ok(Some(next));
            }
        }
        Err(Error::refused("run ids here are integers, and none is left above the highest")
            .hint("enqueue the work under an unused id; the new run will not skip applied effects"))
    }
}

//! Finds the names of the queues and workers that a database has on record.

use std::collections::BTreeSet;

use serde_json::json;

use crate::model::*;
use crate::store::tx::Tx;

/// How many of the newest rows of a table are searched for names that a typed one may resemble.
const NEWEST_ROWS: usize = 2000;

fn column(kind: NameKind) -> &'static str {
    match kind {
        NameKind::Queue => "queue",
        NameKind::Worker => "lease_owner",
    }
}

impl Tx<'_> {
    /// The queues or workers of the live runs, and those in the newest rows.
    pub fn recent_names(&self, kind: NameKind) -> Result<BTreeSet<String>> {
        let (name, side) = (self.optional(column(kind)), self.tracking_join());
        let newest = |table, alias, time| {
            let order = self.dialect().newest_first(table, alias, time).unwrap_or_default();
            format!("{order} LIMIT {NEWEST_ROWS}")
        };
        let of_runs = newest(&self.schema.runs, "r", "updated_at");
        let mut places = vec![
            (name.as_str(), format!("{} {side} WHERE {}", self.live_from(), self.is_live())),
            (name.as_str(), format!("{} {side} {of_runs}", self.live_and_recent_from())),
        ];
        if kind == NameKind::Worker {
            let beats = self.schema.beats.iter();
            places.extend(
                beats.map(|it| {
                    ("b.worker_id", format!("{} b {}", it.relation, newest(it, "b", "ts")))
                }),
            );
            let audit = format!("{} a ORDER BY a.id DESC LIMIT {NEWEST_ROWS}", self.audit());
            places.extend(self.schema.is_adopted().then_some(("a.worker", audit)));
        }
        let mut names = BTreeSet::new();
        for (name, from) in places.into_iter().filter(|(name, _)| *name != "NULL") {
            let sql = format!("SELECT {} FROM {from}", self.bounded(&[name]));
            self.driver.all(&sql, &[], |[name]| names.extend(name.name(String::from)))?;
        }
        Ok(names)
    }

    /// Whether any run, heartbeat, audit row or policy names this queue or worker. It may scan the whole history.
    pub fn has_name(&self, kind: NameKind, name: &str) -> Result<bool> {
        let has = |from: &str, column: &str| {
            let sql = format!("SELECT 1 FROM {from} WHERE CAST({column} AS TEXT) = ?1");
            self.driver.exists(&sql, &[name.into()])
        };
        let in_runs = || has(&self.tracked_from(), &self.optional(column(kind)));
        let is_adopted = self.schema.is_adopted();
        if kind == NameKind::Queue {
            let policies = self.policies(&[], None)?;
            let mut scoped = policies.rules().iter().filter_map(|(scope, _)| scope.queue.as_ref());
            return Ok(scoped.any(|queue| queue.as_str() == name)
                || in_runs()?
                || (is_adopted && self.has_pruned_from(name)?));
        }
        let in_beats = self.with_beats(|tx| Ok(!tx.beat_rows(name, None)?.is_empty()))?;
        Ok(in_beats != Some(false)
            || in_runs()?
            || (is_adopted && has(&format!("{} a", self.audit()), "a.worker")?))
    }

    /// Whether the tombstone of a pruned run names this queue.
    fn has_pruned_from(&self, queue: &str) -> Result<bool> {
        let sql =
            "SELECT 1 FROM runwatch_runs WHERE state IS NULL AND replace(record, ?1, '') <> record";
        self.driver.exists(sql, &[format!("\"queue\":{}", json!(queue)).into()])
    }
}

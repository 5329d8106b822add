//! Reads what `doctor` checks: the schema, each run with its log, each change of token, and the newest rows.

mod storage;

use super::history::state_and_token;
use crate::model::*;
use crate::store::driver::value::Value;
use crate::store::driver::{MORE, more_while};
use crate::store::schema::columns::{self, BEATS, LOG, LogCells};
use crate::store::schema::migrations;
use crate::store::tx::{Tx, action_in};

impl Tx<'_> {
    pub fn schema_facts(&self) -> Result<SchemaFacts> {
        let schema = self.schema;
        let mut dropped = FaultCases::default();
        if schema.capabilities.can_write() {
            let names = self.driver.names()?;
            let version = migrations::stored_version(self.driver, "")?;
            let mut expected = migrations::steps(0, version, self.dialect());
            if let (Some(log), Some(beats)) = (&schema.log, &schema.beats) {
                expected.extend(self.dialect().indexes_and_triggers(&schema.runs, log, beats));
            }
            let expected =
                expected.iter().map(|addition| addition.name.as_str()).chain([LOG, BEATS]);
            dropped = expected.filter(|name| !names.contains(*name)).collect();
        }
        let mut lacking_columns = columns::optional();
        lacking_columns.retain(|name| !schema.runs.has(name));
        let in_changes = self.changes_query()?.into_iter().flat_map(|(_, unknown)| unknown);
        let unknown_columns = schema.unknown_columns.iter().chain(in_changes).collect();
        Ok(SchemaFacts { keeps: self.keeps(), unknown_columns, lacking_columns, dropped })
    }

    pub fn each_run(&self, mut each: impl FnMut(RowAndLogCounts)) -> Result<()> {
        let runs = &self.schema.runs;
        // Runs that take their sequence from the log cannot disagree with it.
        let is_log_numbered = self.schema.is_log_numbered || self.has_recent();
        let log = self.schema.log.as_ref().filter(|_| self.schema.keeps.log && !is_log_numbered);
        let (logged, join) = match log {
            Some(log) => {
                let (seq, same_run) =
                    (log.counter("p", "progress_seq"), self.dialect().same_run(runs, log));
                let join = format!(
                    "LEFT JOIN (SELECT p.run_id, max({seq}) AS head, count(*) AS events, count(DISTINCT {seq}) AS distinct_seqs \
                     FROM {} p WHERE {seq} > 0 GROUP BY p.run_id) p ON {same_run}",
                    log.relation,
                );
                ("p.head, p.events, p.distinct_seqs", join)
            }
            None => ("NULL, NULL, NULL", String::new()),
        };
        let own = ["run_id", "state", "progress_seq", "lease_token", "progress_at", "updated_at"];
        let own = own.map(|name| self.dialect().bounded(&runs.select("r", name))).join(", ");
        let sql = format!("SELECT {own}, {logged} FROM {} {join}", self.live_and_recent_from());
        self.driver.scan(&sql, &[], |row: &[Value; 9]| {
            let [id, state, seq, token, progress_at, updated_at, head, events, distinct_seqs] = row;
            let times = [("progress_at", progress_at), ("updated_at", updated_at)];
            let size = LogSize {
                head: head.count(),
                events: events.count(),
                distinct_seqs: distinct_seqs.count(),
            };
            each(RowAndLogCounts {
                id: id.text().map(String::from),
                state: self.schema.state(state),
                seq: seq.stored(seq.int()),
                token: token.stored(token.int()),
                times: times.map(|(name, cell)| (name, cell.stamp(), cell.or_null())),
                log: log.is_some().then_some(size),
            });
            MORE
        })
    }

    /// The ids that more than one row has.
    pub fn duplicate_ids(&self) -> Result<Vec<String>> {
        let from = self.live_and_recent_from();
        let sql = format!("SELECT r.run_id FROM {from} GROUP BY r.run_id HAVING count(*) > 1");
        self.driver.all(&sql, &[], |[id]| id.or_null())
    }

    /// Calls `each` for the audit rows with one of `actions`, oldest first, with the state and token before and after.
    pub fn each_change(
        &self,
        actions: &[Action],
        mut each: impl FnMut(&str, Action, [StateAndToken; 2]),
    ) -> Result<()> {
        let sql = format!(
            "SELECT run_id, action, state_before, token_before, state_after, token_after FROM {} a WHERE {} ORDER BY id",
            self.audit(),
            action_in(actions)
        );
        self.driver.scan(&sql, &[], |[id, action, from, from_token, to, to_token]| {
            let states = [state_and_token(from, from_token), state_and_token(to, to_token)];
            more_while(action.word().map(|action| each(&id.or_null(), action, states)).is_some())
        })
    }

    /// The id, highest token and current token of each live run whose token went back without an audit row. That
    /// happens if the token was set to NULL, or the row was deleted and added again.
    pub fn below_top_token(&self) -> Result<Vec<[String; 3]>> {
        let sql = format!(
            "SELECT r.run_id, x.top_token, r.lease_token FROM {} {} WHERE {} AND {} < x.top_token \
             AND NOT EXISTS (SELECT 1 FROM {audit} a WHERE a.run_id = x.run_id AND a.token_after < a.token_before)",
            self.live_from(),
            self.tracking_join(),
            self.is_live(),
            self.schema.runs.counter("r", "lease_token"),
            audit = self.audit(),
        );
        self.driver.all(&sql, &[], |row| row.each_ref().map(Value::or_null))
    }

    /// The newest events, each with its run.
    pub fn sample_events(&self) -> Result<Vec<(String, Event)>> {
        let Some(log) = &self.schema.log else { return Ok(Vec::new()) };
        if self.has_recent() {
            let mut events = Vec::new();
            for run in self.live_rows()? {
                self.events(&run, None, |event| {
                    events.extend(event.map(|event| (run.facts.row.id.to_string(), event)));
                    events.len() < SAMPLE_ROWS
                })?;
                if events.len() >= SAMPLE_ROWS {
                    break;
                }
            }
            return Ok(events);
        }
        let order = self.dialect().newest_first(log, "p", "recorded_at").unwrap_or_default();
        let columns = self.event_columns(log, "p.run_id", LISTED_DETAIL_BYTES);
        let sql = format!("SELECT {columns} FROM {} p {order} LIMIT {SAMPLE_ROWS}", log.relation);
        let events = self.driver.all(&sql, &[], |row| {
            Some((LogCells::take(&mut row.iter()).run_id.or_null(), self.schema.event(row)?))
        })?;
        Ok(events.into_iter().flatten().collect())
    }

    /// The worker and the time of the newest beats.
    pub fn sample_beats(&self) -> Result<Vec<(String, StoredTime)>> {
        let Some(beats) = &self.schema.beats else { return Ok(Vec::new()) };
        let order = self.dialect().newest_first(beats, "b", "ts").unwrap_or_default();
        let columns = self.bounded(&["b.worker_id", "b.ts"]);
        let sql = format!("SELECT {columns} FROM {} b {order} LIMIT {SAMPLE_ROWS}", beats.relation);
        self.driver.all(&sql, &[], |[worker, at]| (worker.or_null(), at.stamp()))
    }
}

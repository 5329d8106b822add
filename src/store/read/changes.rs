//! Reads what a mapped source holds about its runs' pasts: its `changes` query, and the times of its steps.

use std::collections::{HashMap, HashSet};

use super::keyed::{ReadRuns, TAIL};
use super::runs::{LoadedRun, wake_time};
use crate::model::*;
use crate::store::driver::decode;
use crate::store::driver::value::Value;
use crate::store::schema::columns::{ChangeCells, FIRST_STARTED_AT, RUN_KEY, STEP_WAKES_AT};
use crate::store::schema::mapped;
use crate::store::schema::table::Table;
use crate::store::sql_text::marks;
use crate::store::tx::Tx;
use crate::store::zones;

/// How many keys are held at a time in a walk of all runs.
const KEYS_PER_PAGE: usize = 20_000;

/// The records that are being read for a batch of runs, by run id.
type Batch = HashMap<String, EngineRecord>;

impl Tx<'_> {
    /// The mapping's `changes` query, with a warning for each of its columns that is not read.
    pub(in crate::store) fn changes_query(&self) -> Result<Option<&(Table, Vec<String>)>> {
        if let Some(known) = self.cache.changes.get() {
            return Ok(known.as_ref());
        }
        let mut query = mapped::changes(self.driver, &self.schema.mapping)?;
        if let Some((table, _)) = &mut query {
            zones::apply(self.driver, self.schema, table)?;
        }
        Ok(self.cache.changes.get_or_init(|| query).as_ref())
    }

    fn yielded_times(&self) -> YieldedTimes {
        let (runs, log) = (&self.schema.runs, self.schema.log.as_ref());
        YieldedTimes {
            last_change: !self.schema.lacks_time_of_change,
            leased_at: runs.has("leased_at"),
            only_present_wait: runs.has("wakes_at") && !log.is_some_and(|it| it.has(STEP_WAKES_AT)),
        }
    }

    /// One run's record, without the ledger's writes.
    pub fn engine_record(&self, run: &LoadedRun) -> Result<EngineRecord> {
        let (is_it, params) = self.run_is(&run.facts.row.id);
        let mut batch = self.read_batch(std::slice::from_ref(run), &is_it, &params)?;
        Ok(batch.remove(run.facts.row.id.as_str()).unwrap_or_default())
    }

    /// Gives `each` the row and the record of every run that had not finished before `since`, without the ledger's
    /// writes. It holds one batch of runs at a time.
    pub fn engine_records(
        &self,
        since: Option<Time>,
        each: &mut dyn FnMut(LoadedRun, EngineRecord) -> Result<()>,
    ) -> Result<()> {
        let mut read = |chosen: &str, keys: &[Value], is_new: &mut dyn FnMut(&RunId) -> bool| {
            let mut runs = self.rows_where(chosen, keys)?;
            runs.retain(|run| !self.ended_before(run.facts.ended_at(), since));
            let has_any = !runs.is_empty();
            runs.retain(|run| is_new(&run.facts.row.id));
            let mut batch = self.read_batch(&runs, chosen, keys)?;
            for mut run in runs {
                let record = batch.remove(run.facts.row.id.as_str()).unwrap_or_default();
                if run.facts.row.seq.is_missing() && run.facts.keeps.log {
                    let head = record.steps.last().map(|step| step.seq);
                    run.facts.row.seq = Stored::Valid(head.unwrap_or_default());
                }
                each(run, record)?;
            }
            Ok(has_any)
        };
        // `recent` may list a run that has been restarted, or that ended after `live` was read.
        let mut seen = HashSet::new();
        let mut is_new = |id: &RunId| seen.insert(id.clone());
        if since.is_some()
            && self.has_recent()
            && self
                .by_live_keys(&mut |chosen, keys| read(chosen, keys, &mut is_new).map(|_| true))?
        {
            let mut count = 0;
            let read_recent = &mut |chosen: &str, keys: &[Value]| {
                count += keys.len();
                Ok(read(chosen, keys, &mut is_new)? || count < TAIL)
            };
            return self.by_recent_keys(None, read_recent).map(drop);
        }
        self.by_all_keys(since, &mut |chosen, keys| read(chosen, keys, &mut |_| true).map(|_| true))
    }

    fn ended_before(&self, ended_at: Option<Time>, since: Option<Time>) -> bool {
        !self.schema.lacks_time_of_change && ended_at.is_some() && ended_at < since
    }

    /// Calls `read` for each batch of the runs that had not finished before `since`, in the order of their keys.
    fn by_all_keys(&self, since: Option<Time>, read: ReadRuns) -> Result<()> {
        let (key, runs) = (self.key(), &self.schema.runs.relation);
        let columns = match since {
            Some(_) => self.bounded(&["r.state", "r.updated_at"]),
            None => "NULL, NULL".to_owned(),
        };
        let mut last = None;
        loop {
            let is_next = if last.is_some() { "> ?1" } else { "IS NOT NULL" };
            let sql = format!(
                "SELECT r.{key}, {columns} FROM {runs} r WHERE r.{key} {is_next} ORDER BY r.{key} LIMIT {KEYS_PER_PAGE}"
            );
            let page = self.driver.all(&sql, last.as_slice(), |[key, state, updated_at]| {
                let is_final = self.schema.state(state).valid().is_some_and(State::is_final);
                (key.owned(), self.ended_before(updated_at.time().filter(|_| is_final), since))
            })?;
            last = page.get(KEYS_PER_PAGE - 1).map(|(key, _)| key.clone());
            let keys = page.into_iter().filter(|(_, is_old)| !is_old).map(|(key, _)| key);
            self.by_keys(&Vec::from_iter(keys), read)?;
            if last.is_none() {
                return Ok(());
            }
        }
    }

    /// `chosen` is a condition on the alias `r` that selects at least `runs`.
    fn read_batch(&self, runs: &[LoadedRun], chosen: &str, params: &[Value]) -> Result<Batch> {
        let blank = EngineRecord { times: self.yielded_times(), ..EngineRecord::default() };
        let ids = Vec::from_iter(runs.iter().map(|run| run.facts.row.id.clone()));
        let mut batch: Batch = ids.iter().map(|id| (id.to_string(), blank.clone())).collect();
        let (rows, changes) = (&self.schema.runs, self.changes_query()?.map(|(table, _)| table));
        let is_keyed = rows.has(RUN_KEY) && changes.is_some_and(|changes| changes.has(RUN_KEY));
        let mut keys = Vec::new();
        if !runs.is_empty() && (is_keyed || rows.has(FIRST_STARTED_AT)) {
            let started_at = self.bounded(&[&rows.select("r", FIRST_STARTED_AT)]);
            let (key, from) = (self.key(), &rows.relation);
            let sql =
                format!("SELECT r.run_id, r.{key}, {started_at} FROM {from} r WHERE {chosen}");
            self.driver.all(&sql, params, |[id, key, started_at]| {
                if let Some(record) = batch.get_mut(&id.string()) {
                    record.first_started_at = started_at.time();
                    keys.push(key.owned());
                }
            })?;
        }
        if let Some(changes) = changes {
            let mut read = |chosen: &str, keys: &[Value]| {
                self.add_changes(changes, chosen, keys, &mut batch).map(|()| true)
            };
            if !is_keyed {
                self.by_ids(changes, "c", &ids, &mut read)?;
            } else if !keys.is_empty() {
                read(&format!("c.{RUN_KEY} IN ({})", marks(1, keys.len())), &keys)?;
            }
        }
        self.add_step_times(runs, &mut batch)?;
        for record in batch.values_mut() {
            record.changes.sort_by_key(|change| change.at);
            record.steps.sort_by_key(|step| step.seq);
        }
        Ok(batch)
    }

    fn add_changes(
        &self,
        changes: &Table,
        chosen: &str,
        keys: &[Value],
        batch: &mut Batch,
    ) -> Result<()> {
        let columns = ChangeCells::select(|name| self.bounded(&[&changes.select("c", name)]));
        let order = if changes.has("seq") { "ORDER BY c.seq" } else { "" };
        let sql = format!("SELECT {columns} FROM {} c WHERE {chosen} {order}", changes.relation);
        let add = |row: &[Value; ChangeCells::WIDTH]| {
            let cells = ChangeCells::take(&mut row.iter());
            let Some(record) = batch.get_mut(&cells.run_id.string()) else { return };
            let Some(at) = cells.at.time() else { return record.undated_changes += 1 };
            record.changes.push(StateChange {
                event: cells.event.name(String::from).or_else(|| cells.state.name(String::from)),
                reason: decode::text(&cells.reason),
                worker: cells.worker.name(WorkerId::new),
                wakes_at: cells.wakes_at.time(),
                ..StateChange::new(at, self.schema.state(&cells.state), ChangeOrigin::Engine)
            });
        };
        self.driver.all(&sql, keys, add).map(drop)
    }

    fn add_step_times(&self, runs: &[LoadedRun], batch: &mut Batch) -> Result<()> {
        let Some(log) = &self.schema.log else { return Ok(()) };
        let names = ["run_id", "progress_seq", "kind", "recorded_at", STEP_WAKES_AT];
        let columns =
            self.bounded(&names.map(|name| log.select("p", name)).each_ref().map(String::as_str));
        for (_, chosen, keys) in self.batches(log, runs) {
            let sql = format!("SELECT {columns} FROM {} p WHERE {chosen}", log.relation);
            self.driver.all(&sql, &keys, |[id, seq, kind, at, wakes_at]| {
                let kind = kind.name(Kind::from).unwrap_or(Kind::UNNAMED);
                let (seq, at, wakes_at) = (Seq(seq.int()?), at.time()?, wake_time(wakes_at));
                batch.get_mut(&id.string())?.steps.push(StepTime { seq, kind, at, wakes_at });
                Some(())
            })?;
        }
        Ok(())
    }
}

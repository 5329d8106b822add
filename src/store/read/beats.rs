//! Reads the newest heartbeats without scanning the whole table.

mod incarnations;

use std::cmp::Reverse;
use std::collections::HashSet;
use std::collections::hash_map::Entry;

use serde_json::json;

use crate::model::*;
use crate::store::driver::more_while;
use crate::store::driver::value::Value;
use crate::store::schema::columns::{BEATS, BeatCells};
use crate::store::schema::table::Table;
use crate::store::tx::Tx;

/// Whose heartbeats to read for a lease: a worker, and its incarnation (one process of it) if the claim named one.
pub type WorkerIncarnation = (WorkerId, Option<Incarnation>);

pub fn beat_row(row: &[Value; BeatCells::WIDTH]) -> BeatRow {
    let cells = BeatCells::take(&mut row.iter());
    let stamp = cells.ts.stamp();
    Ok(Beat {
        worker: WorkerId::new(cells.worker_id.string()),
        at: stamp.valid().ok_or_else(|| stamp.text_or("NULL"))?,
        seq: cells.seq.int(),
        state: cells.state.name(String::from),
        incarnation: cells.incarnation.name(Incarnation::new),
        interval: cells.interval_s.interval(),
    })
}

/// Sorts unordered rows from the newest and drops the oldest. A row with an unreadable time goes
/// first, since it may be the newest.
fn keep_newest(rows: &mut Vec<BeatRow>) {
    rows.sort_by_key(|row| Reverse(row.as_ref().map_or(Time::MAX, |beat| beat.at)));
    rows.truncate(BEATS_PER_WORKER);
}

impl Tx<'_> {
    /// The select list that `beat_row` decodes, from a table aliased `b`.
    pub(in crate::store) fn beat_columns(&self, table: &Table) -> String {
        BeatCells::select(|name| self.dialect().bounded(&table.select("b", name)))
    }

    /// Whether heartbeats with an incarnation are stored in `runwatch_beats`, because `heartbeats`
    /// has no column for it.
    pub fn has_separate_incarnation_table(&self) -> bool {
        self.schema.is_adopted()
            && !self.schema.beats.as_ref().is_some_and(|beats| beats.has("incarnation"))
    }

    /// One worker's newest heartbeats that count for a lease of `incarnation`.
    pub fn beat_rows(
        &self,
        worker: &str,
        incarnation: Option<&Incarnation>,
    ) -> Result<Vec<BeatRow>> {
        self.newest_beat_rows(worker, incarnation, BEATS_PER_WORKER)
    }

    /// Like `beat_rows`, but only the newest `count` if the table has a cheap order.
    pub fn newest_beat_rows(
        &self,
        worker: &str,
        incarnation: Option<&Incarnation>,
        count: usize,
    ) -> Result<Vec<BeatRow>> {
        let Some(beats) = &self.schema.beats else { return Ok(Vec::new()) };
        let mut params = vec![worker.into()];
        params.extend(incarnation.map(|incarnation| Value::from(incarnation.as_str())));
        if incarnation.is_some() && self.has_separate_incarnation_table() {
            let sql = format!(
                "SELECT {} FROM runwatch_beats WHERE worker_id = ?1 AND incarnation = ?2 ORDER BY id DESC LIMIT {count}",
                BeatCells::select(str::to_owned)
            );
            return self.driver.all(&sql, &params, beat_row);
        }
        let of_incarnation = if incarnation.is_some() {
            "AND (CAST(b.incarnation AS TEXT) = ?2 OR b.incarnation IS NULL)"
        } else {
            ""
        };
        let order = self.dialect().newest_first(beats, "b", "ts");
        let newest = order.as_ref().map(|order| format!("{order} LIMIT {count}"));
        let columns = self.cache.beat_columns.get_or_init(|| self.beat_columns(beats));
        let rows = format!("{} b WHERE b.worker_id = ?1 {of_incarnation}", beats.relation);
        let sql = format!("SELECT {columns} FROM {rows} {}", newest.unwrap_or_default());
        let mut rows = self.driver.all(&sql, &params, beat_row)?;
        // A column with no declared type holds numeric ids as numbers, which no text equals.
        let is_untyped = beats.declared("worker_id").is_empty();
        if let Some(number) = worker.parse().ok().filter(|_| rows.is_empty() && is_untyped) {
            params[0] = Value::Int(number);
            rows = self.driver.all(&sql, &params, beat_row)?;
        }
        if order.is_none() {
            keep_newest(&mut rows);
        }
        Ok(rows)
    }

    /// Gives `each` the index and the newest heartbeats of each of `owners`. One that never sent a
    /// heartbeat may be left out.
    pub fn beats_of_owners(
        &self,
        owners: &[WorkerIncarnation],
        mut each: impl FnMut(usize, Vec<BeatRow>),
    ) -> Result<()> {
        let shared = self.beats_of_busy_workers(owners)?;
        if shared.is_empty() {
            return self.look_up_beats(owners, each);
        }
        let others = owners.iter().cloned().enumerate().filter(|(at, _)| !shared.contains_key(at));
        let (indexes, others): (Vec<_>, Vec<_>) = others.unzip();
        shared.into_iter().for_each(|(index, rows)| each(index, rows));
        self.look_up_beats(&others, |other, rows| each(indexes[other], rows))
    }

    /// The heartbeats table with the clause that orders it from the newest, if it has a cheap order.
    fn ordered_beats(&self) -> Option<(&Table, String)> {
        let beats = self.schema.beats.as_ref()?;
        Some((beats, self.dialect().newest_first(beats, "b", "ts")?))
    }

    /// Makes one index lookup for each of `owners`. On PostgreSQL all of them go into one
    /// statement.
    fn look_up_beats(
        &self,
        owners: &[WorkerIncarnation],
        mut each: impl FnMut(usize, Vec<BeatRow>),
    ) -> Result<()> {
        let is_batched = self.dialect().is_postgres() && owners.len() > 1;
        let ordered = is_batched.then(|| self.ordered_beats()).flatten();
        let Some((beats, order)) = ordered.filter(|(it, _)| it.declared("worker_id") == "text")
        else {
            return owners.iter().zip(0..).try_for_each(|((worker, incarnation), index)| {
                self.beat_rows(worker.as_str(), incarnation.as_ref()).map(|rows| each(index, rows))
            });
        };
        let of_incarnation = if beats.has("incarnation") {
            "AND (w.incarnation IS NULL OR CAST(b.incarnation AS TEXT) = w.incarnation OR b.incarnation IS NULL)"
        } else if self.has_separate_incarnation_table() {
            "AND w.incarnation IS NULL"
        } else {
            ""
        };
        let mut newest = format!(
            "(SELECT {} FROM {} b WHERE b.worker_id = w.id {of_incarnation} {order} LIMIT {BEATS_PER_WORKER})",
            self.beat_columns(beats),
            beats.relation
        );
        if self.has_separate_incarnation_table() {
            newest += &format!(
                " UNION ALL (SELECT {} FROM runwatch_beats b WHERE b.worker_id = w.id AND b.incarnation = w.incarnation ORDER BY b.id DESC LIMIT {BEATS_PER_WORKER})",
                BeatCells::select(|name| self.dialect().bounded(&format!("b.{name}")))
            );
        }
        let sql = format!(
            "SELECT n.*, w.number - 1 FROM ROWS FROM (json_to_recordset(CAST(CAST(?1 AS TEXT) AS JSON)) AS (id TEXT, incarnation TEXT)) \
             WITH ORDINALITY w(id, incarnation, number) CROSS JOIN LATERAL ({newest}) n"
        );
        let wanted =
            owners.iter().map(|(id, incarnation)| json!({"id": id, "incarnation": incarnation}));
        let params = [Value::json(&Vec::from_iter(wanted))];
        // The rows of one worker come together.
        let mut held = (0, Vec::new());
        self.driver.all(&sql, &params, |[row @ .., number]: &[Value; BeatCells::WIDTH + 1]| {
            if held.0 != number.count::<usize>() {
                let (index, rows) = std::mem::replace(&mut held, (number.count(), Vec::new()));
                each(index, rows);
            }
            held.1.push(beat_row(row));
        })?;
        each(held.0, held.1);
        Ok(())
    }

    /// Whether an index finds one worker's newest beats.
    pub fn beats_are_indexed(&self) -> Result<bool> {
        let is_ordered = self.schema.beats.as_ref().is_some_and(|beats| beats.is_ordered);
        Ok(self.schema.is_adopted()
            || (is_ordered && self.driver.is_indexed(BEATS, "worker_id")?))
    }

    /// Reads the heartbeats since `horizon`, from the newest. If no index can find one worker's
    /// rows, it goes on until it has met all `owners`, or to the table's end if `seeks_all`.
    pub fn recent_beats(
        &self,
        owners: &HashSet<&str>,
        is_indexed: bool,
        seeks_all: bool,
        horizon: Time,
    ) -> Result<BeatsByWorker> {
        let Some(beats) = &self.schema.beats else { return Ok(BeatsByWorker::new()) };
        let old_rows = if is_indexed { BEATS_PER_WORKER } else { OLD_ROWS_IN_A_ROW };
        let tail_rows = 2 * OLD_ROWS_IN_A_ROW + 2 * owners.len();
        let order = self.dialect().newest_first(beats, "b", "ts");
        let rest = match &order {
            Some(order) if is_indexed => format!("{order} LIMIT {tail_rows}"),
            order => order.clone().unwrap_or_default(),
        };
        let sql = format!("SELECT {} FROM {} b {rest}", self.beat_columns(beats), beats.relation);
        let (mut by_worker, mut unmet) = (BeatsByWorker::new(), owners.clone());
        let (mut count, mut old, mut since_met) = (0, 0, 0);
        self.driver.scan(&sql, &[], |row| {
            let cells = BeatCells::take(&mut row.iter());
            let worker = cells.worker_id.text().unwrap_or_default();
            let in_tail = order.is_none() || (count < tail_rows && old < old_rows);
            count += 1;
            since_met = if unmet.remove(&*worker) { 0 } else { since_met + 1 };
            if in_tail {
                let beat = beat_row(row);
                old = if beat.as_ref().is_ok_and(|beat| beat.at < horizon) { old + 1 } else { 0 };
                let rows = by_worker.entry(worker.into_owned()).or_default();
                rows.push(beat);
                if order.is_none() && rows.len() > BEATS_PER_WORKER {
                    keep_newest(rows);
                }
                rows.truncate(BEATS_PER_WORKER);
            } else if (seeks_all || owners.contains(&*worker))
                && by_worker.get(&*worker).is_none_or(|rows| rows.len() < BEATS_AT_FIRST)
            {
                by_worker.entry(worker.into_owned()).or_default().push(beat_row(row));
            }
            let still_seeks = seeks_all || !unmet.is_empty() || since_met < OLD_ROWS_IN_A_ROW;
            more_while(in_tail || (!is_indexed && still_seeks))
        })?;
        by_worker.values_mut().filter(|_| order.is_none()).for_each(keep_newest);
        Ok(by_worker)
    }

    /// Every beat of one worker or of all, in no order. Returns the workers that have a beat whose
    /// time cannot be read.
    pub fn each_beat(
        &self,
        worker: Option<&WorkerId>,
        mut each: impl FnMut(Beat),
    ) -> Result<HashSet<WorkerId>> {
        let mut undated = HashSet::new();
        let Some(beats) = &self.schema.beats else { return Ok(undated) };
        let params: Vec<Value> = worker.iter().map(|worker| worker.as_str().into()).collect();
        let chosen = match (worker, beats.declared("worker_id")) {
            (None, _) => "",
            // A column with no declared type holds numeric ids as numbers, which no text equals.
            (Some(_), "") => "WHERE CAST(b.worker_id AS TEXT) = ?1",
            (Some(_), _) => "WHERE b.worker_id = ?1",
        };
        let sql = format!("SELECT {} FROM {} b {chosen}", self.beat_columns(beats), beats.relation);
        self.driver.all(&sql, &params, |row| match beat_row(row) {
            Ok(beat) => each(beat),
            Err(_) => {
                undated.extend(BeatCells::take(&mut row.iter()).worker_id.name(WorkerId::new))
            }
        })?;
        Ok(undated)
    }

    /// Every beat in `runwatch_beats`.
    pub fn each_incarnation_beat(&self, mut each: impl FnMut(Beat)) -> Result<()> {
        let sql = format!("SELECT {} FROM runwatch_beats", BeatCells::select(str::to_owned));
        self.driver.all(&sql, &[], |row| beat_row(row).into_iter().for_each(&mut each)).map(drop)
    }

    /// Adds the newest heartbeat of each worker that is not yet in `by_worker`. It hops through the
    /// index from one worker to the next, so the cost does not grow with their heartbeats.
    pub fn load_latest_beats(&self, by_worker: &mut BeatsByWorker) -> Result<()> {
        let Some(beats) = &self.schema.beats else { return Ok(()) };
        let mut last = None;
        while let Some(key) = self.next_worker(beats, last.as_ref())? {
            if let Entry::Vacant(entry) = by_worker.entry(key.string()) {
                let mut rows = self.beat_rows(entry.key(), None)?;
                keep_newest(&mut rows);
                rows.truncate(1);
                entry.insert(rows);
            }
            last = Some(key);
        }
        Ok(())
    }

    /// The id of the worker that follows `after` in a table of heartbeats, or of the first worker.
    pub(in crate::store) fn next_worker(
        &self,
        beats: &Table,
        after: Option<&Value>,
    ) -> Result<Option<Value<'static>>> {
        let chosen = if after.is_some() { "> ?1" } else { "IS NOT NULL" };
        let rows = format!("{} b WHERE b.worker_id {chosen}", beats.relation);
        let sql = format!("SELECT b.worker_id FROM {rows} ORDER BY b.worker_id LIMIT 1");
        self.driver.first(&sql, after.cloned().as_slice(), |[worker]| Some(worker.owned()))
    }
}

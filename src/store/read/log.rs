//! Reads progress logs, from their newest events back.

use std::cmp::Reverse;
use std::collections::HashMap;

use arcstr::ArcStr;

use super::runs::LoadedRun;
use crate::model::*;
use crate::store::driver::more_while;
use crate::store::driver::value::Value;
use crate::store::schema::Schema;
use crate::store::schema::columns::{LOG, LogCells, StepCells};
use crate::store::schema::table::Table;
use crate::store::sql_text::marks;
use crate::store::tx::Tx;

/// A log that is this many events ahead of its run's row is left out of the fleet's query, and read
/// separately.
const WINDOW_OVERFLOW: usize = 32;
/// How many sequence numbers the first query of a skip covers. Each later query covers more.
const FIRST_SEARCH: i64 = 4096;

pub const EVENT_WIDTH: usize = LogCells::WIDTH + StepCells::WIDTH + 2;
/// The raw cells of one event, as selected from a run's progress log and before they are decoded. The last two are the
/// limit on its detail's size, and that size.
type EventRow<'a> = [Value<'a>; EVENT_WIDTH];

impl Tx<'_> {
    /// The select list for an event from a log aliased `p`. `id` is the expression for its run. A
    /// detail of over `limit` bytes is not loaded.
    pub(super) fn event_columns(&self, log: &Table, id: &str, limit: usize) -> String {
        let size = self.detail_size(log);
        // Each part is checked by its own size, since every mention of a mapping's column computes and holds it anew.
        let if_small = |name: &str| {
            let part = log.select("p", name);
            format!("CASE WHEN {} <= {limit} THEN {part} END", self.dialect().size_of(&part))
        };
        let cells = LogCells::select(|name| match name {
            "run_id" => id.to_owned(),
            "detail_json" => if_small(name),
            _ => self.dialect().bounded(&log.select("p", name)),
        });
        let has_part = |name: &str| self.schema.has_step_parts() && log.has(name);
        let parts =
            StepCells::select(|name| if has_part(name) { if_small(name) } else { "NULL".into() });
        format!("{cells}, {parts}, {limit}, {size}")
    }

    /// The expression for the size in bytes of an event's detail, in a log aliased `p`.
    fn detail_size(&self, log: &Table) -> String {
        let size_of = |name: &str| self.dialect().size_of(&log.select("p", name));
        if self.schema.has_step_parts() {
            ["detail_json", "input", "output", "error"]
                .map(|name| format!("coalesce({}, 0)", size_of(name)))
                .join(" + ")
        } else {
            size_of("detail_json")
        }
    }

    /// The ORDER BY clause for one run's whole events. No index orders a mapping's steps, and they may be large. With a
    /// LIMIT, SQLite sorts in a temporary table. Without, it holds a row from each of many sorted parts in memory.
    pub(super) fn order_by_seq(&self, log: &Table, direction: &str) -> String {
        let sorts_steps = self.schema.has_step_parts() && !self.dialect().is_postgres();
        let limit = if sorts_steps { " LIMIT -1" } else { "" };
        format!("ORDER BY {} {direction}{limit}", log.counter("p", "progress_seq"))
    }

    /// The FROM and WHERE text that selects one run's events up to and including `last`, with its
    /// parameters.
    fn of_run<'a>(
        &self,
        log: &Table,
        run: &'a LoadedRun,
        last: Option<Seq>,
    ) -> (String, Vec<Value<'a>>) {
        let (mut chosen, mut params) = if run.exists {
            ("p.run_id = ?1".to_owned(), vec![run.guard.key.borrowed()])
        } else {
            self.dialect().id_is(log, "p", &run.facts.row.id)
        };
        if let Some(last) = last {
            params.push(last.into());
            chosen += &format!(" AND {} <= ?{}", log.counter("p", "progress_seq"), params.len());
        }
        (format!("{} p WHERE {chosen}", log.relation), params)
    }

    /// Gives `each` a run's events from `last` backwards, until it returns false.
    pub fn events(
        &self,
        run: &LoadedRun,
        last: Option<Seq>,
        mut each: impl FnMut(Option<Event>) -> bool,
    ) -> Result<()> {
        let Some(log) = &self.schema.log else { return Ok(()) };
        let (from, params) = self.of_run(log, run, last);
        let columns =
            self.cache.event_columns.get_or_init(|| self.event_columns(log, "NULL", JSON_BYTES));
        let sql = format!("SELECT {columns} FROM {from} {}", self.order_by_seq(log, "DESC"));
        self.driver.scan(&sql, &params, |row| more_while(each(self.schema.event(row))))
    }

    /// The sizes in bytes of the details of a run's newest `count` events up to `last`, newest first.
    pub fn detail_sizes(
        &self,
        run: &LoadedRun,
        last: Option<Seq>,
        count: usize,
    ) -> Result<Vec<usize>> {
        let Some(log) = &self.schema.log else { return Ok(Vec::new()) };
        let (from, params) = self.of_run(log, run, last);
        let (size, seq) = (self.detail_size(log), log.counter("p", "progress_seq"));
        let sql = format!("SELECT {size} FROM {from} ORDER BY {seq} DESC LIMIT {count}");
        self.driver.all(&sql, &params, |[size]| size.count())
    }

    /// The run's event at `seq`, with a detail of up to `COMPARED_DETAIL_BYTES`.
    pub fn large_event(&self, run: &LoadedRun, seq: Seq) -> Result<Option<Event>> {
        let Some(log) = &self.schema.log else { return Ok(None) };
        let (from, params) = self.of_run(log, run, None);
        let columns = self.event_columns(log, "NULL", COMPARED_DETAIL_BYTES);
        let own = log.counter("p", "progress_seq");
        let sql = format!("SELECT {columns} FROM {from} AND {own} = {seq}");
        self.driver.first(&sql, &params, |row| self.schema.event(row))
    }

    /// Finds the newest event up to `last` whose kind is none of `kinds`. Gives its sequence
    /// number, and whether a number between it and `last` is missing.
    pub fn newest_of_other_kind(
        &self,
        run: &LoadedRun,
        mut last: Seq,
        kinds: &[ArcStr],
    ) -> Result<(Option<Seq>, bool)> {
        let Some(log) = &self.schema.log else { return Ok((None, false)) };
        let (seq, mut width, mut has_gap) = (log.counter("p", "progress_seq"), FIRST_SEARCH, false);
        loop {
            let (from, of_run) = self.of_run(log, run, Some(last));
            let others = marks(of_run.len() + 1, kinds.len());
            let mut params = of_run.clone();
            params.extend(kinds.iter().map(|kind| Value::from(kind.as_str())));
            let start = Some(Seq(last.0.saturating_sub(width))).filter(|start| *start > Seq(0));
            let above = |start: Option<Seq>| {
                start.map(|start| format!("{from} AND {seq} > {start}")).unwrap_or(from.clone())
            };
            // In this form SQLite goes forwards, which is twice as quick as backwards.
            let sql = format!(
                "SELECT max({seq}) FILTER (WHERE (p.kind NOT IN ({others})) IS NOT FALSE), count(*) FROM {}",
                above(start)
            );
            let read = |[seq, count]: &[Value; 2]| {
                // A sequence that is not a whole number cannot be ordered, so nothing is skipped.
                let found = (*seq != Value::Null).then(|| seq.int().map_or(last, Seq));
                Some((found, count.count::<u64>()))
            };
            let (found, count) = self.driver.first(&sql, &params, read)?.unwrap_or_default();
            let lacks = |count: u64, below: Seq| {
                count < last.0.saturating_sub(below.0).max(0).unsigned_abs()
            };
            if lacks(count, start.unwrap_or_default()) {
                has_gap |= match found {
                    Some(seq) => lacks(self.driver.count_rows(&above(found), &of_run)?, seq),
                    None => true,
                };
            }
            match (found, start) {
                (None, Some(start)) => (last, width) = (start, width.saturating_mul(16)),
                _ => return Ok((found, has_gap)),
            }
        }
    }

    /// How many events a run has with sequence numbers from 1 to `last`.
    pub fn count_events(&self, run: &LoadedRun, last: Seq) -> Result<u64> {
        let Some(log) = &self.schema.log else { return Ok(0) };
        let (from, params) = self.of_run(log, run, Some(last));
        self.driver
            .count_rows(&format!("{from} AND {} > 0", log.counter("p", "progress_seq")), &params)
    }

    /// Reads about the newest `count` events of all live `runs` in a few statements. `each` gets a
    /// run's index, its facts, and its events from the newest. If it gets `None`, even after a list
    /// of events, that run's log must be read separately.
    pub fn newest_events(
        &self,
        runs: &mut [LoadedRun],
        count: usize,
        mut each: impl FnMut(usize, &mut Facts, Option<&mut Vec<Event>>) + Send,
    ) -> Result<()> {
        let schema @ Schema { log: Some(log), .. } = self.schema else { return Ok(()) };
        let statements = self.windows(log, runs, count)?;
        let indexes: HashMap<_, _> =
            runs.iter().map(|run| run.facts.row.id.clone()).zip(0..).collect();
        // One window is held at a time, so that a large fleet's details need not fit in memory.
        let (mut held, mut window, mut is_whole) = (None::<usize>, Vec::new(), true);
        let mut is_given = vec![false; runs.len()];
        let mut give =
            |facts: &mut Facts, index: usize, window: &mut Vec<Event>, is_whole: bool| {
                window.sort_by_key(|event| Reverse(event.seq));
                let is_first = !std::mem::replace(&mut is_given[index], true);
                each(index, facts, (is_whole && is_first).then_some(window));
                window.clear();
            };
        let mut take = |row @ [id, .., bytes]: &EventRow| {
            let Some(id) = id.text() else { return };
            if held.is_none_or(|index| runs[index].facts.row.id.as_str() != id) {
                let Some(&next) = indexes.get(&*id) else { return };
                if let Some(index) = held.replace(next) {
                    give(&mut runs[index].facts, index, &mut window, is_whole);
                }
                is_whole = true;
            }
            is_whole &= bytes.count::<usize>() <= LISTED_DETAIL_BYTES
                && window.len() < count + WINDOW_OVERFLOW;
            match is_whole.then(|| schema.event(row)).flatten() {
                Some(event) => window.push(event),
                None => is_whole = false,
            }
        };
        for (sql, params) in statements {
            self.driver.relay(&sql, &params, &mut take)?;
        }
        if let Some(index) = held {
            give(&mut runs[index].facts, index, &mut window, is_whole);
        }
        // The events of two rows with the same id cannot be told apart.
        let has_twins = indexes.len() < runs.len();
        for (index, run) in runs.iter_mut().enumerate() {
            if has_twins || run.facts.row.seq.invalid().is_some() {
                each(index, &mut run.facts, None);
            }
        }
        Ok(())
    }

    /// The statements for `newest_events`.
    fn windows(
        &self,
        log: &Table,
        runs: &[LoadedRun],
        count: usize,
    ) -> Result<Vec<(String, Vec<Value<'static>>)>> {
        let seq = log.counter("p", "progress_seq");
        if self.schema.is_mapped()
            && (self.schema.mapping.live.is_some()
                || runs.iter().all(|run| run.guard.seq == Value::Null))
        {
            let columns = self.event_columns(log, "p.run_id", LISTED_DETAIL_BYTES);
            let window = |(runs, chosen, keys): (&[LoadedRun], String, Vec<Value>)| {
                let head =
                    |at: usize| format!(" WHEN ?{at} THEN CAST(?{} AS BIGINT)", runs.len() + at);
                let heads: String = (1..=runs.len()).map(head).collect();
                let seqs = runs.iter().map(|run| Value::from(run.facts.seq()));
                let is_new = format!("{seq} > CASE p.run_id{heads} END - {count}");
                let rows = format!("{} p WHERE {chosen} AND {is_new}", log.relation);
                let sql = format!("SELECT {columns} FROM {rows} ORDER BY p.run_id");
                (sql, keys.iter().map(Value::owned).chain(seqs).collect())
            };
            return Ok(self.batches(log, runs).map(window).collect());
        }
        let (dialect, rows) = (self.dialect(), &self.schema.runs);
        let columns = self.event_columns(log, "r.run_id", LISTED_DETAIL_BYTES);
        let (live, is_live, events) = (self.live_from(), self.is_live(), &log.relation);
        let head = rows.counter("r", "progress_seq");
        let window =
            format!("{} AND {seq} > coalesce({head}, 0) - {count}", dialect.same_run(rows, log));
        // A server that takes many runs for live would rather walk the whole log.
        let must_look_up = dialect.is_postgres()
            && !self.schema.is_mapped()
            && rows.declared("run_id") == log.declared("run_id")
            && (self.schema.is_ours(LOG) || self.driver.is_indexed(LOG, "run_id")?);
        let sql = if must_look_up {
            // The LIMIT also keeps parallel workers from mixing the rows of several runs.
            format!(
                "SELECT {columns} FROM {live} CROSS JOIN LATERAL (SELECT * FROM {events} p WHERE {window} LIMIT {}) p WHERE {is_live}",
                count + WINDOW_OVERFLOW + 1
            )
        } else {
            // CROSS JOIN keeps SQLite from starting at the log, which would walk all of history.
            format!(
                "SELECT {columns} FROM {live} CROSS JOIN {events} p WHERE {is_live} AND {window} {}",
                dialect.fixed().run_by_run
            )
        };
        Ok(vec![(sql, Vec::new())])
    }

    /// How many events of each kind a run has, up to `last`.
    pub fn count_kinds(&self, run: &LoadedRun, last: Seq) -> Result<Vec<(Kind, u64)>> {
        let Some(log) = &self.schema.log else { return Ok(Vec::new()) };
        let ((from, params), kind) = (self.of_run(log, run, Some(last)), self.bounded(&["p.kind"]));
        let sql = format!("SELECT {kind}, count(*) FROM {from} GROUP BY 1");
        self.driver.all(&sql, &params, |[kind, count]| (Kind::from(kind.string()), count.count()))
    }

    pub fn first_event_at(&self, run: &LoadedRun) -> Result<Option<Time>> {
        let Some(log) = &self.schema.log else { return Ok(None) };
        let ((from, params), at) = (self.of_run(log, run, None), self.bounded(&["p.recorded_at"]));
        let seq = log.counter("p", "progress_seq");
        let sql = format!("SELECT {at} FROM {from} ORDER BY {seq} LIMIT 1");
        self.driver.first(&sql, &params, |[at]| at.time())
    }

    /// Whether the log has reached `seq`.
    pub fn is_logged(&self, id: &RunId, seq: Seq) -> Result<bool> {
        let Some(log) = &self.schema.log else { return Ok(false) };
        let (chosen, mut params) = self.dialect().id_is(log, "p", id);
        params.push(seq.into());
        let (seq, last) = (log.counter("p", "progress_seq"), params.len());
        let sql = format!("SELECT 1 FROM {} p WHERE {chosen} AND {seq} >= ?{last}", log.relation);
        self.driver.exists(&sql, &params)
    }

    /// The digest of the event that was stored under an idempotency key.
    pub fn seen_digest(&self, run: &RunId, key: &ProgressKey) -> Result<Option<String>> {
        let sql = "SELECT digest FROM runwatch_keys WHERE run_id = ?1 AND progress_key = ?2";
        let params = [run.as_str().into(), key.as_str().into()];
        self.driver.first(sql, &params, |[digest]| digest.name(String::from))
    }
}

impl Schema {
    /// `None` where the sequence is not a whole number, since such an event cannot be ordered.
    pub(super) fn event(&self, row: &EventRow) -> Option<Event> {
        let cells = LogCells::take(&mut row.iter());
        let kind = cells.kind.name(Kind::from).unwrap_or(Kind::UNNAMED);
        let (seq, at) = (Seq(cells.progress_seq.int()?), cells.recorded_at.stamp());
        let bytes_hash = cells.detail_json.hash_if_lossy();
        Some(Event { seq, kind, at, detail: self.detail(row), bytes_hash })
    }

    /// The event's detail. One that was too large to load becomes a note of its size.
    pub(super) fn detail(&self, row @ [.., limit, bytes]: &EventRow) -> Option<Detail> {
        let row = &mut row.iter();
        let (cells, parts) = (LogCells::take(row), StepCells::take(row));
        if bytes.int() > limit.int() {
            Some(Detail::omitted(bytes.count()))
        } else if self.has_step_parts() {
            self.joined_detail(&cells, &parts)
        } else {
            cells.detail_json.detail()
        }
    }
}

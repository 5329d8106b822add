//! Reads the last progress of finished runs. That of live runs comes from their own facts.

use crate::model::*;
use crate::store::driver::more_while;
use crate::store::driver::value::Value;
use crate::store::sql_text::marks;
use crate::store::tx::Tx;

/// How many rows one query of a search asks for, so that a server with no index need not sort the whole log.
const PAGE_ROWS: usize = 200_000;

/// How far back the first query on an unindexed log goes. A server must sort all that it is asked
/// for, and most searches end within this time.
const LATELY: Span = Span::hours(1);

impl Tx<'_> {
    /// Each queue's last unlogged progress, as `init` stored it. `None` unless the database is
    /// adopted.
    pub fn movements_at_adoption(&self) -> Option<Vec<(Option<Queue>, Time)>> {
        self.schema.meta.get("movements").map(|json| serde_json::from_str(json).unwrap_or_default())
    }

    /// Whether only the ends of runs can show a queue's progress, because the log cannot be
    /// searched across runs.
    pub fn shows_progress_by_endings(&self) -> bool {
        self.has_recent() || self.schema.is_log_numbered
    }

    /// Gives `each` the events of all runs, newest first, until it returns false. With `all`, or if
    /// the log has no cheap order, it gets every event in any order.
    pub fn each_logged_event(
        &self,
        all: bool,
        mut each: impl FnMut(Activity) -> bool,
    ) -> Result<()> {
        let Some(log) = &self.schema.log else { return Ok(()) };
        let order = self.dialect().newest_first(log, "p", "recorded_at").filter(|_| !all);
        let (runs, side) = (&self.schema.runs, self.tracking_join());
        let event = self.bounded(&["p.run_id", "p.kind", "p.recorded_at"]);
        let queue = self.bounded(&[&self.optional("queue")]);
        let (from, rows, of_run) =
            (&log.relation, &runs.relation, self.dialect().same_run(runs, log));
        // A join is made whole before an unindexed sort; a look-up is made only for the rows that
        // are read, but needs an index that fits.
        let sql = |chosen: &str, offset: usize| {
            let page = |order| format!("{order} LIMIT {PAGE_ROWS} OFFSET {offset}");
            let rest = order.as_ref().map(page).unwrap_or_default();
            if order.is_some() && runs.declared("run_id") == log.declared("run_id") {
                format!(
                    "SELECT {event}, (SELECT {queue} FROM {rows} r {side} WHERE {of_run} LIMIT 1) FROM {from} p {chosen} {rest}"
                )
            } else {
                format!(
                    "SELECT {event}, {queue} FROM {from} p LEFT JOIN {rows} r ON {of_run} {side} {chosen} {rest}"
                )
            }
        };
        let key = self.dialect().time_key(log, "p", "recorded_at");
        let parts = match key.filter(|_| !all && !self.schema.is_adopted()) {
            Some(key) => {
                let since = self.now()? - LATELY;
                vec![format!("WHERE {key} >= '{since}'"), format!("WHERE {key} < '{since}'")]
            }
            None => vec![String::new()],
        };
        for chosen in parts {
            for offset in (0..).step_by(PAGE_ROWS) {
                let (mut goes_on, mut count) = (true, 0);
                self.driver.scan(&sql(&chosen, offset), &[], |row| {
                    count += 1;
                    goes_on = each(activity(row)) || order.is_none();
                    more_while(goes_on)
                })?;
                if !goes_on {
                    return Ok(());
                }
                if count < PAGE_ROWS || order.is_none() {
                    break;
                }
            }
        }
        Ok(())
    }

    /// Gives `each` the last progress and the sequence number of every succeeded run, scanning all
    /// finished runs. `only_unlogged` keeps those whose row is ahead of their log. Progress older
    /// than `known` may be left out.
    pub fn each_succeeded_run(
        &self,
        only_unlogged: bool,
        known: &Movements,
        mut each: impl FnMut(Activity, Seq),
    ) -> Result<()> {
        let queue = self.optional("queue");
        let row = ["r.progress_seq", "r.run_id", "r.progress_kind", "r.progress_at", &queue];
        let (row, has_succeeded) = (self.bounded(&row), self.state_is(|it| it == State::Succeeded));
        let runs = &self.schema.runs;
        let mut sql = format!("SELECT {row} FROM {} WHERE {has_succeeded}", self.tracked_from());
        let mut queues = Vec::new();
        let key = self.dialect().time_key(runs, "r", "progress_at");
        if let Some((key, oldest)) = key.zip(known.values().min()) {
            let names = known.keys().map(|queue| queue.as_ref().map_or("", Queue::as_str));
            queues.extend(names.take(self.driver.batch()).map(Value::from));
            sql += &format!(
                " AND ({key} > '{oldest}' OR coalesce(CAST({queue} AS TEXT), '') NOT IN ({}))",
                marks(1, queues.len())
            );
        }
        if let Some(log) = self.schema.log.as_ref().filter(|_| only_unlogged) {
            let (logged, own) =
                (log.counter("p", "progress_seq"), runs.counter("r", "progress_seq"));
            let (from, of_run) = (&log.relation, self.dialect().same_run(runs, log));
            sql += &format!(
                " AND NOT EXISTS (SELECT 1 FROM {from} p WHERE {of_run} AND {logged} >= {own})"
            );
        }
        let give = |[seq, row @ ..]: &[Value; 5]| each(activity(row), Seq(seq.count()));
        self.driver.all(&sql, &queues, give).map(drop)
    }
}

fn activity<'a>([id, kind, at, queue]: &'a [Value; 4]) -> Activity<'a> {
    let run_id = id.text().unwrap_or_default();
    Activity { run_id, queue: queue.name(Queue::new), kind: kind.name(Kind::from), at: at.time() }
}

//! Reads the tails of progress logs.

use std::cmp::Reverse;
use std::collections::HashMap;

use super::runs::{Depth, Loaded};
use crate::model::{
    Detail, Event, JSON_BYTES, Kind, LISTED_DETAIL_BYTES, LOOP_FINGERPRINTS, Policies, Policy,
    ProgressKey, Result, RunId, Seq,
};
use crate::store::Tx;
use crate::store::driver::value::Value;
use crate::store::driver::{MORE, more_while};
use crate::store::schema::table::Table;

/// Enough events to settle a healthy run's tail.
const WINDOW: i64 = LOOP_FINGERPRINTS as i64 + 1;
/// A log this far ahead of its row is read on its own.
const WINDOW_OVERFLOW: usize = 32;

impl Tx<'_> {
    /// What `event` reads, from a log aliased `p`. A detail over `limit` bytes is not loaded.
    pub(in crate::store) fn event_columns(&self, log: &Table, limit: usize) -> String {
        let detail = log.select("p", "detail_json");
        let size = self.dialect().size_of(&detail);
        format!(
            "{}, CASE WHEN {size} <= {limit} THEN {detail} END, {size}",
            self.all_bounded(&["p.progress_seq", "p.kind", "p.recorded_at"])
        )
    }

    /// Reads one run's log from where its tail has reached, until older events could change nothing.
    pub(in crate::store) fn read_log(
        &self,
        run: &mut Loaded,
        policy: &Policy,
        depth: Depth,
    ) -> Result<()> {
        let Some(log) = &self.schema.log else { return Ok(()) };
        let seq = log.counter("p", "progress_seq");
        let tail = &mut run.facts.log;
        let mut params = vec![run.key.borrowed()];
        params.extend(tail.reached.map(Value::from));
        let older = if tail.reached.is_some() { format!("AND {seq} < ?2") } else { String::new() };
        let of_run = format!("FROM {} p WHERE p.run_id = ?1", log.relation);
        let sql = format!(
            "SELECT {} {of_run} {older} ORDER BY {seq} DESC",
            self.event_columns(log, JSON_BYTES)
        );
        self.scan(&sql, &params, |row| {
            match event(row) {
                Some(event) => tail.push_older(event, policy),
                None => tail.has_gap = true,
            }
            more_while(!tail.is_settled(policy))
        })?;
        if let (Depth::Thorough, Some(head)) = (depth, tail.head) {
            let count = self.first(
                &format!("SELECT count(*) {of_run} AND {seq} > 0"),
                &params[..1],
                |row| row[0].int(),
            )?;
            tail.has_gap |= count.flatten() < Some(head.0);
        }
        Ok(())
    }

    /// Reads the newest few events of every live run in one statement, and more of the few runs
    /// that those do not settle.
    pub(in crate::store) fn read_logs(
        &self,
        runs: &mut [Loaded],
        policies: &Policies,
    ) -> Result<()> {
        let Some(log) = &self.schema.log else { return Ok(()) };
        // CROSS JOIN keeps SQLite from starting at the log, which would walk all of history.
        let sql = format!(
            "SELECT {}, r.run_id FROM {} CROSS JOIN {} p WHERE {} AND {} AND {} > coalesce({}, 0) - {WINDOW}",
            self.event_columns(log, LISTED_DETAIL_BYTES),
            self.live_from(),
            log.relation,
            self.is_live(),
            self.dialect().same_run(&self.schema.runs, log),
            log.counter("p", "progress_seq"),
            self.schema.runs.counter("r", "progress_seq"),
        );
        let places: HashMap<&str, usize> = runs
            .iter()
            .enumerate()
            .map(|(place, run)| (run.facts.row.id.as_str(), place))
            .collect();
        // Two rows with one id would share a place, so each of those is read on its own.
        let has_twins = places.len() < runs.len();
        let mut windows: Vec<Option<Vec<Event>>> = vec![(!has_twins).then(Vec::new); runs.len()];
        self.scan(&sql, &[], |row| {
            let Some(place) = row[5].text().and_then(|id| places.get(&*id).copied()) else {
                return MORE;
            };
            let is_whole = row[4].int().unwrap_or(0) <= LISTED_DETAIL_BYTES as i64;
            match (&mut windows[place], event(row)) {
                (Some(window), Some(event)) if is_whole && window.len() < WINDOW_OVERFLOW => {
                    window.push(event)
                }
                (window, _) => *window = None,
            }
            MORE
        })?;
        for (run, window) in runs.iter_mut().zip(windows) {
            let policy = policies.of(&run.facts.row);
            let window = window.filter(|_| run.facts.row.seq.invalid().is_none());
            let is_all = window.is_some() && run.facts.seq().0 < WINDOW;
            let mut window = window.unwrap_or_default();
            window.sort_by_key(|event| Reverse(event.seq));
            for event in window {
                run.facts.log.push_older(event, &policy);
            }
            if !is_all && !run.facts.log.is_settled(&policy) {
                self.read_log(run, &policy, Depth::Verdict)?;
                let tail = &mut run.facts.log;
                for detail in tail.boundary.iter_mut().filter_map(|event| event.detail.as_mut()) {
                    if detail.as_json().len() > LISTED_DETAIL_BYTES {
                        *detail = Detail::omitted(detail.as_json().len());
                    }
                }
            }
        }
        Ok(())
    }

    /// The digest of the event that was stored under an idempotency key.
    pub fn seen_digest(&self, run: &RunId, key: &ProgressKey) -> Result<Option<String>> {
        let sql = "SELECT digest FROM runwatch_keys WHERE run_id = ?1 AND progress_key = ?2";
        Ok(self
            .first(sql, &[run.as_str().into(), key.as_str().into()], |row| {
                row[0].name(String::from)
            })?
            .flatten())
    }
}

/// `None` where the sequence is not a whole number, so that the event has no place in the log.
pub fn event(row: &[Value]) -> Option<Event> {
    let seq = Seq(row[0].int()?);
    let omitted = || {
        let bytes = row[4].int().filter(|_| row[3] == Value::Null)?;
        Some(Detail::omitted(bytes.try_into().ok()?))
    };
    let kind = row[1].name(Kind::from).unwrap_or(Kind::Other(String::new()));
    Some(Event { seq, kind, at: row[2].stamp(), detail: row[3].detail().or_else(omitted) })
}

//! Reads the newest beats without walking the whole table.

use std::cmp::Reverse;
use std::collections::hash_map::Entry;
use std::collections::{HashMap, HashSet};

use super::owners::{infer_owners, lacks_owner};
use crate::model::{
    Beat, BeatRow, Facts, Incarnation, Layout, Policy, Pulse, Result, Span, Time, WorkerId,
};
use crate::store::Tx;
use crate::store::driver::more_while;
use crate::store::driver::value::Value;
use crate::store::schema::BEATS;
use crate::store::schema::table::Table;

/// How many of one worker's newest rows are looked at.
const ROWS_PER_WORKER: usize = 64;
/// Rows arrive only roughly in time order, so the tail ends after this many old ones in a row.
const OLD_ROWS: usize = 1000;

/// Each worker's rows, newest first.
pub type Heard = HashMap<String, Vec<BeatRow>>;

pub fn beat_row(row: &[Value]) -> BeatRow {
    let stamp = row[1].stamp();
    let Some(at) = stamp.valid() else { return Err(stamp.invalid().unwrap_or("NULL").to_owned()) };
    Ok(Beat {
        worker: WorkerId::new(row[0].text().unwrap_or_default()),
        at,
        seq: row[2].int(),
        state: row[3].name(String::from),
        incarnation: row[4].name(Incarnation::new),
        interval: row[5].number().map(Span::from_seconds).filter(|interval| *interval > Span::ZERO),
    })
}

/// For rows that came in no order. One whose time cannot be read may be the newest.
fn keep_newest(rows: &mut Vec<BeatRow>) {
    rows.sort_by_key(|row| Reverse(row.as_ref().map_or(Time::MAX, |beat| beat.at)));
    rows.truncate(ROWS_PER_WORKER);
}

impl Tx<'_> {
    /// What `beat_row` reads, from a table aliased `b`.
    pub(in crate::store) fn beat_columns(&self, table: &Table) -> String {
        ["worker_id", "ts", "seq", "state", "incarnation", "interval_s"]
            .map(|name| self.bounded(&table.select("b", name)))
            .join(", ")
    }

    /// One worker's beats, as they bear on a lease of `incarnation`.
    pub fn pulse(
        &self,
        worker: &WorkerId,
        incarnation: Option<&Incarnation>,
        now: Time,
    ) -> Result<Pulse> {
        Ok(Pulse::of(&self.beat_rows(worker.as_str(), incarnation)?, incarnation, now))
    }

    /// Whether beats of an incarnation are in `runwatch_beats`, for want of a column.
    pub(in crate::store) fn keeps_incarnations_aside(&self) -> bool {
        self.schema.is_adopted()
            && !self.schema.beats.as_ref().is_some_and(|beats| beats.has("incarnation"))
    }

    fn beat_rows(&self, worker: &str, incarnation: Option<&Incarnation>) -> Result<Vec<BeatRow>> {
        let Some(beats) = &self.schema.beats else { return Ok(Vec::new()) };
        let mut params = vec![worker.into()];
        params.extend(incarnation.map(|incarnation| Value::from(incarnation.as_str())));
        if incarnation.is_some() && self.keeps_incarnations_aside() {
            let sql = format!(
                "SELECT worker_id, ts, seq, state, incarnation, interval_s FROM runwatch_beats \
                 WHERE worker_id = ?1 AND incarnation = ?2 ORDER BY id DESC LIMIT {ROWS_PER_WORKER}"
            );
            return self.all(&sql, &params, beat_row);
        }
        let of_life = if incarnation.is_some() {
            "AND (CAST(b.incarnation AS TEXT) = ?2 OR b.incarnation IS NULL)"
        } else {
            ""
        };
        let order = self.newest_first(beats, "b", "ts");
        let limit =
            if order.is_empty() { String::new() } else { format!("LIMIT {ROWS_PER_WORKER}") };
        let sql = format!(
            "SELECT {} FROM {} b WHERE b.worker_id = ?1 {of_life} {order} {limit}",
            self.beat_columns(beats),
            beats.relation
        );
        let mut rows = self.all(&sql, &params, beat_row)?;
        // A column with no declared type holds numeric ids as numbers, which no text equals.
        if let (true, Ok(number)) =
            (rows.is_empty() && beats.declared("worker_id").is_empty(), worker.parse())
        {
            params[0] = Value::Int(number);
            rows = self.all(&sql, &params, beat_row)?;
        }
        if order.is_empty() {
            keep_newest(&mut rows);
        }
        Ok(rows)
    }

    pub(in crate::store) fn read_pulse(
        &self,
        facts: &mut Facts,
        policy: &Policy,
        now: Time,
    ) -> Result<()> {
        if lacks_owner(facts) {
            self.read_pulses(std::slice::from_mut(facts), policy, now)?;
        } else if let Some(owner) = facts.lease_owner() {
            facts.pulse = self.pulse(owner, incarnation(facts), now)?;
        }
        Ok(())
    }

    /// Gives each run its owner and that owner's beats. Returns the workers that beat lately.
    pub(in crate::store) fn read_pulses(
        &self,
        runs: &mut [Facts],
        policy: &Policy,
        now: Time,
    ) -> Result<Vec<(WorkerId, Pulse)>> {
        let Some(beats) = &self.schema.beats else { return Ok(Vec::new()) };
        let is_indexed = match self.schema.access.layout {
            Layout::Adopted => true,
            _ => beats.is_ordered && self.driver.is_indexed(BEATS, "worker_id")?,
        };
        let mut heard = self.scan_beats(
            beats,
            runs,
            is_indexed,
            now - policy.beat_every.times(policy.down_after),
        )?;
        infer_owners(runs, &heard, now);
        if is_indexed && runs.iter().any(lacks_owner) {
            self.hear_everyone(beats, &mut heard)?;
            infer_owners(runs, &heard, now);
        }
        let mut asked: HashMap<(WorkerId, Option<Incarnation>), Pulse> = HashMap::new();
        for facts in runs {
            let Some(owner) = facts.lease_owner() else { continue };
            let life = incarnation(facts);
            let rows = heard
                .get(owner.as_str())
                .filter(|_| life.is_none() || !self.keeps_incarnations_aside());
            let mut pulse = Pulse::of(rows.map_or(&[], Vec::as_slice), life, now);
            let is_fresh =
                |beat: &Beat| now.since(beat.at) < beat.interval.unwrap_or(policy.beat_every);
            if (is_indexed || life.is_some()) && !pulse.newest.as_ref().is_some_and(is_fresh) {
                let key = (owner.clone(), life.cloned());
                if !asked.contains_key(&key) {
                    asked.insert(key.clone(), self.pulse(owner, life, now)?);
                }
                pulse = asked[&key].clone();
            }
            facts.pulse = pulse;
        }
        Ok(heard
            .into_iter()
            .map(|(worker, rows)| (WorkerId::new(worker), Pulse::of(&rows, None, now)))
            .collect())
    }

    /// Reads back from the newest row. With no index to ask instead, it goes on past the tail
    /// until it has met every owner.
    fn scan_beats(
        &self,
        beats: &Table,
        runs: &[Facts],
        is_indexed: bool,
        horizon: Time,
    ) -> Result<Heard> {
        let mut unmet: HashSet<&str> =
            runs.iter().filter_map(Facts::lease_owner).map(WorkerId::as_str).collect();
        let owners = unmet.clone();
        // With an index, an owner that the tail misses is looked up by itself.
        let old_rows = if is_indexed { ROWS_PER_WORKER } else { OLD_ROWS };
        let tail_rows = 2 * OLD_ROWS + 2 * owners.len();
        let seeks_all = !is_indexed && runs.iter().any(lacks_owner);
        let order = self.newest_first(beats, "b", "ts");
        let limit = if is_indexed && !order.is_empty() {
            format!("LIMIT {tail_rows}")
        } else {
            String::new()
        };
        let (mut heard, mut count, mut old, mut since_met) = (Heard::new(), 0, 0, 0);
        self.scan(
            &format!(
                "SELECT {} FROM {} b {order} {limit}",
                self.beat_columns(beats),
                beats.relation
            ),
            &[],
            |row| {
                let worker = row[0].text().unwrap_or_default();
                let in_tail = order.is_empty() || (count < tail_rows && old < old_rows);
                count += 1;
                since_met = if unmet.remove(&*worker) { 0 } else { since_met + 1 };
                if in_tail {
                    let beat = beat_row(row);
                    old =
                        if beat.as_ref().is_ok_and(|beat| beat.at < horizon) { old + 1 } else { 0 };
                    let rows = heard.entry(worker.into_owned()).or_default();
                    rows.push(beat);
                    if rows.len() > ROWS_PER_WORKER {
                        if order.is_empty() {
                            keep_newest(rows)
                        } else {
                            rows.truncate(ROWS_PER_WORKER)
                        }
                    }
                } else if (seeks_all || owners.contains(&*worker))
                    && heard.get(&*worker).is_none_or(|rows| rows.len() < ROWS_PER_WORKER / 8)
                {
                    heard.entry(worker.into_owned()).or_default().push(beat_row(row));
                }
                more_while(
                    in_tail
                        || seeks_all
                        || (!is_indexed && (!unmet.is_empty() || since_met < OLD_ROWS)),
                )
            },
        )?;
        if order.is_empty() {
            heard.values_mut().for_each(keep_newest);
        }
        Ok(heard)
    }

    /// Hops through the index from one worker to the next, so the cost is not that of their beats.
    fn hear_everyone(&self, beats: &Table, heard: &mut Heard) -> Result<()> {
        let next = |after: &str| {
            format!(
                "SELECT b.worker_id FROM {} b WHERE b.worker_id {after} ORDER BY b.worker_id LIMIT 1",
                beats.relation
            )
        };
        let mut found = self.first(&next("IS NOT NULL"), &[], |row| row[0].owned())?;
        while let Some(key) = found {
            let worker = key.text().unwrap_or_default().into_owned();
            if let Entry::Vacant(unheard) = heard.entry(worker) {
                let mut rows = self.beat_rows(unheard.key(), None)?;
                keep_newest(&mut rows);
                rows.truncate(1);
                unheard.insert(rows);
            }
            found = self.first(&next("> ?1"), &[key], |row| row[0].owned())?;
        }
        Ok(())
    }
}

pub fn incarnation(facts: &Facts) -> Option<&Incarnation> {
    facts.lease()?.owner.incarnation.as_ref()
}

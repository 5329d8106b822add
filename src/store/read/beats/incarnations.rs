//! Reads the heartbeats of a worker that holds many leases, each with an incarnation of its own.
//!
//! The index finds a worker's rows, not an incarnation's. A query for each lease would walk the rows
//! of all the others, so the worker's rows are walked once and shared out.

use std::collections::HashMap;

use super::{WorkerIncarnation, beat_row};
use crate::model::*;
use crate::store::driver::more_while;
use crate::store::schema::columns::BeatCells;
use crate::store::tx::Tx;

/// A worker with fewer incarnations is read with one query for each.
const FEWEST_INCARNATIONS: usize = 16;
/// Once every incarnation has a row, the walk goes on for this many rows for each of them. The older
/// rows show whether the newest is a replay.
const FURTHER_ROWS: usize = 8;

impl Tx<'_> {
    /// The newest rows of those `owners` whose worker has many incarnations, keyed by the index in
    /// `owners`.
    pub(super) fn beats_of_busy_workers(
        &self,
        owners: &[WorkerIncarnation],
    ) -> Result<HashMap<usize, Vec<BeatRow>>> {
        let mut found = HashMap::new();
        if owners.len() < FEWEST_INCARNATIONS {
            return Ok(found);
        }
        let Some((beats, order)) = self.ordered_beats() else { return Ok(found) };
        if !beats.has("incarnation") || beats.declared("worker_id").is_empty() {
            return Ok(found);
        }
        let mut workers: HashMap<&WorkerId, HashMap<&str, usize>> = HashMap::new();
        for (index, (worker, incarnation)) in owners.iter().enumerate() {
            let indexes = workers.entry(worker).or_default();
            indexes.extend(incarnation.as_ref().map(|it| (it.as_str(), index)));
        }
        workers.retain(|_, indexes| indexes.len() >= FEWEST_INCARNATIONS);
        for (worker, indexes) in workers {
            let (columns, from) = (self.beat_columns(beats), &beats.relation);
            let sql = format!("SELECT {columns} FROM {from} b WHERE b.worker_id = ?1 {order}");
            let (mut unmet, mut further) = (indexes.len(), indexes.len() * FURTHER_ROWS);
            found.extend(indexes.values().map(|index| (*index, Vec::new())));
            self.driver.scan(&sql, &[worker.as_str().into()], |row| {
                let mut give = |index: &usize| {
                    let rows = found.entry(*index).or_default();
                    unmet -= usize::from(rows.is_empty());
                    if rows.len() < BEATS_PER_WORKER {
                        rows.push(beat_row(row));
                    }
                };
                // A heartbeat that names no incarnation counts for all of them.
                match BeatCells::take(&mut row.iter()).incarnation.text() {
                    Some(incarnation) => {
                        if let Some(index) = indexes.get(&*incarnation) {
                            give(index);
                        }
                    }
                    None => indexes.values().for_each(&mut give),
                }
                further -= usize::from(unmet == 0);
                more_while(further > 0)
            })?;
        }
        Ok(found)
    }
}

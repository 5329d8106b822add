//! Thins old heartbeats to the first and last of each unbroken series, so that gaps stay visible.

use super::sweep::{PruneProgress, Sweep};
use crate::decide::history::prune;
use crate::model::*;
use crate::store::Store;
use crate::store::prune::{BeatCursor, BeatPage, BeatTable, PruneMark};

/// Thins the heartbeats that are older than `older_than`, and returns how many it removed.
pub fn thin_beats(store: &Store, older_than: Span) -> Result<u64> {
    let (before, mut removed) = (store.read(|tx| tx.now())? - older_than, 0);
    let sweep = Sweep { store, before, dry_run: false, archive: None, report: &|_| {} };
    sweep_beats(&sweep, &mut removed).map(|()| removed)
}

/// Counts in `removed` as it goes, so that a failure can say how far it got.
pub(super) fn sweep_beats(sweep: &Sweep, removed: &mut u64) -> Result<()> {
    let store = sweep.store;
    let (now, beat_every, tables) = store
        .read(|tx| Ok((tx.now()?, tx.policies_now()?.base().beat_every, tx.beat_tables()?)))?;
    let thinning = Thinning { sweep, now, beat_every };
    for table in tables {
        let mut worker = store.read(|tx| tx.next_worker_cursor(&table, None))?;
        while let Some(start) = worker {
            thinning.worker(&table, &start, removed)?;
            worker = store.read(|tx| tx.next_worker_cursor(&table, Some(&start)))?;
        }
    }
    Ok(())
}

/// One pass that deletes old heartbeats to save space, keeping the first and last of each series so that gaps show.
struct Thinning<'a> {
    sweep: &'a Sweep<'a>,
    now: Time,
    beat_every: Span,
}

impl Thinning<'_> {
    fn worker(&self, table: &BeatTable, start: &BeatCursor, removed: &mut u64) -> Result<()> {
        let sweep = self.sweep;
        let (mut rest, mut continues) = (None, false);
        loop {
            let cursor = rest.as_ref().unwrap_or(start);
            let mut page = sweep.store.read(|tx| tx.beat_page(table, cursor))?;
            let ranges = prune::inner_rows(&self.follows(&page, continues));
            let mut count: u64 = ranges.iter().map(|rows| rows.len() as u64).sum();
            if count > 0 && !sweep.dry_run {
                // Read again under the lock, since a VACUUM may have renumbered the rows.
                count = sweep.batch(|tx, archiver| {
                    page = tx.beat_page(table, cursor)?;
                    tx.advance_prune_mark(PruneMark::BeatsThinned, sweep.before)?;
                    let ranges = prune::inner_rows(&self.follows(&page, continues));
                    ranges.iter().map(|rows| tx.remove_beats(table, &page, rows, archiver)).sum()
                })?;
            }
            *removed += if table.is_copy { 0 } else { count };
            (sweep.report)(PruneProgress::Beats { removed: *removed });
            let newest = page.beats.last().and_then(|beat| beat.as_ref().ok());
            let is_recent = newest.is_some_and(|beat| (sweep.before..=self.now).contains(&beat.at));
            rest = page.rest().filter(|_| !is_recent);
            if rest.is_none() {
                return Ok(());
            }
            continues = self.follows(&page, continues).last() == Some(&true);
        }
    }

    /// For each row, whether it continues an unbroken series. `continues` is the answer for the page's first row.
    fn follows(&self, page: &BeatPage, continues: bool) -> Vec<bool> {
        let pairs = page.beats.iter().zip(page.beats.iter().skip(1)).zip(1..);
        let rest = pairs.map(|((last, beat), row)| {
            prune::follows(last, beat, self.sweep.before, self.beat_every) && page.is_distinct(row)
        });
        [continues].into_iter().chain(rest).collect()
    }
}

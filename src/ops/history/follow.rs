//! `history --follow`.
//!
//! On PostgreSQL rows of different runs commit in any order, so no id or time can serve as a
//! cursor. Each round instead compares how far every run's logs reach with how far they reached
//! before, and reads the difference in the same transaction. None is open between rounds.

use std::collections::HashMap;
use std::time::{Duration, Instant};

use super::{Sink, Timeline};
use crate::model::*;
use crate::store::{Store, Tx};

const SHORTEST_PAUSE: Duration = Duration::from_millis(250);
/// On a large database the pause grows with the round, so that following stays a light load.
const PAUSE_PER_ROUND: u32 = 4;

struct Tail {
    source: Source,
    /// Kept open, since that is how a replaced file is noticed.
    store: Option<Store>,
    seen: HashMap<RunId, Position>,
    /// Why its last round failed.
    trouble: Option<Error>,
}

pub struct Follower<'a> {
    timeline: Timeline<'a>,
    tails: Vec<Tail>,
    pub pause: Duration,
}

/// What one round found.
#[derive(Default)]
pub struct Round {
    pub entries: Vec<Entry>,
    /// Each is told once.
    pub problems: Vec<Problem>,
}

impl<'a> Follower<'a> {
    /// Gives `sink` the events so far.
    pub fn start(mut timeline: Timeline<'a>, sink: Sink) -> Result<Self> {
        let mut tails = Vec::new();
        for source in timeline.found.clone() {
            let run = timeline.query.run.as_ref();
            let read = timeline.open_store(&source).and_then(|store| {
                let seen = store.read(|tx| {
                    timeline.feed(tx, &source, run, Position::default(), sink)?;
                    tx.positions(run)
                })?;
                Ok((store, seen))
            });
            match read {
                // Nothing is ever added to a snapshot.
                Ok((store, _)) if store.access().is_snapshot() => {}
                Ok((store, seen)) => {
                    tails.push(Tail { source, store: Some(store), seen, trouble: None })
                }
                Err(error) => timeline.miss(&source, error),
            }
        }
        // What is recorded from here on is new, even if a slow or coarse clock dates it earlier.
        let now = timeline.summary.read_status.moment();
        timeline.window.since.take_if(|since| *since <= now);
        Ok(Self { timeline, tails, pause: SHORTEST_PAUSE })
    }

    pub fn is_alive(&self) -> bool {
        !self.tails.is_empty()
    }

    pub fn summary(&self) -> &HistorySummary {
        &self.timeline.summary
    }

    pub fn round(&mut self) -> Round {
        let (started, mut round) = (Instant::now(), Round::default());
        self.tails.retain_mut(|tail| {
            let counted = self.timeline.summary.event_count;
            let error = match tail.advance(&mut self.timeline) {
                Ok(entries) => {
                    round.entries.extend(entries);
                    tail.trouble = None;
                    return true;
                }
                Err(error) => error,
            };
            self.timeline.summary.event_count = counted;
            if tail.trouble.as_ref().is_none_or(|told| told.code != error.code) {
                round.problems.push(Problem::new(&tail.source.name, error.clone()));
            }
            // The positions mean nothing in another file. After anything else they still hold.
            if !matches!(error.code, Code::Locked | Code::TimedOut | Code::Unavailable) {
                self.timeline.miss(&tail.source, error);
                return false;
            }
            if !matches!(tail.source.location, Location::File(_)) {
                tail.store = None;
            }
            tail.trouble = Some(error);
            true
        });
        self.pause =
            SHORTEST_PAUSE.max(started.elapsed() * PAUSE_PER_ROUND).min(Duration::from_secs(30));
        let order = self.timeline.order();
        round.entries.sort_by_key(|entry| entry.rank(order));
        round
    }

    /// A source that could not be read in the last round may hold more.
    pub fn finish(mut self) -> HistorySummary {
        for tail in self.tails {
            tail.trouble.into_iter().for_each(|error| self.timeline.miss(&tail.source, error));
        }
        let mut summary = self.timeline.summary;
        // They were read at the start, and would now mislead.
        (summary.run, summary.boundary) = (None, None);
        summary
    }
}

impl Tail {
    /// Moves the positions only if all that lies before them was read.
    fn advance(&mut self, timeline: &mut Timeline) -> Result<Vec<Entry>> {
        let store = match self.store.take() {
            Some(store) => store,
            None => timeline.open_store(&self.source)?,
        };
        let kept = &*self.store.insert(store);
        // Until it is adopted a database may gain tables, which only a new look at it finds.
        let fresh = (!kept.access().can_write()).then(|| timeline.open_store(&self.source));
        let fresh = fresh.transpose()?;
        kept.read(|_| Ok(()))?;
        let mut entries = Vec::new();
        self.seen = fresh.as_ref().unwrap_or(kept).read(|tx| {
            let mut positions = tx.positions(timeline.query.run.as_ref())?;
            for (id, position) in &mut positions {
                let seen = self.seen.get(id).copied().unwrap_or_default();
                if position.seq < seen.seq || position.audit < seen.audit {
                    require_finished(tx, id)?;
                }
                if position.seq > seen.seq || position.audit > seen.audit {
                    timeline.feed(tx, &self.source, Some(id), seen, &mut |entry| {
                        // One with no sequence has no position, and would come again each time.
                        let is_placed = entry.seq.is_some() || entry.act().is_some();
                        entries.extend(is_placed.then_some(entry));
                        Ok(())
                    })?;
                }
                // A log that is being pruned gets shorter, and must not be told again.
                *position = Position {
                    seq: position.seq.max(seen.seq),
                    audit: position.audit.max(seen.audit),
                };
            }
            Ok(positions)
        })?;
        Ok(entries)
    }
}

/// Only a finished run's log is ever pruned. If another's gets shorter, an older copy was written
/// over the database, which leaves it the same file.
fn require_finished(tx: &Tx, id: &RunId) -> Result<()> {
    if tx.row(id)?.is_none_or(|run| run.facts.is_final()) {
        return Ok(());
    }
    let message =
        format!("the record of run {id} went back: the database was replaced or restored");
    Err(Error::new(Code::Incomplete, message).hint("run the command again"))
}

//! `history --follow`: polls the sources for new events.
//!
//! On PostgreSQL, rows of different runs commit in any order, so no single id or time can serve as
//! a cursor. Each poll instead compares the end of every run's logs with the previous poll's, and
//! reads the difference in the same transaction. No transaction stays open between polls.
//!
//! An engine's changes of state and a transcript's events have no position. Each poll reads the recent ones, and
//! skips those that it has seen.

use std::collections::{HashMap, HashSet};
use std::time::{Duration, Instant};

use super::{Sink, Timeline};
use crate::model::*;
use crate::store::{Store, Tx};

const SHORTEST_PAUSE: Duration = Duration::from_millis(250);
/// The pause is this many times the last poll's duration, so a large database is lightly loaded.
const PAUSE_FACTOR: u32 = 4;
/// How long after its own time an engine's change of state may commit, and still be printed.
const LATEST_COMMIT: Span = Span::minutes(10);

/// The recent entries with no position that have been read from a source.
#[derive(Clone)]
struct SeenChanges {
    /// Changes from before this time count as seen.
    since: Time,
    seen: HashSet<(RunId, Time, String)>,
}

impl SeenChanges {
    /// Notes a change. Returns false if it has been seen, or counts as seen.
    fn insert(&mut self, entry: &TimelineEntry) -> bool {
        let at = entry.at.filter(|at| *at >= self.since);
        // Several calls may end at one moment.
        let call = match &entry.what {
            EntryBody::Transcript(told) => told.fingerprint.as_ref(),
            _ => None,
        };
        let name = entry.name().to_owned() + &prefixed(" ", call);
        at.is_some_and(|at| self.seen.insert((entry.run_id.clone(), at, name)))
    }

    fn forget_before(&mut self, since: Time) {
        self.since = self.since.max(since);
        self.seen.retain(|(_, at, _)| *at >= since);
    }
}

/// One source that `history --follow` polls, with how far each run's logs have been read.
struct FollowedSource {
    source: Source,
    /// The store stays open between polls, since that is how a replaced file is noticed.
    store: Option<Store>,
    cursors: HashMap<RunId, HistoryCursor>,
    changes: SeenChanges,
    /// Why the last poll of this source failed, if it did.
    last_error: Option<Error>,
}

/// Polls the sources of `history --follow` for events that are newer than those already printed.
pub struct Follower<'a> {
    timeline: Timeline<'a>,
    sources: Vec<FollowedSource>,
    /// How long to wait before the next poll.
    pub pause: Duration,
}

/// What one poll of `history --follow` found: new events, and sources that could not be read.
#[derive(Default)]
pub struct Poll {
    pub entries: Vec<TimelineEntry>,
    /// Only new problems. One that persists is not reported again.
    pub problems: Vec<Problem>,
}

impl<'a> Follower<'a> {
    /// Passes the events so far to `sink`, and notes where each log ends.
    pub fn start(mut timeline: Timeline<'a>, sink: Sink) -> Result<Self> {
        let mut sources = Vec::new();
        for source in timeline.found.clone() {
            let run = timeline.query.run.as_ref();
            let read = timeline.open_store(&source).and_then(|store| {
                let read = store.read(|tx| {
                    timeline.feed(tx, &source, run, HistoryCursor::default(), sink)?;
                    let since = tx.now()? - LATEST_COMMIT;
                    let mut changes = SeenChanges { since, seen: HashSet::new() };
                    let note = &mut |entry: &TimelineEntry| {
                        changes.insert(entry);
                        true
                    };
                    let since = timeline.window.since.min(Some(since));
                    timeline.feed_changes(tx, &source, since, note, sink)?;
                    Ok((positions(tx, run)?, changes))
                })?;
                Ok((store, read))
            });
            match read {
                // Nothing is ever added to a snapshot.
                Ok((store, _)) if store.capabilities().is_snapshot() => {}
                Ok((store, (cursors, changes))) => {
                    let store = Some(store);
                    sources.push(FollowedSource {
                        source,
                        store,
                        cursors,
                        changes,
                        last_error: None,
                    });
                }
                Err(error) => timeline.add_problem(&source, error),
            }
        }
        // What is recorded from here on is new, even if a slow or coarse clock dates it earlier.
        let now = timeline.summary.read_status.moment();
        timeline.window.since.take_if(|since| *since <= now);
        Ok(Self { timeline, sources, pause: SHORTEST_PAUSE })
    }

    /// Whether any source is left to poll.
    pub fn is_alive(&self) -> bool {
        !self.sources.is_empty()
    }

    pub fn summary(&self) -> &HistorySummary {
        &self.timeline.summary
    }

    pub fn poll(&mut self) -> Poll {
        let (started, mut poll) = (Instant::now(), Poll::default());
        self.sources.retain_mut(|followed| {
            let counted = self.timeline.summary.event_count;
            let error = match followed.advance(&mut self.timeline) {
                Ok(entries) => {
                    poll.entries.extend(entries);
                    followed.last_error = None;
                    return true;
                }
                Err(error) => error,
            };
            self.timeline.summary.event_count = counted;
            if followed.last_error.as_ref().is_none_or(|previous| previous.code != error.code) {
                poll.problems.push(Problem::new(&followed.source.name, error.clone()));
            }
            // The cursors stay valid through these faults. After any other, it may be another file.
            if !matches!(error.code, Code::Locked | Code::TimedOut | Code::Unavailable) {
                self.timeline.add_problem(&followed.source, error);
                return false;
            }
            if !matches!(followed.source.location, Location::File(_)) {
                followed.store = None;
            }
            followed.last_error = Some(error);
            true
        });
        self.pause =
            SHORTEST_PAUSE.max(started.elapsed() * PAUSE_FACTOR).min(Duration::from_secs(30));
        let order = self.timeline.order();
        poll.entries.sort_by_key(|entry| entry.rank(order));
        poll
    }

    /// The final summary. It is incomplete if the last poll of any source failed.
    pub fn finish(mut self) -> HistorySummary {
        for followed in self.sources {
            if let Some(error) = followed.last_error {
                self.timeline.add_problem(&followed.source, error);
            }
        }
        let mut summary = self.timeline.summary;
        // These were read at the start, and may be out of date.
        (summary.run, summary.boundary) = (None, None);
        summary
    }
}

impl FollowedSource {
    /// Reads the new events. The cursors move only if the whole read succeeds.
    fn advance(&mut self, timeline: &mut Timeline) -> Result<Vec<TimelineEntry>> {
        let store = self.store.take().map_or_else(|| timeline.open_store(&self.source), Ok)?;
        let kept = &*self.store.insert(store);
        // A database that is not adopted may gain tables, which only opening it again finds.
        let fresh = (!kept.capabilities().can_write()).then(|| timeline.open_store(&self.source));
        let fresh = fresh.transpose()?;
        // An empty read fails if the file has been replaced.
        kept.read(|_| Ok(()))?;
        let (mut entries, mut changes) = (Vec::new(), self.changes.clone());
        self.cursors = fresh.as_ref().unwrap_or(kept).read(|tx| {
            let mut positions = positions(tx, timeline.query.run.as_ref())?;
            for (id, position) in &mut positions {
                let seen = self.cursors.get(id).copied().unwrap_or_default();
                if position.seq < seen.seq || position.audit < seen.audit {
                    require_finished(tx, id)?;
                }
                if position.seq > seen.seq || position.audit > seen.audit {
                    timeline.feed(tx, &self.source, Some(id), seen, &mut |entry| {
                        // Skip events with no sequence number, which every poll would repeat.
                        let has_position = entry.seq.is_some() || entry.act().is_some();
                        entries.extend(has_position.then_some(entry));
                        Ok(())
                    })?;
                }
                // Never move a cursor back: a log that is being pruned would be printed again.
                position.seq = position.seq.max(seen.seq);
                position.audit = position.audit.max(seen.audit);
            }
            let (since, now) = (Some(changes.since), tx.now()?);
            let is_new = &mut |entry: &TimelineEntry| changes.insert(entry);
            timeline.feed_changes(tx, &self.source, since, is_new, &mut |entry| {
                entries.push(entry);
                Ok(())
            })?;
            changes.forget_before(now - LATEST_COMMIT);
            Ok(positions)
        })?;
        self.changes = changes;
        Ok(entries)
    }
}

/// Where the logs of one run or of all end. An importer numbers its events anew for each read, so it has no positions.
fn positions(tx: &Tx, run: Option<&RunId>) -> Result<HashMap<RunId, HistoryCursor>> {
    if tx.capabilities().is_imported() { Ok(HashMap::new()) } else { tx.positions(run) }
}

/// Fails if a run whose log got shorter is not finished. Only finished runs are pruned, so an older
/// copy must have been written over the database file.
fn require_finished(tx: &Tx, id: &RunId) -> Result<()> {
    if tx.row(id)?.is_none_or(|run| run.facts.is_final()) {
        return Ok(());
    }
    let message =
        format!("the record of run {id} went back: the database was replaced or restored");
    Err(Error::new(Code::Incomplete, message).hint("run the command again"))
}

//! Thins one run's timeline, of any length, to the entries that its `Story` needs.

use std::collections::{BTreeMap, BTreeSet, HashSet};

use crate::decide::run::log;
use crate::decide::run::repeats::ProgressCounter;
use crate::model::*;

/// The number of intervals into which the timeline is divided. It is more than the chart has columns.
const INTERVALS: i64 = 1000;

/// One run's timeline, thinned to the entries that `history RUN` needs to draw its chart and find gaps in progress.
#[derive(Default)]
pub struct Outline {
    /// In sequence order.
    pub entries: Vec<TimelineEntry>,
    /// The sequence numbers of the entries that count as progress.
    pub counted: HashSet<Seq>,
}

/// Thins a run's timeline for the summary in `history RUN`. Push all audit rows first, then the events in sequence.
pub struct OutlineBuilder<'a> {
    counter: ProgressCounter<TimelineEntry>,
    thinner: Thinner<'a>,
}

/// Drops the middle of each burst of similar events, so that `history RUN` can summarise a very long log.
struct Thinner<'a> {
    policy: &'a Policy,
    boundary: Option<&'a Boundary>,
    /// Where the chart starts, if not at the first event.
    since: Option<Time>,
    first_at: Option<Time>,
    audit_ranks: BTreeSet<Rank>,
    /// The open group for each event class, separately for events that count as progress and those that do not.
    groups: BTreeMap<(EventClass, bool), EventGroup>,
    outline: Outline,
}

/// A burst of similar events with no audit row between them. The summary in `history RUN` keeps its first and last.
struct EventGroup {
    from: Time,
    next_audit_row: Option<Rank>,
    last: Option<TimelineEntry>,
}

impl<'a> OutlineBuilder<'a> {
    pub fn new(policy: &'a Policy, boundary: Option<&'a Boundary>, since: Option<Time>) -> Self {
        let thinner = Thinner {
            policy,
            boundary,
            since,
            first_at: None,
            audit_ranks: BTreeSet::new(),
            groups: BTreeMap::new(),
            outline: Outline::default(),
        };
        Self { counter: ProgressCounter::default(), thinner }
    }

    pub fn push(&mut self, entry: TimelineEntry) {
        let thinner = &mut self.thinner;
        match entry.event().and_then(|event| log::step(&event, thinner.policy)) {
            Some(step) => {
                self.counter.push(step, entry, &mut |entry, counts| thinner.add(entry, counts))
            }
            None => thinner.add(entry, false),
        }
    }

    pub fn finish(self) -> Outline {
        let Self { counter, mut thinner } = self;
        counter.finish(&mut |entry, counts| thinner.add(entry, counts));
        for ((_, counts), group) in thinner.groups {
            if let Some(entry) = group.last {
                thinner.outline.keep(entry, counts);
            }
        }
        thinner.outline.entries.sort_by_key(|entry| entry.rank(SortBy::Sequence));
        thinner.outline
    }
}

impl Outline {
    fn keep(&mut self, entry: TimelineEntry, counts: bool) {
        self.counted.extend(entry.seq.filter(|_| counts));
        self.entries.push(entry);
    }
}

impl Thinner<'_> {
    fn add(&mut self, entry: TimelineEntry, counts: bool) {
        let rank = entry.rank(SortBy::Sequence);
        self.audit_ranks.extend(entry.act().map(|_| rank));
        let (Some(kind), Some(at), false) =
            (entry.kind(), entry.at, entry.is_boundary(self.boundary))
        else {
            return self.outline.keep(entry, counts);
        };
        let first_at = *self.first_at.get_or_insert(at);
        let origin = self.since.filter(|since| *since <= at).unwrap_or(first_at);
        let resolution = at.since(origin).divided_by(INTERVALS).min(self.policy.stall_after);
        let next_audit_row = self.audit_ranks.range(rank..).next().copied();
        let key = (log::class(&kind, self.policy), counts);
        let continues = |group: &&mut EventGroup| {
            let last_at = group.last.as_ref().and_then(|last| last.at).unwrap_or(group.from);
            group.next_audit_row == next_audit_row
                && last_at <= at
                && at.since(group.from) <= resolution
        };
        if let Some(group) = self.groups.get_mut(&key).filter(continues) {
            group.last = Some(entry);
            return;
        }
        let ended = self.groups.insert(key, EventGroup { from: at, next_audit_row, last: None });
        for entry in ended.and_then(|group| group.last).into_iter().chain([entry]) {
            self.outline.keep(entry, counts);
        }
    }
}

//! Thins one run's timeline, of any length, to the entries that its `Story` needs.

use std::collections::{BTreeMap, BTreeSet, HashSet};

use crate::decide::run::log;
use crate::decide::run::repeats::Counter;
use crate::model::*;

/// The number of intervals into which the timeline is divided. It is more than the chart has columns.
const GRAINS: i64 = 1000;

/// One run's timeline, thinned to the entries that its chart and its silences need.
#[derive(Default)]
pub struct Outline {
    /// In sequence order.
    pub entries: Vec<Entry>,
    /// The sequence numbers of the entries that count as progress.
    pub counted: HashSet<Seq>,
}

/// Builds an `Outline`. Push every audit row first, and then the progress events in sequence order.
pub struct Sieve<'a> {
    counter: Counter<Entry>,
    thinner: Thinner<'a>,
}

/// Drops the middle of each group of similar events that are too close together to matter for an `Outline`.
struct Thinner<'a> {
    policy: &'a Policy,
    boundary: Option<&'a Boundary>,
    /// Where the chart starts, if not at the first event.
    since: Option<Time>,
    first_at: Option<Time>,
    acts: BTreeSet<Rank>,
    /// The open group for each event class, separately for events that count as progress and those that do not.
    sorts: BTreeMap<(EventClass, bool), Stretch>,
    outline: Outline,
}

/// Similar events, close in time and with no audit row between them. An outline keeps only the first and the last.
struct Stretch {
    from: Time,
    next_act: Option<Rank>,
    last: Option<Entry>,
}

impl<'a> Sieve<'a> {
    pub fn new(policy: &'a Policy, boundary: Option<&'a Boundary>, since: Option<Time>) -> Self {
        let thinner = Thinner {
            policy,
            boundary,
            since,
            first_at: None,
            acts: BTreeSet::new(),
            sorts: BTreeMap::new(),
            outline: Outline::default(),
        };
        Self { counter: Counter::default(), thinner }
    }

    pub fn push(&mut self, entry: Entry) {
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
        for ((_, counts), stretch) in thinner.sorts {
            if let Some(entry) = stretch.last {
                thinner.outline.keep(entry, counts);
            }
        }
        thinner.outline.entries.sort_by_key(|entry| entry.rank(SortBy::Sequence));
        thinner.outline
    }
}

impl Outline {
    fn keep(&mut self, entry: Entry, counts: bool) {
        self.counted.extend(entry.seq.filter(|_| counts));
        self.entries.push(entry);
    }
}

impl Thinner<'_> {
    fn add(&mut self, entry: Entry, counts: bool) {
        let rank = entry.rank(SortBy::Sequence);
        self.acts.extend(entry.act().map(|_| rank));
        let (Some(kind), Some(at), false) =
            (entry.kind(), entry.at, entry.is_boundary(self.boundary))
        else {
            return self.outline.keep(entry, counts);
        };
        let first_at = *self.first_at.get_or_insert(at);
        let origin = self.since.filter(|since| *since <= at).unwrap_or(first_at);
        let grain =
            Span::millis(at.since(origin).as_millis() / GRAINS).min(self.policy.stall_after);
        let next_act = self.acts.range(rank..).next().copied();
        let sort = (log::class(&kind, self.policy), counts);
        let goes_on = |stretch: &&mut Stretch| {
            let last_at = stretch.last.as_ref().and_then(|last| last.at).unwrap_or(stretch.from);
            stretch.next_act == next_act && last_at <= at && at.since(stretch.from) <= grain
        };
        if let Some(stretch) = self.sorts.get_mut(&sort).filter(goes_on) {
            stretch.last = Some(entry);
            return;
        }
        let ended = self.sorts.insert(sort, Stretch { from: at, next_act, last: None });
        for entry in ended.and_then(|stretch| stretch.last).into_iter().chain([entry]) {
            self.outline.keep(entry, counts);
        }
    }
}

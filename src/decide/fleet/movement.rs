//! When each queue last moved, and how far back that is looked for.

use std::collections::{BTreeMap, HashSet};

use crate::decide::run::log;
use crate::model::*;

/// Read even when nothing hangs on it, so that the board has a figure for each active queue.
/// Rows arrive only roughly in time order, so it is also how many old rows in a row end a search.
const TAIL_ROWS: usize = 1000;
/// Past the horizon only a figure in a message is at stake, so the search gives up here.
pub const OLD_ROWS: usize = 50_000;

pub fn note(movements: &mut Movements, queue: Option<Queue>, at: Time) {
    let newest = movements.entry(queue).or_insert(at);
    *newest = at.max(*newest);
}

/// A search through what finished runs did. Live runs tell their movement from their own facts.
#[derive(Clone)]
pub struct Search<'a> {
    pub policies: &'a Policies,
    /// No later time is believed.
    pub latest: Time,
    /// Their events are passed over, since their own facts tell which were repeats.
    pub live: HashSet<RunId>,
    /// Queues with waiting work, each with the time after which a movement would clear it.
    pub waiting: Vec<(Option<Queue>, Time)>,
    pub movements: Movements,
    /// The runs whose events gave those, where they may have been repeats.
    pub unchecked: BTreeMap<Option<Queue>, RunId>,
}

/// How far back one table has been read.
#[derive(Default)]
pub struct Distance {
    rows: usize,
    old_rows: usize,
}

impl Search<'_> {
    pub fn believed(&self, at: Option<Time>) -> Option<Time> {
        at.filter(|at| *at <= self.latest)
    }

    /// Its time, if it is a movement and `known` is older.
    pub fn news(&self, activity: &Activity, known: Option<Time>) -> Option<Time> {
        let policy = || self.policies.get(activity.queue.as_ref(), None);
        self.believed(activity.at).filter(|at| {
            Some(*at) > known
                && !self.live.contains(&*activity.run_id)
                && log::is_work(activity.kind.as_ref(), &policy())
        })
    }

    pub fn see(&mut self, activity: Activity) {
        if let Some(at) = self.news(&activity, self.movements.get(&activity.queue).copied()) {
            match activity.kind {
                Some(Kind::RunSucceeded) => self.unchecked.remove(&activity.queue),
                _ => self.unchecked.insert(activity.queue.clone(), RunId::new(activity.run_id)),
            };
            self.movements.insert(activity.queue, at);
        }
    }

    pub fn add_movements(&mut self, found: &Movements) {
        for (queue, at) in found {
            note(&mut self.movements, queue.clone(), *at);
        }
    }

    /// Takes a row dated `at`, and says whether the one before it is worth reading.
    pub fn goes_on(&self, distance: &mut Distance, at: Option<Time>) -> bool {
        let horizon = self.horizon();
        // With no queue to clear, a row matters only if it could refresh one's figure.
        let matters_after = horizon.or_else(|| self.movements.values().min().copied());
        distance.rows += 1;
        distance.old_rows =
            if matters_after.is_some() && at > matters_after { 0 } else { distance.old_rows + 1 };
        match (self.movements.is_empty(), horizon) {
            (true, _) => distance.old_rows < OLD_ROWS,
            (false, Some(_)) => distance.old_rows < TAIL_ROWS,
            (false, None) => distance.rows < TAIL_ROWS && distance.old_rows < TAIL_ROWS / 8,
        }
    }

    /// Each costs two look-ups, so only a few are spent on a figure that nothing hangs on.
    pub fn is_worth_a_look(&self, looked_at: usize) -> bool {
        looked_at < TAIL_ROWS / 20 || self.horizon().is_some()
    }

    /// The oldest time at which a movement not yet seen could still clear a queue.
    pub fn horizon(&self) -> Option<Time> {
        let uncleared = self
            .waiting
            .iter()
            .filter(|(queue, horizon)| self.movements.get(queue) <= Some(horizon));
        uncleared.map(|(_, horizon)| *horizon).min()
    }

    pub fn moved_at(&self) -> Option<Time> {
        self.movements.values().max().copied()
    }

    /// The claims since the last movement, by whichever log knows of more. `None` where neither
    /// the owner's log nor an audit log records claims.
    pub fn claims(&self, logged: Vec<Time>, audited: Option<Vec<Time>>) -> Option<Vec<Time>> {
        let since = |claims: Vec<Time>| {
            claims.into_iter().filter(|at| Some(*at) >= self.moved_at()).collect::<Vec<_>>()
        };
        let logged = Some(logged).filter(|claims| !claims.is_empty());
        logged.into_iter().chain(audited).map(since).max_by_key(Vec::len)
    }
}

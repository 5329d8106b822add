//! Finds when each queue last made progress, and decides how far back to search for that.

use std::collections::{BTreeMap, HashSet};

use crate::decide::run::log;
use crate::model::*;

/// How many rows are read even if no queue looks stuck, so that each active queue has a figure.
/// Such a search ends sooner if an eighth as many rows in a row are too old to matter.
const TAIL_ROWS: usize = 1000;
/// How many old rows are read in search of any progress at all. Only a figure in a message depends
/// on it.
pub const OLD_ROWS: usize = 50_000;

/// Records that `queue` made progress at `at`, unless later progress is known.
pub fn note(movements: &mut Movements, queue: Option<Queue>, at: Time) {
    let newest = movements.entry(queue).or_insert(at);
    *newest = at.max(*newest);
}

/// A backward search of a source's history for each queue's last progress, which tells a stuck queue from a busy one.
#[derive(Clone)]
pub struct MovementSearch<'a> {
    pub policies: &'a Policies,
    /// Times later than this are disregarded.
    pub latest: Time,
    /// The runs whose events are skipped, because their own facts show which events were repeats.
    pub live: HashSet<RunId>,
    /// The queues with waiting runs, each with the time after which progress shows that it is not
    /// stuck.
    pub waiting: Vec<(Option<Queue>, Time)>,
    pub movements: Movements,
    /// For each queue, the run that gave its newest progress, if that event may have been a repeat.
    pub unchecked: BTreeMap<Option<Queue>, RunId>,
    /// The newest work of each finished run that the search came across. It may show work after the run's end.
    pub last_work: BTreeMap<RunId, Time>,
}

/// Counts the rows read while searching a table backwards for each queue's last progress, to decide when to stop.
#[derive(Default)]
pub struct RowsRead {
    rows: usize,
    /// How many rows in a row were too old to matter.
    old_rows: usize,
}

impl MovementSearch<'_> {
    /// Drops a time that lies in the future.
    pub fn unless_future(&self, at: Option<Time>) -> Option<Time> {
        at.filter(|at| *at <= self.latest)
    }

    /// The activity's time, if it is progress of a finished run and is later than `known`.
    pub fn newer_progress(&self, activity: &Activity, known: Option<Time>) -> Option<Time> {
        let policy = || self.policies.get(activity.queue.as_ref(), None);
        self.unless_future(activity.at).filter(|at| {
            Some(*at) > known
                && !self.live.contains(&*activity.run_id)
                && log::is_work(activity.kind.as_ref(), &policy())
        })
    }

    pub fn see(&mut self, activity: Activity) {
        if let Some(at) =
            self.newer_progress(&activity, self.last_work.get(&*activity.run_id).copied())
        {
            self.last_work.insert(RunId::new(&*activity.run_id), at);
        }
        let known = self.movements.get(&activity.queue).copied();
        if let Some(at) = self.newer_progress(&activity, known) {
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

    /// Counts a row dated `at`, and says whether the next older row is worth reading.
    pub fn should_continue(&self, rows_read: &mut RowsRead, at: Option<Time>) -> bool {
        let horizon = self.horizon();
        // If no queue looks stuck, a row matters only if it could be a queue's newest progress.
        let matters_after = horizon.or_else(|| self.movements.values().min().copied());
        rows_read.rows += 1;
        rows_read.old_rows =
            if matters_after.is_some() && at > matters_after { 0 } else { rows_read.old_rows + 1 };
        match (self.movements.is_empty(), horizon) {
            (true, _) => rows_read.old_rows < OLD_ROWS,
            (false, Some(_)) => rows_read.old_rows < OLD_ROWS_IN_A_ROW,
            (false, None) => rows_read.rows < TAIL_ROWS && rows_read.old_rows < TAIL_ROWS / 8,
        }
    }

    /// Whether to check one more finished run. Each check takes two queries, so few are made unless
    /// a queue looks stuck.
    pub fn should_check_run(&self, looked_at: usize) -> bool {
        looked_at < TAIL_ROWS / 20 || self.horizon().is_some()
    }

    /// How far back progress could still show that a queue is not stuck. `None` if no queue looks
    /// stuck.
    pub fn horizon(&self) -> Option<Time> {
        let is_stuck = |queue, horizon| self.movements.get(queue) <= Some(horizon);
        self.waiting.iter().filter(|(queue, at)| is_stuck(queue, at)).map(|(_, at)| *at).min()
    }

    /// Whether a queue with waiting runs seems to move only because of an event that may have been a repeat.
    /// `checked` is the search without such events.
    pub fn rests_on_unchecked(&self, checked: &Self) -> bool {
        self.waiting.iter().any(|(queue, horizon)| {
            let moves = |search: &Self| search.movements.get(queue) > Some(horizon);
            self.unchecked.contains_key(queue) && moves(self) && !moves(checked)
        })
    }

    pub fn moved_at(&self) -> Option<Time> {
        self.movements.values().max().copied()
    }

    /// The times of the claims since the last progress, from whichever log has more. `None` if
    /// neither the progress log nor an audit log records claims.
    pub fn claims(&self, logged: Vec<Time>, audited: Option<Vec<Time>>) -> Option<Vec<Time>> {
        let since = |claims: Vec<Time>| {
            claims.into_iter().filter(|at| Some(*at) >= self.moved_at()).collect::<Vec<_>>()
        };
        let logged = Some(logged).filter(|claims| !claims.is_empty());
        logged.into_iter().chain(audited).map(since).max_by_key(Vec::len)
    }
}

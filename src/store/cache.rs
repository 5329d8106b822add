//! Values that a connection works out once, and keeps for a transaction or between them.

use std::cell::{OnceCell, RefCell};
use std::collections::HashMap;
use std::sync::Arc;

use super::driver::value::Value;
use super::schema::table::{Table, TableRules};
use super::write::formats::OwnerFormats;
use crate::model::*;

/// A worker holds few runs at a time.
const MOST_TAILS: usize = 64;
/// Long enough for a read before a write, or for the writes of one bulk command.
const USUAL_KEPT_FOR: Span = Span::minutes(1);

/// Well below the usual time between heartbeats, by which a worker's newest one may be out of date anyway.
const NAMING_WORKERS_KEPT_FOR: Span = Span::seconds(5);

/// A job type's usual time, with when it was worked out.
type DatedUsual = (Time, Arc<UsualTime>);

/// What a database connection caches between its transactions, so that repeated writes cost less.
#[derive(Default)]
pub struct ConnectionCache {
    pub(super) formats: OnceCell<OwnerFormats>,
    /// The select lists for a run, an event and a heartbeat. Building one costs more than reading a
    /// row with it.
    pub(super) row_columns: OnceCell<String>,
    pub(super) event_columns: OnceCell<String>,
    pub(super) beat_columns: OnceCell<String>,
    pub(super) rules: OnceCell<TableRules>,
    /// A mapping's `changes` query, with a warning for each of its columns that is not read.
    pub(super) changes: OnceCell<Option<(Table, Vec<String>)>>,
    /// The newest row of the policy's log, and the policy up to that row.
    pub(super) policies: RefCell<Option<(Vec<Value<'static>>, Policies)>>,
    /// The end of each run's log, as this connection's last write to the run left it.
    tails: RefCell<HashMap<RunId, LogTail>>,
    /// By job type, and by the time below which runs were not measured, in milliseconds.
    usual: RefCell<HashMap<(RunGroup, i64), DatedUsual>>,
    /// Which workers' heartbeats named which runs, and when that was read.
    naming_workers: RefCell<Option<(Time, WorkersByRun)>>,
}

impl ConnectionCache {
    pub fn keep_usual(&self, group: RunGroup, floor: Span, now: Time, usual: UsualTime) {
        self.usual.borrow_mut().insert((group, floor.as_millis()), (now, Arc::new(usual)));
    }

    pub fn usual(&self, group: &RunGroup, floor: Span, now: Time) -> Option<Arc<UsualTime>> {
        let (at, usual) = self.usual.borrow().get(&(group.clone(), floor.as_millis()))?.clone();
        is_fresh(at, now, USUAL_KEPT_FOR).then_some(usual)
    }

    /// The workers whose heartbeats named `run` a moment ago, and when that was. `read` finds them for all runs.
    pub fn workers_naming(
        &self,
        run: &RunId,
        now: Time,
        read: impl FnOnce() -> Result<WorkersByRun>,
    ) -> Result<(Vec<WorkerId>, Time)> {
        let (at, by_run) = match self.naming_workers.take() {
            Some((at, by_run)) if is_fresh(at, now, NAMING_WORKERS_KEPT_FOR) => (at, by_run),
            _ => (now, read()?),
        };
        let workers = by_run.get(run).cloned().unwrap_or_default();
        self.naming_workers.replace(Some((at, by_run)));
        Ok((workers, at))
    }

    pub fn keep_tail(&self, run: &RunId, tail: LogTail) {
        let mut tails = self.tails.borrow_mut();
        if tails.len() >= MOST_TAILS {
            tails.clear();
        }
        tails.insert(run.clone(), tail);
    }

    /// The caller must check the tail against the log, which may have grown or been rolled back.
    pub fn take_tail(&self, run: &RunId) -> Option<LogTail> {
        self.tails.borrow_mut().remove(run)
    }
}

/// Whether a value that was cached at `at` may still be used. It may not if the clock has gone back.
fn is_fresh(at: Time, now: Time, kept_for: Span) -> bool {
    at <= now && now.since(at) < kept_for
}

/// The first batches of a mapping's `recent` runs that a transaction has read, each with its keys. Several rules
/// begin their search with the same ones.
#[derive(Default)]
pub struct NewestEnded(RefCell<Vec<(Vec<Value<'static>>, Vec<FinishedRun>)>>);

impl NewestEnded {
    pub fn get(&self, keys: &[Value]) -> Option<Vec<FinishedRun>> {
        self.0.borrow().iter().find(|(known, _)| known == keys).map(|(_, runs)| runs.clone())
    }

    /// Keeps a batch, unless `most` keys are kept already.
    pub fn keep(&self, keys: &[Value], runs: &[FinishedRun], most: usize) {
        let mut batches = self.0.borrow_mut();
        if batches.iter().map(|(keys, _)| keys.len()).sum::<usize>() < most {
            batches.push((keys.iter().map(Value::owned).collect(), runs.to_vec()));
        }
    }
}

//! Values that a connection works out once, and keeps between its transactions.

use std::cell::{OnceCell, RefCell};
use std::collections::HashMap;

use super::schema::table::TableRules;
use super::write::formats::OwnerFormats;
use crate::model::*;

/// A worker holds few runs at a time.
const MOST_TAILS: usize = 64;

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
    /// The end of each run's log, as this connection's last write to the run left it.
    tails: RefCell<HashMap<RunId, LogTail>>,
}

impl ConnectionCache {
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

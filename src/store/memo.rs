//! What a connection has worked out once, and keeps between its transactions.

use super::schema::table::TableRules;
use std::cell::{OnceCell, RefCell};
use std::collections::HashMap;

use super::write::formats::OwnerFormats;
use crate::model::*;

/// A worker holds few runs at a time.
const MOST_TAILS: usize = 64;

#[derive(Default)]
pub struct Memo {
    pub(super) formats: OnceCell<OwnerFormats>,
    /// The columns that every write reads, which take longer to spell than to read.
    pub(super) row_columns: OnceCell<String>,
    pub(super) event_columns: OnceCell<String>,
    pub(super) beat_columns: OnceCell<String>,
    pub(super) rules: OnceCell<TableRules>,
    tails: RefCell<HashMap<RunId, LogTail>>,
}

impl Memo {
    pub fn keep_tail(&self, run: &RunId, tail: LogTail) {
        let mut tails = self.tails.borrow_mut();
        if tails.len() >= MOST_TAILS {
            tails.clear();
        }
        tails.insert(run.clone(), tail);
    }

    /// The log may have moved on since, and the write that left it may have been undone.
    pub fn take_tail(&self, run: &RunId) -> Option<LogTail> {
        self.tails.borrow_mut().remove(run)
    }
}

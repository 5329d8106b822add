//! Values that a connection works out once, and keeps between its transactions.

use super::schema::table::TableRules;
use std::cell::OnceCell;

use super::write::formats::OwnerFormats;

/// A connection's cache of values that depend only on the database's schema and formats.
#[derive(Default)]
pub struct Memo {
    pub(super) formats: OnceCell<OwnerFormats>,
    /// The select lists for a run, an event and a heartbeat. Building one costs more than reading a
    /// row with it.
    pub(super) row_columns: OnceCell<String>,
    pub(super) event_columns: OnceCell<String>,
    pub(super) beat_columns: OnceCell<String>,
    pub(super) rules: OnceCell<TableRules>,
}

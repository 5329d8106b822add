//! What a connection has worked out once, and keeps between its transactions.

use super::schema::table::TableRules;
use std::cell::OnceCell;

use super::write::formats::OwnerFormats;

#[derive(Default)]
pub struct Memo {
    pub(super) formats: OnceCell<OwnerFormats>,
    /// The columns that every write reads, which take longer to spell than to read.
    pub(super) row_columns: OnceCell<String>,
    pub(super) event_columns: OnceCell<String>,
    pub(super) beat_columns: OnceCell<String>,
    pub(super) rules: OnceCell<TableRules>,
}

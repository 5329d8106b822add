//! Walks each worker's beats a page at a time, and removes ranges of them.

use std::ops::Range;

use super::archive::Archiver;
use crate::model::*;
use crate::store::driver::value::Value;
use crate::store::read::beats::beat_row;
use crate::store::schema::columns::{BEATS, BeatCells};
use crate::store::schema::table::Table;
use crate::store::tx::Tx;

/// The heartbeats in a page. Removing this many is quick enough not to delay workers.
const PAGE_ROWS: usize = 2000;

/// A table of heartbeats that `prune` can thin, with the order in which its rows arrived.
pub struct BeatTable {
    table: Table,
    /// The expression to order by, in which the table is called `b`.
    order: String,
    /// The table and its order as a DELETE names them. A read may go through a query that converts its times.
    stored: (&'static str, String),
    /// This is `runwatch_beats`, which repeats rows of `heartbeats` with the columns that the owner's table lacks.
    pub is_copy: bool,
}

/// Where `prune` resumes as it pages through one worker's heartbeats.
pub struct BeatCursor {
    worker: Value<'static>,
    from: Option<Value<'static>>,
}

/// A page of one worker's heartbeats in order of arrival, from which `prune` chooses those to delete.
pub struct BeatPage {
    pub beats: Vec<BeatRow>,
    worker: Value<'static>,
    sort_keys: Vec<Value<'static>>,
}

impl BeatPage {
    /// Whether the row's sort key differs from the previous row's, so that a DELETE can separate the two.
    pub fn is_distinct(&self, row: usize) -> bool {
        self.sort_keys[row] != self.sort_keys[row - 1] && self.sort_keys[row] != Value::Null
    }

    /// The next page, which starts with this one's last row.
    pub fn rest(&self) -> Option<BeatCursor> {
        let last = self.sort_keys.get(PAGE_ROWS - 1).filter(|last| **last != self.sort_keys[0])?;
        Some(BeatCursor { worker: self.worker.clone(), from: Some(last.clone()) })
    }
}

impl Tx<'_> {
    /// The tables to thin. It omits a `heartbeats` that has no row order, such as a view.
    pub fn beat_tables(&self) -> Result<Vec<BeatTable>> {
        let mut tables = Vec::new();
        if let Some(table) = self.schema.beats.clone() {
            let order_of = |table: &Table| self.dialect().arrival(table, "b", "ts");
            let orders = order_of(&table).zip(order_of(&self.driver.describe(BEATS)?));
            tables.extend(orders.map(|(order, stored)| BeatTable {
                table,
                order,
                stored: (BEATS, stored),
                is_copy: false,
            }));
        }
        let (name, order) = ("runwatch_beats", "b.id".to_owned());
        let (table, stored) = (self.driver.describe(name)?, (name, order.clone()));
        tables.push(BeatTable { table, order, stored, is_copy: true });
        Ok(tables)
    }

    /// A cursor at the first heartbeat of the worker that follows `after`, or of the first worker.
    pub fn next_worker_cursor(
        &self,
        beats: &BeatTable,
        after: Option<&BeatCursor>,
    ) -> Result<Option<BeatCursor>> {
        let worker = self.next_worker(&beats.table, after.map(|cursor| &cursor.worker))?;
        Ok(worker.map(|worker| BeatCursor { worker, from: None }))
    }

    pub fn beat_page(&self, beats: &BeatTable, cursor: &BeatCursor) -> Result<BeatPage> {
        let BeatTable { table, order, .. } = beats;
        let mut params = vec![cursor.worker.borrowed()];
        params.extend(cursor.from.iter().map(Value::borrowed));
        let sql = format!(
            "SELECT {order}, {} FROM {} b WHERE b.worker_id = ?1 AND {order} {} ORDER BY {order} LIMIT {PAGE_ROWS}",
            self.beat_columns(table),
            table.relation,
            if cursor.from.is_some() { ">= ?2" } else { "IS NOT NULL" },
        );
        let keyed = |[sort_key, beat @ ..]: &[Value; BeatCells::WIDTH + 1]| {
            (sort_key.owned(), beat_row(beat))
        };
        let (sort_keys, beats) = self.driver.all(&sql, &params, keyed)?.into_iter().unzip();
        Ok(BeatPage { beats, worker: cursor.worker.clone(), sort_keys })
    }

    /// Removes a range of the page's rows, which must not include its last row.
    pub fn remove_beats(
        &self,
        beats: &BeatTable,
        page: &BeatPage,
        rows: &Range<usize>,
        archiver: Archiver,
    ) -> Result<u64> {
        let (table, order) = &beats.stored;
        let filter = format!("b.worker_id = ?1 AND {order} >= ?2 AND {order} < ?3");
        let params = [&page.worker, &page.sort_keys[rows.start], &page.sort_keys[rows.end]];
        self.driver.remove_rows(table, &filter, &params.map(Value::borrowed), archiver)
    }
}

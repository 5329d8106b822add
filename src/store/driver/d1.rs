//! The driver for Cloudflare D1, which is SQLite behind an HTTP API.
//!
//! Each statement is a request, and Cloudflare limits those. So only the first statements of a read are sent. For
//! the rest, the tables are copied into memory once, and queried there.

mod api;
mod pace;
mod replica;

use std::cell::{Cell, RefCell};
use std::collections::BTreeSet;

use self::api::Api;
use self::replica::Replica;
use super::sqlite::dialect::SqliteDialect;
use super::value::Value;
use super::{Dialect, Driver, EachRow, Intent};
use crate::model::*;
use crate::store::schema::table::{Column, Table};

/// Each response arrives whole, so a scan that may stop early fetches rows in growing pages.
const FIRST_PAGE: usize = 2048;
const LARGEST_PAGE: usize = 32_768;
/// Runs for each statement. D1 binds at most 100 parameters, and a run may need two.
const BATCH: usize = 50;
/// How many of a read's statements are sent before its tables are copied. A read of heartbeats alone needs no more.
const SENT_STATEMENTS: usize = 2;

/// The [`Driver`] for a Cloudflare D1 database. It is read-only, and has no transactions.
pub struct D1 {
    api: Api,
    replica: RefCell<Replica>,
    /// How many statements of this read have been sent.
    sent: Cell<usize>,
    clock: Clock,
}

pub fn read_only() -> Error {
    Error::new(Code::NotAdopted, "D1 is only read").hint("write through the Worker that owns it")
}

impl D1 {
    pub fn open(url: &ServerUrl, intent: Intent, clock: &Clock) -> Result<Self> {
        if intent != Intent::Read {
            return Err(read_only());
        }
        let api = Api::new(url)?;
        let replica = RefCell::new(Replica::of(&api, clock)?);
        Ok(Self { api, replica, sent: Cell::new(0), clock: clock.clone() })
    }
}

impl Driver for D1 {
    fn dialect(&self) -> &'static dyn Dialect {
        &SqliteDialect
    }

    fn begin(&self, _intent: Intent) -> Result<()> {
        self.sent.set(0);
        self.replica.borrow_mut().discard_rows()
    }

    fn commit(&self) -> Result<()> {
        Ok(())
    }

    fn rollback(&self) {}

    fn execute(&self, _sql: &str, _params: &[Value]) -> Result<u64> {
        Err(read_only())
    }

    fn query(&self, sql: &str, params: &[Value], each: EachRow) -> Result<()> {
        let may_copy = self.sent.get() >= SENT_STATEMENTS;
        if self.replica.borrow_mut().can_answer(sql, may_copy.then_some(&self.api))? {
            return self.replica.borrow().database().query(sql, params, each);
        }
        self.sent.set(self.sent.get() + 1);
        self.api.pages(sql, params, |offset| (offset * 4).clamp(FIRST_PAGE, LARGEST_PAGE), each)
    }

    fn now(&self) -> Result<Time> {
        Ok((self.clock)())
    }

    fn names(&self) -> Result<BTreeSet<String>> {
        Ok(self.replica.borrow().names.clone())
    }

    fn describe(&self, table: &str) -> Result<Table> {
        if self.replica.borrow_mut().compiles(&format!("SELECT * FROM {table}")) {
            return self.replica.borrow().database().describe(table);
        }
        let columns = self.columns_of(&format!("SELECT * FROM {table}"))?;
        let column = |name: String| Column { name: name.to_lowercase(), ..Column::default() };
        let columns = columns.into_iter().map(column).collect();
        Ok(Table { relation: table.to_owned(), columns, is_ordered: false })
    }

    fn columns_of(&self, select: &str) -> Result<Vec<String>> {
        if self.replica.borrow_mut().compiles(select) {
            return self.replica.borrow().database().columns_of(select);
        }
        Ok(self.api.ask(&format!("{select} LIMIT 0"), &[])?.columns)
    }

    /// Always false. Each indexed lookup would be a request, so one scan of the newest rows is
    /// cheaper.
    fn is_indexed(&self, _table: &str, _column: &str) -> Result<bool> {
        Ok(false)
    }

    fn batch(&self) -> usize {
        BATCH
    }
}

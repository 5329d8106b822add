//! The driver for Cloudflare D1, which is SQLite behind an HTTP API.

mod api;

use std::borrow::Cow;

use serde_json::Value as Json;

use self::api::Api;
use super::sqlite::dialect::SqliteDialect;
use super::value::Value;
use super::{Dialect, Driver, EachRow, Intent, sqlite};
use crate::model::*;
use crate::store::schema::table::Table;

/// Each response arrives whole, so a scan that may stop early fetches rows in growing pages.
const FIRST_PAGE: usize = 2048;
const LARGEST_PAGE: usize = 32_768;
/// Runs for each statement. D1 binds at most 100 parameters, and a run may need two.
const BATCH: usize = 50;

/// The [`Driver`] for a Cloudflare D1 database. It is read-only, and has no transactions.
pub struct D1 {
    api: Api,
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
        Ok(Self { api: Api::new(url)?, clock: clock.clone() })
    }
}

fn parameter(value: &Value) -> Json {
    match value {
        Value::Int(number) => (*number).into(),
        Value::Real(number) => (*number).into(),
        Value::Text(_) => value.string().into(),
        Value::Null | Value::Blob(_) => Json::Null,
    }
}

fn cell(json: &Json) -> Value<'_> {
    match json {
        Json::Null => Value::Null,
        Json::Bool(value) => Value::Int((*value).into()),
        Json::Number(number) => {
            number.as_i64().map_or(Value::Real(number.as_f64().unwrap_or_default()), Value::Int)
        }
        Json::String(text) => text.as_str().into(),
        Json::Array(bytes) => Value::Blob(Cow::Owned(
            bytes.iter().filter_map(|byte| byte.as_u64()?.try_into().ok()).collect(),
        )),
        Json::Object(_) => json.to_string().into(),
    }
}

impl Driver for D1 {
    fn dialect(&self) -> &'static dyn Dialect {
        &SqliteDialect
    }

    fn begin(&self, _intent: Intent) -> Result<()> {
        Ok(())
    }

    fn commit(&self) -> Result<()> {
        Ok(())
    }

    fn rollback(&self) {}

    fn execute(&self, _sql: &str, _params: &[Value]) -> Result<u64> {
        Err(read_only())
    }

    fn query(&self, sql: &str, params: &[Value], each: EachRow) -> Result<()> {
        let params: Vec<_> = params.iter().map(parameter).collect();
        let mut offset = 0;
        loop {
            let page = (offset * 4).clamp(FIRST_PAGE, LARGEST_PAGE);
            let paged = format!("SELECT * FROM ({sql}\n) LIMIT {page} OFFSET {offset}");
            let rows = self.api.ask(&paged, &params)?.rows;
            let stops = |row: &Vec<Json>| each(&Vec::from_iter(row.iter().map(cell))).is_break();
            if rows.iter().any(stops) || rows.len() < page {
                return Ok(());
            }
            offset += page;
        }
    }

    fn now(&self) -> Result<Time> {
        Ok((self.clock)())
    }

    fn names(&self) -> Result<Vec<String>> {
        let sql = "SELECT lower(name) FROM sqlite_master WHERE substr(name, 1, 7) != 'sqlite_' AND substr(name, 1, 4) != '_cf_'";
        (self as &dyn Driver).all(sql, &[], |[name]| name.string())
    }

    fn describe(&self, table: &str) -> Result<Table> {
        let columns = sqlite::columns(self, table)?;
        let is_ordered = match self.columns_of(&format!("SELECT rowid FROM {table}")) {
            Err(error) if error.code != Code::Unreadable => return Err(error),
            outcome => outcome.is_ok(),
        };
        Ok(Table { relation: table.to_owned(), columns, is_ordered })
    }

    fn columns_of(&self, select: &str) -> Result<Vec<String>> {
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

//! One connection: binds parameters, and reads rows as text.

use std::time::Duration;

use bytes::BytesMut;
use postgres::fallible_iterator::FallibleIterator;
use postgres::types::{Format, IsNull, ToSql, Type, to_sql_checked};
use postgres::{Client, Error, SimpleQueryMessage};

use super::other_drivers::SEARCH_PATH;
use super::settings::ConnectionSettings;
use super::{connect, record};
use crate::model::*;
use crate::store::driver::value::Value;
use crate::store::driver::{EachRow, Intent, RowsWanted};
use crate::store::sql_text;

/// Rows fetched from a cursor at a time. Most scans stop early, so batches start small and grow.
const FIRST_BATCH: usize = 64;
const LARGEST_BATCH: usize = 4096;

/// One session with a PostgreSQL server, and the state of its current transaction.
pub struct Connection {
    client: Client,
    pub intent: Intent,
    /// Whether this transaction may have changed anything.
    pub has_written: bool,
    /// The session's own time zone. Each transaction replaces it by UTC.
    pub zone: Option<ServerZone>,
    /// The search path that the URL asks for.
    search_path: Option<String>,
    /// The last cursor used. It is closed along with the next statement, to save a round trip.
    open_cursor: Option<&'static str>,
}

impl Connection {
    pub fn open(settings: &ConnectionSettings) -> Result<Self> {
        let client = connect::connect(settings)?;
        let search_path = settings.get(SEARCH_PATH).map(str::to_owned);
        Ok(Self {
            client,
            intent: Intent::Read,
            has_written: false,
            zone: None,
            search_path,
            open_cursor: None,
        })
    }

    /// Begins a transaction, and returns whether the server is a standby.
    pub fn begin(&mut self, intent: Intent) -> Result<bool, Error> {
        (self.intent, self.has_written, self.open_cursor) = (intent, false, None);
        let mut is_standby = false;
        for message in self.client.simple_query(&begin_statements(intent))? {
            let SimpleQueryMessage::Row(row) = message else { continue };
            let cells = [0, 1, 2].map(|index| row.try_get(index).ok().flatten());
            if let [Some(in_recovery), Some(name), Some(offset_ms)] = cells {
                is_standby = in_recovery == "t";
                let zone = |offset_ms| ServerZone { name: name.to_owned(), offset_ms };
                self.zone = offset_ms.parse().ok().map(zone);
            }
        }
        if let Some(path) = self.search_path.clone() {
            self.send("SELECT set_config('search_path', ?1, true)", &[path.into()])?;
        }
        Ok(is_standby)
    }

    pub fn is_true(&mut self, sql: &str) -> Result<bool, Error> {
        Ok(self.value(sql)?.as_deref() == Some("t"))
    }

    pub fn rollback(&mut self) {
        // This fails only if the connection is gone, which has ended the transaction anyway.
        let _ = self.client.batch_execute("ROLLBACK");
    }

    /// Runs SQL that contains no untrusted text, and returns the first cell of the result.
    pub fn value(&mut self, sql: &str) -> Result<Option<String>, Error> {
        Ok(self.client.simple_query(sql)?.iter().find_map(|message| match message {
            SimpleQueryMessage::Row(row) => row.try_get(0).ok().flatten().map(str::to_owned),
            _ => None,
        }))
    }

    pub fn execute(&mut self, sql: &str, params: &[Value]) -> Result<u64, Error> {
        self.has_written = true;
        // A table cannot be altered while a cursor is open on it.
        if let Some(cursor) = self.open_cursor.take() {
            self.client.batch_execute(&format!("CLOSE {cursor}"))?;
        }
        self.send(sql, params)
    }

    /// Runs a query without a cursor: one round trip, and the server may use a parallel plan.
    pub fn query_whole(
        &mut self,
        sql: &str,
        params: &[Value],
        rows: RowsWanted,
        each: EachRow,
    ) -> Result<(), Error> {
        // The client library asks for binary results, so cast each row to one text value.
        let limit = if rows == RowsWanted::First { "LIMIT 1" } else { "" };
        let sql = format!("SELECT CAST(ROW(whole.*) AS TEXT) FROM ({sql}\n) whole {limit}");
        let (sql, typed) = bind(&sql, params);
        let typed = typed.iter().map(|(text, kind)| (text, kind.clone()));
        let mut found = self.client.query_typed_raw(&sql, typed)?;
        let mut wants_more = true;
        // Read to the end, so that an error after the last row is not lost.
        while let Some(row) = found.next()? {
            wants_more = wants_more && each(&record::cells(row.try_get(0)?)).is_continue();
        }
        Ok(())
    }

    /// Runs a query through a cursor, so that `each` can stop it early.
    pub fn query(&mut self, sql: &str, params: &[Value], each: EachRow) -> Result<(), Error> {
        let (cursor, mut close) = self.declare(sql, params)?;
        let mut batch = FIRST_BATCH;
        loop {
            let fetch = format!("{}FETCH {batch} FROM {cursor}", std::mem::take(&mut close));
            let mut count = 0;
            for message in self.client.simple_query(&fetch)? {
                let SimpleQueryMessage::Row(row) = message else { continue };
                let cells = (0..row.len()).map(|index| row.try_get(index).map(Value::from));
                if each(&cells.collect::<Result<Vec<_>, _>>()?).is_break() {
                    return Ok(());
                }
                count += 1;
            }
            if count < batch {
                return Ok(());
            }
            batch = LARGEST_BATCH.min(batch * 16);
        }
    }

    pub fn columns_of(&mut self, select: &str) -> Result<Vec<String>, Error> {
        let (cursor, close) = self.declare(select, &[])?;
        let messages = self.client.simple_query(&format!("{close}FETCH 0 FROM {cursor}"))?;
        for message in messages {
            if let SimpleQueryMessage::RowDescription(columns) = message {
                return Ok(columns.iter().map(|column| column.name().to_owned()).collect());
            }
        }
        Ok(Vec::new())
    }

    /// Declares a cursor. Returns its name, and SQL that closes the previous one before the first
    /// fetch.
    fn declare(&mut self, sql: &str, params: &[Value]) -> Result<(&'static str, String), Error> {
        let cursor =
            if self.open_cursor == Some("runwatch_a") { "runwatch_b" } else { "runwatch_a" };
        self.send(&format!("DECLARE {cursor} NO SCROLL CURSOR FOR {sql}"), params)?;
        let last = self.open_cursor.replace(cursor);
        Ok((cursor, last.map(|last| format!("CLOSE {last}; ")).unwrap_or_default()))
    }

    fn send(&mut self, sql: &str, params: &[Value]) -> Result<u64, Error> {
        let (sql, typed) = bind(sql, params);
        let typed = typed.iter().map(|(text, kind)| (text as &(dyn ToSql + Sync), kind.clone()));
        self.client.execute_typed(&sql, &typed.collect::<Vec<_>>())
    }
}

fn bind<'a>(sql: &str, params: &'a [Value]) -> (String, Vec<(AsText<'a>, Type)>) {
    let (sql, used) = numbered(sql, params.len());
    // The server can infer nothing about a parameter that the statement does not mention.
    let kinds = used.into_iter().map(|is_used| if is_used { Type::UNKNOWN } else { Type::TEXT });
    (sql, params.iter().map(AsText).zip(kinds).collect())
}

/// The error type that the `postgres` crate expects when a statement's parameter cannot be encoded.
type BindError = Box<dyn std::error::Error + Sync + Send>;

/// A parameter of a PostgreSQL statement, sent in text format so that it fits whatever type the column has.
#[derive(Debug)]
struct AsText<'a>(&'a Value<'a>);

impl ToSql for AsText<'_> {
    fn to_sql(&self, _: &Type, out: &mut BytesMut) -> Result<IsNull, BindError> {
        match self.0 {
            Value::Null => return Ok(IsNull::Yes),
            Value::Text(bytes) | Value::Blob(bytes) => out.extend_from_slice(bytes),
            number => out.extend_from_slice(number.text().unwrap_or_default().as_bytes()),
        }
        Ok(IsNull::No)
    }

    fn accepts(_: &Type) -> bool {
        true
    }

    fn encode_format(&self, _: &Type) -> Format {
        Format::Text
    }

    to_sql_checked!();
}

/// Rewrites `?1` as `$1`, outside quotes and comments. Also returns which parameters are used.
fn numbered(sql: &str, count: usize) -> (String, Vec<bool>) {
    let mut used = vec![false; count];
    let sql = sql_text::substitute(sql, '?', |rest| {
        let index: usize = sql_text::word_after_mark(rest).parse().ok()?;
        *used.get_mut(index.checked_sub(1)?)? = true;
        Some((1, "$".to_owned()))
    });
    (sql, used)
}

/// How long to wait for a lock. It exceeds `WRITER_IDLE`, so a suspended writer is outlasted.
const LOCK_TIMEOUT: Duration = Duration::from_secs(8);

/// How long a write may sit idle in its transaction before the server ends it.
const WRITER_IDLE: Duration = Duration::from_secs(5);

fn begin_statements(intent: Intent) -> String {
    let (mode, first, idle, lock_timeout) = match intent {
        Intent::Read => ("REPEATABLE READ, READ ONLY", "", Duration::from_secs(60), LOCK_TIMEOUT),
        // A statement that follows a row lock must see what the lock's last holder committed.
        Intent::Write => ("READ COMMITTED", "", WRITER_IDLE, LOCK_TIMEOUT),
        // The owner's writers queue behind a waiting CREATE TRIGGER, so give up on a lock early.
        Intent::Create => (
            "READ COMMITTED",
            "SELECT pg_advisory_xact_lock(hashtextextended('runwatch init', 0));",
            Duration::from_secs(60),
            Duration::from_secs(3),
        ),
    };
    // Force synchronous commit: a commit that is acknowledged and then lost would issue a token
    // twice.
    format!(
        "BEGIN ISOLATION LEVEL {mode}; SET LOCAL idle_in_transaction_session_timeout = {}; {first} \
         SET LOCAL lock_timeout = {}; \
         SELECT pg_is_in_recovery(), current_setting('TimeZone'), CAST(extract(timezone FROM now()) * 1000 AS BIGINT); \
         SET LOCAL TimeZone = 'UTC'; SET LOCAL DateStyle = 'ISO'; \
         SET LOCAL standard_conforming_strings = on; SET LOCAL jit = off; \
         SELECT set_config('synchronous_commit', 'on', true) \
         WHERE current_setting('synchronous_commit') = 'off' AND current_setting('transaction_read_only') = 'off'",
        idle.as_millis(),
        lock_timeout.as_millis(),
    )
}

#[cfg(test)]
mod tests;

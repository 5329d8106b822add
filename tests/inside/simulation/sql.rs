//! The simulation's own connection, for the model and the plain workers.

use postgres::SimpleQueryMessage;
use rusqlite::types::ValueRef;

/// An owner's tables: with no optional column, states in lower case, and times as epoch seconds.
pub const ADOPTED: &str = "PRAGMA journal_mode = WAL; \
    CREATE TABLE agent_runs (run_id TEXT PRIMARY KEY, state TEXT NOT NULL, progress_seq INTEGER NOT NULL, progress_kind TEXT, \
      progress_at INTEGER, updated_at INTEGER NOT NULL, lease_token INTEGER NOT NULL); \
    CREATE TABLE run_progress (run_id TEXT, progress_seq INTEGER, kind TEXT, detail_json TEXT, recorded_at INTEGER); \
    CREATE TABLE heartbeats (worker_id TEXT, ts INTEGER, seq INTEGER, state TEXT)";

/// A direct connection to the simulation's database, by the kind of database.
pub enum Sql {
    Own(rusqlite::Connection),
    Adopted(rusqlite::Connection),
    Postgres(Box<std::cell::RefCell<postgres::Client>>),
}

impl Sql {
    /// The rows of a query, with each cell as text and NULL as an empty string. The simulation's names and
    /// numbers need no escaping.
    pub fn rows<const N: usize>(&self, statement: &str) -> Vec<[String; N]> {
        match self {
            Self::Own(sql) | Self::Adopted(sql) => {
                let text = |cell: ValueRef| match cell {
                    ValueRef::Integer(number) => number.to_string(),
                    ValueRef::Text(text) => String::from_utf8_lossy(text).into_owned(),
                    _ => String::new(),
                };
                let mut prepared = sql.prepare_cached(statement).unwrap();
                let rows = prepared.query_map([], |row| {
                    Ok(std::array::from_fn(|index| text(row.get_ref_unwrap(index))))
                });
                rows.unwrap().map(Result::unwrap).collect()
            }
            Self::Postgres(client) => {
                let row = |message| match message {
                    SimpleQueryMessage::Row(row) => Some(std::array::from_fn(|index| {
                        row.get(index).unwrap_or_default().to_owned()
                    })),
                    _ => None,
                };
                client
                    .borrow_mut()
                    .simple_query(statement)
                    .unwrap()
                    .into_iter()
                    .filter_map(row)
                    .collect()
            }
        }
    }

    pub fn column(&self, statement: &str) -> Vec<String> {
        self.rows(statement).into_iter().map(|[cell]| cell).collect()
    }

    pub fn run(&self, statement: &str) {
        self.rows::<0>(statement);
    }

    /// A time in the form that the public tables hold.
    pub fn time(&self, seconds: i64) -> String {
        match self {
            Self::Own(_) => format!("datetime({seconds}, 'unixepoch')"),
            Self::Adopted(_) => seconds.to_string(),
            Self::Postgres(_) => format!("to_timestamp({seconds})"),
        }
    }

    pub fn state(&self, name: &str) -> String {
        format!(
            "'{}'",
            if matches!(self, Self::Adopted(_)) { name.to_lowercase() } else { name.to_owned() }
        )
    }

    /// The triggers read the real clock. This moves what they stamped to `now`, the manual one.
    pub fn restamp(&self, now: i64) {
        for (table, column) in
            [("runwatch_runs", "token_at"), ("runwatch_runs", "state_at"), ("runwatch_audit", "at")]
        {
            self.run(&format!(
                "UPDATE {table} SET {column} = {} WHERE {column} > '2002'",
                stamp(now)
            ));
        }
    }

    pub fn tables(&self) -> Vec<String> {
        self.column(match self {
            Self::Postgres(_) => {
                "SELECT tablename FROM pg_tables WHERE schemaname = 'public' ORDER BY 1"
            }
            _ => "SELECT name FROM sqlite_master WHERE type = 'table' ORDER BY 1",
        })
    }
}

/// A time in the form that runwatch's own tables hold.
pub fn stamp(seconds: i64) -> String {
    chrono::DateTime::from_timestamp(seconds, 0).unwrap().format("'%FT%T.000Z'").to_string()
}

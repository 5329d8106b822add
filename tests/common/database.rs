//! Direct SQL access to a test's database, on either store.

use std::collections::BTreeMap;

use super::cluster::client;

/// A database that a test reads and writes without runwatch.
#[derive(Clone, Debug)]
pub struct Database {
    /// The path of a SQLite file, or a `postgres://` URL.
    pub location: String,
}

/// Each table's sorted rows as text, by table name. The entry `(schema)` holds all definitions.
pub type Contents = BTreeMap<String, Vec<String>>;

const USER_SCHEMA: &str = "!~ '^(pg_|information_schema$|test_clock$)'";

impl Database {
    pub fn at(location: impl ToString) -> Self {
        Self { location: location.to_string() }
    }

    pub fn is_postgres(&self) -> bool {
        self.location.contains("://")
    }

    #[track_caller]
    pub fn execute(&self, statements: &str) {
        if self.is_postgres() {
            client(&self.location).batch_execute(statements).unwrap();
        } else {
            self.sqlite().execute_batch(statements).unwrap();
        }
    }

    /// The one cell that `select` yields, as text.
    #[track_caller]
    pub fn value(&self, select: &str) -> String {
        let sql = format!("SELECT CAST(({select}) AS TEXT)");
        if self.is_postgres() {
            client(&self.location).query_one(&sql, &[]).unwrap().get(0)
        } else {
            self.sqlite().query_row(&sql, [], |row| row.get(0)).unwrap()
        }
    }

    /// The version of runwatch's tables in this database.
    #[track_caller]
    pub fn schema_version(&self) -> String {
        self.value("SELECT value FROM runwatch_meta WHERE name = 'schema_version'")
    }

    /// Everything in the database, so that a test can show that a command changed nothing.
    pub fn contents(&self) -> Contents {
        let mut contents =
            if self.is_postgres() { self.postgres_contents() } else { self.sqlite_contents() };
        for rows in contents.values_mut() {
            rows.sort();
        }
        contents
    }

    /// Sets the time that runwatch reads from a PostgreSQL database, by hiding the server's
    /// `clock_timestamp()` behind a function of that name. Triggers still see the real time.
    pub fn set_server_clock(&self, epoch_millis: i64) {
        let name = self.value("SELECT current_database()");
        self.execute(&format!(
            "CREATE SCHEMA IF NOT EXISTS test_clock;
             GRANT USAGE ON SCHEMA test_clock TO PUBLIC;
             CREATE OR REPLACE FUNCTION test_clock.clock_timestamp() RETURNS timestamptz
               LANGUAGE sql AS 'SELECT to_timestamp({epoch_millis} / 1000.0)';
             ALTER DATABASE {name} SET search_path = public, test_clock, pg_catalog"
        ));
    }

    fn sqlite(&self) -> rusqlite::Connection {
        rusqlite::Connection::open(&self.location).unwrap()
    }

    fn sqlite_contents(&self) -> Contents {
        let connection = self.sqlite();
        let rows = |select: &str| -> Vec<Vec<rusqlite::types::Value>> {
            let mut statement = connection.prepare(select).unwrap();
            let width = statement.column_count();
            let rows = statement.query_map([], |row| (0..width).map(|at| row.get(at)).collect());
            rows.unwrap().map(Result::unwrap).collect()
        };
        let as_text = |select: &str| rows(select).iter().map(|row| format!("{row:?}")).collect();
        let schema = as_text("SELECT name, sql FROM sqlite_master");
        let mut contents = Contents::from([("(schema)".to_owned(), schema)]);
        for row in rows("SELECT name FROM sqlite_master WHERE type = 'table'") {
            if let [rusqlite::types::Value::Text(table)] = &row[..] {
                contents.insert(table.clone(), as_text(&format!("SELECT * FROM \"{table}\"")));
            }
        }
        contents
    }

    fn postgres_contents(&self) -> Contents {
        let mut connection = client(&self.location);
        let mut column = |select: &str| -> Vec<String> {
            connection.query(select, &[]).unwrap().iter().map(|row| row.get(0)).collect()
        };
        let schema = column(&format!(
            "SELECT nspname::text FROM pg_namespace WHERE nspname {USER_SCHEMA}
             UNION ALL SELECT concat_ws(' ', attrelid::regclass, attname, atttypid::regtype)
               FROM pg_attribute JOIN pg_class c ON c.oid = attrelid
               WHERE attnum > 0 AND relnamespace::regnamespace::text {USER_SCHEMA}
             UNION ALL SELECT prosrc FROM pg_proc WHERE pronamespace::regnamespace::text {USER_SCHEMA}
             UNION ALL SELECT pg_get_triggerdef(oid) FROM pg_trigger WHERE NOT tgisinternal"
        ));
        let mut contents = Contents::from([("(schema)".to_owned(), schema)]);
        // `runwatch_commits` gets a random key from every write transaction, even an empty one.
        let tables = column(&format!(
            "SELECT format('%I.%I', schemaname, tablename) FROM pg_tables
             WHERE schemaname {USER_SCHEMA} AND tablename <> 'runwatch_commits'"
        ));
        for table in tables {
            let rows = column(&format!("SELECT whole_row::text FROM {table} whole_row"));
            contents.insert(table, rows);
        }
        contents
    }
}

/// The names of the tables that differ between two states of a database.
pub fn changed_tables<'a>(before: &'a Contents, after: &'a Contents) -> Vec<&'a str> {
    let added = after.keys().filter(|table| !before.contains_key(*table));
    let changed = before.keys().filter(|table| before.get(*table) != after.get(*table));
    changed.chain(added).map(String::as_str).collect()
}

//! The PostgreSQL driver.
//!
//! Values travel as text in both directions, and the server infers each parameter's type, so one
//! statement serves a `uuid`, an enum or a `jsonb` column alike. To work behind a connection
//! pooler, nothing outlives a transaction: no named statement, and no session setting. The one
//! exception is the advisory lock in `build_online`.

mod catalog;
mod commit;
mod connect;
mod connection;
mod dialect;
mod errors;
mod keywords;
mod migration;
mod other_drivers;
mod passfile;
mod record;
mod settings;
mod text_file;
mod tls;
mod trigger;

use std::cell::{Cell, RefCell};
use std::collections::BTreeSet;
use std::time::Duration;

use self::connection::Connection;
use self::settings::ConnectionSettings;
use super::value::Value;
use super::{Dialect, Driver, EachRow, Intent, RowsWanted, SchemaObject};
use crate::model::*;
use crate::store::schema::table::{Column, Table, TableRules};

/// The [`Driver`] for a PostgreSQL database: one connection, which is reopened if it is lost.
pub struct Postgres {
    url: ServerUrl,
    settings: ConnectionSettings,
    connection: RefCell<Connection>,
    /// The schema that each transaction puts first on its search path.
    schema: RefCell<Option<String>>,
    /// Whether this is another system's database, which has no `runwatch_commits` table.
    is_foreign: Cell<bool>,
    /// How current the server was when the last read began, if it is a standby.
    standby: Cell<Option<Standby>>,
    /// The time zone in which each transaction runs, if not UTC.
    zone: RefCell<Option<String>>,
}

impl Postgres {
    pub fn open(url: &ServerUrl) -> Result<Self> {
        let settings = ConnectionSettings::resolve(url, |name| std::env::var(name).ok())?;
        Ok(Self {
            connection: RefCell::new(Connection::open(&settings)?),
            url: url.clone(),
            settings,
            schema: RefCell::default(),
            is_foreign: Cell::new(false),
            standby: Cell::new(None),
            zone: RefCell::default(),
        })
    }

    fn with<T>(
        &self,
        act: impl FnOnce(&mut Connection) -> Result<T, postgres::Error>,
    ) -> Result<T> {
        act(&mut self.connection.borrow_mut()).map_err(|error| errors::explain(&error))
    }

    /// Fails if row-level security has no policy for this role. The table would silently read as
    /// empty.
    fn require_visible(&self, table: &str) -> Result<()> {
        let sql = "SELECT 1 WHERE row_security_active(to_regclass(?1)) AND NOT EXISTS \
                   (SELECT 1 FROM pg_policy p, unnest(p.polroles) AS granted (id) \
                    WHERE p.polrelid = to_regclass(?1) AND p.polpermissive AND p.polcmd IN ('r', '*') \
                    AND CASE WHEN id = 0 THEN true ELSE pg_has_role(id, 'USAGE') END)";
        if !self.driver().exists(sql, &[table.into()])? {
            return Ok(());
        }
        let message = format!("row-level security hides every row of {table} from this role");
        Err(Error::new(Code::Permission, message)
            .hint("give the role a SELECT policy on it, or connect as a role that has one"))
    }

    /// Puts the configured schema first on the search path, for this transaction only.
    fn enter_schema(&self) -> Result<()> {
        let sql = "SELECT set_config('search_path', concat_ws(',', quote_ident(?1), nullif(current_setting('search_path'), '')), true)";
        let Some(schema) = &*self.schema.borrow() else { return Ok(()) };
        self.driver().exists(sql, &[schema.as_str().into()]).map(drop)
    }

    fn enter_zone(&self) -> Result<()> {
        let Some(zone) = &*self.zone.borrow() else { return Ok(()) };
        let sql = "SELECT set_config('TimeZone', ?1, true)";
        self.driver().exists(sql, &[zone.as_str().into()]).map(drop)
    }

    fn driver(&self) -> &dyn Driver {
        self
    }
}

impl Driver for Postgres {
    fn dialect(&self) -> &'static dyn Dialect {
        &dialect::PostgresDialect
    }

    /// Reconnects if the connection was lost. That is safe only here, before a transaction has
    /// begun.
    fn begin(&self, intent: Intent) -> Result<()> {
        let mut connection = self.connection.borrow_mut();
        let is_standby = match connection.begin(intent) {
            Err(error) if errors::is_lost(&error) => {
                *connection = Connection::open(&self.settings)?;
                connection.begin(intent)
            }
            other => other,
        }
        .map_err(|error| {
            connection.rollback();
            errors::explain(&error)
        })?;
        drop(connection);
        let prepare = || {
            let reads_standby = is_standby && intent == Intent::Read;
            self.standby.set(reads_standby.then(|| self.with(catalog::standby)).transpose()?);
            self.enter_zone()?;
            self.enter_schema()
        };
        prepare().inspect_err(|_| self.rollback())
    }

    fn commit(&self) -> Result<()> {
        let connection = &mut *self.connection.borrow_mut();
        if !connection.has_written {
            connection.rollback();
            return Ok(());
        }
        if self.is_foreign.get() {
            commit::commit_unkeyed(connection)
        } else {
            commit::commit(connection, &self.settings)
        }
    }

    fn url_for_other_programs(&self) -> Option<String> {
        settings::for_other_programs(&self.url, &self.settings).ok()
    }

    fn standby(&self) -> Option<Standby> {
        self.standby.get()
    }

    fn server_zone(&self) -> Option<ServerZone> {
        self.connection.borrow().zone.clone().filter(|zone| zone.offset_ms != 0)
    }

    fn declared_zone(&self) -> Result<Option<ZoneReading>> {
        catalog::declared_zone(self)
    }

    fn use_zone(&self, zone: &ServerZone) {
        self.zone.replace(Some(zone.name.clone()));
    }

    fn filtered_tables(&self) -> Result<Vec<super::FilteredTable>> {
        catalog::filtered_tables(self)
    }

    fn can_read_all(&self, schema: Option<&str>, table: &str) -> Result<bool> {
        catalog::can_read_all(self, schema, table)
    }

    fn next_run_number(&self) -> Result<Option<i64>> {
        self.driver().first(catalog::NEXT_RUN_NUMBER, &[], |[number]| number.int())
    }

    fn rules_of(&self, table: &str) -> Result<TableRules> {
        catalog::rules_of(self, table)
    }

    fn outdated(&self, wanted: &[SchemaObject]) -> Result<Vec<(String, String)>> {
        catalog::outdated(self, wanted)
    }

    fn treat_as_foreign(&self) {
        self.is_foreign.set(true);
    }

    fn rollback(&self) {
        self.connection.borrow_mut().rollback();
    }

    fn execute(&self, sql: &str, params: &[Value]) -> Result<u64> {
        self.with(|connection| connection.execute(sql, params))
    }

    fn query(&self, sql: &str, params: &[Value], each: EachRow) -> Result<()> {
        self.with(|connection| connection.query(sql, params, each))
    }

    fn query_whole(
        &self,
        sql: &str,
        params: &[Value],
        rows: RowsWanted,
        each: EachRow,
    ) -> Result<()> {
        self.with(|connection| connection.query_whole(sql, params, rows, each))
    }

    fn now(&self) -> Result<Time> {
        let text = self.with(|connection| connection.value("SELECT clock_timestamp()"))?;
        text.as_deref().and_then(Time::parse_stored).ok_or_else(|| {
            Error::new(Code::Unreadable, "the server's clock cannot be read")
                .hint("check the time on its host")
        })
    }

    /// Omits an index whose build was interrupted or whose table was renamed, so that `init`
    /// rebuilds it.
    fn names(&self) -> Result<BTreeSet<String>> {
        let sql = "WITH seen AS (SELECT c.oid, c.relname FROM pg_class c JOIN pg_namespace n ON n.oid = c.relnamespace \
                     WHERE n.nspname = ANY (current_schemas(false)) AND c.relkind IN ('r', 'p', 'v', 'm', 'f', 'i', 'I')) \
                   SELECT relname FROM seen WHERE oid NOT IN (SELECT indexrelid FROM pg_index WHERE NOT indisvalid \
                     OR indrelid IN (SELECT oid FROM seen WHERE relname !~ '^(runwatch_|(agent_runs|run_progress|heartbeats)$)')) \
                   UNION ALL SELECT tgname FROM pg_trigger WHERE NOT tgisinternal AND tgrelid = to_regclass('agent_runs')";
        self.driver().all(sql, &[], |[name]| name.string()).map(BTreeSet::from_iter)
    }

    fn describe(&self, table: &str) -> Result<Table> {
        self.require_visible(table)?;
        let sql = "SELECT a.attname, format_type(a.atttypid, a.atttypmod), CAST(a.attnotnull AS INTEGER), c.relkind, \
                     (SELECT json_agg(e.enumlabel ORDER BY e.enumsortorder) FROM pg_enum e WHERE e.enumtypid = a.atttypid) \
                   FROM pg_attribute a JOIN pg_class c ON c.oid = a.attrelid \
                   WHERE c.oid = to_regclass(?1) AND a.attnum > 0 AND NOT a.attisdropped ORDER BY a.attnum";
        let mut is_ordered = false;
        let column = |[name, declared, not_null, kind, labels]: &[Value; 5]| {
            is_ordered = matches!(kind.text().as_deref(), Some("r" | "p"));
            Column {
                name: name.string(),
                declared: declared.string(),
                not_null: not_null.int() == Some(1),
                labels: labels.parsed().and_then(Result::ok).unwrap_or_default(),
                ..Column::default()
            }
        };
        let columns = self.driver().all(sql, &[table.into()], column)?;
        Ok(Table { relation: table.to_owned(), columns, is_ordered })
    }

    fn columns_of(&self, select: &str) -> Result<Vec<String>> {
        self.with(|connection| connection.columns_of(select))
    }

    fn type_of(&self, relation: &str, column: &str) -> Result<String> {
        let sql = format!("SELECT pg_typeof((SELECT m.{column} FROM {relation} m LIMIT 0))");
        Ok(self.driver().first(&sql, &[], |[name]| Some(name.string()))?.unwrap_or_default())
    }

    fn tables(&self) -> Result<Vec<(Option<String>, String)>> {
        let sql = "SELECT n.nspname, c.relname FROM pg_class c JOIN pg_namespace n ON n.oid = c.relnamespace \
                   WHERE c.relkind IN ('r', 'p', 'v') AND NOT c.relispartition AND n.nspname !~ '^(pg_|information_schema$)' \
                   ORDER BY array_position(current_schemas(false), n.nspname), 1, 2";
        self.driver().all(sql, &[], |[schema, name]| (Some(schema.string()), name.string()))
    }

    /// Checks the privilege first, since PostgreSQL treats a schema that the role may not use as
    /// empty.
    fn use_schema(&self, schema: &str) -> Result<()> {
        let sql = "SELECT CAST(has_schema_privilege(oid, 'USAGE') AS INTEGER) FROM pg_namespace WHERE nspname = ?1";
        let Some(may_use) = self.driver().first(sql, &[schema.into()], |[may]| may.int())? else {
            return Err(Error::new(Code::Missing, format!("there is no schema {schema}"))
                .hint("correct `schema` in the configuration"));
        };
        if may_use != 1 {
            let message = format!("this role may not use the schema {schema}");
            return Err(Error::new(Code::Permission, message)
                .hint("grant it USAGE on the schema, and SELECT on its tables"));
        }
        self.schema.replace(Some(schema.to_owned()));
        self.enter_schema()
    }

    fn is_indexed(&self, table: &str, column: &str) -> Result<bool> {
        let sql = "SELECT 1 FROM pg_index i JOIN pg_attribute a ON a.attrelid = i.indrelid AND a.attnum = i.indkey[0] \
                   WHERE i.indrelid = to_regclass(?1) AND a.attname = ?2 AND i.indisvalid AND i.indpred IS NULL";
        self.driver().exists(sql, &[table.into(), column.into()])
    }

    fn build_online(&self, index: &SchemaObject, table: &str) -> Result<bool> {
        let SchemaObject { name, statements, .. } = index;
        let lock = "hashtextextended('runwatch index', 0)";
        // The build runs outside a transaction, where the URL's search path does not apply. PostgreSQL
        // cannot build an index concurrently on a partitioned table.
        let sql = "SELECT CAST(relnamespace AS regnamespace) FROM pg_class WHERE oid = to_regclass(?1) AND relkind = 'r'";
        let find = || self.driver().first(sql, &[table.into()], |[schema]| Some(schema.string()));
        let Some(schema) = self.driver().within(Intent::Read, find)? else { return Ok(false) };
        let build = statements[0].replacen("INDEX", "INDEX CONCURRENTLY", 1).replacen(
            " ON ",
            &format!(" ON {schema}."),
            1,
        );
        self.with(|connection| {
            // Poll for the lock. A build waits for every open statement, so blocking would
            // deadlock.
            while !connection.is_true(&format!("SELECT pg_try_advisory_lock({lock})"))? {
                std::thread::sleep(Duration::from_millis(100));
            }
            let index = format!("{schema}.{name}");
            let is_valid =
                "SELECT 1 FROM pg_index WHERE indexrelid = to_regclass(?1) AND indisvalid";
            let is_needed = connection.execute(is_valid, &[index.as_str().into()])? == 0;
            if is_needed {
                connection.value(&format!("DROP INDEX CONCURRENTLY IF EXISTS {index}"))?;
                connection.value(&build)?;
            }
            connection.value(&format!("SELECT pg_advisory_unlock({lock})"))?;
            Ok(is_needed)
        })
    }
}

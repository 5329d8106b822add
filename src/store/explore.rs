//! Inspects the tables of a database that has no mapping yet, for `runwatch map`.

use super::connect::connect;
use super::driver::value::Value;
use super::driver::{Driver, Intent, MORE};
use super::schema::columns::{ColumnNeed, RUN_COLUMNS, RUNS};
use super::schema::{embedded, engines, template};
use super::sql_text::{listed, quoted};
use crate::model::*;

const SAMPLED_ROWS: usize = 200;
const MOST_VALUES: usize = 50;
const VALUE_CHARACTERS: usize = 60;

const SQLITE_COLUMNS: &str = "SELECT t.name, NULL, c.name, NULL, lower(c.type), \
    c.pk = 1 AND NOT EXISTS (SELECT 1 FROM pragma_table_info(t.name) WHERE pk > 1), \
    (SELECT f.\"table\" FROM pragma_foreign_key_list(t.name) f WHERE f.\"from\" = c.name) \
    FROM sqlite_master t, pragma_table_info(t.name) c \
    WHERE t.type = 'table' AND t.sql NOT LIKE 'CREATE VIRTUAL%' AND substr(t.name, 1, 7) != 'sqlite_' AND substr(t.name, 1, 4) != '_cf_' ORDER BY t.name, c.cid";
const POSTGRES_COLUMNS: &str = "SELECT t.relname, CAST(t.oid AS regclass), a.attname, quote_ident(a.attname), format_type(a.atttypid, NULL), \
    (SELECT 1 FROM pg_constraint WHERE conrelid = t.oid AND contype = 'p' AND conkey = ARRAY[a.attnum]), \
    (SELECT min(o.relname) FROM pg_constraint k JOIN pg_class o ON o.oid = k.confrelid WHERE k.conrelid = t.oid AND k.conkey = ARRAY[a.attnum]) \
    FROM pg_class t JOIN pg_namespace n ON n.oid = t.relnamespace JOIN pg_attribute a ON a.attrelid = t.oid \
    WHERE t.relkind IN ('r', 'p') AND NOT t.relispartition AND n.nspname !~ '^(pg_|information_schema$)' AND a.attnum > 0 AND NOT a.attisdropped \
    AND has_schema_privilege(n.oid, 'USAGE') AND has_table_privilege(t.oid, 'SELECT') ORDER BY t.relname, t.oid, a.attnum";

/// A read-only connection with which `runwatch map` lists a database's tables and samples them.
pub struct Explorer {
    driver: Box<dyn Driver>,
}

impl Explorer {
    pub fn open(source: &Source, clock: &Clock) -> Result<Self> {
        connect(&source.location, Intent::Read, clock).map(|driver| Self { driver })
    }

    fn read<T>(&self, body: impl FnOnce(&dyn Driver) -> Result<T>) -> Result<T> {
        self.driver.within(Intent::Read, || body(&*self.driver))
    }

    /// Whether there is an `agent_runs` table with the columns that a read needs.
    pub fn has_run_table(&self) -> Result<bool> {
        self.read(|driver| {
            Ok(driver.names()?.iter().any(|name| name == RUNS)
                && driver.describe(RUNS)?.fit(RUNS, RUN_COLUMNS, ColumnNeed::ToRead).is_ok())
        })
    }

    /// The mappings that fit, with their queries resolved: `own` if it needs no preset, or else the
    /// preset of each engine that is found.
    pub fn mappings(&self, own: &Mapping) -> Result<Vec<Mapping>> {
        self.read(|driver| {
            let stands_alone = own.stands_alone();
            let found = if stands_alone { vec![own.clone()] } else { engines::find(driver, own)? };
            let (mut found, queues) = embedded::split(driver, found)?;
            for queue in queues {
                found.extend(queue.has_other_jobs(driver)?.then_some(queue.mapping));
            }
            found.into_iter().map(|mapping| template::resolve(driver, mapping)).collect()
        })
    }

    /// Each table that can be read, with the values of a few rows.
    pub fn catalog(&self) -> Result<Vec<CatalogTable>> {
        let mut tables: Vec<CatalogTable> = Vec::new();
        let sql =
            if self.driver.dialect().is_postgres() { POSTGRES_COLUMNS } else { SQLITE_COLUMNS };
        self.read(|driver| {
            driver.all(sql, &[], |[table, table_sql, name, sql, declared, is_key, references]| {
                let identifier = |sql: &Value, name: &Value| {
                    sql.name(String::from).unwrap_or_else(|| quoted(&name.string()))
                };
                let table_sql = identifier(table_sql, table);
                if tables.last().is_none_or(|last| last.sql != table_sql) {
                    let name = table.string();
                    tables.push(CatalogTable { name, sql: table_sql, columns: Vec::new() });
                }
                let column = CatalogColumn {
                    name: name.string(),
                    sql: identifier(sql, name),
                    declared: declared.string(),
                    is_key: is_key.int() == Some(1),
                    references: references.name(String::from),
                    values: Vec::new(),
                };
                if let Some(table) = tables.last_mut() {
                    table.columns.push(column);
                }
            })
        })?;
        tables.iter_mut().try_for_each(|table| self.sample(table)).map(|()| tables)
    }

    fn sample(&self, table: &mut CatalogTable) -> Result<()> {
        let cells = listed(table.columns.iter().map(|column| truncated(&quoted(&column.name))));
        let sql = format!("SELECT {cells} FROM {} LIMIT {SAMPLED_ROWS}", table.sql);
        self.read(|driver| {
            driver.query(&sql, &[], &mut |row| {
                for (column, value) in table.columns.iter_mut().zip(row) {
                    let value = value.name(String::from).filter(|it| !column.values.contains(it));
                    column.values.extend(value.filter(|_| column.values.len() < MOST_VALUES));
                }
                MORE
            })
        })
    }

    /// A column's distinct values in the whole table, plus the unused labels of a PostgreSQL enum.
    pub fn values(&self, table: &CatalogTable, column: &CatalogColumn) -> Result<Vec<String>> {
        let (table, column) = (&table.sql, &column.sql);
        let mut sql = format!("SELECT DISTINCT {} FROM {table}", truncated(column));
        if self.driver.dialect().is_postgres() {
            sql += &format!(
                " UNION SELECT CAST(enumlabel AS TEXT) FROM pg_enum WHERE enumtypid = pg_typeof((SELECT {column} FROM {table} LIMIT 0))"
            );
        }
        sql += &format!(" ORDER BY 1 LIMIT {MOST_VALUES}");
        let values =
            self.read(|driver| driver.all(&sql, &[], |[value]| value.name(String::from)))?;
        Ok(values.into_iter().flatten().collect())
    }
}

/// SQL for the start of a column's value, as text.
fn truncated(column: &str) -> String {
    format!("substr(CAST({column} AS TEXT), 1, {VALUE_CHARACTERS})")
}

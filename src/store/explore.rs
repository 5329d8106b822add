//! Inspects the tables of a database that has no mapping yet, for `runwatch map`.

use super::connect::connect;
use super::driver::value::Value;
use super::driver::{Driver, Intent, MORE};
use super::schema::columns::{ColumnNeed, RUN_COLUMNS, RUNS};
use super::schema::{embedded, engines, mapped, states, template};
use super::sql_text::{listed, quoted};
use crate::model::*;

const SAMPLED_ROWS: usize = 200;
const MOST_VALUES: usize = 50;
const VALUE_CHARACTERS: usize = 200;

const SQLITE_COLUMNS: &str = "SELECT t.name, NULL, c.name, NULL, lower(c.type), \
    c.pk > 0, (c.pk = 1 AND NOT EXISTS (SELECT 1 FROM pragma_table_info(t.name) WHERE pk > 1)) \
    OR EXISTS (SELECT 1 FROM pragma_index_list(t.name) i WHERE i.\"unique\" AND NOT i.partial \
        AND (SELECT group_concat(coalesce(name, '')) FROM pragma_index_info(i.name)) = c.name), \
    c.\"notnull\", c.dflt_value IS NOT NULL, \
    (SELECT f.\"table\" FROM pragma_foreign_key_list(t.name) f WHERE f.\"from\" = c.name) \
    FROM sqlite_master t, pragma_table_info(t.name) c \
    WHERE t.type = 'table' AND t.sql NOT LIKE 'CREATE VIRTUAL%' AND substr(t.name, 1, 7) != 'sqlite_' AND substr(t.name, 1, 4) != '_cf_' ORDER BY t.name, c.cid";
const POSTGRES_COLUMNS: &str = "SELECT t.relname, CAST(t.oid AS regclass), a.attname, quote_ident(a.attname), format_type(a.atttypid, NULL), \
    (SELECT 1 FROM pg_constraint WHERE conrelid = t.oid AND contype = 'p' AND a.attnum = ANY (conkey)), \
    (SELECT min(1) FROM pg_index WHERE indrelid = t.oid AND indisunique AND indpred IS NULL AND indnatts = 1 AND indkey[0] = a.attnum), \
    CAST(a.attnotnull AS INTEGER), CAST(a.atthasdef AS INTEGER), \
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
            Ok(driver.names()?.contains(RUNS)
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
        let is_postgres = self.driver.dialect().is_postgres();
        let sql = if is_postgres { POSTGRES_COLUMNS } else { SQLITE_COLUMNS };
        self.read(|driver| {
            driver.all(sql, &[], |cells: &[Value; 10]| {
                let [table, table_sql, name, sql, declared, flags @ .., references] = cells;
                let [is_in_primary_key, is_unique, is_required, has_default] =
                    flags.each_ref().map(Value::is_true);
                let identifier = |sql: &Value, name: &Value| {
                    sql.name(String::from).unwrap_or_else(|| quoted(&name.string()))
                };
                let table_sql = identifier(table_sql, table);
                if tables.last().is_none_or(|last| last.sql != table_sql) {
                    let name = table.string();
                    tables.push(CatalogTable {
                        name,
                        sql: table_sql,
                        is_postgres,
                        ..CatalogTable::default()
                    });
                }
                let column = CatalogColumn {
                    name: name.string(),
                    sql: identifier(sql, name),
                    declared: declared.string(),
                    is_in_primary_key,
                    is_unique,
                    is_required,
                    has_default,
                    references: references.name(String::from),
                    ..CatalogColumn::default()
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
                table.has_rows = true;
                let cells = table.columns.iter_mut().zip(row);
                for (column, value) in cells.filter(|(it, _)| it.values.len() < MOST_VALUES) {
                    add_value(column, value);
                }
                MORE
            })
        })
    }

    /// Reads the distinct values of the column at `position` from all rows, and those that its declaration allows.
    pub fn read_states(&self, table: &mut CatalogTable, position: usize) -> Result<()> {
        let (from, column) = (&table.sql, &mut table.columns[position]);
        let texts = |sql: &str| -> Result<Vec<String>> {
            let values = self.driver.all(sql, &[], |[value]| value.name(String::from))?;
            Ok(values.into_iter().flatten().collect())
        };
        self.read(|driver| {
            let (value, name) = (truncated(&column.sql), &column.sql);
            column.values = texts(&format!("SELECT DISTINCT {value} FROM {from} ORDER BY 1 LIMIT {MOST_VALUES}"))?;
            if table.is_postgres {
                column.allowed = texts(&format!(
                    "SELECT CAST(enumlabel AS TEXT) FROM pg_enum WHERE enumtypid = pg_typeof((SELECT {name} FROM {from} LIMIT 0))"
                ))?;
            }
            if column.allowed.is_empty() {
                let known_as = if table.is_postgres { from.clone() } else { table.name.to_lowercase() };
                column.allowed = states::allowed(&driver.rules_of(&known_as)?.checks, &column.name);
            }
            Ok(())
        })
    }

    /// Adds to `table` what `survey` asks for, in one pass over its rows.
    pub fn survey(&self, table: &mut CatalogTable, Survey { ranges, ids }: &Survey) -> Result<()> {
        if ranges.is_empty() && ids.is_empty() {
            return Ok(());
        }
        let value = |at: &usize| truncated(&table.columns[*at].sql);
        let extremes =
            ranges.iter().flat_map(|at| ["min", "max"].map(|it| format!("{it}({})", value(at))));
        // PostgreSQL cannot compare every type, and SQLite's `substr` ends at a zero byte.
        let repeats = ids.iter().map(|at| {
            format!("count(*) - count(DISTINCT CAST({} AS TEXT))", table.columns[*at].sql)
        });
        let sql = format!("SELECT {} FROM {}", listed(extremes.chain(repeats)), table.sql);

        self.read(|driver| {
            driver.query(&sql, &[], &mut |row| {
                let mut cells = row.iter();
                for (at, value) in ranges.iter().flat_map(|at| [at, at]).zip(&mut cells) {
                    add_value(&mut table.columns[*at], value);
                }
                for (at, repeats) in ids.iter().zip(cells) {
                    table.columns[*at].has_nulls_or_repeats = repeats.int() != Some(0);
                }
                MORE
            })
        })
    }

    /// Checks that the database accepts the queries of `mapping`.
    pub fn try_queries(&self, mapping: &Mapping) -> Result<()> {
        self.read(|driver| mapped::schema(driver, mapping.clone()).map(drop))
    }

    /// Groups the rows of `table` by the expression `state`, and counts in each group those that meet each of `tests`.
    pub fn count_states(
        &self,
        table: &CatalogTable,
        state: &str,
        tests: &[&str],
    ) -> Result<Vec<StateCount>> {
        let counts: String =
            tests.iter().map(|test| format!(", count(CASE WHEN {test} THEN 1 END)")).collect();
        let (state, from) = (truncated(state), &table.sql);
        let sql =
            format!("SELECT {state}{counts} FROM {from} GROUP BY 1 ORDER BY 1 LIMIT {MOST_VALUES}");
        let mut found = Vec::new();
        self.read(|driver| {
            driver.query(&sql, &[], &mut |row| {
                if let [name, counts @ ..] = row {
                    let matching = counts.iter().map(Value::count).collect();
                    found.push(StateCount { name: name.string(), matching });
                }
                MORE
            })
        })?;
        Ok(found)
    }

    pub fn now(&self) -> Result<Time> {
        self.read(|driver| driver.now())
    }
}

/// Adds a value to a column's sample, unless it is NULL or already there.
fn add_value(column: &mut CatalogColumn, value: &Value) {
    let value = value.text().map(String::from).filter(|it| !column.values.contains(it));
    column.values.extend(value);
}

/// SQL for the start of a column's value, as text.
fn truncated(column: &str) -> String {
    format!("substr(CAST({column} AS TEXT), 1, {VALUE_CHARACTERS})")
}

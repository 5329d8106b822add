//! `init`: makes a run database, or adds to someone else's without altering any of it.

use super::table::{Column, Table};
use super::{BEATS, LOG, RUNS, Schema, detect, migrations};
use crate::model::{Adoption, Clock, Code, Error, Layout, Location, Movements, Result, Source};
use crate::store::driver::value::Value;
use crate::store::driver::{Addition, Driver, Intent, sqlite};
use crate::store::{Store, Tx, connect, schema};

#[derive(Clone, Copy, Debug, Default)]
pub struct InitOptions {
    pub dry_run: bool,
    /// Put the run tables in a SQLite file that holds other tables.
    pub alongside: bool,
}

const RUN_TYPES: &str = "run_id TEXT NOT NULL PRIMARY KEY, state TEXT NOT NULL, progress_seq BIGINT DEFAULT 0, \
    progress_kind TEXT, progress_at {time}, updated_at {time}, lease_token BIGINT, lease_owner TEXT, leased_at {time}, \
    queue TEXT, created_at {time}, not_before {time}, current_tool TEXT, retry_count BIGINT";
const LOG_TYPES: &str = "run_id {id} NOT NULL, progress_seq BIGINT NOT NULL, kind TEXT NOT NULL, detail_json TEXT, recorded_at {time}";
pub(in crate::store) const LOG_KEY: &str = ", PRIMARY KEY (run_id, progress_seq)";
const BEAT_TYPES: &str = "worker_id TEXT NOT NULL, ts {time}, seq BIGINT, state TEXT, incarnation TEXT, interval_s DOUBLE PRECISION";

impl Store {
    pub fn init(source: &Source, options: InitOptions, clock: &Clock) -> Result<Adoption> {
        let driver: Box<dyn Driver> = match (&source.location, options.dry_run) {
            (Location::File(path), true) if sqlite::is_blank(path) => {
                Box::new(sqlite::Sqlite::scratch(clock)?)
            }
            (_, true) => connect(source, Intent::Read, clock)?,
            (_, false) => connect(source, Intent::Create, clock)?,
        };
        let driver = &*driver;
        // The slow part of adopting a large plain database needs no write lock.
        let (plan, movements) = driver.within(Intent::Read, || {
            let plan = AdoptionPlan::make(driver, source, options)?;
            let movements =
                plan.schema.as_ref().filter(|schema| !schema.is_adopted() && !options.dry_run).map(
                    |schema| {
                        Tx { driver, schema, formats: &Default::default() }
                            .unlogged_movements(&Default::default())
                    },
                );
            Ok((plan, movements.transpose()?.unwrap_or_default()))
        })?;
        if options.dry_run || plan.additions.is_empty() {
            return Ok(plan.report());
        }
        let mut built = Vec::new();
        for addition in &plan.additions {
            if let Some(table) = addition.indexed_table().filter(|table| !plan.adds(table))
                && driver.build_online(addition, table)?
            {
                built.push(addition);
            }
        }
        let mut adoption =
            driver.within(Intent::Create, || complete(driver, source, options, &movements))?;
        adoption.added.extend(built.iter().map(|addition| addition.name.clone()));
        adoption.statements.extend(built.iter().flat_map(|addition| addition.statements.clone()));
        Ok(adoption)
    }
}

/// Under the lock: adds what is still missing, since another `init` may have got here first.
pub(in crate::store) fn complete(
    driver: &dyn Driver,
    source: &Source,
    options: InitOptions,
    movements: &Movements,
) -> Result<Adoption> {
    let plan = AdoptionPlan::make(driver, source, options)?;
    for statement in plan.additions.iter().flat_map(|addition| &addition.statements) {
        driver.execute(statement, &[])?;
    }
    let mut meta = vec![("schema_version", Value::shown(Some(migrations::CURRENT)))];
    if !plan.schema.as_ref().is_some_and(Schema::is_adopted) {
        let made: Vec<_> =
            [RUNS, LOG, BEATS].into_iter().filter(|table| plan.adds(table)).collect();
        meta.extend([
            ("adopted_at", driver.now()?.into()),
            ("made_tables", made.join(",").into()),
            ("keeps_log", Value::shown(Some(plan.adds(RUNS) || !plan.adds(LOG)))),
            ("keeps_beats", Value::shown(Some(plan.adds(RUNS) || !plan.adds(BEATS)))),
            ("movements", Value::json(&movements.iter().collect::<Vec<_>>())),
        ]);
    }
    for (name, value) in meta {
        let sql = "INSERT INTO runwatch_meta (name, value) VALUES (?1, ?2) ON CONFLICT (name) DO UPDATE SET value = excluded.value";
        driver.execute(sql, &[name.into(), value])?;
    }
    Ok(plan.report())
}

/// How `init` declares a column of a public table.
pub(in crate::store) fn declaration(table: &str, column: &str) -> Option<&'static str> {
    let types = match table {
        RUNS => RUN_TYPES,
        LOG => LOG_TYPES,
        _ => BEAT_TYPES,
    };
    types.split(", ").find_map(|whole| whole.strip_prefix(column)?.strip_prefix(' '))
}

struct AdoptionPlan {
    /// `None` where there is no `agent_runs` yet.
    schema: Option<Schema>,
    additions: Vec<Addition>,
}

impl AdoptionPlan {
    fn make(driver: &dyn Driver, source: &Source, options: InitOptions) -> Result<Self> {
        let dialect = driver.dialect();
        let names = driver.names()?;
        let has = |name: &str| names.iter().any(|known| known == name);
        let may_create =
            names.is_empty() || options.alongside || !matches!(source.location, Location::File(_));
        let schema = match detect::detect(driver, source) {
            Ok(schema)
                if schema.access.layout != Layout::Mapped && !schema.access.is_snapshot() =>
            {
                Some(schema)
            }
            Ok(schema) => {
                return Err(Error::refused(format!(
                    "a {} source is read-only, and cannot be adopted",
                    schema.access.word()
                )));
            }
            Err(error) if error.code != Code::NotARunDatabase || has(RUNS) => return Err(error),
            Err(_) if may_create => None,
            Err(error) => return Err(error.hint(
                "check --db; to put the run tables beside the ones that it has, add --alongside",
            )),
        };
        let mut additions = Vec::new();
        let mut table = |name: &str, types: &str, key: &str, needed| -> Result<Table> {
            if has(name) {
                return driver.describe(name)?.require(name, needed);
            }
            let id = schema
                .as_ref()
                .map(|schema| schema.runs.declared("run_id"))
                .filter(|id| !id.is_empty());
            let types =
                types.replace("{time}", dialect.time_type()).replace("{id}", id.unwrap_or("TEXT"));
            additions.push(Addition {
                name: name.to_owned(),
                statements: vec![format!("CREATE TABLE {name} ({types}{key})")],
            });
            Ok(declared_table(name, &types))
        };
        let runs = table(RUNS, RUN_TYPES, "", schema::RUN_COLUMNS)?;
        let log = table(LOG, LOG_TYPES, LOG_KEY, schema::LOG_COLUMNS)?;
        let beats = table(BEATS, BEAT_TYPES, "", schema::BEAT_COLUMNS)?;
        let adopted = schema.as_ref().filter(|schema| schema.is_adopted());
        additions.extend(migrations::after(
            adopted.map_or(Ok(0), |schema| migrations::version(&schema.meta))?,
            dialect,
        ));
        if has(LOG) && !driver.is_indexed(LOG, "run_id")? {
            let statement =
                format!("CREATE INDEX runwatch_progress_run ON {LOG} (run_id, progress_seq)");
            additions.push(Addition {
                name: "runwatch_progress_run".to_owned(),
                statements: vec![statement],
            });
        }
        // By name, so that `init` also restores what the owner's own migration dropped.
        additions.extend(
            dialect
                .indexes_and_triggers(&runs, &log, &beats)
                .into_iter()
                .filter(|addition| !has(&addition.name)),
        );
        Ok(Self { schema, additions })
    }

    fn adds(&self, name: &str) -> bool {
        self.additions.iter().any(|addition| addition.name == name)
    }

    fn report(&self) -> Adoption {
        Adoption {
            created: self.schema.is_none(),
            schema_version: migrations::CURRENT,
            added: self.additions.iter().map(|addition| addition.name.clone()).collect(),
            statements: self
                .additions
                .iter()
                .flat_map(|addition| addition.statements.clone())
                .collect(),
        }
    }
}

/// A table that does not exist yet, as its declaration describes it.
fn declared_table(name: &str, types: &str) -> Table {
    let columns = types.split(", ").filter_map(|declaration| {
        let (name, declared) = declaration.trim().split_once(' ')?;
        Some(Column {
            name: name.to_owned(),
            declared: declared.to_lowercase(),
            not_null: declared.contains("NOT NULL"),
            labels: Vec::new(),
        })
    });
    Table { relation: name.to_owned(), columns: columns.collect(), is_ordered: true }
}

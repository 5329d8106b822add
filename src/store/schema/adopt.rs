//! `init`: creates a run database, or adopts an existing one without altering its tables.

use super::columns::{
    BEAT_COLUMNS, BEATS, ColumnNeed, Constraint, LOG, LOG_COLUMNS, PARENT, PublicColumn,
    RUN_COLUMNS, RUNS,
};
use super::table::{Column, Table, TableRules};
use super::{
    ENDED_INDEXES, ID_COLLATION_INDEX, SEEN_LIVE_INDEX, SUBRUN_INDEX, Schema, detect, engines,
    migrations, states,
};
use crate::model::*;
use crate::store::Store;
use crate::store::connect::connect;
use crate::store::driver::value::Value;
use crate::store::driver::{Driver, Intent, SchemaObject, sqlite};
use crate::store::tx::Tx;

/// The `--dry-run` and `--alongside` flags of `init`, as passed to the code that creates the tables.
#[derive(Clone, Copy, Debug, Default)]
pub struct InitOptions {
    pub dry_run: bool,
    /// Put the run tables in a SQLite file that holds other tables.
    pub alongside: bool,
}

pub(in crate::store) const LOG_KEY: &str = ", PRIMARY KEY (run_id, progress_seq)";

impl Store {
    /// Creates or adopts the database. `movements` scans the finished runs once, so that later reads need not.
    pub fn init(
        source: &Source,
        options: InitOptions,
        clock: &Clock,
        movements: fn(&Tx) -> Result<Movements>,
    ) -> Result<Adoption> {
        let driver: Box<dyn Driver> = match (&source.location, options.dry_run) {
            (Location::File(path), true) if sqlite::is_missing_or_empty(path) => {
                Box::new(sqlite::Sqlite::scratch(clock)?)
            }
            (_, true) => connect(&source.location, Intent::Read, clock)?,
            (_, false) => connect(&source.location, Intent::Create, clock)?,
        };
        let driver = &*driver;
        // The slow part of adopting a large plain database needs no write lock.
        let (plan, movements) = driver.within(Intent::Read, || {
            let plan = AdoptionPlan::make(driver, source, options)?;
            let plain =
                plan.schema.as_ref().filter(|schema| !schema.is_adopted() && !options.dry_run);
            let moved =
                plain.map(|schema| movements(&Tx::new(driver, schema, &Default::default())));
            Ok((plan, moved.transpose()?.unwrap_or_default()))
        })?;
        if options.dry_run || plan.all().next().is_none() {
            return Ok(plan.report());
        }
        let mut built = Vec::new();
        for addition in &plan.additions {
            if let Some(table) = addition.indexed_table.filter(|table| !plan.adds(table))
                && driver.build_online(addition, table)?
            {
                built.push(addition);
            }
        }
        let mut adoption =
            driver.within(Intent::Create, || complete(driver, source, options, &movements))?;
        adoption.added.extend(built.iter().map(|index| index.name.clone()));
        adoption.statements.extend(built.iter().flat_map(|index| index.statements.clone()));
        Ok(adoption)
    }
}

/// Adds what is still missing, under the write lock. It plans again, since another `init` may have run meanwhile.
pub(in crate::store) fn complete(
    driver: &dyn Driver,
    source: &Source,
    options: InitOptions,
    movements: &Movements,
) -> Result<Adoption> {
    let plan = AdoptionPlan::make(driver, source, options)?;
    if plan.version == 0 {
        migrations::create(driver, migrations::CURRENT)?;
        migrations::key_effects_if_free(driver)?;
    } else {
        migrations::migrate(driver)?;
    }
    driver.execute_all(plan.additions.iter().flat_map(|addition| &addition.statements))?;
    let mut meta = Vec::new();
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
    meta.extend((options.alongside && plan.adds(RUNS)).then(|| (detect::ALONGSIDE, "true".into())));
    meta.into_iter().try_for_each(|(name, value)| driver.put_meta(name, value))?;
    Ok(plan.report())
}

/// The statements that `init` must run on a database to make it an up-to-date run database.
struct AdoptionPlan {
    /// `None` where there is no `agent_runs` yet.
    schema: Option<Schema>,
    /// The schema version of runwatch's tables; 0 where there are none yet.
    version: usize,
    /// What brings runwatch's tables to the current version.
    steps: Vec<SchemaObject>,
    /// The public tables, indexes and triggers that are missing or out of date.
    additions: Vec<SchemaObject>,
    refused_states: Vec<State>,
}

impl AdoptionPlan {
    fn make(driver: &dyn Driver, source: &Source, options: InitOptions) -> Result<Self> {
        let dialect = driver.dialect();
        let names = driver.names()?;

        let may_create =
            names.is_empty() || options.alongside || !matches!(source.location, Location::File(_));
        if !names.contains(RUNS) {
            refuse_engines(driver, source, options)?;
        }
        let detected =
            if names.contains(RUNS) || source.mapping.as_ref().is_some_and(|it| it.has_base()) {
                detect::detect(driver, source, Intent::Create)
            } else {
                let message = format!("not a run database: it has no {RUNS} table");
                Err(Error::new(Code::NotARunDatabase, message))
            };
        let schema = match detected {
            Ok(schema) if !schema.is_mapped() && !schema.capabilities.is_snapshot() => Some(schema),
            Ok(Schema { capabilities, .. }) => {
                let message =
                    format!("a {} source is read-only, and cannot be adopted", capabilities.writes);
                return Err(Error::refused(message).hint(if capabilities.is_snapshot() {
                    "point --db at the live database, or load the snapshot into a new one with `init --from`"
                } else {
                    "it needs no init; read it with `runwatch stalled`"
                }));
            }
            Err(error) if error.code != Code::NotARunDatabase || names.contains(RUNS) => return Err(error),
            Err(_) if may_create => None,
            Err(error) => return Err(error.hint(
                "check --db; `runwatch map` drafts a mapping for tables of your own, and --alongside puts new run tables beside them",
            )),
        };
        let mut additions = Vec::new();
        let id = schema.as_ref().map(|schema| schema.runs.declared("run_id"));
        let id = id.filter(|id| !id.is_empty()).unwrap_or("TEXT");
        let mut table = |name: &str, columns: &[PublicColumn], key: &str| {
            if names.contains(name) {
                return driver.describe(name)?.fit(name, columns, ColumnNeed::ToWrite);
            }
            let (table, declared) = new_table(name, columns, dialect.fixed().time_type, id);
            additions
                .push(SchemaObject::new(name, [format!("CREATE TABLE {name} ({declared}{key})")]));
            Ok(table)
        };
        let runs = table(RUNS, RUN_COLUMNS, "")?;
        let log = table(LOG, LOG_COLUMNS, LOG_KEY)?;
        let beats = table(BEATS, BEAT_COLUMNS, "")?;
        let version = if names.contains("runwatch_meta") {
            migrations::stored_version(driver, "")?
        } else {
            0
        };
        if names.contains(LOG) && !driver.is_indexed(LOG, "run_id")? {
            let keys = "(run_id, progress_seq)";
            additions.push(SchemaObject::index("runwatch_progress_run", LOG, keys));
        }
        // These are checked by name, so that `init` also restores any that the owner's own migration dropped.
        let rules =
            if names.contains(RUNS) { driver.rules_of(RUNS)? } else { TableRules::default() };
        let mut wanted = dialect.indexes_and_triggers(&runs, &log, &beats);
        wanted.extend(dialect.queue_index());
        for (column, name) in ENDED_INDEXES.into_iter().filter(|(column, _)| runs.has(column)) {
            let keys = dialect.ended_index_keys(&runs, column);
            let index = |keys| format!("({keys}) WHERE {}", dialect.has_ended(&runs, ""));
            wanted.extend(keys.map(|keys| SchemaObject::index(name, RUNS, &index(keys))));
        }
        if let Some(key) = dialect.parent_key(&runs).filter(|_| runs.has(PARENT)) {
            let keys = format!("({key}) WHERE {PARENT} IS NOT NULL");
            wanted.push(SchemaObject::index(SUBRUN_INDEX, RUNS, &keys));
        }
        let was_live = format!("(run_id) WHERE {}", dialect.fixed().was_live);
        wanted.push(SchemaObject::index(SEEN_LIVE_INDEX, "runwatch_runs", &was_live));
        if let Some(keys) = rules.id_key.as_ref().map(|key| format!("(({key}))")) {
            wanted.push(SchemaObject::index(ID_COLLATION_INDEX, "runwatch_runs", &keys));
        }
        let (outdated, new_tables) =
            (driver.outdated(&[wanted.as_slice(), &additions].concat())?, additions.len());
        additions.append(&mut wanted);
        let renewed = additions.into_iter().zip(0..).filter_map(|(addition, index)| {
            let own = outdated.iter().filter(|(name, _)| *name == addition.name);
            let drops: Vec<_> = own.map(|(_, drop)| drop.clone()).collect();
            if drops.is_empty() {
                (index < new_tables || !names.contains(&addition.name)).then_some(addition)
            } else {
                Some(SchemaObject::new(&addition.name, [drops, addition.statements].concat()))
            }
        });
        Ok(Self {
            schema,
            version,
            steps: migrations::steps(version, migrations::CURRENT, dialect),
            additions: renewed.collect(),
            refused_states: states::refused(&runs, &rules),
        })
    }

    fn all(&self) -> impl Iterator<Item = &SchemaObject> {
        self.steps.iter().chain(&self.additions)
    }

    fn adds(&self, name: &str) -> bool {
        self.all().any(|addition| addition.name == name)
    }

    fn report(&self) -> Adoption {
        let mut seen = std::collections::HashSet::new();
        let names = self.all().map(|it| &it.name).filter(|name| seen.insert(*name));
        Adoption {
            created: self.schema.is_none(),
            refused_states: self.refused_states.clone(),
            schema_version: migrations::CURRENT,
            migrated_from: Some(self.version)
                .filter(|version| (1..migrations::CURRENT).contains(version)),
            added: names.cloned().collect(),
            statements: self.all().flat_map(|addition| addition.statements.clone()).collect(),
        }
    }
}

/// Refuses a database that holds an engine, since new, empty run tables would be read in the engine's place.
fn refuse_engines(driver: &dyn Driver, source: &Source, options: InitOptions) -> Result<()> {
    let found = engines::find(driver, &Mapping::default())?;
    let is_apart = engines::on_path(driver, &found)?.is_empty();
    if found.is_empty() || (is_apart && options.alongside) {
        return Ok(());
    }
    let held = engines::names(&found);
    let mut hint = format!("read it with `{}`", source.aim(CommandLine::new("stalled")));
    if is_apart {
        hint += "; for run tables of your own outside its schema, add --alongside";
    }
    Err(Error::refused(format!("the database holds {held}, which runwatch reads without init"))
        .hint(hint))
}

/// A table that does not exist yet, and the declarations of its columns.
fn new_table(name: &str, columns: &[PublicColumn], time: &str, id: &str) -> (Table, String) {
    let (mut table, mut declarations) =
        (Table { relation: name.to_owned(), columns: Vec::new(), is_ordered: true }, Vec::new());
    for column in columns.iter().filter(|column| column.need != ColumnNeed::OfMapping) {
        let declared = column.column_type.declared(time, id);
        declarations.push(format!("{} {declared}{}", column.name, column.constraint));
        table.columns.push(Column {
            name: column.name.to_owned(),
            declared: declared.to_lowercase(),
            not_null: matches!(column.constraint, Constraint::NotNull | Constraint::Key),
            ..Column::default()
        });
    }
    (table, declarations.join(", "))
}

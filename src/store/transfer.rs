//! Copies a run database into an empty one, which may be of another kind. The copy has the same columns, so a value
//! that was in a stand-in column stays in one.

use std::path::Path;

use super::Store;
use super::connect::connect;
use super::driver::value::Value;
use super::driver::{Driver, Intent, MORE, more_while, sqlite};
use super::schema::adopt::{self, InitOptions};
use super::schema::columns::{
    BEATS, ChangeCells, ColumnNeed, ColumnType, Constraint, LOG, PUBLIC, PublicColumn, RUNS,
};
use super::schema::table::{Column, Table};
use super::schema::{
    COPIED_CHANGES, COPIED_MAPPING, COPIED_SCHEDULES, COPIED_SERVICES, Schema, detect, migrations,
};
use super::sql_text::{listed, marks, quoted};
use super::tx::Tx;
use crate::model::*;

/// The row of `runwatch_meta` that holds [`Tx::token_floor`].
const TOKEN_FLOOR: &str = "token_floor";
/// Bounds on one INSERT.
const BATCH_CELLS: usize = 4000;
const BATCH_BYTES: usize = 4 << 20;

/// Whether a run database is copied for `snapshot` or for `init --from`, which decides if its tables get constraints.
#[derive(Clone, Copy, PartialEq)]
enum CopyPurpose {
    /// A snapshot, which keeps whatever the source holds, valid or not.
    Snapshot,
    /// A database that will be written to, so its keys and types are enforced.
    Live,
}

impl Store {
    /// Writes a new SQLite file at `path` from one snapshot of this database.
    pub(super) fn export_to_sqlite(&self, path: &Path, clock: &Clock) -> Result<()> {
        let target = Source { location: Location::File(path.into()), ..Source::at("") };
        let file = &sqlite::Sqlite::open(path, Intent::Create, clock)?;
        file.driver().within(Intent::Create, || {
            self.read(|tx| {
                tx.copy_to(file, CopyPurpose::Snapshot)?;
                let hidden = tx.filtered_tables()?;
                if hidden.is_empty() || tx.policies(&[], None)?.base().trust_row_security {
                    return Ok(());
                }
                let tables = hidden.join(", ");
                let message = format!("row security may hide rows of {tables} from the copy");
                Err(Error::new(Code::Permission, message)
                    .hint("connect as a role that sees every row"))
            })?;
            if self.database.schema.is_adopted() {
                adopt::complete(file, &target, InitOptions::default(), &Default::default())?;
            }
            Ok(())
        })?;
        file.make_single_file()
    }

    /// Makes `target` a run database that holds all that this one does, or leaves it untouched.
    /// `finish` works on the loaded database in the same transaction, before any worker can see it.
    pub fn load_into(
        &self,
        target: &Source,
        clock: &Clock,
        movements: fn(&Tx) -> Result<Movements>,
        finish: impl FnOnce(&Store, &Tx) -> Result<()>,
    ) -> Result<Adoption> {
        if self.capabilities().is_run_by_engine {
            return Err(Error::refused(format!("{} is a mapped source", self.source.name))
                .hint("only a database with an agent_runs table can be loaded"));
        }
        // On an error the connection is dropped, which rolls the transaction back.
        let driver = connect(&target.location, Intent::Create, clock)?;
        driver.begin(Intent::Create)?;
        // The inner error is about the target, so it must bypass `read`, which would add the source's name.
        let movements = self.read(|tx| {
            Ok(tx.copy_to(&*driver, CopyPurpose::Live).and_then(|()| movements(tx)))
        })??;
        let adoption = adopt::complete(&*driver, target, InitOptions::default(), &movements)?;
        let schema = detect::detect(&*driver, target, Intent::Write)?;
        let loaded = Self::with_schema(target, driver, schema, Intent::Write);
        finish(&loaded, &Tx::on(&loaded.database))?;
        loaded.database.driver.commit().map(|()| Adoption {
            created: true,
            migrated_from: None,
            ..adoption
        })
    }
}

impl Tx<'_> {
    /// New runs start above this token. The database that this one was loaded from may have had runs of the same ids.
    pub fn token_floor(&self) -> Token {
        self.schema.meta.get(TOKEN_FLOOR).and_then(|text| text.parse().ok()).unwrap_or_default()
    }

    pub fn raise_token_floor(&self, gap: i64) -> Result<()> {
        let floor = self.token_floor().0.saturating_add(gap);
        self.driver.put_meta(TOKEN_FLOOR, floor.to_string().into())
    }

    fn copy_to(&self, target: &dyn Driver, purpose: CopyPurpose) -> Result<()> {
        let is_taken = |name: &String| [RUNS, LOG, BEATS, "runwatch_meta"].contains(&name.as_str());
        if let Some(name) = target.names()?.into_iter().find(is_taken) {
            return Err(Error::refused(format!("the database is not empty: it has {name}"))
                .hint("load into a new database; nothing was changed"));
        }
        for (table, public) in self.schema.public().into_iter().zip(PUBLIC) {
            table.map_or(Ok(()), |table| self.copy_public(target, table, public, purpose))?;
        }
        if self.schema.is_mapped() {
            let Mapping { preset, title, deletes_finished, ignore_paths, policy, .. } =
                self.schema.mapping.clone();
            let rest = Mapping {
                preset,
                title,
                deletes_finished,
                ignore_paths,
                policy,
                ..Mapping::default()
            };
            store_mapping(target, &rest)?;
            let Schema { schedules, services, .. } = self.schema;
            for (name, query) in [(COPIED_SCHEDULES, schedules), (COPIED_SERVICES, services)] {
                query.iter().try_for_each(|query| self.copy_result(query, target, name))?;
            }
            self.copy_changes(target)?;
        }
        if !self.schema.is_adopted() {
            return Ok(());
        }
        // The copy starts at the source's version, and is migrated once it is whole.
        migrations::create(target, migrations::stored_version(self.driver, "")?)?;
        if self.schema.meta.contains_key(migrations::IS_LEDGER) {
            migrations::key_effects_by_source(target, "")?;
        }
        target.execute("DELETE FROM runwatch_meta", &[])?;
        let created = target.names()?;
        for name in migrations::TABLES.iter().filter(|name| created.contains(**name)) {
            let table = self.driver.describe(name)?;
            let names = table.quoted_names();
            let select = format!("SELECT {names} FROM {name}");
            self.copy_rows(&select, target, name, &names, |_, cell| cell.owned())?;
            if let Some(sql) = target.dialect().resume_serial(name).filter(|_| table.has("id")) {
                target.exists(&sql, &[])?;
            }
        }
        Ok(())
    }

    fn copy_public(
        &self,
        target: &dyn Driver,
        table: &Table,
        (name, public, time): (&str, &[PublicColumn], &str),
        purpose: CopyPurpose,
    ) -> Result<()> {
        let (is_mapped, mut table) = (self.schema.is_mapped(), table.clone());
        // SQLite takes the order of the rows for the order in which they arrived.
        let order =
            self.dialect().arrival(&table, "t", time).map(|order| format!("ORDER BY {order}"));
        // In the copy, a stand-in would pass for the time at which a run ended.
        table.columns.retain(|column| !column.is_stand_in_time);

        let types: Vec<_> =
            table.columns.iter().map(|column| declaration(public, column)).collect();
        let time_type = target.dialect().fixed().time_type;
        let declared =
            listed(table.columns.iter().zip(&types).map(|(column, (column_type, rule))| {
                let rule = if purpose == CopyPurpose::Live { *rule } else { Constraint::Null };
                format!(
                    "{} {}{rule}",
                    quoted(&column.name),
                    column_type.declared(time_type, "TEXT")
                )
            }));

        let key = if (name, purpose) == (LOG, CopyPurpose::Live) { adopt::LOG_KEY } else { "" };
        target.execute(&format!("CREATE TABLE {name} ({declared}{key})"), &[])?;
        let cells =
            listed(table.columns.iter().map(|column| format!("t.{}", quoted(&column.name))));
        let select =
            format!("SELECT {cells} FROM {} t {}", table.relation, order.unwrap_or_default());
        let names = table.quoted_names();
        self.copy_rows(&select, target, name, &names, |index, cell| {
            let is_state = is_mapped && name == RUNS && table.columns[index].name == "state";
            match (types[index].0 == ColumnType::Time).then(|| cell.stamp()) {
                Some(stamp) if stamp.invalid().is_none() => stamp.valid().into(),
                _ if is_state => self.schema.state(cell).text().into(),
                _ => cell.owned(),
            }
        })?;
        let index = match name {
            _ if purpose == CopyPurpose::Live => return Ok(()),
            RUNS => "run_id",
            LOG => "run_id, progress_seq",
            _ => "worker_id",
        };
        target.execute_all([format!("CREATE INDEX runwatch_copied_{name} ON {name} ({index})")])
    }

    /// Copies the rows of a mapping's query into a new SQLite table.
    fn copy_result(&self, query: &Table, target: &dyn Driver, name: &str) -> Result<()> {
        let names = query.quoted_names();
        target.execute(&format!("CREATE TABLE {name} ({names})"), &[])?;
        let select = format!("SELECT {names} FROM {} t", query.relation);
        self.copy_rows(&select, target, name, &names, |_, cell| cell.owned())
    }

    /// Copies the rows of `changes` with runwatch's names for states, since the copy has no `states` table.
    fn copy_changes(&self, target: &dyn Driver) -> Result<()> {
        let Some((changes, _)) = self.changes_query()? else { return Ok(()) };
        let names = ChangeCells::NAMES.join(", ");
        let declared = names.replacen("run_id", "run_id TEXT", 1);
        target.execute(&format!("CREATE TABLE {COPIED_CHANGES} ({declared})"), &[])?;
        let cells = ChangeCells::select(|name| match name {
            "event" if !changes.has(name) => "c.state".to_owned(),
            _ => changes.select("c", name),
        });
        let select = format!("SELECT {cells} FROM {} c", changes.relation);
        self.copy_rows(&select, target, COPIED_CHANGES, &names, |index, cell| {
            match ChangeCells::NAMES[index] {
                "state" => self.schema.state(cell).text().into(),
                _ => cell.owned(),
            }
        })?;
        target.execute_all([format!(
            "CREATE INDEX runwatch_copied_changes ON {COPIED_CHANGES} (run_id)"
        )])
    }

    fn copy_rows(
        &self,
        select: &str,
        target: &dyn Driver,
        table: &str,
        names: &str,
        convert: impl Fn(usize, &Value) -> Value<'static>,
    ) -> Result<()> {
        let flush = |rows: &mut Vec<String>, cells: &mut Vec<Value>| {
            let sql = format!("INSERT INTO {table} ({names}) VALUES {}", listed(rows.drain(..)));
            let inserted = target.execute(&sql, &std::mem::take(cells));
            inserted.map(drop).map_err(|error| match error.code {
                Code::Refused => {
                    Error::refused(format!("a row of {table} cannot be loaded: {error}"))
                        .hint("correct or delete it in the source; nothing was loaded")
                }
                _ => error,
            })
        };
        let (mut rows, mut cells, mut bytes, mut outcome) = (Vec::new(), Vec::new(), 0, Ok(()));
        self.driver.query(select, &[], &mut |row| {
            rows.push(format!("({})", marks(cells.len() + 1, row.len())));
            cells.extend(row.iter().enumerate().map(|(index, cell)| convert(index, cell)));
            bytes += row.iter().filter_map(Value::text).map(|text| text.len()).sum::<usize>();
            if cells.len() < BATCH_CELLS && bytes < BATCH_BYTES {
                return MORE;
            }
            (outcome, bytes) = (flush(&mut rows, &mut cells), 0);
            more_while(outcome.is_ok())
        })?;
        outcome?;
        if rows.is_empty() { Ok(()) } else { flush(&mut rows, &mut cells) }
    }
}

pub fn store_mapping(copy: &dyn Driver, mapping: &Mapping) -> Result<()> {
    copy.execute(&format!("CREATE TABLE {COPIED_MAPPING} (mapping TEXT NOT NULL)"), &[])?;
    copy.execute(&format!("INSERT INTO {COPIED_MAPPING} VALUES (?1)"), &[Value::json(mapping)])
        .map(drop)
}

/// The type and constraint of a copied column: as `init` declares it, or else by its type in the source.
fn declaration(public: &[PublicColumn], column: &Column) -> (ColumnType, Constraint) {
    let by_kind = match column.base_type() {
        "int" | "integer" | "bigint" | "smallint" => ColumnType::Integer,
        "real" | "double" | "float" => ColumnType::Real,
        _ => ColumnType::Text,
    };
    let known = public
        .iter()
        .find(|known| known.name == column.name && known.need != ColumnNeed::OfMapping);
    known.map_or((by_kind, Constraint::Null), |known| (known.column_type, known.constraint))
}

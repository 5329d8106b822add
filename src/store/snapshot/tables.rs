//! Copies a SQLite database without the tables that runwatch does not read, such as an application's users.

use std::os::unix::ffi::OsStrExt;
use std::path::Path;

use crate::model::*;
use crate::store::Store;
use crate::store::driver::sqlite::Sqlite;
use crate::store::driver::value::Value;
use crate::store::driver::{Driver, Intent};
use crate::store::schema::{COPIED_MAPPING, SNAPSHOT, Schema, engines, mapped};
use crate::store::sql_text::quoted;

/// SQLite's own tables that say something about other tables, each with the column that names those.
const BOOKKEEPING: [(&str, &str); 3] =
    [("sqlite_sequence", "name"), ("sqlite_stat1", "tbl"), ("sqlite_stat4", "tbl")];

/// A table or view of a SQLite database, which `snapshot` keeps in its copy only if runwatch needs it.
struct Relation {
    name: String,
    is_view: bool,
    /// The statement that creates it.
    sql: String,
}

impl Store {
    pub(super) fn copy_tables_that_are_read(&self, path: &Path, clock: &Clock) -> Result<()> {
        // Only a copy of the whole file is consistent without a lock, and keeps indexes and row order.
        let whole = companion(path, ".whole");
        vacuum_into(&*self.database.driver, &whole)?;
        let open = || Sqlite::open(&whole, Intent::Write, clock);
        let unread = unread_relations(&open()?, &self.database.schema, clock)?;
        if unread.is_empty() {
            return std::fs::rename(&whole, path)
                .map_err(|error| Error::new(Code::Unavailable, error.to_string()));
        }
        remove_from_schema(&open()?, &unread)?;
        // This copies only what the schema still names, so no page of the other tables is left.
        vacuum_into(&open()?, path)
    }
}

fn vacuum_into(database: &dyn Driver, path: &Path) -> Result<()> {
    database.execute("VACUUM INTO ?1", &[Value::Text(path.as_os_str().as_bytes().into())]).map(drop)
}

/// Unlike DROP, this takes no time for a large table, and needs no extension for a virtual one.
fn remove_from_schema(copy: &dyn Driver, names: &[String]) -> Result<()> {
    let names = [Value::json(&names)];
    let delete = |table: &str, column: &str| {
        let chosen = format!("{column} COLLATE NOCASE IN (SELECT value FROM json_each(?1))");
        copy.execute(&format!("DELETE FROM {table} WHERE {chosen}"), &names).map(drop)
    };
    for (table, column) in BOOKKEEPING {
        if copy.exists("SELECT 1 FROM sqlite_master WHERE name = ?1", &[table.into()])? {
            delete(table, column)?;
        }
    }
    copy.execute("PRAGMA writable_schema = ON", &[])?;
    delete("sqlite_master", "tbl_name")
}

/// A query may reach a table through views, so SQLite itself is asked. In an empty database with the same
/// schema, each relation is dropped, and put back if a query then no longer compiles.
fn unread_relations(copy: &dyn Driver, schema: &Schema, clock: &Clock) -> Result<Vec<String>> {
    // Virtual tables have no root page, so they come before the tables that store their rows.
    let sql = "SELECT name, type, sql FROM sqlite_master \
               WHERE type IN ('table', 'view') AND substr(name, 1, 7) <> 'sqlite_' ORDER BY rootpage";
    let relations = copy.all(sql, &[], |[name, kind, sql]| Relation {
        name: name.string(),
        is_view: kind.string() == "view",
        sql: sql.string(),
    })?;
    let indexes = "SELECT sql FROM sqlite_master WHERE type = 'index' AND sql IS NOT NULL";
    let indexes = copy.all(indexes, &[], |[sql]| sql.string())?;
    let trial: &dyn Driver = &Sqlite::scratch(clock)?;
    // A DROP would otherwise follow foreign keys, and fail where one names a table that is missing.
    trial.execute("PRAGMA foreign_keys = OFF", &[])?;
    for statement in relations.iter().map(|relation| &relation.sql).chain(&indexes) {
        // It fails for a virtual table's own storage, which exists by then, and for a missing extension.
        let _ = trial.execute(statement, &[]);
    }
    let mut queries = queries(schema);
    queries.retain(|query| copy.columns_of(query).is_ok());
    // Otherwise every relation would seem to be needed.
    queries.iter().try_for_each(|query| trial.columns_of(query).map(drop))?;
    let is_needed = |Relation { name, is_view, .. }: &Relation| -> Result<bool> {
        let kind = if *is_view { "VIEW" } else { "TABLE" };
        trial.execute("BEGIN", &[])?;
        trial.execute(&format!("DROP {kind} IF EXISTS {}", quoted(name)), &[])?;
        let is_needed = queries.iter().any(|query| trial.columns_of(query).is_err());
        trial.execute("ROLLBACK", &[]).map(|_| is_needed)
    };
    let (mut unread, mut virtual_tables) = (Vec::new(), Vec::new());
    for relation in &relations {
        let name = relation.name.to_lowercase();
        let is_shadow = "SELECT 1 FROM pragma_table_list(?1) WHERE type = 'shadow'";
        let is_storage = virtual_tables.iter().any(|prefix| name.starts_with(prefix))
            && copy.exists(is_shadow, &[name.as_str().into()])?;
        if !is_storage && !is_read_by_name(&name, schema) && !is_needed(relation)? {
            unread.push(relation.name.clone());
        } else if relation.sql.starts_with("CREATE VIRTUAL") {
            virtual_tables.push(format!("{name}_"));
        }
    }
    Ok(unread)
}

fn queries(schema: &Schema) -> Vec<String> {
    let tables = schema.public().into_iter().flatten();
    let whole = tables.map(|table| format!("SELECT * FROM {} t", table.relation));
    let mut mapping = schema.mapping.clone();
    let own = mapping.queries().into_iter().filter_map(|it| mapped::bare(it).map(str::to_owned));
    whole.chain(own).collect()
}

/// runwatch's own tables, and those by which a preset is recognised.
fn is_read_by_name(name: &str, schema: &Schema) -> bool {
    let mut of_preset =
        schema.mapping.tables.iter().flat_map(|needed| engines::table_names(needed));
    [SNAPSHOT, COPIED_MAPPING].contains(&name)
        || (schema.is_adopted() && name.starts_with("runwatch_"))
        || of_preset.any(|table| table == name)
}

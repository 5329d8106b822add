//! A copy in memory of a D1 database's schema, and of the rows of those tables that a read uses.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use super::api::Api;
use crate::model::*;
use crate::store::driver::sqlite::Sqlite;
use crate::store::driver::value::Value;
use crate::store::driver::{Driver, MORE, more_while};
use crate::store::sql_text::{listed, marks, quoted};

/// About how much one request fetches.
const PAGE_BYTES: usize = 12 << 20;
/// The most that one read copies. A statement on a table that does not fit is sent to D1.
const MOST_BYTES: usize = 5 * PAGE_BYTES;
/// How many rows of a table are measured. Even the narrowest rows would not fit if there were more.
const MOST_ROWS: usize = MOST_BYTES / CELL_BYTES / 2;
/// What a cell adds to an answer beyond its content.
const CELL_BYTES: usize = 8;
/// D1 joins at most five SELECTs with UNION.
const TABLES_PER_REQUEST: usize = 5;

/// What the replica holds of one table during a read.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Contents {
    /// No statement has named the table.
    Unused,
    NotCopied,
    Copied,
    /// Statements on the table are sent to D1, since it is too large or could not be copied.
    Remote,
}

/// An SQLite database in memory with the schema of a D1 database. It answers the statements whose tables it has copied.
pub struct Replica {
    database: Sqlite,
    /// The names of all tables, views, indexes and triggers, in lower case.
    pub names: BTreeSet<String>,
    tables: BTreeMap<String, Contents>,
    /// The tables of each statement of this read, since most are run many times. `None` if it does not compile here.
    statements: HashMap<String, Option<BTreeSet<String>>>,
    copied_bytes: usize,
}

/// A table that is about to be copied.
struct Measured {
    name: String,
    columns: Vec<String>,
    rows: usize,
    bytes: usize,
}

impl Replica {
    pub fn of(api: &Api, clock: &Clock) -> Result<Self> {
        let sql = "SELECT lower(name), type, sql FROM sqlite_master \
                   WHERE substr(name, 1, 7) != 'sqlite_' AND substr(name, 1, 4) != '_cf_' ORDER BY type != 'table'";
        let database = Sqlite::scratch(clock)?;
        // The tables are copied in any order, and some not at all.
        database.execute("PRAGMA foreign_keys = OFF", &[])?;
        database.execute("PRAGMA ignore_check_constraints = ON", &[])?;
        let (mut names, mut tables) = (BTreeSet::new(), BTreeMap::new());
        for row in api.ask(sql, &[])?.rows {
            let [name, kind, create] =
                [0, 1, 2].map(|at| row.get(at).and_then(|it| it.as_str()).unwrap_or_default());
            names.insert(name.to_owned());
            // A statement that names a table which is left out does not compile here, and is sent to D1.
            let is_wanted = kind != "trigger" && !create.starts_with("CREATE VIRTUAL");
            if is_wanted && database.execute(create, &[]).is_ok() && kind == "table" {
                tables.insert(name.to_owned(), Contents::Unused);
            }
        }
        Ok(Self { database, names, tables, statements: HashMap::new(), copied_bytes: 0 })
    }

    pub fn database(&self) -> &dyn Driver {
        &self.database
    }

    /// Whether `sql` compiles here. Its tables are then among those that are copied together.
    pub fn compiles(&mut self, sql: &str) -> bool {
        self.tables_of(sql).is_some()
    }

    fn tables_of(&mut self, sql: &str) -> Option<BTreeSet<String>> {
        if !self.statements.contains_key(sql) {
            self.statements.insert(sql.to_owned(), self.tables_opened_by(sql).ok());
        }
        let mut names = self.statements[sql].clone()?;
        names.retain(|name| self.tables.contains_key(name));
        for (_, contents) in self
            .tables
            .iter_mut()
            .filter(|(name, it)| names.contains(*name) && **it == Contents::Unused)
        {
            *contents = Contents::NotCopied;
        }
        Some(names)
    }

    /// Asks for the compiled statement, since SQLite's authorizer does not report a table that is only joined by USING.
    fn tables_opened_by(&self, sql: &str) -> Result<BTreeSet<String>> {
        let opened = |[_, opcode, _, root_page, ..]: &[Value; 8]| {
            root_page
                .int()
                .filter(|_| matches!(opcode.text().as_deref(), Some("OpenRead" | "ReopenIdx")))
        };
        let mut root_pages = Vec::new();
        self.database().scan(&format!("EXPLAIN {sql}"), &[], |row| {
            root_pages.extend(opened(row));
            MORE
        })?;
        let owners = "SELECT lower(tbl_name) FROM sqlite_master WHERE rootpage IN (SELECT value FROM json_each(?1))";
        let names =
            self.database().all(owners, &[Value::json(&root_pages)], |[name]| name.string())?;
        Ok(names.into_iter().collect())
    }

    /// Whether all the rows that `sql` reads are here. With `api`, they are first copied if they fit.
    pub fn can_answer(&mut self, sql: &str, api: Option<&Api>) -> Result<bool> {
        let Some(names) = self.tables_of(sql) else { return Ok(false) };
        if let Some(api) =
            api.filter(|_| names.iter().any(|it| self.tables[it] == Contents::NotCopied))
        {
            self.copy_used_tables(api)?;
        }
        Ok(names.iter().all(|name| self.tables[name] == Contents::Copied))
    }

    /// Forgets all rows, so that the next read sees new ones.
    pub fn discard_rows(&mut self) -> Result<()> {
        self.statements.clear();
        self.copied_bytes = 0;
        for (name, contents) in self.tables.iter_mut().filter(|(_, it)| **it != Contents::Unused) {
            self.database.execute(&format!("DELETE FROM {}", quoted(name)), &[])?;
            *contents = Contents::NotCopied;
        }
        Ok(())
    }

    fn copy_used_tables(&mut self, api: &Api) -> Result<()> {
        let mut measured = self.measure(api)?;
        measured.sort_by_key(|table| table.bytes);
        measured.retain(|table| {
            let fits = table.rows < MOST_ROWS && self.copied_bytes + table.bytes <= MOST_BYTES;
            self.copied_bytes += if fits { table.bytes } else { 0 };
            // A table counts as copied only once all its rows have arrived.
            self.tables.insert(table.name.clone(), Contents::Remote);
            fits
        });
        for tables in measured.chunks(TABLES_PER_REQUEST) {
            self.fetch(api, tables)?;
            self.tables.extend(tables.iter().map(|table| (table.name.clone(), Contents::Copied)));
        }
        Ok(())
    }

    /// Asks in one request how large the tables are that are used and not yet copied.
    fn measure(&self, api: &Api) -> Result<Vec<Measured>> {
        let mut tables = Vec::new();
        for (name, _) in self.tables.iter().filter(|(_, it)| **it == Contents::NotCopied) {
            let sql = "SELECT name FROM pragma_table_info(?1)";
            let mut columns =
                self.database().all(sql, &[name.as_str().into()], |[it]| quoted(&it.string()))?;
            // A mapping may use the rowid as a run's id or an event's number.
            if self.database().describe(&quoted(name))?.is_ordered {
                columns.push("rowid".to_owned());
            }
            tables.push(Measured { name: name.clone(), columns, rows: 0, bytes: 0 });
        }
        let row_of = |table: &Measured| {
            let cells = table.columns.iter().map(|it| format!("coalesce(octet_length({it}), 0)"));
            let (size, name) = (Vec::from_iter(cells).join(" + "), quoted(&table.name));
            let rows = format!("SELECT {size} AS size FROM {name} LIMIT {MOST_ROWS}");
            format!("((SELECT json_array(count(*), coalesce(sum(size), 0)) FROM ({rows})))")
        };
        let answer = api.ask(&format!("VALUES {}", listed(tables.iter().map(row_of))), &[])?;
        for (index, table) in tables.iter_mut().enumerate() {
            let cell = answer.rows.get(index).and_then(|row| row.first()?.as_str());
            let (rows, bytes) =
                cell.and_then(|it| serde_json::from_str(it).ok()).unwrap_or((MOST_ROWS, 0_usize));
            table.rows = rows;
            table.bytes =
                bytes.saturating_add(rows.saturating_mul(table.columns.len() * CELL_BYTES));
        }
        Ok(tables)
    }

    /// Copies the rows of `tables` with one statement.
    fn fetch(&self, api: &Api, tables: &[Measured]) -> Result<()> {
        let width = tables.iter().map(|table| table.columns.len()).max().unwrap_or_default();
        // The plus sign keeps a column of the union from converting the values of another table.
        let select = |(index, table): (usize, &Measured)| {
            let cell = |at| table.columns.get(at).map_or("NULL".to_owned(), |it| format!("+{it}"));
            format!("SELECT {index}, {} FROM {}", listed((0..width).map(cell)), quoted(&table.name))
        };
        let sql = Vec::from_iter(tables.iter().enumerate().map(select)).join(" UNION ALL ");
        let insert = |table: &Measured| {
            let (name, count) = (quoted(&table.name), table.columns.len());
            format!(
                "INSERT OR REPLACE INTO {name} ({}) VALUES ({})",
                table.columns.join(", "),
                marks(1, count)
            )
        };
        let inserts: Vec<_> =
            tables.iter().map(|table| (insert(table), table.columns.len())).collect();
        let [rows, bytes] = [|it: &Measured| it.rows, |it: &Measured| it.bytes]
            .map(|of| tables.iter().map(of).sum::<usize>());
        // The spare room saves a request for the rows that were added since they were counted.
        let page = rows / bytes.div_ceil(PAGE_BYTES).max(1) + rows / 100 + 100;
        let mut outcome = Ok(0);
        api.pages(&sql, &[], |_| page, &mut |row: &[Value]| {
            let place = row.split_first().and_then(|(index, cells)| {
                let (insert, count) = inserts.get(index.count::<usize>())?;
                Some((insert, cells.get(..*count)?))
            });
            outcome = match place {
                Some((insert, cells)) => self.database.execute(insert, cells),
                None => {
                    Err(Error::new(Code::Unreadable, "D1 answered with a row of the wrong shape"))
                }
            };
            more_while(outcome.is_ok())
        })?;
        outcome.map(drop)
    }
}

//! Turns a mapping's queries into those that one database can run.

use std::collections::BTreeMap;

use super::engines::table_names;
use crate::model::*;
use crate::store::driver::Driver;
use crate::store::sql_text::{substitute, word_after_mark};

/// How deeply definitions may nest. A recursive one is left unexpanded after that, so its query fails.
const MAX_DEPTH: usize = 6;

/// Picks each query's text for this database, and expands each `{name}` in it. Call it in a transaction.
pub fn resolve(driver: &dyn Driver, mut mapping: Mapping) -> Result<Mapping> {
    mapping.schema.iter().try_for_each(|schema| driver.use_schema(schema))?;
    let names = driver.names()?;

    let mut tables = BTreeMap::new();
    let mut choose = |sql: Sql| -> Result<Option<String>> {
        let choice = match sql {
            Sql::Text(text) => return Ok(Some(text)),
            Sql::Choice(choice) => choice,
        };
        let fits = match choice.needs.as_deref().map(|needs| needs.split_once('.').ok_or(needs)) {
            None => true,
            Some(Ok((table, _)) | Err(table))
                if choice.if_readable && !driver.can_read_all(None, table)? =>
            {
                false
            }
            Some(Err(table)) => names.contains(table),
            Some(Ok((table, _))) if !names.contains(table) => false,
            Some(Ok((table, column))) => {
                if !tables.contains_key(table) {
                    tables.insert(table.to_owned(), driver.describe(table)?);
                }
                tables[table].has(column)
            }
        };
        let own = if driver.dialect().is_postgres() { choice.postgres } else { choice.sqlite };
        Ok(if fits { own.or(choice.sql) } else { choice.otherwise })
    };
    let mut parts = BTreeMap::new();
    for (name, sql) in std::mem::take(&mut mapping.define) {
        parts.insert(name, choose(sql)?.unwrap_or_else(|| "NULL".to_owned()));
    }
    for query in mapping.queries() {
        let Some(sql) = query.take() else { continue };
        let text = choose(sql)?.filter(|text| !text.trim().is_empty());
        *query = text.map(|text| Sql::Text(expand(&text, &parts)));
    }
    for action in mapping.actions.each_mut() {
        let Some(needs) = action.as_mut().and_then(|action| action.needs.take()) else { continue };
        let probe =
            SqlChoice { needs: Some(needs), sql: Some(String::new()), ..SqlChoice::default() };
        if choose(Sql::Choice(probe))?.is_none() {
            *action = None;
        }
    }
    mapping.actions.rewrite(|sql| expand(sql, &parts));
    // Describing a table fails where row security hides it. That is no harm if it only identifies the engine.
    for name in mapping.tables.iter().flat_map(|needed| table_names(needed)) {
        if names.contains(name) && !tables.contains_key(name) && mapping.names_table(name) {
            driver.describe(name)?;
        }
    }
    Ok(mapping)
}

fn expand(sql: &str, parts: &BTreeMap<String, String>) -> String {
    let definition = |rest: &str| {
        let name = word_after_mark(rest);
        let part = parts.get(name).filter(|_| rest[1 + name.len()..].starts_with('}'))?;
        Some((name.len() + 2, part.trim().to_owned()))
    };
    (0..MAX_DEPTH).fold(sql.to_owned(), |sql, _| substitute(&sql, '{', definition))
}

//! Finds the engines in a database, in whatever schema.

use crate::model::*;
use crate::store::driver::Driver;
use crate::store::presets::{self, PRESETS, Preset};
use crate::store::sql_text::{listed, qualifier};

/// The preset and schema of each engine in the database. `own` may narrow the search, and overrides the presets.
pub fn find(driver: &dyn Driver, own: &Mapping) -> Result<Vec<Mapping>> {
    let wanted = own.preset.as_deref().map(presets::named).transpose()?;
    let tables = driver.tables()?;
    let mut schemas: Vec<_> = tables.iter().map(|(schema, _)| schema).collect();
    schemas.dedup();
    schemas.retain(|schema| own.schema.is_none() || **schema == own.schema);
    let mut found = Vec::new();
    for schema in schemas {
        let has =
            |name: &str| tables.iter().any(|table| (&table.0, table.1.as_str()) == (schema, name));
        let qualifier = qualifier(schema.as_deref());
        // A preset also names a column if its table's name is too common to identify the engine.
        let has_column = |(table, column): (&str, &str)| {
            driver.describe(&format!("{qualifier}{table}")).is_ok_and(|table| table.has(column))
        };
        for preset in PRESETS.iter() {
            let mut columns = preset.tables.iter().filter_map(|needed| needed.split_once('.'));
            let has_tables = preset.tables.iter().all(|needed| table_names(needed).any(has));
            if has_tables
                && wanted.map_or_else(|| columns.all(has_column), |it| it.name == preset.name)
            {
                let mapping = preset.mapping().amended(own.clone());
                found.push(Mapping { schema: schema.clone(), ..mapping });
            }
        }
    }
    match wanted {
        Some(Preset { tables, .. }) if found.is_empty() => {
            own.schema.iter().try_for_each(|schema| driver.use_schema(schema))?;
            let tables = tables.join(", ");
            let message =
                format!("the preset needs the tables {tables}, and they are not all there");
            Err(Error::new(Code::NotARunDatabase, message)
                .hint("check `db` and `preset`; the engine makes its tables when it first starts"))
        }
        _ => Ok(found),
    }
}

/// Lists engines for a message, such as `dbos, pg-boss (schema jobs)`.
pub fn names(engines: &[Mapping]) -> String {
    let name = |Mapping { preset, schema, .. }: &Mapping| {
        let schema = schema.as_ref().map(|schema| format!(" (schema {schema})"));
        format!("{}{}", preset.as_deref().unwrap_or_default(), schema.unwrap_or_default())
    };
    listed(engines.iter().map(name))
}

/// The engines in the connection's current schema, which `options=-csearch_path=dbos` selects.
pub fn on_path<'a>(driver: &dyn Driver, engines: &'a [Mapping]) -> Result<Vec<&'a Mapping>> {
    let current = if driver.dialect().is_postgres() {
        driver.first("SELECT current_schema()", &[], |[name]| name.name(String::from))?
    } else {
        None
    };
    Ok(engines.iter().filter(|engine| engine.schema == current).collect())
}

/// The table names in one entry of a preset's `tables`.
pub fn table_names(needed: &str) -> impl Iterator<Item = &str> {
    needed.split('|').filter_map(|name| name.split('.').next())
}

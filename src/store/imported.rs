//! The database in memory that stands for a source which is not SQL.

use super::driver::sqlite::Sqlite;
use super::driver::{Driver, Intent};
use super::schema::adopt::{self, InitOptions};
use super::{Store, check_policy_for_engine};
use crate::model::*;

impl Store {
    /// An empty run database in memory, with the policy that the configuration gives `source`.
    pub fn for_import(source: &Source, clock: &Clock) -> Result<Self> {
        source.mapping.as_deref().map_or(Ok(()), check_policy_for_engine)?;
        let driver: Box<dyn Driver> = Box::new(Sqlite::scratch(clock)?);
        let create =
            || adopt::complete(&*driver, source, InitOptions::default(), &Movements::new());
        driver.within(Intent::Create, create)?;
        Self::over(source, driver, Intent::Write)
    }

    /// Makes the filled database read-only. Every read of it will report `notes` and `problems`.
    pub fn into_imported(mut self, notes: Vec<String>, problems: Vec<Error>) -> Self {
        let schema = &mut self.database.schema;
        (schema.capabilities, schema.notes, schema.problems) =
            (Capabilities::IMPORTED, notes, problems);
        Self { may_write: false, ..self }
    }
}

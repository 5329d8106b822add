//! One open database, and the transactions on it.

use std::cell::Cell;

use super::cache::ConnectionCache;
use super::driver::{Driver, Intent};
use super::schema::{Schema, migrations};
use crate::model::*;

/// A connection to one database, with the schema that was found when it was opened.
pub struct Database {
    pub driver: Box<dyn Driver>,
    pub schema: Schema,
    /// One for the current schema version and one for version 1, since they hold SQL that differs.
    caches: [ConnectionCache; 2],
    /// Whether runwatch's tables were still at schema version 1 in the last transaction.
    is_v1: Cell<bool>,
}

impl Database {
    pub fn new(driver: Box<dyn Driver>, schema: Schema) -> Self {
        let is_v1 = Cell::new(schema.version == 1);
        Self { driver, schema, caches: Default::default(), is_v1 }
    }

    /// Runs `body` in one transaction, which commits if `body` succeeds.
    /// The first write migrates an older schema, in a transaction of its own.
    pub fn transact<T>(&self, intent: Intent, body: impl FnOnce() -> Result<T>) -> Result<T> {
        let driver = &*self.driver;
        if intent != Intent::Read && self.is_v1.get() {
            driver.within(Intent::Create, || migrations::migrate(driver))?;
        }
        driver.within(intent, || {
            // Another process may have migrated the database since it was opened, even past this release.
            if self.is_v1.get() || (intent != Intent::Read && self.schema.version > 0) {
                self.is_v1.set(migrations::stored_version(driver, "")? == 1);
            }
            body()
        })
    }

    pub fn is_v1(&self) -> bool {
        self.is_v1.get()
    }

    pub fn cache(&self) -> &ConnectionCache {
        &self.caches[usize::from(self.is_v1())]
    }
}

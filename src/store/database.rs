//! One open database, and the transactions on it.

use std::cell::Cell;

use super::driver::{Driver, Intent};
use super::memo::Memo;
use super::schema::{Schema, migrations};
use super::tx::Tx;
use crate::model::*;

/// A connection to one database, with the schema that was found when it was opened.
pub struct Database {
    pub driver: Box<dyn Driver>,
    pub schema: Schema,
    memo: Memo,
    /// Whether runwatch's tables were still at schema version 1 in the last transaction.
    is_v1: Cell<bool>,
}

impl Database {
    pub fn new(driver: Box<dyn Driver>, schema: Schema) -> Self {
        let is_v1 = Cell::new(schema.version == 1);
        Self { driver, schema, memo: Memo::default(), is_v1 }
    }

    /// Runs `body` in one transaction, which commits if `body` succeeds.
    /// The first write migrates an older schema, in a transaction of its own.
    pub fn transact<T>(&self, intent: Intent, body: impl FnOnce(Tx) -> Result<T>) -> Result<T> {
        let driver = &*self.driver;
        if intent != Intent::Read && self.is_v1.get() {
            driver.within(Intent::Create, || migrations::migrate(driver))?;
        }
        driver.within(intent, || {
            // Another process may have migrated the database since it was opened, even past this release.
            if self.is_v1.get() || (intent != Intent::Read && self.schema.version > 0) {
                self.is_v1.set(migrations::stored_version(driver, "")? == 1);
            }
            if self.is_v1.get() {
                // SQL that was built for version 1 must not be reused after the migration.
                let memo = Memo::default();
                return body(Tx { is_v1: true, ..Tx::new(driver, &self.schema, &memo) });
            }
            body(self.tx())
        })
    }

    /// For statements that need no transaction, or whose transaction the caller holds.
    pub fn tx(&self) -> Tx<'_> {
        Tx::new(&*self.driver, &self.schema, &self.memo)
    }
}

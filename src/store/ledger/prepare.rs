//! Makes a ledger ready for a write.

use super::Ledger;
use super::home::{self, LedgerHome};
use crate::model::*;
use crate::store::driver::Intent;
use crate::store::records::Records;
use crate::store::{Store, Tx};

impl Store {
    /// Where the next write would create the ledger; `None` if it exists.
    /// It is an error if the ledger cannot be created there.
    pub fn ledger_to_create(&self) -> Result<Option<String>> {
        let Some(ledger) = &self.ledger else { return Ok(None) };
        self.read(|tx| match &ledger.home {
            Some(home) if home.transact(tx.driver, Intent::Read, |_| Ok(()))?.is_some() => Ok(None),
            Some(LedgerHome::Apart(named)) if ledger.is_named => {
                Ok(Some(named.location.to_string()))
            }
            Some(home) => home.check_creatable(tx.driver).map(Some),
            None => Err(home::cannot_create("beside a D1 database", "runwatch only reads D1")),
        })
    }

    /// Before a write: creates the default ledger if need be, and brings in the records from earlier places.
    /// A named ledger must exist by now.
    pub fn prepare_ledger(&self) -> Result<()> {
        let Some(ledger) = &self.ledger else { return Ok(()) };
        if let Some(home) = ledger.home.as_ref().filter(|_| !ledger.is_named) {
            let created = home.create(&self.database, &self.source, &ledger.clock);
            created.map_err(|error| error.at(&self.source.name))?;
        }
        let export = |tx: &Tx, home: Option<&LedgerHome>| Ledger::export(home, tx.driver);
        let (bypassed, personal) = self.read(|tx| {
            Ok((export(tx, ledger.bypassed.as_ref())?, export(tx, ledger.personal.as_ref())?))
        })?;
        for set in bypassed.iter().chain(&personal) {
            self.write_ledger(|tx| tx.in_ledger(|records| records.import(set)))?;
        }
        // The records beside the source stay there, for readers who lack the configuration.
        let Some((home, moved)) = ledger.personal.as_ref().zip(personal) else { return Ok(()) };
        let remove = |records: &Records| {
            if records.export()? == moved {
                for run in moved.entries.keys() {
                    records.remove_entry(run, None)?;
                }
            }
            Ok(())
        };
        home.transact(&*self.database.driver, Intent::Write, remove).map(drop)
    }
}

//! Makes a ledger ready for a write.

use super::Ledger;
use super::home::{self, LedgerHome};
use crate::model::*;
use crate::store::Store;
use crate::store::driver::Intent;
use crate::store::records::Records;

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
        for (earlier, is_beside) in [(&ledger.bypassed, true), (&ledger.personal, false)] {
            let set = self.read(|tx| Ledger::export(earlier.as_ref(), tx.driver))?;
            let Some((home, set)) = earlier.as_ref().zip(set) else { continue };
            self.write_ledger(|tx| tx.in_ledger(|records| records.import(&set)))?;
            let remove = |records: &Records| {
                if let Some(named) = ledger.state().filter(|_| is_beside) {
                    records.note_moved_to(&named.location)?;
                }
                // What was written there meanwhile is left for the next write to move.
                let is_unchanged = records.export()? == set;
                let mut moved = set.entries.keys().filter(|_| is_unchanged);
                moved.try_for_each(|run| records.remove_entry(run, None).map(drop))
            };
            let intent = if home.database().is_some() { Intent::Read } else { Intent::Write };
            self.transact(intent, |tx| home.transact(tx.driver, Intent::Write, remove))?;
        }
        Ok(())
    }
}

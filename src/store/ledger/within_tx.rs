//! Reaches a source's records from within a transaction on that source.

use super::Ledger;
use crate::model::*;
use crate::store::driver::Intent;
use crate::store::records::Records;
use crate::store::tx::Tx;

impl Tx<'_> {
    /// Runs `body` on the source's records: its own if it is adopted, and its ledger's if it is mapped.
    /// `None` where it has none.
    pub fn read_records<T>(&self, body: impl FnOnce(&Records) -> Result<T>) -> Result<Option<T>> {
        match self.ledger {
            Some(ledger) => ledger.read(self.driver, body),
            None => self.own_records().map(|records| body(&records)).transpose(),
        }
    }

    /// Runs `body` on the source's ledger. A failure gives `None`, and is kept for [`Self::ledger_fault`].
    pub fn read_ledger_if_able<T>(&self, body: impl FnOnce(&Records) -> Result<T>) -> Option<T> {
        let ledger = self.ledger?;
        ledger.read(self.driver, body).map_err(|error| ledger.fault.set(error)).ok()?
    }

    /// Why this read had to do without the ledger, or without the watchdog's state.
    pub fn ledger_fault(&self) -> Option<Error> {
        let ledger = self.ledger?;
        ledger.fault.get().or_else(|| ledger.state()?.fault.get()).cloned()
    }

    /// A note for the user if others cannot see the source's records yet, or a named ledger does not exist.
    pub fn ledger_note(&self) -> Option<String> {
        let (ledger, state) = (self.ledger?, self.ledger?.state()?);
        let place = &state.location;
        if ledger.is_named {
            let note =
                format!("its ledger {place} has not been created; the first write does that");
            return (state.transact(Intent::Read, |_| Ok(())) == Ok(None)).then_some(note);
        }
        ledger.merged.borrow().get()?.as_ref()?;
        Some(format!(
            "only you can see the records in {place}, until your next write to this source"
        ))
    }

    /// Whether what this transaction writes to the ledger commits together with its statements.
    pub fn commits_with_ledger(&self) -> bool {
        self.ledger.is_some_and(Ledger::is_in_source)
    }

    /// Runs `body` on the ledger. Unless [`Self::commits_with_ledger`], its writes commit at once.
    pub fn in_ledger<T>(&self, body: impl FnOnce(&Records) -> Result<T>) -> Result<T> {
        let ledger = self.ledger.ok_or_else(|| Error::refused("it has no ledger"))?;
        ledger.write(self.driver, body)
    }

    /// Stores `entry` and `audit` if the run's entry is still `seen`, and says whether it was.
    /// With `always_audits`, the audit row is stored either way.
    pub fn put_in_ledger(
        &self,
        run: &RunId,
        seen: Option<&LedgerEntry>,
        entry: &LedgerEntry,
        audit: &Audit,
        always_audits: bool,
    ) -> Result<bool> {
        let now = self.now()?;
        self.in_ledger(|records| {
            let is_same = records.entries(Some(run))?.get(run) == seen;
            if is_same {
                records.put_entry(run, entry)?;
            }
            if is_same || always_audits {
                records.put_audit(run, audit, None, now)?;
            }
            Ok(is_same)
        })
    }
}

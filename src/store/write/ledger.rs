//! Reads and writes a mapped source's ledger.

use std::collections::BTreeMap;

use crate::model::*;
use crate::store::driver::Intent;
use crate::store::driver::value::Value;
use crate::store::ledger::Ledger;
use crate::store::tx::Tx;

impl Ledger {
    /// `None` where there is no ledger yet.
    pub(in crate::store) fn within<T>(
        &self,
        intent: Intent,
        body: impl FnOnce(&Tx) -> Result<T>,
    ) -> Result<Option<T>> {
        let Some(opened) = self.opened(intent)? else { return Ok(None) };
        let body = |tx: Tx| body(&Tx { on_behalf_of: Some(&self.identity), ..tx });
        opened.transact(intent, body).map(Some).map_err(|error| self.named(&error))
    }

    pub(in crate::store) fn write<T>(&self, body: impl FnOnce(&Tx) -> Result<T>) -> Result<T> {
        self.within(Intent::Write, body)?
            .ok_or_else(|| self.named(&Error::new(Code::Missing, "it has not been made")))
    }
}

impl Tx<'_> {
    pub fn has_ledger(&self) -> bool {
        self.ledger.is_some()
    }

    /// Runs `body` on the source's ledger, if it has one and that has been made.
    pub fn in_ledger<T>(&self, body: impl FnOnce(&Tx) -> Result<T>) -> Result<Option<T>> {
        self.ledger.map_or(Ok(None), |ledger| ledger.within(Intent::Read, body))
    }

    /// The same, and a failure is kept for `ledger_fault`.
    pub fn in_ledger_if_able<T>(&self, body: impl FnOnce(&Tx) -> Result<T>) -> Option<T> {
        self.in_ledger(body)
            .map_err(|error| self.ledger.map(|ledger| ledger.fault.set(error)))
            .ok()?
    }

    pub fn ledger_fault(&self) -> Option<Error> {
        self.ledger?.fault.get().cloned()
    }

    /// Of a ledger that the configuration names, and that is not there.
    pub fn ledger_note(&self) -> Option<String> {
        let ledger = self.ledger.filter(|ledger| {
            ledger.place.is_configured && matches!(ledger.opened(Intent::Read), Ok(None))
        })?;
        Some(format!(
            "its ledger {} has not been made; if it was lost, so are the unknown effects that it held",
            ledger.place.location
        ))
    }

    /// Of one run, or of all. In a ledger.
    pub fn ledger_entries(&self, run: Option<&RunId>) -> Result<BTreeMap<RunId, LedgerEntry>> {
        let params: Vec<Value> = [self.on_behalf_of.unwrap_or_default()]
            .into_iter()
            .chain(run.map(RunId::as_str))
            .map(Value::from)
            .collect();
        let chosen = if run.is_some() { "AND progress_key = ?2" } else { "" };
        let sql =
            format!("SELECT progress_key, digest FROM runwatch_keys WHERE run_id = ?1 {chosen}");
        let entry = |[id, json]: &[Value; 2]| match json.parsed() {
            Some(Ok(entry)) => Ok((RunId::new(id.string()), entry)),
            _ => Err(Error::new(
                Code::Damaged,
                format!("its entry for run {} cannot be read", id.string()),
            )),
        };
        self.driver.all(&sql, &params, entry)?.into_iter().collect()
    }

    /// Commits `entry` and `audit` to the ledger at once, whatever becomes of this transaction. False, with only
    /// the audit row stored if `audits_anyway`, where the run's entry is no longer `seen`.
    pub fn put_in_ledger(
        &self,
        run: &RunId,
        seen: Option<&LedgerEntry>,
        entry: &LedgerEntry,
        audit: &Audit,
        audits_anyway: bool,
    ) -> Result<bool> {
        let Some(ledger) = self.ledger else { return Ok(false) };
        let now = self.now()?;
        ledger.write(|tx| {
            tx.lock_name("entry", &tx.own_name(run.as_str()))?;
            let is_same = tx.ledger_entries(Some(run))?.get(run) == seen;
            if is_same {
                let values = [
                    ("run_id", ledger.identity.as_str().into()),
                    ("progress_key", run.as_str().into()),
                    ("digest", Value::json(entry)),
                ];
                tx.driver.upsert("runwatch_keys", 2, &values)?;
            }
            if is_same || audits_anyway {
                tx.put_audit_row(&tx.own_name(run.as_str()), audit, Value::Null, now)?;
            }
            Ok(is_same)
        })
    }
}

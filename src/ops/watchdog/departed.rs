//! A database that has left its glob would otherwise just drop out of every count.

use std::collections::BTreeSet;

use super::pass::Pass;
use crate::model::*;
use crate::store::{Intent, StateOwner, StatePart, Store};

/// So many ledgers keep the list of sources. If all did, its cost would be the square of their number.
const KEEPERS: usize = 8;

impl Pass<'_> {
    pub(super) fn miss_departed(&self, ledgers: &[IncidentStore], read_status: &mut ReadStatus) {
        let options = self.options;
        let mut known: BTreeSet<_> =
            ledgers.iter().flat_map(|ledger| ledger.sources.iter().flatten().cloned()).collect();
        known.retain(|name| !options.forget.contains(name));
        let present: BTreeSet<_> = read_status.sources.iter().cloned().collect();
        for name in known.difference(&present) {
            let hint = format!(
                "if it was removed on purpose, add --forget {} to this command",
                shell_word(name.as_str())
            );
            let message = "it was watched before, and is no longer among the sources";
            read_status.miss(Problem::new(name, Error::new(Code::Missing, message).hint(hint)));
        }
        known.extend(present);
        let writable = || ledgers.iter().filter(|ledger| ledger.is_writable && !options.dry_run);
        let (keepers, others): (Vec<_>, Vec<_>) =
            writable().partition(|ledger| ledger.sources.is_some());
        let recruits = others
            .iter()
            .step_by((others.len() / KEEPERS).max(1))
            .take(KEEPERS.saturating_sub(keepers.len()));
        for ledger in
            keepers.iter().chain(recruits).filter(|ledger| ledger.sources.as_ref() != Some(&known))
        {
            let keep = |store: Store| {
                store.write(|tx| {
                    tx.put_state_part(StateOwner::Scope(&options.scope), StatePart::Sources, &known)
                })
            };
            if let Err(error) =
                Store::open(&ledger.source, Intent::Write, &self.sources.clock).and_then(keep)
            {
                read_status.miss(Problem::new(&ledger.source.name, error));
            }
        }
    }
}

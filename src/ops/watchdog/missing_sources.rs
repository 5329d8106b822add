//! A database that has left its glob would otherwise just drop out of every count.

use std::collections::BTreeSet;

use super::pass::Pass;
use crate::model::*;
use crate::store::{Intent, StateOwner, StatePart, Store};

/// So many ledgers keep the list of sources. If all did, its cost would be the square of their number.
const LIST_COPIES: usize = 8;

impl Pass<'_> {
    pub(super) fn report_missing_sources(
        &self,
        homes: &[IncidentStore],
        read_status: &mut ReadStatus,
    ) {
        let options = self.options;
        let mut known: BTreeSet<_> =
            homes.iter().flat_map(|home| home.sources.iter().flatten().cloned()).collect();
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
        let writable = || homes.iter().filter(|home| home.is_writable && !options.dry_run);
        let (holders, others): (Vec<_>, Vec<_>) =
            writable().partition(|home| home.sources.is_some());
        let new_holders = others
            .iter()
            .step_by((others.len() / LIST_COPIES).max(1))
            .take(LIST_COPIES.saturating_sub(holders.len()));
        for home in
            holders.iter().chain(new_holders).filter(|home| home.sources.as_ref() != Some(&known))
        {
            let keep = |store: Store| {
                store.write(|tx| {
                    tx.put_state_part(StateOwner::Scope(&options.scope), StatePart::Sources, &known)
                })
            };
            if let Err(error) =
                Store::open(&home.source, Intent::Write, &self.sources.clock).and_then(keep)
            {
                read_status.miss(Problem::new(&home.source.name, error));
            }
        }
    }
}

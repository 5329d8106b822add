//! Reports a database that has left its glob or the configuration, which would otherwise drop out of every count.

use std::collections::BTreeSet;

use super::input::PassInput;
use super::pass::Pass;
use crate::decide::fleet::lost_sources;
use crate::model::*;
use crate::store::{Intent, Store};

/// How many databases store the list of sources. If all did, the cost would grow with the square of their number.
const LIST_COPIES: usize = 8;

impl Pass<'_> {
    pub(super) fn report_missing_sources(&self, input: &mut PassInput) {
        let (options, PassInput { homes, read_status, .. }) = (self.options, input);
        let mut known: BTreeSet<_> =
            homes.iter().flat_map(|home| home.known_sources.iter().flatten().cloned()).collect();
        let present: BTreeSet<_> = read_status.sources.iter().cloned().collect();
        for name in known.difference(&present) {
            let why = "it was watched before";
            if let Some(problem) = lost_sources::problem(name, &options.forget, why, None) {
                read_status.add_problem(problem);
            }
        }
        known.retain(|name| !options.forget.contains(name));
        known.extend(present);
        let writable = homes.iter().filter(|home| home.is_writable && !options.dry_run);
        let (holders, others): (Vec<_>, Vec<_>) =
            writable.partition(|it| it.known_sources.is_some());
        let spread = others.iter().step_by((others.len() / LIST_COPIES).max(1));
        let all = holders.iter().chain(spread.take(LIST_COPIES.saturating_sub(holders.len())));
        for home in all.filter(|home| home.known_sources.as_ref() != Some(&known)) {
            let saved = Store::open(&home.source, Intent::Write, &self.sources.clock)
                .and_then(|store| store.write(|tx| tx.put_known_sources(&options.scope, &known)));
            if let Err(error) = saved {
                read_status.add_problem(Problem::new(&home.source.name, error));
            }
        }
    }
}

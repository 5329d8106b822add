//! Reads which runs ended lately, at most once for each view of a source.

use std::collections::HashSet;

use super::facts::{Loader, RecentEndings};
use crate::decide::fleet::endings::Endings;
use crate::decide::fleet::view;
use crate::model::*;
use crate::store::read::finished::RunSelection;

/// How many of the newest finished runs are read.
pub const NEWEST: usize = 2000;
/// How many are read where no audit log can point to an old run that has just ended.
const NEWEST_UNAUDITED: usize = 50_000;
/// How many older runs are looked up because the audit log shows that they have just ended.
const LATE_ENDINGS: usize = 200;
/// How many more are looked up among those that failed, so that successes cannot hide a failing queue.
const LATE_FAILURES: usize = 50;

impl Loader<'_> {
    /// The recent endings, which are read when they are first needed and then kept in `recent`.
    pub fn endings<'e>(&self, recent: &'e mut RecentEndings) -> Result<&'e mut Endings> {
        match recent {
            Some(endings) => Ok(endings),
            unread => Ok(unread.insert(read(self)?)),
        }
    }
}

/// At a past moment any finished run may be the newest, so all are read.
fn read(&Loader { tx, policies, now, is_past }: &Loader) -> Result<Endings> {
    let is_audited = tx.adopted_at().is_some();
    let most = (!is_past).then_some(if is_audited { NEWEST } else { NEWEST_UNAUDITED });
    let mut endings = Endings::up_to(view::latest(now, is_past));
    let mut seen = HashSet::new();
    endings.is_complete = tx.ended(RunSelection::All, most, |run| {
        if is_audited && !is_past {
            seen.insert(run.id.clone());
        }
        endings.add(run, policies);
    })?;
    if endings.is_complete || !is_audited {
        return Ok(endings);
    }
    let mut late = tx.audited_endings()?;
    late.retain(|(id, _)| seen.insert(id.clone()));
    // An old run's end matters only as a failure or to its parent.
    let (any, rest) =
        late.split_at(if tx.has_parents()? { late.len().min(LATE_ENDINGS) } else { 0 });
    let failures = rest.iter().filter(|(_, state)| *state == State::Failed).take(LATE_FAILURES);
    for (id, _) in any.iter().chain(failures) {
        tx.ended(RunSelection::Run(id), None, |run| endings.add(run, policies))?;
    }
    Ok(endings)
}

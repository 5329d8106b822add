//! Reads which runs ended lately, at most once for each view of a source.

use super::facts::{Loader, RecentEndings};
use crate::decide::fleet::endings::Endings;
use crate::decide::fleet::view;
use crate::model::*;
use crate::store::read::finished::RunSelection;

/// How many of the newest finished runs are read first. A rule that they do not settle asks for more.
const NEWEST: usize = 2000;

impl Loader<'_> {
    /// The recent endings, which are read when they are first needed and then kept in `recent`.
    pub fn endings<'e>(&self, recent: &'e mut RecentEndings) -> Result<&'e mut Endings> {
        match recent {
            Some(endings) => Ok(endings),
            unread => Ok(unread.insert(self.newest_endings()?)),
        }
    }

    /// At a past moment any finished run may be the newest, so all are read.
    fn newest_endings(&self) -> Result<Endings> {
        let Self { tx, policies, now, is_past } = *self;
        let mut endings = Endings::up_to(now, view::latest(now, is_past), policies);
        let most = (!is_past).then_some(NEWEST);
        endings.is_complete =
            tx.ended(RunSelection::All, most, |run| endings.add(run, policies))?;
        endings.has_all_recent = endings.is_complete;
        endings.note_decided_groups(policies);
        Ok(endings)
    }

    /// Adds every run that ended within `stall_after`, however many they are.
    pub fn add_all_recent(&self, endings: &mut Endings) -> Result<()> {
        if !std::mem::replace(&mut endings.has_all_recent, true) {
            self.tx.ended_since(endings.stall_horizon, |run| endings.add(run, self.policies))?;
        }
        Ok(())
    }
}

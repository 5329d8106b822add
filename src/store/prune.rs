//! The statements with which `prune` removes old runs and heartbeats.

mod archive;
pub mod beats;
pub mod runs;
mod tombstone;

pub use self::archive::Archiver;
pub use self::beats::{BeatCursor, BeatPage, BeatTable};
pub use self::runs::{FinishedCursor, PruneCandidate};
use super::tx::Tx;
use crate::model::*;

/// Names one of the times in `runwatch_meta` that record how far back runs or heartbeats have been pruned.
#[derive(Clone, Copy, Debug, strum::IntoStaticStr)]
#[strum(serialize_all = "snake_case")]
pub enum PruneMark {
    /// Heartbeats before this time have been thinned.
    #[strum(serialize = "beats_thinned_before")]
    BeatsThinned,

    /// Runs that finished before this are missing.
    #[strum(serialize = "runs_pruned_before")]
    RunsPruned,
}

impl Tx<'_> {
    /// The time before which `prune` has left only the first and last of each unbroken series of heartbeats.
    pub fn beats_thinned_before(&self) -> Option<Time> {
        self.meta_time(PruneMark::BeatsThinned.into())
    }

    /// Runs that finished before this may have been removed by `prune`.
    pub fn runs_pruned_before(&self) -> Option<Time> {
        self.meta_time(PruneMark::RunsPruned.into())
            .or_else(|| self.read_ledger_if_able(|records| records.entries_pruned_before())?)
    }

    /// Reads the mark from the database, since the schema's copy of `runwatch_meta` may be out of date.
    pub fn prune_mark(&self, mark: PruneMark) -> Result<Option<Time>> {
        let sql = "SELECT value FROM runwatch_meta WHERE name = ?1";
        self.driver.first(sql, &[<&str>::from(mark).into()], |[at]| at.time())
    }

    pub fn advance_prune_mark(&self, mark: PruneMark, to: Time) -> Result<()> {
        if self.prune_mark(mark)? >= Some(to) {
            return Ok(());
        }
        self.driver.put_meta(mark.into(), to.into())
    }
}

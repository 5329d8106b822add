//! Removes what is old.

mod archive;
pub mod beats;
pub mod runs;
mod tombstone;

pub use self::archive::Archiver;
pub use self::beats::{BeatCursor, BeatPage, BeatTable};
pub use self::runs::{Finished, FinishedCursor};
use super::tx::Tx;
use crate::model::*;

/// How far pruning has reached, kept in `runwatch_meta`. A mark only ever moves forward.
#[derive(Clone, Copy, Debug, strum::IntoStaticStr)]
#[strum(serialize_all = "snake_case")]
pub enum PruneMark {
    /// Beats are missing before this.
    #[strum(serialize = "beats_thinned_before")]
    BeatsThinned,
    /// The cut-off of the last whole pass over the beats, whether or not it removed any.
    BeatsCheckedBefore,
    /// Runs that finished before this are missing.
    #[strum(serialize = "runs_pruned_before")]
    RunsPruned,
}

impl Tx<'_> {
    /// Before this, `prune` left only the ends of each unbroken stretch of beats.
    pub fn beats_thinned_before(&self) -> Option<Time> {
        self.meta_time(PruneMark::BeatsThinned.into())
    }

    /// Runs that finished before this may have been removed by `prune`.
    pub fn runs_pruned_before(&self) -> Option<Time> {
        self.meta_time(PruneMark::RunsPruned.into())
            .or_else(|| self.read_ledger_if_able(|records| records.entries_pruned_before())?)
    }

    /// Read anew, since a long-lived store's copy of `runwatch_meta` is as old as the store.
    pub fn prune_mark(&self, mark: PruneMark) -> Result<Option<Time>> {
        let sql = "SELECT value FROM runwatch_meta WHERE name = ?1";
        self.driver.first(sql, &[<&str>::from(mark).into()], |[at]| at.time())
    }

    pub fn advance_prune_mark(&self, mark: PruneMark, to: Time) -> Result<()> {
        if self.prune_mark(mark)? >= Some(to) {
            return Ok(());
        }
        let values = [("name", <&str>::from(mark).into()), ("value", to.into())];
        self.driver.upsert("runwatch_meta", 1, &values)
    }
}

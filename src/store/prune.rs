//! Copies, trims and examines a whole database.

mod archive;
pub mod beats;
pub mod runs;

pub use self::archive::Archiver;
pub use self::beats::BeatCursor;
pub use self::beats::BeatPage;
pub use self::beats::BeatTable;
pub use self::runs::Finished;
pub use self::runs::FinishedCursor;
use super::Tx;
use super::driver::value::Value;
use crate::model::{Result, Time};

/// How far upkeep has reached, kept in `runwatch_meta`. A mark only ever moves forward.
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
    /// Read anew, since a long-lived store's copy of `runwatch_meta` is as old as the store.
    pub fn prune_mark(&self, mark: PruneMark) -> Result<Option<Time>> {
        let sql = "SELECT value FROM runwatch_meta WHERE name = ?1";
        Ok(self.first(sql, &[<&str>::from(mark).into()], |row| row[0].time())?.flatten())
    }

    pub fn advance_prune_mark(&self, mark: PruneMark, to: Time) -> Result<()> {
        if self.prune_mark(mark)? >= Some(to) {
            return Ok(());
        }
        self.upsert(
            "runwatch_meta",
            1,
            &[("name", <&str>::from(mark).into()), ("value", to.into())],
        )
    }

    /// `rows` is what follows FROM.
    fn count_rows(&self, rows: &str, params: &[Value]) -> Result<u64> {
        let sql = format!("SELECT count(*) FROM {rows}");
        Ok(self.first(&sql, params, |row| count(&row[0]))?.unwrap_or(0))
    }
}

pub fn count(cell: &Value) -> u64 {
    cell.int().and_then(|count| count.try_into().ok()).unwrap_or(0)
}

pub fn shown(cell: &Value) -> String {
    cell.text().map_or_else(|| "NULL".to_owned(), String::from)
}

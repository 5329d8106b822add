//! What a command needs of a source that is not a database.

use super::{RunId, Setting, TypedTime};

/// The runs that an importer must load for a command. By default they are the live and the recently ended ones.
#[derive(Clone, Debug, Default)]
pub struct ImportScope {
    /// Only the runs whose id begins with this, however long ago they ended.
    pub run: Option<RunId>,
    /// Also the runs that have ended since then.
    pub since: Option<TypedTime>,
    /// The past moment at which the runs will be judged.
    pub at: Option<TypedTime>,
    /// The command line's settings, which may decide how much of a run is needed.
    pub overrides: Vec<Setting>,
    /// Every event of each run is needed, and not only those that decide its verdict.
    pub is_whole: bool,
}

//! The ways in which a run's stored data can be damaged.

use arcstr::ArcStr;
use strum::Display;

/// What is corrupt or missing in a run's stored data, which explains an `unreadable` verdict or a refused write.
#[derive(Clone, Debug, PartialEq, Display)]
pub enum Damage {
    #[strum(to_string = "its run_id is NULL")]
    NoId,
    #[strum(to_string = "its run_id is too large to load")]
    HugeId,
    #[strum(to_string = "its {0}; a timestamptz column would say which")]
    UnknownZone(ArcStr),
    #[strum(to_string = "its record in runwatch_runs is damaged ({0})")]
    Record(ArcStr),
    #[strum(to_string = "one of its effects in runwatch_effects is damaged ({0})")]
    Effect(ArcStr),
    #[strum(to_string = "row {id} of runwatch_audit is damaged ({why})")]
    Audit { id: i64, why: ArcStr },
    #[strum(
        to_string = "its row was deleted while an effect was unsettled; enqueue it again to reconcile it"
    )]
    Deleted,
    #[strum(
        to_string = "its row was deleted while it was live; if that was meant, run `runwatch init --accept-deleted`"
    )]
    Vanished,
    /// Too little was recorded to rebuild a past moment. The text names the missing part.
    #[strum(to_string = "its {0} at that moment is not on record")]
    Unrecorded(&'static str),
}

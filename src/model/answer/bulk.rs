//! The answer of a write to many runs or effects.

use schemars::JsonSchema;
use serde::Serialize;

use crate::model::{
    Conclusion, EffectKey, EngineRequest, Error, Exit, Fence, ReadStatus, RunId, RunReport,
    SourceName,
};

/// What a command on many runs, such as `cancel` with selectors, did to one of them, or would do in a preview.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum BulkOutcome {
    Changed,
    /// The write was only previewed.
    WouldChange,
    /// The run was already in the requested state.
    Unchanged,
    Failed,
}

/// In the answer of a bulk command: what happened to one run, or to one probed effect, and the run's status afterwards.
#[derive(Clone, Debug, Serialize, JsonSchema)]
pub struct BulkResult {
    pub source: SourceName,
    pub run_id: RunId,
    /// The fence that the write was checked against.
    pub fence: Option<Fence>,
    pub result: BulkOutcome,
    pub message: String,
    pub error: Option<Error>,
    /// Null unless a probe was run.
    pub probed: Option<EffectProbeReport>,
    /// The statement or command that was sent to the engine, or that a dry run would send.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub sent: Option<EngineRequest>,
    /// In a preview: what the write will do in the run's engine, in words.
    #[serde(skip)]
    pub consequence: Option<String>,
    /// The run after the write, or as a dry run would leave it. Null after a failure.
    pub run: Option<RunReport>,
}

/// In the answer of `reconcile --probe`: which effect was probed, and the conclusion.
#[derive(Clone, Debug, Serialize, JsonSchema)]
pub struct EffectProbeReport {
    pub key: Option<EffectKey>,
    pub outcome: Conclusion,
}

/// The answer of a command that changes all runs that match a filter, or of `reconcile --probe` on several effects.
#[derive(Clone, Debug, Serialize, JsonSchema)]
pub struct BulkAnswer {
    #[serde(flatten)]
    pub read_status: ReadStatus,
    /// Whether any run changed.
    pub changed: bool,
    pub dry_run: bool,
    pub failed: usize,
    /// How many matching runs were left alone because of `--limit`.
    pub over_limit: usize,
    pub results: Vec<BulkResult>,
}

impl BulkAnswer {
    pub fn new(
        read_status: ReadStatus,
        results: Vec<BulkResult>,
        over_limit: usize,
        dry_run: bool,
    ) -> Self {
        let mut answer =
            Self { read_status, changed: false, dry_run, failed: 0, over_limit, results };
        answer.changed = answer.count(BulkOutcome::Changed) > 0;
        answer.failed = answer.count(BulkOutcome::Failed);
        answer
    }

    pub fn count(&self, outcome: BulkOutcome) -> usize {
        self.results.iter().filter(|result| result.result == outcome).count()
    }

    /// An incomplete read decides the exit code. Otherwise the lowest code among the errors does.
    pub fn exit(&self) -> Exit {
        let errors = self.results.iter().filter_map(|result| result.error.as_ref());
        let unseen = (!self.read_status.is_complete()).then_some(Exit::CouldNotSee);
        unseen.or(errors.map(|error| error.code.exit()).min()).unwrap_or(Exit::Done)
    }
}

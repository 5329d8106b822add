//! What became of a write that was aimed at many runs or effects.

use schemars::JsonSchema;
use serde::Serialize;

use crate::model::{
    Conclusion, EffectKey, EngineRequest, Error, Exit, Fence, ReadStatus, RunId, RunReport,
    SourceName,
};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
#[schemars(rename = "Fate")]
pub enum BulkOutcome {
    Changed,
    /// Previewed, and not carried out.
    WouldChange,
    /// It already stood as asked.
    Unchanged,
    Failed,
}

#[derive(Clone, Debug, Serialize, JsonSchema)]
pub struct BulkResult {
    pub source: SourceName,
    pub run_id: RunId,
    /// What the write was fenced on.
    pub fence: Option<Fence>,
    pub result: BulkOutcome,
    pub message: String,
    pub error: Option<Error>,
    /// Null unless a probe was run.
    pub probed: Option<Probed>,
    /// What went to the engine, or would go.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub sent: Option<EngineRequest>,
    /// As it now stands, or would stand. Null after a failure.
    pub run: Option<RunReport>,
}

#[derive(Clone, Debug, Serialize, JsonSchema)]
pub struct Probed {
    pub key: Option<EffectKey>,
    pub outcome: Conclusion,
}

/// The answer of a write with selectors, and of `reconcile --probe` over several effects.
#[derive(Clone, Debug, Serialize, JsonSchema)]
pub struct BulkAnswer {
    #[serde(flatten)]
    pub read_status: ReadStatus,
    /// Whether any run changed.
    pub changed: bool,
    pub dry_run: bool,
    pub failed: usize,
    /// Runs that matched, and that `--limit` left alone.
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

    pub fn count(&self, fate: BulkOutcome) -> usize {
        self.results.iter().filter(|result| result.result == fate).count()
    }

    /// Not seeing outranks being fenced, which outranks a refusal.
    pub fn exit(&self) -> Exit {
        let errors = self.results.iter().filter_map(|result| result.error.as_ref());
        let unseen = (!self.read_status.is_complete()).then_some(Exit::CouldNotSee);
        unseen.or(errors.map(|error| error.code.exit()).min()).unwrap_or(Exit::Done)
    }
}

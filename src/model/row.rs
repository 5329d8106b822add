//! A run's row, as its database or mapping gives it.

use serde::{Deserialize, Serialize};

use super::{
    Dispatch, EngineRow, Kind, Label, Queue, RowProgress, RunId, Seq, Span, State, Stored,
    StoredTime, Time, Token, Tool, WorkerId,
};

/// A run's row in `agent_runs`. Optional columns that the table lacks are filled in from `runwatch_runs`.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Row {
    pub id: RunId,
    pub state: Stored<State>,
    pub seq: Stored<Seq>,
    pub kind: Option<Kind>,
    pub progress_at: StoredTime,
    pub updated_at: StoredTime,
    pub token: Stored<Token>,
    pub owner: Option<WorkerId>,
    pub leased_at: StoredTime,
    pub queue: Option<Queue>,
    pub created_at: StoredTime,
    pub not_before: StoredTime,
    pub current_tool: Option<Tool>,
    pub retry_count: Option<i64>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub parent: Option<RunId>,
    /// Only a mapped source has this column.
    #[serde(skip)]
    pub deadline: StoredTime,
}

impl Row {
    /// A row that holds nothing but its id.
    pub fn blank(id: RunId) -> Self {
        Self { id, ..Self::default() }
    }

    /// The newest time at which the row says that it changed.
    pub fn last_written_at(&self) -> Option<Time> {
        self.updated_at.valid().max(self.progress_at.valid()).max(self.leased_at.valid())
    }
}

impl From<&Row> for EngineRow {
    fn from(row: &Row) -> Self {
        let (token, leased_at) = (row.token.valid(), row.leased_at.valid());
        let is_final = row.state.is_final();
        Self {
            state: row.state.clone(),
            token,
            leased_at,
            owner: row.owner.clone().filter(|_| leased_at.is_none()),
            ended_at: row.updated_at.valid().filter(|_| is_final),
        }
    }
}

impl From<&Row> for RowProgress {
    fn from(row: &Row) -> Self {
        Self {
            seq: row.seq.valid(),
            progress_at: row.progress_at.valid(),
            updated_at: row.updated_at.valid(),
        }
    }
}

/// Optional columns about a run that its database or mapping provides. runwatch reads them and never writes them.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct ReportedColumns {
    pub label: Option<Label>,
    pub last_error: Option<String>,
    pub attempts: Option<u32>,
    pub heartbeat_at: StoredTime,
    pub heartbeat_every: Option<Span>,
    pub is_owner_gone: bool,
    /// When the run's sleep ends, or its wait times out.
    pub wakes_at: Option<Time>,
    /// When the answer that the run waits for arrived, if it lies unread.
    pub answered_at: Option<Time>,
    pub waits_for: Option<RunId>,
    /// The part of its engine that the run waits for, such as the scheduler.
    pub service: Option<Label>,
    pub dispatch: Dispatch,
}

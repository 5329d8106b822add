//! What runwatch stores about a run in addition to its row in `agent_runs`.
//!
//! Plain-SQL workers change the row without updating this data. So each part names the token that it was recorded
//! under, and is ignored under any other token.

use serde::{Deserialize, Serialize};

use super::{
    CycleSamples, Detail, Event, FailedCall, HeartbeatPromise, Incarnation, Note, Phase, Process,
    RepeatNote, RunId, Seq, Session, Time, Token, Try, WorkerId,
};

/// When and how often a run's token and state changed, kept (by triggers too) to date its lease and build its fence.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct RowChanges {
    pub token_at: Option<Time>,
    /// The row's sequence when the token changed.
    pub token_seq: Option<Seq>,
    pub state_at: Option<Time>,
    pub unblocked_at: Option<Time>,
    /// The highest token that the run ever had.
    pub top_token: Token,
    /// How many times the run has ever been claimed.
    pub claims: u32,
    /// The fence's suffix, which counts the changes that left the token and the sequence the same.
    pub revision: u32,
}

/// runwatch's own state for one run, such as its lease and its pause. It is stored as JSON.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Record {
    #[serde(skip_serializing_if = "Option::is_none")]
    pub lease: Option<Box<Lease>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub ended: Option<Box<EndedLease>>,
    /// The phase that the run left, in which the next claim or unblock resumes.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub left_phase: Option<Phase>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub pause: Option<Pause>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub stall: Option<StallMark>,
    /// The state in the last heartbeat of an owner that lost the run.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub last_known_state: Option<String>,
    /// The row's last progress before runwatch overwrote it. It is needed only in a database with no log.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub row_boundary: Option<Event>,
    /// The sequence at the last `resume`. Claims up to it do not count against the run.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub resumed_seq: Option<Seq>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub repeats: Option<Box<RepeatNote>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub cycle_samples: Option<Box<CycleSamples>>,
    /// The newest few failed tool calls, oldest first.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub failed_calls: Vec<FailedCall>,
    /// The last agent session that a hook reported. It outlives its lease, so that a person can find it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub session: Option<Box<Session>>,
    /// The last try of the unnamed effect whose outcome was recorded.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub settled_unnamed_try: Option<Try>,
    /// The question that the run asked when it last blocked has not been answered.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub needs_answer: bool,
    /// The operator's answer. Every claim receives it until the run asks again.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub answer: Option<Detail>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub retry_of: Option<Box<RetryOrigin>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub retried_as: Option<RunId>,
}

/// Links a run that `retry` created to the runs before it: the original, which retry this is, and all earlier ones.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct RetryOrigin {
    /// The run with which the chain began.
    pub first: RunId,
    /// 1 for the first retry.
    pub retry: u32,
    /// The earlier runs, oldest first, except those that version 0.1 retried.
    #[serde(default)]
    pub predecessors: Vec<RunId>,
}

/// A worker that holds or held a run's lease, with what is needed to check whether it is still alive.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Owner {
    #[serde(skip_serializing_if = "Option::is_none")]
    pub worker: Option<WorkerId>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub incarnation: Option<Incarnation>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub promise: Option<HeartbeatPromise>,
    /// The command that `worker exec` runs.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub command: Option<Process>,
    /// The process of the current step or effect.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub child: Option<Process>,
    /// The program that claimed the run through `worker serve` or the Rust client. It may hold
    /// other leases, and goes on to other work when this one ends.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub client: Option<Process>,
}

impl Owner {
    /// Every process on record. The owner is known to be gone only if all of them have ended.
    pub fn processes(&self) -> impl Iterator<Item = &Process> {
        self.dedicated_processes().chain(&self.client)
    }

    /// The processes that exist only to do this lease's work.
    pub fn dedicated_processes(&self) -> impl Iterator<Item = &Process> {
        self.child.iter().chain(&self.command)
    }

    pub fn processes_mut(&mut self) -> impl Iterator<Item = &mut Process> {
        self.child.iter_mut().chain(&mut self.command).chain(&mut self.client)
    }
}

/// The current lease on a run: who holds it, under which token, and on what terms.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Lease {
    pub token: Token,
    #[serde(rename = "holder")]
    pub owner: Owner,
    pub retry_safe: bool,
    /// The worker itself named the phase that the run is in, in its claim or with its progress.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub is_phase_stated: bool,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub step: Option<Step>,
    /// A deadline that an operator granted.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub extended_until: Option<Time>,
    /// The id of the agent's session that works on the run, from `worker claim --session`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub session: Option<RunId>,
}

/// A step that a worker announced, whose deadline delays a stall verdict. Any later event ends it, unless it is ignored.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Step {
    pub after: Seq,
    pub deadline: Option<Time>,
}

/// A run's previous lease, kept since its worker may still be running and need stopping, or may report a late result.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct EndedLease {
    pub at: Time,
    pub token: Token,
    /// The token that fenced out this lease. It follows the run's token until the next claim.
    pub next_token: Token,
    #[serde(rename = "holder")]
    pub owner: Owner,
    /// The lease was revoked rather than released, so any processes that it left are orphans.
    pub revoked: bool,
    /// The run is BLOCKED until the next prompt of the session that owned this lease.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub awaits_prompt: bool,
    /// The tool that the worker was in when the lease ended.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub tool: Option<super::Tool>,
}

/// Who paused a run and why. It applies only while the run still has `token`.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Pause {
    pub token: Token,
    pub by_watchdog: bool,
    pub reason: Note,
}

/// The mark that the watchdog stores on a run that it saw stall: at which token and sequence number, and since when.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct StallMark {
    pub token: Token,
    pub seq: Seq,
    pub at: Time,
    /// The time since which the watchdog knows that the run has made no progress.
    pub still_since: Time,
    /// The row's `retry_count` when the run was marked.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub retry_count: Option<i64>,
}

//! The changes that can be asked of a run.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use strum::{Display, EnumIter, EnumMessage};

use super::{
    Actor, Agent, Beat, ChainEffect, Conclusion, DeathProof, Detail, EffectEnd, EffectKey, Fence,
    HeartbeatPromise, HeartbeatSummary, Incarnation, Kind, Label, LastChange, Note, ParkProof,
    Phase, Process, ProcessGone, ProgressKey, Queue, RetryOrigin, RunId, Session, Span, Time,
    Token, Tool, TypedTime, Verdict, Wait, WorkerId,
};

/// A request to change one run, which `decide::change` accepts or refuses.
#[derive(Clone, Debug)]
pub enum Command {
    Enqueue(NewRun),
    Claim(Claim),
    /// A write by the worker whose lease has `token`.
    Worker {
        token: Token,
        act: WorkerAct,
    },
    Operator(Operator, OperatorAct),
    /// A watchdog's write, which is refused unless the run's fence is still `saw`.
    Watchdog {
        actor: Actor,
        saw: Fence,
        act: WatchdogAct,
    },
    /// Records that a person silenced the watchdog about the run.
    Ack(Ack),
    /// Tells a retry that an effect of an earlier run has changed.
    EarlierEffect(Box<EffectChange>),
    /// Fences out the workers of the database that this one was loaded from, by raising the token this much.
    Restore {
        actor: Actor,
        token_gap: i64,
    },
}

/// A request to enqueue a run: its queue, payload, parent and earliest start, and who asks.
#[derive(Clone, Debug, Default)]
pub struct NewRun {
    pub queue: Option<Queue>,
    pub payload: Option<Detail>,
    pub not_before: Option<TypedTime>,
    pub parent: Option<RunId>,
    pub actor: Actor,
    pub inherits: Option<Inheritance>,
}

/// What `retry` passes from the old run to the new one: its place among the retries, a reason, and a person's answer.
#[derive(Clone, Debug)]
pub struct Inheritance {
    pub origin: RetryOrigin,
    pub reason: Option<Note>,
    pub answer: Option<Detail>,
}

/// Tells a run's retry that a side effect of an earlier run has changed, through a late result or a reconciliation.
#[derive(Clone, Debug)]
pub struct EffectChange {
    pub record: ChainEffect,
    /// Before this change, the effect was on record as not applied.
    pub was_not_applied: bool,
    pub actor: Option<Actor>,
}

/// A worker's request for the lease of a queued run.
#[derive(Clone, Debug, Default)]
pub struct Claim {
    /// The long-lived program that claims, if it is known.
    pub client: Option<Process>,
    pub worker: WorkerId,
    pub incarnation: Option<Incarnation>,
    /// How often the worker says that it will send heartbeats.
    pub promise: Option<HeartbeatPromise>,
    /// The phase in which a run starts at its first claim. `None` if the worker did not say.
    pub first_phase: Option<Phase>,
    pub retry_safe: bool,
    /// The claim is made by the hook, for an agent's session, and not by a worker.
    pub is_session: bool,
    /// The id of the agent's session that will work on the run.
    pub for_session: Option<RunId>,
}

/// A write that a worker makes to a run under its lease.
#[derive(Clone, Debug)]
pub enum WorkerAct {
    /// Records the process that does the lease's work.
    Start(Process),
    /// Records the state of an agent's session, and its current step if it has one.
    UpdateSession {
        session: Box<Session>,
        current_step: Option<CurrentStep>,
    },
    /// Ends a lease whose work was stopped. With `was_in_call`, it may have acted without saying
    /// so.
    Halt {
        into: Halt,
        was_in_call: bool,
        detail: Detail,
    },
    /// Ends the run of a session that has closed, in the way that its last turn ended.
    EndSession(Detail),
    /// Records the sentence with which the hook tells an agent that it loops.
    Nudge(Note),
    /// An agent's call ended in an error. It counts as a retry.
    FailCall {
        tool: Tool,
        fingerprint: String,
    },
    Progress {
        kind: Kind,
        detail: Option<Detail>,
        key: Option<ProgressKey>,
        to: Option<Phase>,
    },
    Step {
        tool: Tool,
        retry: bool,
        deadline: Option<Span>,
        child: Option<Process>,
    },
    /// `child` is the process that will make the call, where that is known.
    BeginEffect {
        key: EffectKey,
        detail: Option<Detail>,
        child: Option<Process>,
    },
    EndEffect(EffectEnd),
    Block {
        reason: Note,
        next_action: Note,
        on: Option<RunId>,
        needs_answer: bool,
    },
    /// Blocks the run of an agent's session until a person replies.
    WaitForPerson(Agent, Wait),
    Unblock,
    Release {
        reason: Note,
        retry_in: Option<Span>,
    },
    Finish {
        ending: Ending,
        detail: Option<Detail>,
    },
}

/// The tool call that `worker hook` records as a run's current step, and its time-out, which is the step's deadline.
#[derive(Clone, Debug, PartialEq)]
pub struct CurrentStep {
    pub tool: Tool,
    pub deadline: Option<Time>,
}

/// The state in which `worker exec`, `worker serve` or an agent's hook leaves a run whose work was cut short.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Halt {
    Failed,
    Cancelled,
    /// QUEUED if the work is safe to repeat, and otherwise UNKNOWN.
    Unfinished,
}

/// How a worker ends a run.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Display, EnumIter, EnumMessage)]
pub enum Ending {
    /// The work is done
    Succeeded,
    /// The work cannot be done, and another try would not help
    Failed,
}

/// The options common to a person's commands on a run: who acts, why, and safety flags such as `--expect`.
#[derive(Clone, Debug, Default)]
pub struct Operator {
    pub actor: Actor,
    pub reason: Note,
    /// The write is refused unless the run still has this fence.
    pub expect: Option<Fence>,
    /// Go ahead though the run is healthy or cannot be judged.
    pub force: bool,
    /// The operator vouches that the run's worker has stopped, which some engines cannot ensure.
    pub owner_stopped: bool,
    /// If not empty, the run must still have one of these. A heartbeat can change a verdict without
    /// moving the fence.
    pub verdicts: Vec<Verdict>,
}

/// A manual change to a run, such as `pause`, `cancel` or `retry`.
#[derive(Clone, Debug, strum::IntoStaticStr)]
#[strum(serialize_all = "lowercase")]
pub enum OperatorAct {
    Revoke {
        retry_safe: bool,
    },
    Extend(Span),
    Pause {
        retry_safe: bool,
    },
    Resume {
        answer: Option<Detail>,
        retry_safe: bool,
    },
    Cancel,
    Retry {
        retry_safe: bool,
    },
    Reconcile(Reconciliation),
    #[strum(serialize = "reconcile")]
    RecordStep(AppliedStep),
    /// Binds an engine's queued run to this version of the application.
    #[strum(serialize = "resume")]
    SetVersion(Label),
}

/// A request to store, in a run's engine, the result of a step that happened and was not recorded.
#[derive(Clone, Debug)]
pub struct AppliedStep {
    pub name: Tool,
    /// Given only where the mapping cannot work it out.
    pub number: Option<i64>,
    pub result: Detail,
    pub evidence: Option<Note>,
    /// Replaces the step that was stored in this way before.
    pub amend: bool,
    /// Leaves the run PAUSED, so that another step that was in flight can be recorded too.
    pub pauses: bool,
}

/// A request to record whether a side effect with an unknown outcome really happened.
#[derive(Clone, Debug)]
pub struct Reconciliation {
    pub effect: EffectChoice,
    pub conclusion: Conclusion,
    pub evidence: Option<Note>,
    pub then: Option<Then>,
    /// The operator vouches that the old owner can no longer act.
    pub owner_stopped: bool,
    /// Corrects an effect that is settled or in conflict.
    pub amend: bool,
    pub found_by: FoundBy,
}

/// Whether a person or an automatic probe checked the side effect being reconciled. A probe must meet a stricter rule.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum FoundBy {
    Person,
    /// `was_caller_gone` says whether the old worker's processes had ended before the probe began.
    /// A process that ends later may have made its call in between.
    Probe {
        was_caller_gone: bool,
    },
}

/// Which of a run's side effects to reconcile or load: the one with a key, the unnamed one, or the only candidate.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum EffectChoice {
    /// None was named, so the run must have exactly one candidate.
    Only,
    Unnamed,
    Key(EffectKey),
}

impl From<Option<EffectKey>> for EffectChoice {
    fn from(key: Option<EffectKey>) -> Self {
        key.map_or(Self::Unnamed, Self::Key)
    }
}

/// Where a run goes once its last open effect is reconciled.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Display, EnumIter, EnumMessage)]
#[strum(serialize_all = "lowercase")]
pub enum Then {
    Requeue,
    Pause,
    Cancel,
    Succeed,
    Fail,
}

/// A change that the watchdog makes to a run, or an event that it records about one.
#[derive(Clone, Debug)]
pub enum WatchdogAct {
    /// Revokes a dead owner's lease.
    Recover(DeathProof),
    /// Pauses the run until a person resumes it.
    Park(ParkProof),
    /// Ends the run of an agent's session whose process exited while it was idle.
    EndSession(ProcessGone),
    /// Records that the run has stood still. Its worker keeps the lease.
    MarkStalled {
        still_since: Time,
    },
    ClearStalled,
    Reconcile(Reconciliation),
    /// Records what a probe of a suspect worker found.
    Probed(Note),
    /// Records that a process with no lease was signalled.
    Terminated(Process),
}

impl Command {
    /// Whether an operator or the watchdog sends it. Such a command may depend on the run's verdict.
    pub fn is_intervention(&self) -> bool {
        matches!(self, Self::Operator(..) | Self::Watchdog { .. })
    }

    /// The effect that the command is about, which must be read even if it is settled.
    pub fn effect(&self) -> Option<EffectChoice> {
        match self {
            Self::Worker {
                act:
                    WorkerAct::BeginEffect { key, .. } | WorkerAct::EndEffect(EffectEnd { key, .. }),
                ..
            } => Some(EffectChoice::Key(key.clone())),
            Self::Operator(_, OperatorAct::Retry { .. } | OperatorAct::Resume { .. }) => {
                Some(EffectChoice::Unnamed)
            }
            _ => self.reconciliation().map(|reconciliation| reconciliation.effect.clone()),
        }
    }

    /// Whether the operator vouches that the run's old worker has stopped.
    pub fn says_owner_stopped(&self) -> bool {
        matches!(self, Self::Operator(operator, _) if operator.owner_stopped)
            || self.reconciliation().is_some_and(|given| given.owner_stopped)
    }

    pub fn reconciliation(&self) -> Option<&Reconciliation> {
        match self {
            Self::Operator(_, OperatorAct::Reconcile(reconciliation))
            | Self::Watchdog { act: WatchdogAct::Reconcile(reconciliation), .. } => {
                Some(reconciliation)
            }
            _ => None,
        }
    }
}

/// Stored data that only some commands need, which is read in addition to the run's `Facts`.
#[derive(Clone, Debug, Default)]
pub struct CommandLookups {
    /// The owner's table has a default value for `queue`.
    pub has_default_queue: bool,
    /// Someone has acknowledged the run's incident.
    pub is_acknowledged: bool,
    /// For an enqueue or a retry: the payload of the run that has its id, if there is such a run.
    pub existing: Option<Option<Detail>>,
    /// The digest stored under the command's idempotency key.
    pub seen_digest: Option<String>,
    /// For a reconciliation: the heartbeats of the worker that began each effect.
    pub beat_summaries: Vec<(Option<EffectKey>, HeartbeatSummary)>,
    /// For an effect with no worker on record: the newest heartbeat of any worker that is not down.
    pub live_worker: Option<Beat>,
    /// For an enqueue: the stored parent and the given parent are in one chain of retries.
    pub is_parent_retried: bool,
    /// For a retry: the id for its successor, where run ids are integers.
    pub unused_number: Option<RunId>,
    /// For a retry: the audit row of the change that ended the run.
    pub last_change: Option<LastChange>,
    /// The effects that the run and its predecessors recorded, oldest run first.
    pub chain_effects: Vec<ChainEffect>,
}

/// A person's acknowledgement of an incident, which silences its notifications until a given time.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Ack {
    pub until: Time,
    pub actor: Actor,
    pub reason: Note,
}

//! The changes that can be asked of a run.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use strum::{Display, EnumIter, EnumMessage};

use super::{
    Actor, Agent, Beat, ChainEffect, Conclusion, DeathProof, Detail, EffectEnd, EffectKey, Fence,
    HeartbeatSummary, Incarnation, Kind, LastChange, Note, Origin, ParkProof, Phase, Process,
    ProcessGone, ProgressKey, Promise, Queue, RunId, Session, Span, Time, Token, Tool, Verdict,
    Wait, When, WorkerId,
};

#[derive(Clone, Debug)]
pub enum Command {
    Enqueue(NewRun),
    Claim(Claim),
    /// By the holder of `token`.
    Worker {
        token: Token,
        act: WorkerAct,
    },
    Operator(Operator, OperatorAct),
    /// Only if the run still stands at `saw`.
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

#[derive(Clone, Debug)]
pub struct NewRun {
    pub queue: Option<Queue>,
    pub payload: Option<Detail>,
    pub not_before: Option<When>,
    pub parent: Option<RunId>,
    pub actor: Actor,
    pub inherits: Option<Inheritance>,
}

/// What a retry takes over from the run before it.
#[derive(Clone, Debug)]
pub struct Inheritance {
    pub origin: Origin,
    pub reason: Option<Note>,
    pub answer: Option<Detail>,
}

/// A late result or a reconciliation that changed an effect of a run which has been retried.
#[derive(Clone, Debug)]
pub struct EffectChange {
    pub record: ChainEffect,
    /// Before this change, the effect was on record as not applied.
    pub was_not_applied: bool,
    pub actor: Option<Actor>,
}

#[derive(Clone, Debug)]
pub struct Claim {
    /// The long-lived program that claims, if it is known.
    pub client: Option<Process>,
    pub worker: WorkerId,
    pub incarnation: Option<Incarnation>,
    pub promise: Option<Promise>,
    /// Where a run that was never claimed starts. `None` if the worker did not say.
    pub first_phase: Option<Phase>,
    pub retry_safe: bool,
    /// The claim is made by the hook, for an agent's session, and not by a worker.
    pub is_session: bool,
}

#[derive(Clone, Debug)]
pub enum WorkerAct {
    /// Records the process that does the lease's work.
    Start(Process),
    /// Records how an agent's session stands, and the step in hand if it has one.
    UpdateSession {
        session: Box<Session>,
        doing: Option<CurrentStep>,
    },
    /// Ends a lease whose work did not come to its end. It `was_in_call` if it may have acted without saying so.
    Halt {
        into: Halt,
        was_in_call: bool,
        detail: Detail,
    },
    /// Ends the run of a session that has closed, in the way that its last turn ended.
    EndSession(Detail),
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

#[derive(Clone, Debug, PartialEq)]
pub struct CurrentStep {
    pub tool: Tool,
    pub deadline: Option<Time>,
}

/// Where a run goes whose work was stopped.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Halt {
    Failed,
    Cancelled,
    /// Back to the queue if it is retry-safe, and else UNKNOWN.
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

/// What every operator's write carries.
#[derive(Clone, Debug)]
pub struct Operator {
    pub actor: Actor,
    pub reason: Note,
    pub expect: Option<Fence>,
    /// Go ahead though the run is healthy or cannot be judged.
    pub force: bool,
    /// The worker that had the run can no longer act, which an engine may not see to.
    pub owner_stopped: bool,
    /// If there are any, act only while the run has one of these. No beat moves the fence.
    pub verdicts: Vec<Verdict>,
}

#[derive(Clone, Debug)]
pub enum OperatorAct {
    Revoke { retry_safe: bool },
    Extend(Span),
    Pause { retry_safe: bool },
    Resume { answer: Option<Detail>, retry_safe: bool },
    Cancel,
    Retry { retry_safe: bool },
    Reconcile(Reconciliation),
}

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

/// Who looked for an effect in the outside system.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum FoundBy {
    Person,
    /// `was_caller_gone` says whether the old worker's processes had ended before the probe began.
    /// A process that ends later may have made its call in between.
    Probe {
        was_caller_gone: bool,
    },
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum EffectChoice {
    /// The run's only candidate.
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

/// What one command needs to know beyond the run's facts.
#[derive(Clone, Debug, Default)]
pub struct Lookups {
    /// The owner's table gives a queue to a run that has none.
    pub has_default_queue: bool,
    /// Someone has acknowledged the run's incident.
    pub is_acknowledged: bool,
    /// For an enqueue or a retry: the payload of the run that has its id, if there is such a run.
    pub existing: Option<Option<Detail>>,
    /// The digest stored under the command's idempotency key.
    pub seen_digest: Option<String>,
    /// The beats of each worker that began one of the effects.
    pub beat_summaries: Vec<(Option<EffectKey>, HeartbeatSummary)>,
    /// For an effect with no worker on record: the newest heartbeat of any worker that is not down.
    pub live_worker: Option<Beat>,
    /// For an enqueue: the existing run's parent is an earlier try of the parent that is given.
    pub is_parent_retried: bool,
    /// For a retry: the id for its successor, where run ids are integers.
    pub unused_number: Option<RunId>,
    /// For a retry: how the run came to its end.
    pub last_change: Option<LastChange>,
    /// The effects that the run and its predecessors recorded, oldest run first.
    pub chain_effects: Vec<ChainEffect>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Ack {
    pub until: Time,
    pub actor: Actor,
    pub reason: Note,
}

//! Everything that is read about one run before it is judged or changed.

use super::shared::shared_default;
use super::{
    Action, Damage, Dispatch, Effect, EffectKey, EndedLease, EngineFacts, Family, Fence,
    FinishedRun, HeartbeatSummary, Label, Lease, LogTail, Owner, Pause, Process, Record,
    ReportedColumns, Row, RowChanges, RunGroup, RunId, Seq, Session, SessionStatus, Shared, State,
    Stored, StoredTime, Time, Token, Tombstone, Transition, UsualTime, WaitsOn, WorkerId,
};

/// Whether a database has a progress log and heartbeats at all, so that verdicts and `doctor` allow for their absence.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct RecordedTables {
    pub log: bool,
    pub beats: bool,
}

/// When a run began and how many steps and tokens it has spent, for the verdict `over_budget`. Each is read only if it is needed.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct BudgetUsage {
    pub first_event_at: Option<Time>,
    pub steps: Option<u64>,
    pub tokens: Option<u64>,
    /// The tokens that a stuck run has spent since its last new progress.
    pub tokens_since_progress: Option<u64>,
}

/// Everything that is known about one run, which the rules in `decide` take as input.
///
/// A read holds one for each live run, so the parts that most runs lack are behind pointers.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Facts {
    pub row: Row,
    /// `None` if the source provides none of these columns for the run.
    pub reported: Option<Box<ReportedColumns>>,
    pub changes: RowChanges,
    pub record: Shared<Record>,
    pub keeps: RecordedTables,
    pub log: Shared<LogTail>,
    /// The row's owner, or else the worker whose newest heartbeat names the run.
    pub owner: Option<WorkerId>,
    pub beat_summary: Shared<HeartbeatSummary>,
    /// The unsettled effects, and any other that a command names.
    pub effects: Shared<Vec<Effect>>,
    /// The state changes and claims since the run's last new progress, newest first.
    pub transitions: Shared<Vec<Transition>>,
    /// When `init` adopted the database.
    pub adopted_at: Option<Time>,
    pub spent: Shared<BudgetUsage>,
    /// What runs of the same type needed. It is looked up only where it could change a verdict or a finding.
    pub usual: Option<std::sync::Arc<UsualTime>>,
    /// `None` if the run has no relatives, or they were not needed.
    pub family: Option<Box<Family>>,
    /// For a task, the session that works on it. For a session's finished run, the run in which it went on.
    pub session_status: Option<Box<SessionStatus>>,
    /// Set if the source is mapped and is read as of now.
    pub engine: Option<Box<EngineFacts>>,
    pub damage: Option<Box<Damage>>,
    /// Set if these facts were rebuilt for a past moment.
    pub past: Option<Box<PastMoment>>,
    /// Set if the run has finished and `prune` has removed its row.
    pub pruned: Option<Box<Tombstone>>,
}

shared_default!(HeartbeatSummary, Record, BudgetUsage, Vec<Effect>, Vec<Transition>);

/// Marks a run as rebuilt by `--at` for a time in the past, with warnings about what was not recorded then.
#[derive(Clone, Debug, PartialEq)]
pub struct PastMoment {
    pub at: Time,
    /// A warning for each part of the run that was not recorded at that moment.
    pub unrecorded: Vec<String>,
    /// The highest sequence number in the run's log at that moment.
    pub head: Option<Seq>,
    /// The run is a mapped source's and has changed since, so its token and its worker's heartbeats may be lost.
    pub is_from_engine: bool,
}

impl Facts {
    pub fn new(row: Row, keeps: RecordedTables) -> Self {
        Self { owner: row.owner.clone(), row, keeps, ..Self::default() }
    }

    pub fn state(&self) -> Option<State> {
        self.row.state.valid()
    }

    pub fn label(&self) -> Option<&Label> {
        let reported = self.reported.as_ref().and_then(|it| it.label.as_ref());
        reported.or_else(|| self.record.session.as_ref()?.folder.as_ref())
    }

    pub fn dispatch(&self) -> &Dispatch {
        self.reported.as_ref().map_or(Dispatch::NONE, |reported| &reported.dispatch)
    }

    /// The error that the run's own row reports.
    pub fn reported_error(&self) -> Option<&String> {
        self.reported.as_ref()?.last_error.as_ref()
    }

    /// How often the run has been started, if its own row counts that.
    pub fn reported_attempts(&self) -> Option<u32> {
        self.reported.as_ref()?.attempts
    }

    /// The runs that do the same kind of work as this one.
    pub fn alike(&self) -> RunGroup {
        RunGroup::alike(&self.row.queue, self.dispatch())
    }

    /// When the run could first be claimed.
    pub fn due_at(&self) -> Option<Time> {
        self.row.created_at.valid().max(self.row.not_before.valid())
    }

    /// The id of the original run if this one is a retry, and otherwise its own id.
    pub fn first_run(&self) -> &RunId {
        self.record.retry_of.as_ref().map_or(&self.row.id, |origin| &origin.first)
    }

    pub fn is_working(&self) -> bool {
        self.row.state.is_working()
    }

    pub fn is_final(&self) -> bool {
        self.row.state.is_final()
    }

    /// Whether the run has failed or was cancelled, which are the states from which it can be retried.
    pub fn is_unsuccessful(&self) -> bool {
        matches!(self.state(), Some(State::Failed | State::Cancelled))
    }

    /// The fencing token. NULL counts as 0.
    pub fn token(&self) -> Token {
        self.row.token.valid().unwrap_or_default()
    }

    pub fn seq(&self) -> Seq {
        self.row.seq.valid().unwrap_or_default()
    }

    /// The higher of the row's sequence number and the log's.
    pub fn head(&self) -> Seq {
        self.seq().max(self.log.head.unwrap_or_default())
    }

    /// `None` if the token or the sequence number is not a whole number.
    pub fn fence(&self) -> Option<Fence> {
        let readable = self.row.token.invalid().is_none() && self.row.seq.invalid().is_none();
        // For a past moment, a missing value was not recorded, so it cannot be taken for 0.
        let is_lost = self.past.as_ref().is_some_and(|past| {
            past.is_from_engine || self.row.state.is_missing() || self.row.seq.is_missing()
        });
        (readable && !is_lost).then(|| Fence {
            token: self.token(),
            seq: self.seq(),
            revision: self.changes.revision,
        })
    }

    /// Whether these facts were rebuilt for a past moment from an engine's records, which keep no token.
    pub fn is_rebuilt_from_engine(&self) -> bool {
        self.past.as_ref().is_some_and(|past| past.is_from_engine)
    }

    /// Whether a worker may be acting on the run. A state that cannot be read may hide one.
    pub fn is_leased(&self) -> bool {
        match self.state() {
            Some(State::Blocked) => self.ended_lease().is_none(),
            Some(state) => state.is_working(),
            None => true,
        }
    }

    /// Whether a worker is known to hold the run: it is working, or it is BLOCKED and has an owner.
    pub fn is_held_by_worker(&self) -> bool {
        self.is_working() || (self.state() == Some(State::Blocked) && self.lease_owner().is_some())
    }

    /// The owner of the current lease.
    pub fn lease_owner(&self) -> Option<&WorkerId> {
        self.owner.as_ref().filter(|_| self.is_leased())
    }

    /// What was recorded about the current lease.
    pub fn lease(&self) -> Option<&Lease> {
        self.record.lease.as_deref().filter(|lease| lease.token == self.token() && self.is_leased())
    }

    /// The agent's session whose hook reports under the current lease, whether the hook claimed that lease or a wrapper
    /// such as `worker exec` did.
    pub fn leased_session(&self) -> Option<&Session> {
        let session = self.record.session.as_deref()?;
        (self.is_leased() && session.token == self.token()).then_some(session)
    }

    /// The session that works on this task, if the current lease was claimed with `--session`.
    pub fn worked_on_by(&self) -> Option<&SessionStatus> {
        self.session_status
            .as_deref()
            .filter(|_| self.lease().is_some_and(|it| it.session.is_some()))
    }

    pub fn pause(&self) -> Option<&Pause> {
        self.record.pause.as_ref().filter(|pause| pause.token == self.token())
    }

    /// Whether the watchdog paused the run.
    pub fn is_parked(&self) -> bool {
        self.state() == Some(State::Paused) && self.pause().is_some_and(|pause| pause.by_watchdog)
    }

    /// The previous lease, if no token has been issued since the one that ended it.
    pub fn ended_lease(&self) -> Option<&EndedLease> {
        self.record.ended.as_deref().filter(|ended| ended.next_token == self.token())
    }

    /// The worker that holds the run or last held it, with what the current lease recorded about it.
    pub fn recorded_owner(&self) -> Owner {
        let recorded = self.lease().map(|lease| lease.owner.clone()).unwrap_or_default();
        Owner { worker: self.owner.clone(), ..recorded }
    }

    /// When the current lease was granted. Updating `leased_at` under the same token is not a new grant.
    pub fn granted_at(&self) -> StoredTime {
        let inserted = self.transitions.iter().find(|it| it.action == Action::SqlInsert);
        let held_by = self.changes.token_at.or(inserted.map(|it| it.at)).or(self.adopted_at);
        match (&self.row.leased_at, held_by) {
            (Stored::Missing, _) => self.changes.token_at.into(),
            (Stored::Valid(at), Some(held_by)) if at.is_future(held_by) => Stored::Valid(held_by),
            (column, _) => column.clone(),
        }
    }

    /// The live runs that this run may be waiting for.
    pub fn awaits(&self) -> &[RunId] {
        self.family.as_ref().map_or(&[], |family| &family.awaits)
    }

    pub fn waits_on(&self) -> Option<&WaitsOn> {
        self.family.as_ref()?.waits_on.as_ref()
    }

    /// When the run finished. `None` if it has not, or no time is recorded.
    pub fn ended_at(&self) -> Option<Time> {
        let row = &self.row;
        let at = self.changes.state_at.or(row.updated_at.valid()).or(row.progress_at.valid());
        at.filter(|_| self.is_final())
    }

    pub fn ended(&self) -> Option<FinishedRun> {
        let (Row { id, queue, parent, .. }, at) = (self.row.clone(), self.ended_at());
        Some(FinishedRun {
            id,
            queue,
            state: self.state().filter(|state| state.is_final())?,
            at,
            parent,
            dispatch: self.dispatch().clone(),
            due_at: self.due_at(),
            started_at: self.row.leased_at.valid(),
            is_cancelled_by_engine: false,
            heartbeat_at: None,
        })
    }

    pub fn effect(&self, key: Option<&EffectKey>) -> Option<&Effect> {
        self.effects.iter().find(|effect| effect.key.as_ref() == key)
    }

    pub fn open_effects(&self) -> impl Iterator<Item = &Effect> {
        self.effects.iter().filter(|effect| effect.is_open())
    }

    pub fn has_open_effect(&self) -> bool {
        self.effects.iter().any(Effect::is_open)
    }

    pub fn has_unsettled_effect(&self) -> bool {
        self.effects.iter().any(Effect::is_unsettled)
    }

    /// Whether a late result contradicts how one of its effects was settled.
    pub fn has_conflict(&self) -> bool {
        self.effects.iter().any(|effect| effect.conflict)
    }

    /// An open effect that no current lease is going to end.
    pub fn orphaned_effect(&self) -> Option<&Effect> {
        self.open_effects().find(|effect| !self.is_in_flight(effect))
    }

    /// Whether the current lease began `effect`, and may yet end it.
    pub fn is_in_flight(&self, effect: &Effect) -> bool {
        // An engine's worker records no effect, so none is ever its own.
        effect.is_open()
            && self.engine.is_none()
            && !self.is_rebuilt_from_engine()
            && self.is_leased()
            && effect.token == Some(self.token())
    }

    pub fn may_have_processes(&self) -> bool {
        let Record { lease, ended, session, .. } = &*self.record;
        lease.is_some() || ended.is_some() || session.is_some() || !self.effects.is_empty()
    }

    /// Every process on record for the run, so that the host can fill in each one's status.
    pub fn processes_mut(&mut self) -> impl Iterator<Item = &mut Process> {
        let record = self.record.to_mut();
        let lease = record.lease.iter_mut().map(|lease| &mut lease.owner);
        let ended = record.ended.iter_mut().map(|ended| &mut ended.owner);
        let effects = self.effects.to_mut().iter_mut().filter_map(|effect| effect.owner.as_mut());
        let agent = record.session.iter_mut().flat_map(|session| &mut session.process);
        lease.chain(ended).chain(effects).flat_map(Owner::processes_mut).chain(agent)
    }
}

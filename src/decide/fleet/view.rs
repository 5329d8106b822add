//! One database at one moment, with each of its runs judged.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};

use super::movement::{self, MovementSearch};
use crate::decide::run::advice::RunSource;
use crate::decide::run::verdict::{Judgement, judge};
use crate::decide::run::{progress, report, session};
use crate::model::*;

/// One run's loaded facts together with its verdict, as `status`, `stalled` and the watchdog work with it.
pub struct JudgedRun {
    pub facts: Box<Facts>,
    /// Boxed, so that a large fleet's judgements fit into the memory that was freed after loading it.
    pub judgement: Box<Judgement>,
}

impl JudgedRun {
    /// Whether the run is QUEUED, due and not on hold. One with an open effect or an unreadable time is not.
    pub fn is_claimable(&self, now: Time) -> bool {
        self.is_due(now) && !self.judgement.is_on_hold
    }

    fn is_due(&self, now: Time) -> bool {
        self.is_queued() && self.facts.row.not_before.valid() <= Some(now)
    }

    /// Whether the run is not yet due only because workers keep giving it back.
    pub fn is_backing_off(&self, now: Time) -> bool {
        self.is_queued()
            && !self.is_due(now)
            && !self.judgement.is_on_hold
            && self.judgement.tally.keeps_coming_back()
    }

    /// Whether the run is work that waits for a worker: it is claimable, or backing off.
    pub fn awaits_worker(&self, now: Time) -> bool {
        self.is_claimable(now) || self.is_backing_off(now)
    }

    fn is_queued(&self) -> bool {
        self.facts.state() == Some(State::Queued)
            && matches!(self.judgement.verdict, Verdict::Queued | Verdict::Churning)
    }

    pub fn holds_slot(&self) -> bool {
        session::holds_slot(&self.facts)
    }
}

/// A queue or job type whose most recently finished runs have failed: the input to a `runs_failing` finding.
pub struct FailingGroup {
    /// Set if the runs of one job type fail, in a queue that does not fail as a whole.
    pub job_type: Option<JobType>,
    pub queue: Option<Queue>,
    /// The failed runs among the newest `ended`, newest first, each with its reason.
    pub runs: Vec<(FinishedRun, Option<String>)>,
    pub ended: usize,
}

/// A finished run that is still being worked on: the input to a `work_after_end` finding.
pub struct WorkAfterEnd {
    pub run_id: RunId,
    pub state: State,
    pub ended_at: Time,
    /// The time of its newest step if it `has_steps`, and otherwise of its newest heartbeat.
    pub active_at: Time,
    pub has_steps: bool,
}

/// When a run was last created in a queue or source with `expect_every` set, to report one that gets no new runs.
pub struct Arrivals {
    pub queue: Option<Queue>,
    pub every: Span,
    /// The time of any arrival within `every`, or else of the newest one.
    pub last: Option<Time>,
}

/// Everything that one read found in one source at one moment: its judged runs, workers and watchdogs.
pub struct SourceView {
    pub source: Source,
    pub capabilities: Capabilities,
    pub now: Time,
    /// Whether `now` is a past time that `--at` asked for, and everything else was rebuilt for it.
    pub is_past: bool,
    /// Whether the source is a standby, and `now` is the time up to which it has replayed.
    pub is_behind: bool,
    /// Remarks for the reader that do not make the read incomplete.
    pub notes: Vec<String>,
    /// Why some runs may be missing from `runs`.
    pub gap: Option<String>,
    /// Why other data is missing: unreadable heartbeats or ledger, hidden rows, or a standby that lags.
    pub fault: Option<Error>,
    /// Other reasons why the answer may lack something, each with its own next step.
    pub problems: Vec<Error>,
    /// Whether the source deletes finished runs, which hides the fleet's movement.
    pub deletes_finished: bool,
    /// Whether `retry` can start the source's failed runs again.
    pub can_retry: bool,
    pub policies: Policies,
    /// Every run that is not final, or has an unsettled effect.
    pub runs: Vec<JudgedRun>,
    /// The finished runs that were asked for.
    pub finished: Vec<JudgedRun>,
    pub movements: Movements,
    pub failing: Vec<FailingGroup>,
    pub arrivals: Vec<Arrivals>,
    /// If a run has waited for `stall_after`: the runs that ended in that time, and the newest of each queue and type.
    pub recently_ended: Vec<FinishedRun>,
    pub work_after_end: Vec<WorkAfterEnd>,
    pub schedules: Vec<Schedule>,
    /// `None` if the source does not record the heartbeats of its engine's services.
    pub service_beats: Option<Vec<ServiceBeat>>,
    /// The times of recent claims. `None` if the database does not record claims.
    pub claims: Option<Vec<Time>>,
    /// The workers that sent a heartbeat recently, whether or not they hold a run.
    pub beat_summaries: Vec<(WorkerId, HeartbeatSummary)>,
    pub ticks: Vec<Tick>,
    /// The notifications that are stored in this source and have not been delivered.
    pub undelivered: Vec<Undelivered>,
}

impl SourceView {
    /// Judges `runs` and records their movement. The caller adds the movement of finished runs.
    #[allow(clippy::vec_box, reason = "each box is moved into a `JudgedRun`")]
    pub fn new(
        source: Source,
        capabilities: Capabilities,
        now: Time,
        policies: Policies,
        runs: Vec<Box<Facts>>,
    ) -> Self {
        let mut movements = Movements::new();
        let judged = runs.into_iter().map(|facts| {
            let policy = policies.of(&facts.row);
            let judgement = judge(&facts, now, &policy);
            let by_session = facts.worked_on_by().and_then(|session| session.moved_at);
            if let Some(at) = progress::moved_at(&facts, now, &policy).max(by_session) {
                movement::note(&mut movements, facts.row.queue.clone(), at);
            }
            JudgedRun { facts, judgement: Box::new(judgement) }
        });
        let runs = judged.collect();
        let mut notes = policies.notes();
        notes.extend(
            policies.holds().into_iter().map(|queue| hold_note(&source, capabilities, queue)),
        );
        Self {
            source,
            capabilities,
            now,
            is_past: false,
            is_behind: false,
            notes,
            gap: None,
            fault: None,
            problems: Vec::new(),
            deletes_finished: false,
            can_retry: capabilities.can_write(),
            policies,
            runs,
            finished: Vec::new(),
            movements,
            failing: Vec::new(),
            arrivals: Vec::new(),
            recently_ended: Vec::new(),
            work_after_end: Vec::new(),
            schedules: Vec::new(),
            service_beats: None,
            claims: None,
            beat_summaries: Vec::new(),
            ticks: Vec::new(),
            undelivered: Vec::new(),
        }
    }

    pub fn has_ledger(&self) -> bool {
        self.capabilities.writes_through_engine() && self.source.ledger.is_some()
    }

    pub fn latest(&self) -> Time {
        latest(self.now, self.is_past)
    }

    /// Starts a search for movement among the runs that are not in this view.
    pub fn search(&self) -> MovementSearch<'_> {
        let waiting = self.runs.iter().filter(|run| run.awaits_worker(self.now));
        let queues: BTreeSet<_> = waiting.map(|run| run.facts.row.queue.as_ref()).collect();
        let with_horizon =
            |queue: Option<&Queue>| (queue.cloned(), self.now - self.stall_after(queue));
        MovementSearch {
            policies: &self.policies,
            latest: self.latest(),
            live: self.runs.iter().map(|run| run.facts.row.id.clone()).collect(),
            waiting: queues.into_iter().map(with_horizon).collect(),
            movements: self.movements.clone(),
            unchecked: BTreeMap::new(),
            last_work: BTreeMap::new(),
        }
    }

    /// What is needed to suggest commands for this source's runs.
    pub fn run_source(&self) -> RunSource<'_> {
        RunSource::new(&self.source, self.capabilities)
    }

    pub fn effects(&self, run: &JudgedRun) -> Vec<EffectReport> {
        report::effects(self.run_source(), &run.facts, self.now, &self.policies.of(&run.facts.row))
    }

    pub fn report(&self, run: &JudgedRun) -> RunReport {
        let policy = self.policies.of(&run.facts.row);
        let stored = self.policies.stored().filter(|_| run.judgement.verdict.needs_attention());
        let needs_force = stored.is_some_and(|stored| {
            judge(&run.facts, self.now, &stored.of(&run.facts.row)).shows_nothing_stuck()
        });
        let source = RunSource { needs_force, ..self.run_source() };
        report::judged_run(source, &run.facts, &run.judgement, self.now, &policy)
    }

    pub fn stall_after(&self, queue: Option<&Queue>) -> Span {
        self.policies.get(queue, Some(State::Queued)).stall_after
    }

    /// Whether `run` is claimable or backing off, and has waited for `stall_after` or longer.
    pub fn is_late(&self, run: &JudgedRun) -> bool {
        run.is_queued()
            && !run.judgement.is_on_hold
            && run
                .judgement
                .waited
                .is_some_and(|waited| waited >= self.stall_after(run.facts.row.queue.as_ref()))
    }

    pub fn has_late_work(&self) -> bool {
        self.runs.iter().any(|run| self.is_late(run))
    }

    /// The claimable runs that have waited for `stall_after` or longer, each with its wait.
    pub fn long_waits(&self) -> impl Iterator<Item = (&RunId, Span)> {
        let late = self.runs.iter().filter(|run| run.is_claimable(self.now) && self.is_late(run));
        late.filter_map(|run| Some((&run.facts.row.id, run.judgement.waited?)))
    }

    pub fn queues(&self) -> Vec<QueueReport> {
        let mut queues = BTreeMap::new();
        let blank = |queue: Option<&Queue>| QueueReport {
            source: self.source.name.clone(),
            queue: queue.cloned(),
            is_imported: self.capabilities.is_imported(),
            ..QueueReport::default()
        };
        for (queue, at) in &self.movements {
            let report = queues.entry(queue.as_ref()).or_insert(blank(queue.as_ref()));
            report.last_movement_age_s = Some(self.now.since(*at).whole_seconds());
        }
        for run in self.runs.iter().filter(|run| run.judgement.verdict != Verdict::Done) {
            let queue = run.facts.row.queue.as_ref();
            let report = queues.entry(queue).or_insert_with(|| blank(queue));
            *report.verdicts.entry(run.judgement.verdict).or_default() += 1;
            report.working += usize::from(run.holds_slot());
            let is_waiting = run.is_queued() && !run.judgement.is_on_hold;
            let waited = run.judgement.waited.map(Span::whole_seconds).filter(|_| is_waiting);
            report.oldest_waiting_s = report.oldest_waiting_s.max(waited);
            report.backing_off += usize::from(run.is_backing_off(self.now));
            if run.is_claimable(self.now) {
                report.claimable += 1;
                report.oldest_claimable_s = report.oldest_claimable_s.max(waited);
            } else if run.is_due(self.now) {
                report.held += 1;
            } else if run.is_queued() {
                report.scheduled += 1;
            }
        }
        if queues.is_empty() { vec![blank(None)] } else { queues.into_values().collect() }
    }
}

/// The latest timestamp that a read at `now` accepts. A read of the present allows for clock skew.
pub fn latest(now: Time, is_past: bool) -> Time {
    if is_past { now } else { now + Time::SKEW }
}

/// A note that claims are on hold, with how to lift the hold. A `queue` of `None` means all queues.
pub fn hold_note(source: &Source, capabilities: Capabilities, queue: Option<&Queue>) -> String {
    let in_queue = prefixed(" in queue ", queue);
    let mut configured = source.mapping.iter().flat_map(|mapping| &mapping.policy.0);
    if capabilities.is_snapshot() {
        format!("claims were on hold{in_queue}")
    } else if configured.any(|(scope, it)| it.key() == "hold" && scope.queue.as_ref() == queue) {
        format!(
            "the configuration sets `hold`{in_queue}, which stops only the workers that read it; take it out there to lift it"
        )
    } else {
        let lift = CommandLine::new("policy unset").argument("hold").option_if("--queue", queue);
        format!("claims are on hold{in_queue}; `{}` lets them go on", source.aim(lift))
    }
}

/// The runs that `is_wanted` chooses, sorted by verdict and then by how long each has been waiting or quiet.
pub fn worst_first(
    views: &[SourceView],
    is_wanted: impl Fn(&JudgedRun) -> bool,
) -> Vec<(&SourceView, &JudgedRun)> {
    let all = views.iter().flat_map(|view| view.runs.iter().map(move |run| (view, run)));
    let mut wanted: Vec<_> = all.filter(|(_, run)| is_wanted(run)).collect();
    wanted.sort_by_key(|(_, JudgedRun { facts, judgement })| {
        // A scheduled run has not begun to wait, however old its row.
        let quiet = judgement.progress_age.filter(|_| judgement.verdict != Verdict::Queued);
        // A run that waits for another comes after the run that it waits for.
        let awaited = facts.waits_on().filter(|_| judgement.verdict == Verdict::Waiting);
        let rank = awaited.map(|awaited| awaited.verdict.max(Verdict::Waiting));
        let longest_first = Reverse(judgement.waited.or(quiet));
        (rank.unwrap_or(judgement.verdict), rank.is_some(), longest_first, &facts.row.id)
    });
    wanted
}

/// The finished runs that were asked for, newest first.
pub fn newest_finished(views: &[SourceView], most: usize) -> Vec<(&SourceView, &JudgedRun)> {
    let all = views.iter().flat_map(|view| view.finished.iter().map(move |run| (view, run)));
    let mut newest: Vec<_> = all.collect();
    newest.sort_by_key(|(_, run)| Reverse(run.facts.ended_at()));
    newest.truncate(most);
    newest
}

/// The sources that share workers. Snapshots are left out if any source is live, since they lend it no slots.
pub fn pool(views: &[SourceView]) -> Vec<&SourceView> {
    let has_live = views.iter().any(|view| !view.capabilities.is_snapshot());
    views.iter().filter(|view| !has_live || !view.capabilities.is_snapshot()).collect()
}

pub fn is_in_pool(pool: &[&SourceView], queue: &QueueReport) -> bool {
    pool.iter().any(|view| view.source.name == queue.source)
}

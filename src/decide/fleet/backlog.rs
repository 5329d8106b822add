//! Findings about work that waits too long: a stalled fleet, a starved queue, or a run that is passed over.

use std::collections::BTreeMap;

use super::limits;
use super::starts::Starts;
use super::view::{self, JudgedRun, SourceView};
use super::words::{FleetWording, queue_finding};
use crate::model::*;

/// A queue in which runs have waited too long to be claimed: a candidate for a finding such as `queue_starved`.
struct LateQueue<'a> {
    view: &'a SourceView,
    starts: &'a Starts<'a>,
    report: &'a QueueReport,
    limit: Span,
    /// The runs that have waited for `limit`, except those that wait for the holder of their lock.
    late: Vec<&'a JudgedRun>,
    /// The queue's runs that hold a slot.
    working: Vec<&'a JudgedRun>,
    /// `None` if the number of slots is unknown, or the source is a snapshot that is read beside live sources.
    idle_slots: Option<usize>,
    is_pooled: bool,
    /// The sources whose workers could serve the queue, its own included.
    rivals: Vec<&'a Starts<'a>>,
    /// A worker that sends heartbeats and has nothing to do.
    idle_worker: Option<&'a WorkerId>,
    is_only_queue: bool,
    /// Whether a session that may serve the queue has just gone on after a usage limit.
    is_resuming: bool,
}

impl LateQueue<'_> {
    fn longest_wait(&self) -> Span {
        self.late.iter().filter_map(|run| run.judgement.waited).max().unwrap_or_default()
    }

    /// How long work has waited with no movement, given the time since the last movement.
    fn still_for(&self, movement: Option<Span>) -> Span {
        movement.map_or(self.longest_wait(), |age| age.min(self.longest_wait()))
    }

    fn due_at(&self, run: &JudgedRun) -> Time {
        self.view.now - run.judgement.waited.unwrap_or_default()
    }

    fn wait_after(&self) -> Span {
        self.view.policies.get(self.report.queue.as_ref(), Some(State::Queued)).wait_after
    }

    fn had_room_for(&self, run: &JudgedRun) -> bool {
        self.rivals.iter().any(|starts| starts.had_room_for(run, self.due_at(run)))
    }

    /// Whether a long step in this queue explains the wait. It does not if a slot is known to be free.
    fn is_excused(&self) -> bool {
        let still_for = self.still_for(self.report.last_movement_age_s);
        // Where there are other queues, an idle worker may be one that serves only those.
        let has_spare_worker = self.idle_worker.is_some() && self.is_only_queue;
        let is_fleet_full = !has_spare_worker && self.longest_wait() <= self.wait_after();
        // Runs of one slow type may well be meant to run one after another, whatever else is idle.
        let is_batch = |run: &JudgedRun| {
            self.late
                .iter()
                .all(|late| late.facts.dispatch().job_type == run.facts.dispatch().job_type)
        };
        let is_long = |run: &&JudgedRun| {
            run.judgement.is_inside_deadline(self.view.now)
                || (is_busy_as_usual(self.view, run, still_for) && (is_fleet_full || is_batch(run)))
        };
        self.is_resuming || (self.idle_slots.unwrap_or(0) == 0 && self.working.iter().any(is_long))
    }

    /// Where successes are deleted, only the runs that are under way or were tried show that the queue is served.
    fn is_moving(&self) -> bool {
        if self.view.deletes_finished {
            self.starts.has_recent_in(&self.report.queue)
        } else {
            !has_not_moved(self.report.last_movement_age_s, self.limit)
        }
    }

    fn numbers(&self, fleet: &Fleet) -> BacklogNumbers {
        BacklogNumbers {
            queue: self.report.queue.clone(),
            claimable: self.report.claimable,
            backing_off: self.report.backing_off,
            oldest_claimable_s: self.report.oldest_waiting_s.unwrap_or_default(),
            slots: fleet.slots.filter(|_| self.is_pooled),
            idle_slots: self.idle_slots,
            last_movement_age_s: self.report.last_movement_age_s,
            claims_since: None,
            stall_after_s: self.limit,
        }
    }

    fn finding(&self, code: FindingCode, what: &str, numbers: FindingNumbers) -> Finding {
        queue_finding(code, &self.view.source, self.report.queue.as_ref(), what, numbers)
    }
}

fn has_not_moved(movement: Option<Span>, limit: Span) -> bool {
    movement.is_none_or(|age| age >= limit)
}

/// Whether `run` is healthy, and of a type so slow that `still_for` without movement is normal. Up to `max_failures`
/// runs in a row may fail before that is a finding of its own, and a failure is no movement.
fn is_busy_as_usual(view: &SourceView, run: &JudgedRun, still_for: Span) -> bool {
    let usual = run.facts.usual.as_ref().and_then(|usual| usual.longest);
    run.judgement.verdict == Verdict::Ok
        && usual.is_some_and(|usual| {
            still_for <= usual.times(view.policies.of(&run.facts.row).max_failures)
        })
}

/// The longest usual time that can excuse no wait, by the rule of `is_busy_as_usual`.
pub fn negligible_for_waits(policy: &Policy) -> Span {
    policy.stall_after.divided_by(i64::from(policy.max_failures))
}

pub fn find(views: &[SourceView], words: &FleetWording) -> Vec<Finding> {
    let (fleet, pool) = (words.fleet, view::pool(views));
    if !views.iter().any(SourceView::has_late_work) {
        return Vec::new();
    }
    let starts: Vec<_> = views.iter().map(Starts::of).collect();
    let pooled: Vec<_> = starts
        .iter()
        .filter(|starts| pool.iter().any(|view| std::ptr::eq(*view, starts.view)))
        .collect();
    let is_resuming = pool.iter().any(|view| limits::has_just_resumed(view));
    let late: Vec<_> =
        starts.iter().flat_map(|starts| late_queues(starts, &pooled, fleet, is_resuming)).collect();
    let Some(mut stalled) = fleet_stalled(&late, &pool, words) else {
        return late.iter().filter_map(|queue| of_queue(queue, words)).collect();
    };
    let (own, others): (Vec<_>, Vec<_>) = late.iter().partition(|queue| queue.is_pooled);
    if own.iter().all(|queue| queue.late.iter().all(|run| queue.had_room_for(run))) {
        stalled.per_queue_findings = own
            .iter()
            .map(|queue| of_queue(queue, words))
            .collect::<Option<_>>()
            .unwrap_or_default();
    }
    [stalled].into_iter().chain(others.iter().filter_map(|queue| of_queue(queue, words))).collect()
}

fn of_queue(queue: &LateQueue, words: &FleetWording) -> Option<Finding> {
    let is_only_skipped_work =
        queue.late.iter().all(|run| queue.starts.passed_over(run, queue.due_at(run)));
    let skipped = is_only_skipped_work.then(|| passed_over(queue, words)).flatten();
    skipped.or_else(|| queue_starved(queue, words)).or_else(|| passed_over(queue, words))
}

/// `pooled` are the sources that share workers.
fn late_queues<'a>(
    starts: &'a Starts<'a>,
    pooled: &[&'a Starts<'a>],
    fleet: &'a Fleet,
    is_resuming: bool,
) -> Vec<LateQueue<'a>> {
    let (view, is_pooled) = (starts.view, pooled.iter().any(|other| std::ptr::eq(*other, starts)));
    let idle_worker =
        (is_pooled && view.has_late_work()).then(|| idle_worker(pooled, fleet)).flatten();
    let blank = |report: &'a QueueReport| LateQueue {
        view,
        starts,
        report,
        limit: view.stall_after(report.queue.as_ref()),
        late: Vec::new(),
        working: Vec::new(),
        idle_slots: fleet.idle_slots.filter(|_| is_pooled),
        is_pooled,
        rivals: if is_pooled { pooled.to_vec() } else { vec![starts] },
        idle_worker,
        is_only_queue: fleet.queues.len() == 1,
        is_resuming: is_pooled && is_resuming,
    };
    let reports = fleet.queues.iter().filter(|report| report.source == view.source.name);
    let mut queues: BTreeMap<_, _> = reports.map(|report| (&report.queue, blank(report))).collect();
    for run in &view.runs {
        let Some(queue) = queues.get_mut(&run.facts.row.queue) else { continue };
        if view.is_late(run) && !starts.is_behind_holder(run) {
            queue.late.push(run);
        } else if run.facts.is_leased() {
            queue.working.push(run);
        }
    }
    queues.into_values().filter(|queue| !queue.late.is_empty()).collect()
}

fn idle_worker<'a>(pooled: &[&Starts], fleet: &'a Fleet) -> Option<&'a WorkerId> {
    let mut idle =
        fleet.workers.iter().filter(|it| it.liveness == Liveness::Alive && it.holds.is_empty());
    // A worker that seems idle may hold a run that names no owner, or be between two runs.
    let may_be_busy = pooled.iter().map(|Starts { view, .. }| {
        let unowned =
            view.runs.iter().filter(|run| run.facts.is_working() && run.facts.owner.is_none());
        let has_just_ended = |run: &&FinishedRun| {
            run.at.is_some_and(|at| view.now.since(at) < view.policies.base().beat_every)
        };
        unowned.count() + view.recently_ended.iter().filter(has_just_ended).count()
    });
    idle.nth(may_be_busy.sum()).map(|report| &report.worker)
}

/// The numbers of a finding about waiting work, in words.
fn sentence(numbers: &BacklogNumbers, words: &FleetWording) -> String {
    let BacklogNumbers {
        claimable, oldest_claimable_s: oldest, last_movement_age_s: movement, ..
    } = *numbers;
    let least = words.at_least;
    let backing_off = match numbers.backing_off {
        0 => String::new(),
        count => format!(" and {count} backing off"),
    };
    let mut parts = vec![format!("{least}{claimable} claimable{backing_off} (oldest {oldest})")];
    parts.extend(words.slots().filter(|_| numbers.slots.is_some()));
    parts.push(words.movement(movement));
    let since = if movement.is_some() { " since" } else { "" };
    let claims = numbers.claims_since.map(|claims| counted(claims, "claim"));
    parts.extend(claims.map(|claims| format!("{least}{claims}{since}")));
    format!("{} (limit {})", parts.join(", "), numbers.stall_after_s.exact())
}

fn fleet_stalled(
    late: &[LateQueue],
    pool: &[&SourceView],
    words: &FleetWording,
) -> Option<Finding> {
    let fleet = words.fleet;
    let is_unserved = |queue: &&LateQueue| {
        let still_for = queue.still_for(fleet.last_movement_age_s);
        let is_busy =
            |view: &&SourceView| view.runs.iter().any(|run| is_busy_as_usual(view, run, still_for));
        queue.is_pooled
            && has_not_moved(fleet.last_movement_age_s, queue.limit)
            && !queue.is_excused()
            && (!queue.view.deletes_finished || !queue.starts.has_recent())
            && (queue.idle_slots > Some(0) || !pool.iter().any(is_busy))
    };
    let limit = late.iter().filter(is_unserved).map(|queue| queue.limit).min()?;
    let queues = || fleet.queues.iter().filter(|queue| view::is_in_pool(pool, queue));
    let moved_at = pool.iter().flat_map(|view| view.movements.values()).max();
    let since = |times: &Vec<Time>| times.iter().filter(|at| Some(*at) > moved_at).count();
    let numbers = BacklogNumbers {
        queue: None,
        claimable: queues().map(|queue| queue.claimable).sum(),
        backing_off: queues().map(|queue| queue.backing_off).sum(),
        oldest_claimable_s: queues()
            .filter_map(|queue| queue.oldest_waiting_s)
            .max()
            .unwrap_or_default(),
        slots: fleet.slots,
        idle_slots: fleet.idle_slots,
        last_movement_age_s: fleet.last_movement_age_s,
        claims_since: pool
            .iter()
            .filter_map(|view| view.claims.as_ref().map(since))
            .reduce(|a, b| a + b),
        stall_after_s: limit,
    };
    let message = format!("fleet stalled: {}", sentence(&numbers, words));
    Some(Finding::new(FindingCode::FleetStalled, message, FindingNumbers::Backlog(numbers)))
}

fn queue_starved(queue: &LateQueue, words: &FleetWording) -> Option<Finding> {
    if queue.is_moving() || queue.is_excused() {
        return None;
    }
    let why = match queue.idle_slots {
        Some(0) => return None,
        Some(_) => None,
        None => Some(free_worker(queue)?),
    };
    let (numbers, oldest) =
        (queue.numbers(words.fleet), queue.late.iter().max_by_key(|run| run.judgement.waited)?);
    // Unless other work starts, nothing shows that it is the version that holds the run back.
    let due_at = Some(queue.due_at(oldest)).filter(|_| queue.had_room_for(oldest));
    let needs = due_at.and_then(|due_at| queue.starts.needs(oldest, due_at));
    let what = format!(
        "{}{}{}",
        sentence(&numbers, words),
        prefixed("; ", why),
        prefixed("; the oldest run ", needs)
    );
    let missing_version =
        due_at.and_then(|due_at| queue.starts.missing_version(oldest, due_at)).cloned();
    Some(Finding {
        missing_version,
        ..queue.finding(FindingCode::QueueStarved, &what, FindingNumbers::Backlog(numbers))
    })
}

/// Where the number of slots is unknown: what shows that the queue does not merely wait for a busy fleet.
fn free_worker(queue: &LateQueue) -> Option<String> {
    // The stalled run pages, and the workers that are free may not serve its queue.
    let is_held_up = queue.working.iter().any(|run| {
        run.judgement.verdict == Verdict::Stalled
            && run.judgement.heartbeats.liveness == Liveness::Alive
    });
    let is_overdue = queue.longest_wait() > queue.wait_after();
    if is_held_up && !is_overdue {
        None
    } else if queue.late.iter().any(|run| queue.had_room_for(run)) {
        Some("workers have started newer work meanwhile".to_owned())
    } else if let Some(worker) = queue.idle_worker {
        Some(format!("worker {worker} is idle"))
    } else {
        is_overdue.then(|| format!("that is past wait_after ({})", queue.wait_after().exact()))
    }
}

/// Finds a run that workers leave waiting. One that they take and give back does not count.
fn passed_over(queue: &LateQueue, words: &FleetWording) -> Option<Finding> {
    let now = queue.view.now;
    let has_idle_slot = queue.idle_slots > Some(0) && !queue.is_excused();
    let on_offer = |run: &JudgedRun| {
        let offered_at = run.facts.changes.state_at.max(run.facts.row.not_before.valid());
        let waited = run.judgement.waited.filter(|_| run.is_claimable(now))?;
        Some(offered_at.map_or(waited, |at| waited.min(now.since(at))))
            .filter(|waited| *waited >= queue.limit)
    };
    let runs = queue.late.iter().filter_map(|run| Some((on_offer(run)?, *run)));
    let runs: Vec<_> = runs
        .filter(|(waited, run)| has_idle_slot || queue.starts.passed_over(run, now - *waited))
        .collect();
    let &(oldest, run) = runs.iter().max_by_key(|(waited, run)| (*waited, &run.facts.row.id))?;
    let backlog = BacklogNumbers {
        oldest_claimable_s: oldest.whole_seconds(),
        backing_off: 0,
        ..queue.numbers(words.fleet)
    };
    let (id, dispatch) = (&run.facts.row.id, run.facts.dispatch().clone());
    let mut what = sentence(&backlog, words);
    let mut missing_version = None;
    if queue.starts.passed_over(run, now - oldest) {
        let others = (runs.len() > 1).then(|| counted(runs.len() - 1, "other"));
        let kind = dispatch
            .partition
            .as_ref()
            .map(Label::as_str)
            .or(dispatch.job_type.as_ref().map(JobType::as_str));
        let needs = queue.starts.needs(run, now - oldest).map(|needs| format!("it {needs}"));
        let why = needs.or(kind.map(|kind| format!("no run of {kind} has started")));
        what += &format!(
            "; newer runs start before run {id}{}{}",
            prefixed(" and ", others),
            prefixed(": ", why)
        );
        missing_version = queue.starts.missing_version(run, now - oldest).cloned();
    }
    let numbers = FindingNumbers::PassedOver {
        backlog: Box::new(backlog),
        run_id: id.clone(),
        job_type: dispatch.job_type,
        lock_key: dispatch.lock,
        partition_key: dispatch.partition,
        app_version: dispatch.version,
    };
    let next = vec![queue.view.run_source().command("status", &run.facts)];
    Some(Finding {
        next,
        missing_version,
        ..queue.finding(FindingCode::PassedOver, &what, numbers)
    })
}

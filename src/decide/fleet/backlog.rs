//! Findings about work that waits too long: a stalled fleet, a starved queue, or a run that is passed over.

use std::collections::BTreeMap;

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
}

impl LateQueue<'_> {
    fn longest_wait(&self) -> Span {
        self.late.iter().filter_map(|run| run.judgement.waited).max().unwrap_or_default()
    }

    /// How long work has waited with no movement, given the time since the last movement.
    fn still_for(&self, movement: Option<Span>) -> Span {
        movement.map_or(self.longest_wait(), |age| age.min(self.longest_wait()))
    }

    /// Whether a long step in this queue explains the wait. It does not if a slot is known to be free.
    fn is_excused(&self) -> bool {
        let still_for = self.still_for(self.report.last_movement_age_s);
        let is_long = |run: &&JudgedRun| {
            run.judgement.is_inside_deadline(self.view.now)
                || is_busy_as_usual(self.view, run, still_for)
        };
        self.idle_slots.unwrap_or(0) == 0 && self.working.iter().any(is_long)
    }

    /// Where successes are deleted, only the runs that are under way or were tried show that the queue is served.
    fn is_moving(&self) -> bool {
        if self.view.deletes_finished {
            self.starts.has_any_in(&self.report.queue)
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
pub fn harmless_usual_time(policy: &Policy) -> Span {
    Span::millis(policy.stall_after.as_millis() / i64::from(policy.max_failures))
}

pub fn find(views: &[SourceView], words: &FleetWording) -> Vec<Finding> {
    let (fleet, pool) = (words.fleet, view::pool(views));
    if !views.iter().any(SourceView::has_late_work) {
        return Vec::new();
    }
    let starts: Vec<_> = views.iter().map(Starts::of).collect();
    let late = views
        .iter()
        .zip(&starts)
        .flat_map(|(view, starts)| late_queues(view, starts, fleet, &pool));
    let mut late: Vec<_> = late.collect();
    let stalled = fleet_stalled(&late, &pool, words);
    late.retain(|queue| stalled.is_none() || !queue.is_pooled);
    let of_queues = late.iter().filter_map(|queue| {
        let rivals = views.iter().zip(&starts).filter(|(view, _)| {
            view.source.name == queue.view.source.name
                || (queue.is_pooled && pool.iter().any(|it| it.source.name == view.source.name))
        });
        queue_starved(queue, &Vec::from_iter(rivals), words).or_else(|| passed_over(queue, words))
    });
    let of_queues: Vec<_> = of_queues.collect();
    stalled.into_iter().chain(of_queues).collect()
}

fn late_queues<'a>(
    view: &'a SourceView,
    starts: &'a Starts<'a>,
    fleet: &'a Fleet,
    pool: &[&SourceView],
) -> Vec<LateQueue<'a>> {
    let reports = fleet.queues.iter().filter(|report| report.source == view.source.name);
    let blank = |report: &'a QueueReport| {
        let is_pooled = view::is_in_pool(pool, report);
        let (limit, idle_slots) =
            (view.stall_after(report.queue.as_ref()), fleet.idle_slots.filter(|_| is_pooled));
        let queue = LateQueue {
            view,
            starts,
            report,
            limit,
            late: Vec::new(),
            working: Vec::new(),
            idle_slots,
            is_pooled,
        };
        (&report.queue, queue)
    };
    let mut queues: BTreeMap<_, _> = reports.map(blank).collect();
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
            && (!queue.view.deletes_finished || queue.starts.is_empty())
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

/// `rivals` are the sources whose workers could serve the queue, its own included.
fn queue_starved(
    queue: &LateQueue,
    rivals: &[(&SourceView, &Starts)],
    words: &FleetWording,
) -> Option<Finding> {
    if queue.is_moving() || queue.is_excused() {
        return None;
    }
    let why = match queue.idle_slots {
        Some(0) => return None,
        Some(_) => None,
        None => Some(free_worker(queue, rivals, words.fleet)?),
    };
    let numbers = queue.numbers(words.fleet);
    let oldest = queue.late.iter().max_by_key(|run| run.judgement.waited);
    let is_held_back = |run: &&&JudgedRun| {
        run.facts.dispatch().lock.is_some() || run.facts.dispatch().version.is_some()
    };
    let obstacle = oldest.filter(is_held_back).and_then(|run| queue.starts.obstacle(run));
    let what = format!(
        "{}{}{}",
        sentence(&numbers, words),
        prefixed("; ", why),
        prefixed("; of the oldest run, ", obstacle)
    );
    Some(queue.finding(FindingCode::QueueStarved, &what, FindingNumbers::Backlog(numbers)))
}

/// Where the number of slots is unknown: what shows that the queue does not merely wait for a busy fleet.
fn free_worker(
    queue: &LateQueue,
    rivals: &[(&SourceView, &Starts)],
    fleet: &Fleet,
) -> Option<String> {
    let (now, policy) =
        (queue.view.now, queue.view.policies.get(queue.report.queue.as_ref(), Some(State::Queued)));
    let had_room = |run: &&JudgedRun| {
        let due_at = now - run.judgement.waited.unwrap_or_default();
        rivals.iter().any(|(_, starts)| starts.had_room_for(run, due_at))
    };
    // The stalled run pages, and the workers that are free may not serve its queue.
    let is_held_up = queue.working.iter().any(|run| {
        run.judgement.verdict == Verdict::Stalled
            && run.judgement.signal.liveness == Liveness::Alive
    });
    let is_overdue = queue.longest_wait() > policy.wait_after;
    if is_held_up && !is_overdue {
        return None;
    }
    if queue.late.iter().any(had_room) {
        return Some("workers have started newer work meanwhile".to_owned());
    }
    let idle: Vec<_> = fleet
        .workers
        .iter()
        .filter(|it| it.liveness == Liveness::Alive && it.holds.is_empty())
        .collect();
    // A worker that seems idle may hold a run that names no owner, or be between two runs.
    let may_be_busy = rivals.iter().map(|(view, _)| {
        let unowned =
            view.runs.iter().filter(|run| run.facts.is_working() && run.facts.owner.is_none());
        let has_just_ended =
            |run: &&FinishedRun| run.at.is_some_and(|at| view.now.since(at) < policy.beat_every);
        unowned.count() + view.ended_lately.iter().filter(has_just_ended).count()
    });
    if let Some(worker) = idle.first().filter(|_| queue.is_pooled && idle.len() > may_be_busy.sum())
    {
        return Some(format!("worker {} is idle", worker.worker));
    }
    is_overdue.then(|| format!("that is past wait_after ({})", policy.wait_after.exact()))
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
    if queue.starts.passed_over(run, now - oldest) {
        let others = (runs.len() > 1).then(|| counted(runs.len() - 1, "other"));
        let obstacle = prefixed(": ", queue.starts.obstacle(run));
        what += &format!("; newer runs start before {id}{}{obstacle}", prefixed(" and ", others));
    }
    let numbers = FindingNumbers::PassedOver {
        backlog: Box::new(backlog),
        run_id: id.clone(),
        job_type: dispatch.job_type,
        lock_key: dispatch.lock,
        partition_key: dispatch.partition,
        app_version: dispatch.version,
    };
    let next = vec![queue.view.place().command("status", &run.facts)];
    Some(Finding { next, ..queue.finding(FindingCode::PassedOver, &what, numbers) })
}

//! Findings about work that waits too long: a stalled fleet, a starved queue, or a run that is passed over.

use super::view::{self, SourceView};
use super::words::FleetWording;
use crate::model::*;

/// A queue in which a run has waited too long to be claimed: a candidate for a finding such as `queue_starved`.
struct LateQueue<'a> {
    view: &'a SourceView,
    queue: &'a QueueReport,
    limit: Span,
    /// `None` if the number of slots is unknown, or the source is a snapshot that is read beside live sources.
    idle_slots: Option<usize>,
    is_pooled: bool,
}

impl LateQueue<'_> {
    fn runs(&self) -> impl Iterator<Item = &view::JudgedRun> {
        self.view.runs.iter().filter(|run| run.facts.row.queue == self.queue.queue)
    }

    /// Whether a run in this queue declared a long step, which explains the wait unless a slot is known to be free.
    fn is_excused(&self) -> bool {
        self.idle_slots.unwrap_or(0) == 0
            && self.runs().any(|run| run.judgement.is_inside_deadline(self.view.now))
    }

    fn backlog(&self) -> Backlog {
        Backlog {
            claimable: self.queue.claimable,
            backing_off: self.queue.backing_off,
            oldest: self.queue.oldest_waiting_s.unwrap_or_default(),
            movement: self.queue.last_movement_age_s,
            claims: None,
            limit: self.limit,
            shows_slots: self.is_pooled,
        }
    }
}

fn has_not_moved(movement: Option<Span>, limit: Span) -> bool {
    movement.is_none_or(|age| age >= limit)
}

pub fn find(views: &[SourceView], words: &FleetWording) -> Vec<Finding> {
    let (fleet, pool) = (words.fleet, view::pool(views));
    let waiting = fleet.queues.iter().filter_map(|queue| {
        let view = views.iter().find(|view| view.source.name == queue.source)?;
        let limit = view.stall_after(queue.queue.as_ref());
        let is_pooled = view::is_in_pool(&pool, queue);
        let idle_slots = fleet.idle_slots.filter(|_| is_pooled);
        let is_late = queue.oldest_waiting_s >= Some(limit);
        is_late.then_some(LateQueue { view, queue, limit, idle_slots, is_pooled })
    });
    let mut waiting: Vec<_> = waiting.filter(|waiting| !waiting.is_excused()).collect();
    let measurable = waiting.iter().filter(|it| it.is_pooled && !it.view.deletes_finished);
    let limit = measurable.map(|waiting| waiting.limit).min();
    let stalled = limit.filter(|limit| has_not_moved(fleet.last_movement_age_s, *limit));
    waiting.retain(|it| (stalled.is_none() || !it.is_pooled) && it.idle_slots != Some(0));
    let of_queues = waiting.iter().filter_map(|it| {
        if has_not_moved(it.queue.last_movement_age_s, it.limit) && !it.view.deletes_finished {
            Some(of_queue(FindingCode::QueueStarved, it, it.backlog(), words))
        } else {
            passed_over(it, words)
        }
    });
    stalled.map(|limit| fleet_stalled(&pool, words, limit)).into_iter().chain(of_queues).collect()
}

/// A note about long waits in a source that deletes finished runs, where movement cannot be measured.
pub fn long_wait_note(view: &SourceView) -> Option<String> {
    let (oldest, count) =
        (view.long_waits().map(|(_, waited)| waited).max()?, view.long_waits().count());
    let count = counted(count, "run");
    Some(format!(
        "{count} claimable for long (oldest {oldest}); finished runs are deleted, so only --slots can tell whether the queue moves"
    ))
}

/// The measurements behind a finding about waiting work, for one queue or the whole fleet.
struct Backlog {
    claimable: usize,
    backing_off: usize,
    oldest: Span,
    movement: Option<Span>,
    claims: Option<usize>,
    limit: Span,
    shows_slots: bool,
}

impl Backlog {
    fn sentence(&self, words: &FleetWording) -> String {
        let (least, claimable, oldest) = (words.at_least, self.claimable, self.oldest);
        let backing_off = match self.backing_off {
            0 => String::new(),
            count => format!(" and {count} backing off"),
        };
        let mut parts =
            vec![format!("{least}{claimable} claimable{backing_off} (oldest {oldest})")];
        parts.extend(words.slots().filter(|_| self.shows_slots));
        parts.push(words.movement(self.movement));
        let since = if self.movement.is_some() { " since" } else { "" };
        let claims = self.claims.map(|claims| counted(claims, "claim"));
        parts.extend(claims.map(|claims| format!("{least}{claims}{since}")));
        format!("{} (limit {})", parts.join(", "), self.limit.exact())
    }

    fn numbers(&self, fleet: &Fleet, queue: Option<Queue>) -> FindingNumbers {
        FindingNumbers::Backlog {
            queue,
            claimable: self.claimable,
            backing_off: self.backing_off,
            oldest_claimable_s: self.oldest,
            slots: fleet.slots.filter(|_| self.shows_slots),
            idle_slots: fleet.idle_slots.filter(|_| self.shows_slots),
            last_movement_age_s: self.movement,
            claims_since: self.claims,
            stall_after_s: self.limit,
        }
    }
}

fn fleet_stalled(pool: &[&SourceView], words: &FleetWording, limit: Span) -> Finding {
    let fleet = words.fleet;
    let queues = || fleet.queues.iter().filter(|queue| view::is_in_pool(pool, queue));
    let moved_at = pool.iter().flat_map(|view| view.movements.values()).max();
    let since = |times: &Vec<Time>| times.iter().filter(|at| Some(*at) > moved_at).count();
    let backlog = Backlog {
        claimable: queues().map(|queue| queue.claimable).sum(),
        backing_off: queues().map(|queue| queue.backing_off).sum(),
        oldest: queues().filter_map(|queue| queue.oldest_waiting_s).max().unwrap_or_default(),
        movement: fleet.last_movement_age_s,
        claims: pool.iter().filter_map(|view| view.claims.as_ref().map(since)).reduce(|a, b| a + b),
        limit,
        shows_slots: true,
    };
    let message = format!("fleet stalled: {}", backlog.sentence(words));
    Finding::new(FindingCode::FleetStalled, message, backlog.numbers(fleet, None))
}

fn of_queue(
    code: FindingCode,
    waiting: &LateQueue,
    backlog: Backlog,
    words: &FleetWording,
) -> Finding {
    let (source, queue) = (&waiting.view.source, waiting.queue.queue.as_ref());
    let numbers = backlog.numbers(words.fleet, queue.cloned());
    super::words::queue_finding(code, source, queue, &backlog.sentence(words), numbers)
}

/// Finds a run that workers leave waiting while the queue moves. One that they take and give back does not count.
fn passed_over(waiting: &LateQueue, words: &FleetWording) -> Option<Finding> {
    let now = waiting.view.now;
    let on_offer = |run: &view::JudgedRun| {
        let offered_at = run.facts.changes.state_at.max(run.facts.row.not_before.valid());
        let waited = run.judgement.waited.filter(|_| run.is_claimable(now))?;
        Some(offered_at.map_or(waited, |at| waited.min(now.since(at))))
    };
    let runs = waiting.runs().filter_map(|run| Some((on_offer(run)?, &run.facts)));
    let (oldest, facts) = runs.max_by_key(|(waited, facts)| (*waited, &facts.row.id))?;
    (waiting.idle_slots.is_some() && oldest >= waiting.limit).then(|| {
        let backlog =
            Backlog { oldest: oldest.whole_seconds(), backing_off: 0, ..waiting.backlog() };
        let next = vec![waiting.view.place().command("status", facts)];
        Finding { next, ..of_queue(FindingCode::PassedOver, waiting, backlog, words) }
    })
}

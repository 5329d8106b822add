//! The finding `queue_silent`: runs that should arrive do not, by the policy or by the engine's own schedule.

use std::collections::BTreeSet;

use super::services;
use super::view::{Arrivals, SourceView};
use super::words::{queue_finding, status_of};
use crate::model::*;

/// One entry for each queue that has `expect_every`, with no arrival noted yet. A setting for all
/// runs applies to the source as a whole.
pub fn expected(policies: &Policies) -> Vec<Arrivals> {
    let scopes = policies.rules().iter().filter(|(_, setting)| setting.key() == "expect_every");
    let queues: BTreeSet<_> = scopes.map(|(scope, _)| scope.queue.clone()).collect();
    let expect = |queue: Option<Queue>| {
        let every = policies.get(queue.as_ref(), Some(State::Queued)).expect_every?;
        Some(Arrivals { queue, every, last: None })
    };
    queues.into_iter().filter_map(expect).collect()
}

pub fn is_silent(arrivals: &Arrivals, now: Time) -> bool {
    arrivals.last.is_none_or(|at| now.since(at) > arrivals.every)
}

pub fn find(view: &SourceView) -> impl Iterator<Item = Finding> {
    let silent = view.arrivals.iter().filter(|arrivals| is_silent(arrivals, view.now));
    let late = view.schedules.iter().filter_map(|schedule| late_schedule(view, schedule));
    silent.map(|arrivals| queue_silent(view, arrivals)).chain(late)
}

fn queue_silent(view: &SourceView, Arrivals { queue, every, last }: &Arrivals) -> Finding {
    let age = last.map(|at| view.now.since(at));
    let seen = age.map_or_else(
        || "no run is on record".to_owned(),
        |age| format!("the last run arrived {age} ago"),
    );
    let what = format!("{seen} (expected every {}); check what enqueues them", every.exact());
    let numbers = FindingNumbers::Arrivals {
        queue: queue.clone(),
        last_arrival_age_s: age.map(Span::whole_seconds),
        expect_every_s: *every,
    };
    finding(view, queue.as_ref(), &what, numbers)
}

/// It suggests the queue's finished runs, since a silent queue may have no others.
fn finding(
    view: &SourceView,
    queue: Option<&Queue>,
    what: &str,
    numbers: FindingNumbers,
) -> Finding {
    let next = vec![status_of(&view.source, queue).option("--verdict", "done")];
    Finding { next, ..queue_finding(FindingCode::QueueSilent, &view.source, queue, what, numbers) }
}

/// When a schedule should next create a run. `None` if it has no further run. `Err` says why that cannot be told.
fn due_at(schedule: &Schedule) -> Result<Option<Time>, String> {
    let time = |name: &str, stamp: &StoredTime| match stamp.invalid() {
        Some(text) => Err(format!("its {name} is \"{text}\", which is not a time")),
        None => Ok(stamp.valid()),
    };
    if let Some(at) = time("due_at", &schedule.due_at)? {
        return Ok(Some(at));
    }
    match (time("last_at", &schedule.last_at)?, &schedule.cron, schedule.every) {
        (_, None, None) => Ok(None),
        (None, ..) => Err("nothing says when it last fired".to_owned()),
        (Some(last), Some(cron), _) => {
            last.next_by_cron(cron, schedule.timezone.as_deref()).map(Some)
        }
        (Some(last), None, Some(every)) => Ok(Some(last + every)),
    }
}

/// A problem for each schedule that cannot be understood, since it may be late unseen.
pub fn unreadable(schedules: &[Schedule]) -> impl Iterator<Item = Error> {
    schedules.iter().filter_map(|schedule| {
        let message =
            format!("schedule {} cannot be checked: {}", schedule.name, due_at(schedule).err()?);
        Some(Error::new(Code::Unreadable, message).hint(
            "correct or pause the schedule, or leave it out of the source's `schedules` query",
        ))
    })
}

fn late_schedule(view: &SourceView, schedule: &Schedule) -> Option<Finding> {
    let Schedule { name, queue, .. } = schedule;
    let (due_at, limit) = (due_at(schedule).ok()??, view.stall_after(queue.as_ref()));
    let late = Some(view.now.since(due_at)).filter(|late| *late > limit)?;
    let cron = prefixed(" for ", schedule.cron.as_ref());
    let what = format!(
        "schedule {name}{cron} was due {late} ago, and has made no run (limit {}); {}",
        limit.exact(),
        match services::stopped(view) {
            stopped if stopped.is_empty() =>
                "check that the engine's scheduler runs, and can load it".to_owned(),
            stopped => first_few(&stopped, 2),
        }
    );
    let numbers = FindingNumbers::Schedule {
        queue: queue.clone(),
        schedule: name.clone(),
        due_at,
        late_s: late.whole_seconds(),
        last_fired_at: schedule.last_at.valid(),
        stall_after_s: limit,
    };
    Some(finding(view, queue.as_ref(), &what, numbers))
}

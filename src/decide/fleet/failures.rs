//! The finding `runs_failing`: a queue or a job type whose newest runs have failed, all of them or most.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};

use super::view::{FailingGroup, SourceView};
use super::words::{queue_finding, status_of};
use crate::model::*;

/// How many of a group's newest endings its rate of failure is taken from.
pub fn window(policy: &Policy) -> usize {
    4 * policy.max_failures as usize
}

/// A run that its engine cancelled has failed too, since nobody wanted that.
pub fn has_failed(run: &FinishedRun) -> bool {
    run.state == State::Failed || (run.state == State::Cancelled && run.is_cancelled_by_engine)
}

/// The endings, newest first, that came after `max_failures` successes in a row. `None` if there is no such streak.
/// The failures before one are over, and must not page again with the next ordinary failure.
pub fn since_recovery<'a>(
    endings: &'a [FinishedRun],
    policy: &Policy,
) -> Option<&'a [FinishedRun]> {
    let has_recovered =
        |streak: &[FinishedRun]| streak.iter().all(|run| run.state == State::Succeeded);
    endings
        .windows(policy.max_failures as usize)
        .position(has_recovered)
        .map(|index| &endings[..index])
}

/// Whether the newest failure among `endings` is within `wait_after`.
pub fn has_recent_failure(endings: &[FinishedRun], now: Time, policy: &Policy) -> bool {
    let newest = endings.iter().find(|run| has_failed(run)).and_then(|run| run.at);
    newest.is_some_and(|at| now.since(at) <= policy.wait_after)
}

/// Those of a group's newest `endings` that show it to be failing; `None` if it is not.
pub fn evidence<'a>(
    endings: &'a [FinishedRun],
    now: Time,
    policy: &Policy,
) -> Option<&'a [FinishedRun]> {
    let endings = since_recovery(endings, policy).unwrap_or(endings);
    let streak =
        endings.get(..policy.max_failures as usize).filter(|newest| newest.iter().all(has_failed));
    let are_half_failed =
        endings.iter().filter(|run| has_failed(run)).count() * 2 >= window(policy);
    streak
        .or(are_half_failed.then_some(endings))
        .filter(|_| has_recent_failure(endings, now, policy))
}

pub fn find(view: &SourceView) -> impl Iterator<Item = Finding> {
    view.failing.iter().map(|failing| runs_failing(view, failing))
}

fn runs_failing(
    view: &SourceView,
    FailingGroup { job_type, queue, runs, ended }: &FailingGroup,
) -> Finding {
    let mut reasons: BTreeMap<&String, (usize, Reverse<usize>)> = BTreeMap::new();
    for (index, reason) in runs.iter().filter_map(|(_, reason)| reason.as_ref()).enumerate() {
        reasons.entry(reason).or_insert((0, Reverse(index))).0 += 1;
    }
    let commonest = reasons.into_iter().max_by_key(|(_, rank)| *rank);
    let why = match commonest {
        Some((reason, (count, _))) => format!("{count} of them with: {reason}"),
        None => "none logged a reason".to_owned(),
    };
    let age = view.now.since(runs.first().and_then(|(run, _)| run.at).unwrap_or(view.now));
    let job_types: BTreeSet<_> =
        runs.iter().filter_map(|(run, _)| run.dispatch.job_type.clone()).collect();
    let how_many = if runs.len() == *ended {
        format!("at least the last {}", counted(*ended, "run"))
    } else {
        format!("{} of the last {}", runs.len(), counted(*ended, "run"))
    };
    let of_type = prefixed(" of ", job_type.as_ref());
    let how = if runs.iter().all(|(run, _)| run.state == State::Cancelled) {
        "were cancelled by their engine"
    } else {
        "FAILED"
    };
    let job_types = Vec::from_iter(job_types);
    let names_the_queue =
        |it: &JobType| queue.as_ref().is_some_and(|queue| queue.as_str() == it.as_str());
    let types = (job_type.is_none() && !job_types.iter().all(names_the_queue))
        .then(|| format!(" ({})", first_few(&job_types, 3)));
    let what = format!(
        "{how_many}{of_type} to end {how}{}, the newest {age} ago; {why}",
        types.unwrap_or_default()
    );
    let numbers = FindingNumbers::Failures {
        queue: queue.clone(),
        job_type: job_type.clone(),
        job_types,
        max_failures: view.policies.get(queue.as_ref(), None).max_failures,
        failed: runs.len(),
        ended: *ended,
        newest_failure_age_s: age.whole_seconds(),
        reason: commonest.map(|(reason, _)| reason.clone()),
        reason_count: commonest.map_or(0, |(_, (count, _))| count),
        run_ids: runs.iter().map(|(run, _)| run.id.clone()).collect(),
    };
    let found =
        queue_finding(FindingCode::RunsFailing, &view.source, queue.as_ref(), &what, numbers);
    let state = runs.first().map_or(State::Failed, |(run, _)| run.state).to_string().to_lowercase();
    let mut next = vec![status_of(&view.source, queue.as_ref()).option("--state", state)];
    // A hold would stop the queue's healthy job types too.
    next.extend(
        queue.iter().filter(|_| job_type.is_none()).flat_map(|queue| hold_and_retry(view, queue)),
    );
    Finding { next, ..found }
}

/// The commands that hold the queue, and preview a retry.
fn hold_and_retry(view: &SourceView, queue: &Queue) -> Vec<CommandLine> {
    if !view.can_retry {
        return Vec::new();
    }
    let policy = view.policies.get(Some(queue), Some(State::Queued));
    let hold = CommandLine::new("policy set").argument("hold=true").option("--queue", queue);
    let retry = CommandLine::new("retry")
        .option("--since", policy.wait_after.exact())
        .option("--reason", "cause mended")
        .flag("--dry-run")
        .option("--queue", Patterns::escape(queue.as_str()));
    let can_hold = view.capabilities.can_write() && !policy.hold;
    let commands = can_hold.then_some(hold).into_iter().chain([retry]);
    commands.map(|command| view.source.aim(command)).collect()
}

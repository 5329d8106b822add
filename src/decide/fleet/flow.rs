//! Findings about a queue's flow: no run arrives, or every run that ends has failed.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};

use super::view::{Arrivals, FailingQueue, SourceView};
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
    let failing = view.failing.iter().map(|failing| runs_failing(view, failing));
    failing.chain(silent.map(|arrivals| queue_silent(view, arrivals)))
}

fn runs_failing(view: &SourceView, FailingQueue { queue, runs }: &FailingQueue) -> Finding {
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
    let count = counted(runs.len(), "run");
    let what = format!("at least the last {count} to end FAILED, the newest {age} ago; {why}");
    let numbers = FindingNumbers::Failures {
        queue: queue.clone(),
        max_failures: runs.len() as u32,
        newest_failure_age_s: age.whole_seconds(),
        reason: commonest.map(|(reason, _)| reason.clone()),
        reason_count: commonest.map_or(0, |(_, (count, _))| count),
        run_ids: runs.iter().map(|(run, _)| run.id.clone()).collect(),
    };
    let found =
        queue_finding(FindingCode::RunsFailing, &view.source, queue.as_ref(), &what, numbers);
    Finding { next: after_failures(view, queue.as_ref()), ..found }
}

/// The commands that show the failures, hold the queue, and preview a retry.
fn after_failures(view: &SourceView, queue: Option<&Queue>) -> Vec<CommandLine> {
    let mut next = vec![status_of(&view.source, queue).option("--state", "failed")];
    if let Some(queue) = queue.filter(|_| view.capabilities.can_write() && !view.is_past) {
        let policy = view.policies.get(Some(queue), Some(State::Queued));
        let hold = CommandLine::new("policy set").argument("hold=true").option("--queue", queue);
        let retry = CommandLine::new("retry")
            .option("--since", policy.wait_after.exact())
            .option("--reason", "cause mended")
            .flag("--dry-run")
            .option("--queue", Patterns::escape(queue.as_str()));
        let commands = (!policy.hold).then_some(hold).into_iter().chain([retry]);
        next.extend(commands.map(|command| view.source.aim(command)));
    }
    next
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
    let next = vec![status_of(&view.source, queue.as_ref()).option("--verdict", "done")];
    let code = FindingCode::QueueSilent;
    Finding { next, ..queue_finding(code, &view.source, queue.as_ref(), &what, numbers) }
}

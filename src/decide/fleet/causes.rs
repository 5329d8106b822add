//! One cause is one page: which findings explain other findings, and which explain stuck runs.

use std::collections::{HashMap, HashSet};

use super::limits::QueueOf;
use super::view::{JudgedRun, SourceView};
use super::{limits, services};
use crate::decide::run::reason::normalized;
use crate::model::FindingCode::*;
use crate::model::*;

/// The fewest stuck runs that a stalled fleet stands for. Fewer may well have causes of their own.
const MANY_RUNS: usize = 3;
/// Schedules that were missed within this time of each other are taken to have one cause.
const SAME_TIME: Span = Span::hours(1);

/// Sorts `findings` worst first, each followed by those that it explains, and notes the runs that each explains.
pub fn fold(mut findings: Vec<Finding>, views: &[SourceView]) -> Vec<Finding> {
    // The more a finding says about the cause, the earlier it gets to claim the others.
    let rank = |finding: &Finding| {
        let due_at = match finding.numbers {
            FindingNumbers::Schedule { due_at, .. } => Some(due_at),
            _ => None,
        };
        (!names_cause(finding.code), finding.code, due_at)
    };
    findings.sort_by_key(rank);
    let mut groups: Vec<Vec<Finding>> = Vec::new();
    let mut explained = HashSet::new();
    for mut finding in findings {
        let mut runs = runs_explained_by(&finding, views);
        runs.retain(|run| !explained.contains(run));
        if finding.code == FleetStalled && runs.len() < MANY_RUNS {
            runs.clear();
        }
        explained.extend(runs.iter().cloned());
        match groups.iter_mut().find(|group| explains(group, &finding, views)) {
            Some(group) => {
                finding.explained_by = Some(group[0].code);
                group[0].explained_runs.extend(runs);
                group.push(finding);
            }
            None => groups.push(vec![Finding { explained_runs: runs, ..finding }]),
        }
    }
    groups.sort_by_key(|group| group[0].code);
    groups.into_iter().flatten().collect()
}

/// Whether a finding says why work has stopped, and not only that it has.
fn names_cause(code: FindingCode) -> bool {
    matches!(code, ServiceDown | LoginExpired | RateLimited | MassSilence | RunsFailing)
}

/// The code of the finding that explains each run that one does.
pub fn by_run(findings: &[Finding]) -> HashMap<(&SourceName, &RunId), FindingCode> {
    let runs = findings
        .iter()
        .flat_map(|it| it.explained_runs.iter().map(|(source, run)| ((source, run), it.code)));
    runs.collect()
}

fn queue_of<'a>(view: &'a SourceView, run: &'a JudgedRun) -> QueueOf<'a> {
    (&view.source.name, run.facts.row.queue.as_ref())
}

fn runs_of<'a>(
    finding: &'a Finding,
    views: &'a [SourceView],
) -> impl Iterator<Item = (&'a SourceView, &'a JudgedRun)> {
    let own = views
        .iter()
        .filter(|view| finding.source.as_ref().is_none_or(|name| *name == view.source.name));
    own.flat_map(|view| view.runs.iter().map(move |run| (view, run)))
}

/// Whether a cause, with the findings that are folded under it already, explains `effect`.
fn explains(group: &[Finding], effect: &Finding, views: &[SourceView]) -> bool {
    let is_backlog = matches!(effect.code, FleetStalled | QueueStarved | PassedOver);
    let by_one = group.iter().any(|cause| match (&cause.numbers, &effect.numbers) {
        _ if cause.code == MassSilence && effect.code == FleetStalled => true,
        _ if cause.source.is_some() && cause.source != effect.source => false,
        (FindingNumbers::Failures { .. }, FindingNumbers::Failures { .. }) => {
            reason(cause).is_some() && reason(cause) == reason(effect)
        }
        (_, FindingNumbers::Schedule { .. }) => stops_schedule(cause, effect, views),
        _ => cause.missing_version.is_some() && cause.missing_version == effect.missing_version,
    });
    if by_one || !is_backlog {
        return by_one;
    }
    let stopped: HashSet<_> =
        group.iter().flat_map(|cause| queues_stopped_by(cause, views)).collect();
    match &effect.source {
        Some(source) => stopped.contains(&(source, effect.numbers.queue())),
        None => {
            let mut late = runs_of(effect, views).filter(|(view, run)| view.is_late(run));
            late.all(|(view, run)| stopped.contains(&queue_of(view, run)))
        }
    }
}

/// The queues in which `cause` keeps work from moving.
fn queues_stopped_by<'a>(cause: &'a Finding, views: &'a [SourceView]) -> Vec<QueueOf<'a>> {
    let of_runs = |is_hit: &dyn Fn(&SourceView, &JudgedRun) -> bool| {
        runs_of(cause, views)
            .filter(|(view, run)| is_hit(view, run))
            .map(|(view, run)| queue_of(view, run))
            .collect()
    };
    match &cause.numbers {
        FindingNumbers::Sessions { .. } => limits::stopped_queues(cause.code, views),
        FindingNumbers::Service { service, .. } => of_runs(&|view, run| {
            run.is_claimable(view.now) && services::needed_by(run, view.now) == Some(service)
        }),
        FindingNumbers::Silence { workers, .. } => {
            of_runs(&|_, run| run.facts.lease_owner().is_some_and(|owner| workers.contains(owner)))
        }
        FindingNumbers::Failures { queue, newest_failure_age_s: age, .. } => {
            let view = views.iter().find(|view| Some(&view.source.name) == cause.source.as_ref());
            // Failures that have stopped say nothing of why no run succeeds now.
            let still_failing = view.filter(|view| *age < view.stall_after(queue.as_ref()));
            Vec::from_iter(still_failing.map(|view| (&view.source.name, queue.as_ref())))
        }
        _ => Vec::new(),
    }
}

/// Whether `cause` is why the schedule of the finding `late` has made no run.
fn stops_schedule(cause: &Finding, late: &Finding, views: &[SourceView]) -> bool {
    let FindingNumbers::Schedule { due_at, queue, .. } = &late.numbers else { return false };
    match &cause.numbers {
        FindingNumbers::Service { .. } => queues_stopped_by(cause, views)
            .iter()
            .any(|(_, stopped)| queue.is_none() || *stopped == queue.as_ref()),
        // The scheduler has stopped if no schedule has fired since the first was missed. Where the engine does not
        // say when they fire, only schedules that were missed at about the same time show that.
        FindingNumbers::Schedule { due_at: first, .. } => {
            let own = views.iter().filter(|view| Some(&view.source.name) == cause.source.as_ref());
            let fired_at = own
                .flat_map(|view| &view.schedules)
                .filter_map(|schedule| schedule.last_at.valid())
                .max();
            fired_at.map_or(due_at.since(*first) <= SAME_TIME, |at| at <= *first)
        }
        _ => matches!(cause.code, MassSilence | FleetStalled),
    }
}

/// The commonest reason in a `runs_failing` finding, without ids and numbers.
pub fn reason(finding: &Finding) -> Option<String> {
    match &finding.numbers {
        FindingNumbers::Failures { reason, run_ids, .. } => {
            Some(normalized(reason.as_ref()?, run_ids.first()?))
        }
        _ => None,
    }
}

fn runs_explained_by(cause: &Finding, views: &[SourceView]) -> Vec<(SourceName, RunId)> {
    let is_explained = |view: &SourceView, run: &JudgedRun| {
        let verdict = run.judgement.verdict;
        match &cause.numbers {
            FindingNumbers::Service { service, .. } => {
                matches!(verdict, Verdict::Stalled | Verdict::Overdue)
                    && services::needed_by(run, view.now) == Some(service)
            }
            FindingNumbers::Sessions { .. } => {
                verdict == Verdict::Stalled && limits::cause(run) == Some(cause.code)
            }
            FindingNumbers::Silence { workers, .. } => {
                verdict == Verdict::Dead
                    && run.facts.lease_owner().is_some_and(|owner| workers.contains(owner))
            }
            FindingNumbers::Failures { queue, job_type, .. } => {
                let is_of_type = job_type.is_none() || *job_type == run.facts.dispatch().job_type;
                verdict == Verdict::Churning && run.facts.row.queue == *queue && is_of_type
            }
            _ => {
                cause.code == FleetStalled
                    && matches!(verdict, Verdict::Stalled | Verdict::Churning)
            }
        }
    };
    if !names_cause(cause.code) && cause.code != FleetStalled {
        return Vec::new();
    }
    let runs = runs_of(cause, views).filter(|(view, run)| is_explained(view, run));
    runs.map(|(view, run)| (view.source.name.clone(), run.facts.row.id.clone())).collect()
}

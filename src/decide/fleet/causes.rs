//! One cause is one page: which findings explain other findings, and which explain stuck runs.

use std::collections::{HashMap, HashSet};

use super::services;
use super::view::{JudgedRun, SourceView};
use crate::decide::run::reason::normalized;
use crate::model::FindingCode::*;
use crate::model::*;

/// The fewest stuck runs that a stalled fleet stands for. Fewer may well have causes of their own.
const MANY_RUNS: usize = 3;

/// Sorts `findings` worst first, each followed by those that it explains, and notes the runs that each explains.
pub fn fold(mut findings: Vec<Finding>, views: &[SourceView]) -> Vec<Finding> {
    // The more a finding says about the cause, the earlier it gets to claim the others.
    let rank = |finding: &Finding| {
        let due_at = match finding.numbers {
            FindingNumbers::Schedule { due_at, .. } => Some(due_at),
            _ => None,
        };
        (!matches!(finding.code, ServiceDown | MassSilence | RunsFailing), finding.code, due_at)
    };
    findings.sort_by_key(rank);
    let mut groups: Vec<Vec<Finding>> = Vec::new();
    let mut explained = HashSet::new();
    for mut finding in findings {
        let mut runs = runs_explained_by(&finding, views);
        runs.retain(|run| explained.insert(run.clone()));
        match groups.iter_mut().find(|group| group.iter().any(|cause| explains(cause, &finding))) {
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

/// The code of the finding that explains each run that one does.
pub fn by_run(findings: &[Finding]) -> HashMap<(&SourceName, &RunId), FindingCode> {
    let runs = findings
        .iter()
        .flat_map(|it| it.explained_runs.iter().map(|(source, run)| ((source, run), it.code)));
    runs.collect()
}

fn explains(cause: &Finding, effect: &Finding) -> bool {
    use FindingNumbers as Numbers;
    let is_same_source =
        cause.source.is_none() || effect.source.is_none() || cause.source == effect.source;
    let is_backlog = matches!(effect.code, FleetStalled | QueueStarved | PassedOver);
    let is_late_schedule = matches!(effect.numbers, Numbers::Schedule { .. });
    is_same_source
        && match (&cause.numbers, &effect.numbers) {
            (Numbers::Service { queued, .. }, _) => *queued > 0 && (is_backlog || is_late_schedule),
            (Numbers::Silence { .. }, _) => is_backlog || is_late_schedule,
            // Failures that have stopped say nothing of why no run succeeds now.
            (
                Numbers::Failures { queue, newest_failure_age_s: age, .. },
                Numbers::Backlog(backlog),
            ) => {
                *age < backlog.stall_after_s
                    && (effect.code == FleetStalled || *queue == backlog.queue)
            }
            (Numbers::Failures { .. }, Numbers::Failures { .. }) => {
                reason(cause).is_some() && reason(cause) == reason(effect)
            }
            // The scheduler has stopped, unless the later schedule has fired since the earlier one was missed.
            (Numbers::Schedule { due_at, .. }, Numbers::Schedule { last_fired_at, .. }) => {
                *last_fired_at <= Some(*due_at)
            }
            _ => cause.code == FleetStalled && is_late_schedule,
        }
}

/// The commonest reason in a `runs_failing` finding, without ids and numbers.
fn reason(finding: &Finding) -> Option<String> {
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
    if !matches!(cause.code, ServiceDown | MassSilence | RunsFailing | FleetStalled) {
        return Vec::new();
    }
    let mut runs = Vec::new();
    for view in views
        .iter()
        .filter(|view| cause.source.as_ref().is_none_or(|name| *name == view.source.name))
    {
        let own = view.runs.iter().filter(|run| is_explained(view, run));
        runs.extend(own.map(|run| (view.source.name.clone(), run.facts.row.id.clone())));
    }
    if cause.code == FleetStalled && runs.len() < MANY_RUNS { Vec::new() } else { runs }
}

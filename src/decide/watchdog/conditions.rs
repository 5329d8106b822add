//! What is wrong now, as the conditions from which incidents are made.

use std::collections::BTreeSet;

use super::plan;
use crate::decide::fleet::survey::{Judged, Survey};
use crate::decide::run::verdict::stall_mark;
use crate::model::{Condition, ConditionCode, Finding, Numbers, Problem, Verdict, WorkerId};

/// The dead runs of `silent` workers are left out: a mass silence is one incident.
pub fn of_runs(survey: &Survey, silent: &BTreeSet<&WorkerId>, can_probe: bool) -> Vec<Condition> {
    let is_folded = |run: &Judged| {
        run.judgement.verdict == Verdict::Dead
            && run.facts.lease_owner().is_some_and(|owner| silent.contains(owner))
    };
    let troubled =
        survey.runs.iter().filter(|run| run.judgement.verdict.needs_attention() && !is_folded(run));
    let condition = |run: &Judged| {
        let report = survey.report(run);
        Condition {
            code: ConditionCode::Run(report.verdict),
            source: Some(report.source),
            run_id: Some(report.run_id),
            boundary_seq: report.boundary.map(|boundary| boundary.seq),
            about: None,
            message: report.summary,
            needs_person: !is_in_hand(survey, run, can_probe),
            // Not the write itself: by the time that a page is read, its fence may be old.
            next: vec![survey.place().command("status", &run.facts).to_string()],
        }
    };
    troubled.map(condition).collect()
}

/// Whether the watchdog has something left to try.
fn is_in_hand(survey: &Survey, run: &Judged, can_probe: bool) -> bool {
    let (facts, policy) = (&run.facts, survey.policies.of(&run.facts.row));
    let has_rounds_left = || stall_mark(facts).is_none_or(|mark| mark.rounds < policy.retry_budget);
    survey.access.can_write()
        && !plan::disagrees(facts)
        && match run.judgement.verdict {
            Verdict::Dead if facts.tally.recoveries >= policy.max_recoveries => policy.watch_park,
            Verdict::Dead => policy.watch_revoke,
            Verdict::Stalled => policy.watch_mark && (policy.watch_park || has_rounds_left()),
            Verdict::Looping => policy.watch_park && plan::repeats_explicitly(facts),
            Verdict::NeedsReconcile => plan::probeable(facts, &policy, can_probe).next().is_some(),
            _ => false,
        }
}

pub fn of_finding(finding: &Finding) -> Condition {
    let (run_id, about) = match &finding.numbers {
        Numbers::Backlog { queue, .. } => (None, queue.as_ref().map(ToString::to_string)),
        Numbers::Silence { .. } => (None, None),
        Numbers::Conflict { run_id, key } => {
            (Some(run_id.clone()), key.as_ref().map(ToString::to_string))
        }
        Numbers::Watchdog { watchdog, .. } => (None, Some(watchdog.clone())),
    };
    Condition {
        code: ConditionCode::Fleet(finding.code),
        source: finding.source.clone(),
        run_id,
        boundary_seq: None,
        about,
        message: finding.message.to_string(),
        needs_person: true,
        next: finding.next.iter().map(ToString::to_string).collect(),
    }
}

pub fn of_problem(problem: &Problem) -> Condition {
    let hint = problem.hint.as_ref().map(|hint| format!("; {hint}")).unwrap_or_default();
    Condition {
        code: ConditionCode::SourceUnreadable,
        source: Some(problem.source.clone()),
        run_id: None,
        boundary_seq: None,
        about: None,
        message: format!("COULD NOT SEE: {}{hint}", problem.error),
        needs_person: true,
        next: Vec::new(),
    }
}

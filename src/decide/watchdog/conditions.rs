//! Turns a pass's verdicts, findings and read failures into conditions, from which incidents are made.

use std::collections::BTreeSet;

use super::plan::{self, Plan, PlanInput};
use crate::decide::fleet::causes;
use crate::decide::fleet::view::JudgedRun;
use crate::decide::run::task;
use crate::model::*;

/// Every condition that one pass saw. `watchdog` is the name of the watchdog that made the pass.
pub fn all(
    inputs: &[PlanInput],
    findings: &[Finding],
    read_status: &ReadStatus,
    watchdog: &str,
    homes: &[IncidentStore],
) -> Vec<Condition> {
    let silences = inputs.iter().flat_map(|input| &input.observations.silence);
    let remembered = silences.flat_map(|silence| &silence.workers);
    let found = findings.iter().flat_map(|finding| match &finding.numbers {
        FindingNumbers::Silence { workers, .. } => workers.as_slice(),
        _ => &[],
    });
    let silent = remembered.chain(found).collect();
    // A problem in a source that was read and ticked in is about one run, which has its own incident.
    let is_about_a_row = |problem: &&Problem| {
        let has_ticked =
            |home: &IncidentStore| home.is_writable && home.source.name == problem.source;
        inputs.iter().any(|input| input.view.source.name == problem.source)
            && (homes.iter().any(has_ticked) || problem.code == Code::Unreadable)
    };
    // This watchdog has ticked since it read its own last tick as old.
    let is_own_silence = |finding: &Finding| matches!(&finding.numbers, FindingNumbers::Watchdog { watchdog: name, .. } if name == watchdog);
    let problems = read_status.problems().iter().filter(|problem| !is_about_a_row(problem));
    let causes = causes::by_run(findings);
    let is_open = |finding: &Finding| {
        let key = of_finding(finding).incident_key();
        homes
            .iter()
            .flat_map(|home| &home.open)
            .any(|it| !it.is_resolved && it.condition.incident_key() == key)
    };
    // On a quiet fleet, skipped work is all that waits between arrivals. It has paged already.
    let conditions_of = |(cause, effects): (&Finding, &[Finding])| {
        if !cause.per_queue_findings.is_empty()
            && effects.is_empty()
            && cause.per_queue_findings.iter().any(is_open)
            && !is_open(cause)
        {
            let fold = causes::fold(cause.per_queue_findings.clone(), &[]);
            by_cause(&fold).flat_map(of_cause).collect()
        } else {
            of_cause((cause, effects))
        }
    };
    let of_findings = by_cause(findings).filter(|(cause, _)| !is_own_silence(cause));
    let runs = inputs.iter().flat_map(|input| of_runs(input, &silent)).map(|condition| Condition {
        is_explained: condition
            .source
            .as_ref()
            .zip(condition.run_id.as_ref())
            .is_some_and(|run| causes.contains_key(&run)),
        ..condition
    });
    problems.map(of_problem).chain(of_findings.flat_map(conditions_of)).chain(runs).collect()
}

/// The condition that pages for a cause, and then those of the findings that it explains.
fn of_cause((cause, effects): (&Finding, &[Finding])) -> Vec<Condition> {
    let mut first = of_finding(cause);
    let explained: Vec<_> = effects
        .iter()
        .map(|effect| Condition { is_explained: true, ..of_finding(effect) })
        .collect();
    for peer in explained.iter().filter(|it| it.code == first.code && it.source == first.source) {
        first.also_about.extend(peer.also_about.iter().chain([&peer.about]).cloned());
    }
    let findings = effects.iter().map(|effect| effect.code);
    let findings = (!effects.is_empty()).then(|| breakdown(findings));
    let runs = (!cause.explained_runs.is_empty())
        .then(|| counted(cause.explained_runs.len(), "stuck run"));
    let all =
        findings.into_iter().chain(runs).reduce(|findings, runs| format!("{findings} and {runs}"));
    first.message += &prefixed("; this also explains ", all);
    [first].into_iter().chain(explained).collect()
}

/// The conditions of one source's runs. The dead runs of `silent` workers are left out, because a mass
/// silence is one incident.
pub fn of_runs(input: &PlanInput, silent: &BTreeSet<&WorkerId>) -> Vec<Condition> {
    let view = input.view;
    let is_in_mass_silence = |run: &JudgedRun| {
        run.judgement.verdict == Verdict::Dead
            && run.facts.lease_owner().is_some_and(|owner| silent.contains(owner))
    };
    let unhealthy = view.runs.iter().filter(|JudgedRun { facts, judgement }| {
        judgement.verdict.needs_attention()
            && !task::is_paged_with_session(facts, judgement.verdict)
    });
    let condition = |run: &JudgedRun| {
        let mut report = view.report(run);
        if input.observations.runs.get(&report.run_id).is_some_and(|seen| seen.has_clock_skew) {
            report.summary +=
                "; but its heartbeats still change, so check its clock before you revoke";
        }
        Condition {
            source: Some(report.source),
            run_id: Some(report.run_id),
            label: report.label,
            boundary_seq: report.boundary.as_ref().map(|boundary| boundary.seq),
            boundary_at: report.boundary.as_ref().and_then(|boundary| boundary.at),
            boundary_kind: report.boundary.and_then(|boundary| boundary.kind),
            needs_person: matches!(plan::plan(input, run, 0), Plan::NeedsPerson(_)),
            // Suggest `status` and not the recovery itself, whose fence may be out of date when the page is
            // read.
            next: vec![view.run_source().command("status", &run.facts).to_string()],
            ..Condition::new(ConditionCode::Run(report.verdict), report.summary)
        }
    };
    unhealthy.filter(|run| !is_in_mass_silence(run)).map(condition).collect()
}

fn of_finding(finding: &Finding) -> Condition {
    let queue = finding.numbers.queue().map(ToString::to_string);
    let of_type = |job_type: &JobType| {
        Some(format!("job type {job_type}{}", prefixed(" in ", queue.as_ref())))
    };
    // The failures of a job type may grow into those of its queue, and shrink again.
    let also_about = match &finding.numbers {
        FindingNumbers::Failures { job_type: None, job_types, .. } => {
            job_types.iter().map(of_type).collect()
        }
        _ => BTreeSet::new(),
    };
    let (run_id, about) = match &finding.numbers {
        FindingNumbers::Failures { job_type: Some(job_type), .. } => (None, of_type(job_type)),
        FindingNumbers::Backlog(_)
        | FindingNumbers::PassedOver { .. }
        | FindingNumbers::Failures { .. }
        | FindingNumbers::Arrivals { .. } => (None, queue),
        FindingNumbers::Schedule { schedule, .. } => (None, Some(format!("schedule {schedule}"))),
        FindingNumbers::Service { service, .. } => (None, Some(service.to_string())),
        FindingNumbers::Family { parent_run_id, .. } => {
            (None, parent_run_id.as_ref().map(ToString::to_string))
        }
        // A limit with no reset time may stay on a forgotten terminal for days, and must not hide a new one.
        FindingNumbers::Sessions { wakes_at: Some(_), .. } => {
            (None, Some("until its reset".to_owned()))
        }
        FindingNumbers::Sessions { .. }
        | FindingNumbers::Silence { .. }
        | FindingNumbers::WorkAfterEnd { .. } => (None, None),
        FindingNumbers::Undelivered(backlog) => (None, Some(backlog.receiver.to_string())),
        FindingNumbers::Conflict { run_id, key } => {
            (Some(run_id.clone()), key.as_ref().map(ToString::to_string))
        }
        FindingNumbers::Watchdog { watchdog, .. } => (None, Some(watchdog.clone())),
    };
    Condition {
        source: finding.source.clone(),
        run_id,
        about,
        also_about,
        reason_digest: causes::reason(finding).map(|reason| digest(reason)[..8].to_owned()),
        next: finding.next.iter().map(ToString::to_string).collect(),
        ..Condition::new(ConditionCode::Fleet(finding.code), finding.message.to_string())
    }
}

fn of_problem(problem: &Problem) -> Condition {
    let hint = prefixed("; ", problem.hint.as_ref());
    let message = format!("COULD NOT SEE: {}{hint}", problem.error);
    Condition {
        source: Some(problem.source.clone()),
        ..Condition::new(ConditionCode::SourceUnreadable, message)
    }
}

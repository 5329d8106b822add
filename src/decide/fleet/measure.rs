//! The fleet's numbers, taken from the runs and never from what workers say of themselves.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use super::findings;
use super::survey::{self, Survey};
use super::words::Words;
use crate::decide::run::liveness::LivenessCheck;
use crate::model::*;

/// The fleet's numbers, and what is wrong with it as a whole.
pub fn measure(
    surveys: &[Survey],
    slots: Option<usize>,
    reading: &Reading,
) -> (Fleet, Vec<Finding>) {
    let queues: Vec<_> = surveys.iter().flat_map(Survey::queues).collect();
    let total = |count: fn(&QueueReport) -> usize| {
        (!surveys.is_empty()).then(|| queues.iter().map(count).sum::<usize>())
    };
    let working = total(|queue| queue.working);
    let pool = survey::pool(surveys);
    let pooled = || {
        queues.iter().filter(|queue| pool.iter().any(|survey| survey.source.name == queue.source))
    };
    let busy = working.map(|_| pooled().map(|queue| queue.working).sum::<usize>());
    let mut verdicts = BTreeMap::new();
    for (verdict, count) in queues.iter().flat_map(|queue| &queue.verdicts) {
        *verdicts.entry(*verdict).or_default() += count;
    }
    let watchdogs = surveys.iter().flat_map(|survey| {
        survey.ticks.iter().map(|tick| WatchdogReport {
            source: survey.source.name.clone(),
            tick: tick.clone(),
            last_tick_age_s: survey.now.since(tick.last_tick_at).whole_seconds(),
        })
    });
    let mut fleet = Fleet {
        claimable: total(|queue| queue.claimable),
        scheduled: total(|queue| queue.scheduled),
        working,
        needs_attention: total(|queue| {
            let troubled = queue.verdicts.iter().filter(|(verdict, _)| verdict.needs_attention());
            troubled.map(|(_, count)| count).sum()
        }),
        oldest_claimable_s: queues.iter().filter_map(|queue| queue.oldest_claimable_s).max(),
        slots,
        idle_slots: slots.zip(busy).map(|(slots, busy)| slots.saturating_sub(busy)),
        last_movement_age_s: pooled().filter_map(|queue| queue.last_movement_age_s).min(),
        complete: reading.is_complete(),
        summary: Qualified::default(),
        verdicts,
        queues,
        workers: workers(surveys),
        watchdogs: watchdogs.collect(),
        undelivered: super::watchdogs::backlog(surveys),
    };
    let mut findings = findings::find(surveys, &fleet, reading);
    if surveys.iter().any(|survey| survey.is_past) {
        findings.iter_mut().for_each(|finding| finding.next.clear());
    }
    fleet.summary = summary(&fleet, &findings, reading);
    (fleet, findings)
}

/// A worker that serves several databases is as alive as its best beat in any of them.
fn workers(surveys: &[Survey]) -> Vec<WorkerReport> {
    let mut workers: BTreeMap<&WorkerId, WorkerReport> = BTreeMap::new();
    let mut note = |worker, liveness: Liveness, age: Option<Span>, run: Option<&Facts>| {
        let blank = || WorkerReport {
            worker: WorkerId::clone(worker),
            liveness,
            heartbeat_age_s: None,
            holds: Vec::new(),
        };
        let report = workers.entry(worker).or_insert_with(blank);
        report.liveness = report.liveness.min(liveness);
        report.heartbeat_age_s =
            report.heartbeat_age_s.into_iter().chain(age.map(Span::whole_seconds)).min();
        report.holds.extend(run.map(|facts| facts.row.id.clone()));
    };
    for survey in surveys {
        let age = |pulse: &Pulse| pulse.newest.as_ref().map(|beat| survey.now.since(beat.at));
        for run in &survey.runs {
            if let Some(owner) = run.facts.lease_owner() {
                note(owner, run.judgement.signal.liveness, age(&run.facts.pulse), Some(&run.facts));
            }
        }
        for (worker, pulse) in &survey.pulses {
            let liveness =
                LivenessCheck::of(pulse, None, None, survey.now, survey.policies.base()).liveness;
            // One that went quiet holding nothing has simply left.
            if liveness < Liveness::Down {
                note(worker, liveness, age(pulse), None);
            }
        }
    }
    let mut workers: Vec<_> = workers.into_values().collect();
    workers.iter_mut().for_each(|worker| worker.holds.sort());
    workers.sort_by_key(|worker| {
        (worker.liveness == Liveness::Unknown, Reverse(worker.liveness), worker.holds.is_empty())
    });
    workers
}

fn summary(fleet: &Fleet, findings: &[Finding], reading: &Reading) -> Qualified {
    let (Some(working), Some(claimable), Some(attention)) =
        (fleet.working, fleet.claimable, fleet.needs_attention)
    else {
        return format!("COULD NOT SEE: {}", reading.gaps()).into();
    };
    let words = Words::new(fleet, reading);
    let least = words.at_least;
    let mut parts = Vec::new();
    if attention > 0 {
        let need = if attention == 1 { "needs" } else { "need" };
        parts.push(format!("{least}{} {need} attention", counted(attention, "run")));
    }
    if !findings.is_empty() {
        parts.push(counted(findings.len(), "fleet finding"));
    }
    let label = match (reading.is_complete(), parts.is_empty()) {
        (false, _) => "INCOMPLETE",
        (true, false) => "ATTENTION",
        (true, true) => "OK",
    };
    parts.push(format!("{least}{working} working"));
    parts.push(format!("{least}{claimable} claimable"));
    parts.extend(
        fleet.scheduled.filter(|count| *count > 0).map(|count| format!("{least}{count} scheduled")),
    );
    parts.extend(words.slots());
    parts.push(words.movement(fleet.last_movement_age_s));
    Qualified { text: format!("{label}: {}", parts.join(", ")), gaps: words.gaps }
}

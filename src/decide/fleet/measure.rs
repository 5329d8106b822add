//! The fleet's totals. They come from the runs, never from what workers report about themselves.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use super::view::{self, JudgedRun, SourceView};
use super::words::FleetWording;
use super::{findings, sessions};
use crate::decide::run::liveness::LivenessCheck;
use crate::decide::run::session;
use crate::model::*;

/// Computes the fleet's totals and its findings.
pub fn measure(
    views: &[SourceView],
    slots: Option<usize>,
    read_status: &ReadStatus,
) -> (Fleet, Vec<Finding>) {
    let queues: Vec<_> = views.iter().flat_map(SourceView::queues).collect();
    let total = |count: fn(&QueueReport) -> usize| {
        (!views.is_empty()).then(|| queues.iter().map(count).sum::<usize>())
    };
    let working = total(|queue| queue.working);
    let pool = view::pool(views);
    let pooled = || queues.iter().filter(|queue| view::is_in_pool(&pool, queue));
    let busy = working.map(|_| pooled().map(|queue| queue.working).sum::<usize>());
    let mut verdicts = BTreeMap::new();
    for (verdict, count) in queues.iter().flat_map(|queue| &queue.verdicts) {
        *verdicts.entry(*verdict).or_default() += count;
    }
    let watchdogs = views.iter().flat_map(|view| {
        view.ticks.iter().map(|tick| WatchdogReport {
            source: view.source.name.clone(),
            tick: tick.clone(),
            last_tick_age_s: view.now.since(tick.last_tick_at).whole_seconds(),
        })
    });
    let mut fleet = Fleet {
        claimable: total(|queue| queue.claimable),
        scheduled: total(|queue| queue.scheduled),
        working,
        needs_attention: total(|queue| {
            let unhealthy = queue.verdicts.iter().filter(|(verdict, _)| verdict.needs_attention());
            unhealthy.map(|(_, count)| count).sum()
        }),
        oldest_claimable_s: queues.iter().filter_map(|queue| queue.oldest_claimable_s).max(),
        slots,
        idle_slots: slots.zip(busy).map(|(slots, busy)| slots.saturating_sub(busy)),
        last_movement_age_s: pooled().filter_map(|queue| queue.last_movement_age_s).min(),
        complete: read_status.is_complete(),
        summary: PartialSummary::default(),
        verdicts,
        queues,
        workers: workers(views),
        watchdogs: watchdogs.collect(),
        undelivered: super::watchdogs::backlog(views),
    };
    let mut findings = findings::find(views, &fleet, read_status);
    if views.iter().any(|view| view.is_past) {
        findings.iter_mut().for_each(|finding| finding.next.clear());
    }
    fleet.summary = summary(views, &fleet, &findings, read_status);
    (fleet, findings)
}

/// Lists the workers, worst first. One that serves several databases gets its best liveness in any of them.
fn workers(views: &[SourceView]) -> Vec<WorkerReport> {
    let mut workers: BTreeMap<&WorkerId, WorkerReport> = BTreeMap::new();
    let mut note =
        |worker, liveness: Liveness, beats: &HeartbeatSummary, now: Time, run: Option<&Facts>| {
            let blank = || WorkerReport {
                worker: WorkerId::clone(worker),
                liveness,
                heartbeat_age_s: None,
                holds: Vec::new(),
                is_session: false,
            };
            let age = beats.newest.as_ref().map(|beat| now.since(beat.at).whole_seconds());
            let report = workers.entry(worker).or_insert_with(blank);
            report.liveness = report.liveness.min(liveness);
            report.heartbeat_age_s = report.heartbeat_age_s.into_iter().chain(age).min();
            report.holds.extend(run.map(|facts| facts.row.id.clone()));
            report.is_session |= run.and_then(session::lease_owner).is_some();
        };
    for SourceView { runs, beat_summaries, policies, now, .. } in views {
        for JudgedRun { facts, judgement } in runs {
            if let Some(owner) = facts.lease_owner() {
                let liveness = judgement.heartbeats.liveness;
                note(owner, liveness, &facts.beat_summary, *now, Some(facts));
            }
        }
        for (worker, beats) in beat_summaries {
            let liveness = LivenessCheck::of(beats, None, None, *now, policies.base()).liveness;
            // A worker that is down and holds no run has simply left.
            if liveness < Liveness::Down {
                note(worker, liveness, beats, *now, None);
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

fn summary(
    views: &[SourceView],
    fleet: &Fleet,
    findings: &[Finding],
    read_status: &ReadStatus,
) -> PartialSummary {
    let (Some(working), Some(claimable), Some(attention)) =
        (fleet.working, fleet.claimable, fleet.needs_attention)
    else {
        return format!("COULD NOT SEE: {}", read_status.gaps()).into();
    };
    let words = FleetWording::new(fleet, read_status);
    let least = words.at_least;
    let mut parts = Vec::new();
    if attention > 0 {
        let need = if attention == 1 { "needs" } else { "need" };
        parts.push(format!("{least}{} {need} attention", counted(attention, "run")));
    }
    if !findings.is_empty() {
        parts.push(counted(by_cause(findings).count(), "fleet finding"));
    }
    let label = match (read_status.is_complete(), parts.is_empty()) {
        (false, _) => "INCOMPLETE",
        (true, false) => "ATTENTION",
        (true, true) => "OK",
    };
    let sessions = sessions::counts(views, least);
    // An imported source has no queue.
    if views.iter().any(|view| !view.capabilities.is_imported()) {
        parts.push(format!("{least}{working} working"));
        parts.push(format!("{least}{claimable} claimable"));
    } else if sessions.is_empty() {
        parts.push("no open session seen".to_owned());
    }
    parts.extend(sessions);
    let scheduled = fleet.scheduled.filter(|count| *count > 0);
    parts.extend(scheduled.map(|count| format!("{least}{count} scheduled")));
    parts.extend(words.slots());
    parts.push(words.movement(fleet.last_movement_age_s));
    PartialSummary { text: format!("{label}: {}", parts.join(", ")), gaps: words.gaps }
}

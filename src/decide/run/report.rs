//! Turns facts and a judgement into reports.

use super::advice::preview::DryRun;
use super::advice::{self, Advice, RunSource};
use super::session;
use super::summary::summary;
use super::verdict::{Judgement, judge, stall_mark};
use super::warnings::warnings;
use super::{limit, owner, progress, proof, tally, usual};
use crate::decide::engine::steps;
use crate::model::*;

/// Judges the run, and reports on it.
pub fn run(target: RunSource, facts: &Facts, now: Time, policy: &Policy) -> RunReport {
    judged_run(target, facts, &judge(facts, now, policy), now, policy)
}

pub fn judged_run(
    target: RunSource,
    facts: &Facts,
    judged: &Judgement,
    now: Time,
    policy: &Policy,
) -> RunReport {
    let row = &facts.row;
    let beat = facts.beat_summary.newest.as_ref().filter(|_| facts.is_leased());
    let open = facts.open_effects().map(|effect| OpenEffect {
        key: effect.key.clone(),
        began_at: effect.began_at,
        in_flight: facts.is_in_flight(effect),
        detail: None,
    });
    let last_new = progress::last_new(facts, policy).filter(|new| new.seq > Seq(0));
    let Advice { next, caution, to_fill_in } =
        advice::for_run(target, DryRun { facts, now, policy }, judged);
    RunReport {
        source: target.source.name.clone(),
        run_id: row.id.clone(),
        label: facts.label().cloned(),
        queue: row.queue.clone(),
        job_type: facts.alike().name().map(JobType::new),
        lock_key: facts.dispatch().lock.clone(),
        partition_key: facts.dispatch().partition.clone(),
        app_version: facts.dispatch().version.clone(),
        parent_run_id: row.parent.clone(),
        waits_on: facts.waits_on().cloned(),
        retry_of: facts.record.retry_of.as_ref().map(|origin| origin.first.clone()),
        retried_as: facts.record.retried_as.clone(),
        session: session::report(facts, judged.verdict),
        state: row.state.clone(),
        verdict: judged.verdict,
        liveness: judged.heartbeats.liveness,
        summary: summary(facts, judged, now, policy),
        explained_by: None,
        fence: facts.fence(),
        lease_token: row.token.valid(),
        lease_owner: facts.lease_owner().cloned(),
        lease: facts.is_leased().then(|| LeaseReport {
            granted_at: facts.granted_at().valid(),
            incarnation: owner::incarnation(facts).cloned(),
            beat_every_s: judged.heartbeats.interval,
            deadline: judged.deadline,
            retry_safe: owner::is_retry_safe(facts, policy),
        }),
        progress_seq: row.seq.valid(),
        progress_age_s: judged.progress_age.map(Span::whole_seconds),
        stall_after_s: usual::limit(facts, policy),
        usual: usual::raising(facts, policy),
        wakes_at: facts
            .reported
            .as_ref()
            .and_then(|it| it.wakes_at)
            .filter(|_| facts.is_leased())
            .or(limit::resets_at(facts)),
        heartbeat_at: beat.map(|beat| beat.at),
        heartbeat_age_s: beat.map(|beat| now.since(beat.at).whole_seconds()),
        heartbeat_state: beat.and_then(|beat| beat.state.clone()),
        current_tool: row.current_tool.clone(),
        retry_count: row.retry_count,
        claims: judged.tally.claims,
        not_before: row.not_before.valid(),
        child: owner::child(facts).cloned(),
        boundary: shown_boundary(target, facts),
        last_new: last_new.filter(|_| !facts.log.is_cut).map(|new| LastNew {
            seq: new.seq,
            kind: new.kind.name(),
            at: new.at.valid(),
        }),
        repeats: progress::repeats(facts, policy).map(|repeats| RepeatsReport {
            count: repeats.count,
            cycle: repeats.cycle.clone(),
            every_s: repeats.pace,
        }),
        ended_at: facts.ended_at(),
        last_error: progress::last_error(facts, policy),
        failure: progress::failure(facts, policy),
        given_back: tally::given_back(facts, policy),
        blocker: progress::blocker(facts),
        marked_stalled_at: stall_mark(facts, policy).map(|mark| mark.at),
        open_effects: open.collect(),
        warnings: warnings(facts, judged, now),
        next,
        caution,
        to_fill_in,
        if_only_slow: advice::more_time(target, DryRun { facts, now, policy }, judged),
        work: None,
    }
}

/// An engine's step holds whole arguments and results, and so the same secrets as the run's input. A worker's own
/// detail is left alone, since a script may resume from it.
fn shown_boundary(target: RunSource, facts: &Facts) -> Option<Boundary> {
    let mut boundary = progress::boundary(facts)?;
    if target.capabilities.is_run_by_engine {
        boundary.detail = boundary.detail.map(|detail| readable(detail.as_json()));
    }
    Some(boundary)
}

/// The run's unsettled effects.
pub fn effects(target: RunSource, facts: &Facts, now: Time, policy: &Policy) -> Vec<EffectReport> {
    let unsettled = facts.effects.iter().filter(|effect| effect.is_unsettled());
    let reports = unsettled.map(|effect| {
        let owner = effect.owner.as_ref();
        let Advice { next, caution, to_fill_in } =
            advice::for_effect(target, DryRun { facts, now, policy }, effect);
        EffectReport {
            source: target.source.name.clone(),
            run_id: facts.row.id.clone(),
            label: facts.label().cloned(),
            key: effect.key.clone(),
            status: effect.status,
            conflict: effect.conflict,
            in_flight: facts.is_in_flight(effect),
            detail: effect.detail.clone(),
            began_at: effect.began_at,
            worker: owner.and_then(|owner| owner.worker.clone()),
            process: owner.and_then(|owner| owner.processes().next().cloned()),
            is_caller_gone: proof::is_caller_gone(effect),
            last_try: effect.last_try,
            attempts: effect.attempts.clone(),
            late_results: effect.late_results.clone(),
            boundary: shown_boundary(target, facts),
            fence: facts.fence(),
            next,
            caution,
            last_error: progress::last_error(facts, policy).or(progress::failure(facts, policy)),
            work: None,
            proposed_step: steps::proposed(facts).map(|step| step.name.clone()),
            to_fill_in,
        }
    });
    reports.collect()
}

#[cfg(test)]
mod tests;

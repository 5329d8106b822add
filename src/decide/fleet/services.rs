//! The finding `service_down`: runs wait for a part of their engine, such as its scheduler, that has stopped.

use std::collections::BTreeMap;

use super::view::{JudgedRun, SourceView};
use super::words::status_of;
use crate::model::*;

/// The service that a live run needs at present. A run that is not due yet needs none.
pub fn needed_by(run: &JudgedRun, now: Time) -> Option<&Label> {
    let is_waiting =
        run.judgement.verdict != Verdict::Done && run.facts.state() != Some(State::Paused);
    let is_early = run.facts.state() == Some(State::Queued) && !run.is_claimable(now);
    run.facts.reported.as_ref()?.service.as_ref().filter(|_| is_waiting && !is_early)
}

pub fn find(view: &SourceView) -> Vec<Finding> {
    let Some(beats) = &view.service_beats else { return Vec::new() };
    let mut waiting: BTreeMap<_, Vec<_>> = BTreeMap::new();
    for run in &view.runs {
        if let Some(service) = needed_by(run, view.now) {
            waiting.entry(service).or_default().push(run);
        }
    }
    waiting
        .into_iter()
        .filter_map(|(service, runs)| service_down(view, beats, service, &runs))
        .collect()
}

fn service_down(
    view: &SourceView,
    beats: &[ServiceBeat],
    service: &Label,
    runs: &[&JudgedRun],
) -> Option<Finding> {
    let policy = view.policies.base();
    // At a past moment, a later heartbeat means that the earlier ones were not kept.
    let is_usable = |beat: &&ServiceBeat| view.is_past || beat.at <= Some(view.latest());
    let own = beats.iter().filter(|beat| beat.name == *service).filter(is_usable);
    let newest = own.max_by_key(|beat| beat.at);
    let age = newest.and_then(|beat| beat.at).map(|at| view.now.since(at));
    let interval = newest.and_then(|beat| beat.every).unwrap_or(policy.beat_every);
    let longest_wait = runs.iter().filter_map(|run| run.judgement.waited).max();
    let (silence, limit, seen) = match age {
        Some(age) => (age, interval.times(policy.down_after), format!("last beat {age} ago")),
        None => (longest_wait?, policy.stall_after, "has no heartbeat on record".to_owned()),
    };
    if silence < limit {
        return None;
    }
    let (source, wait) = (&view.source, if runs.len() == 1 { "waits" } else { "wait" });
    let message = format!(
        "service down: {service} in {} {seen} (limit {}), and {} {wait} for it; restart it",
        source.name,
        limit.exact(),
        counted(runs.len(), "run")
    );
    let numbers = FindingNumbers::Service {
        service: service.clone(),
        heartbeat_age_s: age.map(Span::whole_seconds),
        down_after_s: limit,
        waiting: runs.len(),
        queued: runs.iter().filter(|run| run.facts.state() == Some(State::Queued)).count(),
    };
    Some(
        Finding::new(FindingCode::ServiceDown, message, numbers)
            .in_source(&source.name, vec![status_of(source, None)]),
    )
}

//! The finding `service_down`: runs wait for a part of their engine, such as its scheduler, that has stopped.

use std::collections::{BTreeMap, BTreeSet};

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
    if view.service_beats.is_none() {
        return Vec::new();
    }
    let mut waiting: BTreeMap<_, Vec<_>> = BTreeMap::new();
    for run in &view.runs {
        if let Some(service) = needed_by(run, view.now) {
            waiting.entry(service).or_default().push(run);
        }
    }
    waiting.into_iter().filter_map(|(service, runs)| service_down(view, service, &runs)).collect()
}

/// The time since the newest heartbeat of `service`, and the silence after which it is down. `None` if it has none.
fn silence(view: &SourceView, service: &Label) -> Option<(Span, Span)> {
    // At a past moment, a later heartbeat means that the earlier ones were not kept.
    let is_usable = |beat: &&ServiceBeat| view.is_past || beat.at <= Some(view.latest());
    let own =
        view.service_beats.iter().flatten().filter(|beat| beat.name == *service).filter(is_usable);
    let (newest, policy) = (own.max_by_key(|beat| beat.at)?, view.policies.base());
    Some((view.now.since(newest.at?), policy.down_window(newest.every)))
}

/// A clause for each service whose heartbeats have stopped, whether or not a run waits for it.
pub fn stopped(view: &SourceView) -> Vec<String> {
    let names: BTreeSet<_> = view.service_beats.iter().flatten().map(|beat| &beat.name).collect();
    let clause = |name| {
        let (age, _) = silence(view, name).filter(|(age, limit)| age >= limit)?;
        Some(format!("{name} was last seen {age} ago"))
    };
    names.into_iter().filter_map(clause).collect()
}

fn service_down(view: &SourceView, service: &Label, runs: &[&JudgedRun]) -> Option<Finding> {
    let beats = silence(view, service);
    let (age, longest_wait) =
        (beats.map(|(age, _)| age), runs.iter().filter_map(|run| run.judgement.waited).max());
    let (silence, limit, seen) = match beats {
        Some((age, limit)) => (age, limit, format!("was last seen {age} ago")),
        None => (
            longest_wait?,
            view.policies.base().stall_after,
            "has no heartbeat on record".to_owned(),
        ),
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

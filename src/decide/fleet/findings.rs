//! Collects every finding about a fleet. The rules for mass silence and effect conflicts are here too.

use std::collections::BTreeMap;

use super::view::SourceView;
use super::words::FleetWording;
use super::{
    after_end, arrivals, backlog, causes, failures, families, limits, services, watchdogs,
};
use crate::model::*;

/// The fewest owners that must go down together to count as mass silence. Fewer may be chance.
const SILENT_OWNERS: usize = 3;

pub fn find(views: &[SourceView], fleet: &Fleet, read_status: &ReadStatus) -> Vec<Finding> {
    let words = FleetWording::new(fleet, read_status);
    let mut findings = backlog::find(views, &words);
    findings.extend(mass_silence(views, &words));
    findings.extend(limits::find(views, &words));
    findings.extend(families::find(views, fleet));
    findings.extend(watchdogs::undelivered(views, fleet));
    for view in views {
        findings.extend(failures::find(view));
        findings.extend(arrivals::find(view));
        findings.extend(services::find(view));
        findings.extend(after_end::find(view));
        findings.extend(conflicts(view));
        findings.extend(watchdogs::silent(view));
    }
    for finding in &mut findings {
        finding.message.gaps = words.gaps.clone();
    }
    causes::fold(findings, views)
}

/// Finds that at least three owners, and half of all, went down within two heartbeat intervals of each other.
fn mass_silence(views: &[SourceView], words: &FleetWording) -> Option<Finding> {
    let owners = words.fleet.workers.iter().filter(|worker| !worker.holds.is_empty());
    let is_down: BTreeMap<&WorkerId, bool> =
        owners.map(|owner| (&owner.worker, owner.liveness == Liveness::Down)).collect();
    let mut down: BTreeMap<&WorkerId, (Span, Span)> = BTreeMap::new();
    for view in views {
        for run in &view.runs {
            let heartbeats = run.judgement.heartbeats;
            let owner = run.facts.lease_owner().filter(|owner| is_down.get(owner) == Some(&true));
            if let (Some(owner), Some(since), Some(interval)) =
                (owner, heartbeats.since, heartbeats.interval)
            {
                let down_for = view
                    .now
                    .since(since + heartbeats.down_window(&view.policies.of(&run.facts.row)));
                let known = down.entry(owner).or_insert((down_for, interval));
                *known = (down_for, interval).min(*known);
            }
        }
    }
    let mut down: Vec<_> = down.into_iter().collect();
    down.sort_by_key(|(_, (down_for, _))| *down_for);
    let groups = down.iter().enumerate().map(|(first, (_, (down_for, interval)))| {
        let end = down.partition_point(|(_, (other, _))| {
            other.as_millis() - down_for.as_millis() <= interval.times(2).as_millis()
        });
        (&down[first..end], *down_for, interval.times(2))
    });
    let (group, down_for, within) = groups.rev().max_by_key(|(group, ..)| group.len())?;
    (group.len() >= SILENT_OWNERS && group.len() * 2 >= is_down.len()).then(|| {
        let message = format!(
            "mass silence: {}{} of {} owners went down within {} of each other, {down_for} ago (limit: {SILENT_OWNERS}, and half); \
             suspect what they share: a host, the network, the database",
            words.at_least, group.len(), is_down.len(), within.exact(),
        );
        let numbers = FindingNumbers::Silence {
            down: group.len(),
            owners: is_down.len(),
            within_s: within,
            down_for_s: down_for.whole_seconds(),
            workers: group.iter().map(|(worker, _)| WorkerId::clone(worker)).collect(),
        };
        Finding::new(FindingCode::MassSilence, message, numbers)
    })
}

fn conflicts(view: &SourceView) -> impl Iterator<Item = Finding> {
    view.runs.iter().flat_map(move |run| {
        let id = &run.facts.row.id;
        run.facts.effects.iter().filter(|effect| effect.conflict).map(move |effect| {
            let late = effect.late_results.last();
            let late = late.map(|late| format!(" ({} under token {})", late.outcome, late.token));
            let (late, name) = (late.unwrap_or_default(), effect.name());
            let message =
                format!("in run {id}, a late result{late} contradicts how {name} was settled");
            let numbers = FindingNumbers::Conflict { run_id: id.clone(), key: effect.key.clone() };
            Finding::new(
                FindingCode::EffectConflict,
                format!("effect conflict: {message}"),
                numbers,
            )
            .in_source(&view.source.name, vec![view.run_source().command("reconcile", &run.facts)])
        })
    })
}

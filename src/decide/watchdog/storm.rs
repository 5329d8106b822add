//! Storms. When many runs go wrong in one pass, a pager gets one alert for them all, which is resolved with the last of them.

use std::collections::{BTreeMap, BTreeSet};

use super::incidents::{Alerting, Channels, IncidentUpdate};
use super::outbox::DIGEST_THRESHOLD;
use crate::model::*;

/// If many of `updates` would page, removes the pagers from their channels and makes them members of a new storm.
pub fn group<'a>(
    updates: impl Iterator<Item = &'a mut IncidentUpdate>,
    channels: &Channels,
    scope: &WatchScope,
    now: Time,
) {
    let pagers = channels.iter().filter(|(_, kind)| **kind == Alerting::Pages);
    let pagers: BTreeSet<_> = pagers.map(|(channel, _)| channel.clone()).collect();
    let would_page = |update: &&mut IncidentUpdate| {
        update.event == Some(NoticeKind::Opened)
            && matches!(update.incident.condition.code, ConditionCode::Run(_))
            && !update.channels.is_disjoint(&pagers)
    };
    let members: Vec<_> = updates.filter(would_page).collect();
    if members.len() <= DIGEST_THRESHOLD {
        return;
    }
    for update in members {
        update.channels = &update.channels - &pagers;
        update.incident.notified = &update.incident.notified - &pagers;
        update.incident.storm = Some(format!("{} {now}", scope.0));
    }
}

/// Whether a watchdog of `scope` began the storm.
pub fn is_of(storm: &Condition, scope: &WatchScope) -> bool {
    storm.about.as_ref().is_some_and(|id| id.split(' ').next() == Some(&scope.0))
}

/// One condition for each storm that has an unresolved member among `incidents`.
pub fn conditions<'a>(incidents: impl Iterator<Item = &'a Incident>) -> Vec<Condition> {
    let mut storms: BTreeMap<&String, Vec<&Condition>> = BTreeMap::new();
    for incident in incidents.filter(|incident| !incident.is_resolved) {
        if let Some(storm) = &incident.storm {
            storms.entry(storm).or_default().push(&incident.condition);
        }
    }
    let condition = |(storm, members): (&String, Vec<&Condition>)| {
        let (count, first) = (counted(members.len(), "run"), members[0]);
        let codes = breakdown(members.iter().map(|member| member.code));
        let run =
            first.run_id.as_ref().map(|id| id.labelled(first.label.as_ref())).unwrap_or_default();
        let message =
            format!("{count} went wrong at once: {codes}; the first is {run}, {}", first.message);
        Condition { about: Some(storm.clone()), ..Condition::new(ConditionCode::Storm, message) }
    };
    storms.into_iter().map(condition).collect()
}

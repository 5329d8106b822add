//! Many runs that go wrong in one pass ring a pager once: as a storm, which ends with the last of them.

use std::collections::{BTreeMap, BTreeSet};

use super::incidents::{Channels, IncidentUpdate};
use super::outbox::MOST_SINGLE;
use crate::model::*;

/// Takes the pagers off the incidents that open, if there are many, and marks those with a new storm.
pub fn gather<'u, 'a: 'u>(
    updates: impl Iterator<Item = &'u mut IncidentUpdate<'a>>,
    configured: &Channels,
    scope: &WatchScope,
    now: Time,
) {
    let pagers = configured.iter().filter(|(_, kind)| **kind == ChannelKind::Pagerduty);
    let pagers: BTreeSet<_> = pagers.map(|(channel, _)| channel.clone()).collect();
    let would_page = |update: &&mut IncidentUpdate| {
        update.event == Some(NoticeKind::Opened)
            && matches!(update.incident.condition.code, ConditionCode::Run(_))
            && !update.channels.is_disjoint(&pagers)
    };
    let paging: Vec<_> = updates.filter(would_page).collect();
    if paging.len() <= MOST_SINGLE {
        return;
    }
    for update in paging {
        update.channels = &update.channels - &pagers;
        update.incident.told = Told::new(&update.incident.told.channels() - &pagers);
        update.incident.storm = Some(format!("{} {now}", scope.0));
    }
}

pub fn is_of(storm: &str, scope: &WatchScope) -> bool {
    storm.split(' ').next() == Some(&scope.0)
}

/// One for each storm that stands for any of `incidents`.
pub fn conditions<'a>(incidents: impl Iterator<Item = &'a Incident>) -> Vec<Condition> {
    let mut storms: BTreeMap<&String, Vec<&Condition>> = BTreeMap::new();
    for incident in incidents.filter(|incident| !incident.is_resolved) {
        if let Some(storm) = &incident.storm {
            storms.entry(storm).or_default().push(&incident.condition);
        }
    }
    let condition = |(storm, members): (&String, Vec<&Condition>)| {
        let codes = breakdown(members.iter().map(|member| member.code));
        let first = members[0].run_id.as_ref().map(|id| id.labelled(members[0].label.as_ref()));
        let message = format!(
            "{} went wrong at once: {}; the first is {}, {}",
            counted(members.len(), "run"),
            codes,
            first.unwrap_or_default(),
            members[0].message
        );
        Condition { about: Some(storm.clone()), ..Condition::new(ConditionCode::Storm, message) }
    };
    storms.into_iter().map(condition).collect()
}

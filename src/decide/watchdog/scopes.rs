//! Whose an incident is, where watchdogs with different sources share a ledger.

use std::collections::{BTreeMap, BTreeSet};

use crate::model::*;

/// For how long an incident is left to a scope that may only be slow to come back.
const ABANDONED_AFTER: Span = Span::hours(24);

/// The sources of one watchdog.
pub struct WatchedSources {
    pub scope: WatchScope,
    names: BTreeMap<SourceDigest, SourceName>,
    places: BTreeMap<SourceName, SourceDigest>,
}

pub enum Ownership {
    /// With its source as this watchdog names it.
    Ours(IncidentKey),
    Theirs,
    /// No watchdog has its source, or its set of sources, any more.
    Abandoned,
}

impl WatchedSources {
    pub fn new(scope: WatchScope, places: BTreeMap<SourceName, SourceDigest>) -> Self {
        let names = places.iter().map(|(name, place)| (place.clone(), name.clone())).collect();
        Self { scope, names, places }
    }

    pub fn place(&self, source: Option<&SourceName>) -> Option<&SourceDigest> {
        self.places.get(source?)
    }

    pub fn name(&self, place: Option<&SourceDigest>) -> Option<&SourceName> {
        self.names.get(place?)
    }

    pub fn record(&self, at: Time, interval: Span, expects_next_pass: bool) -> ScopeRecord {
        ScopeRecord {
            at,
            interval,
            expects_next_pass,
            places: self.names.keys().cloned().collect(),
        }
    }

    fn overlaps(&self, record: &ScopeRecord) -> bool {
        record.places.iter().any(|place| self.names.contains_key(place))
    }

    /// Whether a notice in a ledger that is none of the sources is about these.
    pub fn concerns(
        &self,
        delivery: &DeliveryState,
        scopes: &BTreeMap<WatchScope, ScopeRecord>,
    ) -> bool {
        let is_shared = |scope| scopes.get(scope).is_none_or(|record| self.overlaps(record));
        delivery.scope.as_ref().is_none_or(|scope| *scope == self.scope || is_shared(scope))
    }

    pub fn ownership(&self, incident: &Incident, home: &IncidentStore) -> Ownership {
        let key = incident.condition.incident_key();
        let name = match &incident.scope {
            None => home.is_source.then_some(&home.source.name),
            Some(_) => self.name(incident.place.as_ref()),
        };
        let scope = match (name, &incident.scope) {
            (Some(name), _) => {
                return Ownership::Ours(IncidentKey { source: Some(name.clone()), ..key });
            }
            (None, Some(scope)) if *scope == self.scope => return Ownership::Ours(key),
            (None, Some(scope)) => home.scopes.get(scope),
            (None, None) => return Ownership::Theirs,
        };
        let overlaps = home.is_source || scope.is_some_and(|record| self.overlaps(record));
        let timeout = match scope {
            Some(record) if key.run_id.is_none() && (record.expects_next_pass || overlaps) => {
                silent_after(record.interval)
            }
            Some(record) => silent_after(record.interval).max(ABANDONED_AFTER),
            None => ABANDONED_AFTER,
        };
        match home.now.since(scope.map_or(incident.opened_at, |record| record.at)) > timeout {
            true if overlaps && key.source.is_none() => Ownership::Ours(key),
            true => Ownership::Abandoned,
            false => Ownership::Theirs,
        }
    }

    /// The runs of each source whose incident, or whose storm, is acknowledged.
    pub fn acknowledged(&self, homes: &[IncidentStore]) -> BTreeMap<SourceName, BTreeSet<RunId>> {
        let mut runs: BTreeMap<_, BTreeSet<_>> = BTreeMap::new();
        let acknowledged = homes
            .iter()
            .flat_map(|home| home.open.iter().filter(|it| it.is_acknowledged(home.now)));
        let storms: BTreeSet<_> = acknowledged
            .filter(|it| it.condition.code == ConditionCode::Storm)
            .filter_map(|it| it.condition.about.as_ref())
            .collect();
        for home in homes {
            let is_covered = |it: &&Incident| {
                it.is_acknowledged(home.now)
                    || it.storm.as_ref().is_some_and(|storm| storms.contains(storm))
            };
            for incident in home.open.iter().filter(is_covered) {
                if let Ownership::Ours(IncidentKey {
                    source: Some(source),
                    code: None,
                    run_id,
                    ..
                }) = self.ownership(incident, home)
                {
                    runs.entry(source).or_default().extend(run_id);
                }
            }
        }
        runs
    }
}

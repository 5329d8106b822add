//! Whose an incident is, where watchdogs with different sources share a ledger.

use std::collections::{BTreeMap, BTreeSet};

use crate::model::*;

/// For how long an incident is left to a scope that may only be slow to come back.
const LONG_PATIENCE: Span = Span::hours(24);

/// The sources of one watchdog.
pub struct Watched {
    pub scope: WatchScope,
    names: BTreeMap<Place, SourceName>,
    places: BTreeMap<SourceName, Place>,
}

pub enum Whose {
    /// With its source as this watchdog names it.
    Ours(IncidentKey),
    Theirs,
    /// No watchdog has its source, or its set of sources, any more.
    Abandoned,
}

impl Watched {
    pub fn new(scope: WatchScope, places: BTreeMap<SourceName, Place>) -> Self {
        let names = places.iter().map(|(name, place)| (place.clone(), name.clone())).collect();
        Self { scope, names, places }
    }

    pub fn place(&self, source: Option<&SourceName>) -> Option<&Place> {
        self.places.get(source?)
    }

    pub fn name(&self, place: Option<&Place>) -> Option<&SourceName> {
        self.names.get(place?)
    }

    pub fn record(&self, at: Time, interval: Span, goes_on: bool) -> ScopeRecord {
        ScopeRecord { at, interval, goes_on, places: self.names.keys().cloned().collect() }
    }

    fn overlaps(&self, record: &ScopeRecord) -> bool {
        record.places.iter().any(|place| self.names.contains_key(place))
    }

    /// Whether a notice in a ledger that is none of the sources is about these.
    pub fn concerns(
        &self,
        delivery: &Delivery,
        scopes: &BTreeMap<WatchScope, ScopeRecord>,
    ) -> bool {
        let is_shared = |scope| scopes.get(scope).is_none_or(|record| self.overlaps(record));
        delivery.scope.as_ref().is_none_or(|scope| *scope == self.scope || is_shared(scope))
    }

    pub fn whose(&self, incident: &Incident, ledger: &IncidentStore) -> Whose {
        let trouble = incident.condition.trouble();
        let name = match &incident.scope {
            None => ledger.is_watched.then_some(&ledger.source.name),
            Some(_) => self.name(incident.place.as_ref()),
        };
        let scope = match (name, &incident.scope) {
            (Some(name), _) => {
                return Whose::Ours(IncidentKey { source: Some(name.clone()), ..trouble });
            }
            (None, Some(scope)) if *scope == self.scope => return Whose::Ours(trouble),
            (None, Some(scope)) => ledger.scopes.get(scope),
            (None, None) => return Whose::Theirs,
        };
        let overlaps = ledger.is_watched || scope.is_some_and(|record| self.overlaps(record));
        let patience = match scope {
            Some(record) if trouble.run_id.is_none() && (record.goes_on || overlaps) => {
                silent_after(record.interval)
            }
            Some(record) => silent_after(record.interval).max(LONG_PATIENCE),
            None => LONG_PATIENCE,
        };
        match ledger.now.since(scope.map_or(incident.opened_at, |record| record.at)) > patience {
            true if overlaps && trouble.source.is_none() => Whose::Ours(trouble),
            true => Whose::Abandoned,
            false => Whose::Theirs,
        }
    }

    /// The runs of each source whose incident, or whose storm, is acknowledged.
    pub fn acknowledged(&self, ledgers: &[IncidentStore]) -> BTreeMap<SourceName, BTreeSet<RunId>> {
        let mut runs: BTreeMap<_, BTreeSet<_>> = BTreeMap::new();
        let acknowledged = ledgers
            .iter()
            .flat_map(|ledger| ledger.open.iter().filter(|it| it.is_acknowledged(ledger.now)));
        let storms: BTreeSet<_> = acknowledged
            .filter(|it| it.condition.code == ConditionCode::Storm)
            .filter_map(|it| it.condition.about.as_ref())
            .collect();
        for ledger in ledgers {
            let is_covered = |it: &&Incident| {
                it.is_acknowledged(ledger.now)
                    || it.storm.as_ref().is_some_and(|storm| storms.contains(storm))
            };
            for incident in ledger.open.iter().filter(is_covered) {
                if let Whose::Ours(IncidentKey {
                    source: Some(source), code: None, run_id, ..
                }) = self.whose(incident, ledger)
                {
                    runs.entry(source).or_default().extend(run_id);
                }
            }
        }
        runs
    }
}

//! Decides which watchdog is responsible for an incident, where watchdogs with different sources share a database.

use std::collections::{BTreeMap, BTreeSet};

use crate::model::*;

/// How long an incident is left to a scope whose watchdogs are silent, in case they come back.
const ABANDONED_AFTER: Span = Span::hours(24);

/// The sources that one watchdog watches, used to tell its incidents from other watchdogs' in a shared database.
pub struct WatchedSources {
    pub scope: WatchScope,
    names: BTreeMap<SourceDigest, SourceName>,
    digests: BTreeMap<SourceName, SourceDigest>,
}

/// Which watchdog is responsible for a stored incident.
pub enum Ownership {
    /// This watchdog. The key names the source as this watchdog does.
    Ours(IncidentKey),
    /// A watchdog with other sources.
    Theirs,
    /// None: the watchdogs that opened it have been silent for too long.
    Abandoned,
}

impl WatchedSources {
    pub fn new(scope: WatchScope, digests: BTreeMap<SourceName, SourceDigest>) -> Self {
        let names = digests.iter().map(|(name, digest)| (digest.clone(), name.clone())).collect();
        Self { scope, names, digests }
    }

    pub fn digest(&self, source: Option<&SourceName>) -> Option<&SourceDigest> {
        self.digests.get(source?)
    }

    pub fn name(&self, digest: Option<&SourceDigest>) -> Option<&SourceName> {
        self.names.get(digest?)
    }

    pub fn record(&self, at: Time, interval: Span, expects_next_pass: bool) -> ScopeRecord {
        let sources = self.names.keys().cloned().collect();
        ScopeRecord { at, interval, expects_next_pass, sources }
    }

    /// Whether the scope of `record` watches any of these sources.
    pub fn overlaps(&self, record: &ScopeRecord) -> bool {
        record.sources.iter().any(|digest| self.names.contains_key(digest))
    }

    /// Whether a notice that `scope` posted in a state database may be about these sources.
    pub fn concerns(
        &self,
        scope: Option<&WatchScope>,
        scopes: &BTreeMap<WatchScope, ScopeRecord>,
    ) -> bool {
        let other = scope.filter(|scope| **scope != self.scope).and_then(|scope| scopes.get(scope));
        other.is_none_or(|record| self.overlaps(record))
    }

    pub fn ownership(&self, incident: &Incident, home: &IncidentStore) -> Ownership {
        let key = incident.condition.incident_key();
        let name = match &incident.scope {
            None => home.is_source.then_some(&home.source.name),
            Some(_) => self.name(incident.source_digest.as_ref()),
        };
        let record = match (name, &incident.scope) {
            (Some(name), _) => {
                return Ownership::Ours(IncidentKey { source: Some(name.clone()), ..key });
            }
            (None, Some(scope)) if *scope == self.scope => return Ownership::Ours(key),
            (None, Some(scope)) => home.scopes.get(scope),
            (None, None) => return Ownership::Theirs,
        };
        let overlaps = home.is_source || record.is_some_and(|record| self.overlaps(record));
        let timeout = match record {
            Some(record) if key.run_id.is_none() && (record.expects_next_pass || overlaps) => {
                silent_after(record.interval)
            }
            Some(record) => silent_after(record.interval).max(ABANDONED_AFTER),
            None => ABANDONED_AFTER,
        };
        if home.now.since(record.map_or(incident.opened_at, |record| record.at)) <= timeout {
            Ownership::Theirs
        } else if overlaps && key.source.is_none() {
            Ownership::Ours(key)
        } else {
            Ownership::Abandoned
        }
    }

    /// The runs of each source whose incident, or whose storm, is acknowledged.
    pub fn acknowledged(&self, homes: &[IncidentStore]) -> BTreeMap<SourceName, BTreeSet<RunId>> {
        let open = || homes.iter().flat_map(|home| home.open.iter().map(move |it| (home, it)));
        let storms = open().filter(|(_, it)| it.condition.code == ConditionCode::Storm);
        let storms = storms.filter(|(home, it)| it.is_acknowledged(home.now));
        let storms: BTreeSet<_> =
            storms.filter_map(|(_, it)| it.condition.about.as_ref()).collect();
        let mut runs: BTreeMap<_, BTreeSet<_>> = BTreeMap::new();
        for (home, incident) in open() {
            if (incident.is_acknowledged(home.now)
                || incident.storm.iter().any(|id| storms.contains(id)))
                && let Ownership::Ours(key) = self.ownership(incident, home)
                && let (Some(source), None) = (key.source, key.code)
            {
                runs.entry(source).or_default().extend(key.run_id);
            }
        }
        runs
    }
}

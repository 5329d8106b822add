//! Matches the conditions that a pass saw with the stored incidents, and chooses the database, or
//! "home", that stores each change.
//!
//! A new incident goes to the source that it is about, if that can be written, and otherwise to the
//! state database. An open incident stays where it is. That includes one that version 0.1 stored in
//! a source that it is not about.

use std::collections::{BTreeMap, BTreeSet};

use super::coverage::Coverage;
use super::incidents::{self, Channels, IncidentUpdate, Resolution};
use super::scopes::{Ownership, WatchedSources};
use super::storm;
use crate::model::*;

/// What a watchdog pass needs to match the problems it saw with stored incidents, and to choose a database for each.
pub struct IncidentRouting<'a> {
    pub homes: &'a [IncidentStore],
    pub watched: &'a WatchedSources,
    pub coverage: &'a Coverage<'a>,
    pub channels: &'a Channels,
    /// The `stalled` command for the fleet, which a condition suggests if it has no command of its own.
    pub overview: &'a CommandLine,
}

/// The stored incidents that a watchdog pass matches its findings with, by key, each with the index of its database.
/// A key has several if it was reopened while a database was unreadable. The first is updated, and all are resolved.
type StoredIncidents<'a> = BTreeMap<IncidentKey, Vec<(usize, &'a Incident)>>;

/// A change to an incident, with the index of the database that will store it.
struct RoutedUpdate {
    home: usize,
    key: IncidentKey,
    update: IncidentUpdate,
}

impl RoutedUpdate {
    fn new(home: usize, key: &IncidentKey, old: &Incident, mut update: IncidentUpdate) -> Self {
        update.old = old.id.map(|_| old.clone());
        Self { home, key: key.clone(), update }
    }
}

impl IncidentRouting<'_> {
    /// Returns the updates for each home. `engine_actions` are this pass's actions on engines' runs.
    pub fn route(
        &self,
        conditions: Vec<Condition>,
        engine_actions: &[(SourceName, PendingAction)],
    ) -> Vec<Vec<IncidentUpdate>> {
        let mut stored = StoredIncidents::new();
        let mut storms = StoredIncidents::new();
        let mut updates = Vec::new();
        for (home, store) in self.homes.iter().enumerate() {
            for incident in &store.open {
                let is_storm = incident.condition.code == ConditionCode::Storm;
                let by_key = if is_storm { &mut storms } else { &mut stored };
                match self.watched.ownership(incident, store) {
                    Ownership::Ours(key) => by_key.entry(key).or_default().push((home, incident)),
                    Ownership::Abandoned => {
                        let key = incident.condition.incident_key();
                        updates.extend(self.resolve(home, &key, incident, Resolution::Unwatched));
                    }
                    Ownership::Theirs => {}
                }
            }
        }
        for same in stored.values_mut() {
            same.sort_by_key(|(_, incident)| (incident.is_resolved, incident.opened_at));
        }
        let seen =
            conditions.iter().filter(|it| !it.is_explained).map(Condition::incident_key).collect();
        let conditions =
            conditions.into_iter().filter_map(|it| one_incident_per_cause(it, &stored, &seen));
        updates.extend(self.compare(&stored, conditions.collect()));

        let scope = &self.watched.scope;
        if let Some(first) = self.homes.first() {
            let updates = updates.iter_mut().map(|it| &mut it.update);
            storm::group(updates, self.channels, scope, first.now);
        }
        let mut storm_conditions = storm::conditions(after_updates(&stored, &updates));
        storm_conditions
            .retain(|it| storms.contains_key(&it.incident_key()) || storm::is_of(it, scope));
        // Storms are stored first, so that their page does not wait for all of their members.
        updates.splice(..0, self.compare(&storms, storm_conditions));

        for (home, store) in self.homes.iter().enumerate() {
            for action in &store.pending_actions {
                self.add_action(&stored, &mut updates, &store.source.name, action, Some(home));
            }
        }
        for (source, action) in engine_actions {
            self.add_action(&stored, &mut updates, source, action, None);
        }
        let mut by_home: Vec<Vec<_>> = self.homes.iter().map(|_| Vec::new()).collect();
        for routed in updates.into_iter().filter(|it| self.homes[it.home].is_writable) {
            by_home[routed.home].push(routed.update);
        }
        by_home
    }

    /// Opens or updates an incident for each condition, and resolves the incidents that have none.
    fn compare(&self, stored: &StoredIncidents, conditions: Vec<Condition>) -> Vec<RoutedUpdate> {
        let (mut updates, mut seen) = (Vec::new(), BTreeSet::new());
        for mut condition in conditions {
            let key = condition.incident_key();
            if !seen.insert(key.clone()) {
                continue;
            }
            if condition.next.is_empty() {
                condition.next.push(self.overview.to_string());
            }
            let on_seen = |home: usize, old: &Incident| {
                let update =
                    incidents::on_seen(old, &condition, self.channels, self.homes[home].now)?;
                Some(RoutedUpdate::new(home, &key, old, update))
            };
            if let Some(&(home, old)) = stored.get(&key).and_then(|same| same.first()) {
                let store = &self.homes[home];
                if !(store.is_writable && incidents::is_superseded(old, &condition, store.now)) {
                    updates.extend(on_seen(home, old));
                    continue;
                }
                let closed = IncidentUpdate { is_closed: true, ..incidents::silent(old.clone()) };
                updates.push(RoutedUpdate::new(home, &key, old, closed));
            }
            if let Some(home) = self.home_for(&key, stored) {
                updates.extend(on_seen(home, &self.new_incident(&condition, home)));
            }
        }
        for (key, same) in stored.iter().filter(|(key, _)| !seen.contains(key)) {
            let Some(reason) = self.coverage.resolution(key) else { continue };
            updates.extend(
                same.iter().filter_map(|(home, old)| self.resolve(*home, key, old, reason)),
            );
        }
        updates
    }

    fn resolve(
        &self,
        home: usize,
        key: &IncidentKey,
        old: &Incident,
        reason: Resolution,
    ) -> Option<RoutedUpdate> {
        let update = incidents::on_absent(old, reason, self.channels, self.homes[home].now)?;
        Some(RoutedUpdate::new(home, key, old, update))
    }

    fn new_incident(&self, condition: &Condition, home: usize) -> Incident {
        let store = &self.homes[home];
        let source = self.watched.digest(condition.source.as_ref());
        let incident = incidents::unannounced(condition, source, &self.watched.scope, store.now);
        if is_own_source(store, &condition.incident_key()) {
            return Incident { scope: None, source_digest: None, ..incident };
        }
        incident
    }

    /// The home of a new incident, or `None` if the incident must wait for a later pass.
    fn home_for(&self, key: &IncidentKey, stored: &StoredIncidents) -> Option<usize> {
        let own = self.homes.iter().position(|it| it.is_writable && is_own_source(it, key));
        // An adopted source that refuses writes is paged as unreadable first. It may accept its own
        // incidents in the next pass, so they go to the state database only if the fault lasts.
        let code = Some(ConditionCode::SourceUnreadable);
        let fault = IncidentKey { source: key.source.clone(), code, run_id: None, about: None };
        let has_lasted = stored.get(&fault).is_some_and(|same| !same[0].1.is_resolved);
        let view = key.source.as_ref().and_then(|source| self.coverage.view(source));
        let waits =
            key.code != code && view.is_some_and(|it| it.capabilities.can_write()) && !has_lasted;
        own.or_else(|| self.state_db().filter(|_| !waits))
    }

    fn state_db(&self) -> Option<usize> {
        self.homes.iter().position(|store| store.is_state_db && store.is_writable)
    }

    /// Adds an action to the notice of its run's incident, or else gives it a notice of its own. An action
    /// that is `stored_in` a home is deleted in the transaction that posts its notice, so it must stay there.
    fn add_action(
        &self,
        stored: &StoredIncidents,
        updates: &mut Vec<RoutedUpdate>,
        source: &SourceName,
        action: &PendingAction,
        stored_in: Option<usize>,
    ) {
        let status =
            self.coverage.view(source).map(|it| it.source.about("status", action.run_id.as_str()));
        let condition = Condition {
            source: Some(source.clone()),
            run_id: Some(action.run_id.clone()),
            label: action.label.clone(),
            needs_person: false,
            next: status.iter().map(ToString::to_string).collect(),
            ..Condition::new(ConditionCode::Run(action.verdict), action.summary.clone())
        };
        let key = condition.incident_key();
        let fits = |home: usize| stored_in.is_none_or(|own| own == home);
        if let Some(routed) = updates.iter_mut().rfind(|it| fits(it.home) && it.key == key) {
            return incidents::add_action(&mut routed.update, action, self.channels);
        }
        let (home, incident) = match stored.get(&key).into_iter().flatten().find(|it| fits(it.0)) {
            Some(&(home, incident)) => (home, incident.clone()),
            None => {
                let Some(home) = stored_in.or_else(|| self.state_db()) else { return };
                (home, self.new_incident(&condition, home))
            }
        };
        let is_closed = incident.id.is_none();
        let mut update = IncidentUpdate { is_closed, ..incidents::silent(incident.clone()) };
        incidents::add_action(&mut update, action, self.channels);
        updates.push(RoutedUpdate::new(home, &key, &incident, update));
    }
}

/// Drops a finding that another explains, unless it has paged already. A finding about queues, job types or schedules
/// takes over the open incident of any of them with the same cause, so that a problem that spreads or recedes does not
/// page again. `seen` are the keys of this pass's other causes, which keep their own incidents.
fn one_incident_per_cause(
    mut condition: Condition,
    stored: &StoredIncidents,
    seen: &BTreeSet<IncidentKey>,
) -> Option<Condition> {
    let own = condition.incident_key();
    if stored.get(&own).is_some_and(|same| !same[0].1.is_resolved) {
        return Some(condition);
    }
    if condition.is_explained {
        return condition.run_id.is_some().then_some(condition);
    }
    let subjects =
        |condition: &Condition| &condition.also_about | &BTreeSet::from([condition.about.clone()]);
    let is_sibling = |key: &IncidentKey| {
        (&key.source, key.code, &key.run_id) == (&own.source, own.code, &own.run_id)
    };
    let has_same_cause = |open: &Incident| {
        !open.is_resolved
            && open.condition.reason_digest == condition.reason_digest
            && !subjects(&open.condition).is_disjoint(&subjects(&condition))
    };
    let mut siblings = stored
        .range(IncidentKey { about: None, ..own.clone() }..)
        .take_while(|(key, _)| is_sibling(key));
    if let Some((key, _)) =
        siblings.find(|(key, same)| !seen.contains(key) && has_same_cause(same[0].1))
    {
        condition.also_about = subjects(&condition);
        condition.about.clone_from(&key.about);
    }
    Some(condition)
}

/// Whether `store` is the source that the incident is about. A source cannot be relied on to store its own failure.
fn is_own_source(store: &IncidentStore, key: &IncidentKey) -> bool {
    store.is_source
        && key.source.as_ref() == Some(&store.source.name)
        && key.code != Some(ConditionCode::SourceUnreadable)
}

/// The incidents as they will be once `updates` are stored.
fn after_updates<'a>(
    stored: &'a StoredIncidents,
    updates: &'a [RoutedUpdate],
) -> impl Iterator<Item = &'a Incident> {
    let changed: BTreeSet<_> = updates.iter().map(|it| (it.home, it.update.incident.id)).collect();
    let unchanged =
        stored.values().flatten().filter(move |(home, it)| !changed.contains(&(*home, it.id)));
    unchanged.map(|(_, incident)| *incident).chain(updates.iter().map(|it| &it.update.incident))
}

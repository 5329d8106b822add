//! Matches what a pass saw with the incidents of all its ledgers.
//!
//! A trouble stays in the ledger where it was opened. A new one goes to its own source, or else to
//! the first ledger that can be written.

use std::borrow::Cow;
use std::collections::{BTreeMap, BTreeSet};

use super::coverage::Coverage;
use super::incidents::{self, Channels, IncidentUpdate, Resolution};
use super::scopes::{Ownership, WatchedSources};
use super::storm;
use crate::model::*;

pub struct IncidentRouting<'a> {
    pub homes: &'a [IncidentStore],
    pub watched: &'a WatchedSources,
    pub coverage: &'a Coverage<'a>,
    pub configured: &'a Channels,
    /// What shows the whole fleet's trouble, for a notice that has no command of its own.
    pub overview: &'a CommandLine,
}

/// The incidents of each trouble, each with its ledger's place. The first is the one that is kept up.
type Known<'a> = BTreeMap<IncidentKey, Vec<(usize, &'a Incident)>>;
/// Each with its ledger's place and its trouble.
type Updates<'a> = Vec<(usize, IncidentKey, IncidentUpdate<'a>)>;

pub struct Filed<'a> {
    /// For each ledger.
    pub updates: Vec<Vec<IncidentUpdate<'a>>>,
    /// See [`IncidentStore::elsewhere`].
    pub elsewhere: Elsewhere,
}

impl<'a> IncidentRouting<'a> {
    /// `unstored` are the acts on engines' runs.
    pub fn file(
        &self,
        conditions: &[Condition],
        unstored: &'a [(SourceName, PendingAction)],
    ) -> Filed<'a> {
        let (mut known, mut storms, mut updates) = (Known::new(), Known::new(), Updates::new());
        for (place, home) in self.homes.iter().enumerate() {
            for incident in &home.open {
                let index = if incident.condition.code == ConditionCode::Storm {
                    &mut storms
                } else {
                    &mut known
                };
                match self.watched.ownership(incident, home) {
                    Ownership::Ours(key) => index.entry(key).or_default().push((place, incident)),
                    Ownership::Abandoned => updates.extend(self.end(
                        place,
                        incident,
                        &incident.condition.incident_key(),
                        Resolution::Unwatched,
                    )),
                    Ownership::Theirs => {}
                }
            }
        }
        known
            .values_mut()
            .for_each(|same| same.sort_by_key(|(_, it)| (it.is_resolved, it.opened_at)));
        updates.extend(self.follow(&known, conditions));
        if let Some(first) = self.homes.first() {
            storm::gather(
                updates.iter_mut().map(|(.., update)| update),
                self.configured,
                &self.watched.scope,
                first.now,
            );
        }
        let mut storm_conditions = storm::conditions(standing(&known, &updates).map(|(.., it)| it));
        storm_conditions.retain(|it| {
            storms.contains_key(&it.incident_key())
                || it.about.iter().any(|id| storm::is_of(id, &self.watched.scope))
        });
        let elsewhere = self.elsewhere(&known, &updates);
        // First, so that a page waits for none of the incidents that it stands for.
        let mut updates: Updates =
            self.follow(&storms, &storm_conditions).into_iter().chain(updates).collect();
        self.add_pending_actions(&known, &mut updates, unstored);
        let mut by_home: Vec<Vec<_>> = self.homes.iter().map(|_| Vec::new()).collect();
        for (place, _, update) in
            updates.into_iter().filter(|(place, ..)| self.homes[*place].is_writable)
        {
            by_home[place].push(update);
        }
        Filed { updates: by_home, elsewhere }
    }

    fn follow(&self, known: &Known<'a>, conditions: &[Condition]) -> Updates<'a> {
        let (mut updates, mut seen) = (Updates::new(), BTreeSet::new());
        for condition in conditions {
            let condition = &self.with_command(condition);
            let key = condition.incident_key();
            if !seen.insert(key.clone()) {
                continue;
            }
            let mut first = known.get(&key).and_then(|same| same.first());
            let is_superseded = |(place, old): &mut &(usize, &Incident)| {
                let home = &self.homes[*place];
                home.is_writable && incidents::is_superseded(old, condition, home.now)
            };
            if let Some(&(place, old)) = first.take_if(is_superseded) {
                updates.push((
                    place,
                    key.clone(),
                    IncidentUpdate {
                        old: Some(old),
                        is_closed: true,
                        ..incidents::silent(old.clone())
                    },
                ));
            }
            let update = match first {
                Some(&(place, old)) => {
                    incidents::on_seen(old, condition, self.configured, self.homes[place].now)
                        .map(|update| (place, IncidentUpdate { old: Some(old), ..update }))
                }
                None => self.home(&key, known).and_then(|place| {
                    let unannounced = self.unannounced(condition, place);
                    Some((
                        place,
                        incidents::on_seen(
                            &unannounced,
                            condition,
                            self.configured,
                            unannounced.opened_at,
                        )?,
                    ))
                }),
            };
            updates.extend(update.map(|(place, update)| (place, key, update)));
        }
        for (key, same) in known.iter().filter(|(key, _)| !seen.contains(key)) {
            let Some(resolution) = self.coverage.resolution(key) else { continue };
            updates.extend(
                same.iter().filter_map(|(place, old)| self.end(*place, old, key, resolution)),
            );
        }
        updates
    }

    fn with_command<'c>(&self, condition: &'c Condition) -> Cow<'c, Condition> {
        match condition.next.is_empty() {
            true => {
                Cow::Owned(Condition { next: vec![self.overview.to_string()], ..condition.clone() })
            }
            false => Cow::Borrowed(condition),
        }
    }

    fn end(
        &self,
        place: usize,
        old: &'a Incident,
        key: &IncidentKey,
        resolution: Resolution,
    ) -> Option<(usize, IncidentKey, IncidentUpdate<'a>)> {
        let update = incidents::end(old, resolution, self.configured, self.homes[place].now)?;
        Some((place, key.clone(), IncidentUpdate { old: Some(old), ..update }))
    }

    fn unannounced(&self, condition: &Condition, place: usize) -> Incident {
        let (home, source) = (&self.homes[place], condition.source.as_ref());
        let is_at_home = is_home(home, &condition.incident_key());
        incidents::unannounced(
            condition,
            self.watched.place(source),
            &self.watched.scope,
            is_at_home,
            home.now,
        )
    }

    /// `None` where a new trouble waits for a later pass.
    fn home(&self, key: &IncidentKey, known: &Known) -> Option<usize> {
        if self.out_of_reach().any(|(_, keys)| keys.contains(key)) {
            return None;
        }
        if let Some(own) = self.homes.iter().position(|home| home.is_writable && is_home(home, key))
        {
            return Some(own);
        }
        // A source that fails for one pass is paged for itself, and may take its own incidents in the next.
        let view = key.source.as_ref().and_then(|source| self.coverage.view(source));
        let unreadable = Some(ConditionCode::SourceUnreadable);
        let fault =
            IncidentKey { source: key.source.clone(), code: unreadable, run_id: None, about: None };
        let has_lasted = || known.get(&fault).is_some_and(|same| !same[0].1.is_resolved);
        if key.code != unreadable && view.is_some_and(|it| it.access.can_write()) && !has_lasted() {
            return None;
        }
        self.homes.iter().position(|home| home.is_writable)
    }

    /// What is on record in the ledgers that could not be read.
    fn out_of_reach(&self) -> impl Iterator<Item = (&SourceName, &BTreeSet<IncidentKey>)> {
        let apart = self.homes.iter().rev().take_while(|home| !home.is_source);
        apart.flat_map(|home| &home.elsewhere).filter(|(name, _)| {
            self.coverage.has_problem(name) && self.homes.iter().all(|it| it.source.name != **name)
        })
    }

    fn elsewhere(&self, known: &Known<'a>, updates: &Updates<'a>) -> Elsewhere {
        let mut all: BTreeMap<_, _> =
            self.out_of_reach().map(|(name, keys)| (name.clone(), keys.clone())).collect();
        for (place, key, incident) in standing(known, updates) {
            let home = &self.homes[place];
            if home.is_source && incident.scope.is_some() && !incident.is_resolved {
                all.entry(home.source.name.clone()).or_default().insert(key.clone());
            }
        }
        all
    }

    /// Each goes with its run's incident, where one transaction can hold both, and otherwise alone.
    fn add_pending_actions(
        &self,
        known: &Known<'a>,
        updates: &mut Updates<'a>,
        unstored: &'a [(SourceName, PendingAction)],
    ) {
        let stored = self.homes.iter().enumerate().flat_map(|(place, home)| {
            home.pending_actions
                .iter()
                .map(move |pending_action| (Some(place), &home.source.name, pending_action))
        });
        for (kept_in, source, pending_action) in stored
            .chain(unstored.iter().map(|(source, pending_action)| (None, source, pending_action)))
        {
            let view = self.coverage.view(source);
            let status = view.map(|it| it.source.about("status", pending_action.run_id.as_str()));
            let condition = Condition {
                source: Some(source.clone()),
                run_id: Some(pending_action.run_id.clone()),
                label: pending_action.label.clone(),
                needs_person: false,
                next: status.iter().map(ToString::to_string).collect(),
                ..Condition::new(
                    ConditionCode::Run(pending_action.verdict),
                    pending_action.summary.clone(),
                )
            };
            let (key, fits) =
                (condition.incident_key(), |place: usize| kept_in.is_none_or(|own| own == place));
            if !updates.iter().any(|(place, other, _)| fits(*place) && *other == key) {
                let same =
                    known.get(&key).and_then(|same| same.iter().find(|(place, _)| fits(*place)));
                let alone = kept_in.or_else(|| self.homes.iter().position(|it| it.is_writable));
                updates.extend(match same {
                    Some(&(place, old)) => Some((
                        place,
                        key.clone(),
                        IncidentUpdate { old: Some(old), ..incidents::silent(old.clone()) },
                    )),
                    None => alone.map(|place| {
                        (
                            place,
                            key.clone(),
                            IncidentUpdate {
                                is_closed: true,
                                ..incidents::silent(self.unannounced(&condition, place))
                            },
                        )
                    }),
                });
            }
            if let Some((.., update)) =
                updates.iter_mut().rfind(|(place, other, _)| fits(*place) && *other == key)
            {
                incidents::add_action(update, pending_action, self.configured);
            }
        }
    }
}

fn is_home(home: &IncidentStore, key: &IncidentKey) -> bool {
    home.is_source
        && key.source.as_ref() == Some(&home.source.name)
        && key.code != Some(ConditionCode::SourceUnreadable)
}

/// The incidents as they will stand.
fn standing<'s>(
    known: &'s Known,
    updates: &'s Updates,
) -> impl Iterator<Item = (usize, &'s IncidentKey, &'s Incident)> {
    let changed: BTreeSet<_> =
        updates.iter().map(|(place, _, update)| (*place, update.incident.id)).collect();
    let old =
        known.iter().flat_map(|(key, same)| same.iter().map(move |(place, it)| (*place, key, *it)));
    let new = updates.iter().map(|(place, key, update)| (*place, key, &update.incident));
    old.filter(move |(place, _, it)| !changed.contains(&(*place, it.id))).chain(new)
}

//! Matches what a pass saw with the incidents of all its ledgers.
//!
//! A trouble stays in the ledger where it was opened. A new one goes to its own source, or else to
//! the first ledger that can be written.

use std::borrow::Cow;
use std::collections::{BTreeMap, BTreeSet};

use super::ending::Coverage;
use super::incidents::{self, Audience, Ending, Update};
use super::scopes::{Watched, Whose};
use super::storm;
use crate::model::*;

pub struct IncidentRouting<'a> {
    pub ledgers: &'a [IncidentStore],
    pub watched: &'a Watched,
    pub coverage: &'a Coverage<'a>,
    pub audience: &'a Audience,
    /// What shows the whole fleet's trouble, for a notice that has no command of its own.
    pub overview: &'a CommandLine,
}

/// The incidents of each trouble, each with its ledger's place. The first is the one that is kept up.
type Known<'a> = BTreeMap<IncidentKey, Vec<(usize, &'a Incident)>>;
/// Each with its ledger's place and its trouble.
type Updates<'a> = Vec<(usize, IncidentKey, Update<'a>)>;

pub struct Filed<'a> {
    /// For each ledger.
    pub updates: Vec<Vec<Update<'a>>>,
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
        for (place, ledger) in self.ledgers.iter().enumerate() {
            for incident in &ledger.open {
                let index = if incident.condition.code == ConditionCode::Storm {
                    &mut storms
                } else {
                    &mut known
                };
                match self.watched.whose(incident, ledger) {
                    Whose::Ours(trouble) => {
                        index.entry(trouble).or_default().push((place, incident))
                    }
                    Whose::Abandoned => updates.extend(self.end(
                        place,
                        incident,
                        &incident.condition.trouble(),
                        Ending::Unwatched,
                    )),
                    Whose::Theirs => {}
                }
            }
        }
        known
            .values_mut()
            .for_each(|same| same.sort_by_key(|(_, it)| (it.is_resolved, it.opened_at)));
        updates.extend(self.follow(&known, conditions));
        if let Some(first) = self.ledgers.first() {
            storm::gather(
                updates.iter_mut().map(|(.., update)| update),
                self.audience,
                &self.watched.scope,
                first.now,
            );
        }
        let mut raging = storm::conditions(standing(&known, &updates).map(|(.., it)| it));
        raging.retain(|it| {
            storms.contains_key(&it.trouble())
                || it.about.iter().any(|id| storm::is_of(id, &self.watched.scope))
        });
        let elsewhere = self.elsewhere(&known, &updates);
        // First, so that a page waits for none of the incidents that it stands for.
        let mut updates: Updates =
            self.follow(&storms, &raging).into_iter().chain(updates).collect();
        self.add_deeds(&known, &mut updates, unstored);
        let mut by_ledger: Vec<Vec<_>> = self.ledgers.iter().map(|_| Vec::new()).collect();
        for (place, _, update) in
            updates.into_iter().filter(|(place, ..)| self.ledgers[*place].is_writable)
        {
            by_ledger[place].push(update);
        }
        Filed { updates: by_ledger, elsewhere }
    }

    fn follow(&self, known: &Known<'a>, conditions: &[Condition]) -> Updates<'a> {
        let (mut updates, mut seen) = (Updates::new(), BTreeSet::new());
        for condition in conditions {
            let condition = &self.with_command(condition);
            let trouble = condition.trouble();
            if !seen.insert(trouble.clone()) {
                continue;
            }
            let mut first = known.get(&trouble).and_then(|same| same.first());
            let is_superseded = |(place, old): &mut &(usize, &Incident)| {
                let ledger = &self.ledgers[*place];
                ledger.is_writable && incidents::is_superseded(old, condition, ledger.now)
            };
            if let Some(&(place, old)) = first.take_if(is_superseded) {
                updates.push((
                    place,
                    trouble.clone(),
                    Update { old: Some(old), is_closed: true, ..incidents::silent(old.clone()) },
                ));
            }
            let update = match first {
                Some(&(place, old)) => {
                    incidents::persist(old, condition, self.audience, self.ledgers[place].now)
                        .map(|update| (place, Update { old: Some(old), ..update }))
                }
                None => self.home(&trouble, known).and_then(|place| {
                    let blank = self.blank(condition, place);
                    Some((
                        place,
                        incidents::persist(&blank, condition, self.audience, blank.opened_at)?,
                    ))
                }),
            };
            updates.extend(update.map(|(place, update)| (place, trouble, update)));
        }
        for (trouble, same) in known.iter().filter(|(trouble, _)| !seen.contains(trouble)) {
            let Some(ending) = self.coverage.ending(trouble) else { continue };
            updates.extend(
                same.iter().filter_map(|(place, old)| self.end(*place, old, trouble, ending)),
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
        trouble: &IncidentKey,
        ending: Ending,
    ) -> Option<(usize, IncidentKey, Update<'a>)> {
        let update = incidents::end(old, ending, self.audience, self.ledgers[place].now)?;
        Some((place, trouble.clone(), Update { old: Some(old), ..update }))
    }

    fn blank(&self, condition: &Condition, place: usize) -> Incident {
        let (ledger, source) = (&self.ledgers[place], condition.source.as_ref());
        let is_at_home = is_home(ledger, &condition.trouble());
        incidents::blank(
            condition,
            self.watched.place(source),
            &self.watched.scope,
            is_at_home,
            ledger.now,
        )
    }

    /// `None` where a new trouble waits for a later pass.
    fn home(&self, trouble: &IncidentKey, known: &Known) -> Option<usize> {
        if self.out_of_reach().any(|(_, troubles)| troubles.contains(trouble)) {
            return None;
        }
        if let Some(own) =
            self.ledgers.iter().position(|ledger| ledger.is_writable && is_home(ledger, trouble))
        {
            return Some(own);
        }
        // A source that fails for one pass is paged for itself, and may take its own incidents in the next.
        let view = trouble.source.as_ref().and_then(|source| self.coverage.view(source));
        let unreadable = Some(ConditionCode::SourceUnreadable);
        let fault = IncidentKey {
            source: trouble.source.clone(),
            code: unreadable,
            run_id: None,
            about: None,
        };
        let has_lasted = || known.get(&fault).is_some_and(|same| !same[0].1.is_resolved);
        if trouble.code != unreadable
            && view.is_some_and(|it| it.access.can_write())
            && !has_lasted()
        {
            return None;
        }
        self.ledgers.iter().position(|ledger| ledger.is_writable)
    }

    /// What is on record in the ledgers that could not be read.
    fn out_of_reach(&self) -> impl Iterator<Item = (&SourceName, &BTreeSet<IncidentKey>)> {
        let apart = self.ledgers.iter().rev().take_while(|ledger| !ledger.is_watched);
        apart.flat_map(|ledger| &ledger.elsewhere).filter(|(name, _)| {
            self.coverage.has_problem(name)
                && self.ledgers.iter().all(|it| it.source.name != **name)
        })
    }

    fn elsewhere(&self, known: &Known<'a>, updates: &Updates<'a>) -> Elsewhere {
        let mut all: BTreeMap<_, _> =
            self.out_of_reach().map(|(name, troubles)| (name.clone(), troubles.clone())).collect();
        for (place, trouble, incident) in standing(known, updates) {
            let ledger = &self.ledgers[place];
            if ledger.is_watched && incident.scope.is_some() && !incident.is_resolved {
                all.entry(ledger.source.name.clone()).or_default().insert(trouble.clone());
            }
        }
        all
    }

    /// Each goes with its run's incident, where one transaction can hold both, and otherwise alone.
    fn add_deeds(
        &self,
        known: &Known<'a>,
        updates: &mut Updates<'a>,
        unstored: &'a [(SourceName, PendingAction)],
    ) {
        let stored = self.ledgers.iter().enumerate().flat_map(|(place, ledger)| {
            ledger
                .pending_actions
                .iter()
                .map(move |pending_action| (Some(place), &ledger.source.name, pending_action))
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
            let (trouble, fits) =
                (condition.trouble(), |place: usize| kept_in.is_none_or(|own| own == place));
            if !updates.iter().any(|(place, other, _)| fits(*place) && *other == trouble) {
                let same = known
                    .get(&trouble)
                    .and_then(|same| same.iter().find(|(place, _)| fits(*place)));
                let alone = kept_in.or_else(|| self.ledgers.iter().position(|it| it.is_writable));
                updates.extend(match same {
                    Some(&(place, old)) => Some((
                        place,
                        trouble.clone(),
                        Update { old: Some(old), ..incidents::silent(old.clone()) },
                    )),
                    None => alone.map(|place| {
                        (
                            place,
                            trouble.clone(),
                            Update {
                                is_closed: true,
                                ..incidents::silent(self.blank(&condition, place))
                            },
                        )
                    }),
                });
            }
            if let Some((.., update)) =
                updates.iter_mut().rfind(|(place, other, _)| fits(*place) && *other == trouble)
            {
                incidents::tell_of(update, pending_action, self.audience);
            }
        }
    }
}

fn is_home(ledger: &IncidentStore, trouble: &IncidentKey) -> bool {
    ledger.is_watched
        && trouble.source.as_ref() == Some(&ledger.source.name)
        && trouble.code != Some(ConditionCode::SourceUnreadable)
}

/// The incidents as they will stand.
fn standing<'s>(
    known: &'s Known,
    updates: &'s Updates,
) -> impl Iterator<Item = (usize, &'s IncidentKey, &'s Incident)> {
    let changed: BTreeSet<_> =
        updates.iter().map(|(place, _, update)| (*place, update.incident.id)).collect();
    let old = known
        .iter()
        .flat_map(|(trouble, same)| same.iter().map(move |(place, it)| (*place, trouble, *it)));
    let new = updates.iter().map(|(place, trouble, update)| (*place, trouble, &update.incident));
    old.filter(move |(place, _, it)| !changed.contains(&(*place, it.id))).chain(new)
}

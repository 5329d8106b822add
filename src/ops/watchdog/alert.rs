//! Brings the stored incidents in line with what a pass saw, and posts their notices.

use std::collections::BTreeSet;

use super::pass::Pass;
use super::transport::routes;
use crate::decide::watchdog::coverage::Coverage;
use crate::decide::watchdog::incidents::{self, IncidentUpdate};
use crate::decide::watchdog::routing::{Filed, IncidentRouting};
use crate::decide::watchdog::scopes::Ownership;
use crate::host::threads::side_by_side;
use crate::model::*;
use crate::ops::write::pace;
use crate::store::{Intent, StateOwner, StatePart, Store, Tx};

/// What became of one ledger.
pub struct Settled {
    pub notices: Vec<Notice>,
    pub has_posted: bool,
    pub outcome: Result<()>,
}

impl Pass<'_> {
    /// One for each ledger, and what this scope now keeps in those that are sources.
    pub(super) fn alert(
        &self,
        homes: &[IncidentStore],
        conditions: &[Condition],
        coverage: &Coverage,
    ) -> (Vec<Settled>, Elsewhere) {
        let overview = self
            .sources
            .list
            .found
            .iter()
            .take(3)
            .fold(CommandLine::new("stalled"), |line, source| {
                line.option("--db", &source.argument)
            });
        let config = self.sources.list.found.iter().find_map(|source| source.config.as_ref());
        let overview =
            config.iter().fold(overview, |line, file| line.option("--config", file.display()));
        let configured = &routes(&self.options.config)
            .iter()
            .map(|route| (route.channel(), route.kind()))
            .collect();
        let filing = IncidentRouting {
            homes,
            watched: self.watched,
            coverage,
            configured,
            overview: &overview,
        };
        let Filed { updates, elsewhere } = filing.file(conditions, &self.pending_actions);
        let settle = |(home, updates): (&IncidentStore, Vec<IncidentUpdate>)| {
            let mut notices = Vec::new();
            let outcome = self.settle(home, &updates, &mut notices);
            Settled {
                notices,
                has_posted: updates.iter().any(|update| !update.channels.is_empty()),
                outcome,
            }
        };
        (side_by_side(homes.iter().zip(updates).collect(), settle), elsewhere)
    }

    /// An incident and its notices are stored together, so a crash neither loses nor repeats one.
    fn settle(
        &self,
        home: &IncidentStore,
        updates: &[IncidentUpdate],
        notices: &mut Vec<Notice>,
    ) -> Result<()> {
        let (options, scope) = (self.options, &self.options.scope);
        if options.dry_run {
            let news = updates.iter().filter(|update| update.is_logged);
            notices.extend(
                news.filter_map(|update| incidents::notice(update, update.incident.id, home.now)),
            );
            return Ok(());
        }
        let mut all = home.open.iter().chain(updates.iter().map(|update| &update.incident));
        let speaks = all.any(|it| it.scope.as_ref() == Some(scope))
            || (!home.is_source && !updates.is_empty());
        if !home.is_writable || (updates.is_empty() && !speaks) {
            return Ok(());
        }
        let store = Store::open(&home.source, Intent::Write, &self.sources.clock)?;
        if speaks {
            let record = self.watched.record(home.now, options.interval, !options.learns_interval);
            store.write(|tx| {
                tx.put_state_part(StateOwner::Scope(scope), StatePart::Scope, &record)
            })?;
        }
        // Another watchdog may be at the same work. What it has opened since this one read is left to it.
        let (mut newest, mut taken) = (home.newest, BTreeSet::new());
        let write = |tx: &Tx, batch: &mut dyn Iterator<Item = &IncidentUpdate>| {
            self.activity.note();
            for incident in tx.incidents_after(newest)? {
                if let Ownership::Ours(key) = self.watched.ownership(&incident, home) {
                    taken.insert(key);
                }
            }
            let (pending_actions, mut notices) = (tx.pending_actions()?, Vec::new());
            for update in batch {
                let is_current = match update.old {
                    Some(old) => tx.open_incident(old.id)?.as_ref() == Some(old),
                    None => {
                        update.is_closed
                            || !taken.contains(&update.incident.condition.incident_key())
                    }
                };
                if is_current
                    && update.pending_actions.iter().all(|pending_action| {
                        pending_action.id.is_none() || pending_actions.contains(pending_action)
                    })
                {
                    notices.extend(put(tx, update, scope, home.now)?);
                }
            }
            newest = tx.newest_incident()?;
            Ok(notices)
        };
        pace::in_batches(&store, updates, write, notices)
    }
}

/// Gives its notice, if that is news.
fn put(tx: &Tx, update: &IncidentUpdate, scope: &WatchScope, now: Time) -> Result<Option<Notice>> {
    let id = match update.old.is_none() && update.is_closed {
        true => None,
        false => tx.put_incident(&update.incident, update.is_closed.then_some(now))?,
    };
    update
        .pending_actions
        .iter()
        .filter_map(|pending_action| pending_action.id)
        .try_for_each(|id| tx.drop_notice(id))?;
    let Some(mut notice) = incidents::notice(update, id, now) else { return Ok(None) };
    if let Some(run) = notice
        .condition
        .run_id
        .as_ref()
        .filter(|_| notice.ended.is_some() && update.incident.scope.is_none())
    {
        notice.ended = tx.row(run)?.and_then(|run| run.facts.row.state.text()).or(notice.ended);
    }
    update
        .channels
        .iter()
        .try_for_each(|channel| tx.post(channel, &notice, DeliveryState::of(scope)))?;
    Ok(update.is_logged.then_some(notice))
}

//! Brings the stored incidents in line with what a pass saw, and posts their notices to the outbox.

use std::collections::BTreeSet;

use super::input::PassInput;
use super::pass::Pass;
use super::receivers::profile;
use crate::decide::fleet::measure::measure;
use crate::decide::fleet::view::SourceView;
use crate::decide::watchdog::conditions;
use crate::decide::watchdog::coverage::Coverage;
use crate::decide::watchdog::incidents::{self, IncidentUpdate};
use crate::decide::watchdog::routing::IncidentRouting;
use crate::decide::watchdog::scopes::Ownership;
use crate::host::threads::side_by_side;
use crate::model::*;
use crate::ops::write::pace;
use crate::store::{Intent, Store, Tx};

impl Pass<'_> {
    /// Judges the fleet as the pass's actions left it. Returns its summary, and the updates for each home.
    pub(super) fn decide_incidents(&self, input: &PassInput) -> (String, Vec<Vec<IncidentUpdate>>) {
        let PassInput { read_status, views, homes, states } = input;
        let (fleet, findings) = measure(views, self.options.slots, read_status);
        let no_state = SourceState::default();
        let state_of = |view: &SourceView| states.get(&view.source.name).unwrap_or(&no_state);
        let plans: Vec<_> =
            views.iter().map(|view| self.plan_input(view, state_of(view))).collect();
        let conditions = conditions::all(&plans, &findings, read_status, &self.options.name, homes);
        let has_mass_silence = states.values().any(|state| state.observations.silence.is_some());
        let receivers = self.options.config.receivers.iter();
        let routing = IncidentRouting {
            homes,
            watched: self.watched,
            coverage: &Coverage::new(views, read_status, has_mass_silence),
            channels: &receivers.map(|it| (it.channel(), profile(it.kind).alerting)).collect(),
            overview: &overview(&self.sources.list.found),
        };
        (fleet.summary.to_string(), routing.route(conditions, &self.engine_actions))
    }

    /// Stores the updates of each home, in parallel. Returns the notices that the pass's output lists.
    pub(super) fn store_incidents(
        &self,
        input: &mut PassInput,
        updates: Vec<Vec<IncidentUpdate>>,
    ) -> Vec<Notice> {
        let store = |(home, updates): (&mut IncidentStore, Vec<IncidentUpdate>)| {
            let mut notices = Vec::new();
            home.has_notices |= updates.iter().any(|update| !update.channels.is_empty());
            let outcome = self.store_in(home, &updates, &mut notices);
            (notices, outcome.err().map(|error| Problem::new(&home.source.name, error)))
        };
        let mut all = Vec::new();
        for (notices, problem) in side_by_side(input.homes.iter_mut().zip(updates).collect(), store)
        {
            all.extend(notices);
            if let Some(problem) = problem {
                input.read_status.add_problem(problem);
            }
        }
        all
    }

    /// An incident and its notices commit together, so a crash neither loses nor repeats a notice.
    fn store_in(
        &self,
        home: &IncidentStore,
        updates: &[IncidentUpdate],
        notices: &mut Vec<Notice>,
    ) -> Result<()> {
        let (options, scope) = (self.options, &self.options.scope);
        if options.dry_run {
            let logged = updates.iter().filter(|update| update.is_logged);
            notices.extend(logged.filter_map(|it| incidents::notice(it, it.incident.id, home.now)));
            return Ok(());
        }
        let mut all = home.open.iter().chain(updates.iter().map(|update| &update.incident));
        let needs_scope_record = all.any(|it| it.scope.as_ref() == Some(scope))
            || (!home.is_source && !updates.is_empty());
        if !home.is_writable || (updates.is_empty() && !needs_scope_record) {
            return Ok(());
        }
        let store = Store::open(&home.source, Intent::Write, &self.sources.clock)?;
        if needs_scope_record {
            let record = self.watched.record(home.now, options.interval, !options.learns_interval);
            store.write(|tx| tx.put_scope_record(scope, &record))?;
        }
        // Another watchdog may be storing the same updates. Whatever it has changed since this pass read is left alone.
        let (mut newest_id, mut opened_by_others) = (home.newest_id, BTreeSet::new());
        let write = |tx: &Tx, batch: &mut dyn Iterator<Item = &IncidentUpdate>| {
            self.activity.note();
            for incident in tx.incidents_after(newest_id)? {
                if let Ownership::Ours(key) = self.watched.ownership(&incident, home) {
                    opened_by_others.insert(key);
                }
            }
            let (pending, mut notices) = (tx.pending_actions()?, Vec::new());
            for update in batch {
                let is_current = match &update.old {
                    Some(old) => tx.open_incident(old.id)?.as_ref() == Some(old),
                    None => {
                        update.is_closed
                            || !opened_by_others.contains(&update.incident.condition.incident_key())
                    }
                };
                if is_current
                    && update.actions.iter().all(|it| it.id.is_none() || pending.contains(it))
                {
                    notices.extend(put(tx, update, scope, home.now)?);
                }
            }
            newest_id = tx.newest_incident()?;
            Ok(notices)
        };
        pace::in_batches(&store, updates, write, notices)
    }
}

/// The `stalled` command for the first few of `sources`.
fn overview(sources: &[Source]) -> CommandLine {
    let with_db = |line: CommandLine, source: &Source| line.option("--db", &source.argument);
    let line = sources.iter().take(3).fold(CommandLine::new("stalled"), with_db);
    let config = sources.iter().find_map(|source| source.config.as_ref());
    line.option_if("--config", config.map(|file| file.display()))
}

/// Stores one update and posts its notice. Returns the notice if the pass's output lists it.
fn put(tx: &Tx, update: &IncidentUpdate, scope: &WatchScope, now: Time) -> Result<Option<Notice>> {
    let id = if update.old.is_none() && update.is_closed {
        None
    } else {
        tx.put_incident(&update.incident, update.is_closed.then_some(now))?
    };
    for id in update.actions.iter().filter_map(|action| action.id) {
        tx.drop_pending_action(id)?;
    }
    let Some(mut notice) = incidents::notice(update, id, now) else { return Ok(None) };
    // Only the run's own source has the state in which it ended.
    if let (Some(run), Some(_), None) =
        (&notice.condition.run_id, &notice.ended, &update.incident.scope)
    {
        notice.ended = tx.row(run)?.and_then(|run| run.facts.row.state.text()).or(notice.ended);
    }
    for channel in &update.channels {
        tx.put_notice(channel, &notice, DeliveryState::of(scope))?;
    }
    Ok(update.is_logged.then_some(notice))
}

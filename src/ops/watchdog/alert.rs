//! Brings the stored incidents in line with what a pass saw, and posts their notices.

use std::collections::BTreeSet;

use super::WatchdogOptions;
use super::ledgers::Ledgers;
use crate::decide::fleet::survey::Survey;
use crate::decide::watchdog::conditions;
use crate::decide::watchdog::incidents::{self, Seen, Update};
use crate::model::{
    Channel, Code, Condition, ConditionCode, Finding, FindingCode, Incident, Notice, Numbers,
    Problem, Reading, Result, SourceName, Time, Verdict, subject,
};
use crate::store::{Store, Tx};

pub fn alert(
    options: &WatchdogOptions,
    ledgers: &Ledgers,
    surveys: &[Survey],
    findings: &[Finding],
    reading: &mut Reading,
) -> Vec<Notice> {
    let stores: Vec<_> = ledgers.all().collect();
    let conditions = all_conditions(options, ledgers, surveys, findings, reading);
    let mut sorted = sort(options, ledgers, conditions, reading);
    let mut notices = Vec::new();
    let sight = Sight {
        options,
        surveys,
        is_complete: reading.is_complete(),
        is_silence_remembered: ledgers.watched.iter().any(|ledger| !ledger.silent.is_empty()),
    };
    if stores.is_empty() {
        // With nowhere to keep them, to say it on every pass is better than never.
        let updates = incidents::update(
            Vec::new(),
            &sorted.remove(0),
            |_| false,
            &BTreeSet::new(),
            reading.observed_at,
        );
        return updates
            .iter()
            .filter_map(|update| notice(update, None, reading.observed_at))
            .collect();
    }
    for (store, seen) in stores.into_iter().zip(sorted) {
        match sight.settle(store, &seen) {
            Ok(more) => notices.extend(more),
            Err(error) => reading.miss(Problem::new(&store.source().name, error)),
        }
    }
    notices
}

fn all_conditions(
    options: &WatchdogOptions,
    ledgers: &Ledgers,
    surveys: &[Survey],
    findings: &[Finding],
    reading: &Reading,
) -> Vec<Condition> {
    let remembered = ledgers.watched.iter().flat_map(|ledger| &ledger.silent);
    let found = findings.iter().flat_map(|finding| match &finding.numbers {
        Numbers::Silence { workers, .. } => workers.as_slice(),
        _ => &[],
    });
    let silent = remembered.chain(found).collect();
    // An unreadable row is its run's incident, not its source's.
    let was_tended = |name: &SourceName| {
        ledgers.watched.iter().any(|ledger| ledger.store.source().name == *name)
    };
    let is_about_a_row = |problem: &&Problem| {
        surveys.iter().any(|survey| {
            survey.source.name == problem.source
                && (was_tended(&problem.source) || problem.code == Code::Unreadable)
        })
    };
    let problems = reading
        .problems()
        .iter()
        .filter(|problem| !is_about_a_row(problem))
        .map(conditions::of_problem);
    // This pass has ticked since the survey saw the last tick as old.
    let others = findings.iter().map(conditions::of_finding).filter(|condition| {
        condition.code != ConditionCode::Fleet(FindingCode::WatchdogSilent)
            || condition.about.as_ref() != Some(&options.name)
    });
    let runs = surveys.iter().flat_map(|survey| {
        conditions::of_runs(survey, &silent, options.config.probe_effect.is_some())
    });
    let runs = runs.map(|mut condition| {
        let own = ledgers
            .watched
            .iter()
            .find(|ledger| Some(&ledger.store.source().name) == condition.source.as_ref());
        condition.needs_person |= own
            .zip(condition.run_id.as_ref())
            .is_some_and(|(ledger, id)| ledger.refused.contains(id));
        condition
    });
    problems.chain(others).chain(runs).collect()
}

/// The conditions for each ledger, in the ledgers' order; at least one list.
fn sort(
    options: &WatchdogOptions,
    ledgers: &Ledgers,
    conditions: Vec<Condition>,
    reading: &mut Reading,
) -> Vec<Vec<Seen>> {
    let open_in = |store: &Store| {
        let open = store.read(|tx| tx.open_incidents()).unwrap_or_else(|error| {
            reading.miss(Problem::new(&store.source().name, error));
            Vec::new()
        });
        open.iter()
            .filter(|incident| incident.scope.is_some())
            .map(Incident::subject)
            .collect::<BTreeSet<_>>()
    };
    let open: Vec<_> = ledgers.all().map(open_in).collect();
    let mut sorted = vec![Vec::new(); open.len().max(1)];
    for condition in conditions {
        let own = ledgers
            .watched
            .iter()
            .position(|ledger| Some(&ledger.store.source().name) == condition.source.as_ref());
        match own.filter(|_| condition.code != ConditionCode::SourceUnreadable) {
            Some(place) => sorted[place].push((condition, None)),
            None => {
                // It stays where it was opened, though another ledger has since come first.
                let subject = subject(&condition, Some(&options.scope));
                let place =
                    open.iter().position(|subjects| subjects.contains(&subject)).unwrap_or(0);
                sorted[place].push((condition, Some(options.scope.clone())));
            }
        }
    }
    sorted
}

/// What a pass was able to look at.
struct Sight<'a> {
    options: &'a WatchdogOptions,
    surveys: &'a [Survey],
    is_complete: bool,
    /// Dead runs are still folded into a mass silence, so its incident stands for them.
    is_silence_remembered: bool,
}

impl Sight<'_> {
    /// An incident and its letters are stored together, so a crash neither loses nor repeats one.
    fn settle(&self, store: &Store, seen: &[Seen]) -> Result<Vec<Notice>> {
        let plan = |tx: &Tx| {
            let now = tx.now()?;
            let was_looked_at =
                |incident: &Incident| self.was_looked_at(incident, &store.source().name);
            Ok((
                incidents::update(tx.open_incidents()?, seen, was_looked_at, &self.channels(), now),
                now,
            ))
        };
        let (updates, now) = store.read(plan)?;
        if updates.is_empty() || self.options.dry_run {
            return Ok(updates
                .iter()
                .filter(|update| update.is_news)
                .filter_map(|update| notice(update, update.incident.id, now))
                .collect());
        }
        store.write(|tx| {
            tx.lock_incidents()?;
            let (updates, now) = plan(tx)?;
            let mut notices = Vec::new();
            for update in updates {
                if self.is_outdated(tx, &update.incident, &store.source().name)? {
                    continue;
                }
                let id = tx.put_incident(&update.incident, update.is_closed.then_some(now))?;
                let Some(notice) = notice(&update, id, now) else { continue };
                update.channels.iter().try_for_each(|channel| tx.post(*channel, &notice))?;
                notices.extend(update.is_news.then_some(notice));
            }
            Ok(notices)
        })
    }

    /// Another watchdog may have recovered the run since this one looked, and said so.
    fn is_outdated(&self, tx: &Tx, incident: &Incident, ledger: &SourceName) -> Result<bool> {
        let survey = self
            .surveys
            .iter()
            .find(|survey| survey.source.name == *ledger && incident.scope.is_none());
        let seen = survey.and_then(|survey| {
            survey
                .runs
                .iter()
                .find(|run| Some(&run.facts.row.id) == incident.condition.run_id.as_ref())
        });
        // A new token is all that a churning run ever has.
        let Some(seen) = seen.filter(|run| run.judgement.verdict != Verdict::Churning) else {
            return Ok(false);
        };
        Ok(tx.row(&seen.facts.row.id)?.is_some_and(|run| run.facts.token() != seen.facts.token()))
    }

    fn channels(&self) -> BTreeSet<Channel> {
        let config = &self.options.config;
        let command = config.notify.as_ref().map(|_| Channel::Command);
        command.into_iter().chain(config.webhook.as_ref().map(|_| Channel::Webhook)).collect()
    }

    /// What could not be seen is not over.
    fn was_looked_at(&self, incident: &Incident, ledger: &SourceName) -> bool {
        let condition = &incident.condition;
        if incident.scope.as_ref().is_some_and(|scope| *scope != self.options.scope) {
            return false;
        }
        let source =
            if incident.scope.is_none() { Some(ledger) } else { condition.source.as_ref() };
        let survey = self.surveys.iter().find(|survey| Some(&survey.source.name) == source);
        let is_readable = |survey: &Survey| {
            let run =
                survey.runs.iter().find(|run| Some(&run.facts.row.id) == condition.run_id.as_ref());
            run.is_none_or(|run| run.judgement.verdict != Verdict::Unreadable)
        };
        match condition.code {
            ConditionCode::SourceUnreadable => true,
            ConditionCode::Fleet(FindingCode::MassSilence) if self.is_silence_remembered => false,
            ConditionCode::Fleet(
                FindingCode::FleetStalled | FindingCode::QueueStarved | FindingCode::MassSilence,
            ) => self.is_complete,
            ConditionCode::Fleet(FindingCode::EffectConflict | FindingCode::WatchdogSilent)
            | ConditionCode::Run(_) => survey.is_some_and(is_readable),
        }
    }
}

fn notice(update: &Update, id: Option<i64>, now: Time) -> Option<Notice> {
    let incident = &update.incident;
    Some(Notice {
        event: update.turn?,
        at: now,
        incident: id,
        key: incident.subject()[..16].to_owned(),
        opened_at: incident.opened_at,
        flapping: incident.is_flapping,
        condition: incident.condition.clone(),
    })
}

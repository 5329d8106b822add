//! Brings the stored incidents in line with what a pass saw, and posts their notices.

use std::collections::BTreeSet;

use super::ledgers::Ledgers;
use super::pass::Pass;
use crate::decide::fleet::survey::Survey;
use crate::decide::watchdog::conditions;
use crate::decide::watchdog::coverage::{self, Coverage};
use crate::decide::watchdog::incidents::{self, Seen};
use crate::model::*;
use crate::store::{Store, Tx};

impl Pass<'_> {
    pub(super) fn alert(
        &self,
        ledgers: &Ledgers,
        surveys: &[Survey],
        findings: &[Finding],
        reading: &mut Reading,
    ) -> Vec<Notice> {
        let (options, unwatched) = (self.options, Memory::default());
        let memory = |survey: &Survey| ledgers.memory(&survey.source.name).unwrap_or(&unwatched);
        let inputs: Vec<_> =
            surveys.iter().map(|survey| self.input(survey, memory(survey))).collect();
        let tended: Vec<_> = ledgers.tended().collect();
        let conditions = conditions::all(&inputs, findings, reading, &options.name, &tended);
        let open_in = |store: &Store| {
            let open = store.read(|tx| tx.open_incidents());
            open.map_err(|error| reading.miss(Problem::new(&store.source().name, error)))
                .unwrap_or_default()
        };
        let open: Vec<_> = ledgers.all().map(open_in).collect();
        let sorted = coverage::sort(conditions, &tended, &open, &options.scope);
        if open.is_empty() {
            // With nowhere to keep them, to say it on every pass is better than never.
            let now = reading.observed_at;
            let updates =
                incidents::update(Vec::new(), &sorted.concat(), |_| false, &BTreeSet::new(), now);
            return updates
                .iter()
                .filter_map(|update| incidents::notice(update, None, now))
                .collect();
        }
        let coverage = Coverage {
            scope: &options.scope,
            surveys,
            is_complete: reading.is_complete(),
            is_silence_remembered: inputs.iter().any(|input| input.observations.silence.is_some()),
        };
        let mut notices = Vec::new();
        for (store, seen) in ledgers.all().zip(sorted) {
            match self.settle(store, &seen, &coverage) {
                Ok(more) => notices.extend(more),
                Err(error) => reading.miss(Problem::new(&store.source().name, error)),
            }
        }
        notices
    }

    /// An incident and its notices are stored together, so a crash neither loses nor repeats one.
    fn settle(&self, store: &Store, seen: &[Seen], coverage: &Coverage) -> Result<Vec<Notice>> {
        let (ledger, config) = (&store.source().name, &self.options.config);
        let command = config.notify.as_ref().map(|_| Channel::Command);
        let channels =
            command.into_iter().chain(config.webhook.as_ref().map(|_| Channel::Webhook)).collect();
        let plan = |tx: &Tx| {
            let (now, was_looked_at) =
                (tx.now()?, |it: &Incident| coverage.was_looked_at(it, ledger));
            Ok((incidents::update(tx.open_incidents()?, seen, was_looked_at, &channels, now), now))
        };
        let (updates, now) = store.read(plan)?;
        if updates.is_empty() || self.options.dry_run {
            let news = updates.iter().filter(|update| update.is_news);
            return Ok(news
                .filter_map(|update| incidents::notice(update, update.incident.id, now))
                .collect());
        }
        store.write(|tx| {
            tx.lock_incidents()?;
            let ((updates, now), mut notices) = (plan(tx)?, Vec::new());
            for update in updates {
                if let Some(seen) = coverage.rests_on(&update.incident, ledger)
                    && tx.row(&seen.row.id)?.is_some_and(|run| run.facts.token() != seen.token())
                {
                    continue;
                }
                let id = tx.put_incident(&update.incident, update.is_closed.then_some(now))?;
                let Some(notice) = incidents::notice(&update, id, now) else { continue };
                update.channels.iter().try_for_each(|channel| tx.post(*channel, &notice))?;
                notices.extend(update.is_news.then_some(notice));
            }
            Ok(notices)
        })
    }
}

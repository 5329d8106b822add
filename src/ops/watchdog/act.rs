//! Ticks in one adopted database, and carries out the step that is planned for each of its runs.

use super::Pass;
use super::strays::ProcessId;
use crate::decide::fleet::survey::{Judged, Survey};
use crate::decide::run::report;
use crate::decide::watchdog::observe;
use crate::decide::watchdog::plan::{self, PlanInput, Task};
use crate::host::shell;
use crate::model::{
    Census, Code, Command, Conclusion, EffectKey, Error, Facts, Finding, Note, Observation,
    Observations, Reconciliation, Result, Span, Tick, WatchdogAct, WatchdogAction, excerpt,
};
use crate::ops::prune::thin;
use crate::ops::{probe, write};
use crate::store::{MemoryPart, Store};

const THIN_EVERY: Span = Span::hours(1);

/// What one watchdog has stored in one database.
pub struct Memory {
    tick: Option<Tick>,
    pub observations: Observations,
    census: Option<Census>,
}

impl Memory {
    pub fn load(store: &Store, name: &str) -> Result<Self> {
        store.read(|tx| {
            Ok(Self {
                tick: tx.ticks()?.into_iter().find(|tick| tick.name == name),
                observations: tx.recall(name, MemoryPart::Sightings)?.unwrap_or_default(),
                census: tx.recall(name, MemoryPart::Census)?,
            })
        })
    }
}

impl Pass<'_> {
    /// Gives what it now remembers, and whether it changed a run.
    pub(super) fn tend(
        &mut self,
        store: &Store,
        survey: &Survey,
        findings: &[Finding],
        leased: &[ProcessId],
        known: Memory,
        is_continued: bool,
    ) -> Result<(Memory, bool)> {
        let (options, now) = (self.options, survey.now);
        let Memory { tick, mut observations, census } = known;
        let watching_since =
            observe::watching_since(tick.as_ref().filter(|_| is_continued), self.period, now);
        let new_census = observe::take_census(survey, census.as_ref());
        let is_census_new = new_census.is_some();
        let census = new_census.or(census);
        let stored = observations.clone();
        observe::observe(&mut observations, survey, census.as_ref(), watching_since);
        observe::observe_silence(&mut observations, survey, findings);
        let tick = Tick {
            name: options.name.clone(),
            interval_s: options.interval,
            last_tick_at: now,
            watching_since,
            stopped_at: options.is_last.then_some(now),
        };
        // Before any act: a database that cannot be written is one in which workers cannot beat.
        if !options.dry_run {
            store.write(|tx| {
                census.iter().filter(|_| is_census_new).try_for_each(|census| {
                    tx.remember(&options.name, MemoryPart::Census, census)
                })?;
                if observations != stored {
                    tx.remember(&options.name, MemoryPart::Sightings, &observations)?;
                }
                tx.put_tick(&tick)
            })?;
        }

        let seen = observations.clone();
        let view = PlanInput {
            survey,
            observations: &seen,
            census: census.as_ref(),
            watching_since,
            interval: options.interval,
            can_repoll: options.config.repoll.is_some(),
            can_probe_effects: options.config.probe_effect.is_some(),
        };
        let mut has_changed = false;
        for run in &survey.runs {
            if let Some(step) = plan::step(&view, run, self.leases_taken) {
                has_changed |= self.take_step(
                    store,
                    survey,
                    run,
                    step,
                    observations.runs.get_mut(&run.facts.row.id),
                )?;
            }
        }
        self.end_strays(store, survey, leased, &mut observations)?;
        self.thin_beats(store, survey, &mut observations)?;
        if observations != seen && !options.dry_run {
            store.write(|tx| tx.remember(&options.name, MemoryPart::Sightings, &observations))?;
        }
        Ok((Memory { tick: Some(tick), observations, census }, has_changed))
    }

    fn take_step(
        &mut self,
        store: &Store,
        survey: &Survey,
        run: &Judged,
        step: Task,
        observation: Option<&mut Observation>,
    ) -> Result<bool> {
        let place = Some((&survey.source.name, Some(&run.facts.row.id)));
        match (step, observation) {
            (Task::Write(act), observation) => {
                let told = self.actions.len();
                let is_done = self.write(store, &run.facts, act)?;
                // It is tried on each pass, but a refusal is news only once.
                let is_refused = self.actions.get(told).is_some_and(|action| action.failed);
                if observation.is_some_and(|seen| {
                    std::mem::replace(&mut seen.is_refused, is_refused) && is_refused
                }) {
                    self.actions.truncate(told);
                }
                return Ok(is_done);
            }
            (Task::Note(remark, message), Some(observation)) => {
                observation.remark = Some(remark);
                self.report(WatchdogAction::Note, place, Ok(message));
            }
            (Task::Note(..), None) => {}
            _ if !self.may_call_out() => {}
            (Task::ProbeEffect(key), _) => return self.probe_effect(store, survey, run, key),
            (Task::ProbeWorker, Some(observation)) => {
                observation.is_probed = true;
                let found = self.probe_worker(survey, run);
                self.write(store, &run.facts, WatchdogAct::Probed(Note::new(found)))?;
            }
            (Task::Repoll, Some(observation)) => {
                (observation.repolls, observation.repolled_at) =
                    (observation.repolls + 1, Some(survey.now));
                let outcome = self
                    .options
                    .config
                    .repoll
                    .as_ref()
                    .map(|command| self.call(command, survey, run));
                let worded = |outcome: Result<String, String>| {
                    outcome
                        .map(|said| format!("the re-poll command {said}"))
                        .map_err(|why| format!("the re-poll command {why}"))
                };
                outcome.into_iter().for_each(|outcome| {
                    self.report(WatchdogAction::Repoll, place, worded(outcome))
                });
            }
            (Task::ProbeWorker | Task::Repoll, None) => {}
        }
        Ok(false)
    }

    /// Whether it was done. A run that has moved since the survey is simply left for the next pass.
    pub(super) fn write(&mut self, store: &Store, facts: &Facts, act: WatchdogAct) -> Result<bool> {
        let action = action(&act);
        let place = Some((&store.source().name, Some(&facts.row.id)));
        match self.attempt(store, facts, act) {
            Ok(None) => Ok(false),
            Ok(Some(message)) => {
                self.leases_taken +=
                    u32::from(matches!(action, WatchdogAction::Recover | WatchdogAction::Park));
                self.report(action, place, Ok(message));
                Ok(!self.options.dry_run)
            }
            Err(error) if error.code.is_fault() => Err(error),
            Err(error) => {
                self.report(action, place, Err(format!("not done: {error}")));
                Ok(false)
            }
        }
    }

    fn attempt(&self, store: &Store, facts: &Facts, act: WatchdogAct) -> Result<Option<String>> {
        let Some(saw) = facts.fence() else { return Ok(None) };
        let command = Command::Watchdog { actor: plan::actor(&self.options.name), saw, act };
        let answer = match self.options.dry_run {
            true => write::preview(store, &facts.row.id, &command).map(|preview| preview.answer),
            false => write::change(store, &facts.row.id, &command),
        };
        match answer {
            Ok(answer) => Ok((answer.changed || answer.dry_run).then_some(answer.message)),
            Err(Error { code: Code::Fenced | Code::NoSuchRun, .. }) => Ok(None),
            Err(error) => Err(error),
        }
    }

    /// Runs a configured command with the run as JSON on its standard input. Gives a clause.
    fn call(&self, command: &str, survey: &Survey, run: &Judged) -> Result<String, String> {
        if self.options.dry_run {
            return Ok("would be run".to_owned());
        }
        let said = shell::run(command, shell::json_line(&survey.report(run)), self.timeout())?;
        Ok(if said.trim().is_empty() {
            "exited 0".to_owned()
        } else {
            format!("exited 0: {}", excerpt(said.trim(), 200))
        })
    }

    fn probe_worker(&self, survey: &Survey, run: &Judged) -> String {
        let report = survey.report(run);
        let mut found = vec![format!("suspect ({})", report.summary)];
        found
            .extend(report.child.map(|child| format!("process {} is {}", child.pid, child.status)));
        let outcome = self
            .options
            .config
            .probe_worker
            .as_ref()
            .map(|command| self.call(command, survey, run));
        found.extend(
            outcome.map(|outcome| format!("the probe {}", outcome.unwrap_or_else(|why| why))),
        );
        found.join("; ").replace('\0', "\u{fffd}")
    }

    fn probe_effect(
        &mut self,
        store: &Store,
        survey: &Survey,
        run: &Judged,
        key: Option<EffectKey>,
    ) -> Result<bool> {
        let effect = report::effects(survey.place(), &run.facts)
            .into_iter()
            .find(|effect| effect.key == key);
        let (Some(effect), Some(command)) = (effect, &self.options.config.probe_effect) else {
            return Ok(false);
        };
        if self.options.dry_run {
            self.report(
                WatchdogAction::Reconcile,
                Some((&effect.source, Some(&effect.run_id))),
                Ok("the probe would be run".to_owned()),
            );
            return Ok(false);
        }
        let (conclusion, evidence) = probe::probe(command, &effect, self.timeout());
        let act = |conclusion, evidence| {
            let effect = key.clone().into();
            WatchdogAct::Reconcile(Reconciliation {
                effect,
                conclusion,
                evidence: Some(evidence),
                then: None,
                owner_stopped: false,
                amend: false,
            })
        };
        match self.attempt(store, &run.facts, act(conclusion, evidence.clone())) {
            // The answer needs a person's word too. It is kept for them, and counts as a try.
            Err(Error { code: Code::Refused, message, .. }) => self.write(
                store,
                &run.facts,
                act(Conclusion::Inconclusive, Note::new(format!("{evidence}, but {message}"))),
            ),
            outcome => {
                let Some(message) = outcome? else { return Ok(false) };
                self.report(
                    WatchdogAction::Reconcile,
                    Some((&effect.source, Some(&effect.run_id))),
                    Ok(message),
                );
                Ok(true)
            }
        }
    }

    fn thin_beats(
        &mut self,
        store: &Store,
        survey: &Survey,
        observations: &mut Observations,
    ) -> Result<()> {
        let is_due = observations.thinned_at.is_none_or(|at| survey.now.since(at) >= THIN_EVERY)
            && !self.options.dry_run;
        let Some(age) = self.options.config.thin_beats_after.filter(|_| is_due) else {
            return Ok(());
        };
        observations.thinned_at = Some(survey.now);
        let removed = thin::thin_beats(store, age)?;
        if removed > 0 {
            self.report(
                WatchdogAction::ThinBeats,
                Some((&survey.source.name, None)),
                Ok(format!("removed {removed} old beats")),
            );
        }
        Ok(())
    }
}

fn action(act: &WatchdogAct) -> WatchdogAction {
    match act {
        WatchdogAct::Recover => WatchdogAction::Recover,
        WatchdogAct::MarkStalled { .. } => WatchdogAction::MarkStalled,
        WatchdogAct::ClearStalled => WatchdogAction::ClearStalled,
        WatchdogAct::Park { .. } => WatchdogAction::Park,
        WatchdogAct::Reconcile(_) => WatchdogAction::Reconcile,
        WatchdogAct::Probed(_) => WatchdogAction::Probe,
        WatchdogAct::Terminated(_) => WatchdogAction::Terminate,
        WatchdogAct::Acked { .. } => WatchdogAction::Note,
    }
}

//! Ticks in one database or its ledger, and carries out the step that is planned for each of its runs.

use super::pass::{About, Pass, about};
use crate::decide::fleet::survey::{Judged, Survey};
use crate::decide::run::report;
use crate::decide::watchdog::observe;
use crate::decide::watchdog::plan::{self, Task};
use crate::decide::watchdog::strays::ProcessId;
use crate::host::shell;
use crate::model::*;
use crate::ops::prune::thin;
use crate::ops::read::survey::{self, ReadOptions};
use crate::ops::{ledger, probe, write};
use crate::store::{Intent, MemoryPart, Store};

const THIN_EVERY: Span = Span::hours(1);

impl Pass<'_> {
    /// Leaves `survey` as its acts left the database. A dry run gives what it would have stored as
    /// `unsaved`.
    pub(super) fn tend(
        &mut self,
        survey: &mut Survey,
        findings: &[Finding],
        leased: &[ProcessId],
        unsaved: Option<Memory>,
        is_continued: bool,
    ) -> Result<(Store, Memory)> {
        let (options, name) = (self.options, &self.options.name);
        // An engine is opened so that it cannot be written.
        let is_own = survey.access.can_write();
        let store = Store::open(
            &survey.source,
            if is_own { options.intent() } else { Intent::Read },
            &self.sources.clock,
        )?;
        if !options.dry_run {
            ledger::make(&store)?;
        }
        let mut memory = unsaved.map_or_else(
            || store.recall(|tx| tx.memory(name)).map(Option::unwrap_or_default),
            Ok,
        )?;
        self.tick(&store, survey, findings, &mut memory, is_continued)?;
        let (input, mut observations) = (self.input(survey, &memory), memory.observations.clone());
        let mut has_changed = false;
        for run in &survey.runs {
            if let Some(task) = plan::plan(&input, run, self.leases_taken).into_task() {
                let seen = observations.runs.get_mut(&run.facts.row.id);
                has_changed |= self.carry_out(&store, survey, run, task, seen)?;
            }
        }
        if is_own {
            self.end_strays(&store, survey, leased, &mut observations)?;
            self.thin_beats(&store, survey, &mut observations)?;
        }
        if observations != memory.observations && !options.dry_run {
            store.remember(|tx| tx.remember(name, MemoryPart::Observations, &observations))?;
        }
        if has_changed {
            // Alerts are about what the recoveries left. Two surveys at once would double the memory.
            survey.runs = Vec::new();
            *survey = survey::whole(&store, &ReadOptions::default())?;
        }
        Ok((store, Memory { observations, ..memory }))
    }

    /// Before any act: a database that cannot be written is one in which workers cannot beat.
    fn tick(
        &self,
        store: &Store,
        survey: &Survey,
        findings: &[Finding],
        memory: &mut Memory,
        is_continued: bool,
    ) -> Result<()> {
        let (options, name, now) = (self.options, &self.options.name, survey.now);
        let Memory { tick, observations, census } = memory;
        let watching_since =
            observe::watching_since(tick.as_ref().filter(|_| is_continued), self.period, now);
        let is_census_new =
            observe::take_census(survey, census.as_ref()).map(|new| *census = Some(new)).is_some();
        let stored = observations.clone();
        observe::observe(observations, survey, census.as_ref(), watching_since);
        observe::observe_silence(observations, survey, findings);
        let (interval_s, stopped_at) = (options.interval, options.is_last.then_some(now));
        let tick = tick.insert(Tick {
            name: name.clone(),
            interval_s,
            last_tick_at: now,
            watching_since,
            stopped_at,
        });
        if options.dry_run {
            return Ok(());
        }
        store.remember(|tx| {
            if is_census_new {
                tx.remember(name, MemoryPart::Census, census)?;
            }
            if *observations != stored {
                tx.remember(name, MemoryPart::Observations, observations)?;
            }
            tx.put_tick(tick)
        })
    }

    /// Whether it changed the run.
    fn carry_out(
        &mut self,
        store: &Store,
        survey: &Survey,
        run: &Judged,
        task: Task,
        seen: Option<&mut Observation>,
    ) -> Result<bool> {
        let place = about(store, &run.facts);
        match (task, seen) {
            (Task::Write(act), seen) => {
                let (action, outcome) = (action(&act), self.attempt(store, &run.facts, act));
                let is_refused = outcome.as_ref().is_err_and(|error| !error.code.is_fault());
                let was_refused =
                    seen.is_some_and(|seen| std::mem::replace(&mut seen.is_refused, is_refused));
                // It is tried on each pass, but a refusal is news only once.
                if !(is_refused && was_refused) {
                    return self.tell(action, place, outcome);
                }
            }
            (Task::Note(remark, message), Some(seen)) => {
                seen.remark = Some(remark);
                self.report(WatchdogAction::Note, place, Ok(message));
            }
            (Task::Note(..), None) => {}
            _ if !self.may_call_out() => {}
            (Task::ProbeEffect(key), _) => return self.probe_effect(store, survey, run, key),
            (Task::ProbeWorker, Some(seen)) => {
                seen.is_probed = true;
                let found = self.probe_worker(survey, run);
                self.write(store, &run.facts, WatchdogAct::Probed(Note::new(found)))?;
            }
            (Task::Repoll, Some(seen)) => {
                (seen.repolls, seen.repolled_at) = (seen.repolls + 1, Some(survey.now));
                let worded = |clause| format!("the re-poll command {clause}");
                if let Some(command) = &self.options.config.repoll {
                    let outcome = self.call(command, survey, run).map(worded).map_err(worded);
                    self.report(WatchdogAction::Repoll, place, outcome);
                }
            }
            (Task::ProbeWorker | Task::Repoll, None) => {}
        }
        Ok(false)
    }

    /// Whether it was done. A run that has moved since the survey is simply left for the next pass.
    pub(super) fn write(&mut self, store: &Store, facts: &Facts, act: WatchdogAct) -> Result<bool> {
        let (action, outcome) = (action(&act), self.attempt(store, facts, act));
        self.tell(action, about(store, facts), outcome)
    }

    fn tell(
        &mut self,
        action: WatchdogAction,
        place: About,
        outcome: Result<Option<String>>,
    ) -> Result<bool> {
        match outcome {
            Ok(None) => Ok(false),
            Ok(Some(message)) => {
                self.leases_taken += u32::from(plan::takes_lease(action));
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
        let command = Command::Watchdog { actor: Actor::watchdog(&self.options.name), saw, act };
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
        if let Some(command) = &self.options.config.probe_worker {
            found.push(format!(
                "the probe {}",
                self.call(command, survey, run).unwrap_or_else(|why| why)
            ));
        }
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
            let message = "the probe would be run".to_owned();
            self.report(WatchdogAction::Reconcile, about(store, &run.facts), Ok(message));
            return Ok(false);
        }
        let (conclusion, evidence) = probe::probe(command, &effect, self.timeout());
        let act = |conclusion, evidence| {
            let (effect, evidence) = (key.clone().into(), Some(evidence));
            let (then, owner_stopped, amend) = (None, false, false);
            WatchdogAct::Reconcile(Reconciliation {
                effect,
                conclusion,
                evidence,
                then,
                owner_stopped,
                amend,
            })
        };
        match self.attempt(store, &run.facts, act(conclusion, evidence.clone())) {
            // The answer needs a person's word too. It is kept for them, and counts as a try.
            Err(Error { code: Code::Refused, message, .. }) => self.write(
                store,
                &run.facts,
                act(Conclusion::Inconclusive, Note::new(format!("{evidence}, but {message}"))),
            ),
            outcome => self.tell(WatchdogAction::Reconcile, about(store, &run.facts), Ok(outcome?)),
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
            let message = format!("removed {removed} old beats");
            self.report(WatchdogAction::ThinBeats, Some((&survey.source.name, None)), Ok(message));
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
    }
}

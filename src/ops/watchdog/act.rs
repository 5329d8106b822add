//! Carries out the step that is planned for each run of one database.

use super::pass::{About, Pass, about};
use crate::decide::change::watchdog::{is_announced, pending_action};
use crate::decide::fleet::view::{JudgedRun, SourceView};
use crate::decide::watchdog::plan::{self, Task};
use crate::decide::watchdog::stale_processes::ProcessId;
use crate::host::shell;
use crate::model::*;
use crate::ops::prune::thin;
use crate::ops::read::view::{self, ReadOptions};
use crate::ops::write::pace::Pace;
use crate::ops::{ledger, probe, write};
use crate::store::{Intent, StatePart, Store};
use std::sync::atomic::Ordering::SeqCst;

const THIN_EVERY: Span = Span::hours(1);

/// A source that has been ticked in.
pub struct ProcessedSource {
    pub state: SourceState,
    /// The acts that are still to be announced, whoever made them.
    pub pending_actions: Vec<PendingAction>,
    /// The first of what could not be written to its runs.
    pub fault: Option<Error>,
}

impl Pass<'_> {
    /// Leaves `survey` as its acts left the database. A dry run gives what it would have stored as
    /// `unsaved`.
    pub(super) fn process_source(
        &mut self,
        view: &mut SourceView,
        findings: &[Finding],
        leased: &[ProcessId],
        unsaved: Option<SourceState>,
        is_continued: bool,
    ) -> Result<ProcessedSource> {
        let options = self.options;
        self.activity.note();
        // An engine is opened so that it cannot be written.
        let is_own = view.access.can_write();
        let store = Store::open(
            &view.source,
            if is_own { options.intent() } else { Intent::Read },
            &self.sources.clock,
        )?;
        if !options.dry_run {
            ledger::make(&store)?;
        }
        let mut state = unsaved.map_or_else(
            || store.read_watchdog_state(|tx| tx.state()).map(Option::unwrap_or_default),
            Ok,
        )?;
        self.tick(&store, view, findings, &mut state, is_continued)?;
        let mut observations = state.observations.clone();
        let (has_changed, mut fault) = self.act_on_runs(&store, view, &state, &mut observations);
        let mut upkeep = || {
            if is_own {
                self.end_stale_processes(&store, view, leased, &mut observations)?;
                self.thin_beats(&store, view, &mut observations)?;
            }
            Ok(())
        };
        fault = fault.or(upkeep().err());
        if observations != state.observations && !options.dry_run {
            let kept = store.write_watchdog_state(|tx| {
                tx.put_state_part(StatePart::Observations, &observations)
            });
            fault = fault.or(kept.err());
        }
        // Before the runs, so that no act is announced with the state that came before it.
        let pending_actions = if is_own && !options.dry_run {
            store.read(|tx| tx.pending_actions())?
        } else {
            Vec::new()
        };
        if has_changed || !pending_actions.is_empty() {
            // Alerts are about what the recoveries left. Two surveys at once would double the memory.
            view.runs = Vec::new();
            *view = view::whole(&store, &ReadOptions::default())
                .inspect_err(|error| view.fault = Some(error.clone()))?;
        }
        Ok(ProcessedSource { state: SourceState { observations, ..state }, pending_actions, fault })
    }

    /// Whether any was changed, and the first fault. A run that cannot be written stops no other.
    fn act_on_runs(
        &mut self,
        store: &Store,
        view: &SourceView,
        state: &SourceState,
        observations: &mut Observations,
    ) -> (bool, Option<Error>) {
        let (input, mut pace) = (self.input(view, state), Pace::default());
        let (mut has_changed, mut fault) = (false, None);
        for run in &view.runs {
            let Some(task) = plan::plan(&input, run, self.leases_taken.load(SeqCst)).into_task()
            else {
                continue;
            };
            let id = &run.facts.row.id;
            let mut seen = observations.runs.get_mut(id);
            self.activity.note();
            // To wait for each of many locked rows in turn would take all night.
            let is_doubted = matches!(task, Task::Write(_) | Task::ProbeWorker)
                && view.access.can_write()
                && (fault.is_some() || seen.as_ref().is_some_and(|seen| seen.is_refused));
            let outcome = match is_doubted && !self.options.dry_run {
                true => store.write(|tx| tx.is_row_free(id)),
                false => Ok(true),
            };
            let outcome = match outcome {
                Ok(true) => {
                    pace.step(|| self.run_task(store, view, run, task, seen.as_deref_mut()))
                }
                Ok(false) => Err(Error::new(Code::Locked, "another session holds its row")),
                Err(error) => return (has_changed, fault.or(Some(error))),
            };
            match outcome {
                Ok(is_changed) => has_changed |= is_changed,
                Err(error) => {
                    seen.into_iter().for_each(|seen| seen.is_refused = true);
                    let why = error.cause.as_deref().unwrap_or(&error.message);
                    fault.get_or_insert(Error {
                        hint: error.hint.clone(),
                        ..Error::new(error.code, format!("run {id} could not be written: {why}"))
                    });
                }
            }
        }
        (has_changed, fault)
    }

    /// Whether it changed the run.
    fn run_task(
        &mut self,
        store: &Store,
        view: &SourceView,
        run: &JudgedRun,
        task: Task,
        seen: Option<&mut Observation>,
    ) -> Result<bool> {
        let place = about(store, &run.facts);
        match (task, seen) {
            (Task::Write(act), seen) => {
                let (action, outcome) =
                    (action(&act), self.attempt_within_cap(store, view, &run.facts, act));
                let is_refused = outcome.as_ref().is_err_and(|error| !error.code.is_fault());
                let was_refused =
                    seen.is_some_and(|seen| std::mem::replace(&mut seen.is_refused, is_refused));
                // It is tried on each pass, but a refusal is news only once.
                if !(is_refused && was_refused) {
                    return self.report_outcome(action, place, outcome);
                }
            }
            (Task::Note(skip_reason, message), Some(seen)) => {
                seen.skip_reason = Some(skip_reason);
                self.report(WatchdogAction::Note, place, Ok(message));
            }
            (Task::Note(..), None) => {}
            _ if !self.may_start_call() => {}
            (Task::ProbeEffect(key), _) => return self.probe_effect(store, view, run, key),
            (Task::ProbeWorker, Some(seen)) => {
                seen.is_probed = true;
                let found = self.probe_worker(view, run);
                self.write(store, &run.facts, WatchdogAct::Probed(Note::new(found)))?;
            }
            (Task::Repoll, Some(seen)) => {
                (seen.repolls, seen.repolled_at) = (seen.repolls + 1, Some(view.now));
                let worded = |clause| format!("the re-poll command {clause}");
                if let Some(command) = &self.options.config.repoll {
                    let outcome = self.call(command, view, run).map(worded).map_err(worded);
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
        self.report_outcome(action, about(store, facts), outcome)
    }

    fn report_outcome(
        &mut self,
        action: WatchdogAction,
        place: About,
        outcome: Result<Option<String>>,
    ) -> Result<bool> {
        match outcome {
            Ok(None) => Ok(false),
            Ok(Some(message)) => {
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

    /// Sources are tended side by side, so a lease is counted before it is taken.
    fn attempt_within_cap(
        &self,
        store: &Store,
        view: &SourceView,
        facts: &Facts,
        act: WatchdogAct,
    ) -> Result<Option<String>> {
        let (count, most) =
            (u32::from(plan::takes_lease(action(&act))), view.policies.base().recoveries_per_pass);
        let is_allowed = self.leases_taken.fetch_add(count, SeqCst) < most || count == 0;
        let outcome = if is_allowed { self.attempt(store, facts, act) } else { Ok(None) };
        if !matches!(outcome, Ok(Some(_))) {
            self.leases_taken.fetch_sub(count, SeqCst);
        }
        outcome
    }

    /// Runs a configured command with the run as JSON on its standard input. Gives a clause.
    fn call(&self, command: &str, view: &SourceView, run: &JudgedRun) -> Result<String, String> {
        if self.options.dry_run {
            return Ok("would be run".to_owned());
        }
        let output = shell::run(command, shell::json_line(&view.report(run)), self.timeout())?;
        Ok(if output.trim().is_empty() {
            "exited 0".to_owned()
        } else {
            format!("exited 0: {}", excerpt(output.trim(), 200))
        })
    }

    fn probe_worker(&self, view: &SourceView, run: &JudgedRun) -> String {
        let report = view.report(run);
        let mut found = vec![format!("suspect ({})", report.summary)];
        found
            .extend(report.child.map(|child| format!("process {} is {}", child.pid, child.status)));
        if let Some(command) = &self.options.config.probe_worker {
            found.push(format!(
                "the probe {}",
                self.call(command, view, run).unwrap_or_else(|why| why)
            ));
        }
        found.join("; ").replace('\0', "\u{fffd}")
    }

    fn probe_effect(
        &mut self,
        store: &Store,
        view: &SourceView,
        run: &JudgedRun,
        key: Option<EffectKey>,
    ) -> Result<bool> {
        let effect = view.effects(run).into_iter().find(|effect| effect.key == key);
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
            WatchdogAct::Reconcile(Reconciliation {
                effect: key.clone().into(),
                conclusion,
                evidence: Some(evidence),
                then: None,
                owner_stopped: false,
                amend: false,
                found_by: effect.found_by_probe(),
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
                let message = outcome?;
                // An engine's ledger keeps no deeds.
                if let Some(message) = message.clone().filter(|_| {
                    run.facts.engine.is_some() && is_announced(&act(conclusion, evidence))
                }) {
                    let seen = pending_action(
                        &run.facts,
                        run.judgement.verdict,
                        view.report(run).summary,
                        message,
                        view.now,
                    );
                    self.engine_actions.push((view.source.name.clone(), seen));
                }
                self.report_outcome(
                    WatchdogAction::Reconcile,
                    about(store, &run.facts),
                    Ok(message),
                )
            }
        }
    }

    fn thin_beats(
        &mut self,
        store: &Store,
        view: &SourceView,
        observations: &mut Observations,
    ) -> Result<()> {
        let is_due = observations.thinned_at.is_none_or(|at| view.now.since(at) >= THIN_EVERY)
            && !self.options.dry_run;
        let Some(age) = self.options.config.thin_beats_after.filter(|_| is_due) else {
            return Ok(());
        };
        observations.thinned_at = Some(view.now);
        let removed = thin::thin_beats(store, age)?;
        if removed > 0 {
            let message = format!("removed {removed} old beats");
            self.report(WatchdogAction::ThinBeats, Some((&view.source.name, None)), Ok(message));
        }
        Ok(())
    }
}

fn action(act: &WatchdogAct) -> WatchdogAction {
    match act {
        WatchdogAct::Recover(_) => WatchdogAction::Recover,
        WatchdogAct::EndSession(_) => WatchdogAction::EndSession,
        WatchdogAct::MarkStalled { .. } => WatchdogAction::MarkStalled,
        WatchdogAct::ClearStalled => WatchdogAction::ClearStalled,
        WatchdogAct::Park(_) => WatchdogAction::Park,
        WatchdogAct::Reconcile(_) => WatchdogAction::Reconcile,
        WatchdogAct::Probed(_) => WatchdogAction::Probe,
        WatchdogAct::Terminated(_) => WatchdogAction::Terminate,
    }
}

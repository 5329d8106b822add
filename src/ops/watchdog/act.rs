//! Carries out the task that is planned for each run of one source.

use std::sync::atomic::Ordering::SeqCst;

use super::pass::Pass;
use crate::decide::change::watchdog::{is_announced, pending_action};
use crate::decide::fleet::view::{JudgedRun, SourceView};
use crate::decide::watchdog::plan::{self, PlanInput, Task};
use crate::decide::watchdog::stale_processes::ProcessId;
use crate::host::shell;
use crate::model::*;
use crate::ops::prune::thin;
use crate::ops::read;
use crate::ops::read::view::{self, ReadOptions};
use crate::ops::write::pace::Pace;
use crate::ops::{ledger, probe, write};
use crate::store::{Intent, StatePart, Store};

/// Each thinning leaves a heartbeat at its cut-off, so more frequent ones would remove less.
const THIN_EVERY: Span = Span::hours(1);

/// What a watchdog pass has after acting on one source: its state there, actions not yet notified, and any write error.
pub struct ProcessedSource {
    pub state: SourceState,
    /// The actions that no notice has reported yet, whichever watchdog took them.
    pub pending_actions: Vec<PendingAction>,
    /// The first write to the source's runs that failed.
    pub fault: Option<Error>,
}

impl Pass<'_> {
    /// Ticks in one source, runs its tasks, and brings `view` up to date with their changes. In a dry run,
    /// `unsaved` is the state that the previous pass would have stored.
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
        // An engine's database is opened read-only.
        let is_own = view.capabilities.can_write();
        let intent = if is_own { options.intent() } else { Intent::Read };
        let store = Store::open(&view.source, intent, &self.sources.clock)?;
        if !options.dry_run {
            ledger::ensure_state_db(&store)?;
        }
        let mut state = match unsaved {
            Some(state) => state,
            None => store.read_watchdog_state(|tx| tx.source_state())?.unwrap_or_default(),
        };
        self.tick(&store, view, findings, &mut state, is_continued)?;
        let mut observations = state.observations.clone();
        let input = self.plan_input(view, &state);
        let mut runner = TaskRunner { pass: self, store: &store, view, has_changed: false };
        let mut fault = runner.run_tasks(&input, &mut observations);
        if is_own {
            let ended = runner.end_stale_processes(leased, &mut observations);
            fault = fault.or(ended.and_then(|()| runner.thin_beats(&mut observations)).err());
        }
        let has_changed = runner.has_changed;
        if observations != state.observations && !options.dry_run {
            let kept = store.write_watchdog_state(|tx| {
                tx.put_state_part(StatePart::Observations, &observations)
            });
            fault = fault.or(kept.err());
        }
        // Read the actions before the runs, so that no action is reported with the state from before it.
        let is_stored = is_own && !options.dry_run;
        let pending_actions =
            if is_stored { store.read(|tx| tx.pending_actions())? } else { Vec::new() };
        if has_changed || !pending_actions.is_empty() {
            // Incidents are about the runs as the tasks left them. The old runs are freed first, to halve
            // the memory.
            view.runs = Vec::new();
            *view = view::whole(&store, &ReadOptions::default())
                .inspect_err(|error| view.fault = Some(error.clone()))?;
        }
        Ok(ProcessedSource { state: SourceState { observations, ..state }, pending_actions, fault })
    }
}

/// Carries out a watchdog pass's tasks in one source.
pub(super) struct TaskRunner<'a, 'p> {
    pub pass: &'a mut Pass<'p>,
    pub store: &'a Store,
    pub view: &'a SourceView,
    /// Whether a task has changed a run, so that `view` is out of date.
    has_changed: bool,
}

impl TaskRunner<'_, '_> {
    pub fn report(
        &mut self,
        action: WatchdogAction,
        run: Option<&RunId>,
        outcome: Result<String, String>,
    ) {
        self.pass.report(action, Some(&self.view.source.name), run, outcome);
    }

    /// Returns the first fault. A run that cannot be written does not stop the tasks of other runs.
    fn run_tasks(&mut self, input: &PlanInput, observations: &mut Observations) -> Option<Error> {
        let (view, mut pace, mut fault) = (self.view, Pace::default(), None);
        let may_write = view.capabilities.can_write() && !self.pass.options.dry_run;
        for run in &view.runs {
            let plan = plan::plan(input, run, self.pass.leases_taken.load(SeqCst));
            let Some(task) = plan.into_task() else { continue };
            let id = &run.facts.row.id;
            let mut seen = observations.runs.get_mut(id);
            self.pass.activity.note();
            // After one failure, test each row's lock first. Waiting for many locked rows in turn would take hours.
            let may_be_locked = may_write
                && matches!(task, Task::Write(_) | Task::ProbeWorker)
                && (fault.is_some() || seen.as_ref().is_some_and(|seen| seen.is_refused));
            let outcome = match may_be_locked.then(|| self.store.write(|tx| tx.is_row_free(id))) {
                None | Some(Ok(true)) => {
                    pace.step(|| self.run_task(run, task, seen.as_deref_mut()))
                }
                Some(Ok(false)) => Err(Error::new(Code::Locked, "another session holds its row")),
                Some(Err(error)) => return fault.or(Some(error)),
            };
            let Err(error) = outcome else { continue };
            if let Some(seen) = seen {
                seen.is_refused = true;
            }
            let why = error.cause.as_deref().unwrap_or(&error.message);
            let message = format!("run {id} could not be written: {why}");
            fault.get_or_insert(Error { hint: error.hint, ..Error::new(error.code, message) });
        }
        fault
    }

    fn run_task(
        &mut self,
        run: &JudgedRun,
        task: Task,
        seen: Option<&mut Observation>,
    ) -> Result<()> {
        let id = &run.facts.row.id;
        match (task, seen) {
            (Task::Write(act), seen) => {
                let (action, outcome) = (action(&act), self.attempt(&run.facts, act));
                let is_refused = outcome.as_ref().is_err_and(|error| !error.code.is_fault());
                let was_refused =
                    seen.is_some_and(|seen| std::mem::replace(&mut seen.is_refused, is_refused));
                // A refused write is tried on every pass, but reported only once.
                if !(is_refused && was_refused) {
                    self.has_changed |= self.report_outcome(action, id, outcome)?;
                }
            }
            (Task::Note(reason, message), Some(seen)) => {
                seen.skip_reason = Some(reason);
                self.report(WatchdogAction::Note, Some(id), Ok(message));
            }
            (Task::Note(..) | Task::ProbeWorker | Task::Repoll, None) => {}
            _ if !self.pass.may_start_call() => {}
            (Task::ProbeEffect(key), _) => self.has_changed |= self.probe_effect(run, key)?,
            (Task::ProbeWorker, Some(seen)) => {
                seen.is_probed = true;
                self.write(&run.facts, WatchdogAct::Probed(self.probe_worker(run)))?;
            }
            (Task::Repoll, Some(seen)) => {
                seen.repolls += 1;
                seen.repolled_at = Some(self.view.now);
                if let Some(command) = &self.pass.options.config.repoll {
                    let outcome = self.call("the re-poll command", command, run);
                    self.report(WatchdogAction::Repoll, Some(id), outcome);
                }
            }
        }
        Ok(())
    }

    /// Attempts a write and reports it. Returns whether it was committed.
    pub fn write(&mut self, facts: &Facts, act: WatchdogAct) -> Result<bool> {
        self.report_outcome(action(&act), &facts.row.id, self.attempt(facts, act))
    }

    /// Returns whether the write was committed. A refusal is reported here, and a fault is returned.
    fn report_outcome(
        &mut self,
        action: WatchdogAction,
        run: &RunId,
        outcome: Result<Option<String>>,
    ) -> Result<bool> {
        let outcome = match outcome.transpose() {
            None => return Ok(false),
            Some(Err(error)) if error.code.is_fault() => return Err(error),
            Some(outcome) => outcome.map_err(|error| format!("not done: {error}")),
        };
        let is_committed = outcome.is_ok() && !self.pass.options.dry_run;
        self.report(action, Some(run), outcome);
        Ok(is_committed)
    }

    /// Sends one fenced write, and returns its message. Returns `None` if the run has changed since it
    /// was read, or if the pass has taken all the leases that it may. The next pass then decides again.
    fn attempt(&self, facts: &Facts, act: WatchdogAct) -> Result<Option<String>> {
        let (options, id, taken) = (self.pass.options, &facts.row.id, self.pass.leases_taken);
        let Some(saw) = facts.fence() else { return Ok(None) };
        let leases = u32::from(plan::takes_lease(action(&act)));
        let command = Command::Watchdog { actor: Actor::watchdog(&options.name), saw, act };
        // Sources are processed in parallel, so a lease is counted before it is taken.
        let is_capped =
            taken.fetch_add(leases, SeqCst) >= self.view.policies.base().recoveries_per_pass;
        let answer = if is_capped && leases > 0 {
            Ok(None)
        } else if options.dry_run {
            write::preview(self.store, id, &command).map(|preview| Some(preview.answer))
        } else {
            write::change(self.store, id, &command).map(Some)
        };
        let outcome = match answer {
            Ok(answer) => Ok(answer.filter(|it| it.changed || it.dry_run).map(|it| it.message)),
            Err(Error { code: Code::Fenced | Code::NoSuchRun, .. }) => Ok(None),
            Err(error) => Err(error),
        };
        if !matches!(outcome, Ok(Some(_))) {
            taken.fetch_sub(leases, SeqCst);
        }
        outcome
    }

    /// Runs a configured command with the run as JSON on its standard input, and says how `name` ended.
    fn call(&self, name: &str, command: &str, run: &JudgedRun) -> Result<String, String> {
        if self.pass.options.dry_run {
            return Ok(format!("{name} would be run"));
        }
        match shell::run(command, shell::json_line(&self.view.report(run)), self.pass.timeout()) {
            Ok(output) if output.trim().is_empty() => Ok(format!("{name} exited 0")),
            Ok(output) => Ok(format!("{name} exited 0: {}", excerpt(output.trim(), 200))),
            Err(why) => Err(format!("{name} {why}")),
        }
    }

    fn probe_worker(&self, run: &JudgedRun) -> Note {
        let report = self.view.report(run);
        let mut found = vec![format!("suspect ({})", report.summary)];
        found.extend(report.child.map(|it| format!("process {} is {}", it.pid, it.status)));
        if let Some(command) = &self.pass.options.config.probe_worker {
            found.push(self.call("the probe", command, run).unwrap_or_else(|why| why));
        }
        Note::new(found.join("; ").replace('\0', "\u{fffd}"))
    }

    /// Returns whether the probe's answer was recorded.
    fn probe_effect(&mut self, run: &JudgedRun, key: Option<EffectKey>) -> Result<bool> {
        let (view, facts, action) = (self.view, &run.facts, WatchdogAction::Reconcile);
        let effect = view.effects(run).into_iter().find(|effect| effect.key == key);
        let (Some(mut effect), Some(command)) = (effect, &self.pass.options.config.probe_effect)
        else {
            return Ok(false);
        };
        if self.pass.options.dry_run {
            self.report(action, Some(&facts.row.id), Ok("the probe would be run".to_owned()));
            return Ok(false);
        }
        effect.work = Some(Box::new(read::work::read(self.store, view, run)?));
        let (conclusion, evidence) = probe::probe(command, &effect, self.pass.timeout());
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
        let message = match self.attempt(facts, act(conclusion, evidence.clone())) {
            // A person must confirm this answer. It is recorded for them as inconclusive, and counts as a try.
            Err(Error { code: Code::Refused, message, .. }) => {
                let evidence = Note::new(format!("{evidence}, but {message}"));
                return self.write(facts, act(Conclusion::Inconclusive, evidence));
            }
            outcome => outcome?,
        };
        // A ledger stores no pending actions, so this pass must announce the action itself.
        if let Some(message) = message.clone()
            && facts.engine.is_some()
            && is_announced(&act(conclusion, evidence))
        {
            let summary = view.report(run).summary;
            let pending = pending_action(facts, run.judgement.verdict, summary, message, view.now);
            self.pass.engine_actions.push((view.source.name.clone(), pending));
        }
        self.report_outcome(action, &facts.row.id, Ok(message))
    }

    fn thin_beats(&mut self, observations: &mut Observations) -> Result<()> {
        let (options, now) = (self.pass.options, self.view.now);
        let is_due = !options.dry_run
            && observations.thinned_at.is_none_or(|at| now.since(at) >= THIN_EVERY);
        let Some(age) = options.config.thin_beats_after.filter(|_| is_due) else { return Ok(()) };
        observations.thinned_at = Some(now);
        let removed = thin::thin_beats(self.store, age)?;
        if removed > 0 {
            let message = format!("removed {removed} old heartbeats");
            self.report(WatchdogAction::ThinBeats, None, Ok(message));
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

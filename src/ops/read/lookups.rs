//! Asks a mapping's `next_step` and `newest_version` queries about one run, where advice or a write needs the answer.

use crate::decide::engine::steps;
use crate::model::*;
use crate::store::{LoadedRun, Tx};

/// Adds what the commands that are suggested for `run` depend on.
pub fn add_for_advice(tx: &Tx, run: &mut LoadedRun) -> Result<()> {
    if steps::needs_recording(&run.facts) || steps::replaceable(&run.facts).is_some() {
        add_next_step(tx, run, true)?;
    }
    if run.facts.state() == Some(State::Queued) { add_newer_version(tx, run) } else { Ok(()) }
}

/// Adds what the decision on `command` depends on.
pub fn add_for_command(tx: &Tx, run: &mut LoadedRun, command: &Command) -> Result<()> {
    match command {
        Command::Operator(_, OperatorAct::RecordStep(step)) => add_next_step(tx, run, step.amend)?,
        Command::Operator(
            _,
            OperatorAct::Cancel | OperatorAct::Pause { .. } | OperatorAct::Extend(_),
        ) => return Ok(()),
        Command::Operator(..) => {}
        _ => return Ok(()),
    }
    add_newer_version(tx, run)
}

fn add_next_step(tx: &Tx, run: &mut LoadedRun, replaces: bool) -> Result<()> {
    if tx.actions().can(Operation::RecordStep) {
        let replaced = steps::replaceable(&run.facts).filter(|_| replaces);
        let next_step = tx.next_step(run, replaced.and_then(|step| step.number))?;
        update(run, |lookups| lookups.next_step = next_step);
    }
    Ok(())
}

fn add_newer_version(tx: &Tx, run: &mut LoadedRun) -> Result<()> {
    if let Some(own) = run.facts.dispatch().version.as_ref().filter(|_| tx.actions().is_on()) {
        let newer = tx.newest_version(run)?.filter(|newest| newest != own);
        update(run, |lookups| lookups.newer_version = newer);
    }
    Ok(())
}

fn update(run: &mut LoadedRun, set: impl FnOnce(&mut EngineLookups)) {
    if let Some(engine) = &mut run.facts.engine {
        set(engine.lookups.get_or_insert_default());
    }
}

//! Says in words what a write will do to an engine's run, for the person who is asked to confirm it.

use super::{may_have_worker, steps};
use crate::model::*;

const RESULT_CHARACTERS: usize = 200;

/// What `command` will do in the engine called `title`, and what the run's old worker may still do. `request` is what
/// the engine will be sent. `None` unless an operator changes a mapped source.
pub fn describe(
    title: &str,
    facts: &Facts,
    after: &Facts,
    command: &Command,
    request: Option<&EngineRequest>,
) -> Option<String> {
    let (Some(engine), Command::Operator(_, act)) = (facts.engine.as_deref(), command) else {
        return None;
    };
    let action = match request {
        Some(request) => operation(title, &engine.actions, request.operation, act) + gap(request),
        None if after.state() == Some(State::Cancelled) && !facts.is_final() => {
            format!(
                "This changes nothing in {title}. runwatch stops reporting the run until it moves again."
            )
        }
        None => {
            format!("This changes nothing in {title}, and is recorded only in runwatch's ledger.")
        }
    };

    let is_taken_from_worker = may_have_worker(facts)
        && !command.says_owner_stopped()
        && after.row.state != facts.row.state;
    // Where runwatch sends nothing, a mapping's warning is about the commands that a person would run.
    let known = engine.actions.old_worker.as_deref().filter(|_| engine.actions.is_on());
    let worker = known.unwrap_or("Its old worker is not stopped, and may still act.");
    let is_unconfirmed = matches!(act, OperatorAct::RecordStep(step) if steps::is_name_unconfirmed(facts, &step.name));
    let check = prefixed(" ", is_unconfirmed.then_some(steps::CHECK_NAME));
    let is_restarted = facts.state() == Some(State::Succeeded) && request.is_some();
    let again = prefixed(" ", is_restarted.then_some(steps::RUNS_AGAIN));
    Some(action + &again + &check + &prefixed(" ", is_taken_from_worker.then_some(worker)))
}

fn operation(title: &str, actions: &Actions, operation: Operation, act: &OperatorAct) -> String {
    let again = "A worker will do again whatever is not recorded there as done.";
    let statement =
        |operation| actions.get(operation).map(|it| it.sql.as_ref().or(it.command.as_ref()));
    match operation {
        Operation::Cancel => format!("This cancels the run in {title}."),
        Operation::Hold if statement(Operation::Hold) == statement(Operation::Cancel) => {
            format!(
                "This cancels the run in {title}, so that no worker takes it until you requeue it."
            )
        }
        Operation::Hold => format!(
            "This holds the run in {title}, so that no worker takes it until you requeue it."
        ),
        Operation::Requeue => format!("This requeues the run in {title}. {again}"),
        Operation::Retry => format!("This starts the run again in {title}. {again}"),
        Operation::Succeed => {
            format!(
                "This marks the run as succeeded in {title}. Whatever it had left to do stays undone."
            )
        }
        Operation::Fail => format!("This marks the run as failed in {title}."),
        Operation::RecordStep => {
            let step = match act {
                OperatorAct::RecordStep(AppliedStep { name, result, .. }) => {
                    format!(
                        "{} as the result of step {name}",
                        excerpt(result.as_json(), RESULT_CHARACTERS)
                    )
                }
                _ => "the step's result".to_owned(),
            };
            format!(
                "This stores {step} in {title}, and requeues the run. A worker will skip that step and go on."
            )
        }
        Operation::SetVersion => {
            format!(
                "This binds the run to that version in {title}, so that only its workers take it."
            )
        }
    }
}

/// A statement runs under the row's lock, and a shell command does not.
fn gap(request: &EngineRequest) -> &'static str {
    match request.sql {
        Some(_) => "",
        None => {
            " It is done by the mapping's shell command, so the run could move just after its fence is checked."
        }
    }
}

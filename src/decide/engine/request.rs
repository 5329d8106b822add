//! Builds requests for an engine. Values are passed as parameters or variables, never spliced into the text.

use super::steps;
use crate::model::*;

/// How many parts an id such as `DAG/RUN/TASK` is split into, for `:part_1` and the rest.
const PARTS: usize = 3;

fn run_values(facts: &Facts) -> Vec<(String, Option<String>)> {
    let engine = facts.engine.as_deref();
    let owner = facts.owner.as_ref().or_else(|| facts.record.ended.as_ref()?.owner.worker.as_ref());
    let mut parts = facts.row.id.as_str().splitn(PARTS, '/');
    let named = [
        ("run_id", Some(facts.row.id.to_string())),
        ("queue", facts.row.queue.as_ref().map(Queue::to_string)),
        ("lease_owner", owner.map(WorkerId::to_string)),
        ("lease_token", engine.and_then(|it| it.row.token).map(|token| token.to_string())),
        ("source_url", engine.map(|it| it.address.url.clone())),
        ("schema", engine.and_then(|it| it.address.schema.clone())),
    ];
    let parts =
        (1..=PARTS).map(|number| (format!("part_{number}"), parts.next().map(str::to_owned)));
    named.into_iter().map(|(name, value)| (name.to_owned(), value)).chain(parts).collect()
}

/// The values that only `act` has. `after` is the run as the decision leaves it.
fn act_values(
    facts: &Facts,
    after: &Facts,
    act: &OperatorAct,
) -> Vec<(&'static str, Option<String>)> {
    let number = |step: &RecordedStep| step.number.map(|number| number.to_string());
    match (act, steps::recorded(after)) {
        (OperatorAct::RecordStep(given), Some(step)) => vec![
            ("step", Some(step.name.to_string())),
            ("step_number", number(step)),
            ("result", Some(step.result.as_json().to_owned())),
            ("replaced_number", steps::replaceable(facts).filter(|_| given.amend).and_then(number)),
        ],
        (OperatorAct::SetVersion(version), _) => vec![("app_version", Some(version.to_string()))],
        _ => Vec::new(),
    }
}

/// The request that performs `operation` on the run; `None` if the mapping has no such action.
pub fn build(
    facts: &Facts,
    after: &Facts,
    operation: Operation,
    operator: &Operator,
    act: &OperatorAct,
) -> Option<EngineRequest> {
    let ActionTemplate { refuse_if, before, sql, command, .. } =
        facts.engine.as_ref()?.actions.get(operation)?.clone();
    let mut values = run_values(facts);
    let who = [
        ("actor", Some(operator.actor.to_string())),
        ("reason", Some(operator.reason.to_string())),
    ];
    let more = who.into_iter().chain(act_values(facts, after, act));
    values.extend(more.map(|(name, value)| (name.to_owned(), value)));
    if sql.is_some() {
        let texts = || refuse_if.iter().chain(&before).chain(&sql);
        values.retain(|(name, _)| texts().any(|sql| sql.contains(&format!(":{name}"))));
    } else {
        for (name, _) in &mut values {
            *name = format!("RUNWATCH_{}", name.to_uppercase());
        }
    }
    Some(EngineRequest {
        operation,
        before,
        command: command.filter(|_| sql.is_none()),
        sql,
        values,
    })
}

/// One request that sends the statements of `first` and then those of `second`; `None` unless both are statements.
pub fn followed_by(
    mut first: EngineRequest,
    second: Option<EngineRequest>,
) -> Option<EngineRequest> {
    let EngineRequest { before, sql, mut values, .. } = second?;
    first.before.push(first.sql.replace(sql?)?);
    first.before.extend(before);
    values.retain(|value| !first.values.contains(value));
    first.values.extend(values);
    Some(first)
}

/// The action's shell command for a person to paste. Each `"$RUNWATCH_…"` is replaced by its quoted value.
pub fn command_to_paste(facts: &Facts, operation: Operation) -> Option<String> {
    let command = facts.engine.as_ref()?.actions.get(operation)?.command.as_ref()?;
    let values = run_values(facts);
    let word = |wanted: &str| {
        let (_, value) = values.iter().find(|(name, _)| name.to_uppercase() == wanted)?;
        Some(shell_word(value.as_deref().unwrap_or_default()))
    };
    // A variable in any other form would be empty in a person's shell.
    let plain = |text| {
        Some(text)
            .filter(|text: &&str| !text.contains("$RUNWATCH_") && !text.contains("${RUNWATCH_"))
    };
    // One pass is used, so that a value which looks like a variable is not replaced in turn.
    let (mut line, mut rest) = (String::new(), command.trim());
    while let Some((before, after)) = rest.split_once("\"$RUNWATCH_") {
        let (name, after) = after.split_once('"')?;
        line += &format!("{}{}", plain(before)?, word(name)?);
        rest = after;
    }
    Some(line + plain(rest)?)
}

//! Decides how a command is carried out on a mapped source: what its engine is sent, and what its ledger stores.
//!
//! The command is first decided as for any run. The resulting state selects the engine's operation, and every other
//! change goes to the ledger.

pub mod consequence;
pub mod overlay;
pub mod request;
pub mod steps;

use crate::model::*;

/// The time limit of an action's shell command. One that started more recently may still be running.
pub const COMMAND_TIME: Span = Span::seconds(60);

pub const STOP_FIRST: &str =
    "stop that worker, check the outside system again, then add --owner-stopped";

pub fn unsupported(facts: &Facts, operation: Operation) -> Error {
    let can_cancel = facts.engine.as_ref().is_some_and(|engine| engine.actions.cancel.is_some());
    if operation == Operation::Retry {
        return Error::new(Code::NotAdopted, "this source's mapping has no way to retry a run")
            .hint("use the tools of the system that owns it, or add actions.retry to its mapping");
    }
    let hint = match operation {
        Operation::Hold if can_cancel => "`cancel` ends it, and `lease revoke` keeps it for reconciling; or add actions.hold to its mapping".to_owned(),
        _ if facts.state() == Some(State::Unknown) => format!("choose another --then, or add actions.{operation} to its mapping"),
        _ => format!("add actions.{operation} to its mapping, or use the engine's own tools"),
    };
    Error::refused(format!("its engine is given no way to {operation} a run; nothing was changed"))
        .hint(hint)
}

/// Refuses a command that no engine supports, or that this mapping does not allow. It runs before all other rules.
pub fn admit(facts: &Facts, command: &Command, now: Time) -> Result<()> {
    let Some(engine) = &facts.engine else { return Ok(()) };
    let act = match command {
        Command::Ack(_)
        | Command::Watchdog { act: WatchdogAct::Probed(_) | WatchdogAct::Reconcile(_), .. } => {
            return Ok(());
        }
        Command::Operator(_, act) => Some(act),
        _ => None,
    };
    let intent = engine.entry.as_ref().and_then(|entry| entry.intent.as_deref());
    let is_on_its_way = |it: &UnconfirmedWrite| it.is_command && now.since(it.at) <= COMMAND_TIME;
    match act {
        Some(_) if intent.is_some_and(is_on_its_way) => {
            let message =
                "a command for this run may still be on its way to the engine; nothing was changed";
            Err(Error::new(Code::Fenced, message).hint("look again in a minute"))
        }
        Some(OperatorAct::Revoke { .. } | OperatorAct::Resume { .. })
            if facts.state() == Some(State::Blocked) && engine.actions.is_on() =>
        {
            Err(Error::refused("only its engine can end a BLOCKED run's wait")
                .hint("give it what it waits for, or cancel it"))
        }
        Some(OperatorAct::Resume { answer: Some(_), .. }) => {
            let message = "runwatch cannot hand an answer to an engine's workers";
            Err(Error::new(Code::NotAdopted, message).hint("use the engine's own tools"))
        }
        // These need only the ledger.
        Some(OperatorAct::Extend(_)) => Ok(()),
        Some(OperatorAct::Cancel) if engine.cancel_only_dismisses() => Ok(()),
        Some(OperatorAct::Resume { .. }) if engine.is_dismissed => Ok(()),
        // The rules for unknown effects come first, so that no command is printed that would repeat one.
        Some(OperatorAct::Retry { .. } | OperatorAct::RecordStep(_)) => Ok(()),
        Some(OperatorAct::Reconcile(_)) if !facts.effects.is_empty() => Ok(()),
        Some(_) if engine.actions.is_on() => Ok(()),
        Some(OperatorAct::Cancel) => Err(writes_disabled(facts, engine, Operation::Cancel)),
        Some(OperatorAct::Pause { .. }) => Err(writes_disabled(facts, engine, Operation::Hold)),
        _ => Err(writes_disabled(facts, engine, Operation::Requeue)),
    }
}

fn writes_disabled(facts: &Facts, engine: &EngineFacts, operation: Operation) -> Error {
    // Only `status` prints a requeue command, since it checks that the run is stuck and adds a warning.
    let command = request::command_to_paste(facts, operation)
        .filter(|_| matches!(operation, Operation::Cancel | Operation::Retry));
    let hint = match (command, engine.actions.get(operation)) {
        (Some(line), _) => format!("its engine's own command is `{line}`; or set actions.writes = true in the configuration"),
        (None, Some(_)) => "`runwatch status RUN` shows what fits; or set actions.writes = true in the configuration".to_owned(),
        (None, None) => format!("use the tools of the system that owns it, or give its mapping actions.{operation} and actions.writes = true; `runwatch map --help` shows how"),
    };
    Error::new(Code::NotAdopted, "this mapped source is read-only").hint(hint)
}

/// The request that makes the engine's run match `after`; `None` if a write to the ledger is enough.
pub fn request_for(
    facts: &Facts,
    after: &Facts,
    command: &Command,
) -> Result<Option<EngineRequest>> {
    let Some(engine) = &facts.engine else { return Ok(None) };
    let (actions, reconciliation) = (&engine.actions, command.reconciliation());
    let has_stopped = command.says_owner_stopped();
    let may_wake = |why: &str| {
        let usual = "Its engine does not fence out a worker that wakes up.";
        let known = actions.old_worker.as_deref().unwrap_or(usual);
        let message = format!("{why}, since its old worker may still be running. {known}");
        Err(Error::refused(message).hint(STOP_FIRST))
    };
    let is_nameless =
        |effect: &Effect| effect.owner.as_ref().is_none_or(|owner| owner.worker.is_none());
    if reconciliation.is_some_and(|given| given.conclusion == Conclusion::NotApplied)
        && !has_stopped
        && facts.effects.iter().any(is_nameless)
    {
        return may_wake("not-applied cannot be recorded");
    }
    let Some(operation) = operation_for(facts, engine, after, command) else { return Ok(None) };
    let Command::Operator(operator, act) = command else {
        let message = format!("the watchdog writes to no engine, so a person must {operation} it");
        return Err(Error::refused(message));
    };
    if !actions.is_on() {
        return Err(writes_disabled(facts, engine, operation));
    }
    let request = request::build(facts, after, operation, operator, act)
        .ok_or_else(|| unsupported(facts, operation))?;
    let request = match (operation, after.state()) {
        (Operation::RecordStep, Some(State::Paused)) => {
            let hold = request::build(facts, after, Operation::Hold, operator, act);
            return request::followed_by(request, hold).map(Some).ok_or_else(|| {
                Error::refused("its engine cannot hold the run once the step is recorded")
                    .hint("leave out --then")
            });
        }
        _ => request,
    };

    let requeues = matches!(operation, Operation::Requeue | Operation::RecordStep);
    if requeues && may_have_worker(facts) && !actions.fences_old_worker() && !has_stopped {
        return may_wake("the run is not requeued");
    }
    Ok(Some(request))
}

/// Whether a worker has the run or has had it, and so may still be acting on it.
fn may_have_worker(facts: &Facts) -> bool {
    facts.is_leased() || facts.ended_lease().is_some() || facts.state() == Some(State::Unknown)
}

/// What the engine must do to make its run match `after`; `None` if it need do nothing.
fn operation_for(
    facts: &Facts,
    engine: &EngineFacts,
    after: &Facts,
    command: &Command,
) -> Option<Operation> {
    match command {
        _ if after.fence() == facts.fence() && after.row.state == facts.row.state => return None,
        Command::Operator(_, OperatorAct::Retry { .. }) => return Some(Operation::Retry),
        Command::Operator(_, OperatorAct::RecordStep(_)) => return Some(Operation::RecordStep),
        Command::Operator(_, OperatorAct::SetVersion(_)) => return Some(Operation::SetVersion),
        Command::Operator(_, OperatorAct::Resume { .. }) if engine.is_dismissed => return None,
        _ => {}
    }
    Some(match after.state().filter(|_| after.row.state != facts.row.state)? {
        // The run is already held, so there is nothing more for its engine to do.
        State::Unknown | State::Paused
            if engine.is_held || facts.state() == Some(State::Unknown) =>
        {
            return None;
        }
        State::Unknown if !engine.actions.can(Operation::Hold) => return None,
        State::Unknown | State::Paused => Operation::Hold,
        State::Cancelled if engine.cancel_only_dismisses() => return None,
        State::Cancelled => Operation::Cancel,
        State::Succeeded => Operation::Succeed,
        State::Failed => Operation::Fail,
        _ => Operation::Requeue,
    })
}

/// Whether `retry` has started the run again, and it has not failed anew since.
pub fn is_retried(facts: &Facts) -> bool {
    let Some(EngineFacts { row, entry: Some(entry), .. }) = facts.engine.as_deref() else {
        return false;
    };
    // Some engines retry under a new id, and leave the failed run as it was.
    let is_left_as_it_was = entry.row == *row && entry.retried.as_ref() == Some(row);
    entry.retried.is_some() && (!facts.is_unsuccessful() || is_left_as_it_was)
}

/// A clause for a run that a write has queued, if it waits for a version of the application that has been replaced.
pub fn version_warning(facts: &Facts) -> Option<String> {
    let (own, newer) =
        (facts.dispatch().version.as_ref()?, facts.engine.as_ref()?.newer_version()?);
    let resume =
        CommandLine::new("resume").argument(facts.row.id.as_str()).option("--app-version", newer);
    Some(format!(
        "; only a worker of version {own} takes it, so if none runs any more, move it with `{resume}`"
    ))
}

/// Whether a write stopped the run only in the ledger, without its engine knowing. `facts` is the run afterwards.
pub fn stopped_only_in_ledger(facts: &Facts, answer: &CommandReply, was_sent: bool) -> bool {
    let is_overlaid =
        facts.engine.as_ref().is_some_and(|engine| engine.row.state != facts.row.state);
    answer.changed && is_overlaid && !was_sent
}

/// Whether a shell command only asked the engine to end the run, which it has not done yet. `decided` is the state that
/// the write was meant to leave, and `found` the state of the engine's row afterwards.
pub fn is_end_pending(
    request: &EngineRequest,
    decided: Option<State>,
    found: Option<State>,
) -> bool {
    request.sql.is_none()
        && decided.is_some_and(State::is_final)
        && found.is_some_and(|state| !state.is_final())
}

/// The message for a write of which [`is_end_pending`] is true. `facts` is the run afterwards.
pub fn pending_end_message(request: &EngineRequest, facts: &Facts) -> String {
    let (operation, state) = (request.operation, facts.row.state.text_or("NULL"));
    format!("its engine was asked to {operation} it, and has not ended it yet: it is {state}")
}

/// Fails unless a statement left the run in a state that fits `operation`. `row` is `None` if it was deleted.
pub fn check_result(operation: Operation, after: &Facts, row: Option<&EngineRow>) -> Result<()> {
    let operation = if after.state() == Some(State::Paused) { Operation::Hold } else { operation };
    let (is_gone, state) = (row.is_none(), row.and_then(|row| row.state.valid()));
    let is_queued_or_working = |state: State| state == State::Queued || state.is_working();
    let fits = match operation {
        Operation::Cancel | Operation::Succeed | Operation::Fail => {
            is_gone || state.is_some_and(State::is_final)
        }
        Operation::Requeue | Operation::RecordStep | Operation::SetVersion => {
            state == Some(State::Queued)
        }
        Operation::Retry => state.is_some_and(|state| !state.is_final()),
        Operation::Hold => !is_gone && !state.is_some_and(is_queued_or_working),
    };
    if fits {
        return Ok(());
    }
    let state = row.map_or("gone".to_owned(), |row| row.state.text_or("NULL"));
    let message =
        format!("the `{operation}` statement left the run {state}, so it was rolled back");
    Err(Error::refused(message).hint("correct the statement, or `states`, in the configuration"))
}

/// The ledger entry to store once the decision has been carried out and has left the engine's row as `row`.
pub fn entry(facts: &Facts, after: &Facts, row: EngineRow) -> LedgerEntry {
    let stored = facts.engine.as_ref().and_then(|engine| engine.entry.as_deref());
    let is_overlaid = |state: &State| {
        matches!(state, State::Unknown | State::Paused) && Some(*state) != row.state.valid()
    };
    let mut record = (*after.record).clone();
    // The decision raised the token, but on a mapped source only the engine's token counts.
    let token = row.token.unwrap_or_default();
    if let Some(ended) = &mut record.ended {
        ended.next_token = token;
    }
    if let Some(pause) = &mut record.pause {
        pause.token = token;
    }
    (record.repeats, record.cycle_samples, record.row_boundary) = (None, None, None);
    let writes = stored.map_or(0, |entry| entry.writes) + u32::from(after.fence() != facts.fence());
    let engine = facts.engine.as_deref();
    let is_dismissed = after.state() == Some(State::Cancelled) && !row.state.is_final();
    let is_restarted = facts.is_final() && !after.is_final();
    let retried = engine.filter(|it| is_restarted && !it.is_dismissed).map(|it| it.row.clone());
    LedgerEntry {
        state: after.state().filter(is_overlaid),
        dismissed: engine
            .filter(|it| is_dismissed && it.cancel_only_dismisses())
            .map(|it| it.progress),
        retried: retried.or_else(|| stored?.retried.clone()),
        at: after.changes.state_at,
        row,
        record,
        effects: after.effects.to_vec(),
        writes,
        intent: None,
    }
}

/// Drops the entry's hold if the run has ended. A shell command holds no lock, so the run may finish meanwhile.
pub fn without_hold_if_ended(entry: LedgerEntry) -> LedgerEntry {
    let has_ended = matches!(entry.row.state.valid(), Some(State::Succeeded | State::Failed));
    LedgerEntry { state: entry.state.filter(|_| !has_ended), ..entry }
}

/// The ledger entry to store while `request` is unconfirmed. `then` is the entry for when it has succeeded.
pub fn pending_entry(
    facts: &Facts,
    request: &EngineRequest,
    then: LedgerEntry,
    actor: Option<Actor>,
    at: Time,
) -> LedgerEntry {
    let before = facts.engine.as_ref().map(|engine| engine.row.clone()).unwrap_or_default();
    let (writes, operation, is_command) = (then.writes, request.operation, request.sql.is_none());
    let intent =
        UnconfirmedWrite { operation, actor, at, is_command, before: before.clone(), then };
    LedgerEntry { writes, intent: Some(Box::new(intent)), ..entry(facts, facts, before) }
}

/// The audit row as the ledger stores it: with the engine's token and sequence, and the request that was sent.
pub fn audit(
    facts: &Facts,
    audit: &Audit,
    row: &EngineRow,
    request: Option<&EngineRequest>,
) -> Audit {
    let mut evidence =
        audit.evidence.as_ref().map(Detail::value).filter(|it| it.is_object()).unwrap_or_default();
    if let Some(request) = request {
        evidence["sent"] = serde_json::json!(request);
        evidence[LastAttempt::KEY] = serde_json::json!(LastAttempt::of(facts));
    }
    let after = StateAndToken { state: audit.after.state.clone(), token: row.token };
    let evidence = (!evidence.is_null()).then(|| Detail::of(&evidence));
    // A retry that removes the failed steps leaves their numbers to the steps that come after it.
    let removes_steps =
        request.is_some_and(|it| it.operation == Operation::Retry && !it.before.is_empty());
    let last_kept = facts.log.boundary_seq().unwrap_or_default();
    let seq = if removes_steps { last_kept } else { facts.head() };
    Audit { seq, after, evidence, ..audit.clone() }
}

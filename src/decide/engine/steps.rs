//! Which step of an engine's run an operator may record as applied, and under which number.

use crate::model::*;

/// Whether the run's engine can be told to skip a step that happened.
pub fn can_record(facts: &Facts) -> bool {
    facts.engine.as_ref().is_some_and(|engine| engine.actions.can(Operation::RecordStep))
}

/// Whether the run is held after a step that did happen, or may have, and that its engine would repeat.
pub fn needs_recording(facts: &Facts) -> bool {
    let may_repeat = |effect: &Effect| {
        let is_applied = effect.status == EffectStatus::Applied && effect.recorded_step.is_none();
        effect.is_open() || (is_applied && facts.state() == Some(State::Paused))
    };
    facts.effect(None).is_some_and(may_repeat) && can_record(facts) && !facts.is_leased()
}

/// The step that an operator recorded for the run's unnamed effect.
pub fn recorded(facts: &Facts) -> Option<&RecordedStep> {
    facts.effect(None)?.recorded_step.as_deref()
}

/// The recorded step, while it may still be corrected: no worker has the run, and none has completed a step since.
pub fn replaceable(facts: &Facts) -> Option<&RecordedStep> {
    let step = recorded(facts).filter(|_| !facts.is_leased())?;
    let has_gone_on = facts.log.boundary.as_ref().is_some_and(|event| {
        // A workflow that catches the error of a wrong name may end as a success.
        let only_ended = event.kind == Kind::RunSucceeded && step.seq.next() == Some(event.seq);
        event.seq > step.seq && !only_ended
    });
    (!has_gone_on).then_some(step)
}

/// Notes the sequence number at which the engine's log shows the step that was just recorded.
pub fn note_stored_at(after: &mut Facts, seq: Seq) {
    for step in after.effects.to_mut().iter_mut().filter_map(|it| it.recorded_step.as_mut()) {
        step.seq = seq;
    }
}

pub fn next_step(facts: &Facts) -> Option<&NextStep> {
    Some(&facts.engine.as_ref()?.lookups.as_ref()?.next_step)
}

/// The step that most other runs took at this point.
pub fn proposed(facts: &Facts) -> Option<&CandidateStep> {
    next_step(facts)?.candidates.first()
}

/// The distinct names of the steps that other runs took at this point, as `charge or refund`.
pub fn candidate_names(next: &NextStep) -> String {
    let mut names: Vec<&str> = Vec::new();
    for name in next.candidates.iter().map(|step| step.name.as_str()) {
        if !names.contains(&name) {
            names.push(name);
        }
    }
    names.join(" or ")
}

/// What the operator must check before recording a step whose name no other run confirms.
pub const CHECK_NAME: &str = "runwatch cannot check the step's name, so compare it with the workflow's code. Under a wrong name \
    the workflow gets an error in place of the result. If it catches that error and tries again, it repeats the step.";

/// What the operator must know before correcting a step of a run that has succeeded.
pub const RUNS_AGAIN: &str = "The run has succeeded, so any code outside its steps will run a second time. \
    A parent that has used its result keeps the old one.";

/// Whether the engine finds steps by number, and no other run took one called `name` at this point.
pub fn is_name_unconfirmed(facts: &Facts, name: &Tool) -> bool {
    numbered_next_step(facts).is_some_and(|next| next.candidates.iter().all(|it| it.name != *name))
}

/// What the mapping's `next_step` query found. `None` if it has none.
pub fn numbered_next_step(facts: &Facts) -> Option<&NextStep> {
    facts.engine.as_ref()?.actions.next_step.as_ref().and(next_step(facts))
}

/// Refuses a name that no run has recorded, if it is close to one that some run has.
fn refuse_if_mistyped(name: &Tool, next: &NextStep) -> Result<()> {
    let near = did_you_mean(name.as_str(), next.known_names.iter().map(Tool::as_str));
    if near.is_empty() || next.known_names.contains(name) {
        return Ok(());
    }
    let number = prefixed(" ", next.number);
    Err(Error::refused(format!("no recent run has a step called {name}{near}")).hint(format!(
        "correct --step; or, if the workflow's code has exactly that name, add --step-number{number}{}",
        prefixed(". ", next.note.as_ref())
    )))
}

/// The number under which `given` is stored. An engine ignores a step under a wrong number, and so repeats it.
pub fn number_for(facts: &Facts, given: &AppliedStep) -> Result<Option<i64>> {
    let Some(next) = numbered_next_step(facts).filter(|_| given.number.is_none()) else {
        return Ok(given.number);
    };
    let name = &given.name;
    if next.candidates.is_empty() {
        refuse_if_mistyped(name, next)?;
    }
    let same: Vec<_> =
        next.candidates.iter().filter(|it| it.name == *name).map(|it| it.number).collect();
    let earlier = replaceable(facts).filter(|_| given.amend).and_then(|step| step.number);
    match (same.as_slice(), next.candidates.first(), earlier.or(next.number)) {
        ([number], ..) => Ok(Some(*number)),
        ([_, ..], ..) => Err(Error::refused(format!(
            "other runs took {name} as each of the steps {}",
            first_few(&same, 5)
        ))
        .hint("say which of them happened, with --step-number")),
        ([], Some(likeliest), _) => {
            let (names, number) = (candidate_names(next), likeliest.number);
            Err(Error::refused(format!(
                "at this point other runs took the step {names}, and none took {name}"
            ))
            .hint(format!(
                "correct --step; or, if this run took another path, add --step-number {number}"
            )))
        }
        ([], None, Some(number)) => Ok(Some(number)),
        ([], None, None) => {
            let why = next.note.as_deref().unwrap_or("Its mapping gives no number for the step.");
            Err(Error::refused(format!("it is not known where {name} belongs. {why}"))
                .hint("if no step was in flight, record --outcome not-applied; otherwise add --step-number"))
        }
    }
}

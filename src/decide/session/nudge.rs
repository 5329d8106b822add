//! Tells a looping agent that it loops, since a model often cannot see that from inside.

use crate::decide::run::progress;
use crate::decide::run::summary::NAMED_STEPS;
use crate::decide::run::verdict::judge;
use crate::model::*;

/// The sentence to tell the run's agent, if it loops and has not been told of this loop. New progress ends a loop.
pub fn sentence(facts: &Facts, now: Time, policy: &Policy) -> Option<Note> {
    let session = facts.leased_session().filter(|_| policy.nudge)?;
    let repeats = progress::repeats(facts, policy)?;
    let was_told = session.nudged_after >= Some(progress::new_seq(facts, policy));
    if was_told || judge(facts, now, policy).verdict != Verdict::Looping {
        return None;
    }
    let calls = if repeats.cycle.len() == 1 { "call" } else { "calls" };
    let times = counted(repeats.rounds(), "time");
    Some(Note::new(format!(
        "You have made the same {calls} ({}) {times} with the same result, so unless you are waiting for \
         something to change, try another approach or stop and say what blocks you.",
        first_few(&repeats.cycle, NAMED_STEPS)
    )))
}

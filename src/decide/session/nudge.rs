//! Tells a looping agent that it loops, since a model often cannot see that from inside.

use crate::decide::run::progress;
use crate::decide::run::verdict::judge;
use crate::model::*;

/// How many of a loop's calls are named.
const NAMED_CALLS: usize = 6;
const NAME_CHARACTERS: usize = 60;

/// The sentence to tell the run's agent, if it loops and has not been told of this loop. New progress ends a loop.
pub fn sentence(facts: &Facts, now: Time, policy: &Policy) -> Option<Note> {
    let session = facts.leased_session().filter(|_| policy.nudge)?;
    let Repeats { cycle, count, .. } = progress::repeats(facts, policy)?;
    let was_told = session.nudged_after >= Some(progress::new_seq(facts, policy));
    if was_told || judge(facts, now, policy).verdict != Verdict::Looping {
        return None;
    }
    let names: Vec<_> = cycle.iter().map(|name| excerpt(name, NAME_CHARACTERS)).collect();
    let calls = if names.len() == 1 { "call" } else { "calls" };
    // The first round was no repeat.
    let times = counted(*count as usize / names.len().max(1) + 1, "time");
    Some(Note::new(format!(
        "You have made the same {calls} ({}) {times} with the same result, so unless you are waiting for \
         something to change, try another approach or stop and say what blocks you.",
        first_few(&names, NAMED_CALLS)
    )))
}

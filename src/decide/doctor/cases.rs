//! What checks and questions both look for in a survey.

use crate::decide::fleet::survey::Survey;
use crate::model::*;

pub fn runs_judged(survey: &Survey, verdict: Verdict) -> Cases {
    let runs = survey.runs.iter().filter(|run| run.judgement.verdict == verdict);
    runs.map(|run| &run.facts.row.id).collect()
}

/// The watchdogs that did not stop cleanly: those that tick, and those that have gone silent.
pub fn watchdogs(survey: &Survey) -> (Cases, Cases) {
    let (mut ticking, mut silent) = (Cases::default(), Cases::default());
    for tick in survey.ticks.iter().filter(|tick| tick.stopped_at.is_none()) {
        let age = survey.now.since(tick.last_tick_at);
        let cases = if age > tick.silent_after() { &mut silent } else { &mut ticking };
        cases.add(format_args!("{} (last tick {age} ago)", tick.name));
    }
    (ticking, silent)
}

//! What checks and questions both look for in a survey.

use crate::decide::fleet::survey::Survey;
use crate::decide::fleet::watchdogs::{is_running, is_silent};
use crate::model::*;

pub fn runs_judged(survey: &Survey, verdict: Verdict) -> Cases {
    let runs = survey.runs.iter().filter(|run| run.judgement.verdict == verdict);
    runs.map(|run| &run.facts.row.id).collect()
}

/// The watchdogs that did not stop cleanly: those that tick, and those that have gone silent.
pub fn watchdogs(survey: &Survey) -> (Cases, Cases) {
    let (mut ticking, mut silent) = (Cases::default(), Cases::default());
    for tick in survey.ticks.iter() {
        let age = survey.now.since(tick.last_tick_at);
        let cases = match tick {
            _ if is_silent(tick, survey) => &mut silent,
            _ if is_running(tick, survey.now) => &mut ticking,
            _ => continue,
        };
        cases.add(format_args!("{} (last tick {age} ago)", tick.name));
    }
    (ticking, silent)
}

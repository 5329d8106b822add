//! Lists of runs and watchdogs that both the checks and the questions report.

use crate::decide::fleet::view::{JudgedRun, SourceView};
use crate::decide::fleet::watchdogs::{is_running, is_silent};
use crate::model::*;

/// The ids of the runs that `is_wanted` chooses.
pub fn runs_where(view: &SourceView, is_wanted: impl Fn(&JudgedRun) -> bool) -> FaultCases {
    view.runs.iter().filter(|run| is_wanted(run)).map(|run| &run.facts.row.id).collect()
}

pub fn runs_judged(view: &SourceView, verdict: Verdict) -> FaultCases {
    runs_where(view, |run| run.judgement.verdict == verdict)
}

/// The watchdogs that are running, and those that went silent without stopping cleanly.
pub fn watchdogs(view: &SourceView) -> (FaultCases, FaultCases) {
    let (mut ticking, mut silent) = (FaultCases::default(), FaultCases::default());
    for tick in view.ticks.iter() {
        let age = view.now.since(tick.last_tick_at);
        let cases = match tick {
            _ if is_silent(tick, view) => &mut silent,
            _ if is_running(tick, view.now) => &mut ticking,
            _ => continue,
        };
        cases.add(format_args!("{} (last tick {age} ago)", tick.name));
    }
    (ticking, silent)
}

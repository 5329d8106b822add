//! The finding `work_after_end`: a run has ended, and its worker goes on with it.

use std::cmp::Reverse;

use super::view::{SourceView, WorkAfterEnd};
use crate::model::*;

/// A step that was in flight when the run ended may still be recorded. A second one shows that the work goes on.
pub const FEWEST_STEPS: usize = 2;
/// How many runs the finding names in its message.
const NAMED: usize = 3;

/// Steps up to this time are put down to the end being recorded just before them, or to clock skew.
pub fn grace_ends(run: &FinishedRun) -> Option<Time> {
    Some(run.at? + Time::SKEW)
}

/// What shows that `run` is still being worked on. `steps` are the times of its work after `grace_ends`.
pub fn evidence(run: &FinishedRun, steps: &[Time], view: &SourceView) -> Option<WorkAfterEnd> {
    let (ended_at, policy) = (run.at?, view.policies.get(run.queue.as_ref(), None));
    let down_window = policy.down_window(None);
    let is_recent = |at: &Time, within: Span| *at <= view.latest() && view.now.since(*at) <= within;
    // A worker may go on naming a run that it ended itself, so its heartbeats count only after a cancel.
    let names_it = |beat: &&Beat| {
        run.state == State::Cancelled && beat.state.as_deref() == Some(run.id.as_str())
    };
    let workers = view.beat_summaries.iter().filter_map(|(_, beats)| beats.newest.as_ref());
    let beats = workers.filter(names_it).map(|beat| beat.at).chain(run.heartbeat_at);
    // A worker learns of a cancel from a heartbeat, and may need a few more to stop.
    let beat_at =
        beats.filter(|at| at.since(ended_at) > down_window && is_recent(at, down_window)).max();
    let step_at = steps
        .iter()
        .copied()
        .max()
        .filter(|at| steps.len() >= FEWEST_STEPS && is_recent(at, policy.stall_after));
    let (run_id, state) = (run.id.clone(), run.state);
    Some(WorkAfterEnd {
        run_id,
        state,
        ended_at,
        active_at: step_at.or(beat_at)?,
        has_steps: step_at.is_some(),
    })
}

/// One finding for all such runs of a source, since one cancel may have left many.
pub fn find(view: &SourceView) -> Option<Finding> {
    let mut runs: Vec<_> = view.work_after_end.iter().collect();
    runs.sort_by_key(|run| (Reverse(run.active_at), &run.run_id));
    let WorkAfterEnd { run_id, state, ended_at, active_at, has_steps } = *runs.first()?;
    let (ended, active) = (view.now.since(*ended_at), view.now.since(*active_at));
    let ids: Vec<_> = runs.iter().map(|run| run.run_id.clone()).collect();
    let did = if *has_steps { "made progress" } else { "sent a heartbeat" };
    let others = (ids.len() > 1).then(|| first_few(&ids[1..], NAMED));
    let message = format!(
        "work after end: in {}, {run_id} has been {state} for {ended}, but {did} {active} ago{}; stop the worker, and check what it did",
        view.source.name,
        prefixed("; likewise ", others),
    );
    let numbers = FindingNumbers::WorkAfterEnd {
        count: ids.len(),
        run_ids: ids.iter().take(FindingNumbers::LISTED_RUNS).cloned().collect(),
        ended_age_s: ended.whole_seconds(),
        last_activity_age_s: active.whole_seconds(),
    };
    let next = vec![view.source.about("history", run_id.as_str())];
    Some(
        Finding::new(FindingCode::WorkAfterEnd, message, numbers)
            .in_source(&view.source.name, next),
    )
}

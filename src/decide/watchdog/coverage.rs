//! Whether a pass could tell that a trouble which it does not see is over.

use std::cell::OnceCell;
use std::collections::{BTreeMap, HashMap};

use super::incidents::{FLAP_WINDOW, Resolution};
use crate::decide::fleet::view::{JudgedRun, SourceView};
use crate::model::*;

/// Each run's place in its survey.
type Runs = OnceCell<HashMap<RunId, usize>>;

/// What a pass was able to look at.
pub struct Coverage<'a> {
    views: BTreeMap<&'a SourceName, (&'a SourceView, Runs)>,
    read_status: &'a ReadStatus,
    /// Dead runs are still folded into a mass silence, so its incident stands for them.
    is_silence_remembered: bool,
}

impl<'a> Coverage<'a> {
    pub fn new(
        views: &'a [SourceView],
        read_status: &'a ReadStatus,
        is_silence_remembered: bool,
    ) -> Self {
        let views = views.iter().map(|view| (&view.source.name, (view, OnceCell::new())));
        Self { views: views.collect(), read_status, is_silence_remembered }
    }

    pub fn view(&self, source: &SourceName) -> Option<&'a SourceView> {
        self.views.get(source).map(|(view, _)| *view)
    }

    /// What could not be seen is not over.
    pub fn resolution(&self, key: &IncidentKey) -> Option<Resolution> {
        use crate::model::FindingCode::*;
        let (is_complete, problems) = (self.read_status.is_complete(), self.read_status.problems());
        let cleared_if = |is_cleared: bool| is_cleared.then_some(Resolution::Cleared);
        match key.code {
            Some(ConditionCode::SourceUnreadable) => Some(Resolution::Cleared),
            Some(ConditionCode::Storm | ConditionCode::Fleet(AlertsUndelivered)) => {
                cleared_if(problems.iter().all(|problem| self.view(&problem.source).is_some()))
            }
            Some(ConditionCode::Fleet(MassSilence)) if self.is_silence_remembered => None,
            Some(ConditionCode::Fleet(
                FleetStalled | QueueStarved | PassedOver | Deadlock | MassSilence,
            )) => cleared_if(is_complete),
            _ => match (self.views.get(key.source.as_ref()?), &key.run_id) {
                (None, _) => is_complete.then_some(Resolution::Unwatched),
                // With no beats, or no ledger, a run looks better than it is.
                (Some((view, _)), _) if view.fault.is_some() => None,
                (Some(_), None) => Some(Resolution::Cleared),
                (Some((view, runs)), Some(id)) => {
                    let all =
                        || view.runs.iter().map(|run| run.facts.row.id.clone()).zip(0..).collect();
                    runs.get_or_init(all).get(id).map_or(Some(Resolution::RunEnded), |place| {
                        of_run(&view.runs[*place], key, view.now)
                    })
                }
            },
        }
    }
}

fn of_run(
    JudgedRun { facts, judgement }: &JudgedRun,
    key: &IncidentKey,
    now: Time,
) -> Option<Resolution> {
    // A loop that slows down, or waits a little, has made no progress by that.
    let is_lately =
        |repeats: &Repeats| repeats.newest.at.valid().is_some_and(|at| now.since(at) < FLAP_WINDOW);
    let still_loops = facts
        .log
        .repeats
        .as_ref()
        .is_some_and(|it| it.fills_window && (facts.is_working() || is_lately(it)));
    match judgement.verdict {
        Verdict::Unreadable => None,
        Verdict::Done => Some(Resolution::RunEnded),
        verdict if key.code.is_none() && (verdict.needs_attention() || still_loops) => None,
        _ => Some(Resolution::Cleared),
    }
}

//! Decides whether a condition that a pass did not see is over, or merely could not be checked.

use std::cell::OnceCell;
use std::collections::{BTreeMap, HashMap};

use super::incidents::{FLAP_WINDOW, Resolution};
use crate::decide::fleet::view::{JudgedRun, SourceView};
use crate::model::*;

/// A lazy index from run id to position in a source's runs, with which the watchdog looks up an incident's run.
type Runs = OnceCell<HashMap<RunId, usize>>;

/// The sources that one pass could read. An incident is resolved only if the pass could check its condition.
pub struct Coverage<'a> {
    views: BTreeMap<&'a SourceName, (&'a SourceView, Runs)>,
    read_status: &'a ReadStatus,
    /// Whether a mass silence still covers dead runs, so that its incident must stay open.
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

    /// Why the condition of `key` is absent, or `None` if this pass cannot tell that it is over.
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
                FleetStalled | QueueStarved | PassedOver | Deadlock | MassSilence | RateLimited
                | LoginExpired,
            )) => cleared_if(is_complete),
            _ => match (self.views.get(key.source.as_ref()?), &key.run_id) {
                (None, _) => is_complete.then_some(Resolution::Unwatched),
                // Without its heartbeats or its ledger, a run may look healthier than it is.
                (Some((view, _)), _) if view.fault.is_some() => None,
                (Some(_), None) => Some(Resolution::Cleared),
                (Some((view, runs)), Some(id)) => {
                    let all =
                        || view.runs.iter().map(|run| run.facts.row.id.clone()).zip(0..).collect();
                    runs.get_or_init(all).get(id).map_or(Some(Resolution::RunEnded), |index| {
                        of_run(&view.runs[*index], key, view.now)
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
    // A loop that slows down or pauses briefly has not ended.
    let is_recent =
        |repeats: &Repeats| repeats.newest.at.valid().is_some_and(|at| now.since(at) < FLAP_WINDOW);
    let repeats = facts.log.repeats.as_ref().filter(|repeats| repeats.fills_window);
    let still_loops = repeats.is_some_and(|repeats| facts.is_working() || is_recent(repeats));
    match judgement.verdict {
        Verdict::Unreadable => None,
        Verdict::Done => Some(Resolution::RunEnded),
        verdict if key.code.is_none() && (verdict.needs_attention() || still_loops) => None,
        _ => Some(Resolution::Cleared),
    }
}

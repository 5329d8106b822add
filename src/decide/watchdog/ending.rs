//! Whether a pass could tell that a trouble which it does not see is over.

use std::cell::OnceCell;
use std::collections::{BTreeMap, HashMap};

use super::incidents::{Ending, FLAP_WINDOW};
use crate::decide::fleet::survey::{Judged, Survey};
use crate::model::*;

/// Each run's place in its survey.
type Runs = OnceCell<HashMap<RunId, usize>>;

/// What a pass was able to look at.
pub struct Coverage<'a> {
    surveys: BTreeMap<&'a SourceName, (&'a Survey, Runs)>,
    reading: &'a Reading,
    /// Dead runs are still folded into a mass silence, so its incident stands for them.
    is_silence_remembered: bool,
}

impl<'a> Coverage<'a> {
    pub fn new(surveys: &'a [Survey], reading: &'a Reading, is_silence_remembered: bool) -> Self {
        let surveys = surveys.iter().map(|survey| (&survey.source.name, (survey, OnceCell::new())));
        Self { surveys: surveys.collect(), reading, is_silence_remembered }
    }

    pub fn survey(&self, source: &SourceName) -> Option<&'a Survey> {
        self.surveys.get(source).map(|(survey, _)| *survey)
    }

    pub fn has_problem(&self, source: &SourceName) -> bool {
        !self.reading.is_whole(source)
    }

    /// What could not be seen is not over.
    pub fn ending(&self, trouble: &Trouble) -> Option<Ending> {
        use crate::model::FindingCode::*;
        let (is_complete, problems) = (self.reading.is_complete(), self.reading.problems());
        let well_if = |is_well: bool| is_well.then_some(Ending::Well);
        match trouble.code {
            Some(ConditionCode::SourceUnreadable) => Some(Ending::Well),
            Some(ConditionCode::Storm | ConditionCode::Fleet(AlertsUndelivered)) => {
                well_if(problems.iter().all(|problem| self.survey(&problem.source).is_some()))
            }
            Some(ConditionCode::Fleet(MassSilence)) if self.is_silence_remembered => None,
            Some(ConditionCode::Fleet(
                FleetStalled | QueueStarved | PassedOver | Deadlock | MassSilence,
            )) => well_if(is_complete),
            _ => match (self.surveys.get(trouble.source.as_ref()?), &trouble.run_id) {
                (None, _) => is_complete.then_some(Ending::Unwatched),
                // With no beats, or no ledger, a run looks better than it is.
                (Some((survey, _)), _) if survey.fault.is_some() => None,
                (Some(_), None) => Some(Ending::Well),
                (Some((survey, runs)), Some(id)) => {
                    let all = || {
                        survey.runs.iter().map(|run| run.facts.row.id.clone()).zip(0..).collect()
                    };
                    runs.get_or_init(all).get(id).map_or(Some(Ending::Final), |place| {
                        of_run(&survey.runs[*place], trouble, survey.now)
                    })
                }
            },
        }
    }
}

fn of_run(Judged { facts, judgement }: &Judged, trouble: &Trouble, now: Time) -> Option<Ending> {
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
        Verdict::Done => Some(Ending::Final),
        verdict if trouble.code.is_none() && (verdict.needs_attention() || still_loops) => None,
        _ => Some(Ending::Well),
    }
}

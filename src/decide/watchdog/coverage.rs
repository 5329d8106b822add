//! Which ledger keeps an incident, and whether a pass could tell that it is over.

use std::collections::BTreeSet;

use super::incidents::Seen;
use crate::decide::fleet::survey::{Judged, Survey};
use crate::model::*;

/// The conditions for each ledger, in the ledgers' order; at least one list. The first ledgers are
/// the `tended` sources, and `open` holds the incidents of all of them.
pub fn sort(
    conditions: Vec<Condition>,
    tended: &[&SourceName],
    open: &[Vec<Incident>],
    scope: &str,
) -> Vec<Vec<Seen>> {
    let subjects = |open: &Vec<Incident>| -> BTreeSet<_> {
        open.iter().filter(|incident| incident.scope.is_some()).map(Incident::subject).collect()
    };
    let open: Vec<_> = open.iter().map(subjects).collect();
    let mut sorted = vec![Vec::new(); open.len().max(1)];
    for condition in conditions {
        let own = tended.iter().position(|name| Some(*name) == condition.source.as_ref());
        match own.filter(|_| condition.code != ConditionCode::SourceUnreadable) {
            Some(place) => sorted[place].push((condition, None)),
            None => {
                // It stays where it was opened, though another ledger has since come first.
                let subject = subject(&condition, Some(scope));
                let place = open.iter().position(|subjects| subjects.contains(&subject));
                sorted[place.unwrap_or(0)].push((condition, Some(scope.to_owned())));
            }
        }
    }
    sorted
}

/// What a pass was able to look at.
pub struct Coverage<'a> {
    pub scope: &'a str,
    pub surveys: &'a [Survey],
    pub is_complete: bool,
    /// Dead runs are still folded into a mass silence, so its incident stands for them.
    pub is_silence_remembered: bool,
}

impl Coverage<'_> {
    /// What could not be seen is not over.
    pub fn was_looked_at(&self, incident: &Incident, ledger: &SourceName) -> bool {
        use crate::model::FindingCode::*;
        let survey = self.survey(incident, ledger);
        match incident.condition.code {
            _ if incident.scope.as_ref().is_some_and(|scope| scope != self.scope) => false,
            ConditionCode::SourceUnreadable => true,
            ConditionCode::Fleet(MassSilence) if self.is_silence_remembered => false,
            ConditionCode::Fleet(
                FleetStalled | QueueStarved | PassedOver | Deadlock | MassSilence,
            ) => self.is_complete,
            ConditionCode::Fleet(RunsFailing | QueueSilent | Orphaned) => survey.is_some(),
            ConditionCode::Fleet(EffectConflict | WatchdogSilent) | ConditionCode::Run(_) => survey
                .is_some_and(|survey| {
                    run(survey, incident)
                        .is_none_or(|run| run.judgement.verdict != Verdict::Unreadable)
                }),
        }
    }

    /// The run as this pass saw it, if a new token would put the incident out of date: another
    /// watchdog may have recovered the run since, and said so.
    pub fn rests_on(&self, incident: &Incident, ledger: &SourceName) -> Option<&Facts> {
        let seen =
            run(self.survey(incident, ledger).filter(|_| incident.scope.is_none())?, incident)?;
        // A new token is all that a churning run ever has.
        (seen.judgement.verdict != Verdict::Churning).then_some(&seen.facts)
    }

    fn survey(&self, incident: &Incident, ledger: &SourceName) -> Option<&Survey> {
        let source =
            if incident.scope.is_none() { ledger } else { incident.condition.source.as_ref()? };
        self.surveys.iter().find(|survey| survey.source.name == *source)
    }
}

fn run<'a>(survey: &'a Survey, incident: &Incident) -> Option<&'a Judged> {
    survey.runs.iter().find(|run| Some(&run.facts.row.id) == incident.condition.run_id.as_ref())
}

//! Collects the evidence on whether an outage affected one run, and what became of that run.

use super::story::reacts_to_problem;
use crate::model::*;

/// The problems and outcomes that were seen for one run, while an outage report is being built.
#[derive(Default)]
pub struct RunEvidence {
    /// Each problem: when it began, when it was last seen, and its name.
    pub problems: Vec<(Time, Time, String)>,
    /// Errors and releases, in the same form. A healthy run may have one, so only two or more count.
    pub errors: Vec<(Time, Time, String)>,
    pub reasons: Vec<(Time, String)>,
    pub outcomes: Vec<RunOutcome>,
    pub successor: Option<RunId>,
    /// What became of the successor, unless it was affected too.
    pub retry_outcome: Option<RunOutcome>,
    /// When the run itself was last started again after it had failed, as an engine's is.
    pub restarted_at: Option<Time>,
    /// `Some` if the run is still live, with the time of its last new progress.
    pub live_progress_at: Option<Option<Time>>,
    pub worker: Option<WorkerId>,
    pub tool: Option<Tool>,
    pub label: Option<Label>,
    pub queue: Option<Queue>,
}

impl RunEvidence {
    pub fn add_failure(&mut self, at: Time, reason: Option<String>) {
        self.problems.push((at, at, "failed".to_owned()));
        self.outcomes.push(RunOutcome::Failed(at));
        self.reasons.extend(reason.map(|reason| (at, reason)));
    }

    pub fn add_error(&mut self, at: Time, what: &str, reason: Option<String>) {
        self.errors.push((at, at, what.to_owned()));
        self.reasons.extend(reason.map(|reason| (at, reason)));
    }

    pub fn add_audit_row(&mut self, act: &AuditRow, at: Time) {
        let json = act.evidence.as_ref().map(Detail::value).unwrap_or_default();
        let count = self.problems.len() + self.errors.len();
        if reacts_to_problem(act) {
            let verdict = json["verdict"].as_str();
            let age_key =
                if verdict == Some("dead") { "heartbeat_age_s" } else { "progress_age_s" };
            let began_at = at - act.age_in_evidence(age_key).unwrap_or_default();
            let what = verdict.filter(|verdict| *verdict != "ok").unwrap_or("interrupted");
            self.problems.push((began_at, at, what.to_owned()));
            self.tool = json["current_tool"].as_str().map(Tool::new).or(self.tool.take());
        }
        match (act.known(), act.after.state.valid().filter(|_| act.before.state != act.after.state))
        {
            (Some(Action::Retry), Some(_)) => self.restarted_at = self.restarted_at.max(Some(at)),
            (Some(Action::Retry), None) => {
                self.outcomes.push(RunOutcome::Retried(at));
                self.successor = json["successor"].as_str().map(RunId::new);
            }
            (Some(Action::Release), Some(State::Queued)) => {
                self.add_error(at, "given back", act.reason.as_ref().map(ToString::to_string))
            }
            (_, Some(State::Failed)) => self.add_failure(at, None),
            (_, Some(State::Cancelled)) => self.outcomes.push(RunOutcome::Cancelled(at)),
            (_, Some(State::Succeeded)) => self.outcomes.push(RunOutcome::Recovered(at)),
            _ => {}
        }
        if self.problems.len() + self.errors.len() > count {
            self.worker = act.worker.clone().or(self.worker.take());
        }
    }

    pub fn add_state_event(&mut self, change: &StateEvent, at: Time) {
        let (before, count) =
            (change.before.state.valid(), self.problems.len() + self.errors.len());
        match change.kind {
            ChangeKind::Failed => self.add_failure(at, change.reason.clone()),
            ChangeKind::Cancelled => self.outcomes.push(RunOutcome::Cancelled(at)),
            ChangeKind::Succeeded => self.outcomes.push(RunOutcome::Recovered(at)),
            ChangeKind::Queued if before.is_some_and(State::is_working) => {
                self.add_error(at, "given back", change.reason.clone())
            }
            _ if before == Some(State::Failed) => {
                self.restarted_at = self.restarted_at.max(Some(at))
            }
            _ => {}
        }
        if self.problems.len() + self.errors.len() > count {
            self.worker = change.worker.clone().or(self.worker.take());
        }
    }

    pub fn is_affected(&self) -> bool {
        !self.problems.is_empty() || self.errors.len() > 1
    }

    pub fn into_affected_run(
        mut self,
        source: SourceName,
        run_id: RunId,
        reason: Option<String>,
    ) -> Option<AffectedRun> {
        if self.is_affected() {
            self.problems.append(&mut self.errors);
        }
        self.problems.sort();
        let (began_at, last_at) =
            (self.problems.first()?.0, self.problems.iter().map(|(_, seen, _)| *seen).max());
        let last_began = self.problems.last()?.0;
        // The lowest rank is the most informative outcome. Of two with the same rank, the earlier wins.
        let rank = |outcome: &RunOutcome| match outcome {
            RunOutcome::Still(_) => Some(0),
            RunOutcome::Retried(_) => Some(1),
            _ if self.live_progress_at.is_some_and(|new_at| new_at <= Some(last_began)) => None,
            RunOutcome::Failed(at) if Some(*at) >= last_at && Some(*at) > self.restarted_at => {
                Some(2)
            }
            RunOutcome::Recovered(at) | RunOutcome::Cancelled(at) if Some(*at) >= last_at => {
                Some(3)
            }
            RunOutcome::Cleared(at) if Some(*at) >= last_at => Some(4),
            _ => None,
        };
        let ranked = self.outcomes.iter().filter_map(|outcome| Some((rank(outcome)?, *outcome)));
        let outcome = match ranked.min_by_key(|(rank, outcome)| (*rank, outcome.at())) {
            Some((_, outcome @ RunOutcome::Retried(_))) => self.retry_outcome.unwrap_or(outcome),
            Some((_, outcome)) => outcome,
            None => RunOutcome::NoWorkSince,
        };
        let mut what = Vec::new();
        for (.., name) in self.problems {
            what.extend((!what.contains(&name)).then_some(name));
        }
        let Self { label, queue, worker, tool, .. } = self;
        Some(AffectedRun {
            source,
            run_id,
            label,
            queue,
            worker,
            tool,
            began_at,
            what,
            reason,
            fate: outcome,
        })
    }
}

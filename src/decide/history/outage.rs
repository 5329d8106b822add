//! Builds the report of `history --report`: which runs were affected, why, who did what, and how it ended.

use std::collections::{BTreeMap, BTreeSet};

use super::run_evidence::RunEvidence;
use crate::decide::run::last_failure::last_failure;
use crate::decide::run::log;
use crate::decide::run::reason::normalized;
use crate::model::*;

/// The actor, action and reason by which an outage report groups audit rows.
type ActionKey = (Option<Actor>, String, Option<Note>);
/// A getter for an affected run's worker, tool or queue, with which `history --report` finds what the runs share.
type Attribute = fn(&AffectedRun) -> Option<&str>;

/// Collects events, runs and incidents in any order, and builds the outage report of `history --report` from them.
#[derive(Default)]
pub struct OutageBuilder {
    runs: BTreeMap<(SourceName, RunId), RunEvidence>,
    responses: BTreeMap<ActionKey, Vec<(Time, RunId)>>,
    findings: Vec<PastFinding>,
    policy_changes: Vec<OutageAction>,
    first_page_at: Option<Time>,
}

impl OutageBuilder {
    fn evidence(&mut self, source: &SourceName, id: &RunId) -> &mut RunEvidence {
        self.runs.entry((source.clone(), id.clone())).or_default()
    }

    pub fn has(&self, source: &SourceName, id: &RunId) -> bool {
        self.runs.contains_key(&(source.clone(), id.clone()))
    }

    pub fn add_entry(&mut self, entry: &TimelineEntry, policy: &Policy) {
        let Some(at) = entry.at else { return };
        if let Some(act) = entry.act().filter(|act| act.is_decision()) {
            // The watchdog's reason is each run's own verdict, so it would keep its actions from being grouped.
            let reason =
                act.reason.clone().filter(|_| !act.actor.as_ref().is_some_and(Actor::is_watchdog));
            let key = (act.actor.clone(), act.action.clone(), reason);
            self.responses.entry(key).or_default().push((at, entry.run_id.clone()));
        }
        let evidence = self.evidence(&entry.source, &entry.run_id);
        if let Some(act) = entry.act() {
            return evidence.add_audit_row(act, at);
        }
        if let EntryBody::State(change) = &entry.what {
            return evidence.add_state_event(change, at);
        }
        let Some(event) = entry.event() else { return };
        match (last_failure(&event).map(|failure| failure.reason), &event.kind) {
            (reason, Kind::RunFailed) => evidence.add_failure(at, reason),
            (Some(reason), kind) => evidence.add_error(at, &kind.to_string(), Some(reason)),
            (None, kind) if log::class(kind, policy) == EventClass::Work => {
                evidence.outcomes.push(RunOutcome::Recovered(at))
            }
            (None, _) => {}
        }
    }

    /// Adds a run's status at `now`.
    pub fn add_run(&mut self, run: &RunReport, window: Window, now: Time) {
        let quiet_since =
            run.progress_age_s.map(|age| now - age).filter(|_| run.verdict != Verdict::OverBudget);
        let died_at = run.heartbeat_at.filter(|_| run.verdict == Verdict::Dead);
        let began_at = died_at.or(quiet_since).unwrap_or(now);
        let evidence = self.evidence(&run.source, &run.run_id);
        (evidence.label, evidence.queue) = (run.label.clone(), run.queue.clone());
        let new_at = run.last_new.as_ref().and_then(|new| new.at);
        evidence.live_progress_at = (!run.state.is_final()).then_some(new_at);
        let reason = run.failure.clone().or(run.last_error.clone()).or(run.given_back.clone());
        if run.verdict.needs_attention() && window.until.is_none_or(|until| began_at <= until) {
            evidence.problems.push((began_at, now, run.verdict.to_string()));
            evidence.outcomes.push(RunOutcome::Still(run.verdict));
            evidence.reasons.extend(reason.map(|reason| (began_at, reason)));
            evidence.worker = run.lease_owner.clone().or(evidence.worker.take());
            evidence.tool = run.current_tool.clone();
        } else if let Some(at) = run.ended_at
            && run.state.valid() == Some(State::Failed)
            && window.holds(Some(at)) == Some(true)
        {
            evidence.add_failure(at, reason);
        }
    }

    pub fn add_incident(
        &mut self,
        incident: Incident,
        source: Option<&SourceName>,
        window: Window,
    ) {
        let is_before = incident.clear_since.is_some() && incident.clear_since < window.since;
        let is_after = window.until.is_some_and(|until| incident.opened_at > until);
        if incident.is_new || is_before || is_after {
            return;
        }
        let (condition, at) = (&incident.condition, incident.opened_at);
        self.first_page_at = Some(self.first_page_at.map_or(at, |first| first.min(at)));
        match (condition.code, source.zip(condition.run_id.as_ref())) {
            (ConditionCode::Run(verdict), Some((source, id))) => {
                let evidence = self.evidence(source, id);
                // A looping run's repeats must not count as recovery, so its problem lasts until it clears.
                let seen =
                    incident.clear_since.filter(|_| verdict == Verdict::Looping).unwrap_or(at);
                evidence.problems.push((at, seen, verdict.to_string()));
                evidence.outcomes.extend(incident.clear_since.map(RunOutcome::Cleared));
                evidence.label = evidence.label.take().or(condition.label.clone());
            }
            (ConditionCode::Storm, _) => {}
            (code, _) => self.findings.push(PastFinding {
                code,
                message: incident.condition.message,
                opened_at: at,
                ended_at: incident.clear_since.filter(|_| incident.is_resolved),
            }),
        }
    }

    pub fn add_policy_changes(&mut self, changes: Vec<OutageAction>, window: Window) {
        self.policy_changes
            .extend(changes.into_iter().filter(|it| window.holds(Some(it.first_at)) == Some(true)));
    }

    /// Records what became of each retry, since a retried run has not recovered until its retry does work.
    fn follow_retries(&mut self) {
        let retried = self.runs.iter().filter_map(|(key @ (source, _), evidence)| {
            let successor = self.runs.get(&(source.clone(), evidence.successor.clone()?))?;
            let end = match successor.outcomes.iter().min_by_key(|fate| fate.at()) {
                _ if successor.is_affected() => return None,
                Some(RunOutcome::Recovered(at)) => RunOutcome::RetryRecovered(*at),
                Some(other) => *other,
                None => RunOutcome::RetryWaits,
            };
            Some((key.clone(), end))
        });
        for (key, end) in retried.collect::<Vec<_>>() {
            self.runs.entry(key).or_default().retry_outcome = Some(end);
        }
    }

    pub fn finish(mut self) -> FleetOutage {
        self.follow_retries();
        let mut reasons: BTreeMap<String, Vec<(Time, Time, String)>> = BTreeMap::new();
        let mut hits = Vec::new();
        for ((source, id), mut evidence) in self.runs {
            evidence.reasons.sort();
            let own = std::mem::take(&mut evidence.reasons);
            let last_reason = own.last().map(|(_, reason)| reason.clone());
            let Some(hit) = evidence.into_affected_run(source, id, last_reason) else { continue };
            let mut by_message = BTreeMap::new();
            for (at, reason) in own {
                by_message.entry(normalized(&reason, &hit.run_id)).or_insert((at, at, reason)).1 =
                    at;
            }
            for (message, times) in by_message {
                reasons.entry(message).or_default().push(times);
            }
            hits.push(hit);
        }
        hits.sort_by_key(|hit| hit.began_at);
        let is_shared = |count: usize| count >= 2 && count * 2 >= hits.len();
        let commonest = reasons.into_values().max_by_key(Vec::len);
        let cause = commonest.filter(|runs| is_shared(runs.len())).and_then(|runs| {
            let (first_at, _, reason) = runs.iter().min()?.clone();
            let last_at = runs.iter().map(|(_, last, _)| *last).max()?;
            Some(SharedCause { reason, runs: runs.len(), first_at, last_at })
        });
        let attributes: [(_, Attribute); 3] = [
            ("worker", |hit| hit.worker.as_ref().map(WorkerId::as_str)),
            ("tool", |hit| hit.tool.as_ref().map(Tool::as_str)),
            ("queue", |hit| hit.queue.as_ref().map(Queue::as_str)),
        ];
        let common = attributes.into_iter().filter_map(|(what, read)| {
            let counts = occurrences(hits.iter().filter_map(read));
            let (name, count) = counts.into_iter().max_by_key(|(_, count)| *count)?;
            is_shared(count).then(|| SharedAttribute { what, name: name.to_owned(), runs: count })
        });
        let common = common.collect();
        let responses =
            self.responses.into_iter().filter_map(|((actor, action, reason), mut acts)| {
                acts.sort();
                let (first_at, last_at) = (acts.first()?.0, acts.last()?.0);
                let runs: BTreeSet<_> = acts.into_iter().map(|(_, id)| id).collect();
                let runs = runs.into_iter().collect();
                Some(OutageAction { actor, action, reason, first_at, last_at, runs })
            });
        let mut responses: Vec<_> = self.policy_changes.into_iter().chain(responses).collect();
        responses.sort_by_key(|response| response.first_at);
        self.findings.sort_by_key(|incident| incident.opened_at);
        let starts =
            hits.iter().map(|hit| hit.began_at).chain(self.findings.iter().map(|it| it.opened_at));
        let ends =
            hits.iter().map(|hit| hit.fate.at()).chain(self.findings.iter().map(|it| it.ended_at));
        FleetOutage {
            began_at: starts.min(),
            ended_at: ends.collect::<Option<Vec<_>>>().into_iter().flatten().max(),
            hits,
            cause,
            common,
            findings: self.findings,
            first_page_at: self.first_page_at,
            responses,
        }
    }
}

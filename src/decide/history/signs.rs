//! Collects the evidence on whether an outage affected one run, and what became of that run.

use super::story::answers_trouble;
use crate::model::*;

/// The problems and outcomes that were seen for one run, while an outage report is being built.
#[derive(Default)]
pub struct Signs {
    /// Each problem: when it began, when it was last seen, and its name.
    pub troubles: Vec<(Time, Time, String)>,
    /// Errors and releases, in the same form. A healthy run may have one, so only two or more count.
    pub setbacks: Vec<(Time, Time, String)>,
    pub reasons: Vec<(Time, String)>,
    pub fates: Vec<Fate>,
    pub successor: Option<RunId>,
    /// What became of the successor, unless it was affected too.
    pub retry_ended: Option<Fate>,
    /// `Some` if the run is still live, with the time of its last new progress.
    pub live_with: Option<Option<Time>>,
    pub worker: Option<WorkerId>,
    pub tool: Option<Tool>,
    pub label: Option<Label>,
    pub queue: Option<Queue>,
}

impl Signs {
    pub fn fail(&mut self, at: Time, reason: Option<String>) {
        self.troubles.push((at, at, "failed".to_owned()));
        self.fates.push(Fate::Failed(at));
        self.reasons.extend(reason.map(|reason| (at, reason)));
    }

    pub fn set_back(&mut self, at: Time, what: &str, reason: Option<String>) {
        self.setbacks.push((at, at, what.to_owned()));
        self.reasons.extend(reason.map(|reason| (at, reason)));
    }

    pub fn add_act(&mut self, act: &AuditRow, at: Time) {
        let evidence = act.evidence.as_ref().map(Detail::value).unwrap_or_default();
        let count = self.troubles.len() + self.setbacks.len();
        if answers_trouble(act) {
            let verdict = evidence["verdict"].as_str();
            let age_key =
                if verdict == Some("dead") { "heartbeat_age_s" } else { "progress_age_s" };
            let began_at =
                evidence[age_key].as_f64().map_or(at, |age| at - Span::from_seconds(age));
            let what = verdict.filter(|verdict| *verdict != "ok").unwrap_or("interrupted");
            self.troubles.push((began_at, at, what.to_owned()));
            self.tool = evidence["current_tool"].as_str().map(Tool::new).or(self.tool.take());
        }
        match (act.known(), act.after.state.valid().filter(|_| act.before.state != act.after.state))
        {
            (Some(Action::Retry), _) => {
                self.fates.push(Fate::Retried(at));
                self.successor = evidence["successor"].as_str().map(RunId::new);
            }
            (Some(Action::Release), Some(State::Queued)) => {
                self.set_back(at, "given back", act.reason.as_ref().map(ToString::to_string))
            }
            (_, Some(State::Failed)) => self.fail(at, None),
            (_, Some(State::Cancelled)) => self.fates.push(Fate::Cancelled(at)),
            (_, Some(State::Succeeded)) => self.fates.push(Fate::Recovered(at)),
            _ => {}
        }
        if self.troubles.len() + self.setbacks.len() > count {
            self.worker = act.worker.clone().or(self.worker.take());
        }
    }

    pub fn is_hit(&self) -> bool {
        !self.troubles.is_empty() || self.setbacks.len() > 1
    }

    pub fn hit(mut self, source: SourceName, run_id: RunId, reason: Option<String>) -> Option<Hit> {
        if self.is_hit() {
            self.troubles.append(&mut self.setbacks);
        }
        self.troubles.sort();
        let (began_at, last_at) =
            (self.troubles.first()?.0, self.troubles.iter().map(|(_, seen, _)| *seen).max());
        let last_began = self.troubles.last()?.0;
        // The lowest rank is the most informative outcome. Of two with the same rank, the earlier wins.
        let rank = |fate: &Fate| match fate {
            Fate::Still(_) => Some(0),
            Fate::Retried(_) => Some(1),
            _ if self.live_with.is_some_and(|new_at| new_at <= Some(last_began)) => None,
            Fate::Failed(at) if Some(*at) >= last_at => Some(2),
            Fate::Recovered(at) | Fate::Cancelled(at) if Some(*at) >= last_at => Some(3),
            Fate::Cleared(at) if Some(*at) >= last_at => Some(4),
            _ => None,
        };
        let ranked = self.fates.iter().filter_map(|fate| Some((rank(fate)?, *fate)));
        let fate = match ranked.min_by_key(|(rank, fate)| (*rank, fate.at())) {
            Some((_, fate @ Fate::Retried(_))) => self.retry_ended.unwrap_or(fate),
            Some((_, fate)) => fate,
            None => Fate::NoWorkSince,
        };
        let mut what = Vec::new();
        for (.., name) in self.troubles {
            what.extend((!what.contains(&name)).then_some(name));
        }
        let Self { label, queue, worker, tool, .. } = self;
        Some(Hit { source, run_id, label, queue, worker, tool, began_at, what, reason, fate })
    }
}

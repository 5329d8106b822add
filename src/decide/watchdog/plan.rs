//! One bounded step for each run that the watchdog sees.

use super::{backoff, observe};
use crate::decide::fleet::survey::{Judged, Survey};
use crate::decide::run::progress;
use crate::decide::run::summary::summary;
use crate::decide::run::verdict::stall_mark;
use crate::model::{
    Actor, Census, EFFECT_NOTES, Effect, EffectKey, Facts, Fingerprint, Liveness, Note,
    Observation, Observations, Policy, Process, Remark, Span, Time, Verdict, WatchdogAct,
};

const ACTOR_PREFIX: &str = "watchdog@";

pub fn actor(name: &str) -> Actor {
    Actor::new(format!("{ACTOR_PREFIX}{name}"))
}

#[derive(Clone, Debug)]
pub enum Task {
    Note(Remark, String),
    ProbeWorker,
    Repoll,
    ProbeEffect(Option<EffectKey>),
    Write(WatchdogAct),
}

/// One database as one pass sees it.
pub struct PlanInput<'a> {
    pub survey: &'a Survey,
    pub observations: &'a Observations,
    pub census: Option<&'a Census>,
    pub watching_since: Time,
    pub interval: Span,
    pub can_repoll: bool,
    pub can_probe_effects: bool,
}

/// `taken` counts the leases that this pass has taken so far, in all databases.
pub fn step(view: &PlanInput, run: &Judged, taken: u32) -> Option<Task> {
    let policy = view.survey.policies.of(&run.facts.row);
    let observation = view.observations.runs.get(&run.facts.row.id);
    let case = Case { view, run, policy: &policy, observation, now: view.survey.now, taken };
    case.step().filter(|step| !matches!(step, Task::Note(remark, _) if observation.is_none_or(|seen| seen.remark == Some(*remark))))
}

struct Case<'a> {
    view: &'a PlanInput<'a>,
    run: &'a Judged,
    policy: &'a Policy,
    observation: Option<&'a Observation>,
    now: Time,
    taken: u32,
}

impl Case<'_> {
    fn step(&self) -> Option<Task> {
        let (facts, verdict) = (&self.run.facts, self.run.judgement.verdict);
        if self.run.judgement.unreadable.is_some() || facts.fence().is_none() {
            return None;
        }
        if disagrees(facts) {
            let is_troubled = verdict.needs_attention() || self.stalled_since().is_some();
            return is_troubled.then(|| {
                self.note(
                    Remark::Disagreement,
                    "its row and log disagree, so it is left to a person",
                )
            });
        }
        match verdict {
            Verdict::NeedsReconcile => self.unknown(),
            Verdict::Dead => Some(self.dead()),
            Verdict::Looping if repeats_explicitly(facts) => {
                let why = format!(
                    "its last {} events repeat their own fingerprints",
                    self.policy.loop_window
                );
                Some(self.park(why, self.view.watching_since))
            }
            Verdict::Stalled | Verdict::Looping | Verdict::Churning | Verdict::Ok => {
                self.working().or_else(|| self.quiet())
            }
            Verdict::Waiting | Verdict::Overdue => self.quiet(),
            Verdict::Done | Verdict::Unreadable | Verdict::Parked | Verdict::Queued => None,
        }
    }

    fn stalled_since(&self) -> Option<Time> {
        observe::stalled_since(self.run, self.view.survey, self.view.census)
    }

    fn note(&self, remark: Remark, why: &str) -> Task {
        Task::Note(
            remark,
            format!(
                "{}; {why}",
                summary(&self.run.facts, &self.run.judgement, self.now, self.policy)
            ),
        )
    }

    fn dead(&self) -> Task {
        let still_since = self.observation.map_or(self.now, |seen| seen.since);
        if self
            .view
            .observations
            .silence
            .as_ref()
            .is_some_and(|silence| self.now.since(silence.since) < self.policy.silence_hold)
        {
            let hold = self.policy.silence_hold.exact();
            return self.note(
                Remark::MassSilence,
                &format!("many went quiet at once, so recovery is held for up to {hold}"),
            );
        }
        let recoveries = self.run.facts.tally.recoveries;
        if recoveries >= self.policy.max_recoveries {
            return self.park(
                format!("its owner died again after {recoveries} recoveries with no new boundary"),
                still_since,
            );
        }
        self.take(WatchdogAct::Recover, self.policy.watch_revoke, still_since)
    }

    fn park(&self, why: String, seen_since: Time) -> Task {
        let act = WatchdogAct::Park { verdict: self.run.judgement.verdict, why: Note::new(why) };
        self.take(act, self.policy.watch_park, seen_since)
    }

    /// Every way of taking a lease passes the same three checks.
    fn take(&self, act: WatchdogAct, is_allowed: bool, seen_since: Time) -> Task {
        let window = self.run.judgement.signal.down_window(self.policy);
        if !is_allowed {
            self.note(Remark::SwitchedOff, "the policy has switched off what the watchdog would do")
        } else if self.now.since(seen_since) < window {
            self.note(
                Remark::Grace,
                &format!(
                    "its lease is taken once this watchdog has seen that for {}",
                    window.exact()
                ),
            )
        } else if self.taken >= self.view.survey.policies.base().recoveries_per_pass {
            self.note(Remark::Capped, "this pass has taken all the leases that it may")
        } else {
            Task::Write(act)
        }
    }

    fn working(&self) -> Option<Task> {
        let facts = &self.run.facts;
        let mark = stall_mark(facts);
        if facts.record.stall.is_some()
            && (mark.is_none() || self.run.judgement.is_inside_deadline(self.now))
        {
            return Some(Task::Write(WatchdogAct::ClearStalled));
        }
        let still_since = self.stalled_since()?;
        let is_round_over =
            mark.is_none_or(|mark| self.now.since(mark.round_at) >= self.policy.stall_after);
        let rounds = mark.map_or(0, |mark| mark.rounds);
        if is_round_over && rounds >= self.policy.retry_budget {
            let (seq, length) = (progress::counted_seq(facts), self.policy.stall_after.exact());
            return Some(self.park(
                format!("still at sequence {seq} after {rounds} rounds of {length}"),
                self.view.watching_since,
            ));
        }
        if is_round_over && self.policy.watch_mark {
            return Some(Task::Write(WatchdogAct::MarkStalled { still_since }));
        }
        self.repoll()
    }

    fn repoll(&self) -> Option<Task> {
        let seen = self.observation?;
        let is_due = seen
            .repolled_at
            .is_none_or(|at| self.now.since(at) >= backoff(self.view.interval, seen.repolls));
        (is_due && self.view.can_repoll && self.policy.watch_repoll).then_some(Task::Repoll)
    }

    fn quiet(&self) -> Option<Task> {
        match self.run.judgement.signal.liveness {
            Liveness::Late => Some(self.note(Remark::Late, "it has missed one beat")),
            Liveness::Suspect if self.policy.watch_probe && !self.observation?.is_probed => {
                Some(Task::ProbeWorker)
            }
            Liveness::Alive | Liveness::Suspect | Liveness::Down | Liveness::Unknown => None,
        }
    }

    fn unknown(&self) -> Option<Task> {
        let is_due = |effect: &&Effect| {
            let mut tried = probes(effect);
            let earlier = (tried.clone().count() as u32).saturating_sub(1);
            tried.next_back().is_none_or(|at| {
                self.now.since(at) >= backoff(self.policy.recovery_backoff, earlier)
            })
        };
        let effect =
            probeable(&self.run.facts, self.policy, self.view.can_probe_effects).find(is_due)?;
        Some(Task::ProbeEffect(effect.key.clone()))
    }
}

/// When any watchdog probed the effect's current call.
fn probes(effect: &Effect) -> impl DoubleEndedIterator<Item = Time> + Clone {
    let own = effect.attempts.iter().filter(|attempt| {
        attempt.token == effect.token && attempt.actor.as_str().starts_with(ACTOR_PREFIX)
    });
    own.map(|attempt| attempt.at)
}

/// The unknown effects that the watchdog may still probe.
pub fn probeable<'a>(
    facts: &'a Facts,
    policy: &Policy,
    can_probe: bool,
) -> impl Iterator<Item = &'a Effect> {
    let most = if can_probe && policy.watch_reconcile { policy.max_probes as usize } else { 0 };
    // An effect keeps only so many attempts, so no more than that could be counted.
    let most = most.min(EFFECT_NOTES);
    facts.open_effects().filter(move |effect| {
        !effect.conflict && !facts.is_in_flight(effect) && probes(effect).count() < most
    })
}

pub fn disagrees(facts: &Facts) -> bool {
    facts.keeps.log && (facts.log.has_gap || facts.log.head.unwrap_or_default() != facts.seq())
}

/// Equal details may be honest work, such as polling; a worker's own fingerprints say it is not.
pub fn repeats_explicitly(facts: &Facts) -> bool {
    facts.log.recent.iter().all(|trace| matches!(trace.fingerprint, Fingerprint::Explicit(_)))
}

/// The processes that still run under a lease that was taken from them. One that gave its lease
/// up may be a worker that has gone on to other things.
pub fn strays(facts: &Facts) -> impl Iterator<Item = &Process> {
    let revoked = facts.record.ended.iter().filter(|ended| ended.revoked).map(|ended| &ended.owner);
    let superseded =
        facts.record.lease.iter().filter(|lease| lease.token != facts.token() && facts.is_leased());
    let holders = revoked.chain(superseded.map(|lease| &lease.owner));
    holders.flat_map(|owner| owner.processes()).filter(|process| process.status.is_present())
}

#[cfg(test)]
mod tests;

//! Chooses at most one task for each run in each pass.

use std::collections::BTreeSet;

use super::{backoff, observe};
use crate::decide::fleet::view::{JudgedRun, SourceView};
use crate::decide::run::summary::summary;
use crate::decide::run::verdict::stall_mark;
use crate::decide::run::{proof, session};
use crate::model::*;

/// One step that the watchdog takes for one run during a pass.
#[derive(Clone, Debug)]
pub enum Task {
    /// Log why it does not act.
    Note(SkipReason, String),
    ProbeWorker,
    Repoll,
    ProbeEffect(Option<EffectKey>),
    Write(WatchdogAct),
}

/// What the watchdog does next about one run, and whether the run needs a person.
#[derive(Clone, Debug)]
pub enum Plan {
    Act(Task),
    /// Nothing is wrong, or no action is due yet. The task, if any, logs why.
    Wait(Option<Task>),
    /// The watchdog cannot recover the run, though it may still have a task for it.
    NeedsPerson(Option<Task>),
}

impl Plan {
    pub fn into_task(self) -> Option<Task> {
        match self {
            Self::Act(task) => Some(task),
            Self::Wait(task) | Self::NeedsPerson(task) => task,
        }
    }

    fn needs_person_if(self, is_needed: bool) -> Self {
        if is_needed { Self::NeedsPerson(self.into_task()) } else { self }
    }
}

/// What the watchdog needs to plan tasks for one source's runs.
pub struct PlanInput<'a> {
    pub view: &'a SourceView,
    pub observations: &'a Observations,
    pub sample: Option<&'a ProgressSample>,
    /// The runs whose incident someone has acknowledged.
    pub acknowledged: &'a BTreeSet<RunId>,
    pub watching_since: Time,
    pub interval: Span,
    pub can_repoll: bool,
    pub can_probe_effects: bool,
}

/// `taken` counts the leases that this pass has taken so far, in all databases.
pub fn plan(input: &PlanInput, run: &JudgedRun, taken: u32) -> Plan {
    let policy = input.view.policies.of(&run.facts.row);
    let observation = input.observations.runs.get(&run.facts.row.id);
    let planner =
        RunPlanner { input, run, policy: &policy, observation, now: input.view.now, taken };
    planner.plan().needs_person_if(observation.is_some_and(|seen| seen.is_refused))
}

/// Whether `action` counts against `recoveries_per_pass`.
pub fn takes_lease(action: WatchdogAction) -> bool {
    matches!(action, WatchdogAction::Recover | WatchdogAction::Park)
}

/// Works out the watchdog's next step for one run, such as a probe or a recovery, or that it needs a person.
struct RunPlanner<'a> {
    input: &'a PlanInput<'a>,
    run: &'a JudgedRun,
    policy: &'a Policy,
    observation: Option<&'a Observation>,
    now: Time,
    taken: u32,
}

impl RunPlanner<'_> {
    fn plan(&self) -> Plan {
        let (facts, verdict) = (&self.run.facts, self.run.judgement.verdict);
        // The watchdog never writes to an engine, so it can only probe and page.
        if facts.engine.is_some() && self.run.judgement.unreadable.is_none() {
            let plan = match verdict {
                Verdict::NeedsReconcile => self.unknown(),
                _ if self.stalled_since().is_some() => self.repoll(),
                _ => self.quiet(),
            };
            return plan.needs_person_if(verdict.needs_attention());
        }
        let can_write = self.input.view.capabilities.can_write() && facts.fence().is_some();
        // A write would be judged on the stored facts, which lack such an event.
        let is_ahead = facts.leased_session().is_some_and(|it| it.has_unreported_event);
        if !can_write || is_ahead || self.run.judgement.unreadable.is_some() {
            return Plan::Wait(None).needs_person_if(verdict.needs_attention());
        }
        if disagrees(facts) {
            let why = "its row and log disagree, so it is left to a person";
            let note = self.note(SkipReason::Disagreement, why);
            let is_unhealthy = verdict.needs_attention() || self.stalled_since().is_some();
            return if is_unhealthy { Plan::NeedsPerson(note) } else { Plan::Wait(None) };
        }
        let judged = &self.run.judgement;
        let skewed_until =
            self.observation.filter(|seen| seen.has_clock_skew).map(|seen| seen.since);
        let death = proof::death(facts, judged, skewed_until, self.now, self.policy);
        let to_park = proof::to_park(facts, judged, death, self.now, self.policy);
        if let Some(death) = death {
            return self.dead(death, to_park);
        }
        if let Some(proof) = to_park.filter(|_| verdict != Verdict::NeedsReconcile) {
            return self.park(proof, self.input.watching_since);
        }
        match verdict {
            Verdict::NeedsReconcile => self.unknown(),
            Verdict::Dead => {
                let why = "it does not send heartbeats as it works, so it keeps its lease";
                let note = || self.note(SkipReason::NoHeartbeats, why);
                Plan::NeedsPerson(self.working().into_task().or_else(note))
            }
            Verdict::Stalled => self.working().needs_person_if(!self.will_park_in_time()),
            Verdict::Ok => self.working(),
            Verdict::Looping | Verdict::Churning => Plan::NeedsPerson(self.working().into_task()),
            Verdict::OverBudget if facts.is_working() => {
                Plan::NeedsPerson(self.working().into_task())
            }
            Verdict::Waiting => self.quiet(),
            Verdict::Overdue | Verdict::OverBudget => Plan::NeedsPerson(self.quiet().into_task()),
            Verdict::Parked | Verdict::Unreadable => Plan::NeedsPerson(None),
            Verdict::Done => match session::exited_while_idle(facts) {
                Some((_, gone)) if self.policy.watch_revoke => {
                    Plan::Act(Task::Write(WatchdogAct::EndSession(gone)))
                }
                _ => Plan::Wait(None),
            },
            Verdict::Queued => Plan::Wait(None),
        }
    }

    fn stalled_since(&self) -> Option<Time> {
        observe::stalled_since(self.run, self.input.view, self.input.sample)
    }

    /// A task that logs `why`, unless that reason has already been logged for the run.
    fn note(&self, skip_reason: SkipReason, why: &str) -> Option<Task> {
        self.observation.filter(|seen| seen.skip_reason != Some(skip_reason))?;
        let summary = summary(&self.run.facts, &self.run.judgement, self.now, self.policy);
        Some(Task::Note(skip_reason, format!("{summary}; {why}")))
    }

    fn dead(&self, death: DeathProof, to_park: Option<ParkProof>) -> Plan {
        let still_since = self.observation.map_or(self.now, |seen| seen.since);
        let window = self.run.judgement.heartbeats.down_window(self.policy);
        if self.observation.is_some_and(|seen| seen.has_clock_skew)
            && self.now.since(still_since) < window
        {
            let why =
                "its heartbeats still change, so it keeps its lease; check its clock and time zone";
            return Plan::NeedsPerson(self.note(SkipReason::ClockSkew, why));
        }
        let plan = match to_park {
            Some(proof) => self.park(proof, still_since),
            None => self.take(WatchdogAct::Recover(death), self.policy.watch_revoke, still_since),
        };
        let (silence, hold) = (self.input.observations.silence.as_ref(), self.policy.silence_hold);
        if silence.is_none_or(|silence| self.now.since(silence.since) >= hold) {
            return plan;
        }
        let why =
            format!("many went quiet at once, so recovery is held for up to {}", hold.exact());
        Plan::Wait(self.note(SkipReason::MassSilence, &why))
            .needs_person_if(matches!(plan, Plan::NeedsPerson(_)))
    }

    fn park(&self, proof: ParkProof, seen_since: Time) -> Plan {
        if self.input.acknowledged.contains(&self.run.facts.row.id) {
            let why = "it is acknowledged, so it is not parked";
            return Plan::NeedsPerson(self.note(SkipReason::Acknowledged, why));
        }
        self.take(WatchdogAct::Park(proof), self.policy.watch_park, seen_since)
    }

    /// Plans to take the lease, if the policy allows it, the grace period is over and the pass is under its
    /// cap.
    fn take(&self, act: WatchdogAct, is_allowed: bool, seen_since: Time) -> Plan {
        let window = self.run.judgement.heartbeats.down_window(self.policy);
        if !is_allowed {
            let why = "the policy has switched off what the watchdog would do";
            Plan::NeedsPerson(self.note(SkipReason::SwitchedOff, why))
        } else if self.now.since(seen_since) < window {
            let window = window.exact();
            let why =
                format!("this watchdog will take its lease after it has seen that for {window}");
            Plan::Wait(self.note(SkipReason::Grace, &why))
        } else if self.taken >= self.input.view.policies.base().recoveries_per_pass {
            let why = "this pass has taken all the leases that it may";
            Plan::Wait(self.note(SkipReason::Capped, why))
        } else {
            Plan::Act(Task::Write(act))
        }
    }

    fn will_park_in_time(&self) -> bool {
        self.run.facts.is_working() && self.policy.watch_park && self.policy.park_after.is_some()
    }

    fn working(&self) -> Plan {
        let facts = &self.run.facts;
        let mark = stall_mark(facts, self.policy);
        if facts.record.stall.is_some()
            && (mark.is_none() || self.run.judgement.is_inside_deadline(self.now))
        {
            return Plan::Act(Task::Write(WatchdogAct::ClearStalled));
        }
        let Some(still_since) = self.stalled_since() else { return self.quiet() };
        if mark.is_none() && self.policy.watch_mark {
            return Plan::Act(Task::Write(WatchdogAct::MarkStalled { still_since }));
        }
        self.repoll()
    }

    /// Plans a repoll if one is due, and otherwise what a quiet worker calls for.
    fn repoll(&self) -> Plan {
        let is_due = self.observation.is_some_and(|seen| {
            let wait = backoff(self.input.interval, seen.repolls);
            seen.repolled_at.is_none_or(|at| self.now.since(at) >= wait)
        });
        let may_repoll = self.input.can_repoll && self.policy.watch_repoll;
        if is_due && may_repoll { Plan::Act(Task::Repoll) } else { self.quiet() }
    }

    fn quiet(&self) -> Plan {
        let is_unprobed =
            self.policy.watch_probe && self.observation.is_some_and(|seen| !seen.is_probed);
        match self.run.judgement.heartbeats.liveness {
            Liveness::Late => {
                Plan::Wait(self.note(SkipReason::Late, "it has missed one heartbeat"))
            }
            Liveness::Suspect if is_unprobed => Plan::Act(Task::ProbeWorker),
            Liveness::Alive | Liveness::Suspect | Liveness::Down | Liveness::Unknown => {
                Plan::Wait(None)
            }
        }
    }

    fn unknown(&self) -> Plan {
        let is_due = |effect: &&Effect| {
            let mut tried = probes(effect);
            let earlier = (tried.clone().count() as u32).saturating_sub(1);
            // A request that its caller gave up on a moment ago may still be carried out.
            let ended = self.run.facts.ended_lease().filter(|_| proof::is_caller_gone(effect));
            tried.next_back().or(ended.map(|ended| ended.at)).is_none_or(|at| {
                self.now.since(at) >= backoff(self.policy.recovery_backoff, earlier)
            })
        };
        let probeable = || probeable(&self.run.facts, self.policy, self.input.can_probe_effects);
        match probeable().find(is_due) {
            Some(effect) => Plan::Act(Task::ProbeEffect(effect.key.clone())),
            None => Plan::Wait(None).needs_person_if(probeable().next().is_none()),
        }
    }
}

/// The times at which any watchdog probed the current call of `effect`.
fn probes(effect: &Effect) -> impl DoubleEndedIterator<Item = Time> + Clone {
    let of_call = effect.attempts.iter().filter(|attempt| attempt.token == effect.token);
    of_call.filter(|attempt| attempt.actor.is_watchdog()).map(|attempt| attempt.at)
}

/// The unknown effects that the watchdog may still probe.
fn probeable<'a>(
    facts: &'a Facts,
    policy: &Policy,
    can_probe: bool,
) -> impl Iterator<Item = &'a Effect> {
    let most = if can_probe && policy.watch_reconcile { policy.max_probes as usize } else { 0 };
    // An effect stores only its latest attempts, so a higher limit would never be reached.
    let most = most.min(EFFECT_NOTES);
    facts.open_effects().filter(move |effect| {
        !effect.conflict && !facts.is_in_flight(effect) && probes(effect).count() < most
    })
}

fn disagrees(facts: &Facts) -> bool {
    facts.keeps.log && (facts.log.has_gap || facts.log.head.unwrap_or_default() != facts.seq())
}

#[cfg(test)]
mod tests;

//! An operator who reports only true outcomes, but passes `--yes` and sends each command to every run.

use runwatch::inside::model::*;
use runwatch::inside::ops::{inspect, policy, write};

use super::fleet::{Fleet, Reached};
use super::worker::{MAIL, PAY};

impl Fleet {
    pub fn operate(&mut self) {
        if self.chance(if self.is_on_hold { 40 } else { 4 }) {
            self.is_on_hold ^= true;
            let change = [("hold", self.is_on_hold.then_some("true"))];
            policy::change(&self.store, &Scope::default(), &change, &Actor::new("operator"))
                .unwrap();
        }
        for run in self.sql.column("SELECT run_id FROM agent_runs ORDER BY 1") {
            self.decide_on(&RunId::new(run));
        }
        self.look_for_effects();
        for (run, found) in std::mem::take(&mut self.findings) {
            let act = OperatorAct::Reconcile(found.clone());
            match self.chance(50).then(|| self.order(&run, act, None)) {
                Some(Ok(_)) => {}
                Some(Err(error)) if error.message.contains("which try") => {
                    self.reach(Reached::StaleFindingRefused, true);
                }
                // The reconciliation is sent again later, as by a script that retries until it is accepted.
                _ => self.findings.push((run, found)),
            }
        }
    }

    fn decide_on(&mut self, run: &RunId) {
        let job = job_of(run);
        let resume = |answer| OperatorAct::Resume { answer, retry_safe: false };
        match (self.cell("state", run).as_str(), self.rng.u8(..100)) {
            ("PAUSED" | "BLOCKED", 0..20) => {
                let outcome = self.order(run, resume(None), None);
                let is_refused = outcome.is_err_and(|error| error.message.contains("do it again"));
                self.reach(Reached::ResumeRefused, is_refused);
            }
            ("PAUSED" | "BLOCKED", 20..40) => {
                let is_taken = self.order(run, resume(Some(Detail::of(&true))), None).is_ok();
                assert!(
                    !is_taken || self.asked.contains(&job),
                    "only who asked is answered: {run}"
                );
                self.reach(if is_taken { Reached::Answered } else { Reached::AnswerRefused }, true);
                self.answered.extend(is_taken.then_some(job));
            }
            ("FAILED" | "CANCELLED", 0..30) => {
                let outcome = self.order(run, OperatorAct::Retry { retry_safe: false }, None);
                self.reach(
                    if outcome.is_ok() { Reached::Retried } else { Reached::RetryRefused },
                    true,
                );
            }
            (_, 98) => {
                let _ = self.order(run, OperatorAct::Pause { retry_safe: false }, None);
            }
            (_, 99) => {
                let _ = self.order(run, OperatorAct::Cancel, None);
            }
            _ => {}
        }
    }

    /// Checks the outside world for unknown effects, once no worker is still working on the job.
    fn look_for_effects(&mut self) {
        for effect in inspect::effects(&self.sources, None).unwrap().effects {
            let job = job_of(&effect.run_id);
            let is_busy = self.workers.iter().flat_map(|it| &it.job).any(|it| it.name == job);
            if is_busy || self.chance(60) {
                continue;
            }
            let has_happened = match effect.key {
                Some(_) => self.done.contains(&(job, PAY)),
                None => !self.confirmed_mails.contains(&job) && self.done.contains(&(job, MAIL)),
            };
            let found = Reconciliation {
                conclusion: if has_happened { Conclusion::Applied } else { Conclusion::NotApplied },
                then: (has_happened && effect.key.is_none()).then_some(Then::Pause),
                effect: effect.key.into(),
                evidence: None,
                owner_stopped: true,
                amend: false,
                found_by: FoundBy::Person,
            };
            // A colleague may record the same finding first, fenced on what they saw.
            if self.chance(60) {
                let _ =
                    self.order(&effect.run_id, OperatorAct::Reconcile(found.clone()), effect.fence);
            }
            self.findings.push((effect.run_id, found));
        }
    }

    fn order(&self, run: &RunId, act: OperatorAct, expect: Option<Fence>) -> Result<WriteAnswer> {
        let operator = Operator {
            actor: Actor::new("operator"),
            reason: Note::new("simulated"),
            expect,
            force: false,
            owner_stopped: false,
            verdicts: Vec::new(),
        };
        let answer = write::change(&self.store, run, &Command::Operator(operator, act.clone()));
        self.trace(format_args!("{run}: {act:?}: {:?}", answer.as_ref().map(|it| &it.message)));
        answer
    }
}

/// The job that a run belongs to. The run `job3.retry-1` belongs to `job3`.
fn job_of(run: &RunId) -> RunId {
    RunId::new(run.as_str().split('.').next().unwrap())
}

//! Workers that keep to the protocol, and are paused and killed at any point of it.

use runwatch::inside::model::*;

use super::model::{Call, Lease};
use super::world::{Reached, Request, World};

/// The effect that runwatch's own workers record.
pub const PAY: &str = "pay";
/// The effect that plain workers make without recording it.
pub const MAIL: &str = "mail";

/// What a worker does next.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Stage {
    Plan,
    Work,
    Begin,
    Call(Option<Try>),
    End(Option<Try>, Outcome),
    Finish,
    Unblock,
    Release,
}

/// A simulated worker, which writes through runwatch or with plain SQL.
#[derive(Clone, Debug)]
pub struct Worker {
    pub name: &'static str,
    pub is_plain: bool,
    pub is_paused: bool,
    pub job: Option<(Lease, Stage)>,
    incarnation: u32,
    beats: i64,
}

impl Worker {
    pub fn all() -> Vec<Self> {
        let new = |(name, is_plain)| Self {
            name,
            is_plain,
            is_paused: false,
            job: None,
            incarnation: 0,
            beats: 0,
        };
        [("w1", false), ("w2", false), ("w3", false), ("sql", true)].map(new).into()
    }

    /// The outside call that the worker is about to make, whatever the database says by then.
    pub fn call_on_its_way(&self) -> Option<Call> {
        let (lease, _) = self.job.clone().filter(|(_, stage)| matches!(stage, Stage::Call(_)))?;
        Some(Call { key: if self.is_plain { MAIL } else { PAY }, lease })
    }

    fn identity(&self) -> (WorkerId, Incarnation) {
        (WorkerId::new(self.name), Incarnation::new(self.incarnation.to_string()))
    }
}

impl World {
    pub fn move_a_worker(&mut self) {
        let index = self.rng.usize(..self.workers.len());
        if !self.workers[index].is_paused {
            self.move_worker(index);
        }
    }

    pub fn pause_or_crash_a_worker(&mut self) {
        let (index, is_crash) = (self.rng.usize(..self.workers.len()), self.goes_wrong(30));
        self.reach(Reached::Crash, is_crash);
        let worker = &mut self.workers[index];
        if is_crash {
            *worker = Worker {
                job: None,
                is_paused: false,
                incarnation: worker.incarnation + 1,
                beats: 0,
                ..*worker
            };
        } else {
            worker.is_paused ^= true;
        }
        self.trace(format_args!("{:?}", self.workers[index]));
    }

    /// Lets each worker take one lease and work until that lease ends.
    pub fn work_a_round(&mut self) {
        for index in 0..self.workers.len() {
            let has_ended = (0..20).any(|_| {
                self.move_worker(index);
                self.workers[index].job.is_none()
            });
            assert!(has_ended, "every lease ends: {:?}", self.workers[index]);
        }
    }

    pub fn beat_all(&mut self) {
        for index in 0..self.workers.len() {
            let worker = &mut self.workers[index];
            let Some((lease, _)) = worker.job.clone().filter(|_| !worker.is_paused) else {
                continue;
            };
            worker.beats += 1;
            let ((id, incarnation), seq) = (worker.identity(), worker.beats);
            let is_heard = if worker.is_plain {
                self.plain_beat(id.as_str(), seq, &lease);
                true
            } else {
                matches!(self.send(Request::Beat { worker: id, incarnation, seq }), Some(Ok(_)))
            };
            self.model.beats.extend(is_heard.then_some((lease, self.now())));
        }
    }

    pub fn move_worker(&mut self, index: usize) {
        let worker = self.workers[index].clone();
        let has_queued = self.model.runs.values().any(|run| run.state == "QUEUED");
        let job = match (worker.job.clone(), worker.is_plain) {
            (None, _) if !has_queued && !self.goes_wrong(10) => None,
            (None, true) => self.plain_claim(worker.name),
            (None, false) => self.claim(&worker),
            (Some((lease, Stage::Call(begun))), _) => {
                Some((lease, Stage::End(begun, self.call_out(&worker))))
            }
            (Some((lease, stage)), true) => {
                self.plain_work(&lease, stage).map(|next| (lease, next))
            }
            (Some((lease, stage)), false) => self.work(&lease, stage).map(|next| (lease, next)),
        };
        // The worst moment for a pause: the go-ahead is given, and the outcome is not yet recorded.
        let is_exposed = matches!(job, Some((_, Stage::Call(_) | Stage::End(..))));
        self.workers[index].is_paused = is_exposed && self.goes_wrong(40);
        self.workers[index].job = job;
    }

    fn call_out(&mut self, worker: &Worker) -> Outcome {
        if !worker.is_plain && self.goes_wrong(20) {
            return Outcome::NotApplied;
        }
        let call = worker.call_on_its_way().unwrap();
        self.trace(format_args!("{call:?}"));
        let is_repeat = self.model.calls_of(&call.lease.run, call.key).next().is_some();
        self.model.call(call);
        self.reach(Reached::RepeatOnFalseWord, is_repeat);
        Outcome::Applied
    }

    fn claim(&mut self, worker: &Worker) -> Option<(Lease, Stage)> {
        let (worker, incarnation) = worker.identity();
        let claim = Claim {
            client: None,
            is_session: false,
            for_session: None,
            worker,
            incarnation: Some(incarnation),
            promise: None,
            first_phase: Some(if self.rng.bool() { Phase::Planning } else { Phase::Executing }),
            // These workers record every effect, so they are indeed safe to retry.
            retry_safe: self.rng.bool(),
        };
        let run = self.send(Request::Claim(claim))?.ok()??.run;
        let stage = if run.state.valid()? == State::Planning { Stage::Plan } else { Stage::Begin };
        Some((Lease { run: run.run_id.to_string(), token: run.lease_token?.0 }, stage))
    }

    /// Does one stage of the work. Returns the next stage, or `None` once the lease is over.
    fn work(&mut self, lease: &Lease, stage: Stage) -> Option<Stage> {
        let (act, next) = self.choose(lease, stage);

        match self
            .send(Request::Work(lease.clone(), act))
            .map(|answer| answer.map_err(|error| error.code))
        {
            Some(Ok(answer)) if answer.as_ref().is_some_and(|answer| answer.skip == Some(true)) => {
                let is_done = self.model.calls_of(&lease.run, PAY).next().is_some();
                assert!(is_done, "only what happened is skipped: {lease:?}");
                self.reach(Reached::SkippedEffect, true);
                Some(Stage::Finish)
            }
            Some(Ok(answer)) if matches!(next, Some(Stage::Call(_))) => {
                Some(Stage::Call(answer?.begun))
            }
            Some(Ok(_)) => next,
            Some(Err(Code::Fenced)) => None,
            Some(Err(Code::Refused)) => Some(Stage::Release),
            // The write may or may not have been recorded.
            Some(Err(_)) | None => Some(stage),
        }
    }

    fn choose(&mut self, lease: &Lease, stage: Stage) -> (WorkerAct, Option<Stage>) {
        let (key, note) = (EffectKey::new(PAY), || Note::new("simulated"));
        let progress = |kind, key, to| WorkerAct::Progress { kind, detail: None, key, to };
        let finish = |ending| WorkerAct::Finish { ending, detail: None };
        let may_deviate = matches!(stage, Stage::Begin | Stage::End(..) | Stage::Finish);
        if may_deviate && self.goes_wrong(30) {
            return match self.rng.u8(..10) {
                0 => (finish(Ending::Failed), None),
                1 => (WorkerAct::Release { reason: note(), retry_in: None }, None),
                2 => (
                    WorkerAct::Block {
                        needs_answer: false,
                        reason: note(),
                        next_action: note(),
                        on: None,
                    },
                    Some(Stage::Unblock),
                ),
                3 => {
                    let tool = Tool::new("search");
                    (
                        WorkerAct::Step { tool, retry: true, deadline: None, child: None },
                        Some(stage),
                    )
                }
                _ => (progress(Kind::ToolOutcomeConfirmed, None, None), Some(stage)),
            };
        }
        match stage {
            Stage::Plan => {
                let key = Some(ProgressKey::new(format!("plan-{}", lease.token)));
                (progress(Kind::PlanCommitted, key, Some(Phase::Executing)), Some(Stage::Work))
            }
            Stage::Work => (progress(Kind::DiffValidated, None, None), Some(Stage::Begin)),
            Stage::Begin => {
                (WorkerAct::BeginEffect { key, detail: None, child: None }, Some(Stage::Call(None)))
            }
            Stage::Call(_) => unreachable!("a call does not go to the database"),
            Stage::End(begun, outcome) => {
                let next = if outcome == Outcome::Applied { Stage::Finish } else { Stage::Begin };
                (WorkerAct::EndEffect(EffectEnd::new(key, begun, outcome)), Some(next))
            }
            Stage::Finish => (finish(Ending::Succeeded), None),
            Stage::Unblock => (WorkerAct::Unblock, Some(Stage::Begin)),
            Stage::Release => (WorkerAct::Release { reason: note(), retry_in: None }, None),
        }
    }
}

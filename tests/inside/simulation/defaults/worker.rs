//! Workers with different habits. Each takes at most one step in a round.

use std::process::{Child, Command as Program};

use runwatch::inside::host::process;
use runwatch::inside::model::*;
use runwatch::inside::ops::worker::beat::{NewBeat, beat};
use runwatch::inside::ops::worker::claim;
use runwatch::inside::ops::write;
use serde_json::json;
use strum::IntoEnumIterator;

use super::fleet::{Fleet, Reached, receipt};

pub const MAIL: &str = "mail";
pub const PAY: &str = "pay";

/// The way in which a simulated worker behaves. All of these workers are healthy.
#[derive(Clone, Copy, Debug, PartialEq, strum::EnumIter)]
pub enum Habit {
    /// One of its steps may take an hour or two.
    Slow,
    /// States no phase, and so does its first work while the run is PLANNING.
    Quiet,
    /// Claims with `--beat-every never`.
    Beatless,
    /// Writes the tables itself, and never sends a heartbeat.
    PlainSql,
    /// Blocks its run while it waits, and asks a person before it pays.
    Waiting,
    /// Logs the same answer for as long as it waits.
    Polling,
    /// Stops sending heartbeats in mid-call, and makes the call much later.
    Freezing,
    /// Freezes in the same way, and records the process that makes the call.
    FreezingWithProcess,
}

impl Habit {
    pub fn left_alone(self) -> Option<Reached> {
        match self {
            Self::Slow => Some(Reached::SlowLeftAlone),
            Self::Quiet => Some(Reached::QuietLeftAlone),
            Self::Beatless => Some(Reached::BeatlessLeftAlone),
            Self::PlainSql => Some(Reached::PlainSqlLeftAlone),
            Self::Waiting => Some(Reached::WaitingLeftAlone),
            Self::Polling => Some(Reached::PollingLeftAlone),
            Self::Freezing | Self::FreezingWithProcess => None,
        }
    }
}

/// What a worker does next.
#[derive(Clone, Copy, Debug, PartialEq)]
enum Stage {
    Plan,
    Mail,
    ConfirmMail,
    Begin,
    Pay(Option<Try>),
    End(Option<Try>, Outcome),
    Finish,
}

/// The run that a worker holds, and how far it has got with it.
pub struct Job {
    pub lease: LeaseId,
    /// The job's name, which is the id of its first run.
    pub name: RunId,
    pub quiet_since: i64,
    /// The number of rounds for which the worker stays frozen.
    pub frozen_rounds: u32,
    /// The number of rounds for which the worker stays in a long step.
    slow_rounds: u32,
    stage: Stage,
    has_answer: bool,
    caller: Option<Caller>,
}

/// The process that makes a worker's call. It is real, so that the watchdog can see it and end it.
struct Caller(Child);

impl Drop for Caller {
    fn drop(&mut self) {
        let _ = self.0.kill();
        let _ = self.0.wait();
    }
}

/// A simulated worker, and the job that it holds.
pub struct Worker {
    pub habit: Habit,
    pub job: Option<Job>,
    /// A restarted worker has a new name, so that its heartbeats keep no old lease alive.
    restarts: u32,
}

impl Worker {
    pub fn all() -> Vec<Self> {
        Habit::iter().map(|habit| Self { habit, job: None, restarts: 0 }).collect()
    }

    fn id(&self) -> WorkerId {
        WorkerId::new(format!("{:?}-{}", self.habit, self.restarts))
    }

    fn die(&mut self) {
        (self.job, self.restarts) = (None, self.restarts + 1);
    }
}

impl Fleet {
    pub fn send_heartbeats(&self) {
        for worker in &self.workers {
            let is_awake = worker.job.as_ref().is_some_and(|job| job.frozen_rounds == 0);
            if is_awake && !matches!(worker.habit, Habit::Beatless | Habit::PlainSql) {
                let (worker, incarnation) = (worker.id(), None);
                let new = NewBeat { worker, incarnation, seq: None, state: None, interval: None };
                beat(&self.store, &new).unwrap();
            }
        }
    }

    /// Cleans up after the watchdog has signalled the process that `message` names.
    pub fn reap_terminated(&mut self, message: &str) {
        for worker in &mut self.workers {
            let caller = worker.job.as_ref().and_then(|job| job.caller.as_ref());
            if caller.is_some_and(|it| message.contains(&format!("process {} ", it.0.id()))) {
                worker.die();
            }
        }
    }

    pub fn move_workers(&mut self) {
        let mut workers = std::mem::take(&mut self.workers);
        for worker in &mut workers {
            match worker.job.take() {
                None => worker.job = self.claim(worker),
                Some(_) if self.chance(4) => {
                    self.trace(format_args!("{} is killed", worker.id()));
                    worker.die();
                }
                Some(job) => worker.job = self.go_on(worker.habit, job),
            }
        }
        self.workers = workers;
    }

    fn claim(&mut self, worker: &Worker) -> Option<Job> {
        let (lease, name, has_answer) = match worker.habit {
            Habit::PlainSql => self.claim_in_sql(&worker.id())?,
            _ => self.claim_through_runwatch(worker)?,
        };
        self.trace(format_args!("{} claims {lease:?}", worker.id()));
        Some(Job {
            lease,
            name,
            has_answer,
            quiet_since: self.now(),
            frozen_rounds: 0,
            slow_rounds: 0,
            stage: if worker.habit == Habit::Quiet { Stage::Mail } else { Stage::Plan },
            caller: None,
        })
    }

    fn claim_through_runwatch(&mut self, worker: &Worker) -> Option<(LeaseId, RunId, bool)> {
        let wanted = Claim {
            worker: worker.id(),
            incarnation: None,
            promise: (worker.habit == Habit::Beatless).then_some(HeartbeatPromise::Never),
            first_phase: (worker.habit != Habit::Quiet).then_some(Phase::Planning),
            retry_safe: false,
            is_session: false,
            for_session: None,
            client: None,
        };
        let claimed = claim::claim(&self.store, &wanted, None, None).ok();
        self.reach(Reached::ClaimHeld, self.is_on_hold);
        let claimed = claimed?;
        assert!(!self.is_on_hold, "a hold stops every claim");
        let (name, has_answer) = (claimed.first_run_id, claimed.answer.is_some());
        assert_eq!(has_answer, self.answered.contains(&name), "an answer stays with who asked");
        Some((LeaseId { run: claimed.write.run.run_id, token: claimed.token }, name, has_answer))
    }

    fn claim_in_sql(&mut self, worker: &WorkerId) -> Option<(LeaseId, RunId, bool)> {
        let now = self.sql.time(self.now());
        let [run, token] = self
            .write_in_sql(&format!(
                "UPDATE agent_runs SET state = 'EXECUTING', lease_token = lease_token + 1, \
                 lease_owner = '{worker}', leased_at = {now}, updated_at = {now} WHERE run_id = \
                 (SELECT min(run_id) FROM agent_runs WHERE state = 'QUEUED')"
            ))
            .pop()?;
        let name = RunId::new(run.split('.').next().unwrap());
        Some((LeaseId { run: RunId::new(run), token: Token(token.parse().unwrap()) }, name, false))
    }

    fn write_in_sql(&self, update: &str) -> Vec<[String; 2]> {
        let changed = self.sql.rows(&format!("{update} RETURNING run_id, lease_token"));
        self.sql.restamp(self.now());
        changed
    }

    /// Takes the job's next step. Returns the job, unless the worker is done with it.
    fn go_on(&mut self, habit: Habit, mut job: Job) -> Option<Job> {
        if job.frozen_rounds > 0 {
            job.frozen_rounds -= 1;
            if job.frozen_rounds > 0 {
                return Some(job);
            }
        } else if job.slow_rounds > 0 {
            job.slow_rounds -= 1;
            self.wait(habit, &job)?;
            return Some(job);
        }
        job.stage = self.step(habit, &mut job)?;
        job.quiet_since = self.now();
        match habit.left_alone() {
            // Blocking declares that all work is confirmed and that no effect is about to happen.
            Some(_) if habit == Habit::Waiting && job.stage != Stage::Begin => {}
            Some(_) if self.chance(20) => job.slow_rounds = self.rng.u32(9..16),
            None if matches!(job.stage, Stage::Pay(_) | Stage::End(..)) && self.chance(50) => {
                job.frozen_rounds = self.rng.u32(2..8);
            }
            _ => {}
        }
        Some(job)
    }

    fn wait(&mut self, habit: Habit, job: &Job) -> Option<()> {
        let act = match habit {
            Habit::Waiting if job.slow_rounds == 0 => WorkerAct::Unblock,
            Habit::Waiting => block(false),
            Habit::Polling => self.progress(job, &json!({"status": "pending"})),
            _ => return Some(()),
        };
        self.send(job, act).map(drop)
    }

    fn step(&mut self, habit: Habit, job: &mut Job) -> Option<Stage> {
        let key = EffectKey::new(PAY);
        Some(match job.stage {
            Stage::Plan if habit == Habit::PlainSql => Stage::Mail,
            Stage::Plan => {
                self.send(job, self.progress(job, &json!({"planned": job.lease.token})))?;
                Stage::Mail
            }
            Stage::Mail => {
                if !self.confirmed_mails.contains(&job.name) {
                    self.carry_out(&job.name, MAIL);
                }
                Stage::ConfirmMail
            }
            Stage::ConfirmMail if habit == Habit::PlainSql => {
                let LeaseId { run, token } = &job.lease;
                self.write_in_sql(&format!(
                    "UPDATE agent_runs SET state = 'SUCCEEDED' WHERE run_id = '{run}' AND lease_token = {token}"
                ));
                return None;
            }
            Stage::ConfirmMail => {
                self.send(job, self.progress(job, &json!({"mailed": job.lease.token})))?;
                self.confirmed_mails.insert(job.name.clone());
                Stage::Begin
            }
            Stage::Begin if habit == Habit::Waiting && !job.has_answer => {
                self.send(job, block(true))?;
                self.asked.insert(job.name.clone());
                self.send(job, WorkerAct::Release { reason: Note::new("asked"), retry_in: None });
                return None;
            }
            Stage::Begin => {
                let sleep = || Caller(Program::new("sleep").arg("600").spawn().unwrap());
                job.caller = (habit == Habit::FreezingWithProcess).then(sleep);
                let child = job.caller.as_ref().map(|it| process::identify(it.0.id() as i32));
                let detail = Some(Detail::of(&receipt(&job.name, PAY)));
                let answer = self.send(job, WorkerAct::BeginEffect { key, detail, child })?;
                self.reach(Reached::SecondTry, answer.begun > Some(Try::FIRST));
                if answer.skip == Some(true) { Stage::Finish } else { Stage::Pay(answer.begun) }
            }
            Stage::Pay(begun) if self.chance(25) => Stage::End(begun, Outcome::NotApplied),
            Stage::Pay(begun) => {
                self.carry_out(&job.name, PAY);
                Stage::End(begun, Outcome::Applied)
            }
            Stage::End(begun, outcome) => {
                self.send(job, WorkerAct::EndEffect(EffectEnd::new(key, begun, outcome)))?;
                job.caller = None;
                if outcome == Outcome::Applied { Stage::Finish } else { Stage::Begin }
            }
            Stage::Finish => {
                let ending = if self.chance(30) { Ending::Failed } else { Ending::Succeeded };
                self.send(job, WorkerAct::Finish { ending, detail: None })?;
                self.reach(Reached::Success, ending == Ending::Succeeded);
                return None;
            }
        })
    }

    /// Progress of the kind that the run's phase accepts. It leaves the run EXECUTING.
    fn progress(&self, job: &Job, detail: &serde_json::Value) -> WorkerAct {
        let is_planning = self.cell("state", &job.lease.run) == "PLANNING";
        WorkerAct::Progress {
            kind: if is_planning { Kind::PlanCommitted } else { Kind::ToolOutcomeConfirmed },
            detail: Some(Detail::of(detail)),
            key: None,
            to: Some(Phase::Executing),
        }
    }

    /// Sends a worker's write. Returns `None` once the lease is lost.
    fn send(&self, job: &Job, act: WorkerAct) -> Option<WriteAnswer> {
        self.trace(format_args!("{:?}: {act:?}", job.lease));
        let command = Command::Worker { token: job.lease.token, act };
        write::change(&self.store, &job.lease.run, &command)
            .inspect_err(|error| assert_eq!(error.code, Code::Fenced, "{error}"))
            .ok()
    }
}

fn block(needs_answer: bool) -> WorkerAct {
    let note = || Note::new(if needs_answer { "may it pay?" } else { "a service is slow" });
    WorkerAct::Block { reason: note(), next_action: note(), on: None, needs_answer }
}

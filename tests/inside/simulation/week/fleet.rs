//! The model of a fleet: runs arrive, wait for a slot, work, sleep and end.

use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::sync::Arc;
use std::sync::atomic::{AtomicI64, Ordering};

use fastrand::Rng;

use super::jobs::*;
use super::tables::{Event, Process, Run, Stage, Tables, worker_name};

/// The model's unit of time, which is also the watchdog's default interval.
pub const TICK: i64 = 30;
/// The default `stall_after`.
pub const STALL_AFTER: i64 = 10 * MINUTE;
const USUAL_FAILURE_RATE: f64 = 0.05;

/// What is broken. Jobs and queues are given by name.
#[derive(Default)]
pub struct Faults {
    /// Four in five runs of this job fail.
    pub failing_job: Option<&'static str>,
    pub skipped_job: Option<&'static str>,
    /// These queues' workers are down.
    pub unserved_queues: Vec<&'static str>,
    pub stopped_schedule: Option<&'static str>,
    /// A step of this job never ends.
    pub hung_job: Option<&'static str>,
    /// A run of this job stays as it is when its wait is over.
    pub unwoken_job: Option<&'static str>,
    pub is_scheduler_down: bool,
    pub is_triggerer_down: bool,
}

pub struct Fleet {
    tables: Box<dyn Tables>,
    now: Arc<AtomicI64>,
    rng: Rng,
    pub faults: Faults,
    /// The live runs, oldest first.
    pub runs: Vec<Run>,
    /// A run that was cancelled, and works on.
    pub runaway: Option<Run>,
    pub created: usize,
    /// For each job, how long the last step of each success took.
    pub successes: BTreeMap<&'static str, Vec<i64>>,
}

impl Fleet {
    pub fn new(tables: Box<dyn Tables>, now: Arc<AtomicI64>, seed: u64) -> Self {
        now.fetch_sub(now.load(Ordering::SeqCst) % DAY, Ordering::SeqCst);
        Self {
            tables,
            now,
            rng: Rng::with_seed(seed),
            faults: Faults::default(),
            runs: Vec::new(),
            runaway: None,
            created: 0,
            successes: BTreeMap::new(),
        }
    }

    pub fn now(&self) -> i64 {
        self.now.load(Ordering::SeqCst)
    }

    pub fn add(&mut self, job: &'static Job) {
        self.created += 1;
        let run = Run {
            id: format!("{}-{:05}", job.name, self.created),
            job,
            slot: None,
            steps: self.rng.u32(job.steps.clone()),
            steps_done: 0,
            stage: Stage::Queued,
            since: self.now(),
        };
        self.tables.record(run.since, &run, Event::Created);
        self.runs.push(run);
    }

    /// Adds the runs that users start in one tick.
    pub fn add_usual_work(&mut self) {
        let is_office_hours = (8 * HOUR..20 * HOUR).contains(&(self.now() % DAY));
        let share_of_day = TICK as f64 / DAY as f64 * if is_office_hours { 1.8 } else { 0.2 };
        for job in JOBS {
            let (per_day, at_once) = match &job.arrival {
                Arrival::Random(per_day) => (*per_day, 1..=1),
                Arrival::Bursts(size) => (2, size.clone()),
                Arrival::Schedule(_) => continue,
            };
            if self.rng.f64() < f64::from(per_day) * share_of_day {
                (0..self.rng.u32(at_once)).for_each(|_| self.add(job));
            }
        }
    }

    pub fn tick(&mut self) {
        let now = self.now.fetch_add(TICK, Ordering::SeqCst) + TICK;
        let mut runs = std::mem::take(&mut self.runs);
        runs.iter_mut().for_each(|run| self.advance(run));
        runs.retain(|run| run.stage != Stage::Ended);
        self.runs = runs;
        if let Some(run) = &mut self.runaway {
            run.steps_done += 1;
            self.tables.record(now, run, Event::SteppedAfterEnd);
        }
        if !self.faults.is_scheduler_down {
            QUEUES.into_iter().for_each(|(queue, slots)| self.fill(queue, slots));
            self.fire_schedules();
        }
    }

    /// Cancels the newest run, which does not notice.
    pub fn cancel_in_vain(&mut self) {
        let run = self.runs.pop().unwrap();
        self.tables.record(self.now(), &run, Event::Cancelled);
        self.runaway = Some(run);
    }

    fn fire_schedules(&mut self) {
        let now = self.now();
        for job in JOBS {
            let is_due = job.schedule().is_some_and(|it| it.next_after(now - TICK) == now);
            if is_due && self.faults.stopped_schedule != Some(job.name) {
                self.add(job);
                self.tables.fire(now, job);
            }
        }
    }

    fn holder(&self, queue: &str, slot: usize) -> Option<&Run> {
        self.runs.iter().find(|run| run.job.queue == queue && run.slot == Some(slot))
    }

    /// Gives each free worker of the queue the oldest run of the highest priority.
    fn fill(&mut self, queue: &str, slots: usize) {
        if self.faults.unserved_queues.contains(&queue) {
            return;
        }
        for slot in 0..slots {
            let is_offered = |run: &Run| {
                (run.job.queue, run.stage) == (queue, Stage::Queued)
                    && self.faults.skipped_job != Some(run.job.name)
            };
            let offered = self.runs.iter().enumerate().filter(|(_, run)| is_offered(run));
            let next = offered.min_by_key(|(_, run)| Reverse(run.job.priority));
            let Some((index, _)) = next.filter(|_| self.holder(queue, slot).is_none()) else {
                continue;
            };
            let mut run = self.runs.remove(index);
            run.slot = Some(slot);
            self.tables.record(self.now(), &run, Event::Started);
            self.begin_step(&mut run);
            self.runs.insert(index, run);
        }
    }

    fn begin_step(&mut self, run: &mut Run) {
        run.since = self.now();
        run.stage = Stage::Working { until: run.since + run.job.draw_step_time(&mut self.rng) };
    }

    fn advance(&mut self, run: &mut Run) {
        let (now, name) = (self.now(), Some(run.job.name));
        match run.stage {
            Stage::Working { until } if until <= now && self.faults.hung_job != name => {
                self.end_step(run);
            }
            Stage::Waiting { until } if until <= now => {
                let is_approval = matches!(run.job.wait, Some((Wait::Approval, _)));
                if is_approval && until > now - TICK {
                    self.tables.record(now, run, Event::Answered);
                }
                if self.faults.unwoken_job != name && !self.faults.is_triggerer_down {
                    self.tables.record(now, run, Event::Resumed);
                    self.begin_step(run);
                }
            }
            Stage::Queued | Stage::Working { .. } | Stage::Waiting { .. } | Stage::Ended => {}
        }
    }

    fn end_step(&mut self, run: &mut Run) {
        let now = self.now();
        run.steps_done += 1;
        if run.steps_done == run.steps {
            return self.end(run);
        }
        self.tables.record(now, run, Event::Stepped);
        let Some((wait, time)) = &run.job.wait else { return self.begin_step(run) };
        let until = now + self.rng.i64(time.clone()) / TICK * TICK;
        let event = if *wait == Wait::Sleep { Event::FellAsleep { until } } else { Event::Asked };
        self.tables.record(now, run, event);
        (run.stage, run.since) = (Stage::Waiting { until }, now);
    }

    fn end(&mut self, run: &mut Run) {
        let (now, is_failing) = (self.now(), self.faults.failing_job == Some(run.job.name));
        run.stage = Stage::Ended;
        if self.rng.f64() < if is_failing { 0.8 } else { USUAL_FAILURE_RATE } {
            return self.tables.record(now, run, Event::Failed);
        }
        self.tables.record(now, run, Event::Stepped);
        self.tables.record(now, run, Event::Succeeded);
        self.successes.entry(run.job.name).or_default().push(now - run.since);
    }

    pub fn send_heartbeats(&mut self) {
        let served =
            QUEUES.iter().filter(|(queue, _)| !self.faults.unserved_queues.contains(queue));
        let slots = served.flat_map(|(queue, slots)| (0..*slots).map(move |slot| (*queue, slot)));
        let mut alive = Vec::from_iter(slots.map(|(queue, slot)| Process::Worker {
            name: worker_name(queue, slot),
            is_idle: self.holder(queue, slot).is_none(),
        }));
        alive.extend((!self.faults.is_scheduler_down).then_some(Process::Scheduler));
        alive.extend((!self.faults.is_triggerer_down).then_some(Process::Triggerer));
        let now = self.now();
        alive.iter().for_each(|process| self.tables.beat(now, process));
    }

    /// The runs whose present stage or step has lasted `stall_after`.
    fn slow_runs(&self) -> impl Iterator<Item = &Run> {
        self.runs.iter().filter(|run| self.now() - run.since >= STALL_AFTER)
    }

    /// Whether a long step, sleep or wait for a person ends in the next tick.
    pub fn is_long_step_ending(&self) -> bool {
        self.slow_runs().any(|run| match run.stage {
            Stage::Working { until } | Stage::Waiting { until } => until <= self.now() + TICK,
            Stage::Queued | Stage::Ended => false,
        })
    }

    /// Whether a run has long been queued, and a step of its queue ends in the next tick.
    pub fn is_long_wait_ending(&self) -> bool {
        let is_ending =
            |run: &Run| matches!(run.stage, Stage::Working { until } if until <= self.now() + TICK);
        self.slow_runs().filter(|run| run.stage == Stage::Queued).any(|waiting| {
            self.runs.iter().any(|run| run.job.queue == waiting.job.queue && is_ending(run))
        })
    }

    /// The ids of the runs in a long step whose type has fewer than three successes.
    pub fn slow_runs_of_new_types(&self) -> Vec<String> {
        let is_new = |run: &&Run| self.successes.get(run.job.name).map(Vec::len) < Some(3);
        let working = self.slow_runs().filter(|run| matches!(run.stage, Stage::Working { .. }));
        working.filter(is_new).map(|run| run.id.clone()).collect()
    }
}

//! The outages that follow the healthy week, one at a time.

use super::System;
use super::fleet::{Faults, Fleet, STALL_AFTER, TICK};
use super::jobs::*;
use super::pager::{Pager, describe};
use super::tables::Stage;

/// The latest that a page may come after its outage began.
const ALLOWED_DELAY: i64 = STALL_AFTER + 2 * TICK;
/// How long an outage goes on after that, in which it must not page again.
const AFTERMATH: i64 = 30 * MINUTE;

#[derive(Clone, Copy, Debug, strum::EnumIter)]
pub enum Outage {
    FourInFiveFail,
    JobIsSkipped,
    QueueHasNoWorker,
    NoWorkers,
    ScheduleStops,
    TriggererDies,
    SchedulerDies,
    CancelIsIgnored,
    SleepNeverEnds,
    AnswerIsNotRead,
    LongJobHangs,
}

impl Outage {
    pub fn can_show_in(self, system: System) -> bool {
        match self {
            Self::TriggererDies | Self::SchedulerDies => system == System::Airflow,
            Self::ScheduleStops | Self::SleepNeverEnds | Self::AnswerIsNotRead => {
                system != System::Own
            }
            Self::CancelIsIgnored => system != System::Airflow,
            Self::FourInFiveFail
            | Self::JobIsSkipped
            | Self::QueueHasNoWorker
            | Self::NoWorkers
            | Self::LongJobHangs => true,
        }
    }

    fn expected_code(self) -> &'static str {
        match self {
            Self::FourInFiveFail => "runs_failing",
            Self::JobIsSkipped => "passed_over",
            Self::QueueHasNoWorker => "queue_starved",
            Self::NoWorkers => "fleet_stalled",
            Self::ScheduleStops => "queue_silent",
            Self::TriggererDies | Self::SchedulerDies => "service_down",
            Self::CancelIsIgnored => "work_after_end",
            Self::SleepNeverEnds | Self::AnswerIsNotRead | Self::LongJobHangs => "stalled",
        }
    }

    /// Breaks an idle fleet, and returns the time from which something is wrong.
    fn begin(self, fleet: &mut Fleet) -> i64 {
        match self {
            Self::FourInFiveFail => {
                fleet.faults.failing_job = Some(CHAT.name);
                (0..30).for_each(|_| fleet.add(&CHAT));
            }
            Self::JobIsSkipped => {
                fleet.faults.skipped_job = Some(TRANSCODE.name);
                (0..3).for_each(|_| fleet.add(&TRANSCODE));
            }
            Self::QueueHasNoWorker => {
                fleet.faults.unserved_queues = vec![BACKUP.queue];
                fleet.add(&BACKUP);
            }
            Self::NoWorkers => {
                fleet.faults.unserved_queues = QUEUES.map(|(queue, _)| queue).into();
                [&CHAT, &BACKUP, &REFUND].into_iter().for_each(|job| fleet.add(job));
            }
            Self::ScheduleStops => {
                fleet.faults.stopped_schedule = Some(REINDEX.name);
                return REINDEX.schedule().unwrap().next_after(fleet.now());
            }
            Self::TriggererDies => {
                for _ in 0..3 {
                    add_waiting(fleet, &REFUND);
                }
                fleet.faults.is_triggerer_down = true;
            }
            Self::SchedulerDies => {
                fleet.faults.is_scheduler_down = true;
                fleet.add(&CHAT);
            }
            Self::CancelIsIgnored => {
                fleet.add(&TRANSCODE);
                fleet.tick();
                fleet.cancel_in_vain();
            }
            Self::SleepNeverEnds => return never_wake(fleet, &REMINDER),
            Self::AnswerIsNotRead => return never_wake(fleet, &REFUND),
            Self::LongJobHangs => {
                fleet.faults.hung_job = Some(REPORT.name);
                [&REPORT, &BACKUP].into_iter().for_each(|job| fleet.add(job));
                // No row tells a hang from a slow night, so it counts from twice the longest success.
                return fleet.now() + 2 * fleet.successes[REPORT.name].iter().max().unwrap();
            }
        }
        fleet.now()
    }

    /// Runs the outage from its start to its repair. Returns by how many seconds after its start it had paged.
    pub fn inject(self, fleet: &mut Fleet, pager: &mut Pager) -> Result<i64, String> {
        settle(fleet, pager);
        let began_at = self.begin(fleet);
        let (due_at, mut pages) = (began_at + ALLOWED_DELAY, Vec::new());
        let is_dense = std::env::var_os("SIM_EVERY_MINUTE").is_some();
        while fleet.now() < due_at + AFTERMATH {
            fleet.tick();
            let now = fleet.now();
            if now % (2 * MINUTE) == 0 {
                fleet.add(&CHAT);
            }
            let is_awaited = now >= began_at && pages.is_empty();
            let period = match (is_dense, is_awaited) {
                (true, _) => TICK,
                (false, true) => 4 * MINUTE,
                (false, false) => 15 * MINUTE,
            };
            if (due_at - now) % period == 0 {
                pages.extend(pager.look(fleet).into_iter().map(|page| (now, page)));
            }
        }
        settle(fleet, pager);
        match &pages[..] {
            _ if !pager.open.is_empty() => Err("an incident outlived the repair".to_owned()),
            [(at, page)]
                if *at <= due_at && page.condition.code.to_string() == self.expected_code() =>
            {
                Ok(at - began_at)
            }
            _ => {
                let line = |(at, page): &(i64, _)| {
                    format!("after {} s: {}", at - began_at, describe(page))
                };
                Err(format!("{:#?}", Vec::from_iter(pages.iter().map(line))))
            }
        }
    }
}

/// Adds a run and lets it reach its wait. Returns when that wait is to end.
fn add_waiting(fleet: &mut Fleet, job: &'static Job) -> i64 {
    fleet.add(job);
    let id = fleet.runs.last().unwrap().id.clone();
    loop {
        fleet.tick();
        if let Stage::Waiting { until } = fleet.runs.iter().find(|run| run.id == id).unwrap().stage
        {
            return until;
        }
    }
}

fn never_wake(fleet: &mut Fleet, job: &'static Job) -> i64 {
    fleet.faults.unwoken_job = Some(job.name);
    add_waiting(fleet, job)
}

/// Repairs everything, and lets the fleet work until it is idle and the watchdog has seen that.
fn settle(fleet: &mut Fleet, pager: &mut Pager) {
    (fleet.faults, fleet.runaway) = (Faults::default(), None);
    (0..10).for_each(|_| fleet.add(&CHAT));
    // A schedule that has stopped fires again within the hour.
    for _ in 0..2 {
        let until = fleet.now() + HOUR;
        while fleet.now() < until || !fleet.runs.is_empty() {
            fleet.tick();
        }
        pager.look(fleet);
    }
}

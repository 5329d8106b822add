//! Two watchdogs, run as from cron: each pass is a new process, and either may miss its turn.

use std::sync::Arc;

use runwatch::inside::model::*;
use runwatch::inside::ops::watchdog::Watchdog;
use runwatch::inside::ops::watchdog::pass::WatchdogOptions;

use super::faults;
use super::model::{Runs, WATCH_EVERY, Writer};
use super::world::{Reached, Shared, World};

pub fn let_time_pass(shared: &Shared) {
    let turns = {
        let mut world = shared.lock().unwrap();
        let now = world.now() + if world.goes_wrong(20) { WATCH_EVERY / 4 } else { WATCH_EVERY };
        world.set_clock(now);
        world.beat_all();
        [("first", !world.goes_wrong(20)), ("second", world.goes_wrong(40))]
    };
    for (name, _) in turns.into_iter().filter(|(_, has_turn)| *has_turn) {
        pass(shared, name);
    }
}

fn pass(shared: &Shared, name: &'static str) {
    let mut world = shared.lock().unwrap();
    let (sources, saw, mut plan) =
        (world.setup.sources.clone(), world.model.runs.clone(), world.fault_plan(110, 4));
    if world.goes_wrong(40) {
        let (shared, saw) = (Arc::clone(shared), saw.clone());
        let interruption = move || {
            faults::with_plan(Default::default(), || {
                shared.lock().unwrap().interrupt_pass(name, &saw)
            });
        };
        plan.interruption = Some((world.rng.u32(..3), Box::new(interruption)));
    }
    world.trace(format_args!("watchdog {name} starts a pass, {:?}", plan.fault));
    drop(world);
    let (answer, has_failed) = faults::with_plan(plan, || {
        Watchdog::new(options(name)).pass(&sources, &Default::default())
    });

    let mut world = shared.lock().unwrap();
    world.trace(format_args!("watchdog {name}: {:?} {}", answer.actions, answer.summary));
    world.check_pass(name, &saw);
    world.reach(Reached::FailedPass, has_failed);
    let (now, World { notices, setup, model, .. }) = (world.now(), &mut *world);
    let events = notices.check(&setup.sql, &saw, &model.runs, now, !has_failed);
    world.trace(format_args!("watchdog {name} posted {events:?}"));
    world.reach(Reached::Paged, events.contains(&"opened".to_owned()));
    world.reach(Reached::Resolved, events.contains(&"resolved".to_owned()));
    assert!(
        !has_failed
            || answer.read_status.exit(false) == Exit::CouldNotSee
            || answer.actions.iter().any(|it| it.message.starts_with("the outbox failed")),
        "a failed pass says so"
    );
}

impl World {
    /// Makes a move between a watchdog's read and its write: a paused worker wakes, or a delayed call arrives.
    fn interrupt_pass(&mut self, name: &str, saw: &Runs) {
        self.check_pass(name, saw);
        self.reach(Reached::MoveDuringPass, true);
        match self.rng.u8(..3) {
            0 => self.deliver_one(),
            roll => {
                let index = self.rng.usize(..self.workers.len());
                self.workers[index].is_paused = false;
                if roll == 1 { self.beat_all() } else { self.move_worker(index) }
            }
        }
    }

    fn check_pass(&mut self, name: &str, saw: &Runs) {
        for run in self.check(&Writer::Watchdog { name, saw, now: self.now() }) {
            self.reach(
                if run.state == "PAUSED" { Reached::Parking } else { Reached::Recovery },
                true,
            );
        }
    }
}

fn options(name: &str) -> WatchdogOptions {
    WatchdogOptions {
        name: name.to_owned(),
        scope: WatchScope("fleet".to_owned()),
        interval: Span::seconds(WATCH_EVERY),
        slots: None,

        learns_interval: false,
        dry_run: false,
        forget: Vec::new(),
        // A receiver with no address is sent nothing, so its notices stay in the outbox for the model to take.
        config: toml::from_str(
            "receivers = [{ kind = 'webhook', url = { env = 'SIM_NO_ADDRESS' } }]",
        )
        .unwrap(),
    }
}

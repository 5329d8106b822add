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
        let now = world.now() + if world.mishap(20) { WATCH_EVERY / 4 } else { WATCH_EVERY };
        world.set_clock(now);
        world.beat_all();
        [("first", !world.mishap(20)), ("second", world.mishap(40))]
    };
    for (name, _) in turns.into_iter().filter(|(_, has_turn)| *has_turn) {
        pass(shared, name);
    }
}

fn pass(shared: &Shared, name: &'static str) {
    let mut world = shared.lock().unwrap();
    let (sources, saw, mut cue) =
        (world.rig.sources.clone(), world.model.runs.clone(), world.cue(110, 4));
    if world.mishap(40) {
        let (shared, saw) = (Arc::clone(shared), saw.clone());
        let interlude = move || {
            faults::under(Default::default(), || shared.lock().unwrap().cut_in(name, &saw));
        };
        cue.interlude = Some((world.rng.u32(..3), Box::new(interlude)));
    }
    world.signature(format_args!("watchdog {name} starts a pass, {:?}", cue.fault));
    drop(world);
    let (answer, has_failed) =
        faults::under(cue, || Watchdog::new(options(name)).pass(&sources, &Default::default()));

    let mut world = shared.lock().unwrap();
    world.signature(format_args!("watchdog {name}: {:?} {}", answer.actions, answer.summary));
    world.check_pass(name, &saw);
    world.reach(Reached::FailedPass, has_failed);
    let (now, World { pages, rig, model, .. }) = (world.now(), &mut *world);
    let events = pages.check(&rig.sql, &saw, &model.runs, now, !has_failed);
    world.signature(format_args!("watchdog {name} posted {events:?}"));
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
    /// Between a watchdog's look and its write, a paused worker wakes or a delayed call arrives.
    fn cut_in(&mut self, name: &str, saw: &Runs) {
        self.check_pass(name, saw);
        self.reach(Reached::MoveDuringPass, true);
        match self.rng.u8(..3) {
            0 => self.deliver_one(),
            roll => {
                let place = self.rng.usize(..self.workers.len());
                self.workers[place].is_paused = false;
                if roll == 1 { self.beat_all() } else { self.move_worker(place) }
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
        // With no address it sends nothing, and its notices stay for the model to take.
        config: toml::from_str(
            "receivers = [{ kind = 'webhook', url = { env = 'SIM_NO_ADDRESS' } }]",
        )
        .unwrap(),
    }
}

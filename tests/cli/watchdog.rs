//! `watch` and `ack`.

mod actions;
mod alertmanager;
mod alerts;
mod incidents;
pub mod injections;
mod proxies;
pub mod receiver;
mod receivers;
mod restraint;
mod schema_v1;
mod service;

use serde_json::Value;

use crate::support::{MINUTE, World, each};

/// One pass, as cron would run it every minute.
#[track_caller]
fn pass(world: &World) -> Value {
    world.ok("watch --once --interval 1m --name dog")
}

/// Makes one pass a minute for `minutes`, calling `before` ahead of each. Returns all their actions and
/// notices.
#[track_caller]
fn watch_for(world: &World, minutes: i64, mut before: impl FnMut()) -> (Value, Value) {
    let (mut actions, mut notices) = (Vec::new(), Vec::new());
    for _ in 0..minutes {
        world.advance(MINUTE);
        before();
        let answer = pass(world);
        actions.extend(answer["actions"].as_array().unwrap().clone());
        notices.extend(answer["notices"].as_array().unwrap().clone());
    }
    (actions.into(), notices.into())
}

/// The names of the actions, without the notes.
fn actions_taken(actions: &Value) -> Vec<String> {
    each(actions, "action").into_iter().filter(|action| action != "note").collect()
}

/// Each notice's event and code, such as `opened dead`.
fn events(notices: &Value) -> Vec<String> {
    each(notices, "event")
        .iter()
        .zip(each(notices, "code"))
        .map(|(event, code)| format!("{event} {code}"))
        .collect()
}

/// The run's audit events of one kind, oldest first.
#[track_caller]
fn audited(world: &World, run: &str, action: &str) -> Vec<Value> {
    let events = world.ok(&format!("history {run}"))["events"].take();
    events.as_array().unwrap().iter().filter(|event| event["action"] == action).cloned().collect()
}

fn configure(world: &World, watch: &str) {
    world.write(".config/runwatch/config.toml", format!("[watch]\n{watch}\n"));
}

fn beat(world: &World, worker: &str) {
    world.ok(&format!("worker beat --worker {worker}"));
}

/// Starts runs `r0`, `r1` and so on under a worker that sends no heartbeats, and lets them stall.
fn stall(world: &World, count: usize) {
    (0..count).for_each(|number| {
        assert_eq!(world.start(&format!("r{number}"), "w", "--beat-every never"), 1)
    });
    world.advance(11 * MINUTE);
}

fn finish(world: &World, run: &str) {
    world.ok(&format!("worker finish {run} --token 1 --outcome succeeded"));
}

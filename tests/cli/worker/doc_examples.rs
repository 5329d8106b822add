//! Runs the examples in docs/workers.md, exactly as they are printed.

use std::process::{Command, Stdio};

use serde_json::json;

use super::{count, example};
use crate::support::{CommandOutput, Running, World, assert_has, skip, wait_until};

const PAGE: &str = include_str!("../../../docs/workers.md");

fn block(language: &str, index: usize) -> &'static str {
    let opening = format!("```{language}\n");
    PAGE.split(&opening).nth(index + 1).unwrap().split("```").next().unwrap()
}

#[track_caller]
fn assert_done(world: &World, run: &str, events: i64) {
    let expected = json!({"state": "SUCCEEDED", "progress_seq": events, "warnings": []});
    assert_has(&world.status(run), expected);
}

fn queued() -> World {
    let world = World::on_system_clock();
    for line in ["init", "enqueue a", "enqueue b", "enqueue later --not-before 1h"] {
        world.ok(line);
    }
    world
}

/// The `python3` command, or `None` on a machine with no Python.
fn python(world: &World) -> Option<Command> {
    let probe =
        world.program("python3").args(["-c", "import sqlite3"]).stderr(Stdio::null()).status();
    if !probe.is_ok_and(|status| status.success()) {
        skip("there is no python3 with sqlite3");
        return None;
    }
    world.write("worker.py", block("python", 2));
    let mut command = world.program("python3");
    command.args(["worker.py", "runs.db"]);
    Some(command)
}

#[test]
fn the_shell_worker() {
    let world = World::new();
    world.write("report.sh", block("sh", 0));
    world.shell(block("sh", 1)).exits(0);
    assert_done(&world, "report-7", 5);
    assert_eq!(world.read("outbox.txt"), "report-7\n");
}

#[test]
fn the_rust_worker() {
    assert_eq!(block("rust", 0), include_str!("example.rs"));
    let world = queued();
    example::drain(&world.path("runs.db"), &world.path("outbox.txt")).unwrap();
    assert_done(&world, "b", 5);
    assert_eq!(world.read("outbox.txt"), "a\nb\n");
}

#[test]
fn the_python_client() {
    let Some((world, ran)) = super::python::run(block("python", 0)) else { return };
    ran.exits(0);
    assert_done(&world, "b", 5);
    assert_eq!(world.read("outbox.txt"), "a\nb\n");
}

#[test]
fn the_python_worker() {
    let world = queued();
    let Some(python) = python(&world) else { return };
    CommandOutput::of(python, "").exits(0);
    assert_done(&world, "a", 4);
    assert_done(&world, "b", 4);
    assert_eq!(world.status("later")["state"], "QUEUED");
}

#[test]
fn the_python_worker_stops_on_zero_rows() {
    let world = queued();
    let Some(mut python) = python(&world) else { return };
    // The worker then blocks on its second page, which is a named pipe.
    world.shell("mkfifo page-2.txt").exits(0);
    let mut worker = Running(python.spawn().unwrap());
    wait_until("it has moved and beaten", || {
        count(&world, "run_progress") == 1 && count(&world, "heartbeats") > 0
    });
    assert_has(&world.status("a"), json!({"lease_owner": "python-1", "liveness": "alive"}));
    world.operate(0, "cancel a");
    assert_eq!(world.read("page-2.txt"), "page 2\n");
    assert_eq!(worker.wait(), Some(4));
    assert_has(&world.status("a"), json!({"state": "CANCELLED", "progress_seq": 1}));
}

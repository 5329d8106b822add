//! A database file that is swapped under a running watchdog.

use std::fs;

use nix::sys::signal::Signal;
use nix::sys::wait::{WaitPidFlag, waitpid};
use nix::unistd::Pid;

use super::assert_sound;
use crate::support::{MINUTE, World, wait_until};

#[test]
fn the_watchdog_follows_a_file_that_is_removed_and_replaced() {
    let mut world = World::new();
    for (folder, run) in [("next", "restored"), ("live", "original")] {
        fs::create_dir(world.path(folder)).unwrap();
        world.db = format!("{folder}/runs.db");
        world.ok("init");
        world.start(run, "w1", "--beat-every never");
        // The restored run is stalled by the time that it appears.
        world.advance(if run == "restored" { 11 * MINUTE } else { 0 });
    }
    let mut dog = world.spawn("dog", "watch --interval 1s -o jsonl");
    let hears = |text: &str| wait_until(text, || world.read("dog.out").contains(text));
    hears("\"complete\":true");

    // The folder moves, so that each file keeps its own -wal.
    fs::rename(world.path("live"), world.path("old")).unwrap();
    hears("\"complete\":false");
    fs::rename(world.path("next"), world.path("live")).unwrap();
    hears("\"run_id\":\"restored\"");
    dog.signal(Signal::SIGTERM);
    assert_eq!(dog.wait(), Some(0));

    world.run("history restored").exits(0).says("watchdog@");
    assert_sound(&world);
    world.db = "old/runs.db".to_owned();
    assert!(!world.run("ack").stdout.contains("restored"));
    assert_eq!(world.status("original")["verdict"], "ok");
}

#[test]
fn the_watchdog_writes_to_the_file_that_was_moved_over_its_own() {
    let world = World::initialised();
    world.ok("init --db next.db");
    world.ok("enqueue restored --db next.db");
    world.ok("worker claim --worker w1 --beat-every never --db next.db");
    world.advance(11 * MINUTE);
    let mut dog = world.spawn("dog", "watch --interval 1s -o jsonl");
    // Between passes the watchdog must keep no -wal file, since SQLite would replay it into the new database.
    wait_until("a pass is over", || world.read("dog.out").contains("summary"));
    wait_until("it is stopped between two passes", || {
        dog.signal(Signal::SIGSTOP);
        waitpid(Pid::from_raw(dog.0.id() as i32), Some(WaitPidFlag::WUNTRACED)).unwrap();
        let is_between = !world.path("runs.db-wal").exists();
        if is_between {
            fs::rename(world.path("next.db"), world.path("runs.db")).unwrap();
        }
        dog.signal(Signal::SIGCONT);
        is_between
    });
    wait_until("it sees the new run", || world.read("dog.out").contains("\"restored\""));
    dog.signal(Signal::SIGTERM);
    assert_eq!(dog.wait(), Some(0));
    world.run("history restored").exits(0).says("watchdog@");
    assert_sound(&world);
}

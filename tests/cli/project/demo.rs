//! `demo`, and the commands that it prints.

use crate::support::{HOUR, MINUTE, World, each};

const VERDICTS: [&str; 10] = [
    "needs_reconcile",
    "dead",
    "looping",
    "stalled",
    "waiting",
    "waiting",
    "waiting",
    "waiting",
    "ok",
    "waiting",
];

fn verdicts(world: &World) -> Vec<String> {
    each(&world.ok("status --db runwatch-demo.db")["runs"], "verdict")
}

#[test]
fn it_shows_six_verdicts_that_last() {
    let world = World::new();
    let shown = world.run("demo").exits(0).stdout;
    for command in ["stalled", "status deploy-81"] {
        let real = world.run(&format!("{command} --db runwatch-demo.db")).stdout;
        assert!(!real.is_empty() && shown.contains(&real), "{real}\nis not in\n{shown}");
    }
    assert!(shown.contains("3 of 3 sessions limited until 07:00 UTC"), "{shown}");
    assert!(!world.path("runs.db").exists(), "RUNWATCH_DB is ignored");
    for wait in [0, 15 * MINUTE, 2 * HOUR] {
        world.advance(wait);
        assert_eq!(verdicts(&world), VERDICTS);
    }
}

#[test]
fn its_commands_work_later_and_a_second_demo_starts_afresh() {
    let world = World::new();
    let answer = world.ok("demo");
    world.advance(20 * MINUTE);
    for command in answer["next"].as_array().unwrap() {
        world.shell(command.as_str().unwrap()).exits(0);
    }
    assert_eq!(
        verdicts(&world),
        [
            "looping", "stalled", "waiting", "waiting", "waiting", "waiting", "ok", "waiting",
            "queued", "queued"
        ]
    );
    world.ok("demo");
    assert_eq!(verdicts(&world), VERDICTS);
}

#[test]
fn it_replaces_nothing_that_it_did_not_make() {
    let world = World::initialised();
    world.ok("enqueue deploy-81");
    world.write("notes.txt", "mine");
    world.write("empty.db", "");
    world.write("lost.db-wal", "all that is left");
    std::os::unix::fs::symlink("elsewhere.db", world.path("link.db")).unwrap();
    for name in ["runs.db", "notes.txt", "empty.db", "lost.db", "link.db", "."] {
        let before = std::fs::read(world.path(name)).ok();
        world.run(&format!("demo --db {name}")).exits(6).says("did not make it");
        assert_eq!(std::fs::read(world.path(name)).ok(), before, "{name}");
    }
    world.run("demo --db nowhere/demo.db").exits(3).says("cannot be made");
    world.run("demo --db 'a b*.db'").exits(0).says("STALLED");
}

#[test]
fn it_says_how_to_reach_a_program_that_is_off_the_path() {
    let world = World::new();
    let shown = world.shell("program=$(command -v runwatch); PATH=/nowhere \"$program\" demo");
    shown.exits(0).says("export PATH=");
    assert!(!world.run("demo").stdout.contains("export PATH="));
}

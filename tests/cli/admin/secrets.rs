//! Passwords are masked in output, notices and the audit log, and new databases are private.

use std::fs;
use std::os::unix::fs::PermissionsExt;

use serde_json::{Value, json};

use super::column;
use crate::support::{CommandOutput, MINUTE, World, assert_has};

const URL: &str = "postgres://app:s3cret@db.invalid/app";
const MASKED: &str = "postgres://app:***@db.invalid/app";

#[test]
fn a_password_is_not_printed_sent_or_audited() {
    let world = World::initialised();
    world.write(".config/runwatch/config.toml", "[watch]\nnotify = 'cat >> sent; exit 1'\n");
    for number in 1..=5 {
        let run = format!("failed{number}");
        world.start(&run, "w1", "");
        let detail = json!({ "error": format!("cannot connect to {URL}") });
        world.ok(&format!("worker finish {run} --token 1 --outcome failed --detail '{detail}'"));
    }
    world.start("r1", "w2", "");
    world.ok(&format!("worker step r1 --token 1 --tool 'psql {URL}'"));
    world.ok(&format!("worker effect begin r1 --token 1 --key load --detail '[\"{URL}\"]'"));
    world.ok("worker beat --worker w2 --state 'Server=db;Password=s3cret'");
    world.advance(11 * MINUTE);
    let mut printed = world.run("watch --once").stdout;
    world.ok("pause r1 --yes --reason 'password=s3cret was rotated'");

    for line in [
        "status --all",
        "status r1",
        "status failed1",
        "status r1 --at '5m ago'",
        "stalled",
        "stalled -o nagios",
        "stalled -o prometheus",
        "reconcile",
        "history",
        "history r1 -o markdown",
        "history -o jsonl",
        "ack",
        &format!("status {URL}"),
        "status --db 'Server=db;Password=s3cret'",
    ] {
        for format in ["", "--json"] {
            let CommandOutput { stdout, stderr, .. } = world.run(&format!("{line} {format}"));
            printed += &(stdout + &stderr);
        }
    }
    let stored = [
        "SELECT coalesce(reason, '') || coalesce(evidence, '') || image || coalesce(effect, '') FROM runwatch_audit",
        "SELECT record FROM runwatch_incidents",
        "SELECT notice FROM runwatch_outbox",
    ];
    let stored = stored.map(|query| column(&world, query).concat());
    for text in stored.into_iter().chain([printed, world.read("sent")]) {
        assert!(!text.contains("s3cret") && text.contains(MASKED), "{text}");
    }
}

#[test]
fn a_password_that_is_cut_short_does_not_show() {
    let world = World::initialised();
    world.start("r1", "w1", "");
    let detail = json!({ "error": format!("redis://:{}@cache", "s3cret".repeat(100)) });
    world.ok(&format!("worker finish r1 --token 1 --outcome failed --detail '{detail}'"));
    assert!(!world.run("status r1").says("redis://:***@cache").stdout.contains("s3cret"));
}

#[test]
fn a_worker_and_a_probe_get_their_data_unchanged() {
    let world = World::initialised();
    let data = json!({ "db": URL });
    world.ok(&format!("enqueue r1 --payload '{data}'"));
    world.claim("r1", "w1", "");
    for verb in [
        "effect begin --key make",
        &format!("effect end --key make --outcome applied --result '{data}'"),
        "block --reason where --next-action say --needs-answer",
        "release --reason waiting",
    ] {
        world.ok(&format!("worker {verb} r1 --token 1"));
    }
    world.operate(0, &format!("resume r1 --answer '{data}'"));

    let lines = [
        json!({"command": "claim"}),
        json!({"command": "effect begin", "run": "r1", "token": 4, "key": "make"}),
        json!({"command": "release", "run": "r1", "token": 4, "reason": "done for now"}),
    ];
    let input = lines.map(|line| format!("{line}\n")).concat();
    let served =
        CommandOutput::of(world.command("worker serve --worker w1"), input).exits(0).stdout;
    let served: Vec<Value> = served.lines().map(|it| serde_json::from_str(it).unwrap()).collect();
    assert_has(&served[0], json!({"payload": data, "answer": data}));
    assert_has(&served[1], json!({"skip": true, "result": data}));

    let claimed = world.ok("worker claim --worker w1");
    assert_has(&claimed, json!({"payload": data, "answer": data}));
    let begin = format!("worker effect begin r1 --token {}", claimed["token"]);
    assert_eq!(world.ok(&format!("{begin} --key make"))["result"], data);
    world.ok(&format!("{begin} --key drop --detail '{data}'"));
    world.operate(0, "lease revoke r1 --force");
    world.run("reconcile r1 --probe 'cat > asked; echo applied' --reason drill --yes").exits(0);
    assert!(world.read("asked").contains(URL));
}

#[test]
fn a_run_id_that_looks_like_a_secret_stays_usable() {
    let world = World::initialised();
    let id = "https://example.com/feed?page_token=7";
    assert_eq!(world.run(&format!("enqueue '{id}'")).exits(0).stdout.trim(), id);
    assert_eq!(world.ok("worker claim --worker w1 --phase executing")["run"]["run_id"], id);
    world.advance(30 * MINUTE);
    let screen = world.run("stalled").says(id).stdout;
    assert_eq!(world.ok(&format!("status '{id}' --at '1m ago'"))["run"]["run_id"], id);
    let suggested = screen.lines().find(|line| line.contains("runwatch status")).unwrap();
    assert_eq!(world.shell(&format!("{suggested} --json")).json()["run"]["run_id"], id);
}

#[test]
fn new_databases_are_closed_to_other_users() {
    let world = World::new();
    world
        .shell(
            "umask 022 && runwatch init && runwatch demo --db demo.db && runwatch snapshot copy.db \
             && runwatch init --db loaded.db --from copy.db \
             && install -m 664 /dev/null shared.db && runwatch init --db shared.db",
        )
        .exits(0);
    let open = world.sqlite();
    open.execute("INSERT INTO heartbeats (worker_id, ts) VALUES ('w1', 0)", []).unwrap();
    let mode = |name| fs::metadata(world.path(name)).unwrap().permissions().mode() & 0o777;
    for name in ["runs.db", "runs.db-wal", "runs.db-shm", "demo.db", "copy.db", "loaded.db"] {
        assert_eq!(mode(name), 0o600, "{name}");
    }
    assert_eq!(mode("shared.db"), 0o660);
}

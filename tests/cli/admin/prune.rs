//! `prune`: what it removes, what it keeps, and how a pruned id behaves afterwards.

use serde_json::{Value, json};

use super::{column, finish};
use crate::support::{CommandOutput, HOUR, MINUTE, Plain, Run, World, assert_has};

const DAY: i64 = 24 * HOUR;

#[test]
fn it_previews_and_then_removes_only_old_settled_runs() {
    let world = World::initialised();
    finish(&world, "old");
    world.start("working", "w2", "");
    let token = world.start("unsettled", "w3", "");
    world.ok(&format!("worker effect begin unsettled --token {token} --key pay"));
    world.operate(0, "cancel unsettled");
    world.advance(31 * DAY);
    finish(&world, "recent");
    let runs = || column(&world, "SELECT run_id FROM agent_runs ORDER BY 1");

    let preview = world.ok("prune --older-than 30d --archive old.jsonl");
    assert_has(
        &preview,
        json!({"changed": false, "dry_run": true, "removed": {"runs": 1}, "kept_unsettled": 1}),
    );
    world.ok("prune --older-than 30d --yes --dry-run");
    assert_eq!(runs().len(), 4);
    assert!(!world.path("old.jsonl").exists());

    let done =
        world.shell(&format!("{} -o json", preview["next"][0].as_str().unwrap())).exits(0).json();
    assert_has(&done, json!({"changed": true, "removed": preview["removed"]}));
    assert_eq!(runs(), ["recent", "unsettled", "working"]);
    for table in ["run_progress", "runwatch_audit", "runwatch_keys", "runwatch_payloads"] {
        assert_eq!(
            column(&world, &format!("SELECT count(*) FROM {table} WHERE run_id = 'old'")),
            ["0"]
        );
    }
    let archive: Vec<Value> =
        world.read("old.jsonl").lines().map(|line| serde_json::from_str(line).unwrap()).collect();
    let of = |table: &str| archive.iter().filter(|line| line["table"] == table).collect::<Vec<_>>();
    assert_has(of("agent_runs")[0], json!({"row": {"run_id": "old", "state": "SUCCEEDED"}}));
    assert_eq!(done["removed"]["events"], of("run_progress").len());
    assert_eq!(done["removed"]["audit_events"], of("runwatch_audit").len());
    assert_eq!(world.ok("prune --older-than 30d --yes")["changed"], false);
}

#[test]
fn a_pruned_id_answers_as_it_did_when_it_was_only_finished() {
    let world = World::initialised();
    finish(&world, "r1");
    let same = json!({"command": "enqueue", "run": "r1", "payload": {"to": "private"}});
    let check = || {
        let again = world.ok(r#"enqueue r1 --payload '{ "to": "private" }'"#);
        assert_has(&again, json!({"changed": false, "run": {"state": "SUCCEEDED"}}));
        world.json(6, "enqueue r1 --payload 2");
        world.json(6, r#"enqueue r1 --payload '{"to": "private"}' --queue other"#);
        world.json(6, "worker claim --worker w2 --run r1");
        world.run("worker exec --worker w2 --run r1 -- touch ran").exits(6);
        let serve = |line: &Value| {
            CommandOutput::of(world.command("worker serve --worker w2"), line.to_string())
        };
        assert_eq!(serve(&same).json()["changed"], false);
        let status = serve(&json!({"command": "status", "run": "r1"})).json();
        assert_eq!(status["run"]["state"], "SUCCEEDED");
        world.json(5, "worker claim --worker w2");
    };
    check();
    let newest_audit = || column(&world, "SELECT max(id) FROM runwatch_audit");
    let before = newest_audit();
    world.advance(2 * DAY);
    world.ok("prune --older-than 1d --yes");
    world.json(5, "status r1");
    check();
    world.json(4, "worker finish r1 --token 1 --outcome failed");
    assert_eq!(newest_audit(), before);
    assert_eq!(column(&world, "SELECT count(*) FROM agent_runs"), ["0"]);
    let kept = "SELECT record FROM runwatch_effects UNION ALL SELECT record FROM runwatch_runs";
    assert!(!column(&world, kept).concat().contains("private"));

    // Version 0.1 kept no record of a pruned run.
    world.sqlite().execute("UPDATE runwatch_runs SET record = NULL", []).unwrap();
    assert_eq!(world.ok("enqueue r1 --payload 2")["changed"], false);
    world.run("worker exec --worker w2 --run r1 -- touch ran").exits(6).says("pruned");
    assert!(!world.path("ran").exists());
    world.ok("doctor");
}

#[test]
fn a_retried_parent_finds_its_pruned_subrun_done() {
    let world = World::initialised();
    let end = |run: &str, outcome: &str| {
        let token = world.claim(run, "w1", "");
        world.ok(&format!("worker finish {run} --token {token} --outcome {outcome}"));
    };
    world.ok("enqueue job");
    end("job", "failed");
    world.operate(0, "retry job");
    world.ok("enqueue part --parent job.retry-1");
    end("part", "succeeded");
    end("job.retry-1", "failed");
    world.operate(0, "retry job.retry-1");
    world.advance(2 * DAY);
    assert_eq!(world.ok("prune --older-than 1d --yes")["removed"]["runs"], 3);

    world.operate(6, "retry job");
    assert_eq!(world.ok("enqueue part --parent job.retry-2")["changed"], false);
    let token = world.claim("job.retry-2", "w1", "");
    let block = format!("worker block job.retry-2 --token {token} --on part");
    assert_eq!(world.run(&format!("{block} --reason part --next-action wait")).exits(0).stderr, "");
    assert_eq!(world.status("job.retry-2")["warnings"], json!([]));
}

#[test]
fn subruns_stay_while_they_count_towards_a_live_runs_budget() {
    let world = World::initialised();
    world.ok("policy set max_subruns=5");
    world.start("job", "w1", "");
    world.ok("enqueue part --parent job");
    world.operate(0, "cancel part");
    world.advance(2 * DAY);
    assert_eq!(world.ok("prune --older-than 1d --yes")["removed"]["runs"], 0);
}

#[test]
fn a_pruned_session_goes_on_as_a_new_run() {
    let world = World::initialised();
    let hear = |event: &str| {
        let event = json!({"session_id": "s", "hook_event_name": event});
        assert_eq!(
            CommandOutput::of(world.command("worker hook"), event.to_string()).exits(0).stdout,
            ""
        );
    };
    ["UserPromptSubmit", "Stop", "SessionEnd"].into_iter().for_each(hear);
    world.advance(2 * DAY);
    world.ok("prune --older-than 1d --yes");
    hear("UserPromptSubmit");
    assert_eq!(column(&world, "SELECT run_id FROM agent_runs"), ["s.2"]);
}

#[test]
fn thinning_keeps_the_first_and_last_heartbeat_between_gaps_across_batches() {
    let world = World::new();
    let plain = Plain::new(&world);
    plain.execute("BEGIN");
    // Heartbeats from 6000 to 1500 minutes ago, then a silence, then from 1490 minutes ago until now.
    for age in (0..=6000).rev().filter(|age| !(1491..1500).contains(age)) {
        plain.beat("steady", age * MINUTE, "");
    }
    (3000..3005).rev().for_each(|age| plain.beat("gone", age * MINUTE, ""));
    plain.execute("COMMIT");
    world.ok("init");
    let preview = world.ok("prune --older-than 1d");
    assert_eq!(preview["removed"]["beats"], 4499 + 48 + 3);
    assert_eq!(world.ok("prune --older-than 1d --yes")["removed"], preview["removed"]);
    let kept = |worker: &str| {
        column(
            &world,
            &format!(
                "SELECT ts FROM heartbeats WHERE worker_id = '{worker}' ORDER BY rowid LIMIT 6"
            ),
        )
    };
    assert_eq!(
        kept("steady"),
        [6000, 1500, 1490, 1441, 1440, 1439].map(|age| plain.ago(age * MINUTE))
    );
    assert_eq!(kept("gone"), [3004, 3000].map(|age| plain.ago(age * MINUTE)));
    assert_eq!(
        column(&world, "SELECT value FROM runwatch_meta WHERE name = 'beats_thinned_before'"),
        ["2026-08-17T04:00:00.000Z"]
    );
}

#[test]
fn it_pages_through_an_owners_runs_and_keeps_those_of_unknown_age() {
    let world = World::new();
    let plain = Plain::new(&world);
    plain.execute("BEGIN");
    for number in 0..450 {
        plain.add(Run::executing(&format!("r{number}"), 9 * DAY).in_state("succeeded"));
    }
    plain.execute("UPDATE agent_runs SET updated_at = 'last week' WHERE run_id = 'r7'");
    plain.execute("COMMIT");
    world.run("prune --older-than 1d --yes").exits(6).says("init");
    world.ok("init");
    assert_eq!(world.ok("prune --older-than 1d --beats-only --yes")["changed"], false);
    assert_has(
        &world.ok("prune --older-than 1d --yes"),
        json!({"removed": {"runs": 449, "events": 1347}, "kept_undated": 1}),
    );
    assert_eq!(world.ok("enqueue r8")["changed"], false);
}

#[test]
fn nothing_is_removed_without_its_archive_or_a_clear_age() {
    let world = World::initialised();
    finish(&world, "r1");
    world.advance(2 * DAY);
    world.run("prune --older-than 1d --yes --archive runs.db").exits(6).says("already exists");
    world.run("prune --older-than 1d --yes --archive absent/old.jsonl").exits(3);
    world.run("prune --older-than 30 --yes").exits(2).says("unit");
    world.run("prune --yes").exits(2);
    assert_eq!(world.status("r1")["state"], "SUCCEEDED");
}

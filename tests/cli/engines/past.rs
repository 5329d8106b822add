//! `--at` and `history` on mapped sources, from an engine's own changes of state or from its rows and steps.

use nix::sys::signal::Signal;
use serde_json::{Value, json};

use super::mappings::with;
use super::{EngineFixture, configure};
use crate::support::{HOUR, MINUTE, World, assert_has, each, wait_until};

/// The kind or action of each event in the history of `run`.
fn account(world: &World, run: &str) -> Vec<String> {
    names(&world.ok(&format!("history {run}"))["events"])
}

fn names(events: &Value) -> Vec<String> {
    let name =
        |event: &Value| event["kind"].as_str().or(event["action"].as_str()).map(String::from);
    events.as_array().unwrap().iter().filter_map(name).collect()
}

fn verdicts<const N: usize>(world: &World, run: &str, minutes_ago: [i64; N]) -> [Value; N] {
    minutes_ago.map(|ago| world.status(&format!("{run} --at {ago}m"))["verdict"].take())
}

/// Checks that each recorded run's history ends in its present state. Returns every change of state.
pub(super) fn assert_accounts(recorded: &EngineFixture, flags: &str) -> Vec<Value> {
    let events = recorded.ok(&format!("history --since 1h --type state {flags}"))["events"].take();
    let events = events.as_array().unwrap();
    let board = recorded.ok(&format!("status --since 1h {flags}"));
    for run in board["runs"].as_array().unwrap() {
        let last = events.iter().rfind(|event| event["run_id"] == run["run_id"]);
        assert_eq!(last.map(|event| &event["after"]["state"]), Some(&run["state"]), "{run:#}");
    }
    let essentials = |event: &Value| json!([event["run_id"], event["at"], event["kind"]]);
    let mut changes: Vec<_> = events.iter().map(essentials).collect();
    changes.sort_by_key(Value::to_string);
    changes
}

/// A DBOS database whose clock is at the moment of its recording, and that has no workflows.
fn empty_dbos() -> EngineFixture {
    let dbos = EngineFixture::of("dbos-sqlite").unwrap();
    dbos.sql(
        "DELETE FROM operation_outputs; DELETE FROM workflow_output; DELETE FROM workflow_status",
    );
    dbos
}

/// Adds a workflow that was created 90 minutes ago. `columns` overrides some of its columns.
fn workflow(dbos: &EngineFixture, id: &str, status: &str, changed_ago: i64, columns: &str) {
    let (created_at, at) = (dbos.now() - 90 * MINUTE, dbos.now() - changed_ago * MINUTE);
    dbos.sql(&format!(
        "INSERT INTO workflow_status (workflow_uuid, name, status, executor_id, recovery_attempts, created_at, updated_at)
         VALUES ('{id}', '{id}', '{status}', 'pod-1', 1, {created_at}, {at});
         UPDATE workflow_status SET completed_at = CASE WHEN status NOT IN ('PENDING', 'ENQUEUED') THEN updated_at END {columns}
         WHERE workflow_uuid = '{id}'"
    ));
}

fn step(dbos: &EngineFixture, id: &str, name: &str, ago: i64, output: &str) {
    let at = dbos.now() - ago * MINUTE;
    dbos.sql(&format!(
        "INSERT INTO operation_outputs (workflow_uuid, function_id, function_name, output, serialization, started_at_epoch_ms, completed_at_epoch_ms)
         SELECT '{id}', count(*) + 1, '{name}', '{output}', 'portable_json', {at}, {at} FROM operation_outputs WHERE workflow_uuid = '{id}'"
    ));
}

#[test]
fn recorded_workflows_that_have_all_ended_keep_their_past_verdicts() {
    let dbos = EngineFixture::of("dbos-sqlite").unwrap();
    let (then, later) = (dbos.now(), dbos.now() + HOUR);
    dbos.advance(2 * HOUR);
    dbos.sql(&format!(
        "UPDATE workflow_status SET status = 'PENDING', started_at_epoch_ms = {later}, recovery_attempts = 1 WHERE status = 'ENQUEUED';
         INSERT INTO operation_outputs (workflow_uuid, function_id, function_name, started_at_epoch_ms, completed_at_epoch_ms)
         SELECT workflow_uuid, 1000, 'last', {later}, {later} FROM workflow_status WHERE status = 'PENDING';
         UPDATE workflow_status SET status = 'SUCCESS', updated_at = {later}, completed_at = {later} WHERE status = 'PENDING'"
    ));
    let flags = format!("--at {then} {}", dbos.header("flags")[0]);
    let board = dbos.ok(&format!("status --since 1d {flags}"));
    for run in dbos.header("run") {
        let [id, verdict, _] = run.split(" | ").collect::<Vec<_>>()[..] else { panic!("{run}") };
        let found = board["runs"].as_array().unwrap().iter().find(|it| it["run_id"] == id);
        assert_eq!(found.unwrap()["verdict"], verdict, "{run}");
    }
    assert_eq!(dbos.json(1, &format!("stalled {flags}"))["complete"], true);
}

#[test]
fn a_gap_between_two_steps_was_a_stall_and_a_sleep_was_not() {
    let dbos = empty_dbos();
    for id in ["stuck", "asleep"] {
        workflow(&dbos, id, "SUCCESS", 20, "");
        step(&dbos, id, "reserve", 89, "\"r1\"");
    }
    step(&dbos, "asleep", "DBOS.sleep", 89, &(dbos.now() - 40 * MINUTE).to_string());
    for id in ["stuck", "asleep"] {
        step(&dbos, id, "charge", 39, "\"ch_1\"");
    }
    assert_eq!(
        verdicts(&dbos, "stuck", [85, 60, 35, 25, 10]),
        ["ok", "stalled", "ok", "stalled", "done"]
    );
    assert_eq!(verdicts(&dbos, "asleep", [85, 60, 35]), ["ok"; 3]);
    assert_has(
        &dbos.status("stuck --at 60m"),
        json!({"lease_owner": "pod-1", "fence": null, "progress_seq": 1}),
    );
    dbos.json(5, "status stuck --at 2h");
    assert_eq!(each(&dbos.json(1, "stalled --at 60m")["runs"], "run_id"), ["stuck"]);

    assert_eq!(
        account(&dbos, "stuck"),
        ["created", "started", "step_completed", "step_completed", "run_succeeded", "succeeded"]
    );
    dbos.run("history stuck").says("50m without progress").says("step_completed charge");
    assert!(!dbos.run("history asleep").stdout.contains("50m without progress"));
}

#[test]
fn a_workflow_is_judged_through_its_queue_a_recovery_and_a_cancel() {
    let dbos = empty_dbos();
    let started = format!(", started_at_epoch_ms = {}", dbos.now() - 50 * MINUTE);
    workflow(&dbos, "queued", "SUCCESS", 49, &format!("{started}, queue_name = 'main'"));
    let recovered =
        format!("{started}, queue_name = '_dbos_internal_queue', recovery_attempts = 2");
    workflow(&dbos, "recovered", "SUCCESS", 49, &recovered);
    step(&dbos, "recovered", "reserve", 85, "1");
    workflow(&dbos, "cancelled", "CANCELLED", 49, "");
    workflow(&dbos, "never_ran", "CANCELLED", 49, ", queue_name = 'main', recovery_attempts = 0");
    let at_60 = |run| dbos.status(&format!("{run} --at 60m"))["verdict"].take();
    assert_eq!(
        ["queued", "recovered", "cancelled", "never_ran"].map(at_60),
        ["queued", "stalled", "stalled", "queued"]
    );
    dbos.run("history recovered").says("started attempt 2, by pod-1");
    dbos.json(1, "stalled --at 60m");

    // Cancelling clears the start time, and with no step nothing else shows when it left its queue.
    workflow(&dbos, "lost", "CANCELLED", 49, ", queue_name = 'main'");
    assert_eq!(at_60("lost"), "unreadable");
    assert_eq!(account(&dbos, "lost"), ["created", "not_recorded", "cancelled"]);
    dbos.run("stalled --at 60m").exits(3).says("not on record");
    dbos.json(0, "stalled --at 40m");
}

#[test]
fn the_ledger_accounts_for_what_its_writes_erased() {
    let dbos = empty_dbos();
    let started =
        format!(", started_at_epoch_ms = {}, queue_name = 'main'", dbos.now() - 80 * MINUTE);
    workflow(&dbos, "order", "PENDING", 80, &started);
    for line in ["lease extend order --for 15m", "lease revoke order"] {
        dbos.operate(0, line);
        dbos.advance(30 * MINUTE);
    }
    assert_eq!(
        verdicts(&dbos, "order", [145, 135, 70, 50, 40, 10]),
        ["queued", "ok", "stalled", "ok", "stalled", "needs_reconcile"]
    );
    assert_eq!(account(&dbos, "order"), ["created", "started", "extend", "intent", "revoke"]);
}

/// Own tables with a log of changes. The job failed once, was run again, hung for an hour and then succeeded.
fn with_changes() -> World {
    let world = with(
        "CREATE TABLE jobs (id TEXT PRIMARY KEY, status TEXT, tries INTEGER, started INTEGER, changed INTEGER);
         CREATE TABLE log (job TEXT, at INTEGER, status TEXT, note TEXT, host TEXT, due INTEGER)",
    );
    let ago = |minutes: i64| world.now() - minutes * MINUTE;
    world.database().execute(&format!(
        "INSERT INTO jobs VALUES ('a', 'done', 2, {}, {});
         INSERT INTO log VALUES ('a', {}, 'new', NULL, NULL, NULL), ('a', {}, 'running', NULL, 'w1', NULL),
           ('a', {}, 'new', '429', NULL, {}), ('a', {}, 'running', NULL, 'w2', NULL), ('a', {}, 'done', NULL, NULL, NULL)",
        ago(70), ago(10), ago(180), ago(175), ago(170), ago(70), ago(70), ago(10)
    ));
    configure(&world, CHANGES);
    world
}

const CHANGES: &str = "
runs = 'SELECT id AS run_id, status AS state, tries AS attempts, started AS leased_at, changed AS updated_at FROM jobs'
changes = 'SELECT job AS run_id, at, status AS state, note AS reason, host AS worker, due AS wakes_at FROM log'
states.new = 'QUEUED'";

#[test]
fn the_changes_query_gives_each_attempt() {
    let world = with_changes();
    assert_eq!(
        verdicts(&world, "a", [178, 172, 100, 30, 5]),
        ["queued", "ok", "queued", "stalled", "done"]
    );
    assert_has(&world.status("a --at 172m"), json!({"lease_owner": "w1", "last_error": null}));
    assert_has(&world.status("a --at 30m"), json!({"lease_owner": "w2", "last_error": "429"}));
    // A back-off is not a starved queue.
    world.json(0, "stalled --at 80m");

    let answer = world.ok("history a");
    assert_eq!(names(&answer["events"]), ["created", "started", "queued", "started", "succeeded"]);
    assert_has(
        &answer["events"][2],
        json!({"type": "state", "reason": "429", "worker": "w1", "inferred": false}),
    );
    assert_has(&answer["events"][3], json!({"attempt": 2, "before": {"state": "QUEUED"}}));
    assert_eq!(each(&answer["story"]["leases"], "worker"), ["w1", "w2"]);
    assert_eq!(answer["story"]["silences"][0]["length_s"], 3600);
    assert_eq!(
        names(&world.ok("history --since 2h --worker w2")["events"]),
        ["started", "succeeded"]
    );
    assert_eq!(world.run("history -o jsonl").stdout.lines().count(), 6);
    assert_eq!(world.ok("history --type audit")["event_count"], 0);
    world.ok("snapshot copy.db");
    assert_eq!(world.status("a --at 172m --db copy.db")["lease_owner"], "w1");

    // The row alone has only the last attempt.
    configure(&world, &CHANGES.replace("changes =", "# changes ="));
    assert_eq!(verdicts(&world, "a", [172, 30]), ["unreadable", "stalled"]);
}

#[test]
fn a_faulty_changes_query_spoils_only_reads_of_the_past() {
    let world = with_changes();
    world.database().execute("UPDATE log SET at = 'soon' WHERE note = '429'");
    world.run("history a").exits(3).says("1 change of state left out");
    world.run("stalled --at 100m").exits(3);
    world.database().execute("DROP TABLE log");
    world.json(0, "stalled");
    for line in ["history a", "stalled --at 1h", "doctor"] {
        world.run(line).exits(3).says("`changes` query");
    }
}

#[test]
fn the_outage_report_has_a_failure_that_was_retried() {
    let world = with_changes();
    world.database().execute("UPDATE log SET status = 'failed' WHERE note = '429'");
    let hits = world.ok("history --since 4h --report")["hits"].take();
    assert_has(
        &hits[0],
        json!({"run_id": "a", "what": ["failed"], "reason": "429", "worker": "w1"}),
    );
    world.run("history --since 4h -o markdown").says("1 recovered");
}

#[test]
fn following_prints_each_change_once() {
    let world = with_changes();
    let mut tail = world.spawn("tail", "history --follow --since 15m -o jsonl");
    let shows =
        |kind: &str| wait_until(kind, || world.read("tail.out").contains(&format!(":\"{kind}\"")));
    shows("succeeded");
    for (status, kind) in [("running", "started"), ("failed", "failed")] {
        let now = world.now();
        world.database().execute(&format!(
            "BEGIN; UPDATE jobs SET status = '{status}', changed = {now};
             INSERT INTO log (job, at, status) VALUES ('a', {now}, '{status}'); COMMIT"
        ));
        shows(kind);
        world.advance(MINUTE);
    }
    tail.signal(Signal::SIGINT);
    assert_eq!(tail.wait(), Some(0));
    assert_eq!(world.read("tail.out").lines().count(), 4);
}

#[test]
fn a_past_moment_is_incomplete_where_finished_runs_left_no_trace_of_their_end() {
    let world = with(
        "CREATE TABLE jobs (id TEXT PRIMARY KEY, status TEXT, started INTEGER);
         INSERT INTO jobs VALUES ('a', 'running', OLD)",
    );
    let runs = "runs = 'SELECT id AS run_id, status AS state, started AS leased_at FROM jobs'";
    configure(&world, &format!("{runs}\ndeletes_finished = true"));
    world.run("stalled --at 5m").exits(3).says("deleted when they succeed");
    configure(&world, runs);
    world.json(1, "stalled --at 5m");
    world.database().execute("UPDATE jobs SET status = 'done'");
    world.run("stalled --at 5m").exits(3).says("yields no updated_at");
    assert_eq!(verdicts(&world, "a", [5]), ["unreadable"]);
}

#[test]
fn a_gap_before_the_newest_turn_may_have_been_idle_and_one_within_it_was_a_stall() {
    let world =
        with("CREATE TABLE chats (id, status, turn_began, changed); CREATE TABLE steps (chat, at)");
    let [a, b, c, d] = [180, 120, 60, 10].map(|minutes| world.now() - minutes * MINUTE);
    world.database().execute(&format!(
        "INSERT INTO chats VALUES ('a', 'done', {c}, {d}); INSERT INTO steps VALUES ('a', {a}), ('a', {b}), ('a', {d})"
    ));
    configure(
        &world,
        "runs = 'SELECT id AS run_id, status AS state, turn_began AS leased_at, changed AS updated_at FROM chats'
         progress = 'SELECT chat AS run_id, at AS recorded_at FROM steps'",
    );
    assert_eq!(verdicts(&world, "a", [150, 90, 30]), ["unreadable", "unreadable", "stalled"]);
}

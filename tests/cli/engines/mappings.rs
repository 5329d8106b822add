//! The required and the optional parts of a mapping.

use serde_json::json;

use super::configure;
use crate::support::{HOUR, MINUTE, START, World, assert_has, each};

/// A world whose database is made by `sql`, in which `OLD` stands for an hour ago and `NOW` for the present.
pub fn with(sql: &str) -> World {
    let world = World::new();
    let sql = sql
        .replace("OLD", &((START - HOUR) / 1000).to_string())
        .replace("NOW", &(START / 1000).to_string());
    world.sqlite().execute_batch(&sql).unwrap();
    world
}

#[test]
fn an_id_a_state_and_one_time_are_enough() {
    let world = with(
        "CREATE TABLE jobs AS SELECT 1 id, 'running' s, OLD t UNION SELECT 2, 'In_Progress', NOW UNION SELECT 3, 'done', OLD",
    );
    for time in ["leased_at", "updated_at", "progress_at", "created_at"] {
        configure(
            &world,
            &format!("runs = 'SELECT id AS run_id, s AS state, t AS {time} FROM jobs'"),
        );
        assert_eq!(
            ["1", "2", "3"].map(|run| world.status(run)["verdict"].take()),
            ["stalled", "ok", "done"],
            "{time}"
        );
    }
    configure(&world, "runs = 'SELECT id AS run_id, s AS state FROM jobs'");
    world.run("stalled").exits(3).says("yields no time");
    configure(
        &world,
        "runs = 'SELECT id AS run_id, s AS state, t AS leased_at, s AS lable FROM jobs'",
    );
    world.run("stalled").exits(1).says("`lable`, which is not read; did you mean `label`");
    world.run("doctor").exits(1).says("lable");
}

const OWN: &str = "CREATE TABLE agent_runs (run_id, state, progress_seq, progress_kind, progress_at, updated_at, lease_token, \
    label, last_error, attempts, heartbeat_at, owner_gone);
    INSERT INTO agent_runs VALUES ('beats', 'busy', 1, NULL, OLD, OLD, 1, 'mail', NULL, 1, NOW, 0), ('silent', 'busy', 1, NULL, OLD, OLD, 1, NULL, NULL, 1, OLD, 0),
      ('gone', 'busy', 1, NULL, NOW, NOW, 1, NULL, NULL, 1, NULL, 1), ('again', 'QUEUED', 0, NULL, NULL, NOW, 1, NULL, 'HTTP 429', 5, NULL, 0)";

#[test]
fn the_public_table_may_have_the_same_columns_and_other_names_for_states() {
    let world = with(OWN);
    world.run("stalled").exits(3).says("busy");
    configure(&world, "states.busy = 'EXECUTING'");
    let runs = world.json(1, "stalled")["runs"].take();
    assert_eq!(each(&runs, "run_id"), ["silent", "gone", "beats", "again"]);
    assert_eq!(each(&runs, "verdict"), ["dead", "dead", "stalled", "churning"]);
    world
        .run("stalled")
        .says("beats (mail)")
        .says("last error: HTTP 429")
        .says("its worker is gone");
}

#[test]
fn steps_are_compared_by_what_went_in_and_came_out() {
    let world = with("CREATE TABLE jobs AS SELECT value id FROM json_each('[\"same\", \"new\", \"mute\"]');
        CREATE TABLE steps AS SELECT jobs.id, NOW - n.key at, CASE jobs.id WHEN 'same' THEN 'x' WHEN 'new' THEN n.key END said FROM jobs, json_each('[1,1,1,1,1,1,1,1,1]') n");
    configure(
        &world,
        &format!(
            "runs = \"SELECT id AS run_id, 'running' AS state, {} AS leased_at FROM jobs\"\nprogress = \"SELECT id AS run_id, at AS recorded_at, 'ask' AS step, said AS output FROM steps\"",
            START - MINUTE
        ),
    );
    let board = world.ok("status")["runs"].take();
    assert_eq!(
        (each(&board, "run_id")[0].as_str(), each(&board, "verdict")),
        ("same", ["looping", "ok", "ok"].map(String::from).to_vec())
    );
    assert_has(
        &world.status("new"),
        json!({"progress_seq": 9, "boundary": {"detail": {"step": "ask", "output": 0}}}),
    );
}

#[test]
fn a_policy_that_cannot_be_used_names_its_key() {
    let world = with(OWN);
    for (keys, said) in [
        ("policy.stall_afer = '1h'", "did you mean `stall_after`"),
        ("policy.stall_after = 600", "stall_after"),
        ("policy.mail.stall_after = '1h'", "policy.queues.QUEUE"),
        ("stall_after = '1h'", "[sources.NAME.policy]"),
        ("progress = 'SELECT 1'", "`runs` query"),
    ] {
        configure(&world, keys);
        world.run("stalled").exits(2).says(said);
    }
}

#[test]
fn thresholds_are_suggested_as_configuration() {
    let world = with(
        "CREATE TABLE jobs AS WITH RECURSIVE c(n) AS (SELECT 1 UNION ALL SELECT n + 1 FROM c WHERE n < 40) SELECT n, OLD began, OLD + 1200 ended FROM c",
    );
    let runs = "runs = \"SELECT n AS run_id, 'done' AS state, 'a b' AS queue, began AS leased_at, ended AS updated_at FROM jobs\"\n";
    configure(&world, runs);
    world.run("policy suggest").says("Nothing was changed");
    configure(
        &world,
        &format!("{runs}{}", world.ok("policy suggest")["configuration"].as_str().unwrap()),
    );
    assert_eq!(world.ok("policy show --queue 'a b'")["policy"]["stall_after"], "30m");
}

#[test]
fn beats_may_be_kept_in_another_database() {
    let world = World::initialised();
    ["up", "down"].into_iter().for_each(|name| assert_eq!(world.start(name, name, ""), 1));
    world.advance(5 * MINUTE);
    configure(&world, "beats_from = '~/beats.db'");
    world.run("stalled").exits(3).says("its heartbeats in").says("beats.db");
    world.ok("worker progress up --token 1 --kind diff_validated");
    let sql = format!(
        "CREATE TABLE heartbeats AS SELECT 'up' worker_id, {} ts UNION SELECT 'down', {START}",
        world.now()
    );
    rusqlite::Connection::open(world.path("beats.db")).unwrap().execute_batch(&sql).unwrap();
    assert_eq!(["up", "down"].map(|run| world.status(run)["liveness"].take()), ["alive", "down"]);
    world.operate(6, "lease revoke up");
    world.operate(0, "lease revoke down");
}

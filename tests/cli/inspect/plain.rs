//! Reading a plain database, which its owner made and `init` has not adopted.

use serde_json::json;

use crate::support::{
    HOUR, MINUTE, Plain, Run, SECOND, START, Shape, WORK, World, assert_has, each,
};

fn warnings(world: &World, run: &str) -> Vec<String> {
    each(&world.status(run)["warnings"], "code")
}

#[test]
fn a_beating_worker_does_not_hide_a_stall_and_the_read_writes_nothing() {
    let world = World::new();
    let plain = Plain::new(&world);
    plain.add(Run::executing("stuck", 47 * MINUTE).held_by("w9"));
    plain.add(Run::executing("fine", MINUTE).held_by("w9"));
    plain.beat("w9", 4 * SECOND, "stuck");
    plain.execute(&format!("UPDATE agent_runs SET progress_at = {START}, updated_at = {START}"));
    let before = std::fs::read(world.path("runs.db")).unwrap();
    assert_eq!(each(&world.json(1, "stalled")["runs"], "run_id"), ["stuck"]);
    assert_has(
        &world.status("stuck"),
        json!({
            "summary": "STALLED: no progress for 47m (default limit 10m); worker w9 last seen 4s ago",
            "liveness": "alive", "fence": "42:3", "progress_age_s": 2820, "heartbeat_age_s": 4,
            "boundary": { "seq": 3, "kind": WORK, "at": "2026-08-18T03:13:00.000Z", "detail": { "call": 3 } },
            "current_tool": null, "retry_count": null,
        }),
    );
    world.ok("stalled --stall-after 47m");
    for command in ["status", "lease show", "lease show stuck", "reconcile", "policy show"] {
        assert_eq!(world.ok(command)["complete"], true);
    }
    assert_eq!(std::fs::read(world.path("runs.db")).unwrap(), before);
}

#[test]
fn every_state_is_read_in_any_case() {
    let world = World::new();
    let plain = Plain::new(&world);
    for (state, verdict) in [
        ("queued", "queued"),
        ("Planning", "ok"),
        ("executing", "ok"),
        ("verifying", "ok"),
        ("stalled", "stalled"),
        ("blocked", "waiting"),
        ("unknown", "needs_reconcile"),
        ("paused", "waiting"),
        ("succeeded", "done"),
        ("Failed", "done"),
        ("cancelled", "done"),
    ] {
        plain.add(Run::executing(state, SECOND).in_state(state));
        assert_has(
            &world.status(state),
            json!({ "state": state.to_uppercase(), "verdict": verdict }),
        );
    }
    assert_eq!(each(&world.json(1, "stalled")["runs"], "run_id"), ["unknown", "stalled"]);
    assert_eq!(each(&world.ok("status")["runs"], "run_id").len(), 8);
}

#[test]
fn mixed_time_forms_are_compared_as_instants() {
    let world = World::new();
    let plain = Plain::new(&world);
    plain.add(Run::executing("r", 0).held_by("w"));
    // This heartbeat sorts last as text, but is the oldest.
    plain.execute("INSERT INTO heartbeats VALUES ('w', '2026-08-18T12:00:00+09:00', 9, 'r')");
    plain.beat("w", 5 * SECOND, "r");
    for form in [
        "'2026-08-18 03:55:00'",
        "'2026-08-18T03:55:00.000Z'",
        "'2026-08-17T22:55:00-05:00'",
        "1787025300",
        "1787025300.0",
        "'1787025300'",
        "1787025300000",
    ] {
        plain.execute(&format!("UPDATE run_progress SET recorded_at = {form}"));
        assert_has(&world.status("r"), json!({ "progress_age_s": 300, "heartbeat_age_s": 5 }));
    }
}

#[test]
fn the_log_outranks_the_row_where_they_disagree() {
    let world = World::new();
    let plain = Plain::new(&world);
    plain.beat("w", 0, "");
    for id in ["behind", "ahead", "gap", "agreed"] {
        plain.add(Run::executing(id, HOUR).held_by("w"));
    }
    plain.advance("behind", 42);
    plain.event("ahead", 4, 0, "page_crawled", "{broken");
    plain.execute("DELETE FROM run_progress WHERE run_id = 'gap' AND progress_seq = 2");
    for kind in ["model_tokens", "tool_RETRY", "heartbeat", "waiting"] {
        plain.append("agreed", 0, kind, "{}");
    }
    for (id, seq, verdict, codes) in [
        ("behind", 3, "ok", &["log_behind_row"][..]),
        ("ahead", 4, "ok", &["log_ahead_of_row"]),
        ("gap", 3, "stalled", &["log_gap"]),
        ("agreed", 3, "stalled", &[]),
    ] {
        assert_has(&world.status(id), json!({ "verdict": verdict, "boundary": { "seq": seq } }));
        assert_eq!(warnings(&world, id), codes);
    }
    assert_eq!(world.status("ahead")["boundary"]["detail"], "{broken");
    assert_eq!(world.status("agreed --ignore-kinds waiting")["boundary"]["seq"], 6);
}

#[test]
fn a_bare_table_is_read_and_says_what_it_lacks() {
    let world = World::new();
    Plain::at(&world, "runs.db", Shape::BARE).add(Run::executing("r", HOUR));
    let expected = json!({ "verdict": "stalled", "liveness": "unknown", "boundary": { "seq": 3 } });
    assert_has(&world.status("r"), expected);
    assert_eq!(warnings(&world, "r"), ["no_log", "no_heartbeats"]);
}

#[test]
fn the_owner_is_the_worker_whose_newest_beat_names_the_run() {
    let world = World::new();
    let plain = Plain::at(&world, "runs.db", Shape { optional: false, ..Shape::FULL });
    for id in ["left", "held", "lost"] {
        plain.add(Run::executing(id, HOUR));
    }
    plain.beat("w2", 30 * MINUTE, "lost");
    plain.beat("w1", 20 * SECOND, "left");
    plain.beat("w1", 10 * SECOND, "held");
    assert_has(&world.status("held"), json!({ "lease_owner": "w1", "verdict": "stalled" }));
    assert_has(&world.status("lost"), json!({ "lease_owner": "w2", "verdict": "dead" }));
    assert_has(&world.status("left"), json!({ "lease_owner": null, "liveness": "unknown" }));
    assert_eq!(warnings(&world, "left"), ["no_owner"]);

    world.ok("init");
    world.operate(0, "lease revoke lost --retry-safe");
    world.advance(SECOND);
    plain.execute("UPDATE agent_runs SET state = 'EXECUTING' WHERE run_id = 'lost'");
    assert_eq!(
        world.status("lost")["lease_owner"],
        json!(null),
        "its beat is from before the revoke"
    );
}

#[test]
fn a_beat_from_the_future_keeps_nothing_alive() {
    let world = World::new();
    let plain = Plain::new(&world);
    plain.add(Run::executing("r", HOUR).held_by("w"));
    plain.beat("w", HOUR, "r");
    plain.beat("w", -MINUTE - 1, "r");
    assert_eq!(world.status("r")["verdict"], "dead");
    assert_eq!(warnings(&world, "r"), ["future_beat"]);
    world.advance(1);
    assert_eq!(world.status("r")["liveness"], "alive");
}

#[test]
fn replayed_beats_and_a_new_incarnation_keep_no_lease_alive() {
    let world = World::initialised();
    world.start("old", "w", "--incarnation first");
    world.ok("worker beat --worker w --incarnation first --seq 7");
    world.advance(5 * MINUTE);
    assert_eq!(world.ok("worker beat --worker w --incarnation first --seq 7")["changed"], false);
    world.start("new", "w", "--incarnation second");
    assert_eq!(world.ok("worker beat --worker w --incarnation second --seq 1")["changed"], true);
    assert_has(&world.status("old"), json!({ "verdict": "dead", "heartbeat_age_s": 300 }));
    assert_eq!(world.status("new")["liveness"], "alive");
    assert_eq!(each(&world.json(1, "stalled")["runs"], "run_id"), ["old"]);
}

#[test]
fn a_read_beside_an_open_write_sees_what_is_committed() {
    for mode in ["WAL", "DELETE"] {
        let world = World::new();
        let plain = Plain::new(&world);
        plain.add(Run::executing("r", HOUR));
        plain.sql.execute_batch(&format!("PRAGMA journal_mode = {mode}; BEGIN IMMEDIATE")).unwrap();
        plain.append("r", 0, WORK, "{}");
        assert_has(&world.status("r"), json!({ "verdict": "stalled", "fence": "42:3" }));
        plain.execute("COMMIT");
        assert_has(&world.status("r"), json!({ "verdict": "ok", "fence": "42:4" }));
    }
}

#[test]
fn a_read_never_sees_half_of_a_busy_writers_transaction() {
    let world = World::new();
    let plain = Plain::new(&world);
    plain.sql.execute_batch("PRAGMA journal_mode = WAL").unwrap();
    plain.add(Run::executing("r", 0).held_by("w"));
    std::thread::scope(|scope| {
        let reader = scope.spawn(|| {
            for _ in 0..15 {
                let run = world.status("r");
                assert_eq!(run["progress_seq"], run["boundary"]["seq"]);
                assert_eq!(run["warnings"], json!([]));
            }
        });
        while !reader.is_finished() {
            plain.execute("BEGIN IMMEDIATE");
            plain.append("r", 0, WORK, "{}");
            plain.execute("COMMIT");
        }
    });
}

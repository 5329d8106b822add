//! Work that workers skip, told from work that waits its turn, with no `--slots`.

use super::engine_rows::Engine;
use super::findings;
use crate::support::{HOUR, MINUTE, Plain, Run, World};

const WAITING: &str = "created_at = ago(30); updated_at = ago(30)";
/// Runs that arrive, start and end within a minute of each other.
const NEWER: &str = "created_at = ago(i + 1); leased_at = ago(i + 1); updated_at = ago(i)";
/// A backlog from before the waiting run, which is being worked off.
const OLDER: &str = "created_at = ago(90); leased_at = ago(i + 1); updated_at = ago(i)";

/// One run `due1` has waited for half an hour, while twenty others have succeeded.
fn beside(waiting: &str, others: &str, times: &str) -> Engine {
    let engine = Engine::new();
    engine.add("due", 1, "QUEUED", &format!("{WAITING}; {waiting}"));
    engine.add("done", 20, "SUCCEEDED", &format!("{times}; {others}"));
    engine
}

#[test]
fn a_type_is_passed_over_only_by_newer_work_of_no_higher_priority() {
    let message = beside("job_type = 'sync'", "job_type = 'ping'", NEWER).only("passed_over");
    assert!(
        message.contains("newer runs start before run due1: no run of sync has started"),
        "{message}"
    );
    beside("job_type = 'sync'; priority = 1", "job_type = 'ping'", NEWER).only("passed_over");
    beside("job_type = 'sync'", "job_type = 'ping'", OLDER).assert_quiet();
    beside("job_type = 'sync'; priority = -1", "job_type = 'ping'", NEWER).assert_quiet();
    beside("job_type = 'sync'", "job_type = 'sync'", NEWER).assert_quiet();
}

#[test]
fn a_type_that_is_being_worked_off_is_not_passed_over_behind_any_number_of_others() {
    let engine = beside("job_type = 'sync'", "job_type = 'sync'", OLDER);
    engine.add(
        "ping",
        3000,
        "SUCCEEDED",
        "job_type = 'ping'; created_at = ago(1); updated_at = ago(0)",
    );
    engine.assert_quiet();
}

#[test]
fn the_lock_that_holds_a_run_back_is_named_unless_its_holder_is_at_work() {
    let engine =
        beside("job_type = 'sync'; lock_key = 'acct-7'", "job_type = 'sync'; lock_key = i", NEWER);
    engine.add(
        "ahead",
        1,
        "QUEUED",
        "lock_key = 'acct-7'; created_at = ago(40); updated_at = ago(40); not_before = ago(-900)",
    );
    assert!(engine.only("passed_over").contains(r#"the lock "acct-7", behind run ahead1"#));
    engine.sql("UPDATE jobs SET state = 'EXECUTING', not_before = NULL, leased_at = ago(1) WHERE run_id = 'ahead1'");
    engine.assert_quiet();
}

#[test]
fn a_partition_that_has_had_its_turn_is_not_passed_over() {
    beside("partition_key = 'a'", "partition_key = 'b'", NEWER).only("passed_over");
    beside("partition_key = 'a'", "partition_key = iif(i = 3, 'a', 'b')", NEWER).assert_quiet();
}

#[test]
fn a_version_that_no_worker_runs_is_named() {
    assert!(
        beside("app_version = 'v1'", "app_version = 'v2'", NEWER)
            .only("passed_over")
            .contains("version v1")
    );
    beside("app_version = 'v2'", "app_version = 'v2'", NEWER).assert_quiet();
}

#[test]
fn a_queue_starves_only_if_a_worker_was_free_or_the_wait_is_very_long() {
    assert!(
        beside("queue = 'mail'", "queue = 'builds'", NEWER)
            .only("queue_starved")
            .contains("newer work")
    );
    beside("queue = 'mail'; priority = -1", "queue = 'builds'", NEWER).assert_quiet();
    let engine = beside("queue = 'mail'", "queue = 'builds'", OLDER);
    engine.assert_quiet();
    engine.sql("UPDATE jobs SET created_at = created_at - 4 * 3600");
    assert!(engine.only("queue_starved").contains("past wait_after"));
}

#[test]
fn an_idle_worker_shows_that_a_queue_starves() {
    let world = World::new();
    let db = Plain::new(&world);
    db.add(Run { queue: Some("builds"), ..Run::executing("long", HOUR).held_by("busy") });
    db.append("long", 0, "tool_outcome_confirmed", "{}");
    db.add(Run { queue: Some("mail"), ..Run::queued("due", 30 * MINUTE) });
    db.beat("busy", 0, "long");
    assert_eq!(findings(&world, ""), [""; 0]);
    db.beat("spare", 0, "idle");
    world.run("stalled").exits(1).says("worker spare is idle");
}

#[test]
fn where_successes_are_deleted_the_fleet_stalls_if_nothing_runs_or_was_tried() {
    let waiting = || {
        let engine = Engine::with("deletes_finished = true");
        engine.add("due", 5, "QUEUED", WAITING);
        engine
    };
    waiting().only("fleet_stalled");
    waiting()
        .add("at-work", 1, "EXECUTING", "created_at = ago(40); updated_at = ago(0)")
        .assert_quiet();
    let tried = "created_at = ago(40); updated_at = ago(1); not_before = ago(-1); attempts = 1";
    waiting().add("tried", 1, "QUEUED", tried).assert_quiet();
}

//! When a write to an engine is interrupted, the next command explains the state that it left.

use std::path::PathBuf;

use nix::sys::signal::Signal;
use rusqlite::Connection;

use super::recovery::{acts, dbos, in_dbos};
use super::{EngineFixture, configure};
use crate::postgres::cluster;
use crate::support::{Running, each, wait_until};

fn ledger_file(dbos: &EngineFixture) -> PathBuf {
    dbos.path("runs.db.runwatch")
}

fn holding(connection: Connection, sql: &str) -> Connection {
    connection.execute_batch(sql).unwrap();
    connection
}

fn intents(dbos: &EngineFixture) -> i64 {
    let sql = "SELECT count(*) FROM runwatch_audit WHERE action = 'intent' AND run_id = 'hung'";
    Connection::open(ledger_file(dbos)).unwrap().query_row(sql, [], |row| row.get(0)).unwrap()
}

fn kill(mut process: Running) {
    process.signal(Signal::SIGKILL);
    assert_eq!(process.wait(), None);
}

/// One of the three commits of a write to an engine.
#[derive(Clone, Copy, PartialEq)]
enum Commit {
    Intent,
    Engine,
    Confirming,
}

/// Runs `line`, and kills it just before one of its commits. The test holds a lock that delays that commit. A
/// read lock is enough for the engine's database, which has a rollback journal.
fn kill_before(dbos: &EngineFixture, line: &str, commit: Commit) {
    let (earlier, status) = (intents(dbos), in_dbos(dbos, "hung"));
    let lock_ledger = || holding(Connection::open(ledger_file(dbos)).unwrap(), "BEGIN IMMEDIATE");
    let ledger = (commit == Commit::Intent).then(lock_ledger);
    let reader = holding(dbos.sqlite(), "BEGIN; SELECT count(*) FROM workflow_status");
    let process = dbos.spawn("operator", &format!("{line} --reason drill --yes"));
    match commit {
        Commit::Intent => {
            wait_until("the statement has run", || dbos.path("runs.db-journal").exists())
        }
        _ => wait_until("the intent is stored", || intents(dbos) > earlier),
    }
    if commit == Commit::Confirming {
        let _ledger = lock_ledger();
        drop(reader);
        wait_until("the engine has it", || in_dbos(dbos, "hung") != status);
        return kill(process);
    }
    kill(process);
    drop(ledger);
}

fn with_ledger() -> EngineFixture {
    let dbos = dbos();
    dbos.operate(0, "cancel killed");
    dbos
}

#[test]
fn a_revoke_that_is_killed() {
    for (at, in_engine, verdict, said) in [
        (Commit::Intent, "PENDING", "stalled", "lease revoke"),
        (Commit::Engine, "PENDING", "stalled", "did not reach the engine"),
        (Commit::Confirming, "CANCELLED", "needs_reconcile", "it went through"),
    ] {
        let dbos = with_ledger();
        kill_before(&dbos, "lease revoke hung", at);
        assert_eq!(in_dbos(&dbos, "hung"), in_engine);
        assert_eq!(dbos.status("hung")["verdict"], verdict);
        dbos.run("status hung").says(said);
        assert_eq!(acts(&dbos, "hung").len(), usize::from(at != Commit::Intent));
        if verdict == "stalled" {
            dbos.operate(0, "lease revoke hung");
        }
        let after = dbos.operate(0, "reconcile hung --outcome not-applied --owner-stopped");
        assert_eq!(after["run"]["summary"], "QUEUED: claimable for 0s");
        assert!(!each(&after["run"]["warnings"], "code").contains(&"unconfirmed".to_owned()));
    }
}

#[test]
fn a_requeue_that_is_killed_settles_its_effect_only_if_it_went_through() {
    for (at, verdict) in [
        (Commit::Intent, "needs_reconcile"),
        (Commit::Engine, "needs_reconcile"),
        (Commit::Confirming, "queued"),
    ] {
        let dbos = with_ledger();
        dbos.operate(0, "lease revoke hung");
        kill_before(&dbos, "reconcile hung --outcome not-applied --owner-stopped", at);
        assert_eq!(dbos.status("hung")["verdict"], verdict);
    }
}

#[test]
fn a_job_that_finishes_meanwhile_is_never_requeued() {
    for line in [
        "lease revoke ID --retry-safe --owner-stopped",
        "reconcile ID --outcome not-applied --owner-stopped",
    ] {
        let Some(engine) = EngineFixture::of("procrastinate") else { return };
        let (id, is_revoked) = (engine.run_that("| stalled |"), line.starts_with("reconcile"));
        if is_revoked {
            engine.operate(0, &format!("lease revoke {id}"));
        }
        let mut worker = cluster::client(&engine.db);
        worker
            .batch_execute(&format!(
                "BEGIN; SELECT procrastinate_finish_job_v1({id}, 'succeeded', false)"
            ))
            .unwrap();
        let mut operator =
            engine.spawn("operator", &format!("{} --reason drill --yes", line.replace("ID", id)));
        let waiting = "SELECT count(*) FROM pg_stat_activity WHERE datname = current_database() AND wait_event_type = 'Lock'";
        wait_until("the operator waits for the row", || engine.value(waiting) == "1");
        worker.batch_execute("COMMIT").unwrap();
        assert_eq!(operator.wait(), Some(if is_revoked { 0 } else { 6 }));
        assert_eq!(
            engine.value(&format!("SELECT status FROM procrastinate_jobs WHERE id = {id}")),
            "succeeded"
        );
    }
}

#[test]
fn an_effect_outlives_its_row_and_a_retry_by_the_engine() {
    let dbos = dbos();
    ["hung", "killed"].iter().for_each(|run| drop(dbos.operate(0, &format!("lease revoke {run}"))));
    dbos.sql("DELETE FROM workflow_status WHERE workflow_uuid = 'killed'; UPDATE workflow_status SET status = 'PENDING' WHERE workflow_uuid = 'hung'");
    assert_eq!(each(&dbos.ok("reconcile")["effects"], "run_id").len(), 2);
    dbos.operate(0, "reconcile hung --outcome applied");
    dbos.operate(0, "reconcile killed --outcome applied");
    assert_eq!(each(&dbos.ok("reconcile")["effects"], "run_id").len(), 0);
}

#[test]
fn a_ledger_that_is_damaged_is_named() {
    let dbos = dbos();
    configure(&dbos, "ledger = '~/team.db'");
    dbos.operate(0, "lease revoke hung");
    holding(
        Connection::open(dbos.path("team.db")).unwrap(),
        "UPDATE runwatch_engine_runs SET record = '{\"effects\": 3}'",
    );
    dbos.run("stalled").exits(3).says("its entry for run hung").says("STALLED");
    dbos.write("team.db", "not a database, though it is long enough to have a header; ".repeat(4));
    dbos.run("stalled").exits(3).says("team.db").says("STALLED");
    dbos.run("cancel killed --reason drill --yes").exits(3).says("team.db");
    assert_eq!(in_dbos(&dbos, "killed"), "PENDING");
}

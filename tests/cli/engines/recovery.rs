//! Fenced recovery through an engine's own operations.

use serde_json::json;

use super::mappings::with;
use super::{EngineFixture, configure};
use crate::postgres::cluster::Cluster;
use crate::support::{HOUR, MINUTE, World, assert_has, each};

/// The DBOS fixture on SQLite, an hour later, when its workflow `hung` has stalled.
pub fn dbos() -> EngineFixture {
    let dbos = EngineFixture::of("dbos-sqlite").unwrap();
    dbos.advance(HOUR);
    dbos
}

pub fn in_dbos(dbos: &EngineFixture, run: &str) -> String {
    let schema = if dbos.is_server() { "dbos." } else { "" };
    dbos.value(&format!("SELECT status FROM {schema}workflow_status WHERE workflow_uuid = '{run}'"))
}

pub fn acts(world: &World, run: &str) -> Vec<String> {
    each(&world.ok(&format!("history {run} --type audit"))["events"], "action")
}

#[test]
fn a_dbos_workflow_is_held_until_it_is_reconciled() {
    for dbos in
        [Some(dbos()), EngineFixture::of("dbos-postgres"), EngineFixture::of("dbos-typescript")]
            .into_iter()
            .flatten()
    {
        let preview = dbos.operate(0, "lease revoke hung --force --dry-run");
        assert_has(&preview["sent"], json!({"operation": "hold", "values": [["run_id", "hung"]]}));
        assert_eq!(in_dbos(&dbos, "hung"), "PENDING");
        assert_eq!(dbos.operate(0, "lease revoke hung --force")["sent"], preview["sent"]);
        assert_eq!(in_dbos(&dbos, "hung"), "CANCELLED");
        assert_eq!(
            each(&dbos.json(1, "stalled --verdict needs_reconcile")["runs"], "state"),
            ["UNKNOWN"]
        );
        dbos.operate(6, "reconcile hung --outcome not-applied");
        assert_eq!(
            dbos.operate(0, "reconcile hung --outcome not-applied --owner-stopped")["run"]["state"],
            "QUEUED"
        );
        assert_eq!(in_dbos(&dbos, "hung"), "ENQUEUED");
        // On a server the ledger commits with the engine, so no intent is recorded first.
        let mut expected = vec!["intent", "revoke", "intent", "reconcile"];
        expected.retain(|action| *action != "intent" || !dbos.is_server());
        assert_eq!(acts(&dbos, "hung"), expected);
        dbos.operate(0, "pause queued");
        assert_has(&dbos.status("queued"), json!({"state": "PAUSED", "verdict": "waiting"}));
        dbos.operate(0, "resume queued");
        dbos.operate(0, "lease revoke killed --force --retry-safe");
        assert_eq!(["queued", "killed"].map(|run| in_dbos(&dbos, run)), ["ENQUEUED"; 2]);
        assert_eq!(
            each(&dbos.operate(0, "cancel parent --tree")["results"], "result"),
            ["changed"; 2]
        );
    }
}

#[test]
fn procrastinate_requeues_only_once_its_old_worker_is_stopped() {
    let Some(engine) = EngineFixture::of("procrastinate") else { return };
    let [hung, killed, retrying] =
        ["| stalled |", "| dead |", "| churning |"].map(|words| engine.run_that(words));
    let status =
        |id| engine.value(&format!("SELECT status FROM procrastinate_jobs WHERE id = {id}"));
    engine
        .run(&format!("lease revoke {hung} --retry-safe --reason drill --yes"))
        .exits(6)
        .says("mark a new attempt as succeeded");
    engine.run(&format!("pause {hung} --reason drill --yes")).exits(6).says("no way to hold");
    engine.operate(0, &format!("lease revoke {hung}"));
    engine.operate(6, &format!("reconcile {hung} --outcome not-applied"));
    assert_eq!(status(hung), "doing");
    engine.operate(0, &format!("reconcile {hung} --outcome applied --then succeed"));
    engine.operate(0, &format!("lease revoke {killed} --retry-safe --owner-stopped"));
    assert_eq!([hung, killed].map(status), ["succeeded", "todo"]);

    // A worker takes the job, which changes neither its attempts nor a sequence number.
    let fence = engine.status(killed)["fence"].take();
    engine.sql(&format!("UPDATE procrastinate_jobs SET status = 'doing' WHERE id = {killed}"));
    engine.operate(4, &format!("cancel {killed} --expect {fence}"));
    [killed, retrying].iter().for_each(|id| drop(engine.operate(0, &format!("cancel {id}"))));
    assert_eq!([killed, retrying].map(status), ["aborted", "cancelled"]);
    assert!(acts(&engine, killed).contains(&"refused".to_owned()));
}

#[test]
fn a_version_that_was_not_proved_is_not_written_to() {
    let dbos = dbos();
    dbos.sql("UPDATE dbos_migrations SET version = 999");
    let file = dbos.path("runs.db").canonicalize().unwrap();
    let command = format!(
        "dbos workflow cancel --sys-db-url sqlite:///{} --schema '' -- hung",
        file.display()
    );
    assert_eq!(dbos.status("hung")["next"], json!([command]));
    dbos.run("cancel hung --reason drill --yes").exits(6).says(&command);
    configure(&dbos, "actions.writes = true");
    dbos.operate(0, "cancel hung");
}

#[test]
fn the_other_presets_print_their_own_command_until_they_are_turned_on() {
    let airflow = EngineFixture::of("airflow-sqlite").unwrap();
    airflow
        .run("status hung/r1/work --stall-after 1s")
        .says("session.commit()' hung/r1/work 1")
        .says("ends the old process");
    let prefect = EngineFixture::of("prefect-sqlite").unwrap();
    let id = prefect.run_that("| stalled |");
    prefect
        .run(&format!("cancel {id} --reason drill --yes"))
        .exits(6)
        .says(&format!("prefect flow-run cancel {id}"));
    configure(&prefect, "actions.writes = true");
    prefect
        .run(&format!("cancel {id} --reason drill --dry-run"))
        .exits(0)
        .says("could move just after its fence is checked")
        .says(id);
}

const JOBS: &str = "CREATE TABLE jobs AS SELECT 'a''; --$(x)' id, 'running' status, OLD started, NULL why UNION SELECT 'b', 'running', OLD, NULL";
const ODD: &str = r#""a'; --$(x)""#;

fn home_made(actions: &str) -> World {
    let world = with(JOBS);
    configure(
        &world,
        &format!(
            "runs = 'SELECT id AS run_id, status AS state, started AS leased_at FROM jobs'\n[sources.app.actions]\n{actions}"
        ),
    );
    world
}

fn statuses(world: &World) -> String {
    world
        .sqlite()
        .query_row("SELECT group_concat(status || coalesce(why, ''), ' ') FROM jobs", [], |row| {
            row.get(0)
        })
        .unwrap()
}

#[test]
fn three_statements_give_a_table_of_ones_own_fenced_recovery() {
    let set = |state: &str| {
        format!("\"UPDATE jobs SET status = '{state}', why = :reason WHERE id = :run_id\"")
    };
    let world = home_made(&format!(
        "cancel = {}\nrequeue = {}\nhold = {}",
        set("cancelled"),
        set("queued"),
        set("paused")
    ));
    world.ok(&format!("lease revoke {ODD} --reason \"' OR 1\" --yes"));
    assert_eq!(statuses(&world), "paused' OR 1 running");
    world.operate(6, &format!("reconcile {ODD} --outcome not-applied"));
    world.operate(0, &format!("reconcile {ODD} --outcome not-applied --owner-stopped"));
    world.operate(0, "lease extend b --for 1h");
    assert_eq!(world.status("b")["verdict"], "ok");
    world.operate(0, "cancel --state executing");
    assert_eq!(statuses(&world), "queueddrill cancelleddrill");
}

#[test]
fn a_statement_that_misses_its_run_is_rolled_back() {
    for (statement, said) in [
        ("UPDATE jobs SET status = 'cancelled'", "2 rows"),
        ("UPDATE jobs SET status = 'cancelled' WHERE id = :run_id AND why", "no row"),
        ("UPDATE jobs SET status = 'cancelled' WHERE id != :run_id", "left the run EXECUTING"),
        ("UPDATE jobs SET stauts = 'cancelled' WHERE id = :run_id", "stauts"),
        ("UPDATE jobs SET status = 'cancelled', why = :raeson WHERE id = :run_id", ":raeson"),
    ] {
        let world = home_made(&format!("cancel = \"{statement}\""));
        world.run("cancel b --reason drill --yes").exits(6).says(said);
        assert_eq!((statuses(&world).as_str(), acts(&world, "b").len()), ("running running", 0));
    }
}

#[test]
fn a_command_gets_its_values_in_its_environment() {
    let world = home_made(
        "cancel.command = 'printf %s \"$RUNWATCH_RUN_ID\" > id; cat > run.json'\nrequeue.command = 'echo no such queue >&2; exit 1'",
    );
    world.operate(0, &format!("cancel {ODD}"));
    assert_eq!(world.read("id"), "a'; --$(x)");
    assert!(world.read("run.json").contains(r#""verdict":"stalled""#));
    world
        .run("lease revoke b --retry-safe --owner-stopped --reason drill --yes")
        .exits(3)
        .says("no such queue");
    world.run("status b").says("may or may not have reached the engine");
    world.operate(4, "cancel b");
    world.advance(2 * MINUTE);
    world.operate(0, "cancel b");
}

#[test]
fn a_command_that_only_asks_for_a_cancel_is_not_reported_as_one() {
    let world = home_made("cancel.command = 'true'");
    let answer = world.operate(0, "cancel b");
    assert!(answer["message"].as_str().unwrap().contains("has not ended it yet"), "{answer}");
    assert_eq!(answer["run"]["state"], "EXECUTING");
    let history = world.run("history b").stdout;
    assert!(history.contains("cancel by") && !history.contains("CANCELLED"), "{history}");
}

#[test]
fn a_source_keeps_its_identity_however_it_is_named() {
    let dbos = dbos();
    dbos.operate(0, "lease revoke hung");
    std::os::unix::fs::symlink(dbos.path("runs.db"), dbos.path("link.db")).unwrap();
    std::fs::copy(dbos.path("runs.db"), dbos.path("other.db")).unwrap();
    assert_eq!(dbos.status("hung --db other.db")["verdict"], "done");
    assert_eq!(dbos.status("hung --db ./link.db")["verdict"], "needs_reconcile");
    configure(&dbos, "preset = 'dbos'");
    assert_eq!(each(&dbos.ok("reconcile --db other.db --db app")["effects"], "source"), ["app"]);
}

#[test]
fn a_team_shares_a_ledger_on_a_server() {
    let (Some(dbos), Some(ledger)) =
        (EngineFixture::of("dbos-postgres"), Cluster::shared().map(Cluster::world))
    else {
        return;
    };
    dbos.sql("CREATE ROLE colleague LOGIN SUPERUSER PASSWORD 'pw'");
    let colleague = World::on_system_clock();
    [&*dbos, &colleague].iter().for_each(|world| {
        world.write(".config/runwatch/config.toml", format!("ledger = '{}'", ledger.db))
    });
    dbos.run("status hung").says("has not been created");
    dbos.operate(0, "lease revoke hung --force");
    let db = dbos.db.replace("admin", "colleague:pw");
    assert_eq!(colleague.status(&format!("hung --db '{db}'"))["verdict"], "needs_reconcile");
}

#[test]
fn the_watchdog_ticks_and_probes_in_the_ledger_and_writes_to_no_engine() {
    let dbos = dbos();
    dbos.operate(0, "lease revoke hung");
    dbos.write(".config/runwatch/config.toml", "[watch]\nprobe_effect = 'echo applied'");
    let before = std::fs::read(dbos.path("runs.db")).unwrap();
    for _ in 0..3 {
        dbos.ok("watch --once --interval 30s --name dog");
        dbos.advance(MINUTE / 2);
    }
    assert_eq!(std::fs::read(dbos.path("runs.db")).unwrap(), before);
    dbos.run("reconcile hung --list").says("the probe printed");
    dbos.ok("ack killed --for 1h --reason drill");
    assert_eq!(acts(&dbos, "killed"), ["ack"]);
    let is_silent = || {
        each(&dbos.json(1, "stalled")["findings"], "code").contains(&"watchdog_silent".to_owned())
    };
    dbos.advance(HOUR);
    assert!(is_silent());
    dbos.ok("watch --name dog --retire");
    assert!(!is_silent());
}

const REQUEUE: &str = "requeue = \"UPDATE jobs SET status = 'queued' WHERE id = :run_id\"";

#[test]
fn a_job_that_ends_during_a_command_is_not_requeued() {
    let finish = "hold.command = \"sqlite3 runs.db \\\"UPDATE jobs SET status = 'succeeded' WHERE id = 'b'\\\"\"";
    let world = home_made(&format!("{finish}\n{REQUEUE}"));
    world.operate(0, "lease revoke b");
    world.operate(0, "reconcile b --outcome not-applied --owner-stopped");
    assert_eq!(statuses(&world), "running succeeded");
}

#[test]
fn a_pause_does_not_come_back_after_another_attempt() {
    let dbos = dbos();
    dbos.operate(0, "pause hung --retry-safe");
    let fence = dbos.status("hung")["fence"].take();
    dbos.sql("UPDATE workflow_status SET updated_at = updated_at + 5000, completed_at = completed_at + 5000 WHERE workflow_uuid = 'hung'");
    assert_eq!(dbos.status("hung")["state"], "CANCELLED");
    dbos.operate(4, &format!("resume hung --expect {fence}"));
}

#[test]
fn a_run_that_its_engine_cannot_hold_says_so() {
    let world = home_made(&format!(
        "{REQUEUE}\n{}",
        REQUEUE.replace("requeue", "cancel").replace("queued", "cancelled")
    ));
    let message = world.operate(0, "lease revoke b")["message"].to_string();
    assert!(message.contains("its own row is unchanged"), "{message}");
    world.run("reconcile b --list").says("--then cancel");
    world
        .run("reconcile b --outcome applied --then pause --reason drill --yes")
        .says("may run it again");
    world.sqlite().execute("UPDATE jobs SET status = 'queued'", []).unwrap();
    assert!(each(&world.status("b")["warnings"], "code").contains(&"applied_unnamed".to_owned()));
}

#[test]
fn a_second_interrupted_attempt_names_both_workers() {
    let world = with(&format!("{JOBS}; ALTER TABLE jobs ADD worker DEFAULT 'first'"));
    let runs = "SELECT id AS run_id, status AS state, worker AS lease_owner, started AS updated_at FROM jobs";
    configure(&world, &format!("runs = '{runs}'\n[sources.app.actions]\n{REQUEUE}"));
    world.operate(0, "lease revoke b --force");
    world.sqlite().execute("UPDATE jobs SET worker = 'second'", []).unwrap();
    world.operate(0, "lease revoke b --force");
    assert_has(
        &world.ok("reconcile b")["effects"][0],
        json!({"worker": "second", "detail": {"earlier_workers": ["first"]}}),
    );
}

#[test]
fn a_command_whose_variables_cannot_all_be_filled_in_is_not_suggested() {
    for arguments in [r#"$RUNWATCH_QUEUE "$RUNWATCH_RUN_ID""#, r#""${RUNWATCH_RUN_ID}""#] {
        let world = home_made(&format!("writes = false\ncancel.command = 'stop {arguments}'"));
        let next = world.status("b")["next"].to_string();
        assert!(next.contains("runwatch history b"), "{next}");
    }
}

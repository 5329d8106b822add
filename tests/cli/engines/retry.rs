//! `retry` on a mapped source, and a requeue that the engine's own rules refuse.

use serde_json::json;

use super::carry_on::{add_step, change, steps};
use super::mappings::with;
use super::recovery::{dbos, in_dbos};
use super::{EngineFixture, configure};
use crate::support::{MINUTE, World, each};

#[test]
fn a_dbos_workflow_keeps_its_completed_steps_and_is_retried_once() {
    for (name, kept) in
        [("dbos-sqlite", "1 fetch"), ("dbos-postgres", "1 fetch"), ("dbos-typescript", "0 fetch")]
    {
        let Some(dbos) = EngineFixture::of(name) else { continue };
        assert_eq!(each(&dbos.operate(0, "retry --state failed")["results"], "run_id"), ["failed"]);
        assert_eq!(
            (steps(&dbos, "failed").as_str(), in_dbos(&dbos, "failed").as_str()),
            (kept, "ENQUEUED")
        );
        change(
            &dbos,
            "UPDATE @workflow_status SET status = 'PENDING' WHERE workflow_uuid = 'failed'",
        );
        assert_eq!(dbos.operate(0, "retry failed")["changed"], false);
        dbos.operate(6, "retry healthy");
        change(
            &dbos,
            "UPDATE @workflow_status SET status = 'ERROR' WHERE workflow_uuid = 'failed'",
        );
        assert_eq!(dbos.operate(0, "retry failed")["changed"], true);
    }
}

#[test]
fn a_failure_that_the_workflow_dealt_with_is_not_taken_back() {
    let dbos = dbos();
    add_step(&dbos, "failed", 3, "refund");
    dbos.run("retry failed --reason drill --dry-run")
        .exits(6)
        .says("more steps after call_api failed");
}

#[test]
fn a_workflow_that_was_cancelled_at_work_is_not_retried_on_a_guess() {
    let dbos = dbos();
    change(&dbos, "UPDATE workflow_status SET status = 'CANCELLED' WHERE workflow_uuid = 'killed'");
    for run in ["hung", "received", "queued"] {
        dbos.operate(0, &format!("cancel {run}"));
    }
    for run in ["hung", "killed"] {
        dbos.run(&format!("retry {run} --reason drill --yes")).exits(6).says("--retry-safe");
        assert_eq!(
            dbos.operate(0, &format!("retry {run} --retry-safe"))["run"]["verdict"],
            "queued"
        );
    }
    dbos.operate(0, "reconcile received --outcome not-applied --owner-stopped");
    dbos.operate(0, "retry received");
    dbos.operate(0, "retry queued");
}

fn failed_jobs(keys: &str) -> World {
    let world = with(
        "CREATE TABLE jobs AS SELECT column1 id, 'failed' status, NOW at FROM (VALUES ('a'), ('b'), ('c'))",
    );
    configure(
        &world,
        &format!(
            "runs = 'SELECT id AS run_id, status AS state, at AS updated_at FROM jobs'\n{keys}"
        ),
    );
    world
}

#[test]
fn a_source_that_is_not_written_to_says_once_what_to_do() {
    let printed = "actions.writes = false\nactions.retry.command = 'again \"$RUNWATCH_RUN_ID\"'";
    failed_jobs(printed).run("retry b --reason drill --yes").exits(6).says("`again b`");
    for (keys, said) in [(printed, "`again "), ("", "tools")] {
        let screen = failed_jobs(keys).run("retry --since 2h --reason drill --yes").exits(6).stdout;
        assert_eq!(screen.matches(said).count(), 1, "{screen}");
    }
}

#[test]
fn a_command_that_leaves_the_failed_run_as_it_is_runs_once() {
    let world = failed_jobs("actions.retry.command = 'echo \"$RUNWATCH_RUN_ID\" >> copies'");
    assert_eq!(
        [(); 2].map(|()| world.operate(0, "retry a")["changed"].take()),
        [json!(true), json!(false)]
    );
    assert_eq!(world.read("copies"), "a\n");
}

#[test]
fn a_unique_index_refuses_a_retry_with_a_next_step() {
    let world =
        failed_jobs("actions.retry = \"UPDATE jobs SET status = 'queued' WHERE id = :run_id\"");
    world
        .sqlite()
        .execute("CREATE UNIQUE INDEX one ON jobs (status) WHERE status = 'queued'", [])
        .unwrap();
    world.operate(0, "retry a");
    world.run("retry b --reason drill --yes").exits(6).says("another run waits in its place");
}

#[test]
fn a_procrastinate_job_whose_twin_waits_is_refused_until_one_is_cancelled() {
    let Some(engine) = EngineFixture::of("procrastinate") else { return };
    let [killed, twin] = ["| dead |", "| queued |"].map(|words| engine.run_that(words));
    engine.sql(&format!(
        "UPDATE procrastinate_jobs SET queueing_lock = 'sweep' WHERE id IN ({killed}, {twin})"
    ));
    let requeue = format!("lease revoke {killed} --retry-safe --owner-stopped --reason drill");
    engine.run(&format!("{requeue} --dry-run")).exits(6).says(&format!("`runwatch cancel {twin}`"));
    engine.operate(0, &format!("cancel {twin}"));
    engine.run(&format!("{requeue} --yes")).exits(0);
}

#[test]
fn a_workflow_that_kept_killing_its_worker_is_not_retried_on_a_guess() {
    let dbos = dbos();
    let status = "MAX_RECOVERY_ATTEMPTS_EXCEEDED";
    change(
        &dbos,
        &format!("UPDATE workflow_status SET status = '{status}' WHERE workflow_uuid = 'killed'"),
    );
    dbos.run("retry killed --reason drill --yes").exits(6).says("--retry-safe");
    dbos.run("retry --state failed --reason drill --yes");
    assert_eq!([in_dbos(&dbos, "killed"), in_dbos(&dbos, "failed")], [status, "ENQUEUED"]);
    dbos.operate(0, "retry killed --retry-safe");
}

#[test]
fn the_runbooks_retry_queues_a_failed_procrastinate_job_once() {
    let Some(engine) = EngineFixture::of("procrastinate") else { return };
    let failed = "FROM procrastinate_jobs WHERE status = 'failed'";
    let [id, queue] = ["id", "queue_name"]
        .map(|it| engine.value(&format!("SELECT {it} {failed} ORDER BY id LIMIT 1")));
    let retry = format!("retry --queue {queue} --since 3650d");
    assert!(each(&engine.operate(0, &retry)["results"], "run_id").contains(&id));
    assert_eq!(engine.operate(0, &retry)["results"], json!([]));
    assert_eq!(engine.status(&id)["state"], "QUEUED");
    engine.operate(0, &format!("cancel {id}"));
    engine.run(&format!("retry {id} --reason drill --yes")).exits(6).says("only a job that failed");
}

#[test]
fn a_failed_workflows_screen_leads_to_a_retry_that_keeps_its_past() {
    let dbos = dbos();
    dbos.advance(MINUTE);
    dbos.shell(dbos.status("failed")["next"][0].as_str().unwrap()).exits(0);
    assert_eq!(in_dbos(&dbos, "failed"), "ENQUEUED");
    let listed = dbos.run("status --state failed --at 30s -o json").json();
    assert_eq!(each(&listed["runs"], "run_id"), ["failed"]);

    add_step(&dbos, "failed", 2, "second_try");
    let history = dbos.run("history failed").exits(0).stdout;
    assert!(history.find("retry by").unwrap() < history.rfind("second_try").unwrap(), "{history}");
    dbos.run("history failed -o json").says("in step call_api: ");
}

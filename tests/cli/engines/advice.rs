//! The commands that are suggested for an engine's runs. The scripts in `tests/presets` run the engines' own commands
//! against the real engines.

use super::mappings::with;
use super::recovery::dbos;
use super::{EngineFixture, configure};
use crate::advice::{assert_pasted, follow};
use crate::support::World;

#[test]
fn the_advice_on_each_dbos_workflow_works() {
    let dbos = dbos();
    for run in dbos.header("run") {
        let run = run.split(" | ").next().unwrap();
        let pasted = follow(&dbos, &format!("runwatch status {run}"));
        if run == "hung" {
            assert_pasted(&pasted, &["revoke", "applied", "not-applied --owner-stopped"]);
        }
    }
}

/// A stalled job beside a healthy one, with an action for each of `operations`.
fn jobs(operations: &[&str], keys: &str) -> World {
    let world = with(
        "CREATE TABLE jobs AS SELECT 'stuck' id, 'running' status, OLD at, 'w1' worker UNION SELECT 'neighbour', 'running', NOW, 'w1'",
    );
    let runs = "SELECT id AS run_id, status AS state, at AS created_at, at AS leased_at, worker AS lease_owner FROM jobs";
    let states = [("cancel", "cancelled"), ("requeue", "queued"), ("hold", "paused")];
    let actions =
        states.iter().filter(|(name, _)| operations.contains(name)).map(|(name, state)| {
            format!("actions.{name} = \"UPDATE jobs SET status = '{state}' WHERE id = :run_id\"\n")
        });
    configure(&world, &format!("runs = '{runs}'\n{keys}\n{}", actions.collect::<String>()));
    world
}

#[test]
fn the_advice_fits_the_actions_that_a_mapping_has() {
    let safe = "policy.retry_safe = true";
    for (operations, keys, expected) in [
        (&[][..], "", &["history"][..]),
        (&["cancel"], "", &["applied --then cancel", "not-applied --then pause", "cancel stuck"]),
        (&["cancel"], safe, &["cancel stuck"]),
        (&["requeue"], "", &["applied --then pause", "not-applied --owner-stopped"]),
        (&["requeue"], safe, &["revoke --owner-stopped"]),
        (&["hold"], "", &["not-applied --then pause"]),
        (&["cancel", "requeue", "hold"], "", &["not-applied --owner-stopped", "cancel stuck"]),
    ] {
        assert_pasted(&follow(&jobs(operations, keys), "runwatch status stuck"), expected);
    }
}

#[test]
fn owner_stopped_is_asked_for_only_where_the_engine_does_not_fence() {
    for fences in [true, false] {
        let world = jobs(&["requeue", "hold"], &format!("actions.fences = {fences}"));
        world.operate(0, "pause stuck --retry-safe");
        let pasted = follow(&world, "runwatch status stuck");
        let resume = pasted.iter().find(|it| it.starts_with("runwatch resume")).unwrap();
        assert_eq!(resume.contains("--owner-stopped"), !fences, "{resume}");
    }
}

#[test]
fn an_effect_can_still_be_settled_after_writes_are_switched_off() {
    let world = jobs(&["cancel", "requeue"], "");
    world.operate(0, "lease revoke stuck");
    let file = ".config/runwatch/config.toml";
    world.write(file, world.read(file) + "actions.writes = false");
    let expected = ["applied --then pause", "not-applied --then pause"];
    assert_pasted(&follow(&world, "runwatch status stuck"), &expected);
}

#[test]
fn a_requeue_is_not_printed_for_a_run_that_is_at_work() {
    let keys = "policy.max_age = '1s'\npolicy.stall_after = '2h'\nactions.writes = false\nactions.requeue.command = 'again'";
    let world = jobs(&[], keys);
    assert_eq!(world.status("stuck")["verdict"], "over_budget");
    assert_pasted(&follow(&world, "runwatch status stuck"), &["history"]);
    let refusal = world.run("pause stuck --reason drill --yes").exits(6);
    assert!(!refusal.stderr.contains("`again`"), "{refusal:?}");
}

#[test]
fn the_graphile_command_unlocks_one_job_of_its_pool_in_whatever_schema() {
    let Some(engine) = EngineFixture::of("graphile-worker") else { return };
    engine.sql(r#"ALTER SCHEMA graphile_worker RENAME TO "Back ground""#);
    let locked = |table| {
        engine.value(&format!(r#"SELECT count(locked_at) FROM "Back ground"._private_{table}"#))
    };
    assert_eq!(["jobs", "job_queues"].map(locked), ["3", "1"]);
    let run = engine.status(engine.run_that("hung:"));
    assert!(run["caution"].as_str().unwrap().starts_with("First make sure that worker pool-"));
    engine.shell(run["next"][0].as_str().unwrap()).exits(0);
    assert_eq!(["jobs", "job_queues"].map(locked), ["2", "0"]);
    configure(&engine, "actions.writes = true");
    let killed = engine.run_that("killed:");
    engine.operate(0, &format!("lease revoke {killed} --retry-safe --owner-stopped"));
    assert_eq!(engine.status(engine.run_that("healthy:"))["state"], "EXECUTING");
    assert_eq!(locked("jobs"), "1");
}

#[test]
fn the_advice_on_a_langgraph_thread_warns_of_an_approval_first() {
    let engine = EngineFixture::of("langgraph-sqlite").unwrap();
    let screen = engine.run(&format!("status {} --stall-after 1s", engine.run_that("| stalled |")));
    assert!(screen.stdout.find("approval").unwrap() < screen.stdout.find("invoke").unwrap());
}

#[test]
fn a_suggested_command_takes_its_password_from_the_variable() {
    let Some(mut dbos) = EngineFixture::of("dbos-postgres") else { return };
    dbos.sql("CREATE ROLE adviser LOGIN SUPERUSER PASSWORD 'pw'");
    dbos.world.db = dbos.db.replace("admin", "adviser:pw");
    let next = dbos.status("hung")["next"][0].take();
    assert!(!next.as_str().unwrap().contains(":pw"));
    dbos.shell(next.as_str().unwrap()).exits(0);
}

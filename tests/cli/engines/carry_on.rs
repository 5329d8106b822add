//! `reconcile --step` and `resume --app-version` on DBOS. `tests/presets/prove_dbos.py` does the same to real workers.

use serde_json::json;

use super::EngineFixture;
use super::recovery::{dbos, in_dbos};
use crate::recover::prompt::Terminal;
use crate::support::{assert_has, system_time};

const APPLIED: &str = "reconcile hung --outcome applied";

/// Runs `statements`, in which `@` stands for DBOS's schema.
pub fn change(dbos: &EngineFixture, statements: &str) {
    dbos.sql(&statements.replace('@', if dbos.is_server() { "dbos." } else { "" }));
}

/// The numbers and names of a workflow's steps.
pub fn steps(dbos: &EngineFixture, run: &str) -> String {
    let schema = if dbos.is_server() { "dbos." } else { "" };
    dbos.value(&format!(
        "SELECT coalesce(string_agg(function_id || ' ' || function_name, ', ' ORDER BY function_id), '')
         FROM {schema}operation_outputs WHERE workflow_uuid = '{run}'"
    ))
}

/// Gives a workflow one more step, which began after all its others and returned 7.
pub fn add_step(dbos: &EngineFixture, run: &str, number: u32, name: &str) {
    change(dbos, &format!(
        "INSERT INTO @operation_outputs (workflow_uuid, function_id, function_name, output, started_at_epoch_ms, completed_at_epoch_ms)
         SELECT '{run}', {number}, '{name}', '7', max(completed_at_epoch_ms) + 1, max(completed_at_epoch_ms) + 2
         FROM @operation_outputs WHERE workflow_uuid = '{run}'"
    ));
}

fn revoked() -> EngineFixture {
    let dbos = dbos();
    dbos.operate(0, "lease revoke hung");
    dbos
}

#[test]
fn a_step_is_stored_under_the_next_number_of_its_language() {
    for (name, stored, first) in [
        ("dbos-sqlite", "1 fetch, 2 hang", "1 fetch"),
        ("dbos-postgres", "1 fetch, 2 hang", "1 fetch"),
        ("dbos-typescript", "0 fetch, 1 hang", "0 fetch"),
    ] {
        let Some(dbos) = EngineFixture::of(name) else { continue };
        change(&dbos, "DELETE FROM @operation_outputs WHERE workflow_uuid = 'sleeping'");
        for (run, step, expected) in [("hung", "hang", stored), ("sleeping", "fetch", first)] {
            let record = format!("reconcile {run} --outcome applied --step {step} --result 81");
            dbos.operate(6, &record);
            dbos.operate(0, &format!("lease revoke {run} --force"));
            assert_has(
                &dbos.operate(0, &record)["run"],
                json!({"state": "QUEUED", "open_effects": [], "warnings": []}),
            );
            assert_eq!(dbos.operate(0, &record)["changed"], false);
            assert_eq!(
                (steps(&dbos, run).as_str(), in_dbos(&dbos, run).as_str()),
                (expected, "ENQUEUED")
            );
        }
    }
}

#[test]
fn other_runs_propose_the_name_and_number_and_rule_out_others() {
    let dbos = revoked();
    dbos.run("status hung").says("--step NAME");
    dbos.operate(2, &format!("{APPLIED} --step NAME --result 1"));
    // The step before it reserved numbers for its retries.
    add_step(&dbos, "queue_head", 6, "charge");
    dbos.run("status hung").says("--step charge");
    dbos.run("reconcile").says("--step charge").says("--result 7");
    dbos.run(&format!("{APPLIED} --step ship --result 1 --reason drill --yes"))
        .exits(6)
        .says("--step-number 6");
    dbos.operate(6, &format!("{APPLIED} --step ship --step-number 1 --result 1"));
    dbos.shell(dbos.ok("reconcile hung")["effects"][0]["next"][0].as_str().unwrap()).exits(0);
    assert_eq!(steps(&dbos, "hung"), "1 fetch, 6 charge");
}

#[test]
fn no_number_is_guessed_behind_a_wait_or_a_gap() {
    let dbos = revoked();
    add_step(&dbos, "hung", 3, "notify");
    for (run, said) in [("receiving", "sleep or a wait"), ("hung", "gap in their numbers")] {
        dbos.run(&format!("lease revoke {run} --force --reason drill --yes"));
        dbos.run(&format!(
            "reconcile {run} --outcome applied --step hang --result 1 --reason drill --yes"
        ))
        .exits(6)
        .says(said);
    }
    dbos.operate(0, &format!("{APPLIED} --step hang --step-number 2 --result 1"));
    // Its wait is over, and had no need to store its time limit.
    change(
        &dbos,
        "DELETE FROM operation_outputs WHERE workflow_uuid = 'received' AND function_id = 3",
    );
    dbos.operate(0, "lease revoke received");
    dbos.operate(0, "reconcile received --outcome applied --step hang --result 1");
    assert_eq!(steps(&dbos, "received"), "1 fetch, 2 DBOS.recv, 4 hang");
}

#[test]
fn no_number_is_guessed_behind_a_step_that_may_have_durable_retries() {
    for name in ["dbos-sqlite", "dbos-postgres"] {
        let Some(dbos) = EngineFixture::of(name) else { continue };
        add_step(&dbos, "hung", 2, "reserve");
        dbos.operate(0, "lease revoke hung --force");
        let record = format!("{APPLIED} --step hang --result 1 --reason drill --dry-run");
        let refusal = || dbos.run(&format!("{record} --json")).exits(6);
        refusal().says("give --step-number 3").says("twice its max_attempts plus 1,");

        // It succeeded at its second try, which has the number 4.
        add_step(&dbos, "hung", 3, "DBOS.sleep");
        add_step(&dbos, "hung", 4, "reserve");
        change(
            &dbos,
            "UPDATE @operation_outputs SET error = 'busy' WHERE workflow_uuid = 'hung' AND function_id = 2",
        );
        refusal().says("give --step-number 5").says("twice its max_attempts plus 1,");

        add_step(&dbos, "finished", 3, "reserve");
        refusal();
        // Another workflow used the very next number, so that step reserves none.
        add_step(&dbos, "finished", 4, "notify");
        dbos.run(&record).exits(0);
    }
}

#[test]
fn the_dialog_asks_for_a_number_that_cannot_be_worked_out() {
    let dbos = dbos();
    add_step(&dbos, "hung", 2, "reserve");
    dbos.operate(0, "lease revoke hung");
    dbos.advance(system_time() - dbos.now());
    let mut terminal = Terminal::run(dbos.command("reconcile hung --reason drill"));
    terminal.wait_for("Did it happen?");
    assert_eq!(terminal.answer_and_read("a\n\nhang\n81\n7\ny\n", "nothing is left"), Some(0));
    assert_eq!(steps(&dbos, "hung"), "1 fetch, 2 reserve, 7 hang");
}

#[test]
fn a_name_that_no_run_confirms_is_refused_if_mistyped_and_else_warned_of() {
    let dbos = revoked();
    add_step(&dbos, "finished", 3, "charge");
    let preview = |name: &str| {
        dbos.run(&format!("{APPLIED} --step {name} --result 1 --reason drill --dry-run"))
    };
    preview("chrage").exits(6).says("did you mean `charge`?");
    preview("charges --step-number 2").exits(0).says("cannot check the step's name");
    preview("charge").exits(0).says("cannot check the step's name");
    dbos.run("reconcile hung --json").says("cannot check the step's name");

    add_step(&dbos, "queue_head", 2, "charge");
    assert!(!preview("charge").exits(0).stdout.contains("cannot check"));
}

#[test]
fn a_wrong_name_can_be_corrected_until_the_run_has_gone_on() {
    let dbos = revoked();
    let fail = || {
        change(&dbos, "UPDATE workflow_status SET status = 'ERROR' WHERE workflow_uuid = 'hung'")
    };
    dbos.operate(0, &format!("{APPLIED} --step hnag --result 81"));
    fail();
    dbos.run(&format!("{APPLIED} --step hang --result 81 --reason drill --yes"))
        .exits(6)
        .says("--amend");
    dbos.operate(6, "reconcile hung --outcome not-applied --amend --owner-stopped");
    // DBOSUnexpectedStepError, as DBOS for Python pickles it.
    let error = "gASVRwAAAAAAAACMC2Rib3MuX2Vycm9ylIwXREJPU1VuZXhwZWN0ZWRTdGVwRXJyb3KUk5QojARodW5nlEsCjARoYW5nlIwEaG5hZ5R0lFKULg==";
    dbos.sql(&format!("UPDATE workflow_status SET error = '{error}' WHERE workflow_uuid = 'hung'"));
    assert_eq!(dbos.status("hung")["failure"], "DBOSUnexpectedStepError: hung, 2, hang, hnag");
    let correction = dbos.status("hung")["to_fill_in"].as_str().unwrap().replace("NAME", "hang");
    assert!(correction.contains("--result 81"), "{correction}");
    dbos.shell(&correction).exits(0);
    assert_eq!(
        (steps(&dbos, "hung").as_str(), in_dbos(&dbos, "hung").as_str()),
        ("1 fetch, 2 hang", "ENQUEUED")
    );

    add_step(&dbos, "hung", 3, "ship");
    fail();
    assert_eq!(dbos.status("hung")["to_fill_in"], json!(null));
    dbos.operate(6, &format!("{APPLIED} --amend --step other --result 1"));
}

#[test]
fn a_wrong_name_can_be_corrected_though_the_workflow_caught_the_error() {
    for name in ["dbos-sqlite", "dbos-postgres"] {
        let Some(dbos) = EngineFixture::of(name) else { continue };
        let succeed = || {
            change(
                &dbos,
                "UPDATE @workflow_status SET status = 'SUCCESS' WHERE workflow_uuid = 'hung'",
            )
        };
        dbos.operate(0, "lease revoke hung --force");
        dbos.operate(0, &format!("{APPLIED} --step pay --result 81"));
        succeed();
        dbos.operate(6, &format!("{APPLIED} --step hang --result 81"));
        dbos.operate(6, &format!("{APPLIED} --amend --step pay --result 82"));
        dbos.run(&format!("{APPLIED} --amend --step hang --result 81 --reason drill --dry-run"))
            .says("The run has succeeded, so");
        // Its success does not make the wrong name a proposal for other runs.
        dbos.operate(0, "lease revoke queue_head --force");
        dbos.run("status queue_head").says("--step NAME");
        let correction =
            dbos.status("hung")["to_fill_in"].as_str().unwrap().replace("NAME", "hang");
        dbos.shell(&correction).exits(0);
        assert_eq!(
            (steps(&dbos, "hung").as_str(), in_dbos(&dbos, "hung").as_str()),
            ("1 fetch, 2 hang", "ENQUEUED")
        );

        // Once another run confirms the name, no correction is suggested.
        succeed();
        add_step(&dbos, "queue_head", 2, "hang");
        assert_eq!(dbos.status("hung")["to_fill_in"], json!(null));

        add_step(&dbos, "hung", 3, "ship");
        dbos.operate(6, &format!("{APPLIED} --amend --step hang --result 1"));
        assert_eq!(in_dbos(&dbos, "hung"), "SUCCESS");
    }
}

#[test]
fn a_run_that_was_paused_as_applied_can_still_go_on() {
    let dbos = revoked();
    dbos.run(&format!("{APPLIED} --reason drill --yes")).exits(6).says("--step NAME");
    dbos.operate(0, &format!("{APPLIED} --then pause"));
    dbos.operate(6, "resume hung");
    let command = dbos.status("hung")["to_fill_in"].as_str().unwrap().replace("NAME", "hang");
    dbos.shell(&command.replace("JSON", "1")).exits(0);
    assert_eq!(in_dbos(&dbos, "hung"), "ENQUEUED");
}

#[test]
fn steps_that_ran_side_by_side_are_recorded_in_turn() {
    let dbos = revoked();
    add_step(&dbos, "queue_head", 2, "charge");
    add_step(&dbos, "queue_head", 3, "notify");
    dbos.sql("UPDATE operation_outputs SET started_at_epoch_ms = 1 WHERE function_name = 'notify'");
    dbos.sql("UPDATE workflow_status SET status = 'SUCCESS' WHERE workflow_uuid = 'queue_head'");
    dbos.run("reconcile hung").says("side by side");
    dbos.operate(0, &format!("{APPLIED} --step notify --result 1 --then pause"));
    assert_eq!(in_dbos(&dbos, "hung"), "CANCELLED");
    dbos.operate(0, &format!("{APPLIED} --step charge --result 1"));
    assert_eq!(steps(&dbos, "hung"), "1 fetch, 2 charge, 3 notify");
    assert_eq!(in_dbos(&dbos, "hung"), "ENQUEUED");
}

#[test]
fn the_dialog_asks_for_the_step_and_its_result() {
    let dbos = revoked();
    add_step(&dbos, "queue_head", 2, "charge");
    // The preset dates the step by the real clock, which must not lie in the test's future.
    dbos.advance(system_time() - dbos.now());
    let mut terminal = Terminal::run(dbos.command("reconcile hung --reason drill"));
    terminal.wait_for("Did it happen?");
    // The first name is refused, and Enter then takes the one that is proposed.
    assert_eq!(terminal.answer_and_read("a\n\nship\n1\n\n81\ny\n", "nothing is left"), Some(0));
    assert_eq!(steps(&dbos, "hung"), "1 fetch, 2 charge");
}

#[test]
fn a_step_that_raised_an_error_is_replaced_by_its_result() {
    let dbos = dbos();
    dbos.operate(0, "reconcile failed --outcome applied --step call_api --result 1");
    assert_eq!(dbos.value("SELECT output FROM operation_outputs WHERE workflow_uuid = 'failed' AND function_id = 2"), "1");
    dbos.operate(6, "reconcile finished --outcome applied --step fetch --result 1");
}

#[test]
fn a_run_of_a_replaced_version_says_how_to_move_it() {
    let dbos = dbos();
    dbos.sql(
        "CREATE TABLE application_versions (version_name, version_timestamp);
         INSERT INTO application_versions VALUES ('killed', 1), ('main', 2)",
    );
    let requeued = |run| dbos.operate(0, &format!("lease revoke {run} --retry-safe"));
    assert_eq!(requeued("hung")["run"]["next"], json!([]));
    let answer = requeued("killed");
    assert!(answer["message"].as_str().unwrap().contains("--app-version main"), "{answer}");
    dbos.operate(6, "resume killed --app-version mian");
    dbos.operate(6, "resume retrying --app-version killed");
    dbos.shell(answer["run"]["next"][0].as_str().unwrap()).exits(0);
    assert_has(&dbos.status("killed"), json!({"app_version": "main", "next": []}));
}

#[test]
fn an_old_parent_waits_for_a_child_that_is_only_one_of_its_steps() {
    let dbos = dbos();
    dbos.sql("DROP INDEX idx_workflow_status_parent_workflow_id; ALTER TABLE workflow_status DROP parent_workflow_id");
    assert_eq!(dbos.status("parent")["verdict"], "waiting");
    change(&dbos, "UPDATE workflow_status SET status = 'SUCCESS' WHERE workflow_uuid = 'child'");
    assert_eq!(dbos.status("parent")["verdict"], "stalled");
}

#[test]
fn an_old_sleep_ends_when_its_output_says() {
    // 4,000,000,000 seconds as Python pickles them, and as TypeScript writes them.
    for output in ["gASVCgAAAAAAAABHQe3NZQAAAAAu", "4000000000000"] {
        let dbos = dbos();
        dbos.sql(&format!(
            "ALTER TABLE operation_outputs DROP serialization;
             UPDATE operation_outputs SET output = '{output}', completed_at_epoch_ms = started_at_epoch_ms WHERE function_name = 'DBOS.sleep'"
        ));
        let run = dbos.status("sleeping");
        assert!(
            run["verdict"] == "ok" && run["wakes_at"].as_str().unwrap().starts_with("2096"),
            "{run}"
        );
        assert_eq!(dbos.status("received")["verdict"], "stalled");
    }
}

#[test]
fn a_failure_that_led_to_the_recorded_step_is_kept() {
    let dbos = dbos();
    add_step(&dbos, "failed", 3, "fallback");
    change(
        &dbos,
        "UPDATE operation_outputs SET error = 'timeout' WHERE workflow_uuid = 'failed' AND function_id = 3",
    );
    dbos.operate(
        0,
        "reconcile failed --outcome applied --step fallback --step-number 3 --result 1",
    );
    assert_eq!(steps(&dbos, "failed"), "1 fetch, 2 call_api, 3 fallback");
}

#[test]
fn a_correction_does_not_requeue_a_run_that_was_cut_off_later() {
    let dbos = revoked();
    dbos.operate(0, &format!("{APPLIED} --step hang --result 81"));
    change(&dbos, "UPDATE workflow_status SET status = 'CANCELLED' WHERE workflow_uuid = 'hung'");
    dbos.run(&format!("{APPLIED} --amend --step hang --result 82 --reason drill --yes"))
        .exits(6)
        .says("--retry-safe");
    assert_eq!(in_dbos(&dbos, "hung"), "CANCELLED");
}

//! Mastra, where several snapshots may have one run id.

use super::Engine;
use crate::engines::{EngineFixture, configure, fixtures};

fn recordings() -> impl Iterator<Item = Engine> {
    ["mastra-sqlite", "mastra-postgres"].into_iter().filter_map(|name| Engine::of(name, "agents"))
}

#[test]
fn a_run_shows_the_step_and_the_question_of_its_nested_workflow() {
    for engine in recordings() {
        let mastra = &engine.recorded;
        let run = mastra.status("nested-hung");
        assert_eq!([&run["label"], &run["current_tool"]], ["nested-hung", "ship"]);
        assert_eq!(run["input"]["order"], 81);
        mastra.run("status nested-asking").says("Refund $42?");
        assert_eq!(mastra.status("failed")["failure"], "TypeError: card declined");
    }
}

#[test]
fn a_finished_workflow_does_not_hide_another_with_the_same_run_id() {
    for engine in recordings() {
        let state = || engine.recorded.status("finished")["state"].take();
        let share_id = |name| {
            engine.sql(&format!(
                "UPDATE mastra_workflow_snapshot SET run_id = 'finished' WHERE workflow_name = '{name}'"
            ));
        };
        assert_eq!(state(), "SUCCEEDED");
        share_id("failed");
        assert_eq!(state(), "FAILED");
        share_id("hung");
        assert_eq!(state(), "EXECUTING");
    }
}

#[test]
fn a_nested_snapshot_that_was_left_running_does_not_revive_its_run() {
    for engine in recordings() {
        engine.sql(
            "UPDATE mastra_workflow_snapshot SET snapshot = (SELECT snapshot FROM mastra_workflow_snapshot WHERE run_id = 'hung')
             WHERE workflow_name = 'a-pack'",
        );
        assert_eq!(engine.recorded.status("nested-finished")["verdict"], "done");
    }
}

#[test]
fn a_rare_workflow_has_its_usual_time_behind_many_other_runs() {
    let Some(engine) = Engine::of("mastra-postgres", "agents") else { return };
    for (name, began, ended, last) in [("hung", 540, 360, 1005), ("common", 120, 120, 4000)] {
        engine.sql(&format!(
            r#"INSERT INTO mastra_workflow_snapshot
               SELECT '{name}', '{name}-' || number, NULL, '{{"status": "success", "context": {{}}}}',
                      ago({began}), ago({ended}), ago({began}), ago({ended})
               FROM {{many}} WHERE number <= {last}"#
        ));
    }
    engine.sql(
        r#"UPDATE mastra_workflow_snapshot SET snapshot = '{"status": "running", "context": {}}',
                  "createdAtZ" = ago(60), "updatedAtZ" = ago(60) WHERE run_id = 'hung'"#,
    );
    engine.recorded.run("status hung --json").says("usually at most 3h");
}

#[test]
fn a_snapshot_with_a_new_status_or_none_is_unreadable() {
    for engine in recordings() {
        let damaged = if engine.recorded.is_server() { "{}" } else { "{cut off" };
        for snapshot in [r#"{"status": "draining", "context": {}}"#, damaged] {
            engine.sql(&format!(
                "UPDATE mastra_workflow_snapshot SET snapshot = '{snapshot}' WHERE run_id = 'finished'"
            ));
            engine.recorded.run("stalled").says("finished").says("UNREADABLE");
        }
    }
}

#[test]
fn a_run_that_has_lost_its_step_results_is_still_judged() {
    for engine in recordings() {
        engine.sql(
            r#"UPDATE mastra_workflow_snapshot SET snapshot = '{"status": "running", "context": {"input": "text", "a": 1}}'
               WHERE run_id = 'hung'"#,
        );
        assert_eq!(engine.recorded.status("hung --stall-after 5s")["verdict"], "stalled");
    }
}

#[test]
fn a_live_run_from_before_0_24_7_is_unreadable_until_its_state_is_mapped() {
    for store in ["sqlite", "postgres"] {
        let file = fixtures().join(format!("mastra-{store}/version-0.sql"));
        let Some(recorded) = EngineFixture::from(&file) else { continue };
        let engine = Engine { recorded: recorded.stop_clock(), schema: "agents" };
        engine.sql(
            "UPDATE mastra_workflow_snapshot SET snapshot = replace(snapshot, 'activeStepsPath', 'other')",
        );
        let mastra = &engine.recorded;
        for (run, status) in
            [("paging", "running"), ("sleeping", "waiting"), ("asking", "suspended")]
        {
            let state = format!("{status} before Mastra 0.24.7");
            mastra.run(&format!("status {run} --json")).exits(3).says(&state);
        }
        let states = ["finished", "failed"].map(|run| mastra.status(run)["state"].take());
        assert_eq!(states, ["SUCCEEDED", "FAILED"]);
        configure(mastra, "states.'suspended before Mastra 0.24.7' = 'BLOCKED'");
        assert_eq!(mastra.status("asking")["verdict"], "waiting");
    }
}

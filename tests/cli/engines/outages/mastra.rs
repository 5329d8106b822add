//! Mastra, where several snapshots may have one run id.

use super::Engine;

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

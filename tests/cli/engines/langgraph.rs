//! The `langgraph` preset. The verdicts of the recorded threads are checked with those of every other preset.

use serde_json::json;

use super::{EngineFixture, fixtures};
use crate::support::assert_has;

fn corners() -> impl Iterator<Item = EngineFixture> {
    let file = |store| fixtures().join(format!("langgraph-{store}/corners.sql"));
    let recordings = ["sqlite", "postgres"].map(|store| EngineFixture::from(&file(store)));
    recordings.into_iter().flatten().map(EngineFixture::stop_clock)
}

#[test]
fn a_thread_shows_its_input_and_the_node_and_tool_call_in_flight() {
    for graph in corners() {
        for (thread, node) in
            [("deferred_hung", "last"), ("replay_hung", "work"), ("inner_by_id_hung", "work")]
        {
            let expected = json!({"current_tool": node, "input": {"notes": ["order 81"]}});
            assert_has(&graph.status(thread), expected);
        }
        graph.run("status tool_hung").says("tools").says("search").says("page");
        assert_has(&graph.status("half_join"), json!({"state": "SUCCEEDED", "current_tool": null}));
    }
}

#[test]
fn a_blocked_thread_shows_only_the_question_that_is_still_open() {
    for graph in corners() {
        assert_eq!(graph.status("one_of_two_answered")["question"], json!({"refund": 42}));
        assert_eq!(graph.status("inner_by_id_hung")["question"], json!(null));
    }
}

#[test]
fn an_encrypted_error_fails_the_thread_and_is_not_shown() {
    for graph in corners() {
        let expected = json!({"state": "FAILED", "failure": "(encrypted)"});
        assert_has(&graph.status("failed+aes"), expected);
        assert_eq!(graph.status("finished+aes")["state"], "SUCCEEDED");
    }
}

/// With durability="exit" there are no writes, and on SQLite nothing else of an encrypted checkpoint can be read.
#[test]
fn an_encrypted_thread_with_no_writes_is_not_taken_for_a_success() {
    let graph = corners().next().unwrap();
    graph.sql("DELETE FROM writes WHERE thread_id IN ('finished+aes', 'deferred_finished')");
    graph.run("status finished+aes").exits(3).says("encrypted");
    assert_eq!(graph.status("deferred_finished")["state"], "SUCCEEDED");
}

/// Checkpoints from before LangGraph 0.6 have no `updated_channels`.
#[test]
fn an_interrupt_hides_no_hang_beside_it_where_due_nodes_are_not_listed() {
    for graph in corners() {
        let assert_states = || {
            let states = ["asked_beside_hung", "one_of_two_answered"]
                .map(|thread| graph.status(thread)["state"].take());
            assert_eq!(states, ["EXECUTING", "BLOCKED"]);
        };
        let (writes, unlisted) = if graph.is_server() {
            (
                "public.checkpoint_writes",
                "public.checkpoints SET checkpoint = checkpoint - 'updated_channels'",
            )
        } else {
            (
                "writes",
                "checkpoints SET checkpoint = \
                 unhex(replace(hex(checkpoint), hex('updated_channels'), hex('another_property')))",
            )
        };
        graph.sql(&format!("UPDATE {unlisted}"));
        // A deferred node is named like any other, and is not due yet.
        graph.sql(&format!(
            "UPDATE {writes} SET channel = 'branch:to:deferred' \
             WHERE thread_id = 'one_of_two_answered' AND channel = 'notes'"
        ));
        assert_states();
        if graph.is_server() {
            // Older savers keep even a nil in a row of its own.
            graph.sql(
                "INSERT INTO public.checkpoint_blobs (thread_id, checkpoint_ns, channel, version, type, blob)
                 SELECT thread_id, checkpoint_ns, key, checkpoint -> 'channel_versions' ->> key, 'null', ''
                 FROM public.checkpoints, jsonb_each(checkpoint -> 'channel_values') WHERE value = 'null'
                 ON CONFLICT DO NOTHING;
                 UPDATE public.checkpoints SET checkpoint = checkpoint - 'channel_values'",
            );
            assert_states();
        }
    }
}

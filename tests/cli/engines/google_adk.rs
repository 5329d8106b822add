//! The `google-adk` preset. The verdicts of the recorded sessions are checked with those of every other preset.

use serde_json::json;

use super::{EngineFixture, fixtures};
use crate::support::{World, assert_has};

fn recordings() -> impl Iterator<Item = EngineFixture> {
    ["sqlite/dump.sql", "sqlite/schema-0.sql", "postgres/dump.sql"]
        .into_iter()
        .filter_map(|file| EngineFixture::from(&fixtures().join(format!("google-adk-{file}"))))
        .map(EngineFixture::stop_clock)
}

#[test]
fn a_session_shows_its_message_call_question_and_error() {
    for adk in recordings() {
        let session = |name: &str| adk.status(&format!("shop/ann/{name}"));
        let expected = json!({"input": "Where is order 81?", "current_tool": "ship"});
        assert_has(&session("tool_hung"), expected);
        let question = session("one_of_two_confirmed")["question"].to_string();
        assert!(question.contains("confirm refund") && question.contains("82"), "{question}");
        assert!(!question.contains("81"), "{question}");
        let expected = json!({"state": "FAILED", "failure": "SAFETY: The reply was blocked"});
        assert_has(&session("reply_blocked"), expected);
        let states =
            ["rewound", "loop_left", "confirmed"].map(|name| session(name)["state"].take());
        assert_eq!(states, ["CANCELLED", "SUCCEEDED", "SUCCEEDED"]);
    }
}

/// ADK 1.10 leaves `update_time` alone unless an event changes the session's state.
#[test]
fn the_applications_zone_is_found_where_sessions_are_never_updated() {
    // The recording was made nine hours east of UTC.
    for minutes_east in [540, 345, 0, -210, -480] {
        let adk = EngineFixture::from(&fixtures().join("google-adk-sqlite/schema-0.sql")).unwrap();
        adk.sql(&format!(
            "UPDATE sessions SET update_time = create_time; \
             UPDATE sessions SET create_time = datetime(create_time, '-30 minutes'), \
                    update_time = datetime(create_time, '-30 minutes') WHERE id = 'tool_hung'; \
             UPDATE events SET timestamp = datetime(substr(timestamp, 1, 19), '{} minutes') || substr(timestamp, 20)",
            minutes_east - 540
        ));
        let verdicts = ["1s", "1m"].map(|limit| {
            adk.status(&format!("shop/ann/tool_hung --stall-after {limit}"))["verdict"].take()
        });
        assert_eq!(verdicts, ["stalled", "ok"], "{minutes_east} minutes east");
    }
}

#[test]
fn a_failed_session_names_the_call_that_raised() {
    let adk = EngineFixture::of("google-adk-sqlite").unwrap();
    adk.run("status shop/ann/tool_raised").says("was doing  charge").says("card declined");
}

#[test]
fn a_request_for_credentials_is_shown_without_them() {
    let adk = EngineFixture::of("google-adk-sqlite").unwrap();
    adk.sql(
        "UPDATE events SET event_data = replace(replace(event_data, 'adk_request_confirmation', \
         'adk_request_credential'), '\"confirmed\"', '\"hunter2\"')",
    );
    assert_eq!(adk.status("shop/ann/confirming")["question"], "credentials");
    for command in ["status shop/ann/confirming", "history shop/ann/confirmed"] {
        assert!(!adk.ok(command).to_string().contains("hunter2"), "{command}");
    }
}

#[test]
fn a_nul_in_a_tools_result_hides_no_session() {
    let Some(adk) = EngineFixture::of("google-adk-postgres") else { return };
    adk.sql(r"UPDATE events SET event_data = replace(event_data::text, 'paid', '\u0000')::json");
    assert_eq!(adk.status("shop/ann/tool_hung")["current_tool"], "ship");
}

#[test]
fn a_call_that_another_language_wrote_is_not_taken_for_a_reply() {
    let adk = EngineFixture::of("google-adk-sqlite").unwrap();
    adk.sql("UPDATE events SET event_data = replace(event_data, 'function_call', 'functionCall')");
    adk.run("status shop/ann/tool_hung").exits(3).says("ADK for Python");
}

#[test]
fn other_tables_named_sessions_and_events_are_not_taken_for_adk() {
    let world = World::new();
    world.database().execute(
        "CREATE TABLE sessions (id TEXT, user_id TEXT); CREATE TABLE events (id TEXT, session_id TEXT); \
         CREATE TABLE app_states (id TEXT); CREATE TABLE user_states (id TEXT)",
    );
    let answer = world.run("stalled").exits(3);
    assert!(!format!("{}{}", answer.stdout, answer.stderr).contains("google-adk preset"));
}

//! The tokens that sessions and workers spend.

use serde_json::{Value, json};

use super::hook_events::Session;
use crate::support::{WORK, World};

fn append(world: &World, text: &str) {
    world.write("s.jsonl", world.read("s.jsonl") + text);
}

fn claude_row(id: &str) -> Value {
    let usage = json!({"input_tokens": 10, "cache_read_input_tokens": 80, "output_tokens": 10});
    json!({"type": "assistant", "message": {"id": id, "usage": usage}})
}

#[test]
fn each_response_in_a_transcript_counts_once() {
    let codex_row = |total: u32| {
        let info = json!({"total_token_usage": {"total_tokens": total}, "last_token_usage": {"total_tokens": 100}});
        json!({"type": "event_msg", "payload": {"type": "token_count", "info": info}})
    };
    let gemini_row = |id| json!({"id": id, "type": "gemini", "tokens": {"total": 100}});
    for (agent, [first, second]) in [
        ("claude-code", ["1", "2"].map(claude_row)),
        ("codex", [100, 200].map(codex_row)),
        ("gemini", ["1", "2"].map(gemini_row)),
    ] {
        let world = World::initialised();
        let (session, second) = (Session { world: &world, id: "s", agent }, format!("{second}\n"));
        for (text, total) in [
            (format!("{first}\nnot JSON\n"), 100),
            (format!("{first}\n{}", &second[..9]), 100),
            (second[9..].to_owned(), 200),
        ] {
            append(&world, &text);
            session.prompt();
            assert_eq!(session.status()["session"]["tokens"], total, "{agent}");
        }
    }
}

#[test]
fn a_session_whose_calls_fail_says_what_that_cost() {
    let world = World::initialised();
    append(&world, &format!("{}\n", claude_row("honest")));
    let session = Session::working(&world, "s");
    for round in 0..9 {
        append(&world, &format!("{}\n", claude_row(&round.to_string())));
        session.call_event("PostToolUseFailure", "make test");
    }
    world.run("status s").says("LOOPING").says("900 tokens");
    session.call("make mended");
    assert!(!session.status()["summary"].as_str().unwrap().contains("tokens"));
    world.run("stalled --max-tokens 1000").exits(0);
    world.run("stalled --max-tokens 999").exits(1).says("1000 tokens (max_tokens 999)");
}

#[test]
fn any_worker_reports_tokens_in_its_details() {
    let world = World::initialised();
    let token = world.start("r", "w", "");
    let report = |detail: Value, flags: &str| {
        world.ok(&format!(
            "worker progress r --token {token} --kind {WORK} --detail '{detail}' {flags}"
        ))
    };
    for tokens in [json!(-5), json!("many"), json!(["a"])] {
        report(json!({"odd": tokens.to_string(), "tokens": tokens}), "");
    }
    report(json!({"page": 1, "tokens": 7}), "--key once");
    assert_eq!(report(json!({"page": 1, "tokens": 8}), "--key once")["changed"], false);
    world.ok("policy set max_tokens=7");
    assert_eq!(world.status("r")["verdict"], "ok");
    report(json!({"fingerprint": "same", "tokens": 1}), "");
    assert_eq!(world.status("r")["verdict"], "over_budget");
    world.ok("policy unset max_tokens");
    for _ in 0..8 {
        report(json!({"fingerprint": "same", "tokens": 50}), "");
    }
    world.run("stalled").says("LOOPING").says("400 tokens");
}

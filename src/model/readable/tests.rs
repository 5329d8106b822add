use serde_json::{Value, json};

use super::*;

fn shown(value: Value) -> Value {
    readable(&value.to_string()).value()
}

#[test]
fn secrets_are_masked_by_name_and_by_form_and_ids_are_kept() {
    let kept =
        json!({"key": "order-17", "max_tokens": 50, "token": 7, "password": null, "author": "ann"});
    assert_eq!(shown(kept.clone()), kept);
    assert_eq!(
        shown(
            json!([{"apiKey": "k", "token": "t0k", "id": "pg://a:b@c/d", "arguments": r#"{"password": "p"}"#}])
        ),
        json!([{"apiKey": "***", "token": "***", "id": "pg://a:***@c/d", "arguments": r#"{"password":"***"}"#}])
    );
}

#[test]
fn well_known_classes_are_shown_as_their_data() {
    let call = json!({"name": "refund", "args": {"order": 7}, "id": "call_1"});
    let reply = json!({"role": "ai", "tool_calls": [{"name": "refund", "args": {"order": 7}}]});
    let own = json!({"__class__": "QueueMessage", "content": "x", "order": 7});
    for (stored, read) in [
        (json!({"__class__": "AIMessage", "content": "", "id": "x", "tool_calls": [call]}), reply),
        (
            json!({"lc": 1, "id": ["messages", "HumanMessage"], "kwargs": {"content": "hi"}}),
            json!({"role": "human", "content": "hi"}),
        ),
        (json!({"__class__": "Interrupt", "value": "Sure?", "id": "x"}), json!("Sure?")),
        (json!({"__class__": "UUID", "int": 10}), json!("00000000-0000-0000-0000-00000000000a")),
        (json!({"__class__": "Decimal", "__args__": ["4.20"]}), json!("4.20")),
        (own.clone(), own),
    ] {
        assert_eq!(shown(stored), read);
    }
}

#[test]
fn only_the_huge_members_of_a_value_are_replaced() {
    let read =
        shown(json!({"order": "A-17", "rows": vec!["a"; 30_000], "scan": "x".repeat(70_000)}));
    assert_eq!(
        (&read["order"], &read["rows"]),
        (&json!("A-17"), &json!("<array of 30000 items, 120001 bytes>"))
    );
    assert!(read["scan"].as_str().unwrap().starts_with("<text, 70000 bytes, beginning xxx"));
}

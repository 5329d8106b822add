use serde_json::json;

use super::*;

#[test]
fn an_error_reads_as_its_type_and_message() {
    let traceback = "Traceback (most recent call last):\n  File \"a.py\", line 1\n    pay()\nKeyError: 'card'\n";
    for (stored, read) in [
        (
            json!({"name": "CardDeclined", "message": "no funds", "stack": "Error: no funds"}),
            "CardDeclined: no funds",
        ),
        (
            json!({"message": "busy", "stack": "FatalError: busy\n    at pay (a.js:1:1)"}),
            "FatalError: busy",
        ),
        (
            json!({"error": {"type": "overloaded_error", "message": "busy"}}),
            "overloaded_error: busy",
        ),
        (
            json!({"error_code": "RuntimeError", "error_message": "RuntimeError: busy"}),
            "RuntimeError: busy",
        ),
        (
            json!({"__class__": "Declined", "__args__": [402, "no funds"]}),
            "Declined: 402, no funds",
        ),
        (json!({"__class__": "TimeoutError"}), "TimeoutError"),
        (json!({"value": {"message": "timed out"}}), "timed out"),
        (json!(traceback), "KeyError: 'card'"),
        (json!("TypeError: no card\n    at pay (a.js:1:1)"), "TypeError: no card"),
        (json!(r"Declined('it\'s over')"), "Declined: it's over"),
        (json!("OSError(2, 'gone')"), "OSError: 2, 'gone'"),
    ] {
        assert_eq!(error_text(&stored.to_string()).as_deref(), Some(read));
    }
}

#[test]
fn other_text_and_json_are_left_as_they_are() {
    for text in ["HTTP 429 (too many)", "pay('a')", "Step(3)"] {
        assert_eq!(error_text(&json!(text).to_string()).as_deref(), Some(text));
    }
    assert_eq!(error_text(r#"{"status":500}"#).as_deref(), Some(r#"{"status":500}"#));
    assert_eq!(["{}", "null", "\" \""].map(error_text), [None, None, None]);
}

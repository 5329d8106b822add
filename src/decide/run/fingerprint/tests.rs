use super::*;
use crate::decide::scene::at;

fn of(json: &str) -> Fingerprint {
    let detail = Some(Detail::from_stored(json));
    let event = Event::new(Seq(1), Kind::DiffValidated, Stored::Valid(at(0)), detail);
    signature(&event, EventClass::Work, &Policy::default()).fingerprint
}

/// Whether a detail says the same with either digit in place of each `#`.
fn is_noise(pattern: &str) -> bool {
    let [one, other] = ["1", "2"].map(|digit| of(&pattern.replace('#', digit)));
    assert!(!matches!(one, Fingerprint::Distinct(_)), "{pattern}");
    one == other
}

const UUID: &str = "0000000#-41aa-4c55-9e0d-5f1f2f3f4f5f";

#[test]
fn noise_makes_no_step_new() {
    for pattern in [
        r##"{"a":0,"ts":"2026-08-18T04:00:0#Z"}"##,
        r##"{"a":0,"meta":{"finished_at":178702560#,"startTime":178702560#000}}"##,
        r##"{"a":0,"Duration_ms":#,"request_id":"r#"}"##,
        r##"{"output":"refused, request id: 7f#"}"##,
        r##"{"input":"a","output":"b","tokens":#,"usage":{"input_tokens":#,"cost":0.#}}"##,
        r##"{"output":{"role":"assistant","id":"a#","created":178702560#,"totalTokenCount":#}}"##,
        r##"{"output":{"tool_calls":[{"id":"c#","name":"find","args":{"order":7}}]}}"##,
        r##"{"output":{"id":"resp_68a#-000000000000","text":"hello"}}"##,
        r##"{"input":[{"role":"tool","tool_call_id":"c#","content":"none left"}]}"##,
        r##"{"output":"1999-01-01 10:00:0#.5+02:00 refused at 9:0#pm, then 11:1#"}"##,
        r##"{"output":"2 failed in 0.#s (# ms, 1m#s, # seconds)"}"##,
        r##"{"output":{"lines":["wrote /tmp/tmp#x/out.txt"],"messageId":"m#","took":#}}"##,
        r##"{"output":"{\"messageId\":\"m#\",\"ok\":true}"}"##,
        r##"{"output":"<Job at 0x7f00000000#0> req_011CSHoEeqs5C35K2UUqR7F#"}"##,
        &format!(r##"{{"output":"job {UUID} refused"}}"##),
        r##"{"input":{"command":"ls","description":"try #"}}"##,
        r##"{"tool":"fetch","error":"503 after #.1s"}"##,
        r##"{"fingerprint":"x","page":#}"##,
    ] {
        assert!(is_noise(pattern), "{pattern}");
    }
}

#[test]
fn counts_cursors_and_the_item_in_hand_are_data() {
    for pattern in [
        r##"{"output":"page #"}"##,
        r##"{"output":"#% done in 3s"}"##,
        r##"{"output":"#M rows"}"##,
        r##"{"output":{"order_id":#}}"##,
        r##"{"synced_until":"2026-08-18T04:00:0#Z"}"##,
        r##"{"output":{"synced_until":"2026-08-18T04:00:0#Z"}}"##,
        r##"{"output":"synced up to 2026-08-18T04:00:0#Z"}"##,
        r##"{"a":0,"ts":"2026-01-01T04:00:0#Z"}"##,
        r##"{"a":0,"request_id":#}"##,
        r##"{"a":0,"request_id":"400#"}"##,
        r##"{"output":{"a":0,"requestId":#}}"##,
        r##"{"output":"closed request id: 400#"}"##,
        r##"{"output":{"usage":{"disk":#}}}"##,
        r##"{"output":{"role":"admin","id":"u#"}}"##,
        r##"{"input":{"max_tokens":#}}"##,
        r##"{"input":{"id":"chatcmpl-00000000000#"}}"##,
        r##"{"id":"job-#","name":"resize","args":[]}"##,
        &format!(
            r##"{{"output":{{"tool_calls":[{{"name":"ship","args":{{"order":"{UUID}"}}}}]}}}}"##
        ),
        r##"{"note":"slept #s"}"##,
        r##"{"input":{"sleep":"#s"},"output":"ok"}"##,
        r##"{"input":{"duration":#,"a":0}}"##,
        r##"{"input":{"project":"p","description":"ticket #"}}"##,
        r##"{"id":10000000000000000000000000#}"##,
        r##"{"fingerprint":null,"page":#}"##,
        &format!(r##"{{"sent":"{UUID}"}}"##),
        &format!(r##"{{"input":"{UUID}","output":"sent {UUID}"}}"##),
    ] {
        assert!(!is_noise(pattern), "{pattern}");
    }
}

#[test]
fn a_stamp_is_within_five_minutes_of_its_event() {
    let is_stamp = |off: i64| {
        of(&format!(r##"{{"a":0,"ts":{}}}"##, at(0).as_millis() + off)) == of(r##"{"a":0}"##)
    };
    let offsets = [-300_001, -300_000, 299_999, 300_000, 300_001];
    assert_eq!(offsets.map(is_stamp), [false, true, true, true, false]);
}

#[test]
fn a_detail_with_nothing_left_repeats_nothing() {
    for json in [
        "{}",
        "null",
        r##"{"elapsed":3,"meta":{"trace_id":1}}"##,
        r##"{"output":"10:00:01"}"##,
        Detail::omitted(9).as_json(),
    ] {
        assert_eq!(of(json), Fingerprint::Distinct(Seq(1)), "{json}");
    }
    assert_eq!(of(r##"{"a":1,"b":[]}"##), of(r##"{"b": [], "a": 1}"##));
}

#[test]
fn any_depth_number_or_escape_has_a_fingerprint() {
    let nested = |depth| format!(r##"{{"output":{}#{}}}"##, "[".repeat(depth), "]".repeat(depth));
    for pattern in [
        &nested(50),
        &nested(100_000),
        r##"{"a":#e999,"b":0}"##,
        r##"{"output":"\ud800 #"}"##,
        r##"{"\ud800":#}"##,
        "text #",
    ] {
        assert!(!is_noise(pattern), "{}", excerpt(pattern, 40));
    }
}

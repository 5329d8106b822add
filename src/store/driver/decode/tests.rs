use proptest::prelude::*;
use serde_json::{Value as Json, json};

use super::*;

fn read(cell: impl Into<Value<'static>>) -> Json {
    json(&cell.into()).map(|value| value.value()).unwrap_or_default()
}

fn blob(bytes: impl AsRef<[u8]>) -> Value<'static> {
    Value::Blob(bytes.as_ref().to_vec().into())
}

fn pickled(opcodes: &[u8]) -> String {
    BASE64_STANDARD.encode([b"\x80\x04", opcodes, b"."].concat())
}

/// A MessagePack array of `count` times `item`.
fn array(count: u32, item: &[u8]) -> Vec<u8> {
    [&[0xdd], &count.to_be_bytes()[..], &item.repeat(count as usize)].concat()
}

#[test]
fn python_pickles_are_decoded() {
    for (stored, decoded) in [
        ("gAROLg==", json!(null)),
        ("gARLAS4=", json!(1)),
        ("gASVDQAAAAAAAACMCW5vdCByZWFkeZQu", json!("not ready")),
        (
            "gASVIAAAAAAAAAB9lCiMAWGUSvv///+MAWKUXZQoRz/4AAAAAAAAiGV1Lg==",
            json!({"a": -5, "b": [1.5, true]}),
        ),
        (
            "gASVSQAAAAAAAACMCF9fbWFpbl9flIwFUmVwbHmUk5QpgZR9lCiMB2NvbnRlbnSUjAJoaZSMBXVzYWdllH2UjAx0b3RhbF90b2tlbnOUSwdzdWIu",
            json!({"__class__": "Reply", "content": "hi", "usage": {"total_tokens": 7}}),
        ),
        ("gASVBgAAAAAAAABdlGgAYS4=", json!(["<same as #0>"])),
        (
            "gASVKQAAAAAAAABdlCh9lIwBa5SMAXaUc2gBSwGKBgAAAAAAAYoJAAAAAAAAAADAh5RlLg==",
            json!([{"k": "v"}, {"k": "v"}, [1, 1_u64 << 40, "-1180591620717411303424"]]),
        ),
        (
            "gASVLQAAAAAAAACMCGJ1aWx0aW5zlIwMVGltZW91dEVycm9ylJOUjAlubyBhbnN3ZXKUhZRSlC4=",
            json!("TimeoutError: no answer"),
        ),
        ("gArbage", json!("gArbage")),
    ] {
        assert_eq!(read(stored), decoded, "{stored}");
    }
}

#[test]
fn a_pickled_dataclass_shows_its_uuid_time_and_decimal() {
    let stored = json(&"gASVqwAAAAAAAACMCF9fbWFpbl9flIwFT3JkZXKUk5QpgZR9lCiMAmlklIwEdXVpZJSMBFVVSUSUk5QpgZR9lIwDaW50lIoRFwAAAAAAAIAAQAAAAAAA8ABzYowDZHVllIwIZGF0ZXRpbWWUjAhkYXRldGltZZSTlEMKB+oIEgMMAAAAAJSFlFKUjAV0b3RhbJSMB2RlY2ltYWyUjAdEZWNpbWFslJOUjAQ0LjIwlIWUUpR1Yi4=".into()).unwrap();
    let order = r#"{"__class__":"Order","id":"f0000000-0000-4000-8000-000000000017","due":"2026-08-18T03:12:00","total":"4.20"}"#;
    assert_eq!(readable(stored.as_json()).as_json(), order);
    assert_eq!(
        text(&"gASVKwAAAAAAAACMCF9fbWFpbl9flIwIRGVjbGluZWSUk5RNkgGMCG5vIGZ1bmRzlIaUUpQu".into())
            .unwrap(),
        "Declined: 402, no funds"
    );
}

#[test]
fn shared_values_that_double_at_each_level_stay_small() {
    let mut opcodes = b"]\x94".to_vec();
    (0..40).for_each(|level| opcodes.extend([b'h', level, 0x86, 0x94]));
    let levels: Vec<_> = (1..40).map(|next| format!("[{next},{next}]")).collect();
    for stored in [pickled(&opcodes), format!("devl[{},\"x\"]", levels.join(","))] {
        let decoded = json(&stored.into()).unwrap();
        assert!(decoded.as_json().starts_with('[') && decoded.as_json().len() < 300_000);
    }
}

#[test]
fn msgpack_is_read_from_a_blob_and_from_its_hex() {
    let packed = b"\x81\xa2id\xc7\x03\x05\x92\x01\xc3\xa2ok";
    for cell in [blob(packed), format!(r"\x{}", hex::encode(packed)).into()] {
        assert_eq!(read(cell), json!([{"id": [1, true]}, "ok"]));
    }
    let object = b"\xc7\x14\x05\x94\xa1m\xa5Order\x81\xa2id\x07\xa5build";
    assert_eq!(read(blob(object)), json!({"__class__": "Order", "id": 7}));
    assert_eq!(read(blob(br#"{"a":1}"#)), json!({"a": 1}));
    assert_eq!(read(blob("été")), json!("été"));
}

#[test]
fn cbor_devalue_and_superjson_are_read_as_their_data() {
    let devalue =
        br#"devl[{"args":1,"this":-1},[2,3,4],"A-17",["Date","2026-08-18"],["Map",2,5],7]"#;
    let tagged = [&[0xd8, 0x40, 0x58, devalue.len() as u8], &devalue[..]].concat();
    assert_eq!(read(blob(tagged)), json!({"args": ["A-17", "2026-08-18", {"A-17": 7}]}));
    // At this length it is a whole MessagePack value too.
    assert_eq!(read(blob(b"\xd8\x40\x4fdevl[[1],\"abc\"]")), json!(["abc"]));
    assert_eq!(read(blob(b"\xbf\x61a\x82\x20\xf5\xff")), json!({"a": [-1, true]}));
    assert_eq!(read(r#"{"json":{"id":7},"__serializer":"superjson"}"#), json!({"id": 7}));
    assert_eq!(
        read(r#"{"json":{"id":7},"url":"/pay"}"#),
        json!({"json": {"id": 7}, "url": "/pay"})
    );
}

#[test]
fn what_cannot_be_decoded_is_named_by_type_and_size_and_still_compared() {
    let deep = |last: u8| blob([vec![0x91; 5000], vec![last]].concat());
    assert!(read(deep(1)).as_str().unwrap().starts_with("<binary data, 5001 bytes, digest "));
    assert_eq!(read(deep(1)), read(deep(1)));
    assert_ne!(read(deep(1)), read(deep(2)));
    assert!(read(pickled(b"\xff")).as_str().unwrap().starts_with("<Python pickle, 4 bytes"));
    assert_eq!(
        unloaded(&r"\x91c7ff".into(), 10_000_002).as_json(),
        r#""<binary data, 5000000 bytes>""#
    );
}

#[test]
fn a_long_row_of_numbers_is_summarised_and_the_text_beside_it_is_kept() {
    let packed = |last: u8| {
        read(blob([&array(100_002, b"")[..], &[1; 100_000], &[last], b"\xa2ok"].concat()))
    };
    assert!(packed(1)[0].as_str().unwrap().starts_with("<100001 array items, "));
    assert_eq!(packed(1)[1], "ok");
    assert_ne!(packed(1), packed(2));
    assert_eq!(read(blob(array(100, b"\x01"))), json!(vec![1; 100]));
}

#[test]
fn removing_a_path_reaches_through_arrays_but_not_into_other_members() {
    let without = |stored: &'static str, paths: &[&str]| {
        let paths: Vec<_> = paths.iter().map(ToString::to_string).collect();
        json_without(&stored.into(), &paths).unwrap().value()
    };
    let calls = r#"[{"id": 1, "calls": [{"args": {"id": 3}, "id": 2}, {"id": 4}], "idle": []}]"#;
    assert_eq!(
        without(calls, &["id", "calls.id"]),
        json!([{"calls": [{"args": {"id": 3}}, {}], "idle": []}])
    );
    let envelope = r#"{"json":{"a":1,"b":2,"c":3},"by":"superjson"}"#;
    assert_eq!(without(envelope, &["by", "json.a", "b"]), json!({"c": 3}));
}

#[test]
fn a_long_number_keeps_its_digits() {
    assert_eq!(
        read(r#"{"id": 123456789012345678901, "page": 2}"#),
        json!({"id": "123456789012345678901", "page": 2})
    );
}

proptest! {
    #[test]
    fn arbitrary_bytes_never_panic(bytes: Vec<u8>) {
        for cell in [pickled(&bytes).into(), blob(&bytes), blob([b"\xd9\xd9\xf7", &bytes[..]].concat())] {
            prop_assert!(text(&cell).is_none_or(|text| !text.is_empty()));
            prop_assert!(json(&cell).is_none_or(|value| readable(value.as_json()).as_json() != "null"));
        }
    }

    #[test]
    fn arbitrary_opcodes_and_indexes_never_panic(
        opcodes in prop::collection::vec(prop::sample::select(b"](}N)tesuabRh\x00\x01\x81\x85\x86\x92\x93\x94".to_vec()), 0..24),
        indexes in prop::collection::vec(prop::collection::vec(-2..5_i8, 0..3), 0..6),
    ) {
        json(&pickled(&opcodes).into());
        json(&format!("devl{}", json!(indexes)).into());
    }
}

use proptest::prelude::*;
use serde_json::json;

use super::*;

#[test]
fn python_pickles_are_decoded() {
    for (stored, read) in [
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
        ("gASVBgAAAAAAAABdlGgAYS4=", json!(["#0"])),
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
        assert_eq!(json(&stored.into()), read, "{stored}");
    }
}

#[test]
fn a_pickle_that_doubles_at_each_level_stays_small() {
    let mut pickled = b"\x80\x04]\x94".to_vec();
    (0..40).for_each(|level| pickled.extend([b'h', level, 0x86, 0x94]));
    let read = json(&BASE64_STANDARD.encode([&pickled[..], b"."].concat()).into());
    assert!(read.is_array() && read.to_string().len() < 10_000);
}

#[test]
fn msgpack_is_read_from_a_blob_and_from_its_hex() {
    let packed = b"\x81\xa2id\xc7\x03\x05\x92\x01\xc3\xa2ok";
    for cell in [Value::Blob(packed.into()), format!(r"\x{}", hex::encode(packed)).into()] {
        assert_eq!(json(&cell), json!([{"id": [1, true]}, "ok"]));
    }
    assert_eq!(json(&Value::Blob(br#"{"a":1}"#.into())), json!({"a": 1}));
    assert_ne!(json(&Value::Blob(b"\xc5\xff".into())), json(&Value::Blob(b"\xc5\xfe".into())));
}

#[test]
fn removing_a_path_reaches_through_arrays_but_not_into_other_members() {
    let mut value = json!([{"id": 1, "calls": [{"id": 2, "args": {"id": 3}}]}]);
    ["id", "calls.id"].iter().for_each(|path| remove(&mut value, path));
    assert_eq!(value, json!([{"calls": [{"args": {"id": 3}}]}]));
}

proptest! {
    #[test]
    fn arbitrary_bytes_never_panic(bytes: Vec<u8>) {
        let pickled = BASE64_STANDARD.encode([b"\x80\x04", &bytes[..]].concat());
        prop_assert!(text(&pickled.into()).is_none_or(|text| !text.is_empty()));
        prop_assert!(text(&Value::Blob(bytes.into())).is_none_or(|text| !text.is_empty()));
    }
}

#[test]
fn a_long_number_keeps_its_digits() {
    let read = json(&r#"{"id": 123456789012345678901, "page": 2}"#.into());
    assert_eq!(read, json!({"id": "123456789012345678901", "page": 2}));
}

use super::*;

#[test]
fn keeps_numbers_and_order_and_drops_line_breaks() {
    let detail =
        Detail::parse("{\r\n \"z\": 123456789012345678901234567890,\n \"a\": \"x \\\" y\" }");
    assert_eq!(detail.unwrap().as_json(), r#"{"z":123456789012345678901234567890,"a":"x \" y"}"#);
}

#[test]
fn stored_text_that_is_not_json_stays_text() {
    assert_eq!(Detail::from_stored("{broken").as_json(), "\"{broken\"");
}

#[test]
fn depth_is_bounded() {
    let nested = |depth| Detail::parse(&("[".repeat(depth) + &"]".repeat(depth)));
    assert!(nested(JSON_DEPTH).is_ok());
    assert!(nested(JSON_DEPTH + 1).is_err());
}

#[test]
fn numbers_are_compared_by_every_digit() {
    let detail = |json: &str| Detail::parse(json).unwrap();
    for (one, other) in [
        ("123456789012345678901", "123456789012345678902"),
        ("-9223372036854775809", "-9223372036854775810"),
        ("0.100000000000000000001", "0.100000000000000000002"),
        ("90071992547409.93", "90071992547409.94"),
        ("1e-999", "2e-999"),
        ("1e999", "2e999"),
        ("123456789012345678901", r#""123456789012345678901""#),
    ] {
        let nested = |number| detail(&format!(r#"{{"n":[{number}]}}"#));
        assert_ne!(nested(one), nested(other));
    }
    assert_eq!(
        detail(r#"{"a":123456789012345678901,"b":1.50}"#),
        detail(r#"{"b":1.5,"a":123456789012345678901}"#)
    );
}

#[test]
fn the_canonical_form_of_ordinary_values_is_the_one_that_was_stored() {
    let json = r#"{"z":[1.50,0.30000000000000004,18446744073709551615,-0.0,null],"a":"\u00e9 \\"}"#;
    assert_eq!(
        Detail::parse(json).unwrap().canonical(),
        r#"{"a":"é \\","z":[1.5,0.30000000000000004,18446744073709551615,-0.0,null]}"#
    );
}

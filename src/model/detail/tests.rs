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

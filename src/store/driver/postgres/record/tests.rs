use super::*;

#[test]
fn null_is_not_empty_text_and_no_mark_ends_a_quoted_cell() {
    let expected = [Some("1"), None, Some(""), Some("a,\"b\") \\"), Some("\""), Some("é"), None];
    assert_eq!(cells(r#"(1,,"","a,""b"") \\","""",é,)"#), expected.map(Value::from));
    assert_eq!(cells("()"), [Value::Null]);
}

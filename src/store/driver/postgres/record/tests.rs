use super::*;

#[test]
fn null_differs_from_empty_text_and_quoted_cells_keep_their_delimiters() {
    let expected = [Some("1"), None, Some(""), Some("a,\"b\") \\"), Some("\""), Some("é"), None];
    assert_eq!(cells(r#"(1,,"","a,""b"") \\","""",é,)"#), expected.map(Value::from));
    assert_eq!(cells("()"), [Value::Null]);
}

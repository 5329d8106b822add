#[test]
fn the_first_line_that_fits_gives_the_password() {
    let text = "# note\nshort:line\ndb:5432:*:bob:no\ndb:*:runs:ann:a\\:b\\\\\n*:*:*:*:last";
    assert_eq!(super::find(text, ["db", "1", "runs", "ann"]).unwrap(), "a:b\\");
    assert_eq!(super::find(text, ["db", "1", "other", "ann"]).unwrap(), "last");
}

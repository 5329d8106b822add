use super::*;

#[test]
fn a_look_that_never_returns_hides_no_other() {
    let (_held, never) = mpsc::channel::<()>();
    let items = [Some(never), None].into_iter();
    let answers = within(Span::seconds(2), items, |wait| wait.map(|wait| wait.recv()).is_none());
    assert_eq!(answers, [None, Some(true)]);
}

use super::*;

#[test]
fn the_first_retry_is_at_once_and_later_ones_back_off_up_to_a_limit() {
    let waits = [0, 1, 2, 9].map(|earlier| wait(earlier, Span::seconds(30)));
    assert_eq!(waits, [0, 30, 60, 600].map(Span::seconds));
}

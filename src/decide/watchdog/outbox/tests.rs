use super::*;
use crate::decide::scene::at;

#[test]
fn the_first_retry_is_at_once_and_later_ones_back_off_up_to_a_limit() {
    let due = |attempts| {
        let pending = PendingNotice {
            id: 1,
            channel: Channel::new("x"),
            notice: None,
            attempts,
            due_at: None,
            delivery: DeliveryState::default(),
        };
        after_failure(&pending, &String::new().into(), "", Span::seconds(30), at(0)).1
    };
    assert_eq!([0, 1, 2, 9].map(due), [0, 30, 60, 600].map(at));
}

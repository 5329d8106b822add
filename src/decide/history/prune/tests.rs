use super::*;

#[test]
fn both_ends_of_each_stretch_stay() {
    let follows = [false, true, true, true, false, true, false, true, true];
    assert_eq!(inner_rows(&follows), [1..3, 7..8]);
}

use super::*;

#[test]
fn both_ends_of_each_unbroken_series_are_kept() {
    let follows = [false, true, true, true, false, true, false, true, true];
    assert_eq!(inner_rows(&follows), [1..3, 7..8]);
}

use super::*;

#[test]
fn only_parameters_are_renumbered() {
    let sql = "SELECT '?1', \"?1\", a ? 'b', 3-?3 -- it's ?2\n/* ?2 */ WHERE x = ?1";
    let expected = "SELECT '?1', \"?1\", a ? 'b', 3-$3 -- it's ?2\n/* ?2 */ WHERE x = $1";
    assert_eq!(numbered(sql, 3), (expected.to_owned(), vec![true, false, true]));
}

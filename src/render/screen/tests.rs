use super::*;

#[test]
fn a_line_never_breaks_inside_a_time_or_an_age() {
    let pieces = words("é since 2026-08-18 03:12:00Z (47m ago), due (in 3m) 2026-08-19");
    assert_eq!(
        pieces.map(|piece| piece.word).collect::<Vec<_>>(),
        ["é", "since", "2026-08-18 03:12:00Z", "(47m ago),", "due", "(in 3m)", "2026-08-19"]
    );
}

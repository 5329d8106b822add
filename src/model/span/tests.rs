use super::*;

#[test]
fn reads_durations_as_people_type_them() {
    for (text, seconds) in [
        ("90s", 90),
        ("10 min", 600),
        ("1h30m", 5400),
        ("1.5h", 5400),
        (" 10M ", 600),
        ("30d", 2_592_000),
    ] {
        assert_eq!(text.parse(), Ok(Span::seconds(seconds)), "{text}");
    }
}

#[test]
fn refuses_what_has_no_clear_length() {
    for text in ["", "10", "0", "-5m", "soon", "1e9", "1 30m", "999999999999d"] {
        assert!(text.parse::<Span>().is_err(), "{text}");
    }
}

#[test]
fn shows_ages_at_a_glance() {
    for (seconds, text) in
        [(0, "0s"), (4, "4s"), (80, "1m20s"), (2830, "47m"), (11_530, "3h12m"), (187_300, "2d4h")]
    {
        assert_eq!(Span::seconds(seconds).to_string(), text);
    }
}

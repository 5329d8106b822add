use super::*;

const AT: Time = Time(1_787_022_720_000);

#[test]
fn every_stored_form_is_the_same_instant() {
    for text in [
        "2026-08-18T03:12:00Z",
        "2026-08-18 03:12:00",
        "2026-08-18T03:12:00.000000",
        "2026-08-17T22:12:00-05:00",
        "2026-08-18 03:12:00+00",
        "2026-08-18T12:12:00+0900",
        "2026-08-18 03:12:00 UTC",
        "1787022720",
        "1787022720.0",
        " 1787022720000 ",
    ] {
        assert_eq!(Time::parse_stored(text), Some(AT), "{text}");
    }
    for text in ["", "soon", "NaN", "inf", "-5", "1e300", "2026-13-01 00:00:00"] {
        assert_eq!(Time::parse_stored(text), None, "{text}");
    }
}

#[test]
fn reads_times_as_people_type_them() {
    let now = AT + Span::minutes(45);
    for text in [
        "2026-08-18 03:12",
        "2026-08-18T03:12Z",
        "2026-08-18 12:12+09:00",
        "03:12",
        "3:12",
        "45m ago",
        "45m",
        "today 03:12",
        "1787022720",
    ] {
        assert_eq!(Time::parse_typed(text, now, Direction::Past), Ok(AT), "{text}");
    }
    let typed = |text, bare| Time::parse_typed(text, now, bare).map(Time::to_second);
    assert_eq!(typed("yesterday", Direction::Past).unwrap(), "2026-08-17 00:00:00Z");
    assert_eq!(typed("23:00", Direction::Past).unwrap(), "2026-08-17 23:00:00Z");
    assert_eq!(typed("3m", Direction::Future).unwrap(), "2026-08-18 04:00:00Z");
    for text in ["45", "20260818", "01/02/2026", "01.02.2026", "01-02-26", "later"] {
        assert!(typed(text, Direction::Past).is_err(), "{text}");
    }
}

use super::*;

const AT: Time = Time::from_millis(1_787_022_720_000);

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
        "1787022720000000",
        "1787022720000000000",
        "2461270.6333333333",
        "202608180312",
        "20260818031200",
        "20260818T031200Z",
        "2026-08-18 03:12",
        "2026-08-18T03:12",
        "2026-08-18 03:12:00,000",
        "\"2026-08-18T03:12:00.000Z\"",
        "2026-08-18 03:12:00 +0000 UTC",
        "2026-08-18 12:12:00.0000001 +0900 JST m=+0.000012",
        "2026-08-18 12:12:00 +0900 +09",
        "2026-08-17 22:12:00 -0500 -05",
        "2026-08-18T12:12+09:00[Asia/Tokyo]",
        "2026-08-18 03:12:00.0",
        "Tue Aug 18 03:12:00 UTC 2026",
        "Tue Aug 18 03:12:00 2026",
        "Tue Aug 18 2026 12:12:00 GMT+0900 (Japan Standard Time)",
        "Tue, 18 Aug 2026 03:12:00 GMT",
    ] {
        assert_eq!(Time::parse_stored(text), Some(AT), "{text}");
    }
    for text in [
        "",
        "soon",
        "NaN",
        "inf",
        "-5",
        "1e300",
        "2026-13-01 00:00:00",
        "42",
        "808715520",
        "202613010900",
        "20260818031200123",
        "2026-08-18 03:12:00 CST",
        "Tue, 18 Aug 2026 03:12:00 CST",
        "Tue Aug 18 03:12:00 IST 2026",
    ] {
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
    for text in ["45", "99999999999", "01/02/2026", "01.02.2026", "01-02-26", "later"] {
        assert!(typed(text, Direction::Past).is_err(), "{text}");
    }
}

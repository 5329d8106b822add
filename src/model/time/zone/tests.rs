use super::ZoneReading::{Local, Utc};
use super::*;

fn at(text: &str) -> Time {
    Time::parse_stored(text).unwrap()
}

fn choose(
    (name, hours): (&str, i64),
    declared: Option<ZoneReading>,
    (newest, now): (&str, &str),
    before: Option<&ZoneChoice>,
) -> ZoneChoice {
    let server = ServerZone { name: name.to_owned(), offset_ms: hours * 3_600_000 };
    let [newest, now] = [newest, now].map(|time| at(&format!("2026-11-01 {time}")));
    ZoneChoice::new(server, declared, Some(newest), before.map(|it| it.sample), now)
}

const WEST: (&str, i64) = ("America/Bogota", -5);
const EAST: (&str, i64) = ("Asia/Tokyo", 9);

#[test]
fn the_rows_outrank_a_default_and_an_old_reading_needs_proof() {
    for (zone, declared, newest, reading, is_in_doubt) in [
        (WEST, Some(Local), "07:00", Local, false),
        (WEST, Some(Local), "12:00", Utc, false),
        (WEST, Some(Utc), "07:00", Utc, false),
        (WEST, None, "11:00", Utc, false),
        (WEST, None, "07:00", Utc, true),
        (EAST, None, "21:00", Local, false),
        (EAST, None, "12:00", Utc, false),
        (EAST, Some(Utc), "13:00", Utc, false),
        (EAST, Some(Local), "12:00", Local, true),
    ] {
        let choice = choose(zone, declared, (newest, "12:00"), None);
        assert_eq!((choice.reading, choice.doubt.is_some()), (reading, is_in_doubt), "{choice:?}");
    }
}

#[test]
fn a_proof_outlasts_a_silence_as_long_as_the_offset() {
    let working = choose(EAST, None, ("12:00", "03:00"), None);
    let silent = choose(EAST, None, ("12:00", "12:00"), Some(&working));
    assert_eq!((silent.reading, silent.doubt), (Local, None));
}

#[test]
fn a_write_between_two_reads_settles_the_doubt() {
    let first = choose(WEST, None, ("07:00", "12:00"), None);
    assert!(first.ambiguity_error().is_some());
    assert!(choose(WEST, None, ("07:00", "12:01"), Some(&first)).doubt.is_some());
    let second = choose(WEST, None, ("07:01", "12:01"), Some(&first));
    assert_eq!((second.reading, second.doubt), (Local, None));
    // After a long gap, the row may have been written in UTC.
    assert!(choose(WEST, None, ("13:00", "18:30"), Some(&first)).doubt.is_some());
}

#[test]
fn the_hour_that_repeats_in_autumn_proves_nothing() {
    let choice = choose(("America/New_York", -5), Some(Local), ("01:59", "06:01"), None);
    assert_eq!(choice.reading, Local);
    assert_eq!(choice.server.wall_clock(at("2026-11-01 05:30")), at("2026-11-01 01:30"));
    assert_eq!(choice.server.wall_clock(at("2026-11-01 06:30")), at("2026-11-01 01:30"));
}

use super::*;

#[test]
fn a_reader_that_never_pauses_stays_well_under_the_limit() {
    let (mut pace, start) = (Pace { full_at: None }, Instant::now());
    let (mut now, mut sent) = (start, 0);
    while now - start < Duration::from_secs(300) {
        now += pace.reserve(now);
        sent += 1;
    }
    assert_eq!(sent, 800);
}

#[test]
fn a_watchdog_never_waits() {
    let (mut pace, start) = (Pace { full_at: None }, Instant::now());
    for pass in 0..1000 {
        let now = start + Duration::from_secs(30) * pass;
        assert!((0..30).all(|_| pace.reserve(now).is_zero()));
    }
}

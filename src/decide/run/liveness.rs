//! Judges whether a worker is alive, from its heartbeats alone.

use crate::model::*;

/// Whether a worker is alive, with the heartbeat time and interval that this was judged by.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct LivenessCheck {
    pub liveness: Liveness,
    /// The expected time between heartbeats. `None` if none are expected.
    pub interval: Option<Span>,
    /// The time of the newest heartbeat, or else the time since which one has been expected.
    pub since: Option<Time>,
}

impl LivenessCheck {
    pub const UNKNOWN: Self = Self { liveness: Liveness::Unknown, interval: None, since: None };

    /// `expected_since` is the time to count from if the worker should have sent a heartbeat and
    /// has sent none.
    pub fn of(
        beat_summary: &HeartbeatSummary,
        promise: Option<HeartbeatPromise>,
        expected_since: Option<Time>,
        now: Time,
        policy: &Policy,
    ) -> Self {
        let beat = beat_summary.newest.as_ref();
        let interval = match promise {
            Some(HeartbeatPromise::Never) => return Self::UNKNOWN,
            Some(HeartbeatPromise::Every(interval)) => interval,
            None => beat.and_then(|beat| beat.interval).unwrap_or(policy.beat_every),
        };
        Self::since(beat.map(|beat| beat.at).or(expected_since), interval, now, policy)
    }

    fn since(since: Option<Time>, interval: Span, now: Time, policy: &Policy) -> Self {
        let liveness = match since.map(|since| now.since(since).count_of(interval)) {
            None => Liveness::Unknown,
            Some(missed) if missed >= policy.down_after.into() => Liveness::Down,
            Some(0) => Liveness::Alive,
            Some(1) => Liveness::Late,
            Some(_) => Liveness::Suspect,
        };
        Self { liveness, interval: Some(interval), since }
    }

    /// How long a silence makes the worker `down`.
    pub fn down_window(&self, policy: &Policy) -> Span {
        policy.down_window(self.interval)
    }
}

/// Summarises a worker's heartbeat rows, given newest first, for a lease held by `incarnation`.
pub fn beat_summary(
    rows: &[BeatRow],
    incarnation: Option<&Incarnation>,
    now: Time,
) -> HeartbeatSummary {
    let mut beat_summary = HeartbeatSummary::default();
    let mut highest: Vec<(&Incarnation, i64)> = Vec::new();
    let (mut last_stored, mut top_seq, mut replays) = (0, None, 0);
    for row in rows.iter().rev() {
        let beat = match row {
            Ok(beat) => beat,
            Err(text) => {
                last_stored = checksum(text.bytes().map(i64::from));
                beat_summary.invalid = Some(text.clone());
                continue;
            }
        };
        let theirs = beat.incarnation.as_ref();
        if incarnation.is_some() && theirs.is_some() && incarnation != theirs {
            continue;
        }
        if beat.at.is_future(now) {
            (last_stored, top_seq) = (beat.at.as_millis(), top_seq.max(beat.seq));
            beat_summary.future = Some(beat.at);
            continue;
        }
        if let (Some(theirs), Some(seq)) = (theirs, beat.seq) {
            match highest.iter_mut().find(|(known, _)| *known == theirs) {
                Some((_, last)) if seq <= *last => {
                    replays += 1;
                    continue;
                }
                Some((_, last)) => *last = seq,
                None => highest.push((theirs, seq)),
            }
        }
        (last_stored, top_seq) = (beat.at.as_millis(), top_seq.max(beat.seq));
        beat_summary.invalid = None;
        if beat_summary.newest.as_ref().is_none_or(|newest| beat.at >= newest.at) {
            let declared =
                beat_summary.newest.as_ref().filter(|old| old.incarnation == beat.incarnation);
            let interval = beat.interval.or(declared.and_then(|old| old.interval));
            beat_summary.newest = Some(Beat { interval, ..beat.clone() });
        }
    }
    let change = checksum([last_stored, top_seq.unwrap_or(0)]).cast_unsigned();
    let replays_since_newest = if replays + 1 == rows.len() { replays } else { 0 };
    HeartbeatSummary { change, replays_since_newest, ..beat_summary }
}

/// Watchdogs store and share this value, so it cannot come from the standard library's hasher,
/// which may change between Rust releases.
fn checksum(numbers: impl IntoIterator<Item = i64>) -> i64 {
    const FNV_PRIME: i64 = 0x100_0000_01b3;
    numbers.into_iter().fold(0, |sum, number| (sum ^ number).wrapping_mul(FNV_PRIME))
}

/// Takes into account a heartbeat that is stored in the run's own row, as some engines do.
pub fn add_own_beat(facts: &mut Facts, now: Time) {
    let Some(reported) = facts.reported.as_ref().filter(|_| facts.is_leased()) else { return };
    let newest_at = facts.beat_summary.newest.as_ref().map(|beat| beat.at);
    match &reported.heartbeat_at {
        // For a past moment, it shows only that the run was alive later.
        Stored::Valid(at) if *at > now && facts.past.is_some() => {}
        Stored::Valid(at) if at.is_future(now) => facts.beat_summary.to_mut().future = Some(*at),
        Stored::Valid(at) if Some(*at) > newest_at => {
            let (worker, interval) =
                (facts.owner.clone().unwrap_or_default(), reported.heartbeat_every);
            facts.beat_summary.to_mut().newest =
                Some(Beat { worker, at: *at, seq: None, state: None, incarnation: None, interval });
        }
        Stored::Invalid(text) => facts.beat_summary.to_mut().invalid = Some(text.to_string()),
        Stored::Valid(_) | Stored::Missing => {}
    }
}

/// Whether the source itself reports that the run's worker is gone. That does not apply to a lease
/// which runwatch has granted.
pub fn is_owner_gone(facts: &Facts) -> bool {
    facts.reported.as_ref().is_some_and(|it| it.is_owner_gone)
        && facts.is_leased()
        && facts.lease().is_none()
        && facts.past.is_none()
}

/// Whether the summary already shows the worker alive, so that no more rows need to be read.
pub fn is_fresh(beat_summary: &HeartbeatSummary, now: Time, policy: &Policy) -> bool {
    beat_summary.replays_since_newest == 0
        && LivenessCheck::of(beat_summary, None, None, now, policy).liveness == Liveness::Alive
}

/// Whether replays fill all the rows that are loaded of a worker, so that its last real heartbeat may be any age.
pub fn has_only_replays(beat_summary: &HeartbeatSummary) -> bool {
    beat_summary.replays_since_newest + 1 >= BEATS_PER_WORKER
}

/// The newest heartbeat of any worker that is not down. One whose clock runs ahead is alive too.
pub fn newest_alive(beats: &BeatsByWorker, now: Time, policy: &Policy) -> Option<Beat> {
    let is_alive = |beat: &&Beat| {
        let interval = beat.interval.unwrap_or(policy.beat_every);
        LivenessCheck::since(Some(beat.at), interval, now, policy).liveness != Liveness::Down
    };
    beats.values().flatten().flatten().filter(is_alive).max_by_key(|beat| beat.at).cloned()
}

/// The sequence number of a new heartbeat, and whether it counts. One that is not above the
/// incarnation's `last` is a replay, and does not show that the worker is alive.
pub fn next_beat(given: Option<i64>, last: Option<i64>) -> (i64, bool) {
    let seq = given.unwrap_or_else(|| last.unwrap_or(0).saturating_add(1));
    (seq, Some(seq) > last)
}

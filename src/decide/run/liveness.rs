//! Whether a worker answers, from its beats alone.

use crate::model::Liveness;
use crate::model::Policy;
use crate::model::Promise;
use crate::model::Pulse;
use crate::model::Span;
use crate::model::Time;

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct LivenessCheck {
    pub liveness: Liveness,
    /// `None` where no beats were promised.
    pub interval: Option<Span>,
    /// The newest beat, or what stands for it.
    pub since: Option<Time>,
}

impl LivenessCheck {
    pub const UNKNOWN: Self = Self { liveness: Liveness::Unknown, interval: None, since: None };

    /// `unbeaten` is where to count from if the worker has no beat, where one can be expected.
    pub fn of(
        pulse: &Pulse,
        promise: Option<Promise>,
        unbeaten: Option<Time>,
        now: Time,
        policy: &Policy,
    ) -> Self {
        let beat = pulse.newest.as_ref();
        let interval = match promise {
            Some(Promise::Never) => return Self::UNKNOWN,
            Some(Promise::Every(interval)) => interval,
            None => beat.and_then(|beat| beat.interval).unwrap_or(policy.beat_every),
        };
        let since = beat.map(|beat| beat.at).or(unbeaten);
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
        self.interval.unwrap_or(policy.beat_every).times(policy.down_after)
    }
}

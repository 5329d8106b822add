//! What the watchdog does about what it sees.
//!
//! A wrong recovery does as much harm as a missed stall. So a lease is taken only on what the
//! watchdog has itself seen stand still, in one unbroken watch, and never on a timestamp alone.

pub mod conditions;
pub mod coverage;
pub mod incidents;
pub mod observe;
pub mod outbox;
pub mod plan;
pub mod routing;
pub mod scopes;
pub mod stale_processes;
pub mod storm;

use crate::model::*;

/// A back-off stops doubling here.
const MOST_DOUBLINGS: u32 = 7;

/// `first`, doubled for each earlier try.
pub fn backoff(first: Span, tries: u32) -> Span {
    first.times(1 << tries.min(MOST_DOUBLINGS))
}

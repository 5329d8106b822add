//! The watchdog's rules.
//!
//! A wrong recovery does as much harm as a missed stall. So the watchdog takes a lease only after it has
//! itself seen the run stand still, with no gap between its passes, and never on a timestamp alone.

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

/// Exponential back-off: `first`, doubled for each earlier try.
pub fn backoff(first: Span, tries: u32) -> Span {
    first.times(1 << tries.min(MOST_DOUBLINGS))
}

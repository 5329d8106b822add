//! Who holds a run, and on what terms.

use crate::model::{Facts, Policy, Process};

pub fn is_retry_safe(facts: &Facts, policy: &Policy) -> bool {
    policy.retry_safe || facts.lease().is_some_and(|lease| lease.retry_safe)
}

/// The current lease's process, or one that outlived a revoked lease.
pub fn child(facts: &Facts) -> Option<&Process> {
    let current = facts.lease().and_then(|lease| lease.owner.processes().next());
    let revoked = || facts.ended_lease().filter(|ended| ended.revoked)?.owner.processes().next();
    current.or_else(revoked)
}

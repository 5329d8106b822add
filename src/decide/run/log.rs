//! What each event proves, and what the end of a log comes to.

use std::collections::BTreeMap;
use std::hash::{DefaultHasher, Hash, Hasher};

use serde_json::Value;

use crate::model::*;

/// More fingerprints than this are no loop.
pub const LOOP_FINGERPRINTS: usize = 2;
const CLAIMS_KEPT: usize = 10_000;

pub fn weight(kind: &Kind, policy: &Policy) -> Weight {
    match kind {
        Kind::Other(name) if policy.ignore_kinds.matches(name) => Weight::Ignored,
        Kind::RunFailed | Kind::BlockerSaved | Kind::ReconciliationAttempted => Weight::Noted,
        Kind::EffectReconciled => Weight::Reconciled,
        _ => Weight::Work,
    }
}

/// A row that names no kind is taken at its word.
pub fn is_work(kind: Option<&Kind>, policy: &Policy) -> bool {
    kind.is_none_or(|kind| weight(kind, policy) == Weight::Work)
}

pub fn fingerprint(event: &Event) -> Fingerprint {
    let Some(detail) = &event.detail else { return Fingerprint::Distinct(event.seq) };
    let json = detail.as_json();
    if matches!(json, "{}" | "[]" | "null" | "\"\"") {
        return Fingerprint::Distinct(event.seq);
    }
    // Most details hold one member, and then the text is already canonical.
    if !json.contains(',') && !json.contains("\"fingerprint\"") {
        return Fingerprint::Derived(hash(&(&event.kind, json)));
    }
    let members = serde_json::from_str::<BTreeMap<String, Value>>(json);
    match members.as_ref().map(|members| (members, members.get("fingerprint"))) {
        Ok((_, Some(own))) if !own.is_null() && own != "" => Fingerprint::Explicit(hash(own)),
        Ok((members, _)) => Fingerprint::Derived(hash(&(&event.kind, members))),
        Err(_) => Fingerprint::Derived(hash(&(&event.kind, json))),
    }
}

fn hash(value: &impl Hash) -> u64 {
    let mut hasher = DefaultHasher::new();
    value.hash(&mut hasher);
    hasher.finish()
}

/// Takes the next older event.
pub fn push_older(tail: &mut LogTail, event: Event, policy: &Policy) {
    tail.head.get_or_insert(event.seq);
    tail.has_gap |= tail.reached.is_some_and(|newer| Some(newer) > event.seq.next());
    tail.reached = Some(event.seq);
    let weight = weight(&event.kind, policy);
    if weight == Weight::Ignored {
        if tail.boundary.is_none() && event.kind.is_claim() && tail.claims.len() < CLAIMS_KEPT {
            tail.claims.push(event.seq);
        }
        return;
    }
    if tail.recent.is_empty() && event.kind == Kind::BlockerSaved {
        tail.blocker = Some(event.clone());
    }
    if may_loop(tail, policy) {
        tail.recent.push(trace(&event));
    }
    if weight == Weight::Work {
        tail.worked_at.get_or_insert_with(|| event.at.clone());
    }
    if weight >= Weight::Reconciled {
        tail.boundary.get_or_insert(event);
    }
}

/// Takes an event that runwatch is appending; those are never ignored.
pub fn push_newer(tail: &mut LogTail, event: &Event, policy: &Policy) {
    tail.head = Some(event.seq);
    tail.recent.insert(0, trace(event));
    tail.recent.truncate(policy.loop_window as usize);
    tail.blocker = (event.kind == Kind::BlockerSaved).then(|| event.clone());
    let weight = weight(&event.kind, policy);
    if weight == Weight::Work {
        tail.worked_at = Some(event.at.clone());
    }
    if weight >= Weight::Reconciled {
        tail.boundary = Some(event.clone());
        tail.claims.clear();
    }
}

/// Whether older events could change nothing.
pub fn is_settled(tail: &LogTail, policy: &Policy) -> bool {
    tail.worked_at.is_some() && !may_loop(tail, policy)
}

/// How many different fingerprints `recent` holds, counted to one past a loop's.
pub fn fingerprints(tail: &LogTail) -> usize {
    let mut seen = [None; LOOP_FINGERPRINTS + 1];
    for trace in &tail.recent {
        let same_or_free =
            |slot: &&mut Option<_>| slot.is_none_or(|held| held == trace.fingerprint);
        if let Some(slot) = seen.iter_mut().find(same_or_free) {
            *slot = Some(trace.fingerprint);
        }
    }
    seen.iter().flatten().count()
}

fn may_loop(tail: &LogTail, policy: &Policy) -> bool {
    tail.recent.len() < policy.loop_window as usize && fingerprints(tail) <= LOOP_FINGERPRINTS
}

fn trace(event: &Event) -> Trace {
    Trace { seq: event.seq, at: event.at.clone(), fingerprint: fingerprint(event) }
}

//! Finds the owner of a run whose row names none.

use std::collections::HashMap;

use super::beats::Heard;
use crate::model::{Beat, Facts, Pulse, State, Time};

/// A plain UNKNOWN run counts too: its last owner may still be acting.
pub fn lacks_owner(facts: &Facts) -> bool {
    facts.owner.is_none()
        && (facts.is_leased()
            || (facts.state() == Some(State::Unknown) && facts.ended_lease().is_none()))
}

/// The owner of a run with no `lease_owner` is the worker whose newest beat names it.
pub fn infer_owners(runs: &mut [Facts], heard: &Heard, now: Time) {
    if !runs.iter().any(lacks_owner) {
        return;
    }
    let newest: Vec<Beat> =
        heard.values().filter_map(|rows| Pulse::of(rows, None, now).newest).collect();
    let mut named: HashMap<&str, Vec<&Beat>> = HashMap::new();
    for beat in &newest {
        for name in beat.state.iter().flat_map(|state| names_in(state)) {
            named.entry(name).or_default().push(beat);
        }
    }
    for facts in runs.iter_mut().filter(|facts| lacks_owner(facts)) {
        let ended = facts.record.ended.as_ref();
        let since = named
            .get(facts.row.id.as_str())
            .into_iter()
            .flatten()
            .filter(|beat| Some(beat.at) > ended.map(|ended| ended.at));
        // A worker that was fenced out may go on naming the run, so any other comes first.
        let fenced_out =
            ended.filter(|ended| ended.revoked).and_then(|ended| ended.owner.worker.as_ref());
        let beat =
            since.max_by_key(|beat| (Some(&beat.worker) != fenced_out, beat.at, &beat.worker));
        facts.owner = beat.map(|beat| beat.worker.clone());
    }
}

/// The whole text, and each word of it that is not a bare number: `step 3 of r9` names no run 3.
fn names_in(state: &str) -> impl Iterator<Item = &str> {
    let words = state
        .split(|character: char| character.is_whitespace() || "\"',;:=()[]{}".contains(character));
    std::iter::once(state)
        .chain(words.filter(|word| !word.bytes().all(|byte| byte.is_ascii_digit())))
}

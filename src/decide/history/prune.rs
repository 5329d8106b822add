//! The rules for what `prune` may remove.

use std::collections::{HashMap, HashSet};
use std::ops::Range;

use crate::decide::family::{self, lineage};
use crate::model::*;

/// Whether a finished run may be removed. `touched_at` is `None` if its age cannot be read.
pub fn may_prune(is_unsettled: bool, touched_at: Option<Time>, before: Time) -> bool {
    !is_unsettled && touched_at.is_some_and(|at| at < before)
}

/// Whether `beat` is older than `before` and follows `last` in the same incarnation, with no heartbeat missed.
pub fn follows(last: &BeatRow, beat: &BeatRow, before: Time, beat_every: Span) -> bool {
    let (Ok(last), Ok(beat)) = (last, beat) else { return false };
    (last.at..before).contains(&beat.at)
        && beat.at.since(last.at) < last.interval.unwrap_or(beat_every).times(2)
        && beat.incarnation == last.incarnation
}

/// The rows that can go: each unbroken series without its two ends. `follows[i]` links row `i` to the one before.
pub fn inner_rows(follows: &[bool]) -> Vec<Range<usize>> {
    let mut ranges: Vec<Range<usize>> = Vec::new();
    for (row, _) in follows.windows(2).enumerate().filter(|(_, pair)| *pair == [true, true]) {
        match ranges.last_mut().filter(|range| range.end == row) {
            Some(range) => range.end += 1,
            None => ranges.push(row..row + 1),
        }
    }
    ranges
}

/// The runs that must be kept for the sake of `live` ones: their ancestors, the runs that they may have waited for, and
/// the subruns that count towards `max_subruns`. `links` gives each run's parent.
pub fn relatives(
    live: &[Box<Facts>],
    links: &[(RunId, RunId)],
    policies: &Policies,
) -> HashSet<RunId> {
    let parents: HashMap<_, _> = links.iter().map(|(run, parent)| (run, parent)).collect();
    let mut kept = HashSet::new();
    for run in live {
        let mut next = run.row.parent.as_ref();
        while let Some(id) = next.filter(|id| kept.insert(RunId::clone(id))) {
            next = parents.get(id).copied();
        }
    }
    let blocked = live.iter().filter(|run| run.state() == Some(State::Blocked));
    let blocked: HashSet<_> = blocked.map(|run| &run.row.id).collect();
    let awaited = links.iter().filter(|(_, parent)| blocked.contains(parent));
    kept.extend(awaited.map(|(run, _)| run.clone()));
    kept.extend(live.iter().filter_map(|facts| family::awaited(facts)));
    let subruns = lineage::subruns(links);
    for run in live.iter().filter(|run| policies.of(&run.row).max_subruns.is_some()) {
        kept.extend(lineage::descendants(&subruns, &run.row.id).into_iter().cloned());
    }
    kept
}

#[cfg(test)]
mod tests;

//! Shortens a timeline for display: a silence, or a series of repeated events, becomes one line.

use std::hash::{DefaultHasher, Hash, Hasher};

use crate::decide::run::log;
use crate::decide::run::repeats::COMPARED_STEPS;
use crate::model::*;

/// The longest cycle of events that is looked for. Each step of a loop may have an audit row or two.
const LONGEST_CYCLE: usize = 3 * COMPARED_STEPS;
/// Fewer repeats than this are as quick to read as their fold.
const FEWEST_REPEATS: usize = 2;

pub fn fold<'a>(
    entries: &'a [TimelineEntry],
    silences: &'a [Silence],
    boundary: Option<&Boundary>,
    policy: &Policy,
) -> Vec<TimelineLine<'a>> {
    let mut lines = Vec::new();
    let mut rest = entries;
    for silence in silences {
        let ends_it = |entry: &TimelineEntry| silence.to.is_some_and(|to| entry.at >= Some(to));
        let (before, after) = rest.split_at(rest.iter().position(ends_it).unwrap_or(rest.len()));
        fold_repeats(before, boundary, policy, &mut lines);
        lines.push(TimelineLine::Silence(silence));
        rest = after;
    }
    fold_repeats(rest, boundary, policy, &mut lines);
    lines
}

fn fold_repeats<'a>(
    entries: &'a [TimelineEntry],
    boundary: Option<&Boundary>,
    policy: &Policy,
    lines: &mut Vec<TimelineLine<'a>>,
) {
    let foldable = |entry| signature(entry, policy).filter(|_| !entry.is_boundary(boundary));
    let signatures: Vec<_> = entries.iter().map(foldable).collect();
    let mut index = 0;
    while index < entries.len() {
        let (cycle, times) = repeats(&signatures[index..]).unwrap_or((1, 0));
        lines.extend(entries[index..index + cycle].iter().map(TimelineLine::Entry));
        index += cycle * (times + 1);
        if times > 0 {
            lines.push(TimelineLine::Repeat { lines: cycle, times, until: entries[index - 1].at });
        }
    }
}

/// The length of the shortest cycle that `signatures` starts with, and how many more times it occurs.
fn repeats(signatures: &[Option<u64>]) -> Option<(usize, usize)> {
    (1..=LONGEST_CYCLE).find_map(|cycle| {
        let first = signatures.get(..cycle).filter(|first| first.iter().all(Option::is_some))?;
        let times = signatures[cycle..].chunks(cycle).take_while(|next| *next == first).count();
        (times >= FEWEST_REPEATS).then_some((cycle, times))
    })
}

/// A hash that is equal for events that differ only in counters and noise. `None` for an entry that is always shown.
fn signature(entry: &TimelineEntry, policy: &Policy) -> Option<u64> {
    let mut hasher = DefaultHasher::new();
    (&entry.source, &entry.run_id, entry.name()).hash(&mut hasher);
    match &entry.what {
        EntryBody::Progress { detail, fingerprint, .. } => {
            match fingerprint.or_else(|| Some(log::step(&entry.event()?, policy)?.fingerprint)) {
                Some(Fingerprint::Distinct(_)) | None => {
                    detail.as_ref().map(Detail::as_json).hash(&mut hasher)
                }
                Some(fingerprint) => fingerprint.hash(&mut hasher),
            }
        }
        EntryBody::State(change) => (&change.event, &change.reason).hash(&mut hasher),
        EntryBody::Transcript(transcript) => transcript
            .fingerprint
            .as_ref()
            .or(transcript.text.as_ref())
            .filter(|_| transcript.took_s.is_none() || transcript.call.is_some())?
            .hash(&mut hasher),
        EntryBody::Audit(act) => {
            (&act.actor, &act.reason, act.after.state.text()).hash(&mut hasher);
            match act.known()? {
                Action::Step => act.evidence.as_ref()?.text_of("tool").hash(&mut hasher),
                Action::Refused | Action::Probe | Action::Claim | Action::Release => {}
                Action::Start | Action::SqlClaim | Action::SqlChange => {}
                _ => return None,
            }
        }
    }
    Some(hasher.finish())
}

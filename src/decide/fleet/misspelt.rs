//! Tells a misspelt queue or worker from one that has no runs. A filter on either would list nothing.

use std::collections::BTreeSet;

use super::view::SourceView;
use crate::model::*;

/// Shorter names that differ in one letter are often both meant, as `cpu` and `gpu` are.
const SHORTEST_FOR_ONE_EDIT: usize = 4;
const SHORTEST_FOR_TWO_EDITS: usize = 8;

/// The queues or workers that the views have met.
pub fn names_in(views: &[SourceView], kind: NameKind) -> BTreeSet<&str> {
    let runs = views.iter().flat_map(|view| view.runs.iter().chain(&view.finished));
    match kind {
        NameKind::Queue => {
            let moved = views.iter().flat_map(|view| view.movements.keys());
            runs.map(|run| &run.facts.row.queue).chain(moved).flatten().map(Queue::as_str).collect()
        }
        NameKind::Worker => {
            let beating = views.iter().flat_map(|view| &view.beat_summaries).map(|(id, _)| id);
            let owners = runs.filter_map(|run| run.facts.lease_owner());
            owners.chain(beating).map(WorkerId::as_str).collect()
        }
    }
}

/// The name among `known` that `typed` is most likely a misspelling of.
pub fn near_miss<'a>(typed: &str, known: impl IntoIterator<Item = &'a str>) -> Option<&'a str> {
    known
        .into_iter()
        .filter_map(|name| Some((edits(typed, name)?, name)))
        .min()
        .map(|(_, name)| name)
}

/// How many letters the names differ by, apart from case and punctuation, if that is few enough for a slip.
fn edits(typed: &str, known: &str) -> Option<usize> {
    let letters = |name: &str| name.to_lowercase().replace(|it: char| !it.is_alphabetic(), "");
    let (ours, theirs) = (letters(typed), letters(known));
    let (length, other_length) = (ours.chars().count(), theirs.chars().count());
    let most = match length.max(other_length) {
        // Two changed letters in names of one length make another word, as in `us-east` and `us-west`.
        SHORTEST_FOR_TWO_EDITS.. if length != other_length => 2,
        SHORTEST_FOR_ONE_EDIT.. => 1,
        _ => 0,
    };
    let is_comparable =
        length.abs_diff(other_length) <= most && numbering(typed) == numbering(known);
    is_comparable.then(|| strsim::damerau_levenshtein(&ours, &theirs)).filter(|it| *it <= most)
}

/// What tells the members of a series apart: a name's numbers, and a single letter at its end, as in `pool-b`.
fn numbering(name: &str) -> (Vec<&str>, Option<String>) {
    let numbers = name.split(|it: char| !it.is_numeric()).filter(|part| !part.is_empty());
    let last_word = name.rsplit(|it: char| !it.is_alphabetic()).next();
    (numbers.collect(), last_word.filter(|word| word.chars().count() == 1).map(str::to_lowercase))
}

pub fn refusal(kind: NameKind, typed: &str, near: &str) -> Error {
    let message = format!("no {kind} {typed} is on record; did you mean `{near}`?");
    Error::usage(message)
        .hint(format!("correct --{kind}; a new {kind} is known from its first run on"))
}

#[cfg(test)]
mod tests;

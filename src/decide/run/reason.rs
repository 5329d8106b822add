//! Compares the reasons for which runs failed.

use crate::model::*;

/// Removes ids and numbers from a failure message, so that runs can be compared. An HTTP error status is kept.
pub fn normalized(reason: &str, run: &RunId) -> String {
    let is_kept = |word: &&str| {
        !word.contains(|it: char| it.is_ascii_digit())
            || (word.len() == 3 && word.starts_with(['4', '5']))
    };
    let is_punctuation = |it: char| !it.is_alphanumeric();
    let words =
        reason.split_whitespace().filter(|word| word.trim_matches(is_punctuation) != run.as_str());
    let parts = words.flat_map(|word| word.split(is_punctuation)).filter(|part| !part.is_empty());
    parts.filter(is_kept).collect::<Vec<_>>().join(" ")
}

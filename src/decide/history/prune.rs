//! What may be removed from the record.

use std::ops::Range;

use crate::model::*;

/// For a finished run. `touched_at` is `None` where its age cannot be read.
pub fn may_go(is_unsettled: bool, touched_at: Option<Time>, before: Time) -> bool {
    !is_unsettled && touched_at.is_some_and(|at| at < before)
}

/// Whether an old beat came after the one before it with none missed, in the same life.
pub fn follows(last: &BeatRow, beat: &BeatRow, before: Time, beat_every: Span) -> bool {
    let (Ok(last), Ok(beat)) = (last, beat) else { return false };
    (last.at..before).contains(&beat.at)
        && beat.at.since(last.at) < last.interval.unwrap_or(beat_every).times(2)
        && beat.incarnation == last.incarnation
}

/// The rows inside unbroken stretches, given whether each `follows` the one before it.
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

#[cfg(test)]
mod tests;

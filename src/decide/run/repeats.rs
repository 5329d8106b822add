//! Which steps are repeats, and which of them still count as progress. Steps are newest first.

use super::growth;
use super::long_cycle::{LONGEST_CYCLE, RoundCounter, Sighting};
use crate::model::*;

/// Each step is compared with this many earlier steps.
pub const COMPARED_STEPS: usize = 32;
/// Fewer repeats in a row are ordinary, as when a test is run twice.
pub const FEWEST_REPEATS: u32 = 3;

/// How much the first of `steps` counts towards a loop: 0 if it is no repeat, 2 if it repeats the
/// step just before it, and 1 for any other repeat.
pub fn score(steps: &[StepSignature]) -> u32 {
    nearby_score(steps).max(steps.first().is_some_and(|step| step.is_in_long_cycle).into())
}

/// The score of the first of `steps`, leaving long cycles aside.
fn nearby_score(steps: &[StepSignature]) -> u32 {
    let Some((step, earlier)) = steps.split_first() else { return 0 };
    let earlier = &earlier[..earlier.len().min(COMPARED_STEPS)];
    let is_equal =
        |other: &StepSignature| step.is_comparable && other.fingerprint == step.fingerprint;
    let is_reworded = |other: &StepSignature| {
        let both = step.error.zip(other.error);
        both.is_some_and(|(own, other)| own.answer == other.answer && own.wording != other.wording)
    };
    let equal = earlier.iter().position(is_equal);
    match equal.or_else(|| growth::position_of_same_addition(step, earlier)) {
        Some(0) => 2,
        Some(_) => 1,
        None => u32::from(earlier.iter().any(is_reworded)),
    }
}

/// Marks the newest `steps` as repeats, if they are the second and later rounds of a long cycle.
/// Returns whether a long cycle may be under way, because the newest boundary has been seen before.
pub fn mark_long_cycle(steps: &mut [StepSignature]) -> bool {
    let (mut rounds, mut newest, mut newest_new) = (RoundCounter::default(), Sighting::New, 0);
    for index in (0..steps.len()).rev().filter(|index| steps[*index].class > EventClass::Failed) {
        newest = rounds.push(&steps[index], nearby_score(&steps[index..]) > 0);
        if newest == Sighting::New {
            newest_new = index;
        }
    }
    for (index, step) in steps.iter_mut().enumerate() {
        step.is_in_long_cycle =
            newest == Sighting::InCycle && index < newest_new && step.class > EventClass::Failed;
    }
    newest != Sighting::New
}

/// Whether the first of `steps` is a boundary and no repeat.
pub fn is_fresh(steps: &[StepSignature]) -> bool {
    steps.first().is_some_and(|step| step.class > EventClass::Failed) && score(steps) == 0
}

/// For each of a run's steps, whether it counts as progress.
pub fn counting(steps: &[StepSignature]) -> Vec<bool> {
    let (mut counter, mut counts) = (ProgressCounter::default(), vec![false; steps.len()]);
    let mut settle = |index: usize, is_counted| counts[index] = is_counted;
    for (index, step) in steps.iter().enumerate().rev() {
        counter.push(step.clone(), index, &mut settle);
    }
    counter.finish(&mut settle);
    counts
}

/// Decides which of a run's steps are progress and which are repeats in a loop, as they stream from oldest to newest.
/// Each step carries an item `T`, which is handed back with the decision.
pub struct ProgressCounter<T> {
    recent: Vec<StepSignature>,
    /// The number of repeats since the last new step.
    repeats: u32,
    /// The items of the steps that count as progress unless more repeats follow.
    unsure: Vec<T>,
    rounds: RoundCounter,
    /// The items of the steps that count as progress unless they turn out to be part of a long cycle.
    seen_before: Vec<T>,
}

impl<T> Default for ProgressCounter<T> {
    fn default() -> Self {
        Self {
            recent: Vec::new(),
            repeats: 0,
            unsure: Vec::new(),
            rounds: RoundCounter::default(),
            seen_before: Vec::new(),
        }
    }
}

impl<T> ProgressCounter<T> {
    pub fn push(&mut self, step: StepSignature, item: T, settle: &mut impl FnMut(T, bool)) {
        let has_failed = step.class <= EventClass::Failed;
        self.recent.truncate(COMPARED_STEPS);
        self.recent.insert(0, step);
        let is_repeat = score(&self.recent) > 0;
        let is_fresh = !has_failed && !is_repeat;
        let sighting = (!has_failed).then(|| self.rounds.push(&self.recent[0], is_repeat));
        self.repeats = if is_fresh { 0 } else { self.repeats.saturating_add(is_repeat.into()) };
        if has_failed {
            settle(item, false);
        } else {
            self.unsure.push(item);
        }
        match sighting {
            Some(Sighting::New) => self.settle_all(true, settle),
            Some(Sighting::InCycle) => self.settle_all(false, settle),
            _ if is_fresh => self.seen_before.append(&mut self.unsure),
            _ if self.repeats >= FEWEST_REPEATS => {
                self.unsure.drain(..).for_each(|item| settle(item, false))
            }
            _ => {}
        }
    }

    pub fn finish(mut self, settle: &mut impl FnMut(T, bool)) {
        self.settle_all(true, settle);
    }

    fn settle_all(&mut self, counts: bool, settle: &mut impl FnMut(T, bool)) {
        let items = self.seen_before.drain(..).chain(self.unsure.drain(..));
        items.for_each(|item| settle(item, counts));
    }
}

/// How many steps come after the newest fresh one, and how many of those are repeats.
pub fn stale(steps: &[StepSignature]) -> (usize, u32) {
    let stale = (0..steps.len()).find(|index| is_fresh(&steps[*index..])).unwrap_or(steps.len());
    (stale, (0..stale).filter(|index| score(&steps[*index..]) > 0).count() as u32)
}

/// The index of the step at which the newest repeats add up to the policy's `loop_window`.
pub fn filling_window(steps: &[StepSignature], policy: &Policy) -> Option<usize> {
    let mut total = 0;
    // A failure that is new in its wording does not end a loop, since it is no progress.
    (0..steps.len()).take_while(|index| !is_fresh(&steps[*index..])).find(|index| {
        total += score(&steps[*index..]);
        total >= policy.loop_window
    })
}

/// Describes the `count` repeats since the new step `fresh`. The oldest of them may be missing from
/// `steps`.
pub fn describe(
    steps: &[StepSignature],
    count: u32,
    fresh: Option<&EventHeader>,
    policy: &Policy,
) -> Option<Repeats> {
    let newest = steps.first().filter(|_| count > 0)?;
    let scores = (0..steps.len()).map(|index| score(&steps[index..]));
    let filled_at = filling_window(steps, policy);
    let mean = |oldest: &EventHeader, gaps: usize| {
        let span = newest.header.at.valid()?.since(oldest.at.valid()?);
        Some(Span::millis(span.as_millis().checked_div(gaps as i64)?))
    };
    // The faster of two means is used, so that neither a pause nor a slow start hides a fast loop.
    let lately = filled_at.and_then(|index| mean(&steps[index].header, index));
    let overall = fresh.and_then(|fresh| mean(fresh, count as usize));
    let repeats = steps.iter().zip(scores).filter(|(_, score)| *score > 0).map(|(step, _)| step);
    let is_long = steps.iter().any(|step| step.is_in_long_cycle);
    let longest = if is_long { LONGEST_CYCLE } else { COMPARED_STEPS };
    let shown: Vec<_> = repeats.take(longest.min(count as usize)).collect();
    Some(Repeats {
        count,
        fills_window: filled_at.is_some(),
        pace: lately.into_iter().chain(overall).min(),
        cycle: cycle(&shown, count as usize),
        is_explicit: shown.iter().all(|step| matches!(step.fingerprint, Fingerprint::Explicit(_))),
        newest: newest.header.clone(),
        first_at: steps.last().and_then(|step| step.header.at.valid()).filter(|_| fresh.is_none()),
    })
}

/// Names the distinct steps of a loop. The list starts where the `count` repeats started, so that
/// it is the same at every read.
fn cycle(newest: &[&StepSignature], count: usize) -> Vec<String> {
    let mut different: Vec<&StepSignature> = Vec::new();
    for step in newest.iter().rev() {
        let answer = |step: &StepSignature| step.error.map(|error| error.answer);
        let is_same = |other: &&StepSignature| {
            other.fingerprint == step.fingerprint
                || growth::extends(step, other)
                || step.error.is_some() && answer(other) == answer(step)
        };
        if !different.iter().any(is_same) {
            different.push(step);
        }
    }
    let turn = (count - newest.len()).checked_rem(different.len()).unwrap_or(0);
    different.rotate_right(turn);
    let name = |step: &&StepSignature| {
        excerpt(&step.name.clone().unwrap_or_else(|| step.header.kind.to_string()), 40)
    };
    different.iter().map(name).collect()
}

#[cfg(test)]
mod tests;

//! Which steps are repeats, and which of them still count as progress. Steps are newest first.

use crate::model::*;

/// Each step is compared with this many earlier steps.
pub const COMPARED_STEPS: usize = 32;
/// Fewer repeats in a row are ordinary, as when a test is run twice.
pub const FEWEST_REPEATS: u32 = 3;

/// How much the first of `steps` counts towards a loop: 0 if it is no repeat, 2 if it repeats the
/// step just before it, and 1 for any other repeat.
pub fn score(steps: &[StepSignature]) -> u32 {
    let Some((step, earlier)) = steps.split_first() else { return 0 };
    let is_reworded = |other: &StepSignature| {
        let both = step.error.zip(other.error);
        both.is_some_and(|(own, other)| own.answer == other.answer && own.wording != other.wording)
    };
    let mut earlier = earlier.iter().take(COMPARED_STEPS);
    match earlier.clone().position(|other| other.fingerprint == step.fingerprint) {
        Some(0) => 2,
        Some(_) => 1,
        None => u32::from(earlier.any(is_reworded)),
    }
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
}

impl<T> Default for ProgressCounter<T> {
    fn default() -> Self {
        Self { recent: Vec::new(), repeats: 0, unsure: Vec::new() }
    }
}

impl<T> ProgressCounter<T> {
    pub fn push(&mut self, step: StepSignature, item: T, settle: &mut impl FnMut(T, bool)) {
        let has_failed = step.class <= EventClass::Failed;
        self.recent.truncate(COMPARED_STEPS);
        self.recent.insert(0, step);
        let is_fresh = is_fresh(&self.recent);
        let is_repeat = !is_fresh && score(&self.recent) > 0;
        self.repeats = if is_fresh { 0 } else { self.repeats.saturating_add(is_repeat.into()) };
        if has_failed {
            settle(item, false);
        } else {
            self.unsure.push(item);
        }
        if is_fresh || self.repeats >= FEWEST_REPEATS {
            self.unsure.drain(..).for_each(|item| settle(item, is_fresh));
        }
    }

    pub fn finish(self, settle: &mut impl FnMut(T, bool)) {
        self.unsure.into_iter().for_each(|item| settle(item, true));
    }
}

/// How many steps come after the newest fresh one, and how many of those are repeats.
pub fn stale(steps: &[StepSignature]) -> (usize, u32) {
    let stale = (0..steps.len()).find(|index| is_fresh(&steps[*index..])).unwrap_or(steps.len());
    (stale, (0..stale).filter(|index| score(&steps[*index..]) > 0).count() as u32)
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
    let mut total = 0;
    // A failure that is new in its wording does not end a loop, since it is no progress.
    let filled_at = scores.clone().take(stale(steps).0).position(|score| {
        total += score;
        total >= policy.loop_window
    });
    let mean = |oldest: &EventHeader, gaps: usize| {
        let span = newest.mark.at.valid()?.since(oldest.at.valid()?);
        Some(Span::millis(span.as_millis().checked_div(gaps as i64)?))
    };
    // The faster of two means is used, so that neither a pause nor a slow start hides a fast loop.
    let lately = filled_at.and_then(|index| mean(&steps[index].mark, index));
    let overall = fresh.and_then(|fresh| mean(fresh, count as usize));
    let repeats = steps.iter().zip(scores).filter(|(_, score)| *score > 0).map(|(step, _)| step);
    let shown: Vec<_> = repeats.take(COMPARED_STEPS.min(count as usize)).collect();
    Some(Repeats {
        count,
        fills_window: filled_at.is_some(),
        pace: lately.into_iter().chain(overall).min(),
        cycle: cycle(&shown, count as usize),
        is_explicit: shown.iter().all(|step| matches!(step.fingerprint, Fingerprint::Explicit(_))),
        newest: newest.mark.clone(),
        first_at: steps.last().and_then(|step| step.mark.at.valid()).filter(|_| fresh.is_none()),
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
                || step.error.is_some() && answer(other) == answer(step)
        };
        if !different.iter().any(is_same) {
            different.push(step);
        }
    }
    let turn = (count - newest.len()).checked_rem(different.len()).unwrap_or(0);
    different.rotate_right(turn);
    let name = |step: &&StepSignature| {
        step.name.clone().unwrap_or_else(|| excerpt(&step.mark.kind.to_string(), 40))
    };
    different.iter().map(name).collect()
}

#[cfg(test)]
mod tests;

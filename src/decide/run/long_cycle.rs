//! Finds cycles that are too long for each step to be compared with all of the last round.
//!
//! Going through the same files twice is ordinary, so a long cycle is a loop only on its third
//! round, and only if nothing new has come since its first. The order within a round may vary.
//!
//! Proving that takes hundreds of events, which no write should read without cause. So the run's
//! record keeps a few [`CycleSamples`], and the log is read that far only once one of them recurs.

use std::collections::HashMap;

use crate::model::*;

/// The most steps that one round of a cycle can have.
pub const LONGEST_CYCLE: usize = 256;
/// How many steps it takes to see three rounds of the longest cycle.
pub const CYCLE_STEPS: usize = 3 * LONGEST_CYCLE;
/// A step is sampled after this many others. Every long cycle is longer, so it holds a sample.
const SAMPLE_EVERY: usize = 32;
const MOST_SAMPLES: usize = LONGEST_CYCLE / SAMPLE_EVERY + 1;
/// A third round has begun once this many steps have come for the third time. One or two may be an
/// honest look back.
const THIRD_ROUND_STEPS: u32 = 8;

/// Whether a run's step has been seen in the steps that a long cycle could span.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Sighting {
    New,
    SeenBefore,
    /// The step belongs to the third or a later round of a long cycle.
    InCycle,
}

/// Follows a run's boundaries from oldest to newest, and tells when a long cycle reaches its third round.
#[derive(Default)]
pub struct RoundCounter {
    /// The number of steps so far, which is also the position of the newest.
    position: usize,
    last_seen: HashMap<Fingerprint, usize>,
    /// The position of the newest step that was new.
    last_new: usize,
    /// How many steps since `last_new` have repeated a distant step that also came after it.
    third_sightings: u32,
}

impl RoundCounter {
    /// `is_nearby_repeat` says that the step repeats one of the few steps just before it.
    pub fn push(&mut self, step: &StepSignature, is_nearby_repeat: bool) -> Sighting {
        self.position += 1;
        let oldest = self.position.saturating_sub(LONGEST_CYCLE);
        if self.last_seen.len() > CYCLE_STEPS {
            self.last_seen.retain(|_, position| *position >= oldest);
        }
        let seen =
            step.is_comparable.then(|| self.last_seen.insert(step.fingerprint, self.position));
        match seen.flatten().filter(|position| *position >= oldest) {
            _ if is_nearby_repeat => {}
            Some(position) if position > self.last_new => {
                self.third_sightings = self.third_sightings.saturating_add(1)
            }
            Some(_) => {}
            None => {
                (self.last_new, self.third_sightings) = (self.position, 0);
                return Sighting::New;
            }
        }
        if self.third_sightings >= THIRD_ROUND_STEPS {
            Sighting::InCycle
        } else {
            Sighting::SeenBefore
        }
    }
}

/// Whether the run may be in a long cycle, so that `CYCLE_STEPS` of its steps have to be read.
pub fn is_suspected(record: &Record) -> bool {
    record.cycle_samples.as_ref().is_some_and(|samples| samples.is_suspected)
}

/// Has a run that was rebuilt for a past moment checked for a long cycle, if runwatch writes its
/// steps. Progress leaves no audit row, so the samples of that moment are lost.
pub fn suspect_in_past(past: &mut Facts, today: &Facts) {
    if today.record.cycle_samples.is_some() {
        past.record.to_mut().cycle_samples.get_or_insert_default().is_suspected = true;
    }
}

/// Compares the first of `steps`, which is no repeat of a nearby step, with the run's samples, and
/// samples it if one is due. `steps` are newest first.
pub fn sample(samples: &mut Option<Box<CycleSamples>>, steps: &[StepSignature]) {
    let Some(step) = steps.first().filter(|step| step.is_comparable) else { return };
    let (Fingerprint::Explicit(hash) | Fingerprint::Derived(hash)) = step.fingerprint else {
        return;
    };
    let (hash, seq) = (hash as u16, step.header.seq);
    let through = samples.as_ref().map_or(Seq(0), |samples| samples.through);
    if let Some(samples) = samples {
        samples.is_suspected |= samples.hashes.contains(&hash);
    }
    let is_due = match steps.get(SAMPLE_EVERY - 1) {
        Some(earlier) => earlier.header.seq > through,
        // The run is young, or its details are so large that few steps were read.
        None => seq.0.saturating_sub(through.0) >= SAMPLE_EVERY as i64,
    };
    if is_due {
        let samples = samples.get_or_insert_default();
        samples.through = seq;
        samples.hashes.push(hash);
        samples.hashes.drain(..samples.hashes.len().saturating_sub(MOST_SAMPLES));
    }
}

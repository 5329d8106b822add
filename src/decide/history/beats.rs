//! Selects the heartbeats for a past moment, and decides whether enough of them were kept to judge liveness.

use std::collections::{HashMap, HashSet};

use crate::model::*;

const NOT_KEPT: &str = "from that moment were not kept";

/// One worker process's last heartbeats before an `--at` time and its first after, to judge whether it was alive then.
#[derive(Default)]
struct BeatsAround {
    before: Vec<Beat>,
    after: Option<Beat>,
}

impl BeatsAround {
    fn trim(&mut self) {
        self.before.sort_by_key(|beat| beat.at);
        self.before.drain(..self.before.len().saturating_sub(BEATS_PER_WORKER));
    }

    /// Whether it is certain that no heartbeat was removed between the last of `before` and `after`.
    fn is_whole(&self, at: Time) -> bool {
        let (Some(last), Some(next)) = (self.before.last(), &self.after) else { return true };
        let follows = next.seq.is_some_and(|seq| seq.checked_sub(1) == last.seq.or(Some(0)));
        follows || last.at == at
    }
}

/// Collects each worker process's heartbeats around an `--at` time, to judge which workers were alive then.
#[derive(Default)]
pub struct BeatsByIncarnation(HashMap<WorkerId, HashMap<Option<Incarnation>, BeatsAround>>);

impl BeatsByIncarnation {
    pub fn add(&mut self, beat: Beat, at: Time) {
        let incarnations = self.0.entry(beat.worker.clone()).or_default();
        let around = incarnations.entry(beat.incarnation.clone()).or_default();
        if beat.at <= at {
            around.before.push(beat);
            if around.before.len() > 2 * BEATS_PER_WORKER {
                around.trim();
            }
        } else if around.after.as_ref().is_none_or(|next| beat.at < next.at) {
            around.after = Some(beat);
        }
    }

    fn newest_by_worker(&mut self) -> BeatsByWorker {
        let newest_first = |incarnations: &mut HashMap<_, BeatsAround>| {
            incarnations.values_mut().for_each(BeatsAround::trim);
            let mut beats: Vec<_> =
                incarnations.values().flat_map(|around| &around.before).collect();
            beats.sort_by_key(|beat| (beat.at, &beat.incarnation));
            beats.into_iter().rev().cloned().map(Ok).collect()
        };
        let workers = self.0.iter_mut();
        workers.map(|(worker, beats)| (worker.to_string(), newest_first(beats))).collect()
    }

    fn is_whole(&self, worker: &WorkerId, at: Time) -> bool {
        self.0.get(worker).into_iter().flat_map(HashMap::values).all(|around| around.is_whole(at))
    }

    /// Whether the worker's oldest heartbeat on record is after the moment and was not its first. Then the table's
    /// owner deletes old heartbeats, or keeps one row for each worker.
    fn starts_later(&self, worker: &WorkerId) -> bool {
        let Some(incarnations) = self.0.get(worker) else { return false };
        let later = incarnations.values().filter_map(|around| around.after.as_ref());
        incarnations.values().all(|around| around.before.is_empty())
            && later.min_by_key(|beat| beat.at).is_some_and(|beat| !matches!(beat.seq, Some(0 | 1)))
    }
}

/// `undated` are the workers with an unreadable timestamp. Heartbeats before `thinned_before` were pruned.
pub fn known(
    mut public: BeatsByIncarnation,
    by_incarnation: Option<BeatsByIncarnation>,
    undated: &HashSet<WorkerId>,
    thinned_before: Option<Time>,
    at: Time,
) -> KnownBeats {
    let by_worker = public.newest_by_worker();
    let by_incarnation = by_incarnation.map(|mut beats| beats.newest_by_worker());
    let reason = |worker: &WorkerId| {
        if undated.contains(worker) {
            Some("include some with no readable time")
        } else if public.starts_later(worker) {
            Some(NOT_KEPT)
        } else {
            let has_gap = Some(at) < thinned_before && !public.is_whole(worker, at);
            has_gap.then_some("around that moment were pruned")
        }
    };
    let lacking =
        public.0.keys().chain(undated).filter_map(|worker| Some((worker.clone(), reason(worker)?)));
    KnownBeats { by_worker, by_incarnation, lacking: lacking.collect() }
}

/// Why the heartbeats of the run's `owner` cannot be relied on. An engine deletes those of a worker that has left.
pub fn lack(known: &KnownBeats, facts: &Facts, owner: &WorkerId) -> Option<&'static str> {
    let is_forgotten =
        facts.is_rebuilt_from_engine() && facts.keeps.beats && known.rows(owner, None).is_empty();
    known.lacking.get(owner).copied().or(is_forgotten.then_some(NOT_KEPT))
}

/// Marks the run's liveness as unknown, because the heartbeats of `owner` are incomplete for `reason`.
pub fn mark_liveness_unknown(facts: &mut Facts, owner: &WorkerId, reason: &str) {
    facts.keeps.beats = false;
    if let Some(past) = &mut facts.past {
        past.unrecorded.push(format!(
            "the heartbeats of {owner} {reason}, so its liveness is unknown, and dead cannot be told from stalled"
        ));
    }
}

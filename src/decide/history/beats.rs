//! The beats of a past moment, and whether they can be believed.

use std::collections::{HashMap, HashSet};

use crate::model::*;

/// How many beats of one life of a worker are looked at.
const KEPT: usize = 64;

/// The beats of one life of a worker around a moment.
#[derive(Default)]
struct Around {
    before: Vec<Beat>,
    after: Option<Beat>,
}

impl Around {
    fn trim(&mut self) {
        self.before.sort_by_key(|beat| beat.at);
        self.before.drain(..self.before.len().saturating_sub(KEPT));
    }

    /// Whether no beat can have been removed from between the two sides.
    fn is_whole(&self, at: Time) -> bool {
        let (Some(last), Some(next)) = (self.before.last(), &self.after) else { return true };
        let follows = next.seq.is_some_and(|seq| seq.checked_sub(1) == last.seq.or(Some(0)));
        follows || last.at == at
    }
}

/// Every worker's lives around one moment.
#[derive(Default)]
pub struct Lives(HashMap<WorkerId, HashMap<Option<Incarnation>, Around>>);

impl Lives {
    pub fn add(&mut self, beat: Beat, at: Time) {
        let lives = self.0.entry(beat.worker.clone()).or_default();
        let around = lives.entry(beat.incarnation.clone()).or_default();
        if beat.at <= at {
            around.before.push(beat);
            if around.before.len() > 2 * KEPT {
                around.trim();
            }
        } else if around.after.as_ref().is_none_or(|next| beat.at < next.at) {
            around.after = Some(beat);
        }
    }

    fn heard(&mut self) -> BeatsByWorker {
        let newest_first = |lives: &mut HashMap<_, Around>| {
            lives.values_mut().for_each(Around::trim);
            let mut beats: Vec<_> = lives.values().flat_map(|life| &life.before).collect();
            beats.sort_by_key(|beat| (beat.at, &beat.incarnation));
            beats.into_iter().rev().cloned().map(Ok).collect()
        };
        self.0.iter_mut().map(|(worker, lives)| (worker.to_string(), newest_first(lives))).collect()
    }

    fn is_whole(&self, worker: &WorkerId, at: Time) -> bool {
        self.0.get(worker).is_none_or(|lives| lives.values().all(|life| life.is_whole(at)))
    }

    /// The worker's oldest beat on record came later, and was not its first: the table's owner
    /// deletes old beats, or keeps one row a worker.
    fn starts_later(&self, worker: &WorkerId) -> bool {
        let Some(lives) = self.0.get(worker) else { return false };
        let later = lives.values().filter_map(|life| life.after.as_ref());
        lives.values().all(|life| life.before.is_empty())
            && later.min_by_key(|beat| beat.at).is_some_and(|beat| !matches!(beat.seq, Some(0 | 1)))
    }
}

/// `undated` have a beat whose time cannot be read. Before `thinned_before`, beats were pruned.
pub fn known(
    mut public: Lives,
    aside: Option<Lives>,
    undated: &HashSet<WorkerId>,
    thinned_before: Option<Time>,
    at: Time,
) -> KnownBeats {
    let (heard, aside) = (public.heard(), aside.map(|mut aside| aside.heard()));
    let lack = |worker: &WorkerId| match () {
        () if undated.contains(worker) => Some("include some with no readable time"),
        () if public.starts_later(worker) => Some("from that moment were not kept"),
        () if Some(at) < thinned_before && !public.is_whole(worker, at) => {
            Some("around that moment were pruned")
        }
        () => None,
    };
    let lacking =
        public.0.keys().chain(undated).filter_map(|worker| Some((worker.clone(), lack(worker)?)));
    KnownBeats { heard, aside, lacking: lacking.collect() }
}

/// For a run whose `owner` has beats with that `lack`.
pub fn doubt(facts: &mut Facts, owner: &WorkerId, lack: &str) {
    facts.keeps.beats = false;
    let untold = format!(
        "the beats of {owner} {lack}, so its liveness is unknown, and dead cannot be told from stalled"
    );
    facts.past.iter_mut().for_each(|past| past.untold.push(untold.clone()));
}

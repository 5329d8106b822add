//! Reads the beats of the past.

use std::collections::{HashMap, HashSet};

use crate::model::Beat;
use crate::model::Facts;
use crate::model::Incarnation;
use crate::model::Pulse;
use crate::model::Result;
use crate::model::Time;
use crate::model::WorkerId;
use crate::store::Tx;
use crate::store::driver::MORE;
use crate::store::driver::value::Value;
use crate::store::prune::PruneMark;
use crate::store::read::beats::Heard;
use crate::store::read::beats::beat_row;
use crate::store::read::beats::incarnation;
use crate::store::read::owners::infer_owners;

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

#[derive(Default)]
struct Lives(HashMap<WorkerId, HashMap<Option<Incarnation>, Around>>);

impl Lives {
    fn add(&mut self, beat: Beat, at: Time) {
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

    fn heard(&mut self) -> Heard {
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

impl Tx<'_> {
    /// Before this, `prune` left only the ends of each unbroken stretch of beats.
    pub fn beats_thinned_before(&self) -> Option<Time> {
        self.meta_time(PruneMark::BeatsThinned.into())
    }

    /// Runs that finished before this may have been removed by `prune`.
    pub fn runs_pruned_before(&self) -> Option<Time> {
        self.meta_time(PruneMark::RunsPruned.into())
    }

    /// Every beat of one worker or of all, in no order. Returns the workers that have a beat whose
    /// time cannot be read.
    pub fn each_beat(
        &self,
        worker: Option<&WorkerId>,
        mut each: impl FnMut(Beat),
    ) -> Result<HashSet<WorkerId>> {
        let mut undated = HashSet::new();
        let Some(beats) = &self.schema.beats else { return Ok(undated) };
        let params: Vec<Value> = worker.iter().map(|worker| worker.as_str().into()).collect();
        let chosen = match (worker, beats.declared("worker_id")) {
            (None, _) => "",
            // A column with no declared type holds numeric ids as numbers, which no text equals.
            (Some(_), "") => "WHERE CAST(b.worker_id AS TEXT) = ?1",
            (Some(_), _) => "WHERE b.worker_id = ?1",
        };
        let sql = format!("SELECT {} FROM {} b {chosen}", self.beat_columns(beats), beats.relation);
        self.scan(&sql, &params, |row| {
            match beat_row(row) {
                Ok(beat) => each(beat),
                Err(_) => undated.extend(row[0].name(WorkerId::new)),
            }
            MORE
        })?;
        Ok(undated)
    }

    /// Gives each run its owner and that owner's beats up to `at`, and returns every worker's.
    /// `only` spares the reading of other workers' beats.
    pub fn read_pulses_at(
        &self,
        runs: &mut [Facts],
        only: Option<&WorkerId>,
        at: Time,
    ) -> Result<Vec<(WorkerId, Pulse)>> {
        let (mut public, mut aside) = (Lives::default(), Lives::default());
        let undated = self.each_beat(only, |beat| public.add(beat, at))?;
        let has_aside = self.keeps_incarnations_aside();
        if has_aside {
            let sql =
                "SELECT worker_id, ts, seq, state, incarnation, interval_s FROM runwatch_beats";
            self.scan(sql, &[], |row| {
                beat_row(row).into_iter().for_each(|beat| aside.add(beat, at));
                MORE
            })?;
        }
        let (heard, heard_aside) = (public.heard(), aside.heard());
        let thinned_before = self.beats_thinned_before().filter(|before| at < *before);
        let lack = |worker: &WorkerId| match () {
            () if undated.contains(worker) => Some("include some with no readable time"),
            () if public.starts_later(worker) => Some("from that moment were not kept"),
            () if thinned_before.is_some() && !public.is_whole(worker, at) => {
                Some("around that moment were pruned")
            }
            () => None,
        };
        infer_owners(runs, &heard, at);
        for facts in runs {
            let Some(owner) = facts.lease_owner().cloned() else { continue };
            let life = incarnation(facts);
            let heard = if life.is_some() && has_aside { &heard_aside } else { &heard };
            let rows = heard.get(owner.as_str()).map_or(&[][..], Vec::as_slice);
            let Some(lack) = lack(&owner) else {
                facts.pulse = Pulse::of(rows, life, at);
                continue;
            };
            facts.keeps.beats = false;
            if let Some(past) = &mut facts.past {
                past.untold.push(format!(
                    "the beats of {owner} {lack}, so its liveness is unknown, and dead cannot be \
                     told from stalled"
                ));
            }
        }
        let pulses =
            heard.iter().map(|(worker, rows)| (WorkerId::new(worker), Pulse::of(rows, None, at)));
        Ok(pulses
            .filter(|(worker, pulse)| pulse.newest.is_some() && lack(worker).is_none())
            .collect())
    }
}

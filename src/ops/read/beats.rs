//! Gives runs their owners' beats, from whichever database keeps those.

use std::collections::{HashMap, HashSet};

use crate::decide::history::beats::{self, Lives};
use crate::decide::run::{liveness, owner};
use crate::model::*;
use crate::store::{LoadedRun, Tx};

pub struct BeatReader<'a> {
    pub tx: &'a Tx<'a>,
    pub policy: &'a Policy,
    pub now: Time,
    pub is_past: bool,
}

impl BeatReader<'_> {
    /// Gives each run its owner, and that owner's pulse.
    pub fn add(&self, runs: &mut [LoadedRun], is_fleet: bool) -> Result<KnownBeats> {
        let seeks = |runs: &[LoadedRun]| runs.iter().any(|run| owner::lacks_owner(&run.facts));
        let (is_wide, policy) = (is_fleet || seeks(runs), self.policy);
        // Whether it is cheap to ask for one worker's beats.
        let may_ask = !self.is_past && (!is_wide || self.tx.beats_are_indexed()?);
        let owners: HashSet<_> = runs.iter().filter_map(|run| run.facts.lease_owner()).collect();
        let mut known = KnownBeats::default();
        if self.is_past && (is_wide || !owners.is_empty()) {
            known = self.beats_then(owners.into_iter().next().filter(|_| !is_wide))?;
        } else if is_wide {
            let horizon = self.now - policy.beat_every.times(policy.down_after);
            let owners = owners.into_iter().map(WorkerId::as_str).collect();
            known.heard =
                self.tx.recent_beats(&owners, may_ask, !may_ask && seeks(runs), horizon)?;
            known.aside = self.tx.keeps_incarnations_aside().then(BeatsByWorker::new);
        }
        owner::infer(runs.iter_mut().map(|run| &mut *run.facts), &known.heard, self.now);
        if may_ask && seeks(runs) {
            self.tx.load_latest_beats(&mut known.heard)?;
            owner::infer(runs.iter_mut().map(|run| &mut *run.facts), &known.heard, self.now);
        }
        let (mut heard, mut silent) = (HashMap::new(), HashMap::<_, Vec<_>>::new());
        for LoadedRun { facts, .. } in runs {
            let Some(owner) = facts.lease_owner() else { continue };
            if let Some((owner, lack)) = known.lacking.get_key_value(owner) {
                beats::doubt(facts, owner, lack);
                continue;
            }
            let life = owner::incarnation(facts);
            let key = (owner.clone(), life.cloned());
            let beat_summary = heard.entry(key.clone()).or_insert_with(|| {
                Shared::from(liveness::beat_summary(known.rows(owner, life), life, self.now))
            });
            if (may_ask || (life.is_some() && !self.is_past))
                && !liveness::is_fresh(beat_summary, self.now, policy)
            {
                silent.entry(key).or_default().push(&mut facts.beat_summary);
            } else {
                facts.beat_summary = beat_summary.clone();
            }
        }
        let (lives, mut beat_summaries): (Vec<_>, Vec<_>) = silent.into_iter().unzip();
        self.tx.each_ones_beats(&lives, |place, rows| {
            let found =
                Shared::from(liveness::beat_summary(&rows, lives[place].1.as_ref(), self.now));
            beat_summaries[place]
                .iter_mut()
                .for_each(|beat_summary| beat_summary.clone_from(&found));
        })?;
        Ok(known)
    }

    /// `only` spares the reading of other workers' beats.
    fn beats_then(&self, only: Option<&WorkerId>) -> Result<KnownBeats> {
        let (mut public, mut aside) = (Lives::default(), None);
        let undated = self.tx.each_beat(only, |beat| public.add(beat, self.now))?;
        if self.tx.keeps_incarnations_aside() {
            let lives = aside.insert(Lives::default());
            self.tx.each_beat_aside(|beat| lives.add(beat, self.now))?;
        }
        Ok(beats::known(public, aside, &undated, self.tx.beats_thinned_before(), self.now))
    }
}

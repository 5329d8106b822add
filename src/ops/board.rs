//! `status` and `stalled` over whole databases.

use std::cmp::Reverse;

use wildmatch::WildMatch;

use super::read::sources::Sources;
use super::read::survey::{self, ReadOptions};
use crate::decide::fleet::measure::measure;
use crate::decide::fleet::survey::{Judged, Survey};
use crate::model::{FleetAnswer, Reading, State, Verdict};

/// Chooses the runs that are listed. The fleet's numbers, its findings and what could not be read
/// are never filtered. An empty list lets everything through.
#[derive(Clone, Debug, Default)]
pub struct RunFilter {
    pub queues: Vec<WildMatch>,
    pub workers: Vec<WildMatch>,
    pub states: Vec<State>,
    pub verdicts: Vec<Verdict>,
}

impl RunFilter {
    pub fn is_empty(&self) -> bool {
        self.queues.is_empty()
            && self.workers.is_empty()
            && self.states.is_empty()
            && self.verdicts.is_empty()
    }

    pub fn admits(&self, run: &Judged) -> bool {
        let fits = |patterns: &[WildMatch], name: Option<&str>| {
            patterns.is_empty()
                || name.is_some_and(|name| patterns.iter().any(|pattern| pattern.matches(name)))
        };
        fits(&self.queues, run.facts.row.queue.as_ref().map(|queue| queue.as_str()))
            && fits(&self.workers, run.facts.lease_owner().map(|owner| owner.as_str()))
            && (self.states.is_empty()
                || run.facts.state().is_some_and(|state| self.states.contains(&state)))
            && (self.verdicts.is_empty() || self.verdicts.contains(&run.judgement.verdict))
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Listing {
    NotDone,
    NeedingAttention,
    Leased,
}

pub fn survey_all(sources: &Sources, options: &ReadOptions) -> (Reading, Vec<Survey>) {
    let options = options.clone();
    let (mut reading, surveys) = sources.gather(move |store| survey::whole(store, &options));
    survey::account(&mut reading, &surveys);
    (reading, surveys)
}

pub fn board(
    sources: &Sources,
    options: &ReadOptions,
    slots: Option<usize>,
    listing: Listing,
    filter: &RunFilter,
) -> FleetAnswer {
    let (reading, surveys) = survey_all(sources, options);
    let (fleet, findings) = measure(&surveys, slots, &reading);
    let is_listed = |run: &Judged| match listing {
        Listing::NotDone => run.judgement.verdict != Verdict::Done,
        Listing::NeedingAttention => run.judgement.verdict.needs_attention(),
        Listing::Leased => run.holds_slot(),
    };
    let listed = worst_first(&surveys, |run| is_listed(run) && filter.admits(run));
    let runs = listed.into_iter().map(|(survey, run)| survey.report(run)).collect();
    FleetAnswer { reading, fleet, findings, runs }
}

/// The runs that `is_wanted` chooses, by verdict and then by how long each has stood still.
pub fn worst_first(
    surveys: &[Survey],
    is_wanted: impl Fn(&Judged) -> bool,
) -> Vec<(&Survey, &Judged)> {
    let all = surveys.iter().flat_map(|survey| survey.runs.iter().map(move |run| (survey, run)));
    let mut wanted: Vec<_> = all.filter(|(_, run)| is_wanted(run)).collect();
    wanted.sort_by_key(|(_, Judged { facts, judgement })| {
        // A scheduled run has not begun to wait, however old its row.
        let quiet = judgement.progress_age.filter(|_| judgement.verdict != Verdict::Queued);
        (judgement.verdict, Reverse(judgement.waited.or(quiet)), &facts.row.id)
    });
    wanted
}

//! `status` and `stalled` over whole databases.

use super::read::sources::Sources;
use super::read::survey::{self, ReadOptions};
use super::watchdog::ledgers;
use crate::decide::fleet::account;
use crate::decide::fleet::measure::measure;
use crate::decide::fleet::survey::{Judged, Survey, newest_finished, worst_first};
use crate::model::*;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Listing {
    NotDone,
    NeedingAttention,
    Leased,
}

pub fn survey_all(sources: &Sources, options: &ReadOptions) -> (Reading, Vec<Survey>) {
    let options = options.clone();
    let (mut reading, surveys) = sources.gather(move |store| survey::whole(store, &options));
    account::for_fleet(&mut reading, &surveys);
    (reading, surveys)
}

pub fn board(
    sources: &Sources,
    options: &ReadOptions,
    slots: Option<usize>,
    listing: Listing,
    filter: &RunFilter,
) -> FleetAnswer {
    let (mut reading, mut surveys) = survey_all(sources, options);
    if let Some(first) = surveys.iter_mut().find(|it| !it.is_past && !it.access.is_snapshot()) {
        let (backlog, notes) = ledgers::backlog_apart(sources, None);
        first.undelivered.extend(backlog);
        reading.notes.extend(notes);
    }
    let (fleet, findings) = measure(&surveys, slots, &reading);
    let is_listed = |run: &Judged| match listing {
        Listing::NotDone => run.judgement.verdict != Verdict::Done,
        Listing::NeedingAttention => run.judgement.verdict.needs_attention(),
        Listing::Leased => run.holds_slot(),
    };
    let listed = worst_first(&surveys, |run| {
        is_listed(run) && filter.admits(&run.facts, run.judgement.verdict)
    });
    let finished =
        newest_finished(&surveys, options.finished.as_ref().map_or(0, |filter| filter.most));
    let runs = listed.into_iter().chain(finished).map(|(survey, run)| survey.report(run)).collect();
    FleetAnswer { reading, fleet, findings, runs }
}

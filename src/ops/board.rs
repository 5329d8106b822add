//! Reads whole databases into the fleet board that `status`, `stalled` and `lease show` print.

use super::read::sources::Sources;
use super::read::view::{self, ReadOptions};
use super::read::{lost, misspelt, work};
use super::watchdog::state_db;
use crate::decide::fleet::measure::measure;
use crate::decide::fleet::view::{JudgedRun, SourceView, newest_finished, worst_first};
use crate::decide::fleet::{account, causes, sessions};
use crate::model::*;
use crate::store::Store;

/// Which runs the fleet board lists: those of `status`, of `stalled`, or of `lease show`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Listing {
    NotDone,
    NeedingAttention,
    Leased,
}

/// Reads every source, and judges its runs.
pub fn view_all(sources: &Sources, options: &ReadOptions) -> (ReadStatus, Vec<SourceView>) {
    let (read_status, views, _) = view_and_report(sources, options, |_, _| ());
    (read_status, views)
}

/// As [`view_all`], with what `report` makes of each source while it is open.
pub fn view_and_report<T: Send + 'static>(
    sources: &Sources,
    options: &ReadOptions,
    report: fn(&Store, &mut SourceView) -> T,
) -> (ReadStatus, Vec<SourceView>, Vec<T>) {
    let (sources, options) = (sources.importing(options.import_scope(None)), options.clone());
    let (mut read_status, read) = sources.gather(move |store| {
        let mut view = view::whole(store, &options)?;
        let reported = report(store, &mut view);
        Ok((view, reported))
    });
    let (mut views, reported): (Vec<_>, _) = read.into_iter().unzip();
    sessions::keep_one_run_each(&mut views);
    account::for_fleet(&mut read_status, &views);
    lost::remember(&views);
    (read_status, views, reported)
}

/// The fleet's totals and findings, with the runs that `listing` and `filter` select. Sessions' commands are read from
/// their transcripts only if it `shows_commands`, since an answer for a monitor may be sent to a pager.
pub fn board(
    sources: &Sources,
    options: &ReadOptions,
    slots: Option<usize>,
    listing: Listing,
    filter: &RunFilter,
    shows_commands: bool,
) -> Result<FleetAnswer> {
    let (mut read_status, mut views) = view_all(sources, options);
    misspelt::check_filter(sources, &views, filter, &mut read_status)?;
    if let Some(first) = views.iter_mut().find(|it| !it.is_past && !it.capabilities.is_snapshot()) {
        let (backlog, notes) = state_db::undelivered(sources, None);
        first.undelivered.extend(backlog);
        read_status.notes.extend(notes);
    }
    let (fleet, findings) = measure(&views, slots, &read_status);
    let is_listed = |run: &JudgedRun| match listing {
        Listing::NotDone => run.judgement.verdict != Verdict::Done,
        Listing::NeedingAttention => {
            run.judgement.verdict.needs_attention() || (shows_commands && sessions::is_held_up(run))
        }
        Listing::Leased => run.facts.is_held_by_worker(),
    };
    let listed = worst_first(&views, |run| {
        is_listed(run) && filter.admits(&run.facts, run.judgement.verdict)
    });
    let finished =
        newest_finished(&views, options.finished.as_ref().map_or(0, |filter| filter.most));
    let causes = causes::by_run(&findings);
    let report = |(view, run): (&SourceView, &JudgedRun)| RunReport {
        explained_by: causes.get(&(&view.source.name, &run.facts.row.id)).copied(),
        work: (shows_commands && run.judgement.verdict != Verdict::Done)
            .then(|| work::in_brief(view, run))
            .flatten(),
        ..view.report(run)
    };
    let runs = listed.into_iter().chain(finished).map(report).collect();
    Ok(FleetAnswer { read_status, fleet, findings, runs })
}

//! Removes old finished runs, and thins old beats.

mod ledger;
pub mod sweep;
pub mod thin;

use std::collections::HashSet;
use std::path::PathBuf;
use std::time::{Duration, Instant};

use self::sweep::{Archive, PruneProgress, Sweep};
use super::read::facts::Loader;
use crate::decide::history::prune;
use crate::decide::run::chain;
use crate::model::*;
use crate::store::prune::{FinishedCursor, PruneCandidate, PruneMark};
use crate::store::read::family::Subruns;
use crate::store::{Store, Tx};

/// A batch takes no further run after holding the lock for this long.
const BATCH_TIME: Duration = Duration::from_millis(50);

/// What `prune` was asked to remove, and where to archive it.
pub struct PruneOptions {
    pub older_than: Span,
    pub dry_run: bool,
    pub beats_only: bool,
    pub archive: Option<PathBuf>,
}

pub fn prune(
    store: &Store,
    options: &PruneOptions,
    report: &dyn Fn(PruneProgress),
) -> Result<PruneAnswer> {
    store.enforce_foreign_keys()?;
    super::write::require_recoverable(store)?;
    let (before, dry_run) = (store.read(|tx| tx.now())? - options.older_than, options.dry_run);
    let path = options.archive.as_deref().filter(|_| !dry_run);
    let archive = path.map(Archive::create).transpose()?;
    let sweep = Sweep { store, before, dry_run, archive, report };
    let mut answer = PruneAnswer {
        changed: false,
        dry_run,
        source: store.source().name.clone(),
        before,
        removed: PruneCounts::default(),
        kept_unsettled: 0,
        kept_undated: 0,
        archive: path.map(|path| path.to_string_lossy().into_owned()),
        notes: Vec::new(),
        next: Vec::new(),
        run: (),
    };
    sweep_all(&sweep, options, &mut answer).map_err(|error| interrupted(error, &answer))?;
    let is_any = answer.removed != PruneCounts::default();
    answer.changed |= is_any && !options.dry_run;
    answer.next.extend((is_any && options.dry_run).then(|| confirming_command(store, options)));
    Ok(answer)
}

fn sweep_all(sweep: &Sweep, options: &PruneOptions, answer: &mut PruneAnswer) -> Result<()> {
    if !sweep.store.capabilities().can_write() {
        let note = "on a mapped source only the ledger is pruned; the engine's own rows stay";
        answer.notes.push(note.to_owned());
        return if options.beats_only { Ok(()) } else { ledger::sweep_entries(sweep, answer) };
    }
    if !options.beats_only {
        sweep_runs(sweep, answer)?;
        while !sweep.dry_run
            && sweep.batch(|tx, archiver| tx.remove_closed_incidents(sweep.before, archiver))? > 0
        {
            answer.changed = true;
        }
    }
    if sweep.store.read(|tx| tx.beat_tables())?.iter().all(|table| table.is_copy) {
        answer.notes.push("heartbeats has no row order to go by, so it is not thinned".to_owned());
    }
    thin::sweep_beats(sweep, &mut answer.removed.beats)
}

/// The finished runs that a live run's verdict or family depends on.
fn relatives(tx: &Tx) -> Result<HashSet<RunId>> {
    let policies = tx.policies_now()?;
    let live = Loader::now(tx, &policies)?.live()?.runs;
    let links =
        chain::relink(tx.parents(Subruns::All)?, &chain::takeovers(live.iter().map(|run| &**run)));
    Ok(prune::relatives(&live, &links, &policies))
}

/// Whether a run can be pruned. A retried run with effects stays as long as its newest retry, which may correct them.
fn may_prune(tx: &Tx, finished: &PruneCandidate, before: Time) -> Result<bool> {
    let is_old = |it: &PruneCandidate| prune::may_prune(it.is_unsettled, it.touched_at, before);
    let facts = &finished.run.facts;
    if is_old(finished) && facts.record.retried_as.is_some() {
        for run in chain::earlier_runs(facts).iter().chain([&facts.row.id]) {
            if !tx.records().effects_of(run, None)?.is_empty() {
                let newest =
                    chain::newest_run(&facts.row.id, |id| Ok(tx.row(id)?.map(|run| run.facts)))?;
                return Ok(tx.prune_candidate(&newest)?.as_ref().is_some_and(is_old));
            }
        }
    }
    Ok(is_old(finished))
}

fn sweep_runs(sweep: &Sweep, answer: &mut PruneAnswer) -> Result<()> {
    let of = sweep.store.read(|tx| tx.count_finished())?;
    let (mut cursor, mut seen) = (FinishedCursor::default(), 0);
    let relatives = sweep.store.read(relatives)?;
    loop {
        let mut old = Vec::new();
        let page = sweep.store.read(|tx| {
            let ids = tx.finished_ids(&mut cursor)?;
            for id in ids.iter().filter(|id| !relatives.contains(*id)) {
                let Some(run) = tx.prune_candidate(id)? else { continue };
                answer.kept_unsettled += u64::from(run.is_unsettled);
                answer.kept_undated += u64::from(run.touched_at.is_none());
                match (may_prune(tx, &run, sweep.before)?, sweep.dry_run) {
                    (true, true) => tx.count_removable(&run, &mut answer.removed)?,
                    (true, false) => old.push(id.clone()),
                    (false, _) => {}
                }
            }
            Ok(ids.len() as u64)
        })?;
        if page == 0 {
            return Ok(());
        }
        while !old.is_empty() {
            answer.removed = remove_some(sweep, &mut old, answer.removed)?;
        }
        seen += page;
        (sweep.report)(PruneProgress::Runs { seen, of });
    }
}

/// Removes one batch of `ids`. Each run is checked again under its lock, since a late result may have reopened it.
fn remove_some(sweep: &Sweep, ids: &mut Vec<RunId>, mut total: PruneCounts) -> Result<PruneCounts> {
    sweep.batch(|tx, archiver| {
        // The parents of live subruns stay, so that no subrun seems to have lost its parent.
        let parents = tx.parents_of_live_runs(ids)?;
        let started = Instant::now();
        while let Some(id) = ids.pop() {
            if !parents.contains(&id)
                && let Some(lock) = tx.lock_run(&id)?
                && let Some(run) = tx.prune_candidate(&id)?
                && may_prune(tx, &run, sweep.before)?
            {
                tx.remove_run(lock, &run, archiver, &mut total)?;
            }
            if started.elapsed() > BATCH_TIME {
                break;
            }
        }
        tx.advance_prune_mark(PruneMark::RunsPruned, sweep.before).map(|()| total)
    })
}

/// Adds to an error what the earlier batches removed, since those have committed.
fn interrupted(error: Error, answer: &PruneAnswer) -> Error {
    if answer.dry_run || answer.removed == PruneCounts::default() {
        return error;
    }
    let (runs, beats) =
        (counted(answer.removed.runs, "run"), counted(answer.removed.beats, "heartbeat"));
    let message = format!(
        "{error}; {runs} and {beats} were removed before that, and prune is safe to repeat"
    );
    Error { message, ..error }
}

fn confirming_command(store: &Store, options: &PruneOptions) -> CommandLine {
    let command = CommandLine::new("prune").option("--older-than", options.older_than.exact());
    let command = command.flag_if(options.beats_only, "--beats-only");
    let archive = options.archive.as_ref().map(|file| file.display());
    store.source().aim(command.option_if("--archive", archive)).flag("--yes")
}

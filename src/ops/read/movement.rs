//! Reads when each queue's finished runs last made progress, and the claims since then.

use std::collections::{BTreeMap, HashSet};

use super::facts::LoadPurpose;
use crate::decide::fleet::endings::Endings;
use crate::decide::fleet::movement::{self, MovementSearch, OLD_ROWS, RowsRead};
use crate::decide::fleet::view::{self, SourceView};
use crate::decide::run::progress;
use crate::model::*;
use crate::store::{LoadedRun, Tx};

/// The most times that the log is searched, unless a queue may be stuck. Each new search leaves out
/// the finished runs that turned out to have ended in repeats.
const MOST_SEARCHES: usize = 8;

/// Adds each queue's last progress, and the recent claims, to a view of the live runs. Returns the newest work of
/// the finished runs that it came across.
pub fn add(tx: &Tx, view: &mut SourceView, endings: &mut Endings) -> Result<BTreeMap<RunId, Time>> {
    let is_past = view.is_past;
    let loader = super::finished::loader(tx, view);
    if tx.shows_progress_by_endings() {
        return from_endings(tx, view, endings).map(|()| BTreeMap::new());
    }
    let mut base = view.search();
    // An adopted database walks its finished runs once, in `init`, and follows its audit log after.
    let at_adoption = tx.movements_at_adoption().filter(|_| !is_past);
    let follows_audit = at_adoption.is_some();
    let walk = || unlogged(tx, &base, is_past).map(Vec::from_iter);
    for (queue, at) in at_adoption.map_or_else(walk, Ok)? {
        if base.unless_future(Some(at)).is_some() {
            movement::note(&mut base.movements, queue, at);
        }
    }
    let (mut search, mut logged) = from_log(tx, base.clone(), is_past)?;
    for searches in 1.. {
        if searches >= MOST_SEARCHES && !search.rests_on_unchecked(&base) {
            break;
        }
        let known = base.live.len();
        for (queue, id) in &search.unchecked {
            let Some(LoadedRun { facts, .. }) = loader.one(id, LoadPurpose::Verdict)? else {
                continue;
            };
            let policy = view.policies.of(&facts.row);
            if progress::repeats(&facts, &policy).is_some() {
                if let Some(at) = progress::moved_at(&facts, view.now, &policy) {
                    movement::note(&mut base.movements, queue.clone(), at);
                }
                base.live.insert(id.clone());
            }
        }
        if base.live.len() == known {
            break;
        }
        (search, logged) = from_log(tx, base.clone(), is_past)?;
    }
    if follows_audit {
        finished_in_plain_sql(tx, &mut search)?;
    }
    let is_audited =
        if is_past { tx.is_audited(view.now) } else { tx.capabilities().has_audit_log };
    let audited = is_audited.then(|| audited_claims(tx, &search)).transpose()?;
    let claims = search.claims(logged, audited);
    let MovementSearch { movements, last_work, .. } = search;
    (view.claims, view.movements) = (claims, movements);
    Ok(last_work)
}

fn from_endings(tx: &Tx, view: &mut SourceView, endings: &mut Endings) -> Result<()> {
    let mut search = view.search();
    search.add_movements(&endings.successes);
    // Older endings are worth reading only for a queue that would otherwise look stuck.
    if search.horizon().is_some() {
        super::finished::loader(tx, view).add_all_recent(endings)?;
        search.add_movements(&endings.successes);
    }
    view.movements = search.movements;
    Ok(())
}

/// Searches the progress log from its newest event. Also gives the times of the claims that it
/// passed.
fn from_log<'a>(
    tx: &Tx,
    mut search: MovementSearch<'a>,
    is_past: bool,
) -> Result<(MovementSearch<'a>, Vec<Time>)> {
    let (mut rows_read, mut claims) = (RowsRead::default(), Vec::new());
    tx.each_logged_event(is_past, |activity| {
        let at = search.unless_future(activity.at);
        claims.extend(at.filter(|_| activity.kind.as_ref().is_some_and(Kind::is_claim)));
        search.see(activity);
        // For a past moment the whole log is read, so there is no need to look at every queue for each row.
        is_past || search.should_continue(&mut rows_read, at)
    })?;
    Ok((search, claims))
}

/// Each queue's last progress that is not in the log. `init` stores it, so that later reads need
/// not scan all finished runs.
pub fn at_adoption(tx: &Tx) -> Result<Movements> {
    let (policies, latest) = (&Policies::default(), view::latest(tx.now()?, false));
    let search = MovementSearch {
        policies,
        latest,
        live: HashSet::new(),
        waiting: Vec::new(),
        movements: Movements::new(),
        unchecked: BTreeMap::new(),
        last_work: BTreeMap::new(),
    };
    unlogged(tx, &search, false)
}

/// Each queue's last progress among succeeded runs whose row is ahead of their log. For the
/// present, a newer logged run makes older ones irrelevant. For a past moment it does not, since
/// its event may have come later.
fn unlogged(tx: &Tx, search: &MovementSearch, is_past: bool) -> Result<Movements> {
    let mut newest: BTreeMap<Option<Queue>, (Time, RunId, Seq)> = BTreeMap::new();
    tx.each_succeeded_run(is_past, &search.movements, |activity, seq| {
        let known = newest.get(&activity.queue).map(|(at, ..)| *at);
        if let Some(at) = search.newer_progress(&activity, known).filter(|_| seq > Seq(0)) {
            newest.insert(activity.queue, (at, RunId::new(activity.run_id), seq));
        }
    })?;
    let mut movements = Movements::new();
    for (queue, (at, id, seq)) in newest {
        movements.extend((!tx.is_logged(&id, seq)?).then_some((queue, at)));
    }
    Ok(movements)
}

/// Adds the unlogged progress of runs that plain SQL has set to SUCCEEDED since adoption.
fn finished_in_plain_sql(tx: &Tx, search: &mut MovementSearch) -> Result<()> {
    let (mut rows_read, mut finished) = (RowsRead::default(), Vec::new());
    tx.newest_actions(|id, at, action, state| {
        if action.is_some_and(Action::is_plain_sql) && state == Some(State::Succeeded) {
            finished.push(RunId::new(id));
        }
        search.should_continue(&mut rows_read, at)
    })?;
    for (looked_at, id) in finished.iter().enumerate() {
        if !search.should_check_run(looked_at) {
            break;
        }
        let Some(LoadedRun { facts, .. }) = tx.row(id)? else { continue };
        if facts.seq() > Seq(0) && !tx.is_logged(id, facts.seq())? {
            let Row { queue, kind, progress_at, .. } = facts.row;
            let (run_id, at) = (id.as_str().into(), progress_at.valid());
            search.see(Activity { run_id, queue, kind, at });
        }
    }
    Ok(())
}

fn audited_claims(tx: &Tx, search: &MovementSearch) -> Result<Vec<Time>> {
    let (mut claims, mut rows, moved_at) = (Vec::new(), 0, search.moved_at());
    tx.newest_actions(|_, at, action, _| {
        let unless_future = search.unless_future(at);
        claims.extend(unless_future.filter(|_| action.is_some_and(Action::is_claim)));
        rows += usize::from(unless_future.is_some());
        at >= moved_at && rows < OLD_ROWS
    })?;
    Ok(claims)
}

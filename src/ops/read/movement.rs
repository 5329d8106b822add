//! Finds when finished runs last moved, and the claims since.

use std::collections::BTreeMap;

use super::endings::RecentEndings;
use super::facts::Depth;
use crate::decide::fleet::movement::{self, Distance, OLD_ROWS, Search};
use crate::decide::fleet::view::{self, SourceView};
use crate::decide::run::progress;
use crate::model::*;
use crate::store::LoadedRun;
use crate::store::Tx;

/// How often the search starts again without the finished runs that it found to have ended in repeats.
const MOST_SEARCHES: usize = 8;

/// Adds both to a survey of the live runs.
pub fn add(tx: &Tx, view: &mut SourceView, recent: &mut RecentEndings) -> Result<()> {
    let is_past = view.is_past;
    let loader = super::finished::loader(tx, view);
    if tx.moves_by_endings() {
        return from_endings(tx, view, recent);
    }
    let mut base = view.search();
    // An adopted database walks its finished runs once, in `init`, and follows its audit log after.
    let at_adoption = tx.movements_at_adoption().filter(|_| !is_past);
    let follows_audit = at_adoption.is_some();
    for (queue, at) in
        at_adoption.map_or_else(|| unlogged(tx, &base, is_past).map(Vec::from_iter), Ok)?
    {
        if base.believed(Some(at)).is_some() {
            movement::note(&mut base.movements, queue, at);
        }
    }
    let (mut search, mut logged) = from_log(tx, base.clone(), is_past)?;
    for _ in 1..MOST_SEARCHES {
        let known = base.live.len();
        for (queue, id) in &search.unchecked {
            let Some(LoadedRun { facts, .. }) = loader.one(id, Depth::Verdict)? else { continue };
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
    let is_audited = if is_past { tx.is_audited(view.now) } else { tx.access().is_adopted() };
    let audited = is_audited.then(|| audited_claims(tx, &search)).transpose()?;
    (view.claims, view.movements) = (search.claims(logged, audited), search.movements);
    Ok(())
}

fn from_endings(tx: &Tx, view: &mut SourceView, recent: &mut RecentEndings) -> Result<()> {
    let endings = recent.get(tx, &view.policies, view.now, view.is_past)?;
    let mut search = view.search();
    search.add_movements(&endings.successes);
    // Older endings are worth reading only for a queue that would otherwise look stuck.
    if let Some(since) = search.horizon().filter(|_| !endings.is_complete) {
        tx.ended_since(since, |run| endings.add(run, &view.policies))?;
        search.add_movements(&endings.successes);
    }
    view.movements = search.movements;
    Ok(())
}

/// Goes back through the log, and gives the times of the claims in it too.
fn from_log<'a>(tx: &Tx, mut search: Search<'a>, is_past: bool) -> Result<(Search<'a>, Vec<Time>)> {
    let (mut distance, mut claims) = (Distance::default(), Vec::new());
    tx.logged(is_past, |activity| {
        let at = search.believed(activity.at);
        claims.extend(at.filter(|_| activity.kind.as_ref().is_some_and(Kind::is_claim)));
        search.see(activity);
        search.goes_on(&mut distance, at)
    })?;
    Ok((search, claims))
}

/// What `init` stores.
pub fn at_adoption(tx: &Tx) -> Result<Movements> {
    let (policies, latest) = (&Policies::default(), view::latest(tx.now()?, false));
    let (live, waiting, movements, unchecked) = Default::default();
    unlogged(tx, &Search { policies, latest, live, waiting, movements, unchecked }, false)
}

/// Of runs that succeeded where the log has not reached the row. Now, a newer one that is logged
/// stands for them all; at a past moment its event may not have been written yet.
fn unlogged(tx: &Tx, search: &Search, is_past: bool) -> Result<Movements> {
    let mut newest: BTreeMap<Option<Queue>, (Time, RunId, Seq)> = BTreeMap::new();
    tx.succeeded(is_past, &search.movements, |activity, seq| {
        let known = newest.get(&activity.queue).map(|(at, ..)| *at);
        if let Some(at) = search.news(&activity, known).filter(|_| seq > Seq(0)) {
            newest.insert(activity.queue, (at, RunId::new(activity.run_id), seq));
        }
    })?;
    let mut movements = Movements::new();
    for (queue, (at, id, seq)) in newest {
        movements.extend((!tx.is_logged(&id, seq)?).then_some((queue, at)));
    }
    Ok(movements)
}

/// The same for runs that have succeeded since adoption.
fn finished_in_plain_sql(tx: &Tx, search: &mut Search) -> Result<()> {
    let (mut distance, mut finished) = (Distance::default(), Vec::new());
    tx.newest_actions(|id, at, action, state| {
        if action.is_some_and(Action::is_plain_sql) && state == Some(State::Succeeded) {
            finished.push(RunId::new(id));
        }
        search.goes_on(&mut distance, at) && finished.len() < OLD_ROWS
    })?;
    for (looked_at, id) in finished.iter().enumerate() {
        if !search.is_worth_a_look(looked_at) {
            break;
        }
        let Some(LoadedRun { facts, .. }) = tx.row(id)? else { continue };
        if facts.seq() > Seq(0) && !tx.is_logged(id, facts.seq())? {
            let Row { queue, kind, progress_at, .. } = facts.row;
            search.see(Activity {
                run_id: id.as_str().into(),
                queue,
                kind,
                at: progress_at.valid(),
            });
        }
    }
    Ok(())
}

fn audited_claims(tx: &Tx, search: &Search) -> Result<Vec<Time>> {
    let (mut claims, mut rows, moved_at) = (Vec::new(), 0, search.moved_at());
    tx.newest_actions(|_, at, action, _| {
        let believed = search.believed(at);
        claims.extend(believed.filter(|_| action.is_some_and(Action::is_claim)));
        rows += usize::from(believed.is_some());
        at >= moved_at && rows < OLD_ROWS
    })?;
    Ok(claims)
}

//! Finds when finished runs last moved, and the claims since.

use std::collections::BTreeMap;

use crate::decide::fleet::movement::{self, Distance, OLD_ROWS, Search};
use crate::decide::fleet::survey::Survey;
use crate::model::*;
use crate::store::Loaded;
use crate::store::Tx;

/// Adds both to a survey of the live runs.
pub fn add(tx: &Tx, survey: &mut Survey) -> Result<()> {
    let (mut search, is_past) = (survey.search(), survey.is_past);
    // An adopted database walks its finished runs once, in `init`, and follows its audit log after.
    let at_adoption = tx.movements_at_adoption().filter(|_| !is_past);
    let follows_audit = at_adoption.is_some();
    for (queue, at) in
        at_adoption.map_or_else(|| unlogged(tx, &search, is_past).map(Vec::from_iter), Ok)?
    {
        if search.believed(Some(at)).is_some() {
            movement::note(&mut search.movements, queue, at);
        }
    }
    let (mut distance, mut logged) = (Distance::default(), Vec::new());
    tx.logged(is_past, |activity| {
        let at = search.believed(activity.at);
        logged.extend(at.filter(|_| activity.kind.as_ref().is_some_and(Kind::is_claim)));
        search.see(activity);
        search.goes_on(&mut distance, at)
    })?;
    if follows_audit {
        finished_in_plain_sql(tx, &mut search)?;
    }
    let is_audited = if is_past { tx.is_audited(survey.now) } else { tx.access().is_adopted() };
    let audited = is_audited.then(|| audited_claims(tx, &search)).transpose()?;
    (survey.claims, survey.movements) = (search.claims(logged, audited), search.movements);
    Ok(())
}

/// What `init` stores.
pub fn at_adoption(tx: &Tx) -> Result<Movements> {
    let (policies, latest) = (&Policies::default(), tx.now()? + Time::SKEW);
    let (live, waiting, movements) = Default::default();
    unlogged(tx, &Search { policies, latest, live, waiting, movements }, false)
}

/// Of runs that succeeded where the log has not reached the row. Now, a newer one that is logged
/// stands for them all; at a past moment its event may not have been written yet.
fn unlogged(tx: &Tx, search: &Search, is_past: bool) -> Result<Movements> {
    let mut newest: BTreeMap<Option<Queue>, (Time, RunId, Seq)> = BTreeMap::new();
    tx.succeeded(is_past, |activity, seq| {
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
        let Some(Loaded { facts, .. }) = tx.row(id)? else { continue };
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

//! Surveys a database as it stood at a past moment.

use crate::decide::fleet::survey::Survey;
use crate::decide::history::replay;
use crate::model::{
    Code, Direction, Effect, Error, Facts, Policies, Result, RunId, Setting, Time, When,
};
use crate::store::{Store, Tx};

/// The instant that `when` names, by the database's own clock.
pub fn moment(store: &Store, tx: &Tx, when: &When) -> Result<Time> {
    let now = tx.now()?;
    let at = when.resolve(now, Direction::Past);
    if store.access().is_snapshot() && at > now {
        let message = format!(
            "the snapshot was taken at {}, and cannot tell of {}",
            now.to_second(),
            at.to_second()
        );
        return Err(Error::new(Code::Incomplete, message)
            .hint("give an earlier --at, or point --db at the live database"));
    }
    Ok(at.min(now))
}

pub fn whole(store: &Store, tx: &Tx, overrides: &[Setting], at: Time) -> Result<Survey> {
    let policies = tx.policies(overrides, Some(at))?;
    let mut runs = Vec::new();
    for id in tx.maybe_live_at(at)? {
        runs.extend(
            run(tx, &id, &policies, at)?.filter(|facts| {
                !facts.is_final() || facts.effects.iter().any(Effect::is_unsettled)
            }),
        );
    }
    let pulses = tx.read_pulses_at(&mut runs, None, at)?;
    let mut survey = judged(store, policies, runs, at);
    survey.pulses = pulses;
    for tick in tx.ticks()? {
        match replay::tick_at(&tick, at) {
            Some(tick) => survey.ticks.push(tick),
            None => survey
                .notes
                .push(format!("the ticks of watchdog {} at that moment are not kept", tick.name)),
        }
    }
    survey.gap = pruned_note(tx, Some(at));
    let live = survey.runs.iter().map(|run| run.facts.row.id.as_str()).collect();
    survey.claims = tx.read_movements_at(at, &survey.policies, &live, &mut survey.movements)?;
    Ok(survey)
}

/// What to tell a reader who looks back to `since`, or without limit.
pub fn pruned_note(tx: &Tx, since: Option<Time>) -> Option<String> {
    let before = tx.runs_pruned_before().filter(|before| since < Some(*before))?;
    Some(format!("runs that finished before {} may have been pruned", before.to_second()))
}

pub fn one(store: &Store, tx: &Tx, id: &RunId, overrides: &[Setting], at: Time) -> Result<Survey> {
    let policies = tx.policies(overrides, Some(at))?;
    let mut runs = Vec::from_iter(run(tx, id, &policies, at)?);
    if let Some(note) = pruned_note(tx, Some(at)).filter(|_| runs.is_empty()) {
        return Err(Error::new(
            Code::Incomplete,
            format!("there is no record of run {id} then, and {note}"),
        )
        .hint("look in an older snapshot, or in the archive"));
    }
    if let Some(facts) = runs.first().filter(|facts| facts.is_leased()) {
        let owner = facts.owner.clone();
        tx.read_pulses_at(&mut runs, owner.as_ref(), at)?;
    }
    Ok(judged(store, policies, runs, at))
}

fn run(tx: &Tx, id: &RunId, policies: &Policies, at: Time) -> Result<Option<Facts>> {
    let history = tx.history(id, at)?;
    let Some(mut facts) = replay::run_at(&history, at) else { return Ok(None) };
    if let Some(head) = &history.last_event {
        let policy = policies.of(&facts.row);
        tx.read_log_from(&mut facts, head.seq, &policy)?;
    }
    replay::count_claims(&mut facts, &history.writes);
    Ok(Some(facts))
}

fn judged(store: &Store, policies: Policies, mut runs: Vec<Facts>, at: Time) -> Survey {
    runs.iter_mut().for_each(Facts::explain_unknown);
    Survey {
        is_past: true,
        ..Survey::new(store.source().clone(), store.access(), at, policies, runs)
    }
}

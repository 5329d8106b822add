//! A chain is a run and its retries. They share their effects and their subruns.
//!
//! Each run stores only the calls that it made itself. What became of an effect is worked out from
//! the whole chain whenever it is needed, so a late result or an amendment on an earlier run counts
//! for the later ones at once.

use std::collections::HashMap;

use uuid::{Builder, Uuid};

use crate::model::*;

/// Bounds the work that a damaged record can cause.
const MOST_RETRIES: u32 = 10_000;

/// The id of retry `number`, where ids are not integers. A UUID is followed by a UUID, which its
/// column may demand.
pub fn retry_id(first: &RunId, number: u32) -> RunId {
    let name = format!("{first}.retry-{number}");
    if Uuid::try_parse(first.as_str()).is_err() {
        return RunId::new(name);
    }
    let bits = u128::from_str_radix(&digest(name)[..32], 16).unwrap_or_default();
    RunId::new(Builder::from_custom_bytes(bits.to_be_bytes()).into_uuid().to_string())
}

/// How many retries in the chain version 0.1 made. It listed no predecessors, and it gave each
/// retry a copy of the applied effects.
fn retries_by_version_0_1(facts: &Facts) -> u32 {
    let unlisted = |it: &RetryOrigin| it.retry.saturating_sub(it.predecessors.len() as u32);
    facts.record.retry_of.as_deref().map_or(0, unlisted).min(MOST_RETRIES)
}

/// The runs of the chain that came before this one, oldest first.
pub fn earlier_runs(facts: &Facts) -> Vec<RunId> {
    let Some(RetryOrigin { first, predecessors, .. }) = facts.record.retry_of.as_deref() else {
        return Vec::new();
    };
    let id = |number| if number == 0 { first.clone() } else { retry_id(first, number) };
    (0..retries_by_version_0_1(facts)).map(id).chain(predecessors.iter().cloned()).collect()
}

/// The ids of the chain up to and including this run, oldest first.
pub fn ids(facts: &Facts) -> Vec<RunId> {
    let mut ids = earlier_runs(facts);
    ids.push(facts.row.id.clone());
    ids
}

/// The last run of the chain that goes on from `id`, which may be that run itself.
pub fn newest_run(
    id: &RunId,
    load: impl Fn(&RunId) -> Result<Option<Box<Facts>>>,
) -> Result<RunId> {
    let number = |facts: &Facts| facts.record.retry_of.as_ref().map_or(0, |origin| origin.retry);
    let Some(mut run) = load(id)? else { return Ok(id.clone()) };
    while let Some(next) = &run.record.retried_as
        && let Some(next) = load(next)?.filter(|next| number(next) > number(&run))
    {
        run = next;
    }
    Ok(run.row.id)
}

/// Maps each retried run to the live retry that has taken over its subruns.
pub fn takeovers<'a>(runs: impl Iterator<Item = &'a Facts>) -> HashMap<RunId, RunId> {
    let mut found = HashMap::new();
    for run in runs.filter(|run| !run.is_final()) {
        found.extend(earlier_runs(run).into_iter().map(|earlier| (earlier, run.row.id.clone())));
    }
    found
}

/// Gives each `(run, parent)` link the retry that has taken the run over, if there is one.
pub fn relink(
    links: Vec<(RunId, RunId)>,
    takeovers: &HashMap<RunId, RunId>,
) -> Vec<(RunId, RunId)> {
    let relinked = |(run, parent)| (run, takeovers.get(&parent).cloned().unwrap_or(parent));
    links.into_iter().map(relinked).collect()
}

/// Leaves one record of each call that version 0.1 copied to a retry: the one that was reconciled
/// last, or else the original.
pub fn without_copies(facts: &Facts, records: Vec<ChainEffect>) -> Vec<ChainEffect> {
    if retries_by_version_0_1(facts) == 0 {
        return records;
    }
    let settled_at = |it: &Effect| it.attempts.last().map(|attempt| attempt.at).max(it.began_at);
    let mut kept: Vec<ChainEffect> = Vec::new();
    let mut first_of_call = HashMap::new();
    for record in records {
        let effect = &record.effect;
        let call = (effect.key.clone(), effect.began_at, effect.token);
        let index = *first_of_call.entry(call).or_insert(kept.len());
        let is_settled = |it: &Effect| it.key.is_some() && !it.is_unsettled();
        match kept.get_mut(index).filter(|it| is_settled(&it.effect) && is_settled(effect)) {
            Some(original) => {
                // In a tie `applied` stands, since to skip is the safe mistake.
                let rank = |it: &Effect| (settled_at(it), it.status == EffectStatus::Applied);
                if rank(effect) > rank(&original.effect) {
                    *original = record;
                }
            }
            None => kept.push(record),
        }
    }
    kept
}

/// The record that decides whether effect `key` may be begun: a conflict, else an open call, else
/// an applied one, else the newest.
pub fn deciding<'a>(records: &'a [ChainEffect], key: &EffectKey) -> Option<&'a ChainEffect> {
    let of_key = records.iter().filter(|it| it.effect.key.as_ref() == Some(key));
    of_key.max_by_key(|ChainEffect { effect, .. }| {
        (effect.conflict, effect.is_open(), effect.status == EffectStatus::Applied)
    })
}

/// The keys that a worker must skip, in order.
pub fn applied_keys(records: &[ChainEffect]) -> Vec<EffectKey> {
    let applied = records.iter().filter(|it| it.effect.status == EffectStatus::Applied);
    let mut keys: Vec<_> = applied.filter_map(|it| it.effect.key.clone()).collect();
    keys.sort();
    keys.dedup();
    keys
}

/// The earlier run that made the call which a reconciliation of this run is about. `None` if the
/// call is this run's own.
pub fn run_to_reconcile<'a>(
    facts: &Facts,
    records: &'a [ChainEffect],
    choice: &EffectChoice,
) -> Option<&'a RunId> {
    let key = match choice {
        EffectChoice::Key(key) => key,
        EffectChoice::Only if facts.effects.is_empty() => {
            let has_unsettled = records.iter().any(|it| it.effect.is_unsettled());
            let candidates = records.iter().filter(|it| it.effect.is_unsettled() == has_unsettled);
            let mut keys = candidates.map(|it| it.effect.key.as_ref());
            keys.next().filter(|first| keys.all(|key| key == *first))??
        }
        EffectChoice::Only | EffectChoice::Unnamed => return None,
    };
    let is_own_unsettled = facts.effect(Some(key)).is_some_and(Effect::is_unsettled);
    Some(&deciding(records, key)?.run).filter(|run| **run != facts.row.id && !is_own_unsettled)
}

//! Refuses a queue or worker that was never seen, if its name is a near miss of one that was.
//!
//! A name that the read has already met costs nothing. The whole history is searched only for a near miss.

use std::collections::BTreeSet;

use super::sources::Sources;
use crate::decide::fleet::misspelt::{names_in, near_miss, refusal};
use crate::decide::fleet::view::SourceView;
use crate::model::*;
use crate::store::Store;

/// Checks the names in a filter on `views`. Where the records cannot tell, `read_status` gets a note.
pub fn check_filter(
    sources: &Sources,
    views: &[SourceView],
    filter: &RunFilter,
    read_status: &mut ReadStatus,
) -> Result<()> {
    for (kind, patterns) in [(NameKind::Queue, &filter.queues), (NameKind::Worker, &filter.workers)]
    {
        if !patterns.is_empty()
            && read_status.problems().iter().all(|it| it.code == Code::Unreadable)
        {
            read_status.notes.extend(check(sources, kind, patterns, &names_in(views, kind))?);
        }
    }
    Ok(())
}

/// Checks the workers in a filter on events.
pub fn check_workers(sources: &Sources, workers: &Patterns) -> Result<()> {
    check(sources, NameKind::Worker, workers, &BTreeSet::new()).map(drop)
}

/// Checks the queue that a command on one database is about.
pub fn check_queue(store: &Store, queue: Option<&Queue>) -> Result<()> {
    let (Some(typed), kind) = (queue.map(Queue::as_str), NameKind::Queue) else { return Ok(()) };
    let near = store.read(|tx| {
        let known = tx.recent_names(kind)?;
        let near = near_miss(typed, known.iter().map(String::as_str)).map(str::to_owned);
        Ok(if near.is_none() || tx.deletes_finished() || tx.has_name(kind, typed)? {
            None
        } else {
            near
        })
    })?;
    near.map_or(Ok(()), |near| Err(refusal(kind, typed, &near)))
}

/// `met` are names that are known to exist. Returns a note for each near miss that cannot be refused.
fn check(
    sources: &Sources,
    kind: NameKind,
    patterns: &Patterns,
    met: &BTreeSet<&str>,
) -> Result<Vec<String>> {
    let (mut unmet, mut notes) = (patterns.exact_names(), Vec::new());
    unmet.retain(|name| !met.contains(name.as_str()));
    if unmet.is_empty() {
        return Ok(notes);
    }
    let (_, recent) = sources.gather(move |store| store.read(|tx| tx.recent_names(kind)));
    let known: BTreeSet<_> =
        recent.iter().flatten().map(String::as_str).chain(met.iter().copied()).collect();
    for typed in unmet.iter().filter(|name| !known.contains(name.as_str())) {
        let Some(near) = near_miss(typed, known.iter().copied()) else { continue };
        let name = typed.clone();
        let (searched, answers) = sources.gather(move |store| {
            store.read(|tx| Ok((tx.has_name(kind, &name)?, tx.deletes_finished())))
        });
        if answers.iter().any(|(is_on_record, _)| *is_on_record) {
            continue;
        }
        let error = refusal(kind, typed, near);
        if searched.is_complete() && answers.iter().all(|(_, deletes_finished)| !deletes_finished) {
            return Err(error);
        }
        notes.push(error.message);
    }
    Ok(notes)
}

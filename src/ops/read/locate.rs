//! Finds the one database that holds a run.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use super::sources::Sources;
use crate::host::home::expand_home;
use crate::model::*;
use crate::store::Store;

/// The single item of `hits`, or an error. The run is reported as absent only if every source was read.
pub fn only<T>(
    sources: &Sources,
    read_status: &ReadStatus,
    id: &RunId,
    mut hits: Vec<T>,
    source: impl Fn(&T) -> &Source,
) -> Result<T> {
    if hits.len() > 1 {
        let names: Vec<_> = hits.iter().map(|hit| source(hit).name.as_str()).collect();
        let message = format!("run {id} is in more than one database: {}", names.join(", "));
        let hint = format!("choose one, such as {}", source(&hits[0]).flags());
        return Err(Error::new(Code::AmbiguousRun, message).hint(hint));
    }
    hits.pop().ok_or_else(|| match read_status.problems() {
        [] => {
            let (_, known) = sources.gather(|store| store.read(|tx| tx.known_ids(true)));
            no_such_run(id, &known.concat(), &sources.list.found)
        }
        [problem] if read_status.sources.len() <= 1 => problem.to_error(),
        _ => {
            let gaps = read_status.gaps();
            let message =
                format!("run {id} was not found, but may be in what was not read: {gaps}");
            Error::new(Code::Incomplete, message)
                .hint("restore access to those, or name the right database with --db")
        }
    })
}

pub fn no_such_run(id: &RunId, known: &[RunId], searched: &[Source]) -> Error {
    let (place, status) = match searched {
        [source] => (source.name.to_string(), source.aim(CommandLine::new("status"))),
        _ => (format!("any of {} databases", searched.len()), CommandLine::new("status")),
    };
    let hint = match nearest(id.as_str(), known.iter().map(RunId::as_str)).as_slice() {
        [] => format!("`{status}` lists the runs that are not done"),
        near => format!("did you mean {}?", near.join(", or ")),
    };
    let has_sessions = searched.iter().any(|source| matches!(source.location, Location::Agents(_)));
    let whole_id =
        "a folder, or the start of an id, is taken only when the output goes to a terminal";
    let hint = if has_sessions { format!("{whole_id}; {hint}") } else { hint };
    // With --db left out, a URL is taken for the run.
    let id = without_password(id.as_str());
    Error::new(Code::NoSuchRun, format!("there is no run {id} in {place}")).hint(hint)
}

/// The source that holds the run, for a write. Every source must be readable, since another may have the same id.
pub fn source_of(sources: &Sources, id: &RunId) -> Result<Source> {
    if let ([source], []) = (sources.list.found.as_slice(), sources.list.problems.as_slice()) {
        return Ok(source.clone());
    }
    let wanted = id.clone();
    let (read_status, hits) =
        sources.gather(move |store| Ok(exists(store, &wanted)?.then(|| store.source().clone())));
    let source =
        only(sources, &read_status, id, hits.into_iter().flatten().collect(), |source| source)?;
    if !read_status.is_complete() {
        let (name, gaps) = (&source.name, read_status.gaps());
        let message =
            format!("run {id} is in {name}, but may also be in what was not read: {gaps}");
        return Err(Error::new(Code::Incomplete, message)
            .hint(format!("if that is the one, pass {}", source.flags())));
    }
    Ok(source)
}

/// The sorted ids of the unfinished runs in the sources that can be read.
pub fn live_ids(sources: &Sources) -> Vec<RunId> {
    let (_, lists) = sources.gather(|store| store.read(|tx| tx.known_ids(false)));
    Vec::from_iter(BTreeSet::from_iter(lists.concat()))
}

/// Whether the source has the run, or has pruned it.
pub fn exists(store: &Store, id: &RunId) -> Result<bool> {
    store.read(|tx| Ok(tx.has_run(id)? || tx.pruned(id)?.is_some()))
}

/// The shortest prefix of an id that is accepted. A shorter one is more likely a typing mistake.
const SHORTEST_PREFIX: usize = 4;

/// Expands `typed` to the live or recent run whose id begins with it, or else to the session that works in that folder.
/// An exact id, or no match, is returned as it is.
pub fn expand(sources: &Sources, typed: &RunId) -> Result<RunId> {
    match by_prefix(sources, typed)? {
        Some(id) => Ok(id),
        None => Ok(by_folder(sources, typed)?.unwrap_or_else(|| typed.clone())),
    }
}

fn by_prefix(sources: &Sources, typed: &RunId) -> Result<Option<RunId>> {
    let (wanted, is_long) = (typed.clone(), typed.as_str().len() >= SHORTEST_PREFIX);
    let scope = ImportScope { run: Some(typed.clone()), ..ImportScope::default() };
    let (read_status, lists) = sources.importing(scope).gather(move |store| {
        store.read(|tx| match tx.has_run(&wanted)? {
            true => Ok(vec![wanted.clone()]),
            false if is_long => tx.known_ids(true),
            false => Ok(Vec::new()),
        })
    });
    // 1234 is not short for 12345.
    let fits = |id: &RunId| {
        id == typed
            || (id.as_str().starts_with(typed.as_str()) && id.as_str().parse::<u64>().is_err())
    };
    let found: BTreeSet<_> = lists.into_iter().flatten().filter(fits).collect();
    // A session that was resumed goes on as SESSION.2, and the first part points to that.
    let is_later_part = |id: &&RunId| {
        id.as_str()
            .rsplit_once('.')
            .is_some_and(|(first, part)| part.parse::<u32>().is_ok() && found.contains(first))
    };
    match Vec::from_iter(found.iter().filter(|id| !is_later_part(id))).as_slice() {
        _ if found.contains(typed) || !read_status.is_complete() => Ok(Some(typed.clone())),
        [] => Ok(None),
        [only] => Ok(Some(RunId::clone(only))),
        [first, second, ..] => {
            let runs = counted(found.len(), "run");
            let message = format!("{runs} begin with {typed}, such as {first} and {second}");
            Err(Error::new(Code::AmbiguousRun, message).hint("type more of the id"))
        }
    }
}

/// The open session whose folder is the path `typed`, or ends with it.
fn by_folder(sources: &Sources, typed: &RunId) -> Result<Option<RunId>> {
    let typed_path = expand_home(Path::new(typed.as_str()));
    let (_, lists) = sources.gather(|store| {
        let runs = store.read(|tx| tx.live_rows())?.into_iter().map(|run| run.facts);
        Ok(Vec::from_iter(
            runs.filter_map(|facts| Some((facts.record.session.as_deref()?.clone(), facts.row.id))),
        ))
    });
    let (mut sessions, real_path) = (lists.concat(), typed_path.canonicalize().ok());
    let folder =
        |session: &Session| session.folder.as_ref().map(|folder| PathBuf::from(folder.as_str()));
    let is_there = |session: &Session| real_path.is_some() && folder(session) == real_path;
    let is_any_there = sessions.iter().any(|(session, _)| is_there(session));
    sessions.retain(|(it, _)| {
        if is_any_there {
            is_there(it)
        } else {
            folder(it).is_some_and(|folder| folder.ends_with(&typed_path))
        }
    });
    // A hooked session that was also imported is one session.
    sessions.sort_by_key(|(session, _)| (session.id.clone(), session.imported.is_some()));
    sessions.dedup_by(|later, first| later.0.id == first.0.id);
    if sessions.len() > 1 {
        let names: Vec<_> = sessions
            .iter()
            .map(|(session, id)| format!("{id} ({})", session.agent.title()))
            .collect();
        let message = format!(
            "{} work in {typed}: {}",
            counted(names.len(), "session"),
            first_few(&names, 4)
        );
        return Err(Error::new(Code::AmbiguousRun, message).hint("give the start of one's id"));
    }
    Ok(sessions.pop().map(|(_, id)| id))
}

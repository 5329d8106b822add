//! `history`: the events, audit rows and changes of state of one run, or of every run, as a timeline.

mod engine;
pub mod follow;
pub mod outage;
pub mod spool;
mod transcript;

use std::collections::BTreeSet;
use std::sync::Arc;

use super::import;
use super::read::locate;
use super::read::sources::Sources;
use super::read::view::{self, ReadOptions};
use crate::decide::fleet::view::SourceView;
use crate::decide::fleet::{account, sessions};
use crate::decide::history::outline::{Outline, OutlineBuilder};
use crate::decide::history::story::{self, StoryInput};
use crate::decide::history::transcript::adds_to_transcript;
use crate::decide::history::{engine_replay, fold, state_events};
use crate::decide::run::work;
use crate::model::*;
use crate::store::read::history::{HistoryFlaws, HistorySlice};
use crate::store::{Store, Tx};

/// How many of a run's newest events are folded into the lines of its timeline.
const FOLDED_EVENTS: usize = 10_000;

/// What `history` was asked to show: the run, the time window and the filter.
#[derive(Clone, Debug, Default)]
pub struct HistoryQuery {
    pub run: Option<RunId>,
    pub since: Option<TypedTime>,
    pub until: Option<TypedTime>,
    pub filter: EventFilter,
    pub options: ReadOptions,
    /// Whether the entries are shown to a person, for whom an engine's steps are written as calls.
    pub is_for_person: bool,
}

impl HistoryQuery {
    fn import_scope(&self) -> ImportScope {
        ImportScope { since: self.since.clone(), ..self.options.import_scope(self.run.as_ref()) }
    }
}

/// A `history` query that is ready to read: its sources have been found and its times resolved.
pub struct Timeline<'a> {
    sources: &'a Sources,
    pub query: &'a HistoryQuery,
    found: Vec<Source>,
    /// The policy of the queried run, or the default one if the query is about all runs.
    pub policy: Policy,
    /// The time window of the next read.
    window: Window,
    /// Whether an imported source's entries are read from its transcripts, and not from the log that was made of them.
    prefers_transcripts: bool,
    /// If the queried run is a session whose transcript is read, the time of its first event there.
    transcript_from: Option<Time>,
    pub summary: HistorySummary,
}

/// A callback to which `history` streams each timeline entry that passes the user's filter, in no set order.
pub type Sink<'a> = &'a mut dyn FnMut(TimelineEntry) -> Result<()>;

impl<'a> Timeline<'a> {
    /// Finds the query's sources. Only this step has a time-out, since reading a long history takes long.
    pub fn open(sources: &'a Sources, query: &'a HistoryQuery) -> Result<Self> {
        let (id, options) = (query.run.clone(), query.options.clone());
        let importing = sources.importing(query.import_scope());
        let (mut read_status, found) =
            importing.gather(move |store| view_if_known(store, id.as_ref(), &options));
        let mut views: Vec<_> = found.into_iter().flatten().collect();
        if let Some(id) = &query.run {
            sessions::keep_one_run_each(&mut views);
            if views.iter().any(|view| !view.runs.is_empty())
                && views.iter().any(|view| view.capabilities.is_imported())
            {
                views.retain(|view| !view.runs.is_empty());
            }
            views = vec![locate::only(sources, &read_status, id, views, |view| &view.source)?];
            account::for_run(&mut read_status, &views[0]);
        } else {
            account::for_fleet(&mut read_status, &views);
        }
        let resolve = |when: &Option<TypedTime>| {
            when.as_ref().map(|when| when.resolve(read_status.moment(), Direction::Past))
        };
        let end = query.options.at.as_ref().map(|_| read_status.moment());
        let until = resolve(&query.until).into_iter().chain(end).min();
        let window = Window { since: resolve(&query.since), until };
        if let Some((since, until)) = window.since.zip(until).filter(|(since, until)| since > until)
        {
            let (since, until) = (since.to_second(), until.to_second());
            let message = format!("the window ends ({until}) before it starts ({since})");
            return Err(Error::usage(message).hint("--since takes the earlier time"));
        }
        let judged = views.first().and_then(|view| Some((view, view.runs.first()?)));
        let run = judged.map(|(view, run)| view.report(run));
        let policy = judged.map(|(view, run)| view.policies.of(&run.facts.row).into_owned());
        let boundary = run.as_ref().and_then(|run| run.boundary.clone());
        let policy = policy.unwrap_or_default();
        // A script, or a person who filters by the log's own kinds, gets a hooked session's log.
        let uses_transcript = |view: &SourceView| {
            view.capabilities.is_imported() || (query.is_for_person && query.filter.is_empty())
        };
        let session =
            judged.filter(|(view, _)| uses_transcript(view) && !view.capabilities.is_snapshot());
        let transcript_from = session
            .and_then(|(view, run)| transcript::first_event_at(&run.facts, view.now, &policy));
        Ok(Self {
            sources,
            query,
            window,
            prefers_transcripts: true,
            transcript_from,
            policy,
            found: views.into_iter().map(|view| view.source).collect(),
            summary: HistorySummary { read_status, window, run, boundary, event_count: 0 },
        })
    }

    pub fn order(&self) -> SortBy {
        if self.query.run.is_some() && self.transcript_from.is_none() {
            SortBy::Sequence
        } else {
            SortBy::Time
        }
    }

    /// Reads each source in one transaction, so `sink` must not wait for anyone.
    pub fn read(&mut self, sink: Sink) -> Result<()> {
        for source in self.found.clone() {
            let mut sink_outcome = Ok(());
            let mut forward = |entry| {
                sink_outcome = sink(entry);
                sink_outcome.clone()
            };
            let read = self
                .open_store(&source)
                .and_then(|store| store.read(|tx| self.feed_all(tx, &source, &mut forward)));
            // An error from the sink is returned, and not reported as a problem with the source.
            sink_outcome?;
            read.unwrap_or_else(|error| self.add_problem(&source, error));
        }
        Ok(())
    }

    /// A buffer for the newest `most` entries. For one run it is larger, since entries are folded before they are cut.
    pub fn newest(&self, most: usize) -> NewestEntries {
        let most = if self.query.run.is_some() { most.max(FOLDED_EVENTS) } else { most };
        NewestEntries { order: self.order(), most, events: Vec::new() }
    }

    pub fn collect(mut self, most: usize) -> Result<HistoryAnswer> {
        let mut newest = self.newest(most);
        let mut keep = |entry| newest.keep(entry);
        // A table shows of an imported run's story only how it stands now.
        let scope =
            Arc::new(ImportScope { is_whole: most == usize::MAX, ..self.query.import_scope() });
        let source = self.found.first().map(|source| Source { scope, ..source.clone() });
        let story = match (&self.query.run, source) {
            (Some(id), Some(source)) => Some(self.open_store(&source)?.read(|tx| {
                self.feed_all(tx, &source, &mut keep)?;
                self.story(tx, &source, id)
            })?),
            _ => self.read(&mut keep).map(|()| None)?,
        };
        let Self { policy, summary, .. } = self;
        Ok(HistoryAnswer { policy, summary, story, events: newest.finish() })
    }

    fn open_store(&self, source: &Source) -> Result<Store> {
        import::open_to_read(source, &self.sources.clock)
    }

    fn add_problem(&mut self, source: &Source, error: Error) {
        add_problem_once(&mut self.summary.read_status, Problem::new(&source.name, error));
    }

    /// Gives `sink` all of the source's entries that the query asks for.
    fn feed_all(&mut self, tx: &Tx, source: &Source, sink: Sink) -> Result<()> {
        let query = self.query;
        self.feed(tx, source, query.run.as_ref(), HistoryCursor::default(), sink)?;
        self.feed_changes(tx, source, self.window.since, &mut |_| true, sink)
    }

    /// Gives `sink` the entries that have no place in a log: the changes of state that a mapped source's engine made,
    /// and the events in sessions' transcripts. `is_new` is shown each of the runs that had not finished before `since`,
    /// whatever the query's window and filter, and may turn it down.
    fn feed_changes(
        &mut self,
        tx: &Tx,
        source: &Source,
        since: Option<Time>,
        is_new: &mut dyn FnMut(&TimelineEntry) -> bool,
        sink: Sink,
    ) -> Result<()> {
        let (query, mut undated) = (self.query, 0);
        let sessions = match &query.run {
            Some(id) => BTreeSet::from_iter(self.transcript_from.map(|_| id.clone())),
            None if self.skips_log(tx) => BTreeSet::from_iter(tx.known_ids(true)?),
            None => BTreeSet::new(),
        };
        let (window, count) = (self.window, &mut self.summary.event_count);
        let mut offer = |entry: TimelineEntry| {
            let is_wanted = is_new(&entry)
                && window.holds(entry.at) == Some(true)
                && query.filter.admits(&entry);
            *count += usize::from(is_wanted);
            if is_wanted { sink(entry) } else { Ok(()) }
        };
        engine::read(tx, &source.name, query.run.as_ref(), since, &mut |entries, record| {
            undated += record.undated_changes;
            entries.into_iter().try_for_each(&mut offer)
        })?;
        for id in sessions {
            if let Some(run) = tx.row(&id)? {
                transcript::read(&source.name, &run.facts, tx.now()?, &self.policy, &mut offer)?;
            }
        }
        if undated > 0 {
            let message = format!(
                "{} of state left out for want of a readable time",
                counted(undated, "change")
            );
            let hint = "correct `at` in the mapping's `changes` query";
            self.add_problem(source, Error::new(Code::Unreadable, message).hint(hint));
        }
        Ok(())
    }

    /// Whether the source's entries come from transcripts alone.
    fn skips_log(&self, tx: &Tx) -> bool {
        self.prefers_transcripts && tx.capabilities().is_imported()
    }

    /// Gives `sink` the audit rows and progress events of one run or of all.
    fn feed(
        &mut self,
        tx: &Tx,
        source: &Source,
        run: Option<&RunId>,
        after: HistoryCursor,
        sink: Sink,
    ) -> Result<()> {
        if self.skips_log(tx) {
            return Ok(());
        }
        if run.is_none() {
            let deleted = tx.deletes_finished().then(|| engine_replay::DELETED.to_owned());
            for note in view::pruned_note(tx, self.window.since).into_iter().chain(deleted) {
                self.summary.read_status.notes.push(format!("{}: {note}", source.name));
            }
        }
        let filter = &self.query.filter;
        let (window, with_workers) = (self.window, !filter.workers.is_empty());
        let slice = HistorySlice { source: &source.name, run, after, window, with_workers };
        let is_engine = tx.capabilities().is_run_by_engine;
        let shows_calls = self.query.is_for_person && is_engine;
        let policies = shows_calls.then(|| tx.policies_now().unwrap_or_default());
        let HistoryFlaws { undated, damaged } = tx.entries(slice, &mut |mut entry| {
            let is_in_transcript =
                self.transcript_from.is_some_and(|from| entry.at >= Some(from - Time::SKEW))
                    && !adds_to_transcript(&entry);
            if is_in_transcript || !filter.admits(&entry) {
                return Ok(());
            }
            if is_engine {
                work::prepare_engine_entry(&mut entry, policies.as_ref().map(Policies::base));
            }
            self.summary.event_count += 1;
            sink(entry)
        })?;
        if let Some(first) = damaged.first() {
            let message = match damaged.len() - 1 {
                0 => first.to_string(),
                more => format!("{first}, and {more} more"),
            };
            let hint = "what it says of an effect is left out; `runwatch status RUN` tells how that stands now";
            self.add_problem(source, Error::new(Code::Unreadable, message).hint(hint));
        }
        if undated > 0 {
            let message =
                format!("{} left out for want of a readable time", counted(undated, "event"));
            let hint = "without --since, --until and --at, every event is listed";
            self.add_problem(source, Error::new(Code::Unreadable, message).hint(hint));
        }
        Ok(())
    }

    fn story(&self, tx: &Tx, source: &Source, id: &RunId) -> Result<Story> {
        let now = self.summary.read_status.moment();
        let window = Window { since: None, until: self.query.options.at.as_ref().map(|_| now) };
        let (source, after) = (&source.name, HistoryCursor::default());
        let slice = HistorySlice { source, run: Some(id), after, window, with_workers: false };
        let mut outline =
            OutlineBuilder::new(&self.policy, self.summary.boundary.as_ref(), self.window.since);
        let (mut changes, mut steps) = (Vec::new(), Vec::new());
        engine::read(tx, source, Some(id), None, &mut |entries, record| {
            (changes, steps) = (entries, record.steps);
            Ok(())
        })?;
        changes.retain(|entry| window.holds(entry.at) == Some(true));
        // The outline takes the audit rows first, then the changes of state, and then the events.
        let mut changes = changes.into_iter().map(state_events::as_audit_row);
        tx.entries(slice, &mut |entry| {
            if entry.is_progress() {
                changes.by_ref().for_each(|change| outline.push(change));
            }
            outline.push(entry);
            Ok(())
        })?;
        changes.for_each(|change| outline.push(change));
        let (Outline { entries, counted }, run) = (outline.finish(), self.summary.run.as_ref());
        let leases = story::leases(&entries, run);
        Ok(story::story(StoryInput {
            beats: beats_during(tx, &leases, now)?,
            thinned_before: tx.beats_thinned_before(),
            entries: &entries,
            steps: &steps,
            counted: &counted,
            policy: &self.policy,
            run,
            now,
            leases,
        }))
    }
}

/// Adds a problem unless it is known already. A history is read more than once, and each read may meet it.
fn add_problem_once(read_status: &mut ReadStatus, problem: Problem) {
    if !read_status.problems().contains(&problem) {
        read_status.add_problem(problem);
    }
}

/// Keeps only the newest N entries while `history` reads a timeline, so that its output and memory stay bounded.
pub struct NewestEntries {
    order: SortBy,
    most: usize,
    events: Vec<TimelineEntry>,
}

impl NewestEntries {
    pub fn keep(&mut self, entry: TimelineEntry) -> Result<()> {
        self.events.push(entry);
        if self.events.len() > self.most.saturating_mul(2) {
            self.trim();
        }
        Ok(())
    }

    fn trim(&mut self) {
        self.events.sort_by_key(|entry| entry.rank(self.order));
        self.events.drain(..self.events.len().saturating_sub(self.most));
    }

    pub fn finish(mut self) -> Vec<TimelineEntry> {
        self.trim();
        self.events
    }
}

/// A view of the source that has the run `id`, or no runs if `id` is `None`. Returns `None` if the source knows nothing
/// of the run. A run with no row may still have a history.
fn view_if_known(
    store: &Store,
    id: Option<&RunId>,
    options: &ReadOptions,
) -> Result<Option<SourceView>> {
    let Some(id) = id else { return view::bare(store, options).map(Some) };
    let view = view::one(store, id, options)?;
    let is_known = !view.runs.is_empty()
        || store.read(|tx| Ok(tx.has_run(id)? || !tx.positions(Some(id))?.is_empty()))?;
    Ok(is_known.then_some(view))
}

/// The times of the owners' heartbeats during `leases`; `None` if no owner has any heartbeat on record.
fn beats_during(tx: &Tx, leases: &[LeasePeriod], now: Time) -> Result<Option<Vec<Time>>> {
    let workers: BTreeSet<_> = leases.iter().filter_map(|lease| lease.worker.as_ref()).collect();
    let (mut times, mut has_beats) = (Vec::new(), false);
    for worker in workers {
        let own: Vec<_> =
            leases.iter().filter(|lease| lease.worker.as_ref() == Some(worker)).collect();
        let mut count = 0;
        tx.each_beat(Some(worker), |beat| {
            count += 1;
            if own.iter().any(|lease| (lease.from..=lease.to.unwrap_or(now)).contains(&beat.at)) {
                times.push(beat.at);
            }
        })?;
        // An engine may keep only each worker's newest heartbeat, which says nothing of the earlier ones.
        has_beats |= count > usize::from(tx.capabilities().is_run_by_engine);
    }
    times.sort();
    Ok(has_beats.then_some(times))
}

/// The timeline's lines for display. Similar entries are folded together unless `all` is set.
pub fn lines(answer: &HistoryAnswer, all: bool) -> Vec<TimelineLine<'_>> {
    if all {
        return answer.events.iter().map(TimelineLine::Entry).collect();
    }
    let mut window = answer.summary.window;
    if answer.events.len() < answer.summary.event_count {
        window.since = window.since.max(answer.events.first().and_then(|entry| entry.at));
    }
    let silences = answer.story.as_ref().map_or(&[][..], |story| story.silences_in(window));
    fold::fold(&answer.events, silences, answer.summary.boundary.as_ref(), &answer.policy)
}

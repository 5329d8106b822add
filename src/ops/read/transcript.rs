//! Reads a coding agent's transcripts, for a session that was imported or that `worker hook` records.

use std::io;
use std::ops::ControlFlow;
use std::path::{Path, PathBuf};

use crate::decide::session::look_back::{Extent, LookBack, Start};
use crate::decide::session::transcript::{EventBuilder, with_subagents};
use crate::host::process;
use crate::host::transcripts::rows::{Line, TranscriptFile};
use crate::host::transcripts::{self, tokens};
use crate::model::*;

/// The transcript of one session.
pub struct SessionFiles<'a> {
    pub agent: Agent,
    pub id: &'a str,
    pub path: &'a Path,
    /// See [`FoundSession::subagents`].
    pub subagents: &'a [PathBuf],
}

/// How much of a session's transcripts to read, and as of when.
#[derive(Clone, Copy)]
pub struct TranscriptQuery<'a> {
    pub extent: Extent,
    pub now: Time,
    /// Whether `now` is a past moment, after which rows are left out.
    pub is_past: bool,
    /// Whether to count the tokens in the rows before those that are read.
    pub counts_all_tokens: bool,
    pub policy: &'a Policy,
}

impl<'a> TranscriptQuery<'a> {
    /// A query about the present, which counts only the tokens in the rows that it reads.
    pub fn new(extent: Extent, now: Time, policy: &'a Policy) -> Self {
        Self { extent, now, is_past: false, counts_all_tokens: false, policy }
    }
}

impl<'a> SessionFiles<'a> {
    /// `None` unless the session's transcript is on this host.
    pub fn of(session: &'a Session) -> Option<Self> {
        let host = session.process.as_ref().and_then(|process| process.host.as_deref());
        let path = Path::new(session.transcript.as_ref()?);
        let is_here = host.is_none_or(|host| host == process::host_name())
            && path.extension().is_some_and(|extension| extension == "jsonl")
            && path.exists();
        let subagents = session.imported.as_ref().map_or(&[][..], |it| &it.subagents);
        is_here.then_some(Self { agent: session.agent, id: &session.id, path, subagents })
    }

    /// The events of the main agent and its subagents. What keeps them from being read is in `unreadable`.
    pub fn read(&self, query: TranscriptQuery) -> Transcript {
        let mut main = self.read_main(query);
        let is_all_needed = !main.is_partial || query.counts_all_tokens;
        let first_at = main.events.first().map(|event| event.at).filter(|_| main.is_partial);
        // A file's time may be a little behind the times in its rows.
        let since = first_at.filter(|_| !is_all_needed).map_or(Time::MIN, |at| at - Time::SKEW);
        let files = transcripts::subagents(self.agent, self.id, self.path, self.subagents, since);
        let files = files.unwrap_or_else(|error| {
            main.unreadable.get_or_insert(error.message);
            Vec::new()
        });
        let subagents = files.into_iter().map(|(id, path)| self.read_file(&path, Some(id), query));
        with_subagents(main, subagents.collect())
    }

    /// As [`Self::read`], for the main agent alone.
    pub fn read_main(&self, query: TranscriptQuery) -> Transcript {
        self.read_file(self.path, None, query)
    }

    fn read_file(
        &self,
        path: &Path,
        subagent: Option<String>,
        query: TranscriptQuery,
    ) -> Transcript {
        let (name, mut builder) = (path.display().to_string(), EventBuilder::new(subagent));
        let mut read = || -> io::Result<(Start, u64)> {
            let file = TranscriptFile::open(path)?;
            let start = self.find_start(&file, query)?;
            let is_needed = start.offset > 0 && query.extent == Extent::Verdict;
            if let Some(row) = is_needed.then(|| transcripts::settings(self.agent, path)).flatten()
            {
                builder.push(row, None);
            }
            file.forwards(start.offset..file.length, |line| {
                builder.push(self.row(line), query.is_past.then_some(query.now));
                ControlFlow::Continue(())
            })?;
            let counted = if query.counts_all_tokens { start.offset } else { 0 };
            Ok((start, tokens::before(self.agent, &file, counted)?))
        };
        match read() {
            Ok((start, early_tokens)) => {
                let mut transcript = builder.finish(&name);
                if let Some(first) = transcript.events.first_mut() {
                    first.tokens = first.tokens.saturating_add(early_tokens);
                }
                Transcript {
                    is_partial: start.offset > 0,
                    is_loop_cut: start.is_in_loop,
                    ..transcript
                }
            }
            Err(error) => Transcript {
                unreadable: Some(format!("{name} cannot be read: {error}")),
                ..Transcript::default()
            },
        }
    }

    fn find_start(&self, file: &TranscriptFile, query: TranscriptQuery) -> io::Result<Start> {
        let mut look_back = LookBack::new(query.extent, query.now, query.policy);
        file.backwards(|offset, line| {
            let may_begin_call =
                || line.is_some_and(|line| transcripts::may_begin_call(self.agent, line));
            if (!look_back.needs_only_calls() || may_begin_call())
                && let TranscriptRow::Known(mut items) = self.row(line)
            {
                items.retain(|(at, _)| !query.is_past || *at <= Some(query.now));
                look_back.push(offset, items);
            }
            if look_back.start().is_some() {
                ControlFlow::Break(())
            } else {
                ControlFlow::Continue(())
            }
        })?;
        Ok(look_back.start().unwrap_or_default())
    }

    fn row(&self, line: Line) -> TranscriptRow {
        line.map_or(TranscriptRow::TooLong, |line| transcripts::row(self.agent, line))
    }
}

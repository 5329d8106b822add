//! `--db agents:`: imports coding agents' sessions from their transcripts, as if `worker hook` had recorded them.

use std::path::Path;

use super::database::{Import, Importer};
use crate::decide::session::hook::{self, RunMode};
use crate::decide::session::import::{self, Imported};
use crate::host::transcripts::{self, Search};
use crate::model::*;
use crate::ops::read::transcript::{SessionFiles, TranscriptQuery};
use crate::ops::write::{LockedRun, WriteStop, Writer};

/// A short prefix of an id may fit thousands of sessions, and two show that it is ambiguous.
const MOST_BY_PREFIX: usize = 20;

/// Imports the sessions of Claude Code, Codex CLI and Gemini CLI.
pub struct SessionImporter<'a> {
    /// `None` for the user's own.
    pub home: Option<&'a Path>,
}

impl Importer for SessionImporter<'_> {
    fn fetch(&self, scope: &ImportScope, into: &mut Import) -> Result<()> {
        let resolve = |when: &TypedTime| when.resolve(into.now, Direction::Past).min(into.now);
        let (at, since) = (scope.at.as_ref().map(resolve), scope.since.as_ref().map(resolve));
        let policies = into.policies.clone();
        let (now, policy) = (at.unwrap_or(into.now), policies.base());
        let horizon = import::horizon(now, policy);
        let mut search = Search::since(since.map_or(horizon, |since| since.min(horizon)));
        search.id = scope.run.as_ref().map(RunId::to_string);
        let mut sessions = transcripts::sessions(self.home, &mut search)?;
        into.problems.append(&mut search.problems);
        sessions.truncate(if scope.run.is_some() { MOST_BY_PREFIX } else { usize::MAX });
        sessions.retain(|found| at.is_none() || found.began_at <= at);
        let query = TranscriptQuery {
            extent: import::extent(scope, &policies),
            now,
            is_past: at.is_some(),
            counts_all_tokens: import::needs_all_tokens(scope, &policies),
            policy,
        };
        for mut found in sessions {
            if let Some(at) = at {
                found.process = import::process_at(&found, at);
            }
            let mut transcript = read(&found, query);
            import::mark_resumption(&mut transcript.events, &found.process);
            into.notes.append(&mut transcript.notes);
            let replay = Replay { found: &found, query, import: into };
            if let Err(error) = into.write(|writer| replay.all(writer, transcript)) {
                let message = format!("session {} cannot be followed: {error}", found.id);
                into.problems
                    .push(Error::new(Code::Unreadable, message).hint("look at the session itself"));
            }
        }
        Ok(())
    }
}

fn read(found: &FoundSession, query: TranscriptQuery) -> Transcript {
    let FoundSession { agent, id, transcript, subagents, process, .. } = found;
    match transcript {
        Some(path) => SessionFiles { agent: *agent, id, path, subagents }.read(query),
        None => import::without_transcript(process, query.now),
    }
}

/// Records one session's events, each at its own time.
struct Replay<'a> {
    found: &'a FoundSession,
    query: TranscriptQuery<'a>,
    import: &'a Import,
}

impl Replay<'_> {
    fn all(&self, writer: &Writer, mut transcript: Transcript) -> Result<(), WriteStop> {
        let FoundSession { agent, id, began_at, written_at, process, subagents, .. } = self.found;
        let (now, policy, events) =
            (self.query.now, self.query.policy, std::mem::take(&mut transcript.events));
        let first_at = events.first().map_or((*written_at).min(now), |event| event.at);
        let last_at = events.iter().map(|event| event.at).max().unwrap_or(first_at);
        let worker = hook::worker(*agent, id);

        self.import.set_time(began_at.map_or(first_at, |at| at.min(first_at)));
        let mut run = writer.lock_for_enqueue(&RunId::new(id))?;
        run.enqueue(None, Actor::new(worker.as_str()))?;
        self.import.set_time(first_at);
        run.send(&hook::claim(worker))?;
        if events.is_empty() {
            self.send(&mut run, None, first_at, HookEventKind::Opened, 0)?;
        }
        let mut tokens = 0_u64;
        for event in events {
            tokens = tokens.saturating_add(event.tokens);
            self.send(&mut run, event.subagent, event.at, event.kind, tokens)?;
        }

        let session = run.facts().record.session.clone().unwrap_or_default();
        let imported =
            Imported { session: &session, transcript: &transcript, process, last_at, now, policy };
        let has_all_tokens = !transcript.is_partial || self.query.counts_all_tokens;
        let (findings, next) =
            (imported.imported_session(subagents, has_all_tokens), imported.next_events());
        let session = Box::new(Session { imported: Some(Box::new(findings)), ..*session });
        run.act(run.facts().token(), WorkerAct::UpdateSession { session, current_step: None })?;
        next.into_iter().try_for_each(|(at, kind)| self.send(&mut run, None, at, kind, tokens))
    }

    /// `tokens` is the session's running total.
    fn send(
        &self,
        run: &mut LockedRun,
        subagent: Option<String>,
        at: Time,
        kind: HookEventKind,
        tokens: u64,
    ) -> Result<(), WriteStop> {
        let found = self.found;
        let event = HookEvent {
            subagent,
            folder: found.folder.clone(),
            transcript: found.transcript.as_ref().map(|path| path.display().to_string()),
            process: found.process.identity.clone(),
            tokens: Some(TokenCount { total: tokens, ..TokenCount::default() }),
            ..HookEvent::bare(found.agent, found.id.clone(), kind)
        };
        self.import.set_time(at);
        let token = run.facts().token();
        let acts = hook::acts(&event, run.facts(), RunMode::Own, at, &run.policy());
        acts.into_iter().try_for_each(|act| run.act(token, act).map(drop))
    }
}

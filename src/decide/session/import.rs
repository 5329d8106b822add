//! What a session's process adds to its transcript: whether it has ended, and what it waits for.

use super::look_back::Extent;
use super::turns;
use crate::decide::run::session;
use crate::model::*;

/// Tools that read or write one file. While such a call lasts, it waits for permission.
const QUICK_TOOLS: [&str; 11] = [
    "Edit",
    "MultiEdit",
    "NotebookEdit",
    "Read",
    "Write",
    "apply_patch",
    "view_image",
    "list_directory",
    "read_file",
    "replace",
    "write_file",
];
/// Tools that start a process as soon as they have permission.
const SHELL_TOOLS: [&str; 2] = ["exec_command", "run_shell_command"];
/// How long before the time in its call's row a command may seem to have started.
const START_SLACK: Span = Span::seconds(1);
const QUICK: Span = Span::seconds(30);
/// Codex's tool for commands returns after at most five minutes, and leaves the command in the background.
const YIELDING_TOOL: (&str, Span) = ("exec_command", Span::minutes(6));

/// A session that no process runs is read only if it was written after this time. Until then it may be `dead`.
pub fn horizon(now: Time, policy: &Policy) -> Time {
    now - policy.wait_after
}

/// How much of each transcript a command needs. A budget of steps or tokens is about all of it.
pub fn extent(scope: &ImportScope, policies: &Policies) -> Extent {
    let has_budget = policies.largest(|policy| policy.max_steps.is_some());
    if scope.is_whole || has_budget { Extent::Whole } else { Extent::Verdict }
}

/// Whether the tokens before the part that is read must be counted too.
pub fn needs_all_tokens(scope: &ImportScope, policies: &Policies) -> bool {
    scope.run.is_some() || policies.largest(|policy| policy.max_tokens.is_some())
}

/// What can be said of a session's process at the past moment `at`. It was running if it wrote afterwards.
pub fn process_at(found: &FoundSession, at: Time) -> AgentProcess {
    let presence = if found.written_at > at {
        Presence::Running
    } else {
        found.process.presence.max(Presence::Unknown)
    };
    let has_lasted = |(_, since): &(AgentStatus, Time)| *since <= at;
    AgentProcess {
        presence,
        identity: None,
        started_at: found.process.started_at.filter(|started_at| *started_at <= at),
        status: found.process.status.filter(has_lasted),
        children: ChildProcesses::Unknown,
    }
}

/// The transcript of a session that has no file. That is normal until its first prompt.
pub fn without_transcript(process: &AgentProcess, now: Time) -> Transcript {
    let is_busy =
        matches!(process.status, Some((AgentStatus::Busy, since)) if now.since(since) > QUICK);
    let unreadable = is_busy.then(|| "its agent is at work, and keeps no transcript".to_owned());
    Transcript { unreadable, ..Transcript::default() }
}

/// Marks where the present process resumed the session, if it has written since. What the last process left in
/// flight is over, and the time between the two was no work.
pub fn mark_resumption(events: &mut Vec<TranscriptEvent>, process: &AgentProcess) {
    let Some(started_at) = process.started_at else { return };
    let first_own = events.iter().position(|event| event.at >= started_at);
    if let Some(index) = first_own.filter(|index| *index > 0) {
        let (at, kind) = (events[index - 1].at, HookEventKind::Opened);
        events.insert(index, TranscriptEvent { at, subagent: None, kind, text: None, tokens: 0 });
    }
}

/// A session as its transcript leaves it, with its process.
pub struct Imported<'a> {
    pub session: &'a Session,
    pub transcript: &'a Transcript,
    pub process: &'a AgentProcess,
    /// The time of the transcript's last event.
    pub last_at: Time,
    pub now: Time,
    pub policy: &'a Policy,
}

impl Imported<'_> {
    /// The events that `worker hook` would have been sent after the transcript's last one, and their times.
    pub fn next_events(&self) -> Vec<(Time, HookEventKind)> {
        if self.has_ended() {
            return vec![(self.last_at, HookEventKind::Closed { reason: None, goes_on: false })];
        }
        if self.transcript.unreadable.is_some() || self.process.presence == Presence::Gone {
            return Vec::new();
        }
        let events = match self.permitted_at() {
            Some(at) => {
                vec![(self.last_at, HookEventKind::Asked), (at, HookEventKind::PermissionGiven)]
            }
            None => Vec::from_iter(self.by_process().or_else(|| self.question_by_duration())),
        };
        let latest = self.now.max(self.last_at);
        events.into_iter().map(|(at, kind)| (at.clamp(self.last_at, latest), kind)).collect()
    }

    /// When a call began to run, if that was long after it was made. The time before was a wait for a person.
    fn permitted_at(&self) -> Option<Time> {
        let at = match self.process.status {
            Some((AgentStatus::Busy, since)) if !self.session.calls.is_empty() => since,
            None if !self.transcript.never_asks => self.command_started_at()?,
            _ => return None,
        };
        (at.since(self.last_at) > QUICK).then_some(at)
    }

    fn has_ended(&self) -> bool {
        let is_idle = session::is_between_turns(self.session);
        let is_old = self.last_at < horizon(self.now, self.policy);
        match self.process.presence {
            Presence::Running => false,
            Presence::Unknown => is_old,
            Presence::Unlikely => is_old || (is_idle && self.transcript.unreadable.is_none()),
            Presence::Gone => is_old || is_idle,
        }
    }

    fn by_process(&self) -> Option<(Time, HookEventKind)> {
        let is_in_turn = self.session.turn == Turn::Running;
        match self.process.status {
            // Its turn has begun with a row that was not understood, or not written.
            Some((AgentStatus::Busy, since))
                if (since > self.last_at
                    || self.now.since(self.last_at) > self.policy.stall_after)
                    && turns::wait(self.session, false) == Some(Wait::Prompt) =>
            {
                Some((since, HookEventKind::Prompted { by_person: true, prompt: String::new() }))
            }
            Some((AgentStatus::Busy, _)) => None,
            _ if self.process.started_at > Some(self.last_at) => {
                Some((self.last_at, HookEventKind::Opened))
            }
            Some((AgentStatus::Asking, since)) if is_in_turn || !self.session.calls.is_empty() => {
                let calls = &self.session.calls;
                let asking = calls.iter().find(|call| is_quick(call)).or(calls.last());
                Some((since, HookEventKind::StillAsking(asking.and_then(|call| call.id.clone()))))
            }
            // Esc leaves no row if it comes before the model's first word, and nor does a subagent that is stopped.
            Some((AgentStatus::Idle, since))
                if (is_in_turn || matches!(self.session.turn, Turn::Awaiting { .. }))
                    && since > self.last_at =>
            {
                Some((since, HookEventKind::Idle))
            }
            _ => None,
        }
    }

    /// A call that has lasted longer than it can take is waiting for a person.
    fn question_by_duration(&self) -> Option<(Time, HookEventKind)> {
        let call = self.session.current_call().filter(|_| self.may_hide_question())?;
        let lacks_command = is_shell(call) && self.process.children == ChildProcesses::None;
        let (lasted, (yielding, longest)) = (self.now.since(self.last_at), YIELDING_TOOL);
        let kind = if (is_quick(call) || lacks_command) && lasted > QUICK {
            HookEventKind::StillAsking(call.id.clone())
        } else if call.tool.as_str() == yielding && lasted > longest {
            HookEventKind::Asked
        } else {
            return None;
        };
        Some((self.last_at, kind))
    }

    /// When the command of a call in flight started, if one is seen to run.
    fn command_started_at(&self) -> Option<Time> {
        let ChildProcesses::NewestStartedAt(at) = self.process.children else { return None };
        let has_started_it = |call: &Call| is_shell(call) && at + START_SLACK >= call.began_at;
        self.session.calls.iter().any(has_started_it).then_some(at)
    }

    fn may_hide_question(&self) -> bool {
        self.process.status.is_none()
            && !self.transcript.never_asks
            && self.command_started_at().is_none()
    }

    /// What the session's events could not say.
    pub fn imported_session(
        &self,
        subagents: &[std::path::PathBuf],
        has_all_tokens: bool,
    ) -> ImportedSession {
        ImportedSession {
            unreadable: self.transcript.unreadable.clone(),
            is_process_gone: self.process.presence == Presence::Gone,
            may_hide_question: self.may_hide_question(),
            lacks_early_tokens: !has_all_tokens,
            is_loop_cut: self.transcript.is_loop_cut,
            subagents: subagents.to_vec(),
        }
    }
}

fn is_shell(call: &Call) -> bool {
    SHELL_TOOLS.contains(&call.tool.as_str())
}

fn is_quick(call: &Call) -> bool {
    QUICK_TOOLS.contains(&call.tool.as_str())
}

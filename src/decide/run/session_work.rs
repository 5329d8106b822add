//! What a coding agent's session is doing according to its transcript, and how a person gets to it.

use super::session;
use crate::decide::history::transcript::recorded;
use crate::model::*;

/// How many calls of a loop are shown.
const LOOP_CALLS: usize = 4;

/// Puts in `work` the prompt, calls and error that the session's last `events` show, in place of the hook's digests.
pub fn add(work: &mut WorkReport, facts: &Facts, session: &Session, events: &[TranscriptEvent]) {
    use HookEventKind::{CallBegan, CallEnded, Prompted, RequestRetried, TurnFailed};
    let newest_first = || events.iter().rev();
    work.is_from_transcript = true;
    let prompt = newest_first().find_map(|event| match (&event.kind, event.text.as_deref()?) {
        // What an agent tells itself is in tags.
        (Prompted { by_person, .. }, text)
            if event.subagent.is_none() && (*by_person || !text.starts_with('<')) =>
        {
            Some(text)
        }
        _ => None,
    });
    work.input = work.input.take().or(prompt.map(|text| readable(&json_quoted(text))));

    let calls = &session.calls;
    let shown = calls.iter().find(|call| call.asks.is_some()).or(calls.last());
    let began = newest_first().find_map(|event| match (&event.kind, shown?) {
        // Gemini CLI tells a hook no id.
        (CallBegan { call, .. }, Call { id, tool, .. })
            if call.tool == *tool && (id.is_none() || call.id == *id) =>
        {
            Some(recorded(call, None))
        }
        _ => None,
    });
    // The hook's current step may be a turn, which is no call.
    work.call = began.or_else(|| {
        Some(RecordedCall { name: Some(shown?.tool.to_string()), ..RecordedCall::default() })
    });

    let ended = newest_first().filter_map(|event| match &event.kind {
        CallEnded { call, has_failed } => Some((call, *has_failed)),
        _ => None,
    });
    let cycle = facts.log.repeats.as_ref().map_or(1, |repeats| repeats.cycle.len());
    let mut different: Vec<(&CallReport, bool)> = Vec::new();
    for (call, has_failed) in ended.take(cycle.clamp(1, LOOP_CALLS)) {
        if different.iter().all(|(other, _)| other.content != call.content) {
            different.push((call, has_failed));
        }
    }
    let mut shown =
        different.into_iter().map(|(call, has_failed)| recorded(call, Some(has_failed)));
    (work.last_call, work.earlier_calls) = (shown.next(), shown.collect());

    // Codex waits for a long command by calls that do not name it.
    let is_poll = |call: &RecordedCall| call.name.as_deref() == Some("write_stdin");
    if work.call.as_ref().or(work.last_call.as_ref()).is_some_and(is_poll) {
        let command = newest_first().find_map(|event| match &event.kind {
            CallBegan { call, .. } if call.tool.as_str() == "exec_command" => {
                Some(recorded(call, None))
            }
            _ => None,
        });
        work.earlier_calls = Vec::from_iter(command);
    }

    let has_failed = session::failure(facts).is_some() || facts.state() == Some(State::Failed);
    let last = newest_first().find(|event| event.subagent.is_none());
    work.agent_error = last.and_then(|event| match event.kind {
        TurnFailed { .. } if has_failed => {
            event.text.as_deref().map(|text| excerpt(text, NAME_BYTES))
        }
        RequestRetried => Some(format!(
            "it is retrying a request to its model{}",
            prefixed(": ", event.text.as_ref())
        )),
        _ => None,
    });
}

/// The command that brings a person to the session: to its tmux pane, or else to a new process if none is known to run it.
pub fn command_to_reach(session: &SessionReport, tmux: Option<&TmuxPane>) -> Option<CommandLine> {
    if let Some(TmuxPane { pane, socket, is_own_server }) = tmux {
        let server = prefixed(" -S ", socket.as_deref().map(shell_word));
        let verb = if *is_own_server { "switch-client" } else { "attach" };
        return Some(CommandLine::foreign(format!("tmux{server} {verb}")).option("-t", pane));
    }
    // Codex's sessions may run in a server with no terminal, which `codex resume` connects to.
    let is_served = session.agent == Agent::Codex && session.terminal.is_none();
    if !is_served && session.process.as_ref().is_some_and(|process| process.status.is_present()) {
        return None;
    }
    let enter =
        session.folder.as_ref().map(|folder| format!("cd {} &&", shell_word(folder.as_str())));
    let resume = match session.agent {
        Agent::Codex => "codex resume".to_owned(),
        agent => format!("{} --resume", agent.program()),
    };
    let command = enter.map_or(CommandLine::foreign(resume.clone()), |enter| {
        CommandLine::foreign(enter).flag(&resume)
    });
    Some(command.argument(&session.id))
}

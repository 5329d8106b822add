//! A session's turns and calls, as a state machine: a session and an event give the next session.

use crate::decide::run::fingerprint::{of_call, of_turn, short};
use crate::decide::run::session;
use crate::model::*;

/// Bounds the record of an agent that never reports the end of its calls.
const MOST_CALLS: usize = 64;

/// A coding agent's finished tool call or failed turn, which `worker hook` records in the run's progress log.
#[derive(Debug, PartialEq)]
pub enum Completion {
    Confirmed { tool: Tool, call: Option<String>, fingerprint: String },
    Failed { tool: Tool, fingerprint: String },
    FailedTurn(TurnFailure),
}

/// Applies one hook event to a session, and collects the calls and turns that the event finishes.
struct EventHandler<'a> {
    session: Session,
    completed: Vec<Completion>,
    subagent: &'a Option<String>,
    now: Time,
    policy: &'a Policy,
}

pub fn next(
    session: Session,
    event: &HookEvent,
    now: Time,
    policy: &Policy,
) -> (Session, Vec<Completion>) {
    let was_at_prompt = wait(&session, false) == Some(Wait::Prompt);
    let mut handler =
        EventHandler { session, completed: Vec::new(), subagent: &event.subagent, now, policy };
    // An unrecorded call may still be in flight.
    handler.session.has_called |= event.missed.has_called;
    handler.session.has_called_in_turn |= event.missed.has_called;
    handler.session.has_lost_call |= event.missed.has_called;
    handler.handle_event(&event.kind);
    let EventHandler { mut session, completed, .. } = handler;
    // The agent may change its directory. The session keeps the one that it began in.
    session.folder = session.folder.or(event.folder.clone());
    session.transcript = event.transcript.clone().or(session.transcript);
    session.process = event.process.clone().or(session.process);
    if let Some(tokens) = &event.tokens {
        // Hooks run in parallel, so an older count may arrive after a newer one.
        if (tokens.total, tokens.offset) >= (session.tokens.total, session.tokens.offset) {
            session.tokens = tokens.clone();
        }
    }
    session.calls.drain(..session.calls.len().saturating_sub(MOST_CALLS));
    if was_at_prompt && wait(&session, false) != Some(Wait::Prompt) {
        session.left_prompt_at = Some(now);
    }
    // A result that trails a failed turn does not show that the model answers again.
    let has_progress = completed.iter().any(|it| matches!(it, Completion::Confirmed { .. }));
    if has_progress && session.turn != Turn::Failed {
        (session.failure, session.resumed_at) = (None, None);
    }
    (session, completed)
}

impl EventHandler<'_> {
    fn handle_event(&mut self, kind: &HookEventKind) {
        use HookEventKind::*;
        match kind {
            CallBegan { call, timeout, is_question } => self.begin(call, *timeout, *is_question),
            PermissionAsked(call) => self.ask(call),
            CallEnded { call, has_failed } => self.end(call, *has_failed),
            BatchEnded(calls) => self.end_batch(calls),
            SubagentEnded if self.subagent.is_some() => self.end_calls(),
            Asked => match self.session.calls.as_mut_slice() {
                [] => self.session.turn = Turn::Asking,
                calls if calls.iter().any(|call| call.asks.is_some()) => {}
                [.., newest] => newest.asks = Some(QuestionKind::Permission),
            },
            StillAsking(id) => match self.session.calls.as_mut_slice() {
                [] => self.session.turn = Turn::Asking,
                calls if calls.iter().any(|call| call.asks.is_some()) => {}
                calls => {
                    let asking = calls.iter_mut().filter(|call| call.id == *id);
                    asking.for_each(|call| call.asks = Some(QuestionKind::WithheldPermission));
                }
            },
            PermissionGiven => {
                for call in &mut self.session.calls {
                    call.asks.take_if(|asks| *asks == QuestionKind::Permission);
                }
            }
            Closed { .. } => self.session.is_closed = true,
            // A subagent's own turns are not the session's.
            _ if self.subagent.is_some() => {}
            SubagentEnded | Compacted | RequestRetried => {}
            Opened => {
                self.session.has_lost_call = session::is_in_call(&self.session);
                self.session.calls.clear();
                (self.session.turn, self.session.is_closed) = (Turn::Unbegun, false);
            }
            Prompted { prompt, .. } => {
                self.fail_calls(|call| call.asks.is_some());
                self.session.prompt = short(prompt);
                self.mark_running();
            }
            // The idle notification also comes while a question is open, and must not end that
            // wait.
            Idle if self.session.calls.iter().any(|call| call.asks.is_some()) => {}
            Idle => match self.session.turn {
                // Only an interrupt ends a turn with no event.
                Turn::Running | Turn::Asking => self.handle_event(&Interrupted),
                Turn::Awaiting { .. } => self.session.turn = Turn::Ended { was_forced: false },
                _ => {}
            },
            TurnEnded { answer, was_forced, awaits } => self.end_turn(answer, *was_forced, *awaits),
            TurnFailed { cause } => {
                self.end_calls();
                (self.session.turn, self.session.failure) = (Turn::Failed, Some(cause.clone()));
                self.completed.push(Completion::FailedTurn(cause.clone()));
            }
            Interrupted => self.session.turn = Turn::Interrupted,
        }
    }

    /// Marks the main agent's turn as running. Interrupted calls are dropped, since they mattered
    /// only if the session ended there.
    fn mark_running(&mut self) {
        if self.subagent.is_none() {
            if self.session.turn == Turn::Interrupted {
                self.session.calls.clear();
            }
            if self.session.turn == Turn::Failed {
                self.note_resumption();
            }
            (self.session.turn, self.session.is_closed) = (Turn::Running, false);
        }
    }

    /// Restarts the progress clock of a session that tries again after a failed turn. With no reset time only the first
    /// try does, or a session that is prompted into the same failure all day would look healthy.
    fn note_resumption(&mut self) {
        self.session.resumed_at = match self.session.failure {
            Some(TurnFailure::UsageLimit { resets_at: None } | TurnFailure::Other(_)) => {
                self.session.resumed_at.or(Some(self.now))
            }
            Some(TurnFailure::UsageLimit { .. } | TurnFailure::LoginExpired) => Some(self.now),
            None => self.session.resumed_at,
        };
    }

    fn input(&self, call: &CallReport) -> String {
        let content = match &call.content {
            CallContent::Held { input, .. } => {
                CallContent::Held { input: input.clone(), output: String::new() }
            }
            whole => whole.clone(),
        };
        short(&of_call(call.tool.as_str(), &content, self.now, self.policy))
    }

    /// Finds a call in flight by its id, else by its input, else by its tool alone, since a hook or
    /// a person may have changed the input.
    fn find(&self, report: &CallReport, fits: impl Fn(&Call) -> bool) -> Option<usize> {
        let (calls, input) = (&self.session.calls, self.input(report));
        let may_be = |call: &Call| {
            (&call.subagent, &call.tool) == (self.subagent, &report.tool)
                && (call.id.is_none() || report.id.is_none())
                && fits(call)
        };
        let by_id = calls.iter().position(|call| call.id.is_some() && call.id == report.id);
        by_id
            .or_else(|| calls.iter().position(|call| may_be(call) && call.input == input))
            .or_else(|| calls.iter().rposition(may_be))
    }

    fn begin(&mut self, report: &CallReport, timeout: Option<Span>, is_question: bool) {
        self.mark_running();
        let input = self.input(report);
        // No event reports a denied permission, but the same call again implies one.
        self.fail_calls(|call| call.asks.is_some() && call.input == input);
        self.session.calls.retain(|call| call.id.is_none() || call.id != report.id);
        self.note_call(report);
        self.session.calls.push(Call {
            tool: report.tool.clone(),
            id: report.id.clone(),
            subagent: self.subagent.clone(),
            input,
            began_at: self.now,
            deadline: timeout.map(|timeout| self.now + timeout),
            asks: is_question.then_some(QuestionKind::Answer),
        });
    }

    fn ask(&mut self, report: &CallReport) {
        // A call that asks for an answer also sends a permission request.
        let is_unasked = |call: &Call| call.asks != Some(QuestionKind::Permission);
        if self.find(report, is_unasked).is_none() {
            self.begin(report, None, false);
        }
        let Some(index) = self.find(report, is_unasked) else { return };
        let mut call = self.session.calls.remove(index);
        // An agent asks one question at a time, so an earlier one with no result was refused.
        let count = self.session.calls.len();
        self.fail_calls(|other| other.asks == Some(QuestionKind::Permission));
        call.asks = call.asks.or(Some(QuestionKind::Permission));
        let index = index.saturating_sub(count - self.session.calls.len());
        self.session.calls.insert(index, call);
    }

    fn end(&mut self, report: &CallReport, has_failed: bool) {
        if let Some(index) = self.find(report, |_| true) {
            self.session.calls.remove(index);
        }
        // A result may trail the end of its turn.
        if matches!(self.session.turn, Turn::Unbegun | Turn::Asking) {
            self.mark_running();
        }
        self.note_call(report);
        let tool = report.tool.clone();
        let fingerprint = of_call(tool.as_str(), &report.content, self.now, self.policy);
        self.completed.push(if has_failed {
            Completion::Failed { tool, fingerprint }
        } else {
            Completion::Confirmed { tool, call: report.id.clone(), fingerprint }
        });
    }

    fn note_call(&mut self, report: &CallReport) {
        (self.session.has_called, self.session.has_called_in_turn) = (true, true);
        if self.subagent.is_none() && report.id.is_some() {
            self.session.last_call.clone_from(&report.id);
        }
    }

    fn end_batch(&mut self, reports: &[CallReport]) {
        self.fail_calls(|call| {
            reports.iter().any(|report| report.id == call.id) || call.asks.is_some()
        });
        // A call that the agent finds invalid has no event of its own.
        if self.subagent.is_none()
            && reports.iter().all(|report| report.id != self.session.last_call)
        {
            for report in reports.iter().take(MOST_CALLS) {
                let (tool, fingerprint) = (report.tool.clone(), self.input(report));
                self.completed.push(Completion::Failed { tool, fingerprint });
            }
        }
    }

    /// Counts the matching calls of the event's own agent as failed.
    fn fail_calls(&mut self, was_refused: impl Fn(&Call) -> bool) {
        let fits = |call: &mut Call| call.subagent == *self.subagent && was_refused(call);
        for call in self.session.calls.extract_if(.., fits) {
            self.completed.push(Completion::Failed { tool: call.tool, fingerprint: call.input });
        }
    }

    fn end_calls(&mut self) {
        self.fail_calls(|call| call.asks.is_some());
        self.session.calls.retain(|call| call.subagent != *self.subagent);
    }

    fn end_turn(&mut self, answer: &str, was_forced: bool, awaits: Option<Background>) {
        self.session.has_lost_call = false;
        self.end_calls();
        self.session.turn = match awaits {
            Some(Background::Commands) => {
                Turn::Awaiting { until: Some(self.now + self.policy.max_deadline) }
            }
            Some(Background::Subagents) => Turn::Awaiting { until: None },
            None => {
                self.session.calls.clear();
                Turn::Ended { was_forced }
            }
        };
        let has_called = std::mem::take(&mut self.session.has_called_in_turn);
        let fingerprint = of_turn(&self.session.prompt, answer, was_forced && !has_called);
        let tool = Tool::new("turn");
        self.completed.push(Completion::Confirmed { tool, call: None, fingerprint });
    }
}

/// What the session needs from a person, if anything. `is_wrapped` says that a wrapper started the
/// agent, which then has its first prompt already.
pub fn wait(session: &Session, is_wrapped: bool) -> Option<Wait> {
    let question =
        session.calls.iter().find_map(|call| Some(Wait::Question(call.tool.clone(), call.asks?)));
    match session.turn {
        _ if session.is_closed => None,
        Turn::Interrupted => Some(Wait::Prompt),
        _ if question.is_some() => question,
        Turn::Asking => Some(Wait::Question(Tool::new("a dialog"), QuestionKind::Answer)),
        Turn::Unbegun if is_wrapped => None,
        Turn::Unbegun | Turn::Ended { .. } => session.calls.is_empty().then_some(Wait::Prompt),
        Turn::Running | Turn::Awaiting { .. } | Turn::Failed => None,
    }
}

/// The oldest call in flight, with the deadline that runs longest.
pub fn current_step(session: &Session) -> Option<CurrentStep> {
    let oldest = session.calls.first().map(|call| call.tool.clone());
    let deadline = session.calls.iter().filter_map(|call| call.deadline).max();
    match session.turn {
        Turn::Awaiting { until } => Some(CurrentStep {
            tool: oldest.unwrap_or(Tool::new("background work")),
            deadline: deadline.max(until),
        }),
        _ => oldest.map(|tool| CurrentStep { tool, deadline }),
    }
}

/// The state that the run ends in if the session closes, and why. `None` if its last turn ended
/// well.
pub fn halt(session: &Session) -> Option<(Halt, String)> {
    let tools: Vec<_> = session.calls.iter().map(|call| call.tool.as_str()).collect();
    let in_flight =
        if tools.is_empty() { String::new() } else { format!("; in flight: {}", tools.join(", ")) };
    let (halt, why) = match (session.turn, &session.failure) {
        (Turn::Ended { .. } | Turn::Awaiting { until: Some(_) }, _) if tools.is_empty() => {
            return None;
        }
        (Turn::Unbegun, None) => {
            (Halt::Cancelled, "the session ended before its first prompt".to_owned())
        }
        (Turn::Interrupted, _) => (Halt::Cancelled, "the session was interrupted".to_owned()),
        (_, Some(cause)) => (Halt::Failed, format!("turn failed: {cause}")),
        (_, None) => (Halt::Failed, "the session ended in mid-turn".to_owned()),
    };
    Some((halt, why + &in_flight))
}

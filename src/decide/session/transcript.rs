//! Turns the rows of one transcript into the events that `worker hook` would have been sent.

use std::collections::{HashMap, HashSet};

use crate::model::*;

/// One row that is half written is normal, and so is another that a crash left. This many in a row are not.
const FOREIGN_ROWS: usize = 3;
/// A session that has had no turn has fewer rows of bookkeeping than this.
const UNKNOWN_ROWS: usize = 16;
/// Compaction writes its rows at once. A real prompt is older, since the model has written a summary in between.
const REPEATED_WITHIN: Span = Span::millis(250);

/// Takes a transcript's rows, oldest first, and builds its events. It may begin at any row.
#[derive(Default)]
pub struct EventBuilder {
    subagent: Option<String>,
    events: Vec<TranscriptEvent>,
    /// The calls in flight, by id.
    calls: HashMap<String, CallReport>,
    /// The ids of all calls so far. Gemini CLI writes a call again whenever its message changes.
    call_ids: HashSet<String>,
    /// The input of the last call, if it returned nothing while its command went on.
    last_poll: Option<CallContent>,
    /// The id of the model's newest response.
    response: String,
    /// The tokens that have been counted for each response.
    counted: HashMap<String, u64>,
    /// The tokens that are in no event yet.
    tokens: u64,
    /// The response in which the last turn ended, unless another turn has begun.
    ended_in: Option<String>,
    is_in_turn: bool,
    is_forced: bool,
    resets_at: Option<Time>,
    never_asks: bool,
    rows: RowTally,
}

/// How much of a transcript was not understood.
#[derive(Default)]
struct RowTally {
    known: usize,
    unknown: usize,
    too_long: usize,
    /// The counts below are of the rows after the newest event.
    last_foreign: usize,
    last_malformed: usize,
    last_too_long: usize,
}

impl EventBuilder {
    /// `subagent` is `None` for the main agent's transcript.
    pub fn new(subagent: Option<String>) -> Self {
        Self { subagent, ..Self::default() }
    }

    /// Takes the next row. What happened after `until` is left out.
    pub fn push(&mut self, row: TranscriptRow, until: Option<Time>) {
        let rows = &mut self.rows;
        match row {
            TranscriptRow::Known(items) => {
                rows.known += 1;
                for (at, item) in items {
                    let at = at.or(self.events.last().map(|last| last.at));
                    if let Some(at) = at.filter(|at| until.is_none_or(|until| *at <= until)) {
                        self.add(at, item);
                    }
                }
            }
            TranscriptRow::UnknownStep if !self.is_in_turn => rows.last_malformed += 1,
            TranscriptRow::UnknownType | TranscriptRow::UnknownStep => rows.unknown += 1,
            TranscriptRow::Foreign => rows.last_foreign += 1,
            TranscriptRow::Malformed => rows.last_malformed += 1,
            TranscriptRow::TooLong => {
                rows.too_long += 1;
                rows.last_too_long += 1;
            }
        }
    }

    fn add(&mut self, at: Time, item: TranscriptItem) {
        match item {
            TranscriptItem::TurnStart => {
                // The last turn has no end, so its process was lost and the session has been resumed.
                if let Some(last) = self.events.last().filter(|_| self.is_in_turn) {
                    self.emit(last.at, HookEventKind::Opened, None);
                }
                self.prompt(at, String::new(), Sender::Person);
            }
            TranscriptItem::Prompt { text, sender } => self.prompt(at, text, sender),
            TranscriptItem::Call { id, tool, input } => self.begin_call(at, id, &tool, input),
            TranscriptItem::Result { id, output, outcome } => {
                self.end_call(at, &id, output, outcome)
            }
            TranscriptItem::Answer(_) if self.has_response_ended_turn() => {}
            TranscriptItem::Answer(text) => self.end_turn(at, Some(text), None),
            TranscriptItem::RepeatedResponse => self.retract(|last| {
                matches!(last.kind, HookEventKind::Prompted { .. })
                    && at.since(last.at) < REPEATED_WITHIN
            }),
            TranscriptItem::TurnEnd(background) if self.ended_in.is_none() => {
                self.end_turn(at, None, background)
            }
            TranscriptItem::TurnEnd(background) => {
                if let Some(HookEventKind::TurnEnded { awaits, .. }) =
                    self.events.last_mut().map(|it| &mut it.kind)
                {
                    *awaits = background;
                }
            }
            TranscriptItem::Response { id, tokens } => {
                let counted = self.counted.entry(id.clone()).or_default();
                self.tokens = self.tokens.saturating_add(tokens.saturating_sub(*counted));
                (*counted, self.response) = (tokens.max(*counted), id);
            }
            TranscriptItem::LimitResets(at) => self.resets_at = at,
            TranscriptItem::MayAsk(may_ask) => self.never_asks = !may_ask,
            TranscriptItem::Event(mut kind, text) => {
                if let HookEventKind::TurnFailed { cause: TurnFailure::UsageLimit { resets_at } } =
                    &mut kind
                {
                    *resets_at = resets_at.or(self.resets_at);
                }
                self.emit(at, kind, text);
            }
        }
    }

    fn emit(&mut self, at: Time, kind: HookEventKind, text: Option<String>) {
        use HookEventKind::{
            CallBegan, Interrupted, Prompted, SubagentEnded, TurnEnded, TurnFailed,
        };
        let ends_turn = matches!(kind, TurnEnded { .. } | TurnFailed { .. } | Interrupted);
        if ends_turn || matches!(kind, Prompted { .. } | CallBegan { .. }) {
            self.ended_in = ends_turn.then(|| self.response.clone());
            self.is_in_turn = !ends_turn;
        }
        let kind = if ends_turn && self.subagent.is_some() { SubagentEnded } else { kind };
        let (subagent, tokens) = (self.subagent.clone(), std::mem::take(&mut self.tokens));
        self.events.push(TranscriptEvent { at, subagent, kind, text, tokens });
        self.rows = RowTally { last_foreign: 0, last_malformed: 0, last_too_long: 0, ..self.rows };
    }

    /// Takes back the newest event if it `fits`, since a later row has shown it to be wrong.
    fn retract(&mut self, fits: impl Fn(&TranscriptEvent) -> bool) {
        if let Some(event) = self.events.pop_if(|event| fits(event)) {
            self.tokens = self.tokens.saturating_add(event.tokens);
        }
    }

    fn has_response_ended_turn(&self) -> bool {
        self.ended_in.as_ref() == Some(&self.response)
    }

    fn prompt(&mut self, at: Time, text: String, sender: Sender) {
        self.retract(|last| {
            matches!(last.kind, HookEventKind::Prompted { .. }) && last.text.is_none()
        });
        self.is_forced = sender == Sender::Hook;
        let kind =
            HookEventKind::Prompted { by_person: sender == Sender::Person, prompt: digest(&text) };
        self.emit(at, kind, Some(text).filter(|text| !text.is_empty()));
    }

    fn begin_call(&mut self, at: Time, id: String, tool: &str, input: String) {
        if !self.call_ids.insert(id.clone()) {
            return;
        }
        if self.has_response_ended_turn() {
            self.retract(|last| {
                matches!(last.kind, HookEventKind::TurnEnded { .. } | HookEventKind::SubagentEnded)
            });
        }
        let call = CallReport::new(
            Some(tool),
            Some(&id),
            CallContent::Held { input, output: String::new() },
        );
        self.calls.insert(id, call.clone());
        self.emit(at, HookEventKind::call_began(call), None);
    }

    fn end_call(&mut self, at: Time, id: &str, result: String, outcome: CallOutcome) {
        let Some(mut call) = self.calls.remove(id) else { return };
        // To ask again and again whether a silent command has ended is neither progress nor a loop.
        let poll = (outcome == CallOutcome::StillRunning).then(|| call.content.clone());
        let is_own_start = |last: &TranscriptEvent| matches!(&last.kind, HookEventKind::CallBegan { call: began, .. } if *began == call);
        if poll.is_some() && poll == self.last_poll && self.events.last().is_some_and(is_own_start)
        {
            return self.retract(is_own_start);
        }
        self.last_poll = poll;
        if let CallContent::Held { output, .. } = &mut call.content {
            *output = result;
        }
        self.emit(
            at,
            HookEventKind::CallEnded { call, has_failed: outcome == CallOutcome::Failed },
            None,
        );
    }

    fn end_turn(&mut self, at: Time, text: Option<String>, awaits: Option<Background>) {
        let answer = digest(text.as_deref().unwrap_or_default());
        self.emit(
            at,
            HookEventKind::TurnEnded { answer, was_forced: self.is_forced, awaits },
            text,
        );
    }

    /// The transcript of the rows so far. `name` is what a person knows the file by.
    pub fn finish(mut self, name: &str) -> Transcript {
        if let Some(last) = self.events.last_mut() {
            last.tokens = last.tokens.saturating_add(self.tokens);
        }
        let rows = &self.rows;
        let too_long = format!("{name} has a line of over {} MiB", TRANSCRIPT_ROW_BYTES >> 20);
        let has_had_turn = self.events.iter().any(|event| event.kind != HookEventKind::Opened);
        let is_new_subagent = self.subagent.is_some() && rows.unknown == 0;
        let is_all_unknown = !has_had_turn
            && ((rows.known == 0 && !is_new_subagent) || rows.unknown >= UNKNOWN_ROWS);
        let is_end_unknown = rows.last_malformed > 0 || rows.last_foreign >= FOREIGN_ROWS;
        let unreadable = if rows.last_too_long > 0 {
            Some(too_long.clone())
        } else if is_all_unknown {
            Some(format!("{name} has no row of a conversation in a form that is known"))
        } else {
            is_end_unknown
                .then(|| format!("the last rows of {name} are not in a form that is known"))
        };
        let note = (rows.too_long > rows.last_too_long)
            .then(|| format!("{too_long}, which was passed over"));
        Transcript {
            events: self.events,
            never_asks: self.never_asks,
            unreadable,
            notes: Vec::from_iter(note),
            ..Transcript::default()
        }
    }
}

/// Adds the transcripts of a session's subagents to its own. The events of each keep their order.
pub fn with_subagents(mut main: Transcript, subagents: Vec<Transcript>) -> Transcript {
    let mut timed = Vec::new();
    let mut add = |events: Vec<TranscriptEvent>| {
        let mut latest = Time::MIN;
        timed.extend(events.into_iter().map(|event| {
            latest = latest.max(event.at);
            (latest, event)
        }));
    };
    // The end of the turn in which an earlier subagent worked was not read, so its last call would seem to go on.
    let first_at = main.events.first().map(|first| first.at).filter(|_| main.is_partial);
    let (earlier, subagents): (Vec<_>, Vec<_>) = subagents
        .into_iter()
        .partition(|it| it.events.last().is_some_and(|last| Some(last.at) < first_at));
    if let Some(first) = main.events.first_mut() {
        let events = earlier.iter().flat_map(|subagent| &subagent.events);
        first.tokens =
            events.fold(first.tokens, |tokens, event| tokens.saturating_add(event.tokens));
    }
    add(std::mem::take(&mut main.events));
    for subagent in subagents {
        add(subagent.events);
        main.is_partial |= subagent.is_partial;
        main.is_loop_cut |= subagent.is_loop_cut;
        main.unreadable = main.unreadable.or(subagent.unreadable);
        main.notes.extend(subagent.notes);
    }
    timed.sort_by_key(|(at, _)| *at);
    Transcript { events: timed.into_iter().map(|(_, event)| event).collect(), ..main }
}

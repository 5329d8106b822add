//! Decides how far back a transcript must be read, so that a long session costs no more than a short one.
//!
//! A verdict depends only on what happened from the session's last new progress on. A call that succeeded is surely
//! new if its input differs from those of all the calls that it could repeat, and to see that takes only their inputs.

use std::collections::{HashMap, HashSet};

use crate::decide::run::fingerprint;
use crate::decide::run::long_cycle::{CYCLE_STEPS, LONGEST_CYCLE};
use crate::decide::run::repeats::{COMPARED_STEPS, FEWEST_REPEATS};
use crate::model::*;

/// How many calls are tried at once for the newest that is new. An honest session often ends in a test that it ran before.
const CANDIDATES: usize = 4;
/// Every call in flight is in one of the model's last responses.
const RESPONSES: usize = 3;
/// This many steps show a loop of few different calls.
const SHORT_LOOP_STEPS: usize = 4 * COMPARED_STEPS;

/// How much of a transcript is wanted.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Extent {
    /// The calls in flight, and the newest that has ended.
    LastCall,
    /// Also the prompt that they serve, from a person or a hook.
    LastPrompt,
    /// All that decides the session's verdict.
    Verdict,
    Whole,
}

/// A call that succeeded, and whose input no earlier call has been found to have.
struct Candidate {
    /// How many steps came after it.
    index: usize,
    /// How many calls had been seen when it was.
    calls_seen: usize,
    input: String,
}

/// Takes a transcript's items, newest first, and finds the row at which to begin reading it forwards.
pub struct LookBack<'a> {
    extent: Extent,
    now: Time,
    policy: &'a Policy,
    /// The offset of each call and each answer so far.
    steps: Vec<u64>,
    calls: HashSet<String>,
    inputs: HashSet<String>,
    outcomes: HashMap<String, CallOutcome>,
    responses: HashSet<String>,
    /// The newest first.
    candidates: Vec<Candidate>,
    /// The offset of the oldest call that may still be in flight.
    in_flight: Option<u64>,
    has_progress: bool,
    has_ended_call: bool,
    has_prompt: bool,
    /// Whether the session's last turn is over. `None` until an item has shown that.
    is_idle: Option<bool>,
    /// The oldest prompt from a person so far.
    later_prompt: Option<String>,
    start: Option<Start>,
}

/// Where to begin reading a transcript forwards.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Start {
    pub offset: u64,
    /// No new progress was found, so the session has been looping since before this row.
    pub is_in_loop: bool,
}

impl<'a> LookBack<'a> {
    pub fn new(extent: Extent, now: Time, policy: &'a Policy) -> Self {
        Self {
            extent,
            now,
            policy,
            steps: Vec::new(),
            calls: HashSet::new(),
            inputs: HashSet::new(),
            outcomes: HashMap::new(),
            responses: HashSet::new(),
            candidates: Vec::new(),
            in_flight: None,
            has_progress: false,
            has_ended_call: false,
            has_prompt: false,
            is_idle: None,
            later_prompt: None,
            start: (extent == Extent::Whole).then(Start::default),
        }
    }

    /// `None` while earlier rows are needed.
    pub fn start(&self) -> Option<Start> {
        self.start
    }

    /// Whether the earlier rows matter only for the calls that they begin.
    pub fn needs_only_calls(&self) -> bool {
        self.extent == Extent::Verdict
            && self.candidates.len() >= CANDIDATES
            && self.responses.len() >= RESPONSES
    }

    /// Takes the row at `offset`, which is the one before the last that was taken.
    pub fn push(&mut self, offset: u64, items: Vec<(Option<Time>, TranscriptItem)>) {
        let at = items.iter().find_map(|(at, _)| *at);
        items.into_iter().rev().for_each(|(_, item)| self.add(offset, item));
        self.start = self.start.or_else(|| match self.extent {
            Extent::LastCall => {
                let is_enough = self.has_ended_call && self.responses.len() >= RESPONSES;
                is_enough.then_some(Start { offset, is_in_loop: false })
            }
            Extent::LastPrompt => (self.has_ended_call && self.has_prompt)
                .then_some(Start { offset, is_in_loop: false }),
            Extent::Verdict | Extent::Whole => {
                self.after_new_call().or_else(|| self.inside_loop(offset, at))
            }
        });
    }

    fn add(&mut self, offset: u64, item: TranscriptItem) {
        use HookEventKind::{Interrupted, TurnFailed};
        match item {
            TranscriptItem::Result { id, outcome, .. } => {
                self.is_idle.get_or_insert(false);
                self.has_progress |= outcome == CallOutcome::Succeeded;
                self.outcomes.entry(id).or_insert(outcome);
            }
            TranscriptItem::Call { id, tool, input } => self.add_call(offset, id, &tool, input),
            TranscriptItem::Answer(_) => {
                self.is_idle.get_or_insert(true);
                self.has_progress = true;
                self.steps.push(offset);
            }
            TranscriptItem::Event(TurnFailed { .. } | Interrupted, _) => {
                self.is_idle.get_or_insert(true);
            }
            TranscriptItem::Prompt { text, sender } => {
                let is_idle = *self.is_idle.get_or_insert(false);
                self.has_prompt |= sender != Sender::Agent;
                if sender != Sender::Person || text.is_empty() {
                    return;
                }
                // A hook's prompt may look like a person's, and a loop of such turns has one prompt over and over.
                let is_another = self.later_prompt.as_ref().is_some_and(|later| *later != text);
                if self.has_progress && (is_idle || is_another) {
                    self.start = Some(Start { offset, is_in_loop: false });
                }
                self.later_prompt = Some(text);
            }
            TranscriptItem::Response { id, .. } if self.responses.len() < RESPONSES => {
                self.responses.insert(id);
            }
            _ => {}
        }
    }

    fn add_call(&mut self, offset: u64, id: String, tool: &str, input: String) {
        let (outcome, is_recent) = (self.outcomes.remove(&id), self.responses.len() < RESPONSES);
        if !self.calls.insert(id) {
            return;
        }
        self.is_idle.get_or_insert(false);
        self.has_ended_call |= outcome.is_some();
        if outcome.is_none() && is_recent {
            self.in_flight = Some(offset);
        }
        let content = CallContent::Held { input, output: String::new() };
        let input = fingerprint::of_call(tool, &content, self.now, self.policy);
        self.candidates.retain(|later| later.input != input);
        if outcome == Some(CallOutcome::Succeeded) && self.candidates.len() < CANDIDATES {
            let (index, calls_seen) = (self.steps.len(), self.calls.len());
            self.candidates.push(Candidate { index, calls_seen, input: input.clone() });
        }
        self.inputs.insert(input);
        self.steps.push(offset);
    }

    /// The start, if the newest candidate has been compared with every call that it could repeat.
    fn after_new_call(&self) -> Option<Start> {
        let new = self
            .candidates
            .first()
            .filter(|it| self.calls.len() - it.calls_seen >= LONGEST_CYCLE)?;
        // Enough later steps could be a loop, and may repeat the steps before it.
        let compared = if new.index >= FEWEST_REPEATS as usize { COMPARED_STEPS } else { 0 };
        let offset = self.steps[new.index + compared];
        Some(Start {
            offset: self.in_flight.map_or(offset, |call| call.min(offset)),
            is_in_loop: false,
        })
    }

    /// The start, if no call is new in as many steps as it takes to tell a loop, and to tell that it has lasted.
    fn inside_loop(&self, offset: u64, at: Option<Time>) -> Option<Start> {
        let stale = self.candidates.first().map_or(self.steps.len(), |new| new.index);
        let has_lasted = at.is_some_and(|at| self.now.since(at) > self.policy.stall_after);
        let is_short_loop =
            stale >= SHORT_LOOP_STEPS && self.inputs.len() <= COMPARED_STEPS && has_lasted;
        (is_short_loop || stale >= CYCLE_STEPS + COMPARED_STEPS)
            .then_some(Start { offset, is_in_loop: true })
    }
}

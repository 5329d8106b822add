//! The lines that say what a run was doing, which `status RUN` and `reconcile` share.

use super::screen::{Screen, Tone};
use super::value;
use crate::model::*;

/// Prints the run's input. `most` bounds each value on these lines, in characters.
pub fn input(screen: &mut Screen, work: &WorkReport, most: usize) {
    let input = work.input.as_ref().map(|input| value::standalone(input, most));
    screen.data("input", Tone::Plain, input);
}

/// Prints the call that `boundary` records, as the line below it, and then the last call if that is another.
pub fn ended_calls(
    screen: &mut Screen,
    work: &WorkReport,
    boundary: Option<&Boundary>,
    most: usize,
) {
    let is_boundary = |call: &&RecordedCall| call.seq == boundary.map(|boundary| boundary.seq);
    let recorded = work.boundary_call.as_ref().filter(is_boundary);
    // An engine's event for a success holds nothing but its number.
    let is_engines_end =
        |it: &&Boundary| work.engine.is_some() && it.kind == Some(Kind::RunSucceeded.to_string());
    let detail = || {
        let detail = boundary
            .filter(|it| !is_engines_end(it))?
            .detail
            .as_ref()
            .filter(|it| it.as_json() != "{}")?;
        Some(value::standalone(&readable(detail.as_json()), most))
    };
    screen.data("", Tone::Quiet, recorded.map(|call| value::call(call, most)).or_else(detail));
    let last = work.last_call.as_ref().filter(|call| !is_boundary(call));
    screen.data("last call", Tone::Plain, last.map(|call| value::call(call, most)));
}

pub fn question(screen: &mut Screen, work: &WorkReport, most: usize) {
    let question = work.question.as_ref().map(|question| value::standalone(question, most));
    screen.data("waits for", Tone::Strong, question);
}

/// What the effect with no key stands for. `subject` names the run.
pub fn unrecorded(subject: &str, boundary: Option<&Boundary>) -> String {
    let after = prefixed(" after step ", boundary.map(|boundary| boundary.seq));
    format!("whatever {subject} did{after}, which was not recorded")
}

//! The terminal output of `policy suggest`.

use super::screen::{Cell, Screen, Tone};
use crate::model::*;

pub fn suggestions(screen: &mut Screen, answer: &SuggestAnswer) {
    let has_suggestions = !answer.next.is_empty() || answer.configuration.is_some();
    let lead = match (answer.queues.is_empty(), has_suggestions) {
        (true, _) => "No run has finished yet, so there is nothing to suggest.",
        (false, false) => "Too little is known to suggest anything.",
        (false, true) => {
            "Nothing was changed. FLAGS counts the runs that succeeded and that a value would have flagged."
        }
    };
    screen.line(Tone::Plain, lead);
    for queue in &answer.queues {
        let name = queue.queue.as_ref();
        let name = name.map_or("Runs with no queue".to_owned(), |name| format!("Queue {name}"));
        let measured = match queue.measured {
            0 => String::new(),
            count => format!(", {count} measured"),
        };
        screen.heading(&format!("{name}: {} finished{measured}", queue.finished));
        let rows = queue.suggestions.iter().map(|it| {
            let flags = |candidate: &CandidateValue| {
                let tone = if candidate.flagged > 0 { Tone::Warning } else { Tone::Plain };
                Cell(tone, candidate.flagged.to_string())
            };
            vec![
                Cell::plain(it.key),
                Cell::plain(&it.present.value),
                flags(&it.present),
                Cell(Tone::Strong, it.suggested.value.clone()),
                flags(&it.suggested),
                Cell::plain(&it.largest),
            ]
        });
        if !queue.suggestions.is_empty() {
            let headers = ["KEY", "NOW", "FLAGS", "SUGGESTED", "FLAGS", "LARGEST SEEN"];
            screen.grid(&headers, 5, &rows.collect::<Vec<_>>());
        }
        if let Some(note) = &queue.note {
            screen.line(Tone::Warning, note);
        }
    }
    screen.advice("To store them", None, &answer.next);
    if let Some(configuration) = &answer.configuration {
        screen.heading("To keep them, add this to the source in the configuration");
        configuration.lines().for_each(|line| screen.raw_line(&screen.paint(Tone::Command, line)));
    }
}

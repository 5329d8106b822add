//! The terminal output of `policy suggest`.

use super::run;
use super::screen::{Cell, Screen, Tone};
use crate::model::*;

pub fn suggestions(screen: &mut Screen, answer: &SuggestAnswer) {
    let lead = match (
        answer.queues.is_empty(),
        answer.next.is_empty() && answer.configuration.is_none(),
    ) {
        (true, _) => "No run has finished yet, so there is nothing to suggest.",
        (false, true) => "Too little is known to suggest anything.",
        (false, false) => {
            "Nothing was changed. FLAGS counts the runs that succeeded and that a value would have flagged."
        }
    };
    screen.line(Tone::Plain, lead);
    for queue in &answer.queues {
        let name = queue
            .queue
            .as_ref()
            .map_or_else(|| "Runs with no queue".to_owned(), |name| format!("Queue {name}"));
        let measured = if queue.measured > 0 {
            format!(", {} measured", queue.measured)
        } else {
            String::new()
        };
        screen.heading(&format!("{name}: {} finished{measured}", queue.finished));
        let rows = queue.suggestions.iter().map(|it| {
            let flags = |tried: &TriedValue| {
                Cell(
                    if tried.flagged > 0 { Tone::Warning } else { Tone::Plain },
                    tried.flagged.to_string(),
                )
            };
            let suggested = Cell(Tone::Strong, it.suggested.value.clone());
            vec![
                Cell::plain(it.key),
                Cell::plain(&it.present.value),
                flags(&it.present),
                suggested,
                flags(&it.suggested),
                Cell::plain(&it.largest),
            ]
        });
        if !queue.suggestions.is_empty() {
            screen.table(
                &["KEY", "NOW", "FLAGS", "SUGGESTED", "FLAGS", "LARGEST SEEN"],
                5,
                &rows.collect::<Vec<_>>(),
            );
        }
        queue.note.iter().for_each(|note| screen.line(Tone::Warning, note));
    }
    run::next(screen, "To store them", &answer.next);
    if let Some(configuration) = &answer.configuration {
        screen.heading("To keep them, add this to the source in the configuration");
        configuration.lines().for_each(|line| screen.raw_line(&screen.paint(Tone::Command, line)));
    }
}

//! Asks a command what became of an effect.

use crate::host::shell;
use crate::model::Conclusion;
use crate::model::EffectReport;
use crate::model::Note;
use crate::model::Span;
use crate::model::excerpt;

/// Anything but a clean exit with one clear word is inconclusive.
pub fn probe(command: &str, effect: &EffectReport, timeout: Span) -> (Conclusion, Note) {
    let printed = match shell::run(command, shell::json_line(effect), timeout) {
        Ok(printed) => printed.replace('\0', "\u{fffd}"),
        Err(why) => return (Conclusion::Inconclusive, Note::new(format!("the probe {why}"))),
    };
    let conclusion = match printed.trim() {
        "applied" => Conclusion::Applied,
        "not-applied" => Conclusion::NotApplied,
        _ => Conclusion::Inconclusive,
    };
    let said = if printed.trim().is_empty() {
        "nothing".to_owned()
    } else {
        format!("\"{}\"", excerpt(printed.trim(), 500))
    };
    (conclusion, Note::new(format!("the probe printed {said}")))
}

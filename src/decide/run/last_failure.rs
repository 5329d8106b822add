//! Finds why a run failed or was released, in event details that its worker wrote.

use super::fingerprint;
use crate::model::*;

/// The members that may say why something failed, best first.
const REASONS: [&str; 7] =
    ["reason", "error", "message", "cause", "exception", "detail", "last_step"];

/// How much is kept of the reason for a failure or a release.
pub const REASON_CHARACTERS: usize = 300;

pub fn may_report_failure(kind: &Kind) -> bool {
    match kind {
        Kind::Other(name) => {
            let name = name.to_ascii_lowercase();
            ["error", "fail", "released"].iter().any(|word| name.contains(word))
        }
        kind => *kind == Kind::RunFailed,
    }
}

/// The failure or release that `event` reports, if any.
pub fn last_failure(event: &Event) -> Option<LoggedFailure> {
    let detail = event.detail.as_ref().filter(|_| may_report_failure(&event.kind))?;
    let reason = excerpt(&reason(detail)?, REASON_CHARACTERS);
    let step = fingerprint::step_name(detail).map(|(_, name)| excerpt(&name, NAME_BYTES));
    Some(LoggedFailure { seq: event.seq, reason, step })
}

fn reason(detail: &Detail) -> Option<String> {
    let detail = detail.as_json();
    let named = |json| REASONS.iter().find_map(|name| Some((*name, json_member(json, name)?)));
    // Beside a message, `name` and `type` may as well describe the step.
    let names_error = |name: &&str| {
        json_member(detail, name).and_then(json_string).is_some_and(|it| is_error_type(&it))
    };
    let reason = match named(detail) {
        Some(("message", _)) if ["name", "type"].iter().any(names_error) => detail,
        // An error is often an object with a reason or a message of its own.
        Some((_, reason)) => {
            named(reason).filter(|(name, _)| *name != "message").map_or(reason, |(_, inner)| inner)
        }
        None => detail,
    };
    let counted = |name: &str| {
        let number: i64 = json_member(detail, name)?.parse().ok()?;
        Some(format!("{} {number}", name.replace('_', " ")))
    };
    let ending = || counted("exit_code").or_else(|| counted("signal"));
    match error_text(reason) {
        Some(text) if text != reason => Some(text),
        unknown => ending().or(unknown),
    }
}

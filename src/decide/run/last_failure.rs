//! Finds why a run failed or was released, in event details that its worker wrote.

use crate::model::*;

/// The members that may say why something failed, best first.
const REASONS: [&str; 7] =
    ["reason", "error", "message", "cause", "exception", "detail", "last_step"];

const REASON_CHARACTERS: usize = 300;

pub fn may_report_failure(kind: &Kind) -> bool {
    match kind {
        Kind::Other(name) => {
            let name = name.to_ascii_lowercase();
            ["error", "fail", "released"].iter().any(|word| name.contains(word))
        }
        kind => *kind == Kind::RunFailed,
    }
}

/// The sequence number and the reason of `event`, if it reports a failure or a release.
pub fn last_failure(event: &Event) -> Option<(Seq, String)> {
    let detail = event.detail.as_ref().filter(|_| may_report_failure(&event.kind))?;
    Some((event.seq, excerpt(&reason(detail)?, REASON_CHARACTERS)))
}

fn reason(detail: &Detail) -> Option<String> {
    let value = detail.value();
    let named = |value: &serde_json::Value| {
        REASONS.iter().find_map(|name| value.get(name).filter(|it| !it.is_null()).cloned())
    };
    // An error is often an object with a message of its own.
    let reason = named(&value).map(|reason| named(&reason).unwrap_or(reason));
    let counted =
        |name: &str| Some(format!("{} {}", name.replace('_', " "), value.get(name)?.as_i64()?));
    let text = match reason.as_ref().unwrap_or(&value) {
        serde_json::Value::String(text) => text.trim().to_owned(),
        other => {
            counted("exit_code").or_else(|| counted("signal")).unwrap_or_else(|| other.to_string())
        }
    };
    Some(text).filter(|text| !matches!(text.as_str(), "" | "{}" | "null"))
}

//! Tells what a step's output means for finding loops: an error, a mere acknowledgement, or neither.
//! The output comes without its noise.

use std::sync::LazyLock;

use regex::bytes::Regex;

/// An output is an error only if it says so within this many bytes. Later, it may be quoting a
/// file.
const ERROR_WITHIN: usize = 400;

/// Matches the mention of an error. Group 1 matches if it is an empty one, such as `"error": null`.
static ERROR: LazyLock<Regex> = LazyLock::new(|| {
    let pattern = r#"(?i-u)traceback \(|(?:error|exception|failed)["']?: *(null|none|false|0\b|""|''|\[\]|\{\})?"#;
    Regex::new(pattern).expect("a valid pattern")
});

/// How common programs begin an error, at the start of a line or after a label such as `bash: jq:`.
/// They are no part of `ERROR`, which every `worker progress` has to compile.
const ERROR_OPENINGS: [&str; 27] = [
    "ERROR ",
    "ERR ",
    "FATAL",
    "fatal:",
    "panic:",
    "Failure:",
    "error[",
    "error TS",
    "Error from server",
    "Error response from",
    "Error while ",
    "Exception in thread",
    "E: ",
    "npm ERR!",
    "npm error",
    "ORA-",
    "curl: (",
    "make: ***",
    "command not found",
    "No such file or directory",
    "no such file or directory",
    "Permission denied",
    "permission denied",
    "Operation not permitted",
    "Connection refused",
    "No module named",
    "Segmentation fault",
];

/// A POSIX shell reports an unknown command as `sh: 1: NAME: not found`.
const SHELLS: [&str; 2] = ["sh: ", "/bin/sh: "];
/// For each byte, whether an error can begin with it. It rules out most lines in one look-up.
static OPENS_AN_ERROR: LazyLock<[bool; 256]> = LazyLock::new(|| {
    let mut opens = [false; 256];
    for opening in ERROR_OPENINGS.iter().chain(&SHELLS) {
        opens[usize::from(opening.as_bytes()[0])] = true;
    }
    opens
});

/// A longer output always says something.
const LONGEST_ACKNOWLEDGEMENT: usize = 200;
/// An acknowledgement may have this many other words, as in `Welcome email sent to the customer`.
const MOST_OTHER_WORDS: usize = 5;
const HTTP_ERRORS: std::ops::Range<u16> = 400..600;

pub fn is_error(output: &[u8]) -> bool {
    let start = &output[..output.len().min(ERROR_WITHIN)];
    let mut later = memchr::memchr2_iter(b'\n', b':', start).map(|at| &start[at + 1..]);
    ERROR.captures_iter(start).any(|found| found.get(1).is_none())
        || opens_as_error(start)
        || later.any(opens_as_error)
}

fn opens_as_error(text: &[u8]) -> bool {
    let text = text.trim_ascii_start();
    if !text.first().is_some_and(|first| OPENS_AN_ERROR[usize::from(*first)]) {
        return false;
    }
    if let Some(rest) = text.strip_prefix(b"Error ") {
        let line = rest.split(|byte| *byte == b'\n').next().unwrap_or_default();
        let word = line.split(|byte| !byte.is_ascii_alphanumeric()).next().unwrap_or_default();
        // `Error 1146` or `Error reading file: …`, but not `Error handling added`.
        if matches!(word, [b'1'..=b'9', ..]) || word.ends_with(b"ing") && line.contains(&b':') {
            return true;
        }
    }
    ERROR_OPENINGS.iter().any(|opening| text.starts_with(opening.as_bytes()))
        || SHELLS.iter().any(|shell| text.starts_with(shell.as_bytes()))
            && text.trim_ascii_end().ends_with(b": not found")
}

/// Whether an output only says that the step worked, as `true`, `ok`, a count or a fresh id does.
/// Steps that did quite different things return such outputs. `had_fresh_id` says that an id was
/// removed from it as noise.
pub fn is_acknowledgement(output: &[u8], had_fresh_id: bool) -> bool {
    if output.len() > LONGEST_ACKNOWLEDGEMENT {
        return false;
    }
    let output = String::from_utf8_lossy(output).to_ascii_lowercase();
    let output =
        ["[]", "{}", "\"\""].iter().fold(output, |text, empty| text.replace(empty, " null "));
    let words = output.split(|it: char| it.is_ascii() && !it.is_ascii_alphanumeric());
    let mut words = words.filter(|word| !word.is_empty()).peekable();
    let (mut has_succeeded, mut other_words) = (had_fresh_id, 0);
    while let Some(word) = words.next() {
        let next = words.peek().copied().unwrap_or_default();
        match Word::of(word) {
            // As in `"error": null` or `failed: 0`.
            Word::Setback if matches!(next, "null" | "none" | "false" | "0") => {}
            Word::Setback => return false,
            Word::Status if next.parse().is_ok_and(|code: u16| HTTP_ERRORS.contains(&code)) => {
                return false;
            }
            Word::Success if next != "false" => has_succeeded = true,
            Word::Success | Word::Other => other_words += 1,
            Word::Filler | Word::Status => {}
        }
    }
    other_words <= if has_succeeded { MOST_OTHER_WORDS } else { 0 }
}

/// What one word of a short output says about the step.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Word {
    Success,
    /// The step failed, or what it waits for has not happened.
    Setback,
    /// It may come before an HTTP status.
    Status,
    /// It says nothing by itself.
    Filler,
    Other,
}

impl Word {
    /// `word` is in lower case.
    fn of(word: &str) -> Self {
        match word {
            "true" | "ok" | "okay" | "yes" | "done" | "success" | "successful" | "successfully"
            | "succeeded" | "complete" | "completed" | "finished" | "ack" | "acknowledged"
            | "accepted" | "added" | "applied" | "archived" | "created" | "deleted"
            | "delivered" | "enqueued" | "imported" | "indexed" | "inserted" | "notified"
            | "paid" | "passed" | "posted" | "processed" | "published" | "recorded" | "removed"
            | "saved" | "sent" | "skipped" | "stored" | "submitted" | "synced" | "updated"
            | "uploaded" | "written" => Self::Success,
            "not" | "no" | "cannot" | "unable" | "error" | "errors" | "exception" | "fail"
            | "failed" | "failure" | "denied" | "refused" | "rejected" | "invalid" | "missing"
            | "unavailable" | "timeout" | "already" | "still" | "pending" | "waiting"
            | "running" | "processing" | "progress" | "busy" | "locked" | "retry" | "retrying"
            | "again" => Self::Setback,
            "status" | "code" | "statuscode" | "http" => Self::Status,
            "false" | "null" | "none" | "json" | "result" | "results" | "value" | "data"
            | "message" | "response" | "id" | "count" | "rows" | "rowcount" | "affected"
            | "items" | "records" | "n" => Self::Filler,
            _ if word.bytes().all(|byte| byte.is_ascii_digit()) => Self::Filler,
            _ => Self::Other,
        }
    }
}

#[cfg(test)]
mod tests;

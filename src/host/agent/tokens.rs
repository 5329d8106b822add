//! Counts a hooked session's tokens from the rows that its transcript has gained since the last event.

use std::fs::{self, File};
use std::io::{BufRead, BufReader, Read, Seek, SeekFrom};

use super::outline::member;
use crate::model::*;

/// The agent waits while the hook reads. Of a longer stretch, only the end is counted.
const MOST_BYTES: u64 = 4 << 20;
const LONGEST_ID: usize = 128;

/// A count that leaves out all that the transcript at `path` holds so far.
pub fn skip_to_end(path: &str) -> Option<TokenCount> {
    // To open a pipe would block.
    let file = fs::metadata(path).ok().filter(fs::Metadata::is_file)?;
    Some(TokenCount { offset: file.len(), ..TokenCount::default() })
}

/// `known` with the transcript's new rows added. `None` if there are none, or they cannot be read.
pub fn count_on(agent: Agent, path: &str, known: &TokenCount) -> Option<TokenCount> {
    let length = skip_to_end(path)?.offset;
    if length <= known.offset {
        return None;
    }
    let offset = known.offset.max(length.saturating_sub(MOST_BYTES));
    let mut file = File::open(path).ok()?;
    file.seek(SeekFrom::Start(offset)).ok()?;
    let mut rows = BufReader::new(file.take(length - offset));
    let (mut count, mut row) = (TokenCount { offset, ..known.clone() }, Vec::new());
    // Half a row at the end is left for the next event.
    while rows.read_until(b'\n', &mut row).is_ok() && row.ends_with(b"\n") {
        count.offset += row.len() as u64;
        if let Some((id, tokens)) = str::from_utf8(&row).ok().and_then(|row| response(agent, row)) {
            let same = count.last_response.take().filter(|(last, _)| *last == id);
            let counted = same.map_or(0, |(_, tokens)| tokens);
            count.total = count.total.saturating_add(tokens.saturating_sub(counted));
            count.last_response = Some((id, tokens.max(counted)));
        }
        row.clear();
    }
    Some(count)
}

/// The id and the tokens of the model's response that `row` is about, if it is about one.
fn response(agent: Agent, row: &str) -> Option<(String, u64)> {
    let at = |path: &[&str]| path.iter().fold(row.trim_end(), |json, name| member(json, name));
    let number = |json: &str| json.parse::<u64>().ok();
    let (id, tokens) = match agent {
        Agent::ClaudeCode if row.contains("\"usage\"") && at(&["type"]) == "\"assistant\"" => {
            let usage = at(&["message", "usage"]);
            let parts = [
                "input_tokens",
                "cache_creation_input_tokens",
                "cache_read_input_tokens",
                "output_tokens",
            ];
            let parts = parts.into_iter().filter_map(|name| number(member(usage, name)));
            (at(&["message", "id"]), parts.fold(0, u64::saturating_add))
        }
        // Codex gives a response no id, but the running total tells one from the next.
        Agent::Codex if row.contains("\"token_count\"") => {
            let total_of = |usage| at(&["payload", "info", usage, "total_tokens"]);
            (total_of("total_token_usage"), number(total_of("last_token_usage"))?)
        }
        Agent::Gemini if row.contains("\"tokens\"") => {
            (at(&["id"]), number(at(&["tokens", "total"]))?)
        }
        _ => return None,
    };
    // Rows with no id are taken for responses of their own.
    let is_usable = id != "null" && id.len() <= LONGEST_ID;
    Some((if is_usable { id.trim_matches('"').to_owned() } else { digest(row) }, tokens))
}

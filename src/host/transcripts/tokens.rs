//! Counts the tokens in a part of a transcript.

use std::fs::{self, File};
use std::io::{self, BufRead, BufReader, Read, Seek, SeekFrom};
use std::ops::ControlFlow;

use super::rows::TranscriptFile;
use super::{claude_code, codex, gemini};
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
pub fn count_new_rows(agent: Agent, path: &str, known: &TokenCount) -> Option<TokenCount> {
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
        add_row(&mut count, agent, &row);
        row.clear();
    }
    Some(count)
}

/// The tokens in the rows before the offset `end`.
pub fn before(agent: Agent, file: &TranscriptFile, end: u64) -> io::Result<u64> {
    let mut count = TokenCount::default();
    file.forwards(0..end, |row| {
        add_row(&mut count, agent, row.unwrap_or_default());
        ControlFlow::Continue(())
    })?;
    Ok(count.total)
}

fn add_row(count: &mut TokenCount, agent: Agent, row: &[u8]) {
    // Every agent has this word where it counts them, and most rows are quicker to search than to parse.
    let row = str::from_utf8(row).ok().filter(|row| row.contains("tokens\""));
    let response = row.map(str::trim).and_then(match agent {
        Agent::ClaudeCode => claude_code::response,
        Agent::Codex => codex::response,
        Agent::Gemini => gemini::response,
    });
    let Some(TranscriptItem::Response { id, tokens }) = response else { return };
    // The id is stored, so it must be short.
    let id = if id.len() <= LONGEST_ID { id } else { digest(id) };
    let same = count.last_response.take().filter(|(last, _)| *last == id);
    let counted = same.map_or(0, |(_, tokens)| tokens);
    count.total = count.total.saturating_add(tokens.saturating_sub(counted));
    count.last_response = Some((id, tokens.max(counted)));
}

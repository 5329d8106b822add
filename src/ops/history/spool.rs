//! Sorts any number of lines in constant memory.
//!
//! A database yields events in no useful order, and must be let go before a slow reader is written
//! to. So lines collect here: in memory, and beyond that as sorted chunks of a temporary file.

use std::cmp::Reverse;
use std::collections::BinaryHeap;
use std::collections::binary_heap::PeekMut;
use std::fs::File;
use std::io::{self, BufReader, BufWriter, Read, Seek, Write};
use std::ops::Range;
use std::os::unix::fs::FileExt;

use crate::model::*;

const MEMORY_BYTES: usize = 4 << 20;
const BUFFER_BYTES: usize = 64 << 10;
const SMALLEST_BUFFER_BYTES: usize = 1 << 10;

/// Sorts the JSON lines that `history` prints into timeline order, spilling to a temporary file. It is an external
/// merge sort: sorting in a temporary SQLite table made `history` take twice as long.
pub struct Spool {
    /// How many bytes of lines are held in memory before they are written to the file.
    limit: usize,
    bytes: Vec<u8>,
    lines: Vec<(Rank, Range<usize>)>,
    file: Option<BufWriter<File>>,
    /// Where each sorted chunk starts in the file, and how many lines it has.
    chunks: Vec<(u64, usize)>,
}

impl Default for Spool {
    fn default() -> Self {
        Self::holding(MEMORY_BYTES)
    }
}

impl Spool {
    fn holding(limit: usize) -> Self {
        Self { limit, bytes: Vec::new(), lines: Vec::new(), file: None, chunks: Vec::new() }
    }

    /// Adds the line that `write` appends.
    pub fn push(&mut self, rank: Rank, write: impl FnOnce(&mut Vec<u8>)) -> Result<()> {
        let start = self.bytes.len();
        write(&mut self.bytes);
        self.lines.push((rank, start..self.bytes.len()));
        if self.bytes.len() < self.limit { Ok(()) } else { self.spill().map_err(explain) }
    }

    fn spill(&mut self) -> io::Result<()> {
        let file = match &mut self.file {
            Some(file) => file,
            none => none.insert(BufWriter::with_capacity(BUFFER_BYTES, tempfile::tempfile()?)),
        };
        self.chunks.push((file.stream_position()?, self.lines.len()));
        self.lines.sort_by_key(|(rank, _)| *rank);
        for (rank, range) in self.lines.drain(..) {
            for number in rank.into_iter().chain([range.len() as i64]) {
                file.write_all(&number.to_ne_bytes())?;
            }
            file.write_all(&self.bytes[range])?;
        }
        self.bytes.clear();
        file.flush()
    }

    /// Gives `write` the lines in order, many at a time, until it returns false. Lines of equal
    /// rank keep the order in which they were added.
    pub fn drain(mut self, mut write: impl FnMut(&[u8]) -> Result<bool>) -> Result<bool> {
        let mut batch = Vec::new();
        if self.file.is_none() {
            self.lines.sort_by_key(|(rank, _)| *rank);
            self.lines.into_iter().for_each(|(_, range)| batch.extend(&self.bytes[range]));
            return write(&batch);
        }
        self.spill().map_err(explain)?;
        let Self { file: Some(file), chunks, .. } = self else { return Ok(true) };
        let size = (MEMORY_BYTES / chunks.len()).clamp(SMALLEST_BUFFER_BYTES, BUFFER_BYTES);
        let mut readers = Vec::new();
        let mut heads = BinaryHeap::new();
        for (index, (offset, left)) in chunks.into_iter().enumerate() {
            let input = BufReader::with_capacity(size, ReadAt { file: file.get_ref(), offset });
            let mut chunk = Chunk { input, left };
            let head = chunk.head().map_err(explain)?;
            heads.extend(head.map(|(rank, length)| Reverse((rank, index, length))));
            readers.push(chunk);
        }
        while let Some(mut first) = heads.peek_mut() {
            let Reverse((_, index, length)) = *first;
            let start = batch.len();
            batch.resize(start + length, 0);
            readers[index].input.read_exact(&mut batch[start..]).map_err(explain)?;
            match readers[index].head().map_err(explain)? {
                Some((rank, length)) => *first = Reverse((rank, index, length)),
                None => drop(PeekMut::pop(first)),
            }
            if batch.len() >= BUFFER_BYTES {
                if !write(&batch)? {
                    return Ok(false);
                }
                batch.clear();
            }
        }
        write(&batch)
    }
}

/// Reads the temporary file of `history`'s merge sort at its own offset, so that all chunks share one file descriptor.
struct ReadAt<'a> {
    file: &'a File,
    offset: u64,
}

impl Read for ReadAt<'_> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let count = self.file.read_at(buffer, self.offset)?;
        self.offset += count as u64;
        Ok(count)
    }
}

/// A reader of one sorted chunk of output lines in a temporary file, which `history` merges with the other chunks.
struct Chunk<'a> {
    input: BufReader<ReadAt<'a>>,
    /// How many of its lines are still unread.
    left: usize,
}

impl Chunk<'_> {
    /// The rank and length of the next line.
    fn head(&mut self) -> io::Result<Option<(Rank, usize)>> {
        let Some(left) = self.left.checked_sub(1) else { return Ok(None) };
        self.left = left;
        let mut numbers = [[0; size_of::<i64>()]; 4];
        self.input.read_exact(numbers.as_flattened_mut())?;
        let [rank @ .., length] = numbers.map(i64::from_ne_bytes);
        Ok(Some((rank, length as usize)))
    }
}

fn explain(error: io::Error) -> Error {
    let folder = std::env::temp_dir();
    let message = format!("events could not be sorted in {}: {error}", folder.display());
    Error::new(Code::Unavailable, message)
        .hint("set TMPDIR to a folder with room, or narrow the window with --since")
}

#[cfg(test)]
mod tests;

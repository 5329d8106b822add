//! Sorts any number of lines in constant memory.
//!
//! A database yields events in no useful order, and must be let go before a slow reader is written
//! to. So lines collect here: in memory, and beyond that as sorted stretches of a temporary file.

use std::cmp::Reverse;
use std::collections::BinaryHeap;
use std::collections::binary_heap::PeekMut;
use std::fs::File;
use std::io::{self, BufReader, BufWriter, Read, Seek, Write};
use std::ops::Range;
use std::os::unix::fs::FileExt;

use crate::model::*;

const HELD_BYTES: usize = 4 << 20;
const BUFFER_BYTES: usize = 64 << 10;
const SMALLEST_BUFFER_BYTES: usize = 1 << 10;

pub struct Spool {
    limit: usize,
    bytes: Vec<u8>,
    lines: Vec<(Rank, Range<usize>)>,
    file: Option<BufWriter<File>>,
    /// Where each sorted stretch starts in the file, and how many lines it has.
    stretches: Vec<(u64, usize)>,
}

impl Default for Spool {
    fn default() -> Self {
        Self::holding(HELD_BYTES)
    }
}

impl Spool {
    fn holding(limit: usize) -> Self {
        Self { limit, bytes: Vec::new(), lines: Vec::new(), file: None, stretches: Vec::new() }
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
        self.stretches.push((file.stream_position()?, self.lines.len()));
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

    /// Gives the lines in order, many at a time, for as long as `write` says. Equal ranks keep the
    /// order in which they came.
    pub fn drain(mut self, mut write: impl FnMut(&[u8]) -> Result<bool>) -> Result<bool> {
        let mut batch = Vec::new();
        if self.file.is_none() {
            self.lines.sort_by_key(|(rank, _)| *rank);
            self.lines.into_iter().for_each(|(_, range)| batch.extend(&self.bytes[range]));
            return write(&batch);
        }
        self.spill().map_err(explain)?;
        let Self { file: Some(file), stretches, .. } = self else { return Ok(true) };
        let size = (HELD_BYTES / stretches.len()).clamp(SMALLEST_BUFFER_BYTES, BUFFER_BYTES);
        let mut readers = Vec::new();
        let mut heads = BinaryHeap::new();
        for (place, (offset, left)) in stretches.into_iter().enumerate() {
            let input = BufReader::with_capacity(size, ReadAt { file: file.get_ref(), offset });
            let mut stretch = Stretch { input, left };
            let head = stretch.head().map_err(explain)?;
            heads.extend(head.map(|(rank, length)| Reverse((rank, place, length))));
            readers.push(stretch);
        }
        while let Some(mut first) = heads.peek_mut() {
            let Reverse((_, place, length)) = *first;
            let start = batch.len();
            batch.resize(start + length, 0);
            readers[place].input.read_exact(&mut batch[start..]).map_err(explain)?;
            match readers[place].head().map_err(explain)? {
                Some((rank, length)) => *first = Reverse((rank, place, length)),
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

/// Reads at an offset of its own, so that every stretch shares one descriptor.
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

struct Stretch<'a> {
    input: BufReader<ReadAt<'a>>,
    left: usize,
}

impl Stretch<'_> {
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
    Error::new(
        Code::Unavailable,
        format!("events could not be sorted in {}: {error}", folder.display()),
    )
    .hint("set TMPDIR to a folder with room, or narrow the window with --since")
}

#[cfg(test)]
mod tests;

//! Reads a transcript's lines, forwards or backwards, in bounded memory. The agent may be writing to it meanwhile.

use std::fs::File;
use std::io::{self, BufRead, BufReader, Read, Seek, SeekFrom};
use std::ops::{ControlFlow, Range};
use std::os::unix::fs::{FileExt, OpenOptionsExt};
use std::path::Path;

use nix::fcntl::OFlag;

use crate::model::*;

const CHUNK_BYTES: usize = 64 * 1024;
/// How far back the start of one line is sought.
const MOST_SKIPPED_BYTES: u64 = 1 << 30;

/// A line without its line break. `None` for one that is longer than [`TRANSCRIPT_ROW_BYTES`].
pub type Line<'a> = Option<&'a [u8]>;

/// An open transcript. What is added to it after it was opened is not read.
pub struct TranscriptFile {
    file: File,
    pub length: u64,
}

impl TranscriptFile {
    pub fn open(path: &Path) -> io::Result<Self> {
        // To open a pipe would block, and a link may lead to a file of credentials.
        let flags = (OFlag::O_NONBLOCK | OFlag::O_NOFOLLOW).bits();
        let file = File::options().read(true).custom_flags(flags).open(path)?;
        let metadata = file.metadata()?;
        if !metadata.is_file() {
            return Err(io::Error::other("it is not a regular file"));
        }
        Ok(Self { file, length: metadata.len() })
    }

    /// Calls `each` with the lines in `range` that are not blank, oldest first.
    pub fn forwards(
        &self,
        range: Range<u64>,
        mut each: impl FnMut(Line) -> ControlFlow<()>,
    ) -> io::Result<()> {
        (&self.file).seek(SeekFrom::Start(range.start))?;
        let part = (&self.file).take(range.end - range.start);
        let (mut reader, mut line) = (BufReader::with_capacity(CHUNK_BYTES, part), Vec::new());
        while (&mut reader).take(TRANSCRIPT_ROW_BYTES as u64).read_until(b'\n', &mut line)? > 0 {
            let is_too_long = line.len() == TRANSCRIPT_ROW_BYTES && !line.ends_with(b"\n");
            let whole = Some(line.trim_ascii()).filter(|_| !is_too_long);
            if whole != Some(&[]) && each(whole).is_break() {
                return Ok(());
            }
            if is_too_long
                && reader.by_ref().take(MOST_SKIPPED_BYTES).skip_until(b'\n')? as u64
                    == MOST_SKIPPED_BYTES
            {
                return Err(endless_line());
            }
            line.clear();
        }
        if reader.get_ref().limit() > 0 { Err(shrank()) } else { Ok(()) }
    }

    /// Calls `each` with the offset of every line and that line, newest first.
    pub fn backwards(&self, mut each: impl FnMut(u64, Line) -> ControlFlow<()>) -> io::Result<()> {
        let (mut chunk, mut long_line) = (vec![0; CHUNK_BYTES], Vec::new());
        let (mut chunk_end, mut line_end) = (self.length, self.length);
        while chunk_end > 0 {
            let chunk_start = chunk_end.saturating_sub(CHUNK_BYTES as u64);
            let chunk = &mut chunk[..(chunk_end - chunk_start) as usize];
            self.read_at(chunk, chunk_start)?;
            let starts = memchr::memrchr_iter(b'\n', chunk).map(|line_break| line_break + 1);
            for start in starts.chain((chunk_start == 0).then_some(0)) {
                let offset = chunk_start + start as u64;
                let length = (line_end - offset) as usize;
                let line = if length >= TRANSCRIPT_ROW_BYTES {
                    None
                } else if line_end <= chunk_end {
                    Some(&chunk[start..start + length])
                } else {
                    long_line.resize(length, 0);
                    self.read_at(&mut long_line, offset)?;
                    Some(long_line.as_slice())
                };
                if each(offset, line).is_break() {
                    return Ok(());
                }
                line_end = offset.saturating_sub(1);
            }
            if line_end.saturating_sub(chunk_start) > MOST_SKIPPED_BYTES {
                return Err(endless_line());
            }
            chunk_end = chunk_start;
        }
        Ok(())
    }

    fn read_at(&self, buffer: &mut [u8], offset: u64) -> io::Result<()> {
        let is_cut = |error: &io::Error| error.kind() == io::ErrorKind::UnexpectedEof;
        self.file
            .read_exact_at(buffer, offset)
            .map_err(|it| if is_cut(&it) { shrank() } else { it })
    }
}

fn shrank() -> io::Error {
    io::Error::other("it shrank while it was being read")
}

fn endless_line() -> io::Error {
    io::Error::other(format!("it has a line of over {} MiB", MOST_SKIPPED_BYTES >> 20))
}

/// The first value that `find` gives for one of the first lines of a transcript.
pub fn find_near_start<T>(path: &Path, mut find: impl FnMut(&str) -> Option<T>) -> Option<T> {
    const SEARCHED_BYTES: u64 = 4 << 20;
    let (file, mut found) = (TranscriptFile::open(path).ok()?, None);
    let search = file.forwards(0..file.length.min(SEARCHED_BYTES), |line| {
        found = line.and_then(|line| find(&encoding_rs::UTF_8.decode(line).0));
        if found.is_some() { ControlFlow::Break(()) } else { ControlFlow::Continue(()) }
    });
    search.ok().and(found)
}

#[cfg(test)]
mod tests;

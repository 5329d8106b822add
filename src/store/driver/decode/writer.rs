//! Writes a decoded value as JSON text, within bounds on its depth and size.
//!
//! Loop detection compares this text. So whatever is left out is replaced by a digest, and nothing is left out in
//! which there could be noise, such as a timestamp in a string or a named member.

use serde::Serialize;
use sha2::{Digest, Sha256};

use crate::model::*;

pub const BINARY: &str = "binary data";
/// A shared value up to this size takes no more room than a reference to it.
pub const SHORT_BYTES: usize = 16;
/// A step's detail adds a level of its own.
const DEEPEST: usize = JSON_DEPTH - 2;
/// An array's items that hold no text are replaced by their count and digest, once they take this many bytes in a row.
const LONGEST_NUMBERS: usize = 64 * 1024;
/// A format may refer to one value many times. Copies of such values may take this many bytes.
const COPIED_BYTES: usize = 256 * 1024;
/// Decoding fails once it has produced this many times the stored size, beside the copies.
const MOST_EXPANSION: usize = 20;
/// Longer text with a NUL in it is taken for binary data, which JSON would write at six times its size.
const LONGEST_WITH_NUL: usize = 1024;
/// A longer array or object that is a member's name is replaced by its digest.
const LONGEST_NAME: usize = 64;

/// Builds JSON text from the values that a reader finds. A method returns `None` if a bound is exceeded.
pub struct JsonWriter {
    text: Vec<u8>,
    depth: usize,
    /// How many strings and member names have been written.
    strings: usize,
    /// The bytes that were digested or taken back, and so are not in `text`.
    dropped: usize,
    most: usize,
    /// The bytes that finished copies took.
    copied: usize,
    /// What had been spent when the outermost unfinished copy began.
    copy_start: Option<usize>,
}

/// A place in a [`JsonWriter`]'s text.
#[derive(Clone, Copy)]
pub struct Place {
    length: usize,
    depth: usize,
}

/// An array that is being written, with its last items in a row that hold no text.
pub struct OpenArray {
    /// Where those items begin and end in the text.
    start: usize,
    end: usize,
    count: usize,
    /// The digest of those that have been removed from the text, and their size.
    removed: Option<(Sha256, usize)>,
    strings: usize,
}

/// A copy of a shared value that is being written.
pub struct OpenCopy {
    is_outermost: bool,
}

/// `bytes` as text, unless they are binary data.
pub fn as_text(bytes: &[u8]) -> Option<&str> {
    str::from_utf8(bytes).ok().filter(|_| bytes.len() <= LONGEST_WITH_NUL || !bytes.contains(&0))
}

/// Stands for bytes that cannot be decoded. Different bytes give different text.
pub fn undecoded(format: &str, bytes: &[u8]) -> String {
    summary(format, bytes.len(), Sha256::new_with_prefix(bytes))
}

/// The digest is spelt in letters, since one in hex could be taken for a random id and ignored.
fn summary(what: &str, size: usize, hasher: Sha256) -> String {
    let letters: String =
        hasher.finalize().iter().take(12).map(|byte| char::from(b'a' + byte % 26)).collect();
    placeholder(what, size, Some(&format!("digest {letters}")))
}

impl JsonWriter {
    /// A writer for a value that is stored in `bytes` bytes.
    pub fn for_source_of(bytes: usize) -> Self {
        let most = bytes.saturating_mul(MOST_EXPANSION).saturating_add(4 * COPIED_BYTES);
        Self {
            text: Vec::new(),
            depth: 0,
            strings: 0,
            dropped: 0,
            most,
            copied: 0,
            copy_start: None,
        }
    }

    pub fn finish(self) -> Option<Detail> {
        String::from_utf8(self.text).ok().map(Detail::from_json)
    }

    fn spent(&self) -> usize {
        self.text.len() + self.dropped
    }

    pub fn place(&self) -> Place {
        Place { length: self.text.len(), depth: self.depth }
    }

    /// Takes back all that was written after `place`.
    pub fn rewind(&mut self, place: Place) {
        self.dropped += self.text.len() - place.length;
        self.text.truncate(place.length);
        self.depth = place.depth;
    }

    /// Writes a null, a boolean or a number.
    pub fn scalar(&mut self, value: impl Serialize) -> Option<()> {
        serde_json::to_writer(&mut self.text, &value).ok()
    }

    /// Writes a scalar or a string that is JSON already.
    pub fn literal(&mut self, json: &str) -> Option<()> {
        self.strings += usize::from(json.starts_with('"'));
        self.text.extend(json.as_bytes());
        Some(())
    }

    /// Writes text as a string, and binary data by its size and digest.
    pub fn string(&mut self, bytes: impl AsRef<[u8]>) -> Option<()> {
        let bytes = bytes.as_ref();
        self.strings += 1;
        match as_text(bytes) {
            Some(text) => self.scalar(text),
            None => {
                self.dropped += bytes.len();
                self.scalar(undecoded(BINARY, bytes))
            }
        }
    }

    /// Counts a level of nesting, for a wrapper that writes no bracket. [`Self::leave`] ends it.
    pub fn enter(&mut self) -> Option<()> {
        self.depth += 1;
        (self.depth <= DEEPEST).then_some(())
    }

    pub fn leave(&mut self) -> Option<()> {
        self.depth -= 1;
        Some(())
    }

    fn separate(&mut self) -> Option<()> {
        self.text.push(b',');
        (self.spent() <= self.most).then_some(())
    }

    fn close(&mut self, bracket: u8) -> Option<()> {
        self.text.pop_if(|last| *last == b',');
        self.text.push(bracket);
        self.leave()
    }

    pub fn begin_object(&mut self) -> Option<()> {
        self.text.push(b'{');
        self.enter()
    }

    /// Begins a member with this name.
    pub fn name(&mut self, name: &str) -> Option<()> {
        let start = self.place();
        self.scalar(name)?;
        self.end_name(start)
    }

    /// Makes the value that was written at `start` the name of a member, whatever its type.
    pub fn end_name(&mut self, start: Place) -> Option<()> {
        self.strings += 1;
        let written = &self.text[start.length..];
        let name = match written.first()? {
            b'"' => None,
            // An object as a name would be escaped again at each level, and grow without bound.
            b'[' | b'{' if written.len() > LONGEST_NAME => Some(undecoded("key", written)),
            _ => Some(String::from_utf8_lossy(written).into_owned()),
        };
        if let Some(name) = name {
            self.rewind(start);
            self.scalar(name)?;
        }
        self.text.push(b':');
        Some(())
    }

    pub fn end_member(&mut self) -> Option<()> {
        self.separate()
    }

    pub fn end_object(&mut self) -> Option<()> {
        self.close(b'}')
    }

    /// Begins an object that stands for an instance of `class`.
    pub fn begin_instance(&mut self, class: &str) -> Option<()> {
        self.begin_object()?;
        self.name(CLASS_MEMBER)?;
        self.string(class)?;
        self.end_member()
    }

    pub fn begin_array(&mut self) -> Option<OpenArray> {
        self.text.push(b'[');
        self.enter().map(|()| self.no_items())
    }

    fn no_items(&self) -> OpenArray {
        let (start, strings) = (self.text.len(), self.strings);
        OpenArray { start, end: start, count: 0, removed: None, strings }
    }

    pub fn end_item(&mut self, array: &mut OpenArray) -> Option<()> {
        self.separate()?;
        if self.strings != array.strings {
            self.summarise_items(array)?;
            *array = self.no_items();
            return Some(());
        }
        (array.end, array.count) = (self.text.len(), array.count + 1);
        if array.end - array.start > LONGEST_NUMBERS {
            self.remove_items(array);
        }
        Some(())
    }

    fn remove_items(&mut self, array: &mut OpenArray) {
        let (hasher, size) = array.removed.get_or_insert_default();
        hasher.update(&self.text[array.start..array.end]);
        let removed = self.text.drain(array.start..array.end).len();
        (*size, self.dropped, array.end) = (*size + removed, self.dropped + removed, array.start);
    }

    /// If any of the array's last items have been removed, puts one item in the place of them all.
    fn summarise_items(&mut self, array: &mut OpenArray) -> Option<()> {
        if array.removed.is_some() {
            self.remove_items(array);
            let (hasher, size) = array.removed.take()?;
            let items = summary(&counted(array.count, "array item"), size, hasher);
            self.text.splice(array.start..array.start, format!("\"{items}\",").into_bytes());
        }
        Some(())
    }

    pub fn end_array(&mut self, mut array: OpenArray) -> Option<()> {
        self.summarise_items(&mut array)?;
        self.close(b']')
    }

    /// Begins to write a shared value again. `None` if too much has been copied, so that it must be a
    /// [`Self::reference`].
    pub fn begin_copy(&mut self) -> Option<OpenCopy> {
        let unfinished = self.copy_start.map_or(0, |start| self.spent() - start);
        (self.copied + unfinished < COPIED_BYTES).then(|| {
            let is_outermost = self.copy_start.is_none();
            self.copy_start = self.copy_start.or(Some(self.spent()));
            OpenCopy { is_outermost }
        })
    }

    pub fn end_copy(&mut self, copy: OpenCopy) {
        if let Some(start) = self.copy_start.take_if(|_| copy.is_outermost) {
            self.copied += self.spent() - start;
        }
    }

    /// Stands for the shared value with this number, where it contains itself or cannot be copied.
    pub fn reference(&mut self, number: usize) -> Option<()> {
        self.scalar(format!("<same as #{number}>"))
    }
}

//! Reads text as editors and shells on any system save it, and replaces a file in one step.

use std::borrow::Cow;
use std::fs::{self, Permissions};
use std::io::{self, Read, Write};
use std::os::unix::fs::PermissionsExt;
use std::path::Path;

const BYTE_ORDER_MARK: char = '\u{feff}';

/// A reader finds the old text or the new, never a part. Anyone may read the new file.
pub fn replace(path: &Path, text: &str) -> io::Result<()> {
    // Through a link, so that it is the linked file that changes.
    let path = fs::canonicalize(path).or_else(|_| std::path::absolute(path))?;
    let mut file = tempfile::NamedTempFile::new_in(path.parent().unwrap_or(&path))?;
    file.write_all(text.as_bytes())?;
    file.as_file().set_permissions(Permissions::from_mode(0o644))?;
    file.persist(&path).map(drop).map_err(|failure| failure.error)
}

/// Reads at most `limit` bytes of text. The error is a clause to follow the file's name.
pub fn read(source: impl Read, limit: usize) -> Result<String, String> {
    let mut bytes = Vec::new();
    // UTF-16 may take twice the room, and one byte more shows that there was too much.
    let most = 2 * limit as u64 + 3;
    source
        .take(most)
        .read_to_end(&mut bytes)
        .map_err(|error| format!("cannot be read: {error}"))?;
    let too_large = || format!("is larger than the limit of {limit} bytes");
    if bytes.len() as u64 == most {
        return Err(too_large());
    }
    let text = decode(&bytes)?;
    if text.len() > limit { Err(too_large()) } else { Ok(text.into_owned()) }
}

pub fn read_path(path: &Path, limit: usize) -> Result<String, String> {
    read(fs::File::open(path).map_err(|error| format!("cannot be opened: {error}"))?, limit)
}

/// UTF-8 or UTF-16, with or without a byte-order mark.
pub fn decode(bytes: &[u8]) -> Result<Cow<'_, str>, String> {
    let utf16 = |unit: fn([u8; 2]) -> u16| {
        let (pairs, odd) = bytes.as_chunks::<2>();
        let text = String::from_utf16(&pairs.iter().copied().map(unit).collect::<Vec<_>>()).ok();
        text.filter(|_| odd.is_empty())
            .map(|text| Cow::Owned(text.trim_start_matches(BYTE_ORDER_MARK).to_owned()))
            .ok_or_else(|| "is broken UTF-16; save it as UTF-8".to_owned())
    };
    match bytes {
        [0xff, 0xfe, ..] | [1..=0x7f, 0, ..] => utf16(u16::from_le_bytes),
        [0xfe, 0xff, ..] | [0, 1..=0x7f, ..] => utf16(u16::from_be_bytes),
        _ => match str::from_utf8(bytes) {
            Ok(text) => Ok(text.trim_start_matches(BYTE_ORDER_MARK).into()),
            Err(error) => {
                let before = &bytes[..error.valid_up_to()];
                let line = before.iter().filter(|byte| **byte == b'\n').count() + 1;
                Err(format!("is not UTF-8 (line {line}); save it as UTF-8"))
            }
        },
    }
}

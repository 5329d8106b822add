//! Reads UTF-8 or UTF-16 text up to a size limit, and replaces files atomically.

use std::fs::{self, Permissions};
use std::io::{self, Read, Write};
use std::os::unix::fs::PermissionsExt;
use std::path::Path;

/// Replaces the file atomically, so that no reader sees part of it. The new file is world-readable.
pub fn replace(path: &Path, text: &str) -> io::Result<()> {
    // Resolve symbolic links, so that the target is replaced and the link stays.
    let path = fs::canonicalize(path).or_else(|_| std::path::absolute(path))?;
    let mut file = tempfile::NamedTempFile::new_in(path.parent().unwrap_or(&path))?;
    file.write_all(text.as_bytes())?;
    file.as_file().set_permissions(Permissions::from_mode(0o644))?;
    file.persist(&path).map(drop).map_err(|failure| failure.error)
}

/// Reads at most `limit` bytes of text. An error is a phrase that follows the file's name: "is not UTF-8".
pub fn read(source: impl Read, limit: usize) -> Result<String, String> {
    let mut bytes = Vec::new();
    // UTF-16 takes up to twice the bytes, plus its mark. One byte more detects excess input.
    let most = 2 * limit as u64 + 3;
    let outcome = source.take(most).read_to_end(&mut bytes);
    outcome.map_err(|error| format!("cannot be read: {error}"))?;
    let too_large = || format!("is larger than the limit of {limit} bytes");
    if bytes.len() as u64 == most {
        return Err(too_large());
    }
    // A byte-order mark selects UTF-16. Without one, UTF-16 shows as NUL characters.
    let (text, encoding, has_errors) = encoding_rs::UTF_8.decode(&bytes);
    let is_misread = |line: &str| line.contains('\0') || (has_errors && line.contains('\u{fffd}'));
    if let Some(index) = text.lines().position(is_misread) {
        return Err(format!("is not {} (line {}); save it as UTF-8", encoding.name(), index + 1));
    }
    if text.len() > limit { Err(too_large()) } else { Ok(text.into_owned()) }
}

pub fn read_path(path: &Path, limit: usize) -> Result<String, String> {
    read(fs::File::open(path).map_err(|error| format!("cannot be opened: {error}"))?, limit)
}

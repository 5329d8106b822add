//! Reads the files that set up a connection: the password file, the service file and certificates.

use std::path::Path;
use std::{fs, io};

/// The file's text, which is UTF-8 unless a byte-order mark says UTF-16. Other bytes are replaced, since they may well
/// be in a comment.
pub fn read(file: &Path) -> io::Result<String> {
    Ok(encoding_rs::UTF_8.decode(&fs::read(file)?).0.into_owned())
}

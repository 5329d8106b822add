//! `--textfile`: the metrics file that the Prometheus node exporter's textfile collector reads.

use std::fs;
use std::path::{Path, PathBuf};

use crate::host::text_file;
use crate::model::*;

/// Accepts only `.prom` files. The collector reads no others, and a typo cannot replace a database.
pub fn parse(text: &str) -> Result<PathBuf, &'static str> {
    text.ends_with(".prom")
        .then(|| text.into())
        .ok_or("the collector reads only names that end in .prom")
}

/// Finds `--textfile` in the raw arguments, so that even a usage error can be written to it.
pub fn from_arguments() -> Option<PathBuf> {
    let words: Vec<_> = std::env::args_os().filter_map(|word| word.into_string().ok()).collect();
    let own = words.split(|word| word == "--").next()?;
    own.iter().enumerate().find_map(|(index, word)| match word.strip_prefix("--textfile")? {
        "" => parse(own.get(index + 1)?).ok(),
        rest => parse(rest.strip_prefix('=')?).ok(),
    })
}

pub fn write(file: &Path, metrics: &str) -> Result<()> {
    text_file::replace(file, metrics).map_err(|error| {
        let message = format!("{} could not be written: {}", file.display(), error.kind());
        Error::new(Code::Unavailable, message)
            .hint("its folder must exist, be writable, and have room for a second copy")
    })
}

/// Writes the metrics, or else empties or removes the file. Emptying works even on a full disk or
/// in a read-only folder.
pub fn write_or_discard(file: &Path, metrics: &str) -> Result<()> {
    if write(file, metrics).is_ok() || !file.is_file() {
        return Ok(());
    }
    fs::write(file, "").or_else(|_| fs::remove_file(file)).map_err(|error| {
        let message = format!("{} still holds old metrics: {error}", file.display());
        Error::new(Code::Unavailable, message)
            .hint("remove it; until then only its timestamp shows that it is stale")
    })
}

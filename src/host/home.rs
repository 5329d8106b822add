//! Expands `~` in paths.

use std::path::{Path, PathBuf};

/// Expands a leading `~`. A shell does not do so for a value in a file, or after `--db=`.
pub fn expand_home(path: &Path) -> PathBuf {
    match (path.strip_prefix("~"), std::env::home_dir()) {
        (Ok(rest), Some(home)) => home.join(rest),
        _ => path.to_owned(),
    }
}

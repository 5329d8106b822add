//! The home folder in a path.

use std::path::{Path, PathBuf};

/// A shell does this for an argument, but not for a value in a file, or after `--db=`.
pub fn expand_home(path: &Path) -> PathBuf {
    match (path.strip_prefix("~"), std::env::home_dir()) {
        (Ok(rest), Some(home)) => home.join(rest),
        _ => path.to_owned(),
    }
}

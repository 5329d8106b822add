//! Turns paths as people type them into paths that hold anywhere.

use std::path::{Path, PathBuf};

use crate::model::Location;

/// Expands a leading `~`. A shell does not do so for a value in a file, or after `--db=`.
pub fn expand_home(path: &Path) -> PathBuf {
    match (path.strip_prefix("~"), std::env::home_dir()) {
        (Ok(rest), Some(home)) => home.join(rest),
        _ => path.to_owned(),
    }
}

/// A database's name from any working directory. It holds no password.
pub fn absolute(location: &Location) -> String {
    match location {
        Location::File(path) => {
            std::path::absolute(path).unwrap_or(path.clone()).display().to_string()
        }
        Location::Agents(Some(home)) => {
            Location::Agents(std::path::absolute(home).ok()).to_string()
        }
        server => server.to_string(),
    }
}

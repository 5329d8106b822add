//! What holds for the project as a whole: its layers, its help, its generated files, its demo.

mod completions;
mod cycles;
mod demo;
mod docs;
mod help;
mod layers;
mod layout;
mod purity;
mod screens;
mod tree;

use std::path::{Path, PathBuf};

fn root() -> &'static Path {
    Path::new(env!("CARGO_MANIFEST_DIR"))
}

/// Every file below `folder`, sorted; none if there is no such folder.
fn files(folder: &Path) -> Vec<PathBuf> {
    let entries =
        std::fs::read_dir(folder).into_iter().flatten().map(|entry| entry.unwrap().path());
    let mut found: Vec<_> =
        entries.flat_map(|path| if path.is_dir() { files(&path) } else { vec![path] }).collect();
    found.sort();
    found
}

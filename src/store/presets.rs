//! The engines that runwatch knows by their tables: one mapping a file.

use std::sync::LazyLock;

use include_dir::{Dir, include_dir};

use crate::model::*;

static FILES: Dir = include_dir!("$CARGO_MANIFEST_DIR/src/store/presets");

/// Each has its file's name as its `preset`.
pub static PRESETS: LazyLock<Vec<Mapping>> = LazyLock::new(|| {
    let read = |file: &include_dir::File| {
        let name = file.path().file_name()?.to_str()?.strip_suffix(".toml")?;
        let mapping: Mapping =
            toml::from_slice(file.contents()).expect("a preset is a valid mapping");
        Some(Mapping { preset: Some(name.to_owned()), ..mapping })
    };
    FILES.files().filter_map(read).collect()
});

pub fn named(name: &str) -> Result<&'static Mapping> {
    let names = || PRESETS.iter().filter_map(|preset| preset.preset.as_deref());
    let wanted = name.trim().to_lowercase().replace(['_', ' '], "-");
    PRESETS.iter().find(|preset| preset.preset.as_ref() == Some(&wanted)).ok_or_else(|| {
        Error::new(
            Code::Config,
            format!("there is no preset `{name}`{}", did_you_mean(name, names())),
        )
        .hint(format!("the presets are {}", names().collect::<Vec<_>>().join(", ")))
    })
}

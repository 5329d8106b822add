//! The built-in mappings for workflow engines, one TOML file for each.

use std::sync::LazyLock;

use include_dir::{Dir, include_dir};

use crate::model::*;

static FILES: Dir = include_dir!("$CARGO_MANIFEST_DIR/src/store/presets");

/// The built-in mapping for one workflow engine.
pub struct Preset {
    /// The name of the preset's file, without `.toml`.
    pub name: &'static str,
    pub mapping: Mapping,
}

pub static PRESETS: LazyLock<Vec<Preset>> = LazyLock::new(|| {
    let read = |file: &'static include_dir::File| {
        let name = file.path().file_name()?.to_str()?.strip_suffix(".toml")?;
        let mapping = toml::from_str(file.contents_utf8()?).expect("a preset is a valid mapping");
        Some(Preset { name, mapping: Mapping { preset: Some(name.to_owned()), ..mapping } })
    };
    FILES.files().filter_map(read).collect()
});

pub fn named(name: &str) -> Result<&'static Preset> {
    let names = || PRESETS.iter().map(|preset| preset.name);
    let wanted = name.trim().to_lowercase().replace(['_', ' '], "-");
    PRESETS.iter().find(|preset| preset.name == wanted).ok_or_else(|| {
        Error::new(
            Code::Config,
            format!("there is no preset `{name}`{}", did_you_mean(name, names())),
        )
        .hint(format!("the presets are {}", names().collect::<Vec<_>>().join(", ")))
    })
}

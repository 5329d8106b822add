//! The engines that runwatch knows by their tables: one mapping a file.

use std::sync::LazyLock;

use include_dir::{Dir, include_dir};

use crate::model::*;

static FILES: Dir = include_dir!("$CARGO_MANIFEST_DIR/src/store/presets");

pub struct Preset {
    /// Its file's.
    pub name: &'static str,
    pub tables: Vec<String>,
    text: &'static str,
}

/// Every read looks for their tables, so only that line is parsed until one fits.
pub static PRESETS: LazyLock<Vec<Preset>> = LazyLock::new(|| {
    let read = |file: &'static include_dir::File| {
        let name = file.path().file_name()?.to_str()?.strip_suffix(".toml")?;
        let text = file.contents_utf8()?;
        let line = text.lines().find(|line| line.starts_with("tables = "));
        Some(Preset { name, tables: parse(line.expect("a preset names its tables")).tables, text })
    };
    FILES.files().filter_map(read).collect()
});

impl Preset {
    pub fn mapping(&self) -> Mapping {
        Mapping { preset: Some(self.name.to_owned()), ..parse(self.text) }
    }
}

fn parse(text: &str) -> Mapping {
    toml::from_str(text).expect("a preset is a valid mapping")
}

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

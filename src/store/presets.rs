//! The built-in mappings for workflow engines, one TOML file for each.

use std::sync::LazyLock;

use include_dir::{Dir, include_dir};

use super::sql_text::listed;
use crate::model::*;

static FILES: Dir = include_dir!("$CARGO_MANIFEST_DIR/src/store/presets");

/// A built-in mapping for one workflow engine, with the tables by which the engine is recognised.
pub struct Preset {
    /// The name of the preset's file, without `.toml`.
    pub name: &'static str,
    pub tables: Vec<String>,
    text: &'static str,
}

/// Every read looks for the presets' tables, and parsing all files would slow a short read by a
/// fifth. So only the `tables` line is parsed until a preset fits. It is read as JSON, which spares
/// loading the TOML parser.
pub static PRESETS: LazyLock<Vec<Preset>> = LazyLock::new(|| {
    let read = |file: &'static include_dir::File| {
        let name = file.path().file_name()?.to_str()?.strip_suffix(".toml")?;
        let text = file.contents_utf8()?;
        let list = text.lines().find_map(|line| line.strip_prefix("tables = "));
        let tables = list.and_then(|list| serde_json::from_str(list).ok());
        Some(Preset { name, tables: tables.expect("a preset lists its tables on one line"), text })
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
        let message = format!("there is no preset `{name}`{}", did_you_mean(name, names()));
        Error::new(Code::Config, message).hint(format!("the presets are {}", listed(names())))
    })
}

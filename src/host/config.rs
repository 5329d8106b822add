//! The configuration file. It is never looked for in the working directory, where agents write.

pub mod secret;
mod values;
pub mod watch;
use self::values::{count, duration};
use self::watch::WatchConfig;
use super::home::expand_home;
use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use etcetera::BaseStrategy;
use serde::Deserialize;
use toml::Spanned;

use super::{service, text_file};
use crate::model::*;

const USUAL_FILE: &str = "runwatch/config.toml";
const LARGEST_BYTES: usize = 1024 * 1024;

#[derive(Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Config {
    #[serde(deserialize_with = "count")]
    pub slots: Option<usize>,
    #[serde(deserialize_with = "count")]
    pub min_sources: Option<usize>,
    #[serde(deserialize_with = "duration")]
    pub timeout: Option<Span>,
    /// For the mapped sources that name none of their own.
    pub ledger: Option<String>,
    pub sources: BTreeMap<String, Spanned<SourceEntry>>,
    pub watch: WatchConfig,
    /// Where it was read from.
    #[serde(skip)]
    pub file: Option<PathBuf>,
    /// It was named by a flag or a variable, so a suggested command must name it too.
    #[serde(skip)]
    pub is_named: bool,
}

#[derive(Debug, Deserialize)]
#[serde(try_from = "Mapping")]
pub struct SourceEntry {
    /// A path, a glob or a URL.
    pub db: String,
    /// A path, a URL or another source's name.
    pub beats_from: Option<String>,
    pub ledger: Option<String>,
    /// `None` where it has no other key.
    pub mapping: Option<Arc<Mapping>>,
}

impl TryFrom<Mapping> for SourceEntry {
    type Error = String;

    fn try_from(mut mapping: Mapping) -> Result<Self, String> {
        let place = |key: &str, text: String| match refuse_keywords(&text) {
            Err(why) => Err(format!("`{key}`: {why}")),
            Ok(()) if text.trim().is_empty() => {
                Err(format!("`{key}`: expected a path, a glob or a URL"))
            }
            Ok(()) => Ok(text.trim().to_owned()),
        };
        let db = place("db", mapping.db.take().ok_or("missing field `db`")?)?;
        let beats_from =
            mapping.beats_from.take().map(|text| place("beats_from", text)).transpose()?;
        let ledger = mapping.ledger.take().map(|text| place("ledger", text)).transpose()?;
        let has_base = mapping.has_base();
        if !has_base && mapping.queries().iter().any(|query| query.is_some()) {
            return Err("a mapping needs a `runs` query, or a `preset` to amend".to_owned());
        }
        let matters = beats_from.is_some() || ledger.is_some() || mapping != Mapping::default();
        Ok(Self { db, beats_from, ledger, mapping: matters.then(|| Arc::new(mapping)) })
    }
}

impl Config {
    /// Where its relative paths begin.
    pub fn folder(&self) -> &Path {
        self.file.as_deref().and_then(Path::parent).unwrap_or(Path::new(""))
    }

    /// The name of a source as the file spells it, whether its accents were typed composed or decomposed.
    pub fn source_name(&self, typed: &str) -> Option<&String> {
        let exact = self.sources.get_key_value(typed).map(|(name, _)| name);
        exact.or_else(|| self.sources.keys().find(|name| composed(name) == composed(typed)))
    }

    /// A path, which starts at the file's folder; a URL; or a source's name.
    pub fn locate(&self, text: &str) -> Location {
        let beside = self.folder();
        let other = self.source_name(text).map(|name| self.sources[name].get_ref());
        match Location::parse(other.map_or(text, |other| &other.db)) {
            Location::File(path) => Location::File(beside.join(expand_home(&path))),
            server => server,
        }
    }

    /// `own` is what a source's entry says.
    pub fn ledger(&self, own: Option<&String>) -> Option<LedgerPlace> {
        let personal = service::own_database();
        let Some(named) = own.or(self.ledger.as_ref()) else {
            return personal.map(LedgerPlace::file);
        };
        let location = self.locate(named.trim());
        // Those who share the configuration see the second marker, whichever account they use.
        let folders =
            [&personal, &self.file].into_iter().filter_map(|file| file.as_ref()?.parent());
        let marker =
            format!(".runwatch-ledger-{}", &digest(super::home::absolute(&location))[..10]);
        let marker_files = folders.map(|folder| folder.join(&marker)).collect();
        Some(LedgerPlace { location, is_configured: true, personal, marker_files })
    }

    /// The named file, which must exist; or else the user's own, which need not.
    pub fn load(named: Option<&Path>) -> Result<Self> {
        let usual = || {
            let own = etcetera::choose_base_strategy().ok().map(|folders| folders.config_dir());
            let shared = std::env::var_os("XDG_CONFIG_DIRS")
                .filter(|list| !list.is_empty())
                .unwrap_or("/etc/xdg".into());
            let shared = std::env::split_paths(&shared).filter(|folder| folder.is_absolute());
            // `try_exists` fails for a folder that cannot be entered; that is reported, not taken for absence.
            let own = own
                .map(|folder| folder.join(USUAL_FILE))
                .filter(|file| file.try_exists().unwrap_or(true));
            own.or_else(|| shared.map(|folder| folder.join(USUAL_FILE)).find(|file| file.exists()))
        };
        let Some(file) = named.map(expand_home).or_else(usual) else { return Ok(Self::default()) };
        let unreadable = |why: String| {
            Error::new(Code::Config, format!("the configuration {} {why}", file.display()))
                .hint("check --config or RUNWATCH_CONFIG")
        };
        let text = text_file::read_path(&file, LARGEST_BYTES).map_err(unreadable)?;
        // A lone CR is how classic Mac editors end a line.
        let text = text.replace("\r\n", "\n").replace('\r', "\n");
        let mut config: Self = toml::from_str(&text).map_err(|error| {
            fault(&file, &text, error.span().map_or(0, |span| span.start), error.message())
        })?;
        if let Some(why) = config.ledger.as_deref().and_then(|text| {
            refuse_keywords(text)
                .err()
                .or(text.trim().is_empty().then_some("expected a path or a URL"))
        }) {
            return Err(Error::new(Code::Config, format!("{}: `ledger`: {why}", file.display())));
        }
        config
            .watch
            .settle(file.parent().unwrap_or(Path::new("")))
            .map_err(|why| Error::new(Code::Config, format!("{}: {why}", file.display())))?;
        config.file = Some(file);
        config.is_named = named.is_some();
        Ok(config)
    }
}

/// Names the file, the line and the key, and never quotes a value: some are secrets.
fn fault(file: &Path, text: &str, offset: usize, message: &str) -> Error {
    let number =
        text.as_bytes()[..offset.min(text.len())].iter().filter(|byte| **byte == b'\n').count();
    let line = text.lines().nth(number).unwrap_or_default().trim();
    // A secret that was pasted alone may end in `=`.
    let is_bare = |character: char| character.is_ascii_alphanumeric() || "_-.".contains(character);
    let key = line.split_once('=').filter(|(_, value)| !value.trim_matches(['=', ' ']).is_empty());
    let key =
        key.map(|(key, _)| key.trim()).filter(|key| !key.is_empty() && key.chars().all(is_bare));
    let table = line.strip_prefix('[').and_then(|rest| rest.strip_suffix(']'));
    let key = key.or(table
        .filter(|name| name.trim_matches(['[', ']']).chars().all(is_bare))
        .and(Some(line)));
    let quoted: Vec<_> = message.split('`').skip(1).step_by(2).collect();
    let (message, hint) = match (message.starts_with("unknown field"), quoted.split_first()) {
        (true, Some((unknown, known))) => (
            format!("unknown key `{unknown}`{}", did_you_mean(unknown, known.iter().copied())),
            match *unknown {
                "receivers" | "receiver" => {
                    "each receiver is a table under [[watch.receivers]]".to_owned()
                }
                "notify" | "webhook" | "ping" => {
                    "it belongs under [watch], above the first receiver".to_owned()
                }
                "slots" | "min_sources" | "ledger" => {
                    "it belongs above the first [table]".to_owned()
                }
                key if Policy::knows(key) => "thresholds go under [sources.NAME.policy], \
                     or into the database with `runwatch policy set`"
                    .to_owned(),
                _ => format!("the keys here are {}", known.join(", ")),
            },
        ),
        _ => {
            let message = match message
                .strip_prefix("invalid type: string")
                .and_then(|rest| rest.rsplit_once(", expected"))
            {
                Some((_, expected)) => format!("expected{expected}, and found text in quotes"),
                None => message.trim().to_owned(),
            };
            let hint = match () {
                () if line.starts_with("```") => "remove the Markdown fence around the text",
                () if line.contains("receivers") || line.starts_with("kind") => {
                    "each receiver is a table under [[watch.receivers]], \
                     with a `kind` and a `url`"
                }
                () if line.starts_with("[[") => "write each source as a table: [sources.NAME]",
                () if line.contains(['\u{201c}', '\u{201d}', '\u{2018}', '\u{2019}']) => {
                    "the line has curly quotes; use straight ones"
                }
                () if line.contains(['\u{a0}', '\u{3000}', '\u{200b}', '\u{feff}']) => {
                    "the line has an invisible or non-breaking space; retype it"
                }
                () if line.contains('\\') => {
                    "in \"double quotes\" a backslash starts an escape; use 'single quotes'"
                }
                () => "the file is TOML: key = \"text\", or key = 8",
            };
            (
                key.map_or_else(|| message.clone(), |key| format!("`{key}`: {message}")),
                hint.to_owned(),
            )
        }
    };
    Error::new(Code::Config, format!("{}:{}: {message}", file.display(), number + 1)).hint(hint)
}

/// psql's `host=… password=…`, which would otherwise be taken for a file's name and printed.
pub fn refuse_keywords(text: &str) -> Result<(), &'static str> {
    let is_keyword = |word: &str| {
        ["password=", "dbname=", "host=", "service="].iter().any(|key| word.starts_with(key))
    };
    match text.split_whitespace().any(is_keyword) && !Path::new(text).exists() {
        true => Err(
            "a PostgreSQL database is named by a URL, such as postgres://user@host/name, not by keywords",
        ),
        false => Ok(()),
    }
}

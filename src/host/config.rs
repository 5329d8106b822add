//! The configuration file. It is never looked for in the working directory, where agents write.

pub mod secret;
mod values;
pub mod watch;

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use etcetera::BaseStrategy;
use serde::Deserialize;
use toml::Spanned;

use self::values::{count, duration};
use self::watch::WatchConfig;
use super::home::{absolute, expand_home};
use super::{service, text_file};
use crate::model::*;

const USUAL_FILE: &str = "runwatch/config.toml";
const LARGEST_BYTES: usize = 1024 * 1024;

/// The contents of the configuration file.
#[derive(Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Config {
    #[serde(deserialize_with = "count")]
    pub slots: Option<usize>,
    #[serde(deserialize_with = "count")]
    pub min_sources: Option<usize>,
    #[serde(deserialize_with = "duration")]
    pub timeout: Option<Span>,
    /// The ledger of every mapped source that does not name its own.
    pub ledger: Option<String>,
    pub sources: BTreeMap<String, Spanned<SourceEntry>>,
    pub watch: WatchConfig,
    /// The file that the configuration was read from.
    #[serde(skip)]
    pub file: Option<PathBuf>,
    /// Whether a flag or a variable named the file. A suggested command must then name it too.
    #[serde(skip)]
    pub is_named: bool,
}

/// One `[sources.NAME]` table of the configuration file: a run database to read, with its mapping, ledger and beats.
#[derive(Debug, Deserialize)]
#[serde(try_from = "Mapping")]
pub struct SourceEntry {
    /// A path, a glob or a URL.
    pub db: String,
    /// A path, a URL or another source's name.
    pub beats_from: Option<String>,
    pub ledger: Option<String>,
    /// `None` if the table has no key other than `db`.
    pub mapping: Option<Arc<Mapping>>,
}

impl TryFrom<Mapping> for SourceEntry {
    type Error = String;

    fn try_from(mut mapping: Mapping) -> Result<Self, String> {
        let location = |key: &str, text: Option<String>| {
            text.map(|text| checked_location(key, &text, "a path, a glob or a URL")).transpose()
        };
        let db = location("db", mapping.db.take())?.ok_or("missing field `db`")?;
        let beats_from = location("beats_from", mapping.beats_from.take())?;
        let ledger = location("ledger", mapping.ledger.take())?;
        if !mapping.has_base() && mapping.queries().iter().any(|query| query.is_some()) {
            return Err("a mapping needs a `runs` query, or a `preset` to amend".to_owned());
        }
        let matters = beats_from.is_some() || ledger.is_some() || mapping != Mapping::default();
        Ok(Self { db, beats_from, ledger, mapping: matters.then(|| Arc::new(mapping)) })
    }
}

/// The trimmed value of a `key` that names a database. `expected` says what the key takes.
fn checked_location(key: &str, text: &str, expected: &str) -> Result<String, String> {
    refuse_keywords(text).map_err(|why| format!("`{key}`: {why}"))?;
    match text.trim() {
        "" => Err(format!("`{key}`: expected {expected}")),
        text => Ok(text.to_owned()),
    }
}

impl Config {
    /// The folder from which the file's relative paths start.
    pub fn folder(&self) -> &Path {
        self.file.as_deref().and_then(Path::parent).unwrap_or(Path::new(""))
    }

    /// The name of a source as the file spells it, whether its accents were typed composed or decomposed.
    pub fn source_name(&self, typed: &str) -> Option<&String> {
        let exact = self.sources.get_key_value(typed).map(|(name, _)| name);
        exact.or_else(|| self.sources.keys().find(|name| composed(name) == composed(typed)))
    }

    /// Resolves a path, a URL or a source's name. A relative path starts at the file's folder.
    pub fn locate(&self, text: &str) -> Location {
        let other = self.source_name(text).map(|name| self.sources[name].get_ref());
        match Location::parse(other.map_or(text, |other| &other.db)) {
            Location::File(path) => Location::File(self.folder().join(expand_home(&path))),
            server => server,
        }
    }

    /// The ledger of a source whose entry has `own` as its `ledger` key.
    pub fn ledger(&self, own: Option<&String>) -> Option<SideLocation> {
        let personal = service::default_state_db();
        let Some(named) = own.or(self.ledger.as_ref()) else {
            return personal.map(SideLocation::file);
        };
        let location = self.locate(named.trim());
        // Those who share the configuration see the second marker, whichever account they use.
        let folders =
            [&personal, &self.file].into_iter().filter_map(|file| file.as_ref()?.parent());
        let marker = format!(".runwatch-ledger-{}", &digest(absolute(&location))[..10]);
        let marker_files = folders.map(|folder| folder.join(&marker)).collect();
        Some(SideLocation { location, is_configured: true, personal, marker_files })
    }

    /// Loads the named file, which must exist. With no name, loads the user's or the system's file
    /// if there is one.
    pub fn load(named: Option<&Path>) -> Result<Self> {
        let Some(file) = named.map(expand_home).or_else(usual_file) else {
            return Ok(Self::default());
        };
        let unreadable = |why: String| {
            Error::new(Code::Config, format!("the configuration {} {why}", file.display()))
                .hint("check --config or RUNWATCH_CONFIG")
        };
        let text = text_file::read_path(&file, LARGEST_BYTES).map_err(unreadable)?;
        // A lone CR is how classic Mac editors end a line.
        let text = text.replace("\r\n", "\n").replace('\r', "\n");
        let mut config: Self = toml::from_str(&text).map_err(|error| {
            syntax_error(&file, &text, error.span().map_or(0, |span| span.start), error.message())
        })?;
        let invalid = |why: String| Error::new(Code::Config, format!("{}: {why}", file.display()));
        if let Some(ledger) = &config.ledger {
            checked_location("ledger", ledger, "a path or a URL").map_err(invalid)?;
        }
        config.watch.resolve(file.parent().unwrap_or(Path::new(""))).map_err(invalid)?;
        config.file = Some(file);
        config.is_named = named.is_some();
        Ok(config)
    }
}

fn usual_file() -> Option<PathBuf> {
    let own = etcetera::choose_base_strategy().ok().map(|it| it.config_dir().join(USUAL_FILE));
    let shared = std::env::var_os("XDG_CONFIG_DIRS").filter(|list| !list.is_empty());
    let shared = shared.unwrap_or("/etc/xdg".into());
    let shared = std::env::split_paths(&shared).filter(|folder| folder.is_absolute());
    // `try_exists` fails for a folder that cannot be entered; that is reported, not taken for absence.
    let own = own.filter(|file| file.try_exists().unwrap_or(true));
    own.or_else(|| shared.map(|folder| folder.join(USUAL_FILE)).find(|file| file.exists()))
}

/// Words an error at byte `offset` of the file. It names the line and the key, and never quotes a
/// value, since some values are secrets.
fn syntax_error(file: &Path, text: &str, offset: usize, message: &str) -> Error {
    let number = text.bytes().take(offset).filter(|byte| *byte == b'\n').count();
    let line = text.lines().nth(number).unwrap_or_default().trim_ascii();
    let error = |message: &str| {
        Error::new(Code::Config, format!("{}:{}: {message}", file.display(), number + 1))
    };
    // serde gives the unknown key and the known ones only in its message, each in backticks.
    let quoted: Vec<_> = message.split('`').skip(1).step_by(2).collect();
    if let [unknown, known @ ..] = &quoted[..]
        && message.starts_with("unknown field")
    {
        let hint = if Policy::knows(unknown) {
            "thresholds go under [sources.NAME.policy], or into the database with `runwatch policy set`".to_owned()
        } else {
            format!("the keys here are {}", known.join(", "))
        };
        let suggestion = did_you_mean(unknown, known.iter().copied());
        return error(&format!("unknown key `{unknown}`{suggestion}")).hint(hint);
    }
    let wrong_type = message.strip_prefix("invalid type: string");
    let message = match wrong_type.and_then(|rest| rest.rsplit_once(", expected")) {
        Some((_value, expected)) => format!("expected{expected}, and found text in quotes"),
        None => message.trim().to_owned(),
    };
    // Pasted text brings curly quotes, invisible spaces and Markdown fences.
    let hint = match line.chars().find(|character| !character.is_ascii() || *character == '`') {
        Some(odd) => format!(
            "the line has the character {odd:?}; TOML takes only straight quotes and plain spaces"
        ),
        None => "the file is TOML, with tables such as [sources.NAME] and [[watch.receivers]]"
            .to_owned(),
    };
    error(&key_of(line).map_or(message.clone(), |key| format!("`{key}`: {message}"))).hint(hint)
}

/// The key that a line sets, or the whole line if it is a table's header.
fn key_of(line: &str) -> Option<&str> {
    let key = match line.split_once('=') {
        // A secret that was pasted alone may end in `=`.
        Some((key, value)) if !value.trim_matches(['=', ' ']).is_empty() => key.trim(),
        None if line.starts_with('[') => line,
        _ => return None,
    };
    let is_plain = key.chars().all(|it| it.is_ascii_alphanumeric() || "_-.[]".contains(it));
    (is_plain && !key.is_empty()).then_some(key)
}

/// Refuses a connection string such as `host=… password=…`, which would otherwise be taken for a
/// file name and printed.
pub fn refuse_keywords(text: &str) -> Result<(), &'static str> {
    const KEYWORDS: [&str; 4] = ["password=", "dbname=", "host=", "service="];
    const REFUSAL: &str = "a PostgreSQL database is named by a URL, such as postgres://user@host/name, not by keywords";
    let is_keyword = |word: &str| KEYWORDS.iter().any(|key| word.starts_with(key));
    let is_refused = text.split_whitespace().any(is_keyword) && !Path::new(text).exists();
    if is_refused { Err(REFUSAL) } else { Ok(()) }
}

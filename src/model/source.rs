//! The databases that a command was pointed at.

use std::fmt;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use super::{CommandLine, ImportScope, Mapping, ServerUrl, SourceName, Time, without_password};
use percent_encoding::percent_decode_str;

/// A database that runwatch reads runs from: where it is, and how it is configured.
#[derive(Clone, Debug)]
pub struct Source {
    pub name: SourceName,
    pub location: Location,
    /// The source's entry in the configuration, if that gives more than a location.
    pub mapping: Option<Arc<Mapping>>,
    /// The separate database that holds this source's `heartbeats` table, if there is one.
    pub beats_from: Option<Location>,
    /// The named ledger, or else the user's own state database. It is used only if the source is mapped.
    pub ledger: Option<SideLocation>,
    /// The name of its entry in the configuration.
    pub entry: Option<String>,
    /// What each source in the configuration is called in a ledger: its `identity`, or else its name.
    pub configured_names: Vec<String>,
    /// The configuration file that a suggested command needs in order to find and read this source.
    pub config: Option<PathBuf>,
    /// The configuration that a flag or a variable named. `watch` finds its receivers there.
    pub named_config: Option<PathBuf>,
    /// The value of `--db` that selects this source. It never contains a password.
    pub argument: String,
    /// The globs that matched this file, as absolute patterns.
    pub globs: Vec<String>,
    /// Where a read keeps what later reads need to know of this source.
    pub state_folder: Option<PathBuf>,
    /// The runs to load, if this source is imported.
    pub scope: Arc<ImportScope>,
}

impl Source {
    /// A suggested command for this source that takes one argument, such as a run id.
    pub fn about(&self, subcommand: &str, argument: &str) -> CommandLine {
        self.aim(CommandLine::new(subcommand).argument(argument))
    }

    /// A source named by its path or URL.
    pub fn at(text: &str) -> Self {
        let location = Location::parse(text);
        let argument = location.to_string();
        Self {
            name: SourceName::new(&argument),
            location,
            mapping: None,
            beats_from: None,
            ledger: None,
            entry: None,
            configured_names: Vec::new(),
            config: None,
            named_config: None,
            argument,
            globs: Vec::new(),
            state_folder: None,
            scope: Arc::default(),
        }
    }

    /// Points a suggested command at this source.
    pub fn aim(&self, command: CommandLine) -> CommandLine {
        self.aim_with(command, self.config.as_deref())
    }

    /// Points a suggested `watch` command at this source, and at the configuration that lists the receivers.
    pub fn aim_with_receivers(&self, command: CommandLine) -> CommandLine {
        self.aim_with(command, self.named_config.as_deref())
    }

    fn aim_with(&self, command: CommandLine, config: Option<&Path>) -> CommandLine {
        command.option("--db", &self.argument).option_if("--config", config.map(Path::display))
    }

    /// The flags that choose this source, for a hint.
    pub fn flags(&self) -> String {
        self.aim(CommandLine::foreign(String::new())).to_string().trim_start().to_owned()
    }
}

/// Where a database of runwatch's own is, for the watchdog's state or for mapped sources' records: the one that
/// the `ledger` key names, the user's own state database, or a spare.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct SideLocation {
    pub location: Location,
    /// The configuration names it.
    pub is_configured: bool,
    /// The user's own state database, if another is named. Version 0.1 may have left records there.
    pub personal: Option<PathBuf>,
    /// Files that are created once a named ledger has been used. They tell a ledger that has gone
    /// missing from one that has not been created yet.
    pub marker_files: Vec<PathBuf>,
}

impl SideLocation {
    /// A file of the user's own, which the configuration does not name.
    pub fn file(path: PathBuf) -> Self {
        let location = Location::File(path);
        Self { location, is_configured: false, personal: None, marker_files: Vec::new() }
    }
}

/// Where a source is: a SQLite file, a PostgreSQL server, Cloudflare D1, or coding agents' own files.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Location {
    File(PathBuf),
    Postgres(ServerUrl),
    /// `d1://ACCOUNT/DATABASE`
    D1(ServerUrl),
    /// `agents:` for the user's own home folder, or `agents:HOME`
    Agents(Option<PathBuf>),
}

impl Location {
    /// Parses a path or URL. It accepts applications' forms too, such as `postgresql+psycopg://` and `jdbc:`.
    pub fn parse(text: &str) -> Self {
        let url = text.trim();
        let (is_jdbc, url) = url.strip_prefix("jdbc:").map_or((false, url), |url| (true, url));
        let Some((scheme, rest)) = url.split_once(':') else { return Self::File(text.into()) };
        let file = |path: &str| {
            let path = path.split('?').next().unwrap_or(path);
            Self::File(percent_decode_str(path).decode_utf8_lossy().into_owned().into())
        };
        let scheme = scheme.trim().to_lowercase();
        let looks_like_uri = rest.starts_with("./") || rest.starts_with('/') || rest.contains('?');
        match (scheme.split('+').next().unwrap_or_default(), rest.strip_prefix("//")) {
            (name @ ("postgres" | "postgresql"), Some(_)) => {
                let url = ServerUrl(format!("{name}:{rest}"));
                Self::Postgres(if is_jdbc { url.with_jdbc_defaults() } else { url })
            }
            ("agents", None) => Self::Agents((!rest.is_empty()).then(|| rest.into())),
            ("d1", Some(_)) => Self::D1(ServerUrl(url.to_owned())),
            // As SQLAlchemy has it, an absolute path takes a fourth slash.
            ("sqlite" | "sqlite3", Some(path)) if path != "/:memory:" => {
                file(path.strip_prefix('/').unwrap_or(path))
            }
            ("sqlite", None) if is_jdbc => file(rest),
            ("file", Some(path)) => file(path.strip_prefix("localhost").unwrap_or(path)),
            ("file", None) if looks_like_uri => file(rest),
            _ => Self::File(text.into()),
        }
    }
}

impl fmt::Display for Location {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::File(path) => f.write_str(&without_password(&path.to_string_lossy())),
            Self::Postgres(url) | Self::D1(url) => url.fmt(f),
            Self::Agents(home) => {
                write!(f, "agents:{}", home.as_deref().unwrap_or(Path::new("")).display())
            }
        }
    }
}

/// The suffixes of the files that SQLite creates beside a database.
pub const COMPANIONS: [&str; 3] = ["-wal", "-shm", "-journal"];
/// What is added to a mapped SQLite database's name for its default ledger.
pub const LEDGER_SUFFIX: &str = ".runwatch";

pub fn companion(path: &Path, suffix: &str) -> PathBuf {
    let mut name = path.as_os_str().to_owned();
    name.push(suffix);
    name.into()
}

/// How far a PostgreSQL read replica lags its primary, so that replication lag is not taken for stuck runs.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Standby {
    /// The latest time up to which the standby is known to have all of its primary's writes.
    pub current_at: Option<Time>,
    pub clock: Time,
}

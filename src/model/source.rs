//! The databases that a command was pointed at.

use std::collections::BTreeMap;
use std::fmt;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use schemars::JsonSchema;
use serde::Serialize;

use super::{CommandLine, SourceName, State};

#[derive(Clone, Debug)]
pub struct Source {
    pub name: SourceName,
    pub location: Location,
    pub mapping: Option<Arc<Mapping>>,
    /// The configuration without which `--db` would not find the source, or not read it right.
    pub config: Option<PathBuf>,
    /// What to pass to `--db` to come back here. Never holds a password.
    pub argument: String,
}

impl Source {
    /// A source named by its path or URL.
    pub fn at(text: &str) -> Self {
        let location = Location::parse(text);
        let argument = location.to_string();
        Self { name: SourceName::new(&argument), location, mapping: None, config: None, argument }
    }

    /// Points a suggested command at this source.
    pub fn aim(&self, command: CommandLine) -> CommandLine {
        let command = command.option("--db", &self.argument);
        match &self.config {
            Some(file) => command.option("--config", file.display()),
            None => command,
        }
    }
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Location {
    File(PathBuf),
    Postgres(ServerUrl),
}

impl Location {
    pub fn parse(text: &str) -> Self {
        let scheme = text.split_once("://").map(|(scheme, _)| scheme.trim().to_lowercase());
        match scheme.as_deref() {
            Some("postgres" | "postgresql") => Self::Postgres(ServerUrl(text.trim().to_owned())),
            _ => Self::File(text.into()),
        }
    }
}

impl fmt::Display for Location {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::File(path) => f.write_str(&without_password(&path.to_string_lossy())),
            Self::Postgres(url) => url.fmt(f),
        }
    }
}

/// A connection URL. It prints without its password, in debug output too.
#[derive(Clone, PartialEq, Eq)]
pub struct ServerUrl(String);

impl ServerUrl {
    /// With the password: for connecting, and for nothing that is printed or stored.
    pub fn secret(&self) -> &str {
        &self.0
    }

    #[cfg(feature = "postgres")]
    pub fn parts(&self) -> UrlParts<'_> {
        UrlParts::of(self.secret().split_once("://").map_or("", |(_, rest)| rest))
    }
}

/// What follows a URL's scheme, still percent-encoded. Connecting and printing split it the same
/// way, so what is taken for the password is what is hidden.
pub struct UrlParts<'a> {
    pub user: Option<&'a str>,
    #[cfg(feature = "postgres")]
    pub password: Option<&'a str>,
    /// Hosts, ports and path.
    pub address: &'a str,
    pub query: &'a str,
}

impl<'a> UrlParts<'a> {
    /// A password is often pasted raw, with `@`, `/` or `?` in it.
    fn of(rest: &'a str) -> Self {
        let opens_query = |at: &usize| {
            let (before, after) = (&rest[..*at], &rest[at + 1..]);
            let is_word = |key: &str| {
                key.bytes().all(|byte| byte.is_ascii_alphabetic() || b"_-".contains(&byte))
            };
            let has_key = after.split_once('=').is_some_and(|(key, _)| is_word(key));
            let host = before.split('/').next().unwrap_or_default();
            let has_port =
                |(_, port): (&str, &str)| port.ends_with(']') || port.parse::<u16>().is_ok();
            let is_address = before.contains('@') || host.rsplit_once(':').is_none_or(has_port);
            !after.contains('@') || (has_key && is_address)
        };
        let split = rest.match_indices('?').map(|(at, _)| at).find(opens_query);
        let (address, query) = split.map_or((rest, ""), |at| (&rest[..at], &rest[at + 1..]));
        let (login, address) = address
            .rsplit_once('@')
            .map_or((None, address), |(login, address)| (Some(login), address));
        Self {
            user: login.and_then(|login| login.split(':').next()),
            #[cfg(feature = "postgres")]
            password: login.and_then(|login| Some(login.split_once(':')?.1)),
            address,
            query,
        }
    }
}

impl fmt::Display for ServerUrl {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&without_password(&self.0))
    }
}

impl fmt::Debug for ServerUrl {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}

/// psql's `host=… password=…`, which would otherwise be taken for a file's name and printed.
pub fn refuse_keywords(text: &str) -> Result<(), &'static str> {
    let is_keyword =
        |word: &str| ["password=", "dbname=", "host="].iter().any(|key| word.starts_with(key));
    match text.split_whitespace().any(is_keyword) && !std::path::Path::new(text).exists() {
        true => Err(
            "a PostgreSQL database is named by a URL, such as postgres://user@host/name, not by keywords",
        ),
        false => Ok(()),
    }
}

/// Any URL, since one with a mistyped scheme is taken for a path and still holds its password.
pub fn without_password(text: &str) -> String {
    let Some((scheme, rest)) = text.split_once("://") else { return text.to_owned() };
    let UrlParts { user, address, query, .. } = UrlParts::of(rest);
    // A piece with no `=` may be the rest of a password that holds an `&`.
    let is_shown = |pair: &&str| {
        pair.split_once('=').is_some_and(|(key, _)| {
            !percent_encoding::percent_decode_str(key)
                .decode_utf8_lossy()
                .to_lowercase()
                .ends_with("password")
        })
    };
    let kept: Vec<_> = query.split('&').filter(is_shown).collect();
    let login = user.map(|user| format!("{user}@")).unwrap_or_default();
    let mark = if kept.is_empty() { "" } else { "?" };
    format!("{scheme}://{login}{address}{mark}{}", kept.join("&"))
}

/// How to read a database with a schema of its own. Each query yields one public table.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Mapping {
    pub runs: String,
    pub progress: Option<String>,
    pub heartbeats: Option<String>,
    /// Their names for states, in upper case, to ours.
    pub states: BTreeMap<String, State>,
}

/// What runwatch may do with a database.
#[derive(Clone, Copy, Debug, PartialEq, Eq, strum::Display, Serialize, JsonSchema)]
#[strum(serialize_all = "lowercase")]
#[serde(rename_all = "lowercase")]
pub enum Access {
    /// Its owner made it; read only, until `init`.
    Plain,
    /// Made or adopted by `init`.
    Adopted,
    /// Read through a mapping; read only.
    Mapped,
    /// A copy, judged as of the moment when it was taken; read only.
    Snapshot,
}

#[cfg(test)]
mod tests;

/// What SQLite adds to a database's name for its own files beside it.
pub const COMPANIONS: [&str; 3] = ["-wal", "-shm", "-journal"];

pub fn companion(path: &Path, suffix: &str) -> PathBuf {
    let mut name = path.as_os_str().to_owned();
    name.push(suffix);
    name.into()
}

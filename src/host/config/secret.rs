//! A value that is never printed: written in the configuration, or kept in a file or a variable.

use std::path::{Path, PathBuf};

use http::Uri;
use serde::Deserialize;

use crate::host::home::expand_home;
use crate::host::text_file;

const LARGEST_BYTES: usize = 16 * 1024;

/// A receiver's token, key or URL in the configuration: inline, or from a file or variable. It is never printed.
#[derive(Clone, Deserialize)]
#[serde(try_from = "toml::Value")]
pub enum Secret {
    Text(String),
    File(PathBuf),
    Variable(String),
}

impl std::fmt::Debug for Secret {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str("Secret(..)")
    }
}

impl TryFrom<toml::Value> for Secret {
    type Error = &'static str;

    fn try_from(value: toml::Value) -> Result<Self, Self::Error> {
        // A name is printed in errors, so it must not be the secret itself.
        let only = |key| {
            let name = value.as_table().filter(|table| table.len() == 1)?.get(key)?.as_str()?;
            (!name.contains("://")).then_some(name.trim())
        };
        match (value.as_str().map(str::trim), only("file"), only("env")) {
            (Some(text), ..) if !text.starts_with('$') => Ok(Self::Text(text.to_owned())),
            (_, Some(path), _) => Ok(Self::File(expand_home(Path::new(path)))),
            (.., Some(name)) => Ok(Self::Variable(name.trim_start_matches('$').to_owned())),
            _ => Err(
                "expected the value itself in quotes, { file = \"PATH\" } or { env = \"NAME\" }",
            ),
        }
    }
}

impl Secret {
    /// Makes a relative file path start at `folder`, the configuration's folder.
    pub fn anchor(&mut self, folder: &Path) {
        if let Self::File(path) = self {
            *path = folder.join(&path);
        }
    }

    /// Reads the value. This happens at each use, so that only a watchdog needs access, and a
    /// rotated secret needs no restart.
    pub fn read(&self) -> Result<String, String> {
        let (text, origin) = match self {
            Self::Text(text) => (Ok(text.clone()), "its value".to_owned()),
            Self::Variable(name) => (
                std::env::var(name).map_err(|_| "is not set".to_owned()),
                format!("the variable {name}"),
            ),
            Self::File(path) => {
                (text_file::read_path(path, LARGEST_BYTES), format!("the file {}", path.display()))
            }
        };
        let text = text.map_err(|why| format!("{origin} {why}"))?;
        match text.trim() {
            "" => Err(format!("{origin} is empty")),
            text if text.contains(|it: char| !it.is_ascii_graphic()) => {
                Err(format!("{origin} must be one word of ASCII, with nothing else"))
            }
            text => Ok(text.to_owned()),
        }
    }
}

/// The configured URL of a watchdog's receiver, webhook or `ping`. It is kept as a secret, since it may hold a token.
#[derive(Clone, Debug, Deserialize)]
#[serde(try_from = "Secret")]
pub struct Address(pub Secret);

impl TryFrom<Secret> for Address {
    type Error = String;

    fn try_from(secret: Secret) -> Result<Self, String> {
        if let Secret::Text(text) = &secret {
            parse(text)?;
        }
        Ok(Self(secret))
    }
}

impl Address {
    pub fn read(&self) -> Result<Uri, String> {
        parse(&self.0.read()?)
    }
}

fn parse(text: &str) -> Result<Uri, String> {
    let is_http = |uri: &Uri| matches!(uri.scheme_str(), Some("http" | "https"));
    let uri = text.parse().ok().filter(|uri: &Uri| is_http(uri) && uri.host().is_some());
    uri.ok_or_else(|| "expected an address that begins with http:// or https://".to_owned())
}

//! Connection URLs, which are printed without their passwords.

use std::fmt;

use super::redact::is_secret_parameter;
use super::{UrlParts, redact};

/// The URL of a PostgreSQL or D1 database. It prints without its password, in debug output too.
#[derive(Clone, PartialEq, Eq)]
pub struct ServerUrl(pub(super) String);

impl ServerUrl {
    /// The URL with its password. Use it only to connect, never to print or store.
    pub fn secret(&self) -> &str {
        &self.0
    }

    /// Spells out what the URL means to JDBC, whose `ssl=true` checks the certificate and the name in it. psql's
    /// checks neither.
    pub(super) fn with_jdbc_defaults(self) -> Self {
        let has = |text: &str| self.0.split(['?', '&']).any(|pair| pair.starts_with(text));
        let verifies = has("ssl=true") && !has("sslmode=") && !has("sslfactory=");
        if verifies { Self(self.0 + "&sslmode=verify-full") } else { self }
    }

    #[cfg(feature = "postgres")]
    pub fn parts(&self) -> UrlParts<'_> {
        UrlParts::of(self.secret().split_once("://").map_or("", |(_, rest)| rest))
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

/// Redacts a database's name so that it still works after `--db`: a secret is left out instead of masked, and
/// then comes from `.pgpass` or the environment. It takes any scheme, since a mistyped URL still holds its password.
pub fn without_password(text: &str) -> String {
    let Some((scheme, rest)) = text.split_once("://") else { return redact(text).into_owned() };
    let UrlParts { user, address, query, .. } = UrlParts::of(rest);
    // A piece with no `=` may be the rest of a password that holds an `&`.
    let is_shown =
        |pair: &&str| pair.split_once('=').is_some_and(|(key, _)| !is_secret_parameter(key));
    let kept: Vec<_> = query.split('&').filter(is_shown).collect();
    let login = user.map(|user| format!("{user}@")).unwrap_or_default();
    let mark = if kept.is_empty() { "" } else { "?" };
    redact(&format!("{scheme}://{login}{address}{mark}{}", kept.join("&"))).into_owned()
}

#[cfg(test)]
mod tests;

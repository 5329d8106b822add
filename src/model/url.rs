//! Connection URLs, which are printed without their passwords.

use std::fmt;

/// A connection URL. It prints without its password, in debug output too.
#[derive(Clone, PartialEq, Eq)]
pub struct ServerUrl(pub(super) String);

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

#[cfg(test)]
mod tests;

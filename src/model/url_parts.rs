//! Splits a URL into its login, address and query.

/// The parts of a URL after its scheme, still percent-encoded. Connecting and printing both use this split, so the text
/// that is sent as the password is the text that is hidden.
pub struct UrlParts<'a> {
    pub user: Option<&'a str>,
    pub password: Option<&'a str>,
    /// Hosts, ports and path.
    pub address: &'a str,
    pub query: &'a str,
}

impl<'a> UrlParts<'a> {
    /// Splits the text after `://`. It allows for a password that was pasted with a raw `@`, `/` or `?` in it.
    pub(super) fn of(rest: &'a str) -> Self {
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
        let (login, after_login) = address.rsplit_once('@').unzip();
        let user = login.and_then(|login| login.split(':').next());
        let password = login.and_then(|login| Some(login.split_once(':')?.1));
        Self { user, password, address: after_login.unwrap_or(address), query }
    }
}

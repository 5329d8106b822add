//! Finds where the passwords and tokens are in a text.

use std::ops::Range;
use std::sync::LazyLock;

use memchr::memmem::Finder;
use percent_encoding::percent_decode_str;
use regex::bytes::Regex;

use crate::model::UrlParts;

/// These bound the work for each `://` and `=`, so that the time is linear in the length of the text.
const LONGEST_URL: usize = 8 * 1024;
const LONGEST_NAME: usize = 64;

/// A setting whose name ends in one of these is a secret wherever it stands. Case, `_` and `-` are ignored.
const SECRET_ENDINGS: [&str; 14] = [
    "password",
    "passwd",
    "passphrase",
    "pwd",
    "secret",
    "apikey",
    "accesskey",
    "accountkey",
    "secretkey",
    "accesssignature",
    "accesstoken",
    "apitoken",
    "authtoken",
    "refreshtoken",
];
/// These are secrets in a URL's query or a connection string, whatever their value.
const PARAMETER_ENDINGS: [&str; 4] = ["token", "signature", "credential", "credentials"];
const PARAMETER_WORDS: [&str; 5] = ["key", "sig", "auth", "pass", "jwt"];
/// A member of a JSON object whose name ends in one of these is a secret too.
const MEMBER_ENDINGS: [&str; 8] = [
    "authorization",
    "cookie",
    "credential",
    "credentials",
    "jwt",
    "privatekey",
    "secrets",
    "secretvalue",
];

/// Every secret is near `=`, `@` or one of these, also where JSON has escaped `/` or `=`. They are no regular
/// expression, since every command searches for them and would have to compile it.
static MARKERS: LazyLock<[Finder; 14]> = LazyLock::new(|| {
    [
        "%40",
        "/services",
        "/webhooks",
        "/bot",
        "/workflows",
        "/triggers",
        r"\u003d",
        r"\u003D",
        "Bearer ",
        "ization",
        "IZATION",
        "-key",
        "-Key",
        "-KEY",
    ]
    .map(Finder::new)
});

/// In each form, the one group is the secret.
static CREDENTIAL: LazyLock<Regex> = LazyLock::new(|| {
    let forms = [
        // HTTP headers.
        r#"(?i:authorization[\\"']*[:=] *[\\"']*(?:bearer|basic|token) +)([\w.~+/=-]+)"#,
        r#"(?i:api-key[\\"']*: *[\\"']*)([\w.~+/=-]+)"#,
        r"\bBearer +([\w.~+/=-]{8,})",
        // The webhooks of Slack, Discord and Telegram, whose path is the token.
        r"(?:hooks\.slack\.com\\?/(?:services|workflows|triggers)|/services\\?/T[A-Z0-9]+\\?/B[A-Z0-9]+)\\?/([\w\\/-]*\w)",
        r"/webhooks\\?/\d+\\?/([\w-]{8,})",
        r"/bot\d+:([\w-]+)",
        // The logins of Go's MySQL driver and of Oracle's JDBC driver, which have no `://`.
        r"\w:([^\s]+)@(?:tcp|unix)\(",
        r"jdbc:oracle:\w+:\w+/([^\s]+)@",
        // A login before a host and port, and one in a URL that is itself percent-encoded.
        r"\w[:/]([^\s:/@\\\x22]+)@[\w.-]+:\d+\\?/",
        r"(?i:%3A%2F%2F[\w.-]*%3A)([\w.~%+-]+)%40",
    ];
    Regex::new(&format!("(?-u){}", forms.join("|"))).expect("a valid pattern")
});

/// A quick test that most text fails.
pub fn may_hold_secret(text: impl AsRef<[u8]>) -> bool {
    markers(text.as_ref()).next().is_some()
}

/// The offsets in `text` near which a secret may be, in no set order.
pub fn markers(text: &[u8]) -> impl Iterator<Item = usize> {
    let words = MARKERS.iter().flat_map(|marker| marker.find_iter(text));
    memchr::memchr2_iter(b'=', b'@', text).chain(words)
}

/// The byte ranges of the secrets in `text`, sorted by start. They may overlap.
pub fn secrets(text: &str) -> Vec<Range<usize>> {
    let credentials = CREDENTIAL
        .captures_iter(text.as_bytes())
        .filter_map(|groups| Some(groups.iter().skip(1).flatten().next()?.range()));
    let mut found: Vec<_> = logins(text).chain(settings(text)).chain(credentials).collect();
    found.retain(|secret| !secret.is_empty());
    found.sort_by_key(|secret| secret.start);
    found
}

/// Whether a parameter of this name in a URL's query holds a secret.
pub fn is_secret_parameter(name: &str) -> bool {
    let name = percent_decode_str(name).decode_utf8_lossy().to_lowercase();
    let last_word = name.rsplit(['_', '-', '.']).next().unwrap_or_default();
    is_secret_anywhere(&name)
        || PARAMETER_ENDINGS.iter().any(|ending| name.ends_with(ending))
        || PARAMETER_WORDS.contains(&last_word)
}

/// Whether the member `name` of someone else's JSON, whose value is `json`, holds a secret. A bare `key` does not: it is
/// often the idempotency key by which a call is looked up.
pub fn is_secret_member(name: &str, json: &str) -> bool {
    let is_blank = matches!(json, "null" | "true" | "false" | "\"\"");
    let is_named = is_secret_anywhere(name) || has_ending(name, &MEMBER_ENDINGS);
    !is_blank && (is_named || is_access_token(name, json))
}

fn is_secret_anywhere(name: &str) -> bool {
    has_ending(name, &SECRET_ENDINGS)
}

fn has_ending(name: &str, endings: &[&str]) -> bool {
    let letters = name.to_ascii_lowercase().replace(['_', '-'], "");
    endings.iter().any(|ending| letters.ends_with(ending))
}

/// The secret between `://` and `@` in each URL.
fn logins(text: &str) -> impl Iterator<Item = Range<usize>> {
    let marks = ["://", r":\/\/"].into_iter().flat_map(|mark| text.match_indices(mark));
    marks.filter_map(|(at, mark)| {
        let start = at + mark.len();
        let rest = &text[start..];
        let is_past_url = |(length, character): &(usize, char)| {
            character.is_whitespace()
                || *character == '"'
                || *length > LONGEST_URL
                || rest[*length..].starts_with(mark)
        };
        let length = rest.char_indices().find(is_past_url).map_or(rest.len(), |(length, _)| length);
        let scheme = text[..at].rsplit(|it: char| !it.is_ascii_alphanumeric()).next()?;
        let secret = login_secret(&UrlParts::of(&rest[..length]), &scheme.to_lowercase())?;
        Some(start + secret.start..start + secret.end)
    })
}

/// The range of the secret in a URL's login, counted from the start of the login.
fn login_secret(url: &UrlParts, scheme: &str) -> Option<Range<usize>> {
    let is_web = ["http", "https", "ws", "wss"].contains(&scheme);
    // In `https://example.com/@ann` and `http://[::1]:80/@ann`, the `@` is part of the path.
    let user = url.user.filter(|user| !user.contains(['/', '[', '?', '#']))?;
    let is_port_and_path = |text: &str| {
        text.split_once(['/', '\\']).is_some_and(|(port, _)| port.parse::<u16>().is_ok())
    };
    match url.password {
        Some(password) if is_web && is_port_and_path(password) => None,
        // A web API that takes no password takes its token as the user.
        None | Some("" | "x-oauth-basic") if is_web => Some(0..user.len()),
        None if ["nats", "redis", "rediss"].contains(&scheme) => Some(0..user.len()),
        password => Some(user.len() + 1..user.len() + 1 + password?.len()),
    }
}

/// Where a `name=value` secret stands, such as in a URL's query, which tells redaction where the password ends.
#[derive(Clone, Copy, PartialEq)]
enum Syntax {
    /// In a URL's query.
    Query,
    /// After a `;`, as in an ODBC or JDBC connection string.
    List,
    /// Among words, as in a libpq connection string or a shell command.
    Alone,
}

/// The value of each `name=value` whose name says that it is a secret.
fn settings(text: &str) -> impl Iterator<Item = Range<usize>> {
    let mut searched = 0;
    text.match_indices('=').filter_map(move |(at, _)| {
        let before = text.get(searched..at)?.trim_end_matches(' ');
        let name_length =
            before.bytes().rev().take(LONGEST_NAME).take_while(|byte| is_in_name(*byte)).count();
        let (lead, name) = before.split_at(before.len() - name_length);
        let syntax = match lead {
            // The backslash is that of `\u0026`, an `&` in JSON.
            _ if lead.ends_with(['?', '&', '#', '\\']) || lead.ends_with("&amp;") => Syntax::Query,
            _ if lead.trim_end_matches(' ').ends_with(';') => Syntax::List,
            _ => Syntax::Alone,
        };
        let is_parameter = syntax == Syntax::Query || lead.ends_with(';');
        let is_secret =
            if is_parameter { is_secret_parameter(name) } else { is_secret_anywhere(name) };
        if !is_secret && !is_access_token(name, &text[at + 1..]) {
            return None;
        }
        // libpq allows spaces around the `=`.
        let after = &text[at + 1..];
        let after = if syntax == Syntax::Query { after } else { after.trim_start_matches(' ') };
        let (start, value) = (text.len() - after.len(), value(after, syntax));
        searched = start + value.end;
        Some(start + value.start..searched)
    })
}

/// A fencing token is a number, and any other token is taken for a secret.
fn is_access_token(name: &str, value: &str) -> bool {
    let first_word = value.trim_start_matches(['\\', '"', '\'']).bytes().take(LONGEST_NAME);
    name.to_ascii_lowercase().ends_with("token")
        && first_word.take_while(|byte| is_in_name(*byte)).any(|byte| byte.is_ascii_alphabetic())
}

fn is_in_name(byte: u8) -> bool {
    byte.is_ascii_alphanumeric() || b"_-.%".contains(&byte)
}

/// The range of the value that `text` begins with, without its quotes.
fn value(text: &str, syntax: Syntax) -> Range<usize> {
    let unescaped = text.trim_start_matches('\\');
    let start = text.len() - unescaped.len() + 1;
    let closing = match unescaped.as_bytes().first() {
        Some(b'{') => b'}',
        Some(quote @ (b'\'' | b'"')) => *quote,
        _ => return 0..bare_length(text, syntax),
    };
    // libpq escapes a quote with a backslash, and ODBC by doubling it.
    let (bytes, mut end) = (text.as_bytes(), start);
    while end < bytes.len() {
        let is_escape = bytes[end] == closing || (bytes[end] == b'\\' && start == 1);
        match bytes[end] {
            _ if is_escape && bytes.get(end + 1) == Some(&closing) => end += 2,
            byte if byte == closing || byte == b'\n' => break,
            _ => end += 1,
        }
    }
    start..start + text[start..end].trim_end_matches('\\').len()
}

/// A password is often pasted with a raw `&` or `;` in it, so these end a value only before another setting.
fn bare_length(text: &str, syntax: Syntax) -> usize {
    let begins_setting = |text: &str| {
        let mut name = text.trim_start_matches("amp;").bytes().take(LONGEST_NAME);
        name.find(|byte| !is_in_name(*byte) && (*byte != b' ' || syntax != Syntax::List))
            == Some(b'=')
    };
    let is_end = |(at, character): &(usize, char)| match character {
        '&' if syntax != Syntax::Query => false,
        '&' | ';' => begins_setting(&text[at + 1..]),
        other => other.is_whitespace() || *other == '"',
    };
    let mut end = text.char_indices().find(is_end).map_or(text.len(), |(at, _)| at);
    // Between two semicolons a value may have spaces.
    let rest = &text[end..];
    let is_before_space = rest.starts_with(' ') && !text[..end].ends_with(';');
    if let Some(more) = rest.find([';', '=', '"', '\n']).filter(|_| is_before_space)
        && rest[more..].starts_with(';')
        && (syntax == Syntax::List || begins_setting(&rest[more + 1..]))
    {
        end += more;
    }
    text[..end].trim_end_matches([';', '\\', '\'', '`', ')', '>', ',', ':']).len()
}

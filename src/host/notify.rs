//! HTTP requests to a receiver or to the `ping` address. Addresses and keys are secrets, so no message
//! quotes one.

use std::io::Read;

use base64::prelude::{BASE64_STANDARD, Engine};
use percent_encoding::percent_decode_str;
use reqwest::blocking::RequestBuilder;

use super::config::secret::{Address, Secret};
use super::config::watch::Receiver;
use crate::http::Client;
use crate::model::*;

/// How much of an error response's body is read.
const READ_BYTES: u64 = 4096;
const SHOWN_CHARACTERS: usize = 160;
/// Shorter parts of an address are not masked, since that would blot out ordinary words.
const SHORTEST_SECRET: usize = 6;

/// The URL path, query and key for sending notices to a receiver, which kinds such as ntfy and Alertmanager adjust.
pub struct RequestTarget {
    pub path: String,
    /// The query string's parts, which are joined with `&`.
    pub query: Vec<String>,
    /// PagerDuty's routing key, or ntfy's topic.
    pub key: Option<String>,
}

/// A function that turns a receiver's configured URL into the one at which its service takes the watchdog's notices.
pub type AdjustTarget = fn(&mut RequestTarget) -> Result<(), String>;

/// An HTTP address to which the watchdog sends notices or pings, with its client and its credentials loaded.
pub struct Endpoint {
    client: Client,
    address: String,
    authorization: Option<String>,
    /// PagerDuty's routing key, or ntfy's topic.
    pub key: String,
    /// The strings to mask in the receiver's answers.
    secrets: Vec<String>,
}

impl Endpoint {
    /// Reads the receiver's secrets. An error is a phrase that follows the receiver's name.
    pub fn open(
        receiver: &Receiver,
        default_url: Option<&str>,
        adjust: AdjustTarget,
        timeout: Span,
    ) -> Result<Self, String> {
        let unusable = |key: &str, why| format!("has no usable `{key}`: {why}");
        let read = |key, secret: &Option<Secret>| {
            secret.as_ref().map(Secret::read).transpose().map_err(|why| unusable(key, why))
        };
        let default_url = Address(Secret::Text(default_url.unwrap_or_default().to_owned()));
        let url = receiver.url.as_ref().unwrap_or(&default_url);
        let uri = url.read().map_err(|why| unusable("url", why))?;
        let token = read("token", &receiver.token)?;
        let mut target = RequestTarget {
            path: uri.path().to_owned(),
            query: Vec::from_iter(uri.query().map(str::to_owned)),
            key: read("routing_key", &receiver.routing_key)?.or(read("topic", &receiver.topic)?),
        };
        adjust(&mut target)?;
        let RequestTarget { path, query, key } = target;
        let authority = uri.authority().map_or("", |authority| authority.as_str());
        let (login, host) = authority.rsplit_once('@').unzip();
        let host = host.unwrap_or(authority);
        let query = prefixed("?", (!query.is_empty()).then(|| query.join("&")));
        let address = format!("{}://{host}{path}{query}", uri.scheme_str().unwrap_or_default());
        let basic = login.map(|login| {
            let login = if login.contains(':') { login.to_owned() } else { format!("{login}:") };
            BASE64_STANDARD.encode(Vec::from_iter(percent_decode_str(&login)))
        });
        let bearer = token.as_ref().map(|token| format!("Bearer {token}"));
        let authorization = bearer.or(basic.as_ref().map(|login| format!("Basic {login}")));
        let mut secrets = Vec::<String>::new();
        let parts = [uri.path(), uri.query().unwrap_or_default(), login.unwrap_or_default()];
        for part in parts.into_iter().flat_map(|part| part.split(['/', '&', '=', ':'])) {
            secrets.extend([percent_decode_str(part).decode_utf8_lossy().into(), part.to_owned()]);
        }
        secrets.extend([token, key.clone(), basic].into_iter().flatten());
        secrets.retain(|secret| secret.len() >= SHORTEST_SECRET);
        // Longest first, since one secret may contain another.
        secrets.sort_by_key(|secret| std::cmp::Reverse(secret.len()));
        let client = Client::new(&address, timeout.as_duration())?;
        Ok(Self { client, address, authorization, key: key.unwrap_or_default(), secrets })
    }

    /// A digest that changes with the receiver's settings, and is too short to reveal them.
    pub fn settings_digest(&self) -> String {
        digest(format!("{} {:?} {}", self.address, self.authorization, self.key))[..4].to_owned()
    }

    /// Posts `json`, and describes the answer.
    pub fn post(&self, json: &str, now: Time) -> Result<String, SendFailure> {
        self.send(self.client.post(json), now)
    }

    pub fn get(&self, now: Time) -> Result<String, SendFailure> {
        self.send(self.client.get(), now)
    }

    fn send(&self, mut request: RequestBuilder, now: Time) -> Result<String, SendFailure> {
        if let Some(authorization) = &self.authorization {
            request = request.header("Authorization", authorization);
        }
        let response = request.send().map_err(|error| self.client.failure(&error))?;
        let status = response.status();
        let answered = format!("answered with HTTP {}{}", status.as_u16(), self.client.route());
        if status.is_success() {
            return Ok(answered);
        }
        let header = |name| response.headers().get(name)?.to_str().ok().map(str::trim);
        let retry_after =
            header("Retry-After").and_then(|text| retry_after(text, header("Date"), now));
        let mut body = Vec::new();
        // The body only adds detail to the error, so any part of it is enough.
        let _ = response.take(READ_BYTES).read_to_end(&mut body);
        let body = String::from_utf8_lossy(&body).into_owned();
        let body = self.secrets.iter().fold(body, |body, secret| body.replace(secret, "***"));
        let one_line = one_line(&body);
        let output = excerpt(&escape(&one_line), SHOWN_CHARACTERS);
        let why = if output.is_empty() { answered } else { format!("{answered}: {output}") };
        let is_transient = status.is_server_error() || [408, 425, 429].contains(&status.as_u16());
        Err(SendFailure { why, is_refusal: !is_transient && retry_after.is_none(), retry_after })
    }
}

/// Parses `Retry-After`, which is a number of seconds or a date by the server's clock.
fn retry_after(text: &str, server_now: Option<&str>, now: Time) -> Option<Span> {
    let date = Time::parse_http;
    let seconds = text.parse().ok().filter(|seconds: &f64| seconds.is_finite() && *seconds >= 0.0);
    let until_date = || Some(date(text)?.since(server_now.and_then(date).unwrap_or(now)));
    seconds.map(Span::from_seconds).or_else(until_date)
}

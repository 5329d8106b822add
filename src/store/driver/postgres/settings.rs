//! Where and how to connect: the URL first, then a service file, then the `PG*` variables.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, percent_decode_str, utf8_percent_encode};

use super::other_drivers::{self, SEARCH_PATH, UrlSettings};
use super::{keywords, text_file};
use crate::model::*;

/// Where Debian keeps the system-wide `pg_service.conf`.
const SYSTEM_FOLDER: &str = "/etc/postgresql-common";

/// The libpq keywords for one PostgreSQL connection, merged from the URL, a service file and the
/// environment. It has no `Debug`, since it holds the password.
pub struct ConnectionSettings {
    values: BTreeMap<String, String>,
    home: PathBuf,
}

impl ConnectionSettings {
    pub fn resolve(url: &ServerUrl, variable: impl Fn(&str) -> Option<String>) -> Result<Self> {
        let home = variable("HOME").map(PathBuf::from).or_else(std::env::home_dir);
        let mut settings = Self { values: BTreeMap::new(), home: home.unwrap_or_default() };
        // The first value offered for a keyword wins, so go in order of precedence.
        let mut least_ssl_modes = Vec::from_iter(settings.set_defaults(pairs(&url.parts())?)?);
        let service = settings.get("service").map(str::to_owned).or_else(|| variable("PGSERVICE"));
        if let Some(service) = service.filter(|service| !service.is_empty()) {
            let own = variable("PGSERVICEFILE")
                .map_or_else(|| settings.home.join(".pg_service.conf"), PathBuf::from);
            let shared = variable("PGSYSCONFDIR").unwrap_or_else(|| SYSTEM_FOLDER.to_owned());
            let pairs = service_pairs(&service, [own, Path::new(&shared).join("pg_service.conf")])?;
            least_ssl_modes.extend(settings.set_service_defaults(pairs)?);
        }
        for (key, name) in keywords::variables().chain([("requiressl", "PGREQUIRESSL")]) {
            settings.set_default(key, variable(name).unwrap_or_default())?;
        }
        let login = nix::unistd::User::from_uid(nix::unistd::geteuid()).ok().flatten();
        settings.set_default("user", login.map(|user| user.name).unwrap_or_default())?;
        settings.set_default("dbname", settings.get("user").unwrap_or_default().to_owned())?;
        let name = settings.get("fallback_application_name").unwrap_or("runwatch");
        settings.set_default("application_name", name.to_owned())?;
        for least in least_ssl_modes {
            let mode = other_drivers::at_least(settings.get("sslmode"), least).to_owned();
            settings.values.insert("sslmode".to_owned(), mode);
        }
        settings.values.iter().try_for_each(|(key, value)| keywords::check(key, value))?;
        Ok(settings)
    }

    pub fn get(&self, key: &str) -> Option<&str> {
        self.values.get(key).map(String::as_str)
    }

    /// The file that `key` names, or else `default` in the home folder. As in psql, a missing one is
    /// `None`.
    pub fn file(&self, key: &str, default: &str) -> Option<PathBuf> {
        Some(self.get(key).map_or_else(|| self.home.join(default), PathBuf::from))
            .filter(|path| path.try_exists().unwrap_or(self.get(key).is_some()))
    }

    /// Sets `key`, unless it already has a value or `value` is empty.
    fn set_default(&mut self, key: &str, value: String) -> Result<()> {
        let is_set = !value.is_empty();
        let known = match key {
            SEARCH_PATH => Some((SEARCH_PATH, value)),
            "sslmode" => Some(("sslmode", other_drivers::libpq_ssl_mode(&value).to_owned())),
            _ => keywords::recognise(key, value)?,
        };
        if let Some((key, value)) = known.filter(|_| is_set) {
            self.values.entry(key.to_owned()).or_insert(value);
        }
        Ok(())
    }

    /// Sets each of `pairs`, which may have other drivers' names. Returns the weakest `sslmode` that they allow.
    fn set_defaults(&mut self, pairs: Vec<(String, String)>) -> Result<Option<&'static str>> {
        let UrlSettings { pairs, least_ssl_mode } = other_drivers::translate(pairs)?;
        pairs.into_iter().rev().try_for_each(|(key, value)| self.set_default(&key, value))?;
        Ok(least_ssl_mode)
    }

    /// Like `set_defaults`, for a service. The URL's own `sslmode` outranks all of its settings.
    fn set_service_defaults(
        &mut self,
        pairs: Vec<(String, String)>,
    ) -> Result<Option<&'static str>> {
        let is_mode_settled = self.get("sslmode").is_some();
        // In libpq's own file, a root certificate does not imply a mode as it does in other drivers' URLs.
        let (roots, others) = pairs.into_iter().partition(|(key, _)| key == "sslrootcert");
        self.set_defaults(roots)?;
        Ok(self.set_defaults(others)?.filter(|_| !is_mode_settled))
    }
}

/// The settings of `service` in the first of `files` that has it. In a file the first value of a keyword wins, so
/// they are returned last first.
fn service_pairs(service: &str, files: [PathBuf; 2]) -> Result<Vec<(String, String)>> {
    let heading = format!("[{service}]");
    for file in &files {
        let text = text_file::read(file).unwrap_or_default();
        let lines = text.lines().map(str::trim).zip(1..);
        let mut lines = lines.skip_while(|(line, _)| !line.starts_with(&heading));
        if lines.next().is_none() {
            continue;
        }
        let section = lines.take_while(|(line, _)| !line.starts_with('['));
        let mut pairs = Vec::new();
        for (line, number) in
            section.filter(|(line, _)| !line.is_empty() && !line.starts_with(['#', ';']))
        {
            // To skip the line could drop a protection, as with `sslmode: verify-full`.
            let (key, value) = line.split_once('=').ok_or_else(|| {
                Error::usage(format!("{}:{number}: the line has no `=`", file.display()))
                    .hint("write each setting as keyword=value, and begin a comment with #")
            })?;
            pairs.push((key.trim().to_owned(), value.trim().to_owned()));
        }
        pairs.reverse();
        return Ok(pairs);
    }
    let [own, shared] = files.each_ref().map(|file| file.display());
    Err(Error::usage(format!("there is no service {service} in {own} or {shared}"))
        .hint("name its file with PGSERVICEFILE"))
}

/// `url` without its password, and with only the settings that psql knows. Engines' own commands are given this.
pub fn for_other_programs(url: &ServerUrl, resolved: &ConnectionSettings) -> Result<String> {
    const ESCAPED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'.').remove(b'_');
    let shown = url.to_string();
    let (base, query) = shown.split_once('?').unwrap_or((&shown, ""));
    let UrlSettings { pairs, least_ssl_mode } = other_drivers::translate(query_pairs(query)?)?;
    let mut settings = BTreeMap::from_iter(pairs);
    settings.remove(SEARCH_PATH);
    if let Some(mode) = resolved.get("sslmode").filter(|_| least_ssl_mode.is_some()) {
        settings.insert("sslmode".to_owned(), mode.to_owned());
    }
    let pair =
        |(key, value): (&String, &String)| format!("{key}={}", utf8_percent_encode(value, ESCAPED));
    let query = settings.iter().map(pair).reduce(|first, second| format!("{first}&{second}"));
    Ok(format!("{base}{}", prefixed("?", query)))
}

/// The keywords that a URL sets. A later one overrides an earlier one.
fn pairs(url: &UrlParts) -> Result<Vec<(String, String)>> {
    let (hosts, dbname) = url.address.split_once('/').unwrap_or((url.address, ""));
    let (hosts, ports): (Vec<_>, Vec<_>) = hosts.split(',').map(host_and_port).unzip();
    let (hosts, ports) = (hosts.join(","), ports.join(","));
    let named = [
        ("user", url.user.unwrap_or_default()),
        ("password", url.password.unwrap_or_default()),
        ("host", &hosts),
        ("port", if ports.bytes().all(|byte| byte == b',') { "" } else { &ports }),
        ("dbname", dbname),
    ];
    let named = named.into_iter().map(|(key, value)| (key.to_owned(), decoded(value)));
    Ok(named.chain(query_pairs(url.query)?).collect())
}

fn query_pairs(query: &str) -> Result<Vec<(String, String)>> {
    let split = |pair: &str| {
        let (key, value) = pair.split_once('=').ok_or_else(|| {
            Error::usage("a setting in the URL has no `=`").hint("write & in a value as %26")
        })?;
        Ok((decoded(key), decoded(value)))
    };
    query.split('&').filter(|pair| !pair.is_empty()).map(split).collect()
}

fn decoded(text: &str) -> String {
    percent_decode_str(text).decode_utf8_lossy().into_owned()
}

fn host_and_port(text: &str) -> (&str, &str) {
    match text.strip_prefix('[').and_then(|rest| rest.split_once(']')) {
        Some((host, port)) => (host, port.trim_start_matches(':')),
        None => text.split_once(':').unwrap_or((text, "")),
    }
}

#[cfg(test)]
mod tests;

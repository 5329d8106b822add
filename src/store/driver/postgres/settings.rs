//! Where and how to connect: the URL first, then a service file, then the `PG*` variables.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use percent_encoding::percent_decode_str;

use super::keywords;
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
        for (key, value) in pairs(&url.parts())?.into_iter().rev() {
            settings.set_default(&key, value)?;
        }
        let service = settings.get("service").map(str::to_owned).or_else(|| variable("PGSERVICE"));
        if let Some(service) = service.filter(|service| !service.is_empty()) {
            let own = variable("PGSERVICEFILE")
                .map_or_else(|| settings.home.join(".pg_service.conf"), PathBuf::from);
            let shared = variable("PGSYSCONFDIR").unwrap_or_else(|| SYSTEM_FOLDER.to_owned());
            settings.read_service(&service, [own, Path::new(&shared).join("pg_service.conf")])?;
        }
        for (key, name) in keywords::variables().chain([("requiressl", "PGREQUIRESSL")]) {
            settings.set_default(key, variable(name).unwrap_or_default())?;
        }
        let login = nix::unistd::User::from_uid(nix::unistd::geteuid()).ok().flatten();
        settings.set_default("user", login.map(|user| user.name).unwrap_or_default())?;
        settings.set_default("dbname", settings.get("user").unwrap_or_default().to_owned())?;
        let name = settings.get("fallback_application_name").unwrap_or("runwatch");
        settings.set_default("application_name", name.to_owned())?;
        if let Some(path) = settings.values.remove("search_path") {
            let option =
                format!(" -csearch_path={}", path.replace('\\', "\\\\").replace(' ', "\\ "));
            settings.values.entry("options".to_owned()).or_default().push_str(&option);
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
        if let Some((key, value)) = keywords::translate(key, value)?.filter(|_| is_set) {
            self.values.entry(key.to_owned()).or_insert(value);
        }
        Ok(())
    }

    fn read_service(&mut self, service: &str, files: [PathBuf; 2]) -> Result<()> {
        let heading = format!("[{service}]");
        for file in &files {
            let bytes = std::fs::read(file).unwrap_or_default();
            let text = String::from_utf8_lossy(&bytes);
            let lines = text.trim_start_matches('\u{feff}').lines().map(str::trim);
            let mut lines = lines.skip_while(|line| !line.starts_with(&heading));
            if lines.next().is_some() {
                let section = lines.take_while(|line| !line.starts_with('['));
                let lines = section.filter(|line| !line.starts_with('#'));
                for (key, value) in lines.filter_map(|line| line.split_once('=')) {
                    self.set_default(key.trim(), value.trim().to_owned())?;
                }
                return Ok(());
            }
        }
        let [own, shared] = files.each_ref().map(|file| file.display());
        Err(Error::usage(format!("there is no service {service} in {own} or {shared}"))
            .hint("name its file with PGSERVICEFILE"))
    }
}

/// The keywords that a URL sets. A later one overrides an earlier one.
fn pairs(url: &UrlParts) -> Result<Vec<(String, String)>> {
    let (hosts, dbname) = url.address.split_once('/').unwrap_or((url.address, ""));
    let (hosts, ports): (Vec<_>, Vec<_>) = hosts.split(',').map(host_and_port).unzip();
    let (hosts, ports) = (hosts.join(","), ports.join(","));
    let mut pairs = vec![
        ("user", url.user.unwrap_or_default()),
        ("password", url.password.unwrap_or_default()),
        ("host", &hosts),
        ("port", if ports.bytes().all(|byte| byte == b',') { "" } else { &ports }),
        ("dbname", dbname),
    ];
    for pair in url.query.split('&').filter(|pair| !pair.is_empty()) {
        pairs.push(pair.split_once('=').ok_or_else(|| {
            Error::usage("a setting in the URL has no `=`").hint("write & in a value as %26")
        })?);
    }
    let decoded = |text| percent_decode_str(text).decode_utf8_lossy().into_owned();
    Ok(pairs.into_iter().map(|(key, value)| (decoded(key), decoded(value))).collect())
}

fn host_and_port(text: &str) -> (&str, &str) {
    match text.strip_prefix('[').and_then(|rest| rest.split_once(']')) {
        Some((host, port)) => (host, port.trim_start_matches(':')),
        None => text.split_once(':').unwrap_or((text, "")),
    }
}

#[cfg(test)]
mod tests;

//! Where and how to connect: the URL first, then a service file, then the `PG*` variables.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use percent_encoding::percent_decode_str;

use crate::model::*;

/// Each keyword, and the variable that stands in for it.
const KEYWORDS: &[(&str, &str)] = &[
    ("host", "PGHOST"),
    ("hostaddr", "PGHOSTADDR"),
    ("port", "PGPORT"),
    ("dbname", "PGDATABASE"),
    ("user", "PGUSER"),
    ("password", "PGPASSWORD"),
    ("passfile", "PGPASSFILE"),
    ("service", "PGSERVICE"),
    ("options", "PGOPTIONS"),
    ("application_name", "PGAPPNAME"),
    ("connect_timeout", "PGCONNECT_TIMEOUT"),
    ("target_session_attrs", "PGTARGETSESSIONATTRS"),
    ("channel_binding", "PGCHANNELBINDING"),
    ("sslmode", "PGSSLMODE"),
    ("sslrootcert", "PGSSLROOTCERT"),
    ("sslcert", "PGSSLCERT"),
    ("sslkey", "PGSSLKEY"),
];

/// No `Debug`: it holds the password.
pub struct ConnectionSettings {
    values: BTreeMap<String, String>,
    home: PathBuf,
}

impl ConnectionSettings {
    pub fn resolve(url: &ServerUrl, variable: impl Fn(&str) -> Option<String>) -> Result<Self> {
        let home = variable("HOME").map(PathBuf::from).or_else(std::env::home_dir);
        let mut settings = Self { values: BTreeMap::new(), home: home.unwrap_or_default() };
        // The first value for a keyword stands, so the strongest come first.
        for (key, value) in pairs(&url.parts())?.into_iter().rev() {
            settings.offer(&key, value)?;
        }
        let service = settings.get("service").map(str::to_owned).or_else(|| variable("PGSERVICE"));
        if let Some(service) = service.filter(|service| !service.is_empty()) {
            let file = variable("PGSERVICEFILE").map(PathBuf::from);
            settings
                .read_service(&service, &file.unwrap_or(settings.home.join(".pg_service.conf")))?;
        }
        for (key, name) in KEYWORDS {
            settings.offer(key, variable(name).unwrap_or_default())?;
        }
        let login = nix::unistd::User::from_uid(nix::unistd::geteuid()).ok().flatten();
        settings.offer("user", login.map(|user| user.name).unwrap_or_default())?;
        settings.offer("dbname", settings.get("user").unwrap_or_default().to_owned())?;
        settings.offer("application_name", "runwatch".to_owned())?;
        Ok(settings)
    }

    pub fn get(&self, key: &str) -> Option<&str> {
        self.values.get(key).map(String::as_str)
    }

    /// The file that `key` names, or else its usual place under the home folder if it is there.
    pub fn file(&self, key: &str, usual: &str) -> Option<PathBuf> {
        self.get(key)
            .map(PathBuf::from)
            .or_else(|| Some(self.home.join(usual)).filter(|path| path.exists()))
    }

    fn offer(&mut self, key: &str, value: String) -> Result<()> {
        if !KEYWORDS.iter().any(|(known, _)| *known == key) {
            let known: Vec<_> = KEYWORDS.iter().map(|(known, _)| *known).collect();
            return Err(Error::usage(format!(
                "`{key}` is not a connection setting that runwatch knows"
            ))
            .hint(format!("it knows {}", known.join(", "))));
        }
        if !value.is_empty() {
            self.values.entry(key.to_owned()).or_insert(value);
        }
        Ok(())
    }

    fn read_service(&mut self, service: &str, file: &Path) -> Result<()> {
        let text = std::fs::read_to_string(file).unwrap_or_default();
        let heading = format!("[{service}]");
        let mut lines = text.lines().map(str::trim).skip_while(|line| *line != heading);
        lines.next().ok_or_else(|| {
            Error::usage(format!("there is no service {service} in {}", file.display()))
                .hint("name its file with PGSERVICEFILE")
        })?;
        lines
            .take_while(|line| !line.starts_with('['))
            .filter_map(|line| line.split_once('=').filter(|_| !line.starts_with('#')))
            .try_for_each(|(key, value)| self.offer(key.trim(), value.trim().to_owned()))
    }
}

/// The keywords that a URL sets, weakest first.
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

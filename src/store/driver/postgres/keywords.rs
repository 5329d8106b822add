//! libpq's connection keywords, and what runwatch does with each. A keyword that protects the
//! connection is either honoured or refused, never ignored.

use crate::model::*;

/// Whether runwatch honours a PostgreSQL (libpq) connection keyword, ignores it, or accepts only certain values.
#[derive(Clone, Copy)]
enum KeywordSupport {
    Honoured,
    /// Ignored, since leaving it out cannot weaken the connection.
    Ignored,
    /// Only these values are accepted. Any other asks for a protection that runwatch lacks.
    Only(&'static [&'static str]),
}
use KeywordSupport::{Honoured, Ignored, Only};

/// Each keyword, with the environment variable that supplies its default.
const KEYWORDS: &[(&str, &str, KeywordSupport)] = &[
    ("host", "PGHOST", Honoured),
    ("hostaddr", "PGHOSTADDR", Honoured),
    ("port", "PGPORT", Honoured),
    ("dbname", "PGDATABASE", Honoured),
    ("user", "PGUSER", Honoured),
    ("password", "PGPASSWORD", Honoured),
    ("passfile", "PGPASSFILE", Honoured),
    ("service", "PGSERVICE", Honoured),
    ("options", "PGOPTIONS", Honoured),
    ("application_name", "PGAPPNAME", Honoured),
    ("fallback_application_name", "", Honoured),
    ("connect_timeout", "PGCONNECT_TIMEOUT", Honoured),
    ("target_session_attrs", "PGTARGETSESSIONATTRS", Honoured),
    ("channel_binding", "PGCHANNELBINDING", Honoured),
    ("sslmode", "PGSSLMODE", Honoured),
    ("sslrootcert", "PGSSLROOTCERT", Honoured),
    ("sslcert", "PGSSLCERT", Honoured),
    ("sslkey", "PGSSLKEY", Honoured),
    ("sslcrl", "PGSSLCRL", Honoured),
    ("sslcrldir", "PGSSLCRLDIR", Honoured),
    ("sslsni", "PGSSLSNI", Honoured),
    ("sslnegotiation", "PGSSLNEGOTIATION", Honoured),
    ("ssl_min_protocol_version", "PGSSLMINPROTOCOLVERSION", Honoured),
    ("ssl_max_protocol_version", "PGSSLMAXPROTOCOLVERSION", Honoured),
    ("requirepeer", "PGREQUIREPEER", Honoured),
    ("require_auth", "PGREQUIREAUTH", Only(&[])),
    ("gssencmode", "PGGSSENCMODE", Only(&["disable", "prefer"])),
    ("sslcertmode", "PGSSLCERTMODE", Only(&["allow", "disable"])),
    ("min_protocol_version", "PGMINPROTOCOLVERSION", Only(&["3.0"])),
    ("replication", "", Only(&["0", "false", "off", "no"])),
    ("scram_client_key", "", Only(&[])),
    ("scram_server_key", "", Only(&[])),
    ("client_encoding", "", Ignored),
    ("keepalives", "", Ignored),
    ("keepalives_idle", "", Ignored),
    ("keepalives_interval", "", Ignored),
    ("keepalives_count", "", Ignored),
    ("tcp_user_timeout", "", Ignored),
    ("load_balance_hosts", "", Ignored),
    ("max_protocol_version", "", Ignored),
    ("sslcompression", "", Ignored),
    ("sslpassword", "", Ignored),
    ("sslkeylogfile", "", Ignored),
    ("krbsrvname", "", Ignored),
    ("gsslib", "", Ignored),
    ("gssdelegation", "", Ignored),
    ("oauth_issuer", "", Ignored),
    ("oauth_client_id", "", Ignored),
    ("oauth_client_secret", "", Ignored),
    ("oauth_scope", "", Ignored),
];

pub fn variables() -> impl Iterator<Item = (&'static str, &'static str)> {
    KEYWORDS.iter().map(|(key, name, _)| (*key, *name)).filter(|(_, name)| !name.is_empty())
}

/// The keyword under which a setting is kept, and its value. `None` if it is ignored.
pub fn recognise(key: &str, value: String) -> Result<Option<(&'static str, String)>> {
    let mode = |name: &str| Ok(Some(("sslmode", name.to_owned())));
    match (key, value.as_str()) {
        ("requiressl", "true" | "1") => mode("require"),
        ("requiressl", _) => mode("prefer"),
        _ => match KEYWORDS.iter().find(|(known, ..)| *known == key) {
            Some((.., Ignored)) => Ok(None),
            Some((key, ..)) => Ok(Some((key, value))),
            None => {
                let near = did_you_mean(key, KEYWORDS.iter().map(|(known, ..)| *known));
                let message =
                    format!("`{key}` is not a connection setting that runwatch knows{near}");
                Err(Error::usage(message).hint("it takes those of psql"))
            }
        },
    }
}

/// Refuses a value that asks for a protection that runwatch lacks.
pub fn check(key: &str, value: &str) -> Result<()> {
    match KEYWORDS.iter().find(|(known, ..)| *known == key) {
        Some((.., Only(allowed))) if !allowed.contains(&value) => Err(unhonoured(key)),
        _ => Ok(()),
    }
}

pub fn unhonoured(key: &str) -> Error {
    let variable = variables().find(|(known, _)| *known == key);
    let variable = variable.map(|(_, name)| format!(" ({name})")).unwrap_or_default();
    Error::usage(format!("runwatch cannot honour {key}{variable}, so it does not connect")).hint(
        "leave that out for runwatch; sslmode=verify-full and channel_binding=require are honoured",
    )
}

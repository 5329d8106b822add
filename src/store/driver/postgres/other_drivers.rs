//! Translates the settings that other drivers, ORMs and hosting dashboards put in a URL into libpq's.
//! A setting that protects the connection is honoured or refused, never ignored.

use super::keywords;
use crate::model::*;
use crate::store::sql_text::quoted;

/// Settings for a pool, a cache or a dashboard. Leaving one out cannot weaken the connection.
#[rustfmt::skip]
const IGNORED: &[&str] = &[
    // Supabase and Vercel
    "supa", "workaround",
    // Prisma
    "pgbouncer", "connection_limit", "pool_timeout", "socket_timeout", "statement_cache_size",
    "max_connection_lifetime", "max_idle_connection_lifetime",
    // node-postgres and postgres.js
    "statement_timeout", "query_timeout", "lock_timeout", "idle_in_transaction_session_timeout", "prepare",
    "idle_timeout", "max",
    // SQLAlchemy, Ecto, Rails and Doctrine
    "prepared_statement_cache_size", "pool_size", "pool", "encoding", "prepared_statements", "advisory_locks",
    "checkout_timeout", "reconnect", "charset", "serverVersion", "timezone", "TimeZone",
    // Go
    "pool_max_conns", "pool_min_conns", "pool_max_conn_lifetime", "pool_max_conn_idle_time",
    "pool_health_check_period", "default_query_exec_mode", "statement_cache_capacity", "binary_parameters",
    // JDBC
    "prepareThreshold", "reWriteBatchedInserts", "stringtype", "tcpKeepAlive", "socketTimeout", "loginTimeout",
];

/// Other drivers' names for libpq's keywords, and for the search path.
const RENAMED: [(&str, &str); 6] = [
    ("ApplicationName", "application_name"),
    ("connectTimeout", "connect_timeout"),
    ("channelBinding", "channel_binding"),
    ("gssEncMode", "gssencmode"),
    ("currentSchema", SEARCH_PATH),
    ("schema_search_path", SEARCH_PATH),
];

/// Not a keyword of libpq's. It is set in each transaction, since a pooler refuses it at the start of a session.
pub const SEARCH_PATH: &str = "search_path";
/// The values of `sslmode`, from the weakest.
const SSL_MODES: [&str; 6] = ["disable", "allow", "prefer", "require", "verify-ca", "verify-full"];

/// The settings of one URL or service, under libpq's keywords.
pub struct UrlSettings {
    /// A later pair overrides an earlier one.
    pub pairs: Vec<(String, String)>,
    /// The weakest `sslmode` that gives the protection which the URL's other settings ask for.
    pub least_ssl_mode: Option<&'static str>,
}

pub fn translate(given: Vec<(String, String)>) -> Result<UrlSettings> {
    let get = |name: &str| given.iter().rfind(|(key, _)| key == name).map(|(_, value)| &**value);
    // Prisma's `sslcert` is the server's root certificate. libpq's is the client's own, and has a key.
    let has_prisma_root = get("sslaccept").is_some() && get("sslkey").is_none();
    let root = get("sslrootcert").or(get("sslcert").filter(|_| has_prisma_root));
    let as_mode = get("ssl").filter(|value| SSL_MODES.contains(value));
    let mode = as_mode.map(|other| at_least(get("sslmode"), other)).or(get("sslmode"));
    let asks_for_tls = matches!(get("ssl"), Some("true" | "1" | "no-verify"));
    let skips_checks = get("sslaccept") == Some("accept_invalid_certs")
        || get("sslfactory").is_some()
        || [mode, get("ssl")].contains(&Some("no-verify"));
    let least_ssl_mode = match mode {
        Some("disable") if !asks_for_tls => None,
        _ if get("sslaccept") == Some("strict") => Some("verify-full"),
        // node-postgres then checks the certificate in every mode.
        Some(_) if get("uselibpqcompat") == Some("false") && !skips_checks => Some("verify-full"),
        None | Some("require") if root.is_some_and(|file| file != "system") && !skips_checks => {
            Some("verify-ca")
        }
        _ if root == Some("system") => None,
        _ => asks_for_tls.then_some("require"),
    };
    let mut pairs = Vec::new();
    for (key, value) in &given {
        let key = RENAMED.iter().find(|(name, _)| name == key).map_or(&**key, |(_, ours)| ours);
        let (key, value) = match (key, &**value) {
            ("sslmode", _)
            | ("ssl", "true" | "1" | "false" | "0" | "no-verify")
            | ("sslaccept", "strict" | "accept_invalid_certs")
            | ("uselibpqcompat", "true" | "false")
            | ("sslfactory", "org.postgresql.ssl.NonValidatingFactory")
            | ("schema" | SEARCH_PATH, "public" | "") => continue,
            ("ssl", name) if SSL_MODES.contains(&name) => continue,
            ("ssl" | "sslaccept" | "uselibpqcompat" | "sslfactory" | "sslidentity", _) => {
                return Err(keywords::unhonoured(key));
            }
            _ if IGNORED.contains(&key) => continue,
            ("sslcert", _) if has_prisma_root => ("sslrootcert", value.clone()),
            // Prisma's schema is one name, whose letter case counts.
            ("schema", name) => (SEARCH_PATH, quoted(name)),
            _ => (key, value.clone()),
        };
        pairs.push((key.to_owned(), value));
    }
    pairs.extend(mode.map(|mode| ("sslmode".to_owned(), libpq_ssl_mode(mode).to_owned())));
    Ok(UrlSettings { pairs, least_ssl_mode })
}

/// libpq's name for an `sslmode`. node-postgres has one of its own, which it also reads from `PGSSLMODE`.
pub fn libpq_ssl_mode(mode: &str) -> &str {
    if mode == "no-verify" { "require" } else { mode }
}

/// The stronger of `mode` and `least`. A `mode` that is not an `sslmode` is kept, so that it is reported.
pub fn at_least<'a>(mode: Option<&'a str>, least: &'a str) -> &'a str {
    let rank = |name: &str| SSL_MODES.iter().position(|known| *known == name).unwrap_or(usize::MAX);
    mode.filter(|mode| rank(mode) > rank(least)).unwrap_or(least)
}

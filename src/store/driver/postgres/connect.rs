//! Opens a connection as libpq would: tries each host in turn, within a time limit.

use std::error::Error as _;
use std::path::Path;
use std::sync::mpsc;
use std::time::Duration;

use postgres::config::SslMode;
use postgres::{Client, Config, SimpleQueryMessage};
use tokio_postgres_rustls::MakeRustlsConnect;

use super::settings::ConnectionSettings;
use super::{errors, keywords, passfile, tls};
use crate::model::*;

const DEFAULT_TIMEOUT: Duration = Duration::from_secs(10);
/// The default folders of the server's socket: Debian's, and that of PostgreSQL's own build.
const SOCKET_FOLDERS: [&str; 2] = ["/var/run/postgresql", "/tmp"];
/// The keywords that are passed to the client library unchanged.
const PASSED_ON: [&str; 5] = ["user", "dbname", "options", "application_name", "channel_binding"];

pub fn connect(settings: &ConnectionSettings) -> Result<Client> {
    let list = |key| settings.get(key).unwrap_or_default().split(',').collect::<Vec<_>>();
    let (addresses, ports) = (list("hostaddr"), list("port"));
    let hosts = if settings.get("host").is_some() { list("host") } else { addresses.clone() };
    let wanted = settings.get("target_session_attrs").unwrap_or("any");
    let attempt = |index: usize| {
        let port = ports.get(index).unwrap_or(&ports[0]);
        let mut client =
            connect_to(settings, hosts[index], addresses.get(index).unwrap_or(&""), port)?;
        matches_target(&mut client, wanted).map(|is_match| (is_match, client))
    };
    let (mut fallback, mut last) = (None, None);
    for index in 0..hosts.len() {
        match attempt(index) {
            Ok((true, client)) => return Ok(client),
            Ok((false, client)) => fallback = fallback.or(Some(client)),
            // Stop at a server that refuses, or a later host's error would hide a wrong password.
            Err(error) if !matches!(error.code, Code::Unavailable | Code::TimedOut) => {
                return Err(error);
            }
            Err(error) => last = Some(error),
        }
    }
    let unfit = Error::new(Code::Unavailable, format!("no server that answered is {wanted}"))
        .hint("check the hosts, and target_session_attrs");
    match fallback {
        Some(client) if wanted == "prefer-standby" => Ok(client),
        Some(_) => Err(unfit),
        None => Err(last.unwrap_or(unfit)),
    }
}

/// Whether the server is the kind that `target_session_attrs` asks for.
fn matches_target(client: &mut Client, wanted: &str) -> Result<bool> {
    let (standby, read_only) =
        ("pg_is_in_recovery()", "current_setting('transaction_read_only') = 'on'");
    let (test, expected) = match wanted {
        "any" => return Ok(true),
        "primary" => (standby, false),
        "standby" | "prefer-standby" => (standby, true),
        "read-write" => (read_only, false),
        "read-only" => (read_only, true),
        _ => return Err(invalid("target_session_attrs", "one that psql knows")),
    };
    let rows = client
        .simple_query(&format!("SELECT 1 WHERE {test}"))
        .map_err(|error| errors::explain(&error))?;
    Ok(rows.iter().any(|message| matches!(message, SimpleQueryMessage::Row(_))) == expected)
}

fn invalid(key: &str, wanted: &str) -> Error {
    Error::usage(format!("the connection's {key} is not {wanted}"))
        .hint("correct the URL or the PG* variable; in a password, write @ as %40 and / as %2F")
}

/// Connects to one host. An empty `host`, `address` or `port` takes its default.
fn connect_to(
    settings: &ConnectionSettings,
    host: &str,
    address: &str,
    port: &str,
) -> Result<Client> {
    let port = if port.is_empty() { "5432" } else { port };
    let has_socket = |folder: &&str| Path::new(folder).join(format!(".s.PGSQL.{port}")).exists();
    let host = match host {
        "" => SOCKET_FOLDERS.into_iter().find(has_socket).unwrap_or(SOCKET_FOLDERS[0]),
        named => named,
    };
    let is_socket = host.starts_with('/') && address.is_empty();
    if is_socket && settings.get("requirepeer").is_some() {
        return Err(keywords::unhonoured("requirepeer"));
    }
    let mut config = configuration(settings)?;
    config.host(host).port(port.parse().map_err(|_| invalid("port", "a number up to 65535"))?);
    if !address.is_empty() {
        config.hostaddr(address.parse().map_err(|_| invalid("hostaddr", "an IP address"))?);
    }
    let passfile_note = set_password(&mut config, settings, host, port);
    let timeout = match settings.get("connect_timeout").map(|text| text.trim().parse::<i64>()) {
        None => DEFAULT_TIMEOUT,
        Some(Ok(..=0)) => Duration::MAX,
        Some(Ok(seconds)) => Duration::from_secs(seconds.unsigned_abs()),
        Some(Err(_)) => return Err(invalid("connect_timeout", "a whole number of seconds")),
    };
    let (mode, tls) = tls::connector(settings, is_socket)?;
    config.ssl_mode(mode).connect_timeout(timeout);
    let endpoint =
        if is_socket { format!("{host}/.s.PGSQL.{port}") } else { format!("{host} port {port}") };
    // Connect on a thread. The library's timeout covers only the socket, which a frozen server
    // accepts.
    let (sender, receiver) = mpsc::channel();
    std::thread::Builder::new().spawn(move || drop(sender.send(handshake(config, tls)))).map_err(
        |error| Error::new(Code::Unavailable, format!("no thread to connect with: {error}")),
    )?;
    let outcome = receiver.recv_timeout(timeout).map_err(|_| {
        let message = format!("no answer from {endpoint} within {}s", timeout.as_secs());
        Error::new(Code::TimedOut, message)
            .hint("check the server and the network; connect_timeout in the URL allows longer")
    })?;
    outcome.map_err(|error| explain_failure(&error, &endpoint, passfile_note))
}

/// Gives `config` the password from `settings`, or else from the password file. If that file was consulted, it returns
/// a note on the outcome, to be shown if the login fails.
fn set_password(
    config: &mut Config,
    settings: &ConnectionSettings,
    host: &str,
    port: &str,
) -> Option<String> {
    if let Some(password) = settings.get("password") {
        config.password(password);
        return None;
    }
    let file = settings.file("passfile", ".pgpass")?;
    let [dbname, user] = ["dbname", "user"].map(|key| settings.get(key).unwrap_or_default());
    let mut stored = passfile::password(&file, [host, port, dbname, user]);
    if stored.is_err() && SOCKET_FOLDERS.contains(&host) {
        stored = passfile::password(&file, ["localhost", port, dbname, user]);
    }
    Some(match stored {
        Ok(password) => {
            config.password(password);
            format!("the password came from {}", file.display())
        }
        Err(why) => format!("{} {why}", file.display()),
    })
}

fn configuration(settings: &ConnectionSettings) -> Result<Config> {
    let quoted = |key| {
        let value = settings.get(key)?.replace('\\', "\\\\").replace('\'', "\\'");
        Some(format!("{key}='{value}' "))
    };
    let words: String = PASSED_ON.into_iter().filter_map(quoted).collect();
    let mut config: Config = words.parse().map_err(|error| {
        Error::usage(errors::cause(&error)).hint("correct the URL or the PG* variable")
    })?;
    // Without keepalives, a host that vanishes would be waited on for hours.
    config.keepalives_idle(Duration::from_secs(10)).keepalives_interval(Duration::from_secs(5));
    config.keepalives_retries(4).tcp_user_timeout(Duration::from_secs(30));
    Ok(config)
}

/// Connects. With `sslmode=prefer` it retries without TLS if `pg_hba.conf` rejects the first try.
/// It does not if TLS itself fails, since psql's TLS might have worked.
fn handshake(mut config: Config, tls: MakeRustlsConnect) -> Result<Client, postgres::Error> {
    let is_hba_rejection = |error: &postgres::Error| errors::sqlstate(error) == "28000";
    match config.connect(tls.clone()) {
        Err(first) if config.get_ssl_mode() == SslMode::Prefer && is_hba_rejection(&first) => {
            let plain = config.ssl_mode(SslMode::Disable).connect(tls);
            plain.map_err(|second| if is_hba_rejection(&second) { first } else { second })
        }
        outcome => outcome,
    }
}

fn is_tls(error: &postgres::Error) -> bool {
    let source = error.source().and_then(|source| source.downcast_ref::<std::io::Error>());
    source.and_then(std::io::Error::get_ref).is_some_and(|inner| inner.is::<rustls::Error>())
}

fn explain_failure(
    error: &postgres::Error,
    endpoint: &str,
    passfile_note: Option<String>,
) -> Error {
    let cause = errors::cause(error);
    let state = errors::sqlstate(error);
    let is_about_password = state == "28P01" || cause == "password missing";
    let note = prefixed("; ", passfile_note.filter(|_| is_about_password));
    let (code, hint) = match state {
        "3D000" => {
            (Code::Missing, "check the name, or make it with `createdb` and then `runwatch init`")
        }
        _ if state.starts_with("28") || state == "42501" || is_about_password => (
            Code::Permission,
            "check the user and pg_hba.conf; give the password in PGPASSWORD, or in a ~/.pgpass of mode 600",
        ),
        _ if is_tls(error) || cause.contains("TLS") => (
            Code::Unavailable,
            "check sslmode and sslrootcert, and the names in the server's certificate; only sslmode=disable does without TLS that fails",
        ),
        _ => (Code::Unavailable, "check that the server is up, and the host and port"),
    };
    Error::new(code, format!("cannot connect to {endpoint}: {cause}{note}")).hint(hint)
}

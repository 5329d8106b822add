//! Tries each host in turn, within a time limit.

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
/// Where Debian, and where PostgreSQL's own build, put the socket.
const SOCKET_FOLDERS: [&str; 2] = ["/var/run/postgresql", "/tmp"];
/// The keywords that the client library reads as they are.
const PASSED_ON: [&str; 5] = ["user", "dbname", "options", "application_name", "channel_binding"];

pub fn connect(settings: &ConnectionSettings) -> Result<Client> {
    let list = |key| settings.get(key).unwrap_or_default().split(',').collect::<Vec<_>>();
    let (addresses, ports) = (list("hostaddr"), list("port"));
    let hosts = if settings.get("host").is_some() { list("host") } else { addresses.clone() };
    let attempt = |place: usize| {
        let port = ports.get(place).unwrap_or(&ports[0]);
        connect_to(settings, hosts[place], addresses.get(place).unwrap_or(&""), port)
    };
    let wanted = settings.get("target_session_attrs").unwrap_or("any");
    let (mut spare, mut last) = (None, None);
    for place in 0..hosts.len() {
        match attempt(place).and_then(|mut client| Ok((fits(&mut client, wanted)?, client))) {
            Ok((true, client)) => return Ok(client),
            Ok((false, client)) => spare = spare.or(Some(client)),
            // A server that is there and says no ends the search, or a wrong password would read as another host's fault.
            Err(error) if !matches!(error.code, Code::Unavailable | Code::TimedOut) => {
                return Err(error);
            }
            Err(error) => last = Some(error),
        }
    }
    let unfit = Error::new(Code::Unavailable, format!("no server that answered is {wanted}"))
        .hint("check the hosts, and target_session_attrs");
    match spare {
        Some(client) if wanted == "prefer-standby" => Ok(client),
        Some(_) => Err(unfit),
        None => Err(last.unwrap_or(unfit)),
    }
}

fn fits(client: &mut Client, wanted: &str) -> Result<bool> {
    let test = match wanted {
        "any" => return Ok(true),
        "primary" | "standby" | "prefer-standby" => "pg_is_in_recovery()",
        "read-write" | "read-only" => "current_setting('transaction_read_only') = 'on'",
        _ => return Err(invalid("target_session_attrs", "one that psql knows")),
    };
    let is_so = !matches!(wanted, "primary" | "read-write");
    let sql = format!("SELECT 1 WHERE {test}");
    let rows = client.simple_query(&sql).map_err(|error| errors::explain(&error))?;
    Ok(rows.iter().any(|message| matches!(message, SimpleQueryMessage::Row(_))) == is_so)
}

fn invalid(key: &str, wanted: &str) -> Error {
    Error::usage(format!("the connection's {key} is not {wanted}"))
        .hint("correct the URL or the PG* variable; in a password, write @ as %40 and / as %2F")
}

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
    let stored = |host| {
        let [dbname, user] = ["dbname", "user"].map(|key| settings.get(key).unwrap_or_default());
        passfile::password(&settings.file("passfile", ".pgpass")?, [host, port, dbname, user])
    };
    let password = settings.get("password").map(str::to_owned).or_else(|| stored(host));
    let for_socket = || stored("localhost").filter(|_| SOCKET_FOLDERS.contains(&host));
    if let Some(password) = password.or_else(for_socket) {
        config.password(password);
    }
    let timeout = match settings.get("connect_timeout").map(|text| text.trim().parse::<i64>()) {
        None => DEFAULT_TIMEOUT,
        Some(Ok(..=0)) => Duration::MAX,
        Some(Ok(seconds)) => Duration::from_secs(seconds.unsigned_abs()),
        Some(Err(_)) => return Err(invalid("connect_timeout", "a whole number of seconds")),
    };
    let (mode, tls) = tls::connector(settings, is_socket)?;
    config.ssl_mode(mode).connect_timeout(timeout);
    let place =
        if is_socket { format!("{host}/.s.PGSQL.{port}") } else { format!("{host} port {port}") };
    // The library's own limit ends at the socket, and a frozen server still accepts one.
    let (sender, receiver) = mpsc::channel();
    std::thread::Builder::new().spawn(move || drop(sender.send(handshake(config, tls)))).map_err(
        |error| Error::new(Code::Unavailable, format!("no thread to connect with: {error}")),
    )?;
    let outcome = receiver.recv_timeout(timeout).map_err(|_| {
        Error::new(Code::TimedOut, format!("no answer from {place} within {}s", timeout.as_secs()))
            .hint("check the server and the network; connect_timeout in the URL allows longer")
    })?;
    outcome.map_err(|error| refusal(&error, &place))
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
    // A host that vanishes sends nothing, and would be waited on for hours.
    config.keepalives_idle(Duration::from_secs(10)).keepalives_interval(Duration::from_secs(5));
    config.keepalives_retries(4).tcp_user_timeout(Duration::from_secs(30));
    Ok(config)
}

/// Tries again without TLS if the server's rules reject it. Not if TLS itself fails, since psql's might work.
fn handshake(mut config: Config, tls: MakeRustlsConnect) -> Result<Client, postgres::Error> {
    let is_unlisted =
        |error: &postgres::Error| error.code().is_some_and(|state| state.code() == "28000");
    match config.connect(tls.clone()) {
        Err(first) if config.get_ssl_mode() == SslMode::Prefer && is_unlisted(&first) => config
            .ssl_mode(SslMode::Disable)
            .connect(tls)
            .map_err(|second| if is_unlisted(&second) { first } else { second }),
        outcome => outcome,
    }
}

fn is_tls(error: &postgres::Error) -> bool {
    let source = error.source().and_then(|source| source.downcast_ref::<std::io::Error>());
    source.and_then(std::io::Error::get_ref).is_some_and(|inner| inner.is::<rustls::Error>())
}

fn refusal(error: &postgres::Error, place: &str) -> Error {
    let cause = errors::cause(error);
    let state = error.code().map_or("", |state| state.code());
    let (code, hint) = match state {
        "3D000" => {
            (Code::Missing, "check the name, or make it with `createdb` and then `runwatch init`")
        }
        _ if state.starts_with("28") || state == "42501" || cause == "password missing" => (
            Code::Permission,
            "check the user and pg_hba.conf; give the password in PGPASSWORD, or in a ~/.pgpass of mode 600",
        ),
        _ if is_tls(error) || cause.contains("TLS") => (
            Code::Unavailable,
            "check sslmode and sslrootcert, and the names in the server's certificate; only sslmode=disable does without TLS that fails",
        ),
        _ => (Code::Unavailable, "check that the server is up, and the host and port"),
    };
    Error::new(code, format!("cannot connect to {place}: {cause}")).hint(hint)
}

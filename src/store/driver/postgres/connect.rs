//! Tries each host in turn, within a time limit.

use std::error::Error as _;
use std::path::Path;
use std::sync::mpsc;
use std::time::Duration;

use postgres::config::SslMode;
use postgres::{Client, Config};
use tokio_postgres_rustls::MakeRustlsConnect;

use super::settings::ConnectionSettings;
use super::{errors, passfile, tls};
use crate::model::*;

const DEFAULT_TIMEOUT: Duration = Duration::from_secs(10);
/// Where Debian, and where PostgreSQL's own build, put the socket.
const SOCKET_FOLDERS: [&str; 2] = ["/var/run/postgresql", "/tmp"];
/// The keywords that the client library reads as they are.
const PASSED_ON: [&str; 6] =
    ["user", "dbname", "options", "application_name", "target_session_attrs", "channel_binding"];

pub fn connect(settings: &ConnectionSettings) -> Result<Client> {
    let list = |key| settings.get(key).unwrap_or_default().split(',').collect::<Vec<_>>();
    let (addresses, ports) = (list("hostaddr"), list("port"));
    let hosts = if settings.get("host").is_some() { list("host") } else { addresses.clone() };
    let attempt = |place: usize| {
        let port = ports.get(place).unwrap_or(&ports[0]);
        connect_to(settings, hosts[place], addresses.get(place).unwrap_or(&""), port)
    };
    (1..hosts.len()).fold(attempt(0), |last, place| last.or_else(|_| attempt(place)))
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
    if let Some(password) = password.or_else(|| stored("localhost").filter(|_| is_socket)) {
        config.password(password);
    }
    let timeout = match settings.get("connect_timeout").map(str::parse) {
        None => DEFAULT_TIMEOUT,
        Some(Ok(0)) => Duration::MAX,
        Some(Ok(seconds)) => Duration::from_secs(seconds),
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
    match receiver.recv_timeout(timeout) {
        Ok(outcome) => outcome.map_err(|error| refusal(&error, &place)),
        Err(_) => Err(Error::new(
            Code::TimedOut,
            format!("no answer from {place} within {}s", timeout.as_secs()),
        )
        .hint("check the server and the network; connect_timeout in the URL allows longer")),
    }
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

fn handshake(mut config: Config, tls: MakeRustlsConnect) -> Result<Client, postgres::Error> {
    match config.connect(tls.clone()) {
        Err(error) if config.get_ssl_mode() == SslMode::Prefer && is_tls(&error) => {
            config.ssl_mode(SslMode::Disable).connect(tls)
        }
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
            "check sslmode and sslrootcert, and the names in the server's certificate",
        ),
        _ => (Code::Unavailable, "check that the server is up, and the host and port"),
    };
    Error::new(code, format!("cannot connect to {place}: {cause}")).hint(hint)
}

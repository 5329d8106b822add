//! Each libpq setting has the same result in runwatch as in psql.

use std::net::{TcpListener, TcpStream};

use super::cluster::{Cluster, client};
use super::connections::{authority, certify};
use crate::support::{CommandOutput, Running, World, skip, wait_until};

/// The server's `pg_hba.conf`. `ann` may connect with or without TLS, `plain` only without, and `clear` must
/// send a password in clear text.
const ACCESS: &str = "local all admin trust\nhost all ann 127.0.0.1/32 trust\nhostnossl all plain 127.0.0.1/32 trust\nhost all clear 127.0.0.1/32 password\n";
/// A run database whose one run is named after the reader's connection: `encrypted` or `plain`.
const MIRROR: &str = "CREATE VIEW agent_runs AS SELECT CASE WHEN ssl THEN 'encrypted' ELSE 'plain' END AS run_id, 'QUEUED' AS state, 0 AS progress_seq, \
    NULL::text AS progress_kind, now() AS progress_at, now() AS updated_at, 0 AS lease_token FROM pg_stat_ssl WHERE pid = pg_backend_pid(); \
    CREATE ROLE ann SUPERUSER LOGIN; CREATE ROLE plain SUPERUSER LOGIN; CREATE ROLE clear SUPERUSER LOGIN PASSWORD 'pw'";

fn free_port() -> u16 {
    TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap().port()
}

/// A server that listens on loopback with TLS, and a world that connects to it.
struct TlsServer {
    server: Cluster,
    world: World,
}

impl TlsServer {
    fn new() -> Option<Self> {
        let server = Cluster::stopped(free_port())?;
        let ours = authority("ours");
        let (certificate, key) = certify("localhost", &ours);
        [("server.crt", &*certificate), ("server.key", &key), ("pg_hba.conf", ACCESS)]
            .iter()
            .for_each(|(name, text)| server.write(&format!("data/{name}"), text));
        server.configure("listen_addresses = '127.0.0.1'\nssl = on");
        server.start();
        let world = server.world();
        // Commits here are asynchronous, and one test crashes the server.
        for sql in [MIRROR, "CHECKPOINT"] {
            client(&world.db).batch_execute(sql).unwrap();
        }
        world.write("root.crt", ours.pem());
        Some(Self { server, world })
    }

    /// How psql and runwatch each connect: `encrypted`, `plain` or `refused`.
    fn connection_results(&self, login: &str, settings: &str, variables: &str) -> [String; 2] {
        let url = format!(
            "postgres://{login}@localhost:{}/runs0?hostaddr=127.0.0.1{settings}",
            self.server.port
        );
        let mut psql = self.world.program(self.server.program("psql"));
        psql.args(["-XAtwc", "SELECT run_id FROM agent_runs", &url]);
        [psql, self.world.command(&format!("status --json --db '{url}'"))].map(|mut command| {
            command.envs(variables.split(' ').filter_map(|pair| pair.split_once('=')));
            let ran = CommandOutput::of(command, "");
            let way = if ran.stdout.contains("encrypted") { "encrypted" } else { "plain" };
            if ran.code == Some(0) { way } else { "refused" }.to_owned()
        })
    }
}

#[test]
fn runwatch_connects_as_psql_does() {
    let Some(tls) = TlsServer::new() else { return };
    tls.world.write("etc/pg_service.conf", b"# caf\xe9\n[shared]\nsslmode=disable\nkeepalives=1\n");
    tls.world.write("etc/mistyped.conf", "[app]\nsslmode: verify-full\n");
    tls.world.write("marked.crt", format!("\u{feff}{}", tls.world.read("root.crt")));
    tls.world.write("passwords", b"# caf\xe9\n*:*:*:clear:pw\n");
    tls.world.shell("chmod 600 passwords").exits(0);
    let with_tls = [
        ("ann", "", "", "encrypted"),
        ("ann", "&ssl=true", "", "encrypted"),
        (
            "ann",
            "&sslmode=disable&gssencmode=disable&keepalives=1&client_encoding=UTF8&connect_timeout=-1",
            "",
            "plain",
        ),
        ("ann", "&target_session_attrs=primary&ssl_min_protocol_version=TLSv1.3", "", "encrypted"),
        (
            "ann",
            "&ssl_max_protocol_version=TLSv1.2&sslsni=0",
            "PGTARGETSESSIONATTRS=prefer-standby",
            "encrypted",
        ),
        ("ann", "&target_session_attrs=standby", "", "refused"),
        ("ann", "&sslmode=require", "PGSSLCERT=absent PGSSLROOTCERT=absent", "encrypted"),
        ("ann", "&sslmode=verify-full&sslrootcert=absent", "", "refused"),
        ("ann", "&sslmode=verify-full&sslrootcert=root.crt", "", "encrypted"),
        ("ann", "&sslmode=verify-full&sslrootcert=marked.crt", "", "encrypted"),
        ("ann", "&service=app", "PGSERVICEFILE=etc/mistyped.conf", "refused"),
        ("ann", "", "PGGSSENCMODE=require", "refused"),
        ("ann", "&sslmod=require", "", "refused"),
        ("ann", "&service=shared", "PGSYSCONFDIR=etc", "plain"),
        ("plain", "", "", "plain"),
        ("plain", "&sslmode=allow", "", "plain"),
        ("plain", "", "PGREQUIRESSL=1", "refused"),
        ("clear", "", "PGPASSFILE=passwords", "encrypted"),
        ("clear:pw", "&channel_binding=require", "", "refused"),
    ];
    for (login, settings, variables, way) in with_tls {
        assert_eq!(
            tls.connection_results(login, settings, variables),
            [way; 2],
            "{login} {settings} {variables}"
        );
    }
    // Older versions of psql lack these settings, or treat an empty revocation list as no list.
    tls.world.write("root.crl", "");
    for (settings, variables) in [
        ("", "PGREQUIREAUTH=scram-sha-256"),
        ("&sslrootcert=system", "PGSSLMODE=prefer"),
        ("&sslmode=verify-full&sslrootcert=root.crt", "PGSSLCRL=root.crl"),
        ("&sslcertmode=require", ""),
        // psql would connect without checking the certificate that the URL asks it to.
        ("&sslmode=require&sslrootcert=absent", ""),
        ("&sslaccept=strict", ""),
    ] {
        assert_eq!(
            tls.connection_results("clear:pw", settings, variables)[1],
            "refused",
            "{settings} {variables}"
        );
    }
    let prisma = tls.connection_results("ann", "&sslaccept=strict&sslcert=root.crt", "");
    assert_eq!(prisma[1], "encrypted");
    let port = tls.server.port;
    tls.world
        .run(&format!("status --db postgres://clear:wrong@127.0.0.1:{port},%2Fabsent/runs0"))
        .exits(3)
        .says("password authentication failed");
    for url in [
        "postgresql+psycopg://ann@HOST/runs0",
        "jdbc:postgresql://HOST/runs0?user=ann&ApplicationName=x",
        "postgresql://ann@HOST/runs0?schema=public&connection_limit=5",
        "postgres://ann@HOST/runs0?sslmode=require&supa=base-pooler.x&uselibpqcompat=true",
    ] {
        tls.world
            .run(&format!("status --db '{}'", url.replace("HOST", &format!("127.0.0.1:{port}"))))
            .exits(0)
            .says("encrypted");
    }
}

#[test]
fn a_certificate_that_rustls_cannot_check_is_no_reason_for_plain_text() {
    let Some(tls) = TlsServer::new() else { return };
    for key in ["rsa:2048", "ec -pkeyopt ec_paramgen_curve:P-521"] {
        let make = format!(
            "openssl req -new -newkey {key} -nodes -subj /CN=localhost -keyout key -out request && openssl x509 -req -signkey key -in request -out certificate"
        );
        if tls.world.shell(&make).code != Some(0) {
            return skip("there is no openssl");
        }
        tls.server.crash();
        tls.server.write("data/server.crt", &tls.world.read("certificate"));
        tls.server.write("data/server.key", &tls.world.read("key"));
        tls.server.start();
        assert_eq!(tls.connection_results("ann", "", ""), ["encrypted"; 2], "{key}");
    }
}

#[test]
fn prismas_schema_is_chosen_through_pgbouncer() {
    let Some(tls) = TlsServer::new() else { return };
    if tls.world.shell("command -v pgbouncer").code != Some(0) {
        return skip("there is no pgbouncer");
    }
    let (server, port) = (&tls.server, free_port());
    let tables = r#"CREATE SCHEMA "Agents"; CREATE TABLE "Agents".agent_runs (run_id TEXT PRIMARY KEY, state TEXT,
        progress_seq INTEGER, progress_kind TEXT, progress_at TIMESTAMPTZ, updated_at TIMESTAMPTZ, lease_token INTEGER)"#;
    client(&tls.world.db).batch_execute(tables).unwrap();
    // PgBouncer refuses to run as root.
    let user = if nix::unistd::geteuid().is_root() { "user = postgres" } else { "" };
    tls.world.write(
        "pgbouncer.ini",
        format!(
            "[databases]\nruns0 = host=127.0.0.1 port={} user=ann\n[pgbouncer]\nlisten_addr = 127.0.0.1\n\
             listen_port = {port}\nunix_socket_dir =\nauth_type = any\npool_mode = transaction\n\
             default_pool_size = 1\n{user}",
            server.port
        ),
    );
    let mut pooler = tls.world.program("pgbouncer");
    let _pooler = Running(pooler.args(["-q", "pgbouncer.ini"]).spawn().unwrap());
    wait_until("PgBouncer listens", || TcpStream::connect(("127.0.0.1", port)).is_ok());
    let url = format!("postgres://ann@127.0.0.1:{port}/runs0?pgbouncer=true");
    for line in ["init", "enqueue pooled"] {
        tls.world.run(&format!("{line} --db '{url}&schema=Agents'")).exits(0);
    }
    tls.world.run(&format!("status --db '{url}&schema=Agents'")).exits(0).says("pooled");
    // The next client of the pooled session still gets the schema `public`.
    assert!(!tls.world.run(&format!("status --db '{url}'")).exits(0).stdout.contains("pooled"));
}

//! The ways to connect that `psql` users know. None of them may show the password.

use std::net::TcpListener;
use std::os::unix::fs::PermissionsExt;
use std::os::unix::net::UnixListener;

use rcgen::{BasicConstraints, CertificateParams, CertifiedIssuer, DnType, IsCa, KeyPair};
use serde_json::json;

use super::StoreWorld;
use super::cluster::{Cluster, client};
use crate::support::{CommandOutput, World, assert_has};

#[test]
fn a_password_comes_from_the_url_a_variable_or_a_file_and_is_never_shown() {
    let Some(bench) = StoreWorld::postgres() else { return };
    let server = bench.server.unwrap();
    bench.sql("CREATE ROLE ann SUPERUSER LOGIN PASSWORD 's3@cr:et'");
    let name = bench.value("current_database()");
    let run = |code, line: &str, url: &str, variables: &[(&str, &str)]| {
        let mut command = bench.command(line);
        command.env("RUNWATCH_DB", url).envs(variables.iter().copied());
        let ran = CommandOutput::of(command, "").exits(code);
        assert!(!format!("{}{}", ran.stdout, ran.stderr).contains("cr:et"), "{ran:?}");
        ran
    };
    let (bare, secret) = (server.url("ann", &name), server.url("ann:s3@cr:et", &name));
    run(3, "status", &secret, &[]).says("runwatch init");
    for line in [
        "init",
        "enqueue r1",
        "worker claim --worker w",
        "pause r1 --reason drill --yes",
        "status r1",
        "status --json",
        "history r1 --json",
    ] {
        run(0, line, &secret, &[]);
    }
    assert_eq!(
        bench.value("SELECT count(*) FROM runwatch_audit a WHERE a::text LIKE '%cr:et%'"),
        "0"
    );
    run(0, "status --json", &format!("{bare}&password=s3%40cr:et"), &[]);
    run(3, "status", &server.url("ann:wrong-cr:et", &name), &[]).says("password");
    run(3, "status", &server.url("ann:s3@cr:et", "absent"), &[]).says("createdb");
    run(2, "init", &format!("{secret}&sslmode=maybe"), &[]).says("verify-full");
    run(2, "init", &format!("{secret}&sslmod=require"), &[]).says("sslmod");

    let folder = server.folder.to_str().unwrap();
    let variables =
        [("PGHOST", folder), ("PGUSER", "ann"), ("PGDATABASE", &name), ("PGPASSWORD", "s3@cr:et")];
    run(0, "status r1", "postgres://", &variables);
    bench.write(".pg_service.conf", format!("[runs]\ndbname={name}\nuser=admin\n"));
    run(0, "status r1", "postgres://?service=runs", &variables[..1]);

    bench.write(".pgpass", format!("{folder}:5432:{name}:ann:s3@cr\\:et\n"));
    for (mode, code) in [(0o644, 3), (0o600, 0)] {
        std::fs::set_permissions(bench.path(".pgpass"), PermissionsExt::from_mode(mode)).unwrap();
        run(code, "status r1", &bare, &[]);
        // A hook's settings leave the password out, so they are printed only if connecting without it works.
        let settings =
            run(if code == 0 { 0 } else { 6 }, "worker hook --print-settings", &secret, &[]);
        settings.says(if code == 0 { "PreToolUse" } else { ".pgpass" });
    }
    let line = format!("{folder}:5432:{name}:ann:s3@cr\\:et\r\n");
    let utf16: Vec<u8> =
        format!("\u{feff}{line}").encode_utf16().flat_map(u16::to_le_bytes).collect();
    bench.write(".pgpass", utf16);
    run(0, "status r1", &bare, &[]);
    for (text, mode, said) in [
        (line.clone(), 0o640, ".pgpass is ignored, since other users have access to it"),
        (line.replace(":ann:", ":bob:"), 0o600, ".pgpass has no line for"),
        (line.replace('\r', " "), 0o600, "the password came from"),
    ] {
        bench.write(".pgpass", text);
        std::fs::set_permissions(bench.path(".pgpass"), PermissionsExt::from_mode(mode)).unwrap();
        run(3, "status r1", &bare, &[]).says(said);
    }
    let second = format!("postgres://admin@/{name}?host={},{folder}", bench.path("").display());
    run(0, "status r1", &second, &[]);
}

#[test]
fn a_server_that_never_answers_times_out() {
    let world = World::on_system_clock();
    let _silent = UnixListener::bind(world.path(".s.PGSQL.5432")).unwrap();
    let url = format!("postgres://ann@/runs?host={}&connect_timeout=1", world.path("").display());
    assert_has(
        &world.json(3, &format!("enqueue r1 --db '{url}'"))["error"],
        json!({"code": "timed_out"}),
    );
}

pub fn authority(name: &str) -> CertifiedIssuer<'static, KeyPair> {
    let mut params = CertificateParams::default();
    params.distinguished_name.push(DnType::CommonName, name);
    params.is_ca = IsCa::Ca(BasicConstraints::Unconstrained);
    CertifiedIssuer::self_signed(params, KeyPair::generate().unwrap()).unwrap()
}

/// Issues a certificate for `name`. Returns it and its key.
pub fn certify(name: &str, issuer: &CertifiedIssuer<KeyPair>) -> (String, String) {
    let mut params = CertificateParams::new([name.to_owned()]).unwrap();
    params.distinguished_name.push(DnType::CommonName, name);
    let key = KeyPair::generate().unwrap();
    (params.signed_by(&key, issuer).unwrap().pem(), key.serialize_pem())
}

#[test]
fn each_sslmode_checks_what_it_says() {
    let port = TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap().port();
    let Some(server) = Cluster::stopped(port) else { return };
    let ours = authority("ours");
    let (certificate, key) = certify("db.test", &ours);
    server.write("data/server.crt", &certificate);
    server.write("data/server.key", &key);
    server.write("data/root.crt", &ours.pem());
    server.configure("listen_addresses = '127.0.0.1'\nssl = on\nssl_ca_file = 'root.crt'");
    server.start();
    let world = server.world();
    world.ok("init");
    world.write("ours.crt", ours.pem());
    world.write("theirs.crt", authority("theirs").pem());
    let (certificate, key) = certify("robot", &ours);
    world.write("robot.crt", certificate);
    world.write("robot.key", key);
    client(&world.db).batch_execute("CREATE ROLE robot SUPERUSER LOGIN").unwrap();

    // Over TCP the server admits nobody without TLS, so each success was encrypted.
    let status = |code, host: &str, settings: &str| {
        let url = format!("postgres://{host}:{port}/runs0?hostaddr=127.0.0.1&{settings}");
        world.run(&format!("status --json --db '{url}'")).exits(code)
    };
    status(0, "admin@db.test", "sslmode=verify-full&sslrootcert=ours.crt");
    status(3, "admin@other.test", "sslmode=verify-full&sslrootcert=ours.crt")
        .says("not valid for name");
    status(3, "admin@db.test", "sslmode=verify-full&sslrootcert=theirs.crt").says("UnknownIssuer");
    status(3, "admin@db.test", "sslmode=verify-full").says("UnknownIssuer");
    status(0, "admin@other.test", "sslmode=verify-ca&sslrootcert=ours.crt");
    status(3, "admin@db.test", "sslmode=verify-ca&sslrootcert=theirs.crt").says("UnknownIssuer");
    status(3, "admin@db.test", "sslmode=require&sslrootcert=theirs.crt").says("UnknownIssuer");
    status(0, "admin@other.test", "sslmode=require");
    status(0, "admin@other.test", "");
    status(3, "admin@db.test", "sslmode=disable").says("no encryption");
    status(0, "robot@db.test", "sslcert=robot.crt&sslkey=robot.key");
    status(3, "robot@db.test", "").says("client certificate");

    server.crash();
    server.configure("ssl = off");
    server.start();
    status(3, "admin@db.test", "sslmode=require").says("does not support TLS");
}

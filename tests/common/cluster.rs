//! A throwaway PostgreSQL server in a temporary folder.

use std::fs;
use std::io::Write;
use std::os::unix::fs::{PermissionsExt, chown};
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};
use std::sync::OnceLock;
use std::sync::atomic::{AtomicU32, Ordering};

use nix::unistd::{User, geteuid};

use super::skip;

/// Statics get no destructor, and a killed test none at all. So a shell waits for the end of a
/// pipe that only this process holds, and then cleans up.
const REAPER: &str = r#"read -r _; "$1" stop -D "$2/data" -m immediate; cd / && rm -rf "$2""#;
/// The server's `pg_hba.conf`. `admin` needs no password, and `robot` needs a certificate.
const ACCESS: &str = "local all admin trust\nlocal replication admin trust\nlocal all all scram-sha-256\nhostssl all admin 127.0.0.1/32 trust\nhostssl all robot 127.0.0.1/32 cert\n";

/// A PostgreSQL server that is stopped and deleted when the test process ends.
pub struct Cluster {
    pub folder: PathBuf,
    pub port: u16,
    programs: PathBuf,
    /// The user who runs the server when the tests run as root, since PostgreSQL refuses to run as root.
    owner: Option<User>,
    reaper: Option<Child>,
    databases: AtomicU32,
}

impl Cluster {
    /// One server for all tests that neither stop nor reconfigure it.
    pub fn shared() -> Option<&'static Self> {
        static SHARED: OnceLock<Option<Cluster>> = OnceLock::new();
        SHARED.get_or_init(Self::own).as_ref()
    }

    /// Starts a server for one test. It listens only on a socket in its folder.
    pub fn own() -> Option<Self> {
        let cluster = Self::stopped(5432)?;
        cluster.start();
        Some(cluster)
    }

    pub fn stopped(port: u16) -> Option<Self> {
        let programs = programs()?;
        // Under /tmp, since a socket's path must be short and another user must reach it.
        let folder =
            tempfile::Builder::new().prefix("runwatch-pg").tempdir_in("/tmp").unwrap().keep();
        let owner = geteuid().is_root().then(|| {
            let found =
                ["postgres", "nobody"].into_iter().find_map(|name| User::from_name(name).ok()?);
            found.expect("a user other than root to run the server")
        });
        let mut cluster =
            Self { folder, port, programs, owner, reaper: None, databases: AtomicU32::new(0) };
        cluster.give(&cluster.folder);
        let mut reaper = cluster.command("/bin/sh");
        reaper.args(["-c", REAPER, "sh"]).arg(cluster.programs.join("pg_ctl")).arg(&cluster.folder);
        reaper.stdin(Stdio::piped()).stdout(Stdio::null()).stderr(Stdio::null()).process_group(0);
        cluster.reaper = Some(reaper.spawn().unwrap());
        cluster.run("initdb", "-D data -U admin -A trust -E UTF8 --no-locale --no-sync");
        cluster.write("data/pg_hba.conf", ACCESS);
        // The odd time zone and date style must not affect runwatch. What a killed server wrote survives in
        // the system's cache, so no test needs fsync.
        cluster.configure(&format!(
            "listen_addresses = ''\nport = {port}\nunix_socket_directories = '{}'\nmax_connections = 200\n\
             shared_buffers = 32MB\nfsync = off\nsynchronous_commit = off\ntimezone = 'Asia/Tokyo'\ndatestyle = 'German'",
            cluster.folder.display(),
        ));
        Some(cluster)
    }

    pub fn configure(&self, lines: &str) {
        let file = fs::File::options().append(true).open(self.folder.join("data/postgresql.conf"));
        writeln!(file.unwrap(), "{lines}").unwrap();
    }

    /// Writes a file that only the server may read.
    pub fn write(&self, name: &str, content: &str) {
        let path = self.folder.join(name);
        fs::write(&path, content).unwrap();
        fs::set_permissions(&path, fs::Permissions::from_mode(0o600)).unwrap();
        self.give(&path);
    }

    pub fn start(&self) {
        self.run("pg_ctl", "start -D data -l log -w -t 120");
    }

    /// Stops the server as a crash would, with no checkpoint.
    pub fn crash(&self) {
        self.run("pg_ctl", "stop -D data -m immediate -w");
    }

    pub fn url(&self, login: &str, database: &str) -> String {
        format!("postgres://{login}@/{database}?host={}&port={}", self.folder.display(), self.port)
    }

    /// The URL of a new, empty database.
    pub fn database(&self) -> String {
        let name = format!("runs{}", self.databases.fetch_add(1, Ordering::SeqCst));
        client(&self.url("admin", "postgres"))
            .batch_execute(&format!("CREATE DATABASE {name}"))
            .unwrap();
        self.url("admin", &name)
    }

    /// Starts a standby of this server. It keeps replicating only if `streams` is true.
    pub fn standby(&self, streams: bool) -> Self {
        let standby = Self::stopped(self.port).unwrap();
        fs::remove_dir_all(standby.folder.join("data")).unwrap();
        standby.run(
            "pg_basebackup",
            &format!(
                "-h {} -U admin -D data -c fast -N{}",
                self.folder.display(),
                if streams { " -R" } else { "" }
            ),
        );
        standby.write("data/standby.signal", "");
        standby.configure(&format!("unix_socket_directories = '{}'", standby.folder.display()));
        standby.start();
        standby
    }

    pub fn program(&self, name: &str) -> PathBuf {
        self.programs.join(name)
    }

    fn give(&self, path: &Path) {
        if let Some(user) = &self.owner {
            chown(path, Some(user.uid.as_raw()), Some(user.gid.as_raw())).unwrap();
        }
    }

    fn command(&self, program: impl AsRef<Path>) -> Command {
        let mut command = Command::new(program.as_ref());
        command
            .current_dir(&self.folder)
            .env_clear()
            .env("PATH", "/usr/bin:/bin")
            .env("LC_ALL", "C");
        if let Some(user) = &self.owner {
            command.uid(user.uid.as_raw()).gid(user.gid.as_raw());
        }
        command
    }

    fn run(&self, program: &str, arguments: &str) {
        let output =
            self.command(self.programs.join(program)).args(arguments.split(' ')).output().unwrap();
        let log = || fs::read_to_string(self.folder.join("log")).unwrap_or_default();
        assert!(
            output.status.success(),
            "{program}: {}{}",
            String::from_utf8_lossy(&output.stderr),
            log()
        );
    }
}

impl Drop for Cluster {
    fn drop(&mut self) {
        // `wait` first closes the reaper's standard input, which makes it clean up.
        let _ = self.reaper.as_mut().map(Child::wait);
    }
}

pub fn client(url: &str) -> postgres::Client {
    postgres::Client::connect(url, postgres::NoTls).unwrap()
}

/// The folder that holds `initdb`. Debian keeps it off the path.
fn programs() -> Option<PathBuf> {
    let path = std::env::var_os("PATH").unwrap_or_default();
    let debian = glob::glob("/usr/lib/postgresql/*/bin").unwrap().flatten().last();
    let initdb = std::env::split_paths(&path)
        .chain(debian)
        .find_map(|folder| folder.join("initdb").canonicalize().ok());
    let found = initdb.and_then(|initdb| Some(initdb.parent()?.to_owned()));
    if found.is_none() {
        let is_required =
            std::env::var("RUNWATCH_REQUIRE_POSTGRES").is_ok_and(|value| value == "1");
        assert!(!is_required, "there is no initdb, and RUNWATCH_REQUIRE_POSTGRES=1");
        skip("there is no initdb, which the tests on PostgreSQL need");
    }
    found
}

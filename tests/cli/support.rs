//! A folder, a clock and a cleared environment for each test.

mod leftovers;
mod plain;
#[cfg(feature = "postgres")]
mod store;
pub mod terminal;

pub use crate::common::skip;

use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};
use std::sync::atomic::{AtomicI64, Ordering};
use std::time::{Duration, Instant, SystemTime};

use serde_json::Value;
use tempfile::TempDir;

use crate::common::database::Database;

pub use self::plain::{Plain, Run, Shape};
#[cfg(feature = "postgres")]
pub use self::store::Store;

/// Durations in these tests are in milliseconds.
pub const SECOND: i64 = 1000;
pub const MINUTE: i64 = 60 * SECOND;
pub const HOUR: i64 = 60 * MINUTE;
/// The time at which the test clock starts: 2026-08-18 04:00:00 UTC.
pub const START: i64 = 1_787_025_600_000;
pub const WORK: &str = "tool_outcome_confirmed";

/// The real time, in epoch milliseconds.
pub fn system_time() -> i64 {
    SystemTime::UNIX_EPOCH.elapsed().unwrap().as_millis() as i64
}

pub fn binary() -> &'static Path {
    Path::new(env!("CARGO_BIN_EXE_runwatch"))
}

/// One test's sandbox: a temporary folder, a clock and a cleared environment. Dropping it kills whatever its
/// programs have left running.
pub struct World {
    folder: TempDir,
    /// The test clock in epoch milliseconds, or `None` if the world uses the system's clock.
    clock: Option<AtomicI64>,
    /// What `RUNWATCH_DB` holds: `runs.db` in the folder, unless a test changes it.
    pub db: String,
}

impl World {
    /// A world whose clock stands at `START` until `advance` moves it.
    pub fn new() -> Self {
        let mut world = Self::on_system_clock();
        world.clock = Some(AtomicI64::new(START));
        world.advance(0);
        world
    }

    /// A world on the system's clock, for tests of triggers and of servers, which read their own clocks.
    pub fn on_system_clock() -> Self {
        Self { folder: TempDir::new().unwrap(), clock: None, db: "runs.db".to_owned() }
    }

    /// A world with a database that `init` has made.
    pub fn initialised() -> Self {
        let world = Self::new();
        world.ok("init");
        world
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.folder.path().join(name)
    }

    pub fn write(&self, name: &str, content: impl AsRef<[u8]>) {
        let path = self.path(name);
        std::fs::create_dir_all(path.parent().unwrap()).unwrap();
        std::fs::write(path, content).unwrap();
    }

    /// The text of a file in the folder, or an empty string if there is no such file.
    pub fn read(&self, name: &str) -> String {
        std::fs::read_to_string(self.path(name)).unwrap_or_default()
    }

    pub fn now(&self) -> i64 {
        self.clock.as_ref().map_or_else(system_time, |clock| clock.load(Ordering::SeqCst))
    }

    /// Moves the clock, for running processes too. `millis` may be negative.
    pub fn advance(&self, millis: i64) {
        let now = self.clock.as_ref().expect("a manual clock").fetch_add(millis, Ordering::SeqCst)
            + millis;
        self.write(".clock.new", now.to_string());
        std::fs::rename(self.path(".clock.new"), self.path(".clock")).unwrap();
    }

    /// Any program, in this world's folder and environment, with `runwatch` on its path.
    pub fn program(&self, program: impl AsRef<std::ffi::OsStr>) -> Command {
        let path =
            format!("{}:{}", binary().parent().unwrap().display(), std::env::var("PATH").unwrap());
        let mut command = Command::new(program);
        command.current_dir(self.folder.path()).env_clear().stdin(Stdio::null());
        command.env("PATH", path).env("HOME", self.folder.path()).env("USER", "oncall");
        command.env("TZ", "Asia/Tokyo").env("RUNWATCH_DB", &self.db);
        if self.clock.is_some() {
            command.env("RUNWATCH_TEST_CLOCK", self.path(".clock"));
        }
        command
    }

    /// A runwatch command. `line` is split as a shell would split it.
    pub fn command(&self, line: &str) -> Command {
        let mut command = self.program(binary());
        command.args(shlex::split(line).expect("balanced quotes"));
        command
    }

    pub fn run(&self, line: &str) -> CommandOutput {
        CommandOutput::of(self.command(line), "")
    }

    /// Runs a script in `sh`, as a person would paste it.
    pub fn shell(&self, script: &str) -> CommandOutput {
        let mut command = self.program("sh");
        command.args(["-c", script]);
        CommandOutput::of(command, "")
    }

    /// The JSON answer of a command that must exit with `code`.
    #[track_caller]
    pub fn json(&self, code: i32, line: &str) -> Value {
        self.run(&format!("-o json {line}")).exits(code).json()
    }

    #[track_caller]
    pub fn ok(&self, line: &str) -> Value {
        self.json(0, line)
    }

    #[track_caller]
    pub fn status(&self, run: &str) -> Value {
        self.ok(&format!("status {run}"))["run"].take()
    }

    /// Runs an operator's write with `--reason` and `--yes`, and returns its JSON answer.
    #[track_caller]
    pub fn operate(&self, code: i32, line: &str) -> Value {
        self.json(code, &format!("{line} --reason drill --yes"))
    }

    /// Enqueues `run`, claims it in EXECUTING with `flags`, and returns the token.
    #[track_caller]
    pub fn start(&self, run: &str, worker: &str, flags: &str) -> i64 {
        self.ok(&format!("enqueue {run}"));
        self.claim(run, worker, flags)
    }

    #[track_caller]
    pub fn claim(&self, run: &str, worker: &str, flags: &str) -> i64 {
        self.ok(&format!("worker claim --worker {worker} --run {run} --phase executing {flags}"))["token"].as_i64().unwrap()
    }

    /// Direct SQL access to the database that `RUNWATCH_DB` names, on either store.
    pub fn database(&self) -> Database {
        if self.db.contains("://") {
            Database::at(&self.db)
        } else {
            Database::at(self.path(&self.db).display())
        }
    }

    /// A connection of the test's own to `runs.db`.
    pub fn sqlite(&self) -> rusqlite::Connection {
        rusqlite::Connection::open(self.path("runs.db")).unwrap()
    }

    /// Starts a command, with its output in the files `NAME.out` and `NAME.err`.
    pub fn spawn(&self, name: &str, line: &str) -> Running {
        let file = |suffix| std::fs::File::create(self.path(&format!("{name}.{suffix}"))).unwrap();
        Running(self.command(line).stdout(file("out")).stderr(file("err")).spawn().unwrap())
    }
}

impl Drop for World {
    fn drop(&mut self) {
        leftovers::kill_all(self.folder.path());
    }
}

/// The exit code and output of a command that has ended.
#[derive(Debug)]
pub struct CommandOutput {
    pub code: Option<i32>,
    pub stdout: String,
    pub stderr: String,
    command: String,
}

impl CommandOutput {
    pub fn of(command: Command, stdin: impl Into<Vec<u8>>) -> Self {
        let shown = format!("{:?}", command.get_args().collect::<Vec<_>>());
        let output = assert_cmd::Command::from_std(command).write_stdin(stdin).output().unwrap();
        // Most tests run on the test clock, and one of them checks that a read says so.
        let note = "the time comes from RUNWATCH_TEST_CLOCK, not from the clock\n";
        let text = |bytes| String::from_utf8(bytes).expect("output is UTF-8").replace(note, "");
        Self {
            code: output.status.code(),
            stdout: text(output.stdout),
            stderr: text(output.stderr),
            command: shown,
        }
    }

    #[track_caller]
    pub fn exits(self, code: i32) -> Self {
        assert_eq!(self.code, Some(code), "{}\n{}{}", self.command, self.stdout, self.stderr);
        self
    }

    /// Asserts that standard output or standard error contains `text`.
    #[track_caller]
    pub fn says(self, text: &str) -> Self {
        assert!(
            self.stdout.contains(text) || self.stderr.contains(text),
            "no {text:?} in\n{}{}",
            self.stdout,
            self.stderr
        );
        self
    }

    #[track_caller]
    pub fn json(&self) -> Value {
        serde_json::from_str(&self.stdout).unwrap_or_else(|error| panic!("{error}: {self:?}"))
    }
}

/// A process that is killed when the test ends, however it ends.
pub struct Running(pub Child);

impl Running {
    pub fn signal(&self, signal: nix::sys::signal::Signal) {
        nix::sys::signal::kill(nix::unistd::Pid::from_raw(self.0.id() as i32), signal).unwrap();
    }

    /// Waits for the process to end. Returns its exit code, or `None` if a signal ended it.
    #[track_caller]
    pub fn wait(&mut self) -> Option<i32> {
        wait_until("the process ends", || self.0.try_wait().unwrap().is_some());
        self.0.wait().unwrap().code()
    }
}

impl Drop for Running {
    fn drop(&mut self) {
        let _ = self.0.kill();
        let _ = self.0.wait();
    }
}

/// Polls until `holds` is true. The time limit only keeps a failing test from hanging.
#[track_caller]
pub fn wait_until(what: &str, mut holds: impl FnMut() -> bool) {
    let started = Instant::now();
    while !holds() {
        assert!(started.elapsed() < Duration::from_secs(120), "gave up waiting until {what}");
        std::thread::sleep(Duration::from_millis(20));
    }
}

/// A generator with a random seed, or with `RUNWATCH_TEST_SEED`. The harness shows the seed if the test fails.
pub fn random() -> fastrand::Rng {
    let given = std::env::var("RUNWATCH_TEST_SEED");
    let seed =
        given.map_or_else(|_| fastrand::u64(..), |seed| seed.parse().expect("a whole number"));
    println!("replay with RUNWATCH_TEST_SEED={seed}");
    fastrand::Rng::with_seed(seed)
}

/// One member of each object in a JSON array, as text.
pub fn each(array: &Value, key: &str) -> Vec<String> {
    let text = |value: &Value| value.as_str().map_or_else(|| value.to_string(), str::to_owned);
    array.as_array().expect("an array").iter().map(|item| text(&item[key])).collect()
}

/// Asserts that `actual` has every member of `expected`, at any depth.
#[track_caller]
pub fn assert_has(actual: &Value, expected: Value) {
    fn has(actual: &Value, expected: &Value) -> bool {
        match expected.as_object() {
            Some(members) => members
                .iter()
                .all(|(key, value)| actual.get(key).is_some_and(|found| has(found, value))),
            None => actual == expected,
        }
    }
    assert!(has(actual, &expected), "expected {expected:#}\nin {actual:#}");
}

/// The head of an HTTP request, on one line, and its body.
pub fn read_request(stream: &std::net::TcpStream) -> (String, String) {
    use std::io::{BufRead, Read};
    let (mut stream, mut body) = (std::io::BufReader::new(stream), String::new());
    let head: Vec<_> =
        stream.by_ref().lines().map_while(Result::ok).take_while(|line| !line.is_empty()).collect();
    let length = head
        .iter()
        .find_map(|line| line.to_lowercase().strip_prefix("content-length: ")?.parse().ok());
    stream.take(length.unwrap_or(0)).read_to_string(&mut body).unwrap();
    (head.concat(), body)
}

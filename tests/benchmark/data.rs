//! The databases that are measured. They are built once, and kept under `target/tmp`.

use std::fs;
use std::path::PathBuf;
use std::process::Command;

use crate::measure;

/// The moment at which the SQLite databases are read: 2026-08-18 04:00:00 UTC.
pub const NOW: i64 = 1_787_025_600;

/// Each run has ten events, except the fifth of the live ones that are QUEUED. Of the working
/// ones, one in a hundred is stalled.
#[derive(Clone, Copy)]
pub struct Size {
    pub finished: u64,
    pub live: u64,
    pub workers: u64,
    pub beats: u64,
}

impl Size {
    pub const FULL: Self =
        Self { finished: 990_000, live: 10_000, workers: 1000, beats: 1_000_000 };
    pub const TENTH: Self = Self { finished: 99_000, beats: 100_000, ..Self::FULL };
    pub const BUSY: Self = Self { live: 100_000, workers: 10_000, ..Self::TENTH };
    pub const SMALL: Self = Self { finished: 450, live: 50, workers: 5, beats: 500 };

    /// SQL that both stores take. `ago` words a time that many seconds back.
    pub fn script(self, time_type: &str, ago: impl Fn(&str) -> String) -> String {
        let Self { finished, live, workers, beats } = self;
        let count = |to: u64| {
            format!(
                "WITH RECURSIVE c(n) AS (SELECT 0 UNION ALL SELECT n + 1 FROM c WHERE n + 1 < {to})"
            )
        };
        let steps = "(SELECT 1 AS s UNION ALL SELECT 2 UNION ALL SELECT 3 UNION ALL SELECT 4 UNION ALL SELECT 5 UNION ALL \
                     SELECT 6 UNION ALL SELECT 7 UNION ALL SELECT 8 UNION ALL SELECT 9 UNION ALL SELECT 10) steps";
        // Scattered like real ids, so that live runs do not lie side by side in an index.
        let id = |n: &str| format!("'run-' || (CAST({n} AS BIGINT) * 2654435761 % 4294967296)");
        let (old, new) = (id("n"), id(&format!("n + {}", Self::FULL.finished)));
        let event = "s, 'tool_outcome_confirmed', '{\"tool\":\"fetch\",\"call\":' || s || '}'";
        let age = "CASE WHEN n % 100 = 1 THEN 3000 ELSE n % 300 END";
        let working = |value: &str, queued: &str| {
            format!("CASE WHEN n % 5 = 0 THEN {queued} ELSE {value} END")
        };
        format!(
            "CREATE TABLE agent_runs (run_id TEXT PRIMARY KEY, state TEXT, progress_seq INTEGER, progress_kind TEXT,
               progress_at {time_type}, updated_at {time_type}, lease_token INTEGER, lease_owner TEXT, queue TEXT, created_at {time_type});
             CREATE TABLE run_progress (run_id TEXT, progress_seq INTEGER, kind TEXT, detail_json TEXT, recorded_at {time_type},
               PRIMARY KEY (run_id, progress_seq));
             CREATE TABLE heartbeats (worker_id TEXT, ts {time_type}, seq INTEGER, state TEXT);
             {history} INSERT INTO agent_runs SELECT {old}, 'SUCCEEDED', 10, 'run_succeeded', {ended}, {ended}, 1, NULL, 'q' || (n % 4), {ended} FROM c;
             {history} INSERT INTO run_progress SELECT {old}, {event}, {ended} FROM c CROSS JOIN {steps};
             {present} INSERT INTO agent_runs SELECT {new}, {state}, {seq}, 'tool_outcome_confirmed', {moved}, {moved}, 1, {owner}, 'q' || (n % 4), {moved} FROM c;
             {present} INSERT INTO run_progress SELECT {new}, {event}, {logged} FROM c CROSS JOIN {steps} WHERE n % 5 <> 0 ORDER BY s, n;
             {beating} INSERT INTO heartbeats SELECT 'w' || (n % {workers}), {beat}, n / {workers}, 'busy' FROM c;",
            history = count(finished),
            present = count(live),
            beating = count(beats),
            ended = ago(&format!("4000 + {finished} - n")),
            moved = ago(age),
            logged = ago(&format!("{age} + 10 - s")),
            beat = ago(&format!("({beats} - n) * 30 / {workers}")),
            state = working("'EXECUTING'", "'QUEUED'"),
            seq = working("10", "0"),
            owner = working(&format!("'w' || (n % {workers})"), "NULL"),
        )
    }
}

/// A healthy working run, at token 1.
pub fn some_run() -> String {
    live_run(2)
}

pub fn live_run(number: u64) -> String {
    format!("run-{}", (Size::FULL.finished + number) * 2_654_435_761 % 4_294_967_296)
}

/// The path of the binary that is measured.
pub fn binary() -> String {
    std::env::var("RUNWATCH_BENCH_BINARY").unwrap_or(env!("CARGO_BIN_EXE_runwatch").to_owned())
}

pub struct Bench {
    pub folder: PathBuf,
}

impl Bench {
    pub fn new() -> Self {
        let folder = PathBuf::from(env!("CARGO_TARGET_TMPDIR")).join("benchmark");
        fs::create_dir_all(&folder).unwrap();
        fs::write(folder.join("clock"), NOW.to_string()).unwrap();
        Self { folder }
    }

    pub fn program(&self, name: &str, arguments: &[&str]) -> Command {
        let mut command = Command::new(name);
        command.args(arguments).current_dir(&self.folder).env("HOME", &self.folder);
        command
    }

    pub fn runwatch(&self, database: &str, line: &str) -> Command {
        self.binary(&binary(), database, line)
    }

    /// Runs `line` with any build of runwatch.
    pub fn binary(&self, program: &str, database: &str, line: &str) -> Command {
        let mut command = self.program(program, &["--db", database]);
        command
            .args(shlex::split(line).unwrap())
            .env("RUNWATCH_TEST_CLOCK", self.folder.join("clock"));
        command
    }

    pub fn sqlite3(&self, database: &str, sql: &str) -> Command {
        self.program("sqlite3", &["-bail", "-json", database, sql])
    }

    /// As its owner made it, before `init`.
    pub fn plain(&self, name: &str, size: Size) -> String {
        self.cached(&format!("{name}-plain.db"), |path| {
            let script = size.script("TEXT", |seconds| format!("datetime({NOW} - ({seconds}), 'unixepoch')"));
            let fast = "PRAGMA journal_mode = OFF; PRAGMA synchronous = OFF; PRAGMA cache_size = -1000000;";
            let connection = rusqlite::Connection::open(self.folder.join(path)).unwrap();
            connection.execute_batch(&format!("{fast} BEGIN; {script} COMMIT; PRAGMA journal_mode = WAL;")).unwrap();
        })
    }

    /// Also with the index that a person would add for the hand-written query.
    pub fn adopted(&self, name: &str, size: Size) -> String {
        let plain = self.plain(name, size);
        self.cached(&format!("{name}.db"), |path| {
            fs::copy(self.folder.join(&plain), self.folder.join(path)).unwrap();
            measure::time(self.runwatch(path, "init"));
            measure::time(self.sqlite3(path, &crate::sql::index_by_hand()));
        })
    }

    /// A copy to write to, flushed so that no timed commit pays for the copying.
    pub fn scratch(&self, name: &str, size: Size) -> String {
        let scratch = format!("{name}-scratch.db");
        for suffix in ["-wal", "-shm"] {
            let _ = fs::remove_file(self.folder.join(format!("{scratch}{suffix}")));
        }
        fs::copy(self.folder.join(self.adopted(name, size)), self.folder.join(&scratch)).unwrap();
        fs::File::open(self.folder.join(&scratch)).unwrap().sync_all().unwrap();
        scratch
    }

    pub fn cached(&self, name: &str, build: impl FnOnce(&str)) -> String {
        if !self.folder.join(name).exists() {
            eprintln!("building {name}");
            let _ = fs::remove_file(self.folder.join("partial.db"));
            build("partial.db");
            fs::rename(self.folder.join("partial.db"), self.folder.join(name)).unwrap();
        }
        name.to_owned()
    }
}

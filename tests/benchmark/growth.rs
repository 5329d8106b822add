//! Every command that reads a database, at a usual size and at ten times that size.
//!
//! Everything grows: the runs of each kind, the workers, the queues and their settings. So a command that takes
//! over twelve times as long does some work for each run that itself grows with the fleet.
//! `cargo bench -- growth only=pause` measures only the commands that begin with that word.

use std::fs;
use std::path::Path;
use std::process::Stdio;
use std::time::Duration;

use crate::common::cluster::Cluster;
use crate::common::database::Database;
use crate::data::{Bench, NOW};
use crate::measure::{print_row, shown, time};

/// A higher ratio is printed in bold.
const LARGEST_RATIO: f64 = 12.0;
const MOST_ROUNDS: usize = 5;
/// No further round is begun once a command has taken this long in all.
const ENOUGH: Duration = Duration::from_secs(1);

/// Each command as it is shown, and the arguments that are added to it. `RUN` is a healthy run at token 1.
const COMMANDS: &[(&str, &str)] = &[
    ("status", ""),
    ("status RUN", ""),
    ("status --at 30s", ""),
    ("status --state failed", ""),
    ("stalled", ""),
    ("history RUN", ""),
    ("history -o jsonl", ""),
    ("history --since 2h -o markdown", ""),
    ("reconcile", ""),
    ("reconcile --probe 'echo applied'", "--then cancel --owner-stopped --reason test --yes"),
    ("lease show", ""),
    ("lease extend RUN", "--for 1h --reason test --yes"),
    ("lease revoke --verdict dead", "--reason test --yes"),
    ("pause --verdict stalled", "--reason test --yes"),
    ("resume --state paused", "--reason test --yes"),
    ("cancel --verdict stalled", "--reason test --yes"),
    ("cancel --tree", "run-1 --reason test --yes"),
    ("retry --state failed", "--retry-safe --reason test --yes"),
    ("watch --once", "--interval 1m"),
    ("ack", ""),
    ("policy show", ""),
    ("policy set", "wait_after=2h"),
    ("policy unset", "max_subruns"),
    ("policy suggest", ""),
    ("enqueue", "new"),
    ("worker claim", "--worker new"),
    ("worker beat", "--worker w1"),
    ("worker step RUN", "--token 1 --tool fetch"),
    ("worker progress RUN", "--token 1 --kind diff_validated"),
    ("worker block RUN", "--token 1 --reason test --next-action wait"),
    ("worker release RUN", "--token 1 --reason test"),
    ("worker finish RUN", "--token 1 --outcome succeeded"),
    ("worker effect run RUN", "--token 1 --key charge -- true"),
    ("worker exec", "--worker new -- true"),
    ("worker hook", ""),
    ("worker serve", "--worker new"),
    ("init", ""),
    ("map", "--table agent_runs"),
    ("doctor", ""),
    ("snapshot", "snapshot.db"),
    ("prune", "--older-than 1d --yes"),
];

/// SQL for both stores that makes `20 * count` runs. A run's kind is its number modulo 20:
///
/// | Kind | Runs |
/// |---|---|
/// | 0 | Stalled, each with a finished subrun |
/// | 1 | Stalled subruns of `run-1` |
/// | 2 | Dead |
/// | 3, 4 and 6 | QUEUED, PAUSED and FAILED |
/// | 5 | CANCELLED, except that one in ten is UNKNOWN |
/// | 7 to 9 | Healthy |
/// | 10 to 19 | SUCCEEDED, and from 18 on old enough to prune |
fn script(count: u64, time_type: &str, ago: impl Fn(&str) -> String) -> String {
    let (runs, workers, queues) = (20 * count, count / 2, count / 10);
    let moved = ago("age");
    format!(
        "CREATE TABLE agent_runs (run_id TEXT PRIMARY KEY, state TEXT, progress_seq INTEGER, progress_kind TEXT,
           progress_at {time_type}, updated_at {time_type}, lease_token INTEGER, lease_owner TEXT, queue TEXT, parent_run_id TEXT);
         CREATE TABLE run_progress (run_id TEXT, progress_seq INTEGER, kind TEXT, detail_json TEXT, recorded_at {time_type},
           PRIMARY KEY (run_id, progress_seq));
         CREATE TABLE heartbeats (worker_id TEXT, ts {time_type}, seq INTEGER, state TEXT);
         CREATE TEMPORARY TABLE made AS
           WITH RECURSIVE c(n) AS (SELECT 0 UNION ALL SELECT n + 1 FROM c WHERE n + 1 < {runs})
           SELECT n, n % 20 AS kind, CASE WHEN n % 20 >= 18 THEN 200000 WHEN n % 20 IN (5, 6) THEN 6000 WHEN n % 20 >= 10 THEN 5000
             WHEN n % 20 IN (3, 7, 8, 9) THEN 60 ELSE 3000 END AS age FROM c;
         INSERT INTO agent_runs SELECT 'run-' || n,
           CASE WHEN kind >= 10 THEN 'SUCCEEDED' WHEN kind = 3 THEN 'QUEUED' WHEN kind = 4 THEN 'PAUSED'
             WHEN n % 200 = 5 THEN 'UNKNOWN' WHEN kind = 5 THEN 'CANCELLED'
             WHEN kind = 6 THEN 'FAILED' ELSE 'EXECUTING' END,
           5, 'diff_validated', {moved}, {moved}, 1,
           CASE WHEN kind = 2 THEN 'gone' || (n / 20 % {workers}) WHEN kind IN (0, 1, 7, 8, 9) THEN 'w' || (n / 20 % {workers}) END,
           'tenant-' || (n / 20 % {queues}),
           CASE WHEN kind = 10 THEN 'run-' || (n - 10) WHEN kind = 1 AND n > 1 THEN 'run-1' END
           FROM made ORDER BY age DESC, n;
         INSERT INTO run_progress SELECT 'run-' || made.n, step.n, 'diff_validated', '{{\"page\":' || step.n || '}}', {logged}
           FROM (SELECT n FROM made WHERE n BETWEEN 1 AND 5) step CROSS JOIN made ORDER BY made.age DESC, made.n, step.n;
         INSERT INTO heartbeats SELECT 'gone' || (n % {workers}), {old_beat}, n / {workers}, 'busy' FROM made WHERE n < 20 * {workers};
         INSERT INTO heartbeats SELECT 'w' || (n % {workers}), {beat}, n / {workers}, 'busy' FROM made WHERE n < 20 * {workers}",
        logged = ago("made.age + 5 - step.n"),
        old_beat = ago(&format!("3600 - n / {workers} * 30")),
        beat = ago(&format!("600 - n / {workers} * 30")),
    )
}

/// Three settings for each queue and one for all, in a database that was adopted long ago.
const SETTINGS: &str = "
    UPDATE runwatch_meta SET value = '2026-01-01T00:00:00.000Z' WHERE name = 'adopted_at';
    INSERT INTO runwatch_policy (at, queue, name, value)
      SELECT DISTINCT '2026-01-01T00:00:00.000Z', queue, column1, column2
      FROM agent_runs CROSS JOIN (VALUES ('wait_after', '3h'), ('max_claims', '4'), ('max_probes', '2')) settings;
    INSERT INTO runwatch_policy (at, name, value) VALUES ('2026-01-01T00:00:00.000Z', 'max_subruns', '100000')";

/// Where the databases of one store are kept.
enum Store<'a> {
    Sqlite(&'a Path),
    Postgres(&'a Cluster),
}

impl Store<'_> {
    /// How many runs of each kind there are at the usual size, and at ten times that. A write to a server takes longer.
    fn counts(&self) -> [u64; 2] {
        match self {
            Self::Sqlite(_) => [200, 2000],
            Self::Postgres(_) => [30, 300],
        }
    }

    /// Makes the database `name` anew: as a copy of `original`, or else empty.
    fn create(&self, name: &str, original: Option<&str>) -> Database {
        match self {
            Self::Sqlite(folder) => {
                for suffix in ["", "-wal", "-shm"] {
                    let _ = fs::remove_file(folder.join(format!("{name}{suffix}")));
                }
                if let Some(original) = original {
                    fs::copy(folder.join(original), folder.join(name)).unwrap();
                    // Otherwise a timed commit would pay for the copying.
                    fs::File::open(folder.join(name)).unwrap().sync_all().unwrap();
                }
                Database::at(folder.join(name).display())
            }
            Self::Postgres(server) => {
                let (admin, template) = (
                    Database::at(server.url("admin", "postgres")),
                    original.unwrap_or("template0"),
                );
                admin.execute(&format!("DROP DATABASE IF EXISTS {name} WITH (FORCE)"));
                admin.execute(&format!(
                    "CREATE DATABASE {name} TEMPLATE {template} STRATEGY file_copy"
                ));
                let database = Database::at(server.url("admin", name));
                database.set_server_clock(NOW * 1000);
                database
            }
        }
    }

    /// Makes the two originals of one size: `plain_COUNT`, and `adopted_COUNT`.
    fn build(&self, bench: &Bench, count: u64) {
        let plain = format!("plain_{count}");
        let database = self.create(&plain, None);
        database.execute(&match self {
            Self::Sqlite(_) => {
                let ago = |seconds: &str| format!("datetime({NOW} - ({seconds}), 'unixepoch')");
                format!("PRAGMA journal_mode = WAL; {}", script(count, "TEXT", ago))
            }
            Self::Postgres(_) => {
                script(count, "timestamptz", |seconds| format!("to_timestamp({NOW} - ({seconds}))"))
            }
        });
        let database = self.create(&format!("adopted_{count}"), Some(&plain));
        time(bench.runwatch(&database.location, "init"));
        database.execute(SETTINGS);
        if database.is_postgres() {
            database.execute("VACUUM ANALYZE agent_runs, run_progress, heartbeats");
        }
    }

    /// Times one command on a fresh copy.
    fn time(&self, bench: &Bench, count: u64, name: &str, arguments: &str) -> Duration {
        let original = if ["init", "map"].contains(&name) { "plain" } else { "adopted" };
        let database = self.create("copy", Some(&format!("{original}_{count}")));
        let _ = fs::remove_file(bench.folder.join("snapshot.db"));
        let input = bench.folder.join("input");
        fs::write(&input, standard_input(name, count)).unwrap();
        let line = format!("{} {arguments}", name.replace("RUN", "run-7"));
        let mut command = bench.runwatch(&database.location, &line);
        command.stdin(fs::File::open(input).unwrap()).stderr(Stdio::null());
        time(command)
    }

    /// The shortest times at the usual size and at ten times that. Other work on the machine only ever adds to a time.
    fn time_both(&self, bench: &Bench, name: &str, arguments: &str) -> [Duration; 2] {
        let (mut shortest, mut total) = ([Duration::MAX; 2], Duration::ZERO);
        for _ in 0..MOST_ROUNDS {
            let times = self.counts().map(|count| self.time(bench, count, name, arguments));
            shortest = [shortest[0].min(times[0]), shortest[1].min(times[1])];
            total += times[0] + times[1];
            if total > ENOUGH {
                break;
            }
        }
        shortest
    }
}

/// One event for the hook, and one claim for each queued run for `worker serve`.
fn standard_input(name: &str, count: u64) -> String {
    match name {
        "worker hook" => r#"{"hook_event_name": "PostToolUse", "session_id": "chat", "cwd": "/", "tool_name": "Read",
            "tool_use_id": "call", "tool_input": {"page": 1}, "tool_response": "text"}"#.to_owned(),
        "worker serve" => "{\"command\": \"claim\"}\n".repeat(count as usize),
        _ => String::new(),
    }
}

pub fn growth(bench: &Bench) {
    let (folder, server) = (tempfile::tempdir_in(&bench.folder).unwrap(), Cluster::own());
    let stores = [Some(Store::Sqlite(folder.path())), server.as_ref().map(Store::Postgres)];
    for store in stores.iter().flatten() {
        store.counts().into_iter().for_each(|count| store.build(bench, count));
    }
    let words = std::env::args();
    let prefixes: Vec<_> =
        words.filter_map(|word| Some(word.strip_prefix("only=")?.to_owned())).collect();
    let is_named = |name: &str| prefixes.iter().any(|prefix| name.starts_with(prefix));
    for (name, arguments) in
        COMMANDS.iter().filter(|(name, _)| prefixes.is_empty() || is_named(name))
    {
        let mut cells = vec![format!("`{name}`")];
        for store in stores.iter().flatten() {
            let [usual, large] = store.time_both(bench, name, arguments);
            let ratio = large.div_duration_f64(usual);
            let mark = if ratio > LARGEST_RATIO { "**" } else { "" };
            cells.extend([shown(usual), format!("{mark}× {ratio:.1}{mark}")]);
        }
        print_row(&cells);
    }
}

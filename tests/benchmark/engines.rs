//! What an engine's finished runs cost. Each fixture's hung and finished runs are copied many times over.
//! `cargo bench -- engines pg-boss` measures that one alone.

use std::process::Command;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};

use crate::data::Bench;
use crate::measure::{compared, print_row, shown, side_by_side, time};

const LIVE: u64 = 1000;
const FINISHED: u64 = 1_000_000;
const UUID: &str = "CAST(md5(TAG) AS uuid)";

/// A table, the row of it to copy, and the columns that each copy has to itself. `ROLE` stands for the
/// run that is copied, `TAG` for a text of the copy's own, and `NUMBER` for a number.
type Rows = (&'static str, &'static str, &'static [(&'static str, &'static str)]);

const DBOS: &[Rows] = &[
    ("workflow_status", "workflow_uuid = ROLE", &[("workflow_uuid", "TAG")]),
    ("operation_outputs", "workflow_uuid = ROLE", &[("workflow_uuid", "TAG")]),
];
const MASTRA: &[Rows] = &[("mastra_workflow_snapshot", "run_id = ROLE", &[("run_id", "TAG")])];
const ENGINES: [(&str, &str, &[Rows]); 13] = [
    ("dbos-sqlite", "", DBOS),
    (
        "openclaw",
        "",
        &[("task_runs", "task_id = ROLE", &[("task_id", "TAG"), ("child_session_key", "TAG")])],
    ),
    (
        "prefect-sqlite",
        "",
        &[
            ("flow_run", "id = ROLE", &[("id", "TAG"), ("idempotency_key", "NULL")]),
            ("task_run", "flow_run_id = ROLE", &[("id", "TAG || id"), ("flow_run_id", "TAG")]),
        ],
    ),
    (
        "airflow-sqlite",
        "",
        &[
            (
                "dag_run",
                "ROLE LIKE dag_id || '/%'",
                &[("id", "NUMBER"), ("run_id", "TAG"), ("logical_date", "NULL")],
            ),
            (
                "task_instance",
                "dag_id || '/' || run_id || '/' || task_id = ROLE",
                &[("id", "TAG"), ("run_id", "TAG")],
            ),
        ],
    ),
    (
        "langgraph-sqlite",
        "",
        &[
            ("checkpoints", "thread_id = ROLE", &[("thread_id", "TAG")]),
            ("writes", "thread_id = ROLE", &[("thread_id", "TAG")]),
        ],
    ),
    (
        "google-adk-sqlite",
        "",
        &[
            ("sessions", "'shop/ann/' || id = ROLE", &[("id", "TAG")]),
            ("events", "'shop/ann/' || session_id = ROLE", &[("session_id", "TAG")]),
        ],
    ),
    ("dbos-postgres", "dbos", DBOS),
    (
        "procrastinate",
        "public",
        &[
            ("procrastinate_jobs", "id = ROLE", &[("id", "NUMBER")]),
            (
                "procrastinate_events",
                "job_id = ROLE",
                &[("id", "NUMBER * 1000 + id"), ("job_id", "NUMBER")],
            ),
        ],
    ),
    ("pg-boss", "pgboss", &[("job_common", "id = ROLE", &[("id", UUID)])]),
    ("mastra-sqlite", "", MASTRA),
    ("mastra-postgres", "agents", MASTRA),
    (
        "vercel-workflow",
        "workflow",
        &[
            ("workflow_runs", "id = ROLE", &[("id", "TAG")]),
            (
                "workflow_steps",
                "run_id = ROLE",
                &[("run_id", "TAG"), ("step_id", "TAG || step_id")],
            ),
            (
                "workflow_events",
                "run_id = ROLE",
                &[
                    ("id", "TAG || id"),
                    ("run_id", "TAG"),
                    ("correlation_id", "TAG || correlation_id"),
                ],
            ),
        ],
    ),
    // It deletes what has succeeded, so its failures are all that it can gather.
    ("graphile-worker", "graphile_worker", &[("_private_jobs", "id = ROLE", &[("id", "NUMBER")])]),
];

struct Engine<'a> {
    bench: &'a Bench,
    db: String,
    schema: &'a str,
    dump: String,
}

impl Engine<'_> {
    fn sql(&self, sql: &str) -> String {
        let mut shell = match self.schema {
            "" => self.bench.program(
                "sqlite3",
                &[
                    "-bail",
                    &self.db,
                    "PRAGMA synchronous = OFF",
                    "PRAGMA cache_size = -2000000",
                    sql,
                ],
            ),
            _ => self.bench.program(
                "psql",
                &[
                    &self.db,
                    "-XAtq",
                    "-v",
                    "ON_ERROR_STOP=1",
                    "-c",
                    &format!(
                        "SET search_path = {}; SET session_replication_role = replica",
                        self.schema
                    ),
                    "-c",
                    sql,
                ],
            ),
        };
        let output = shell.output().unwrap();
        assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
        String::from_utf8(output.stdout).unwrap()
    }

    /// The first run that the dump's header tells of with one of those words.
    fn run(&self, words: &[&str]) -> &str {
        let runs = || self.dump.lines().filter_map(|line| line.strip_prefix("-- run: "));
        words
            .iter()
            .find_map(|word| runs().find(|run| run.contains(word)))
            .unwrap()
            .split(" | ")
            .next()
            .unwrap()
    }

    fn copy(&self, rows: &[Rows], run: &str, first: u64, count: u64) {
        for (table, chosen, own) in rows {
            let names = self.sql(&match self.schema {
                "" => format!("SELECT name FROM pragma_table_info('{table}')"),
                _ => format!("SELECT attname FROM pg_attribute WHERE attrelid = '{table}'::regclass AND attnum > 0 AND NOT attisdropped AND attgenerated = ''"),
            });
            let names: Vec<_> = names.lines().collect();
            let value = |name: &&str| {
                own.iter()
                    .find(|(column, _)| column == name)
                    .map_or(format!("\"{name}\""), |(_, value)| (*value).to_owned())
            };
            let values = names
                .iter()
                .map(value)
                .collect::<Vec<_>>()
                .join(", ")
                .replace("TAG", "'copy-' || NUMBER")
                .replace("NUMBER", "CAST(n.n AS BIGINT)");
            let (overriding, numbers) = match self.schema {
                "" => (
                    "",
                    format!(
                        "(SELECT value AS n FROM generate_series({first}, {})) n",
                        first + count - 1
                    ),
                ),
                _ => (
                    "OVERRIDING SYSTEM VALUE",
                    format!("generate_series({first}, {}) n (n)", first + count - 1),
                ),
            };
            let (names, chosen) =
                (names.join("\", \""), chosen.replace("ROLE", &format!("'{run}'")));
            self.sql(&format!("CREATE TEMP TABLE one AS SELECT * FROM {table} WHERE {chosen}; INSERT INTO {table} (\"{names}\") {overriding} SELECT {values} FROM {numbers} CROSS JOIN one"));
        }
        if !self.schema.is_empty() {
            self.sql("VACUUM ANALYZE");
        }
    }

    fn stalled(&self) -> Command {
        let mut command = self.bench.runwatch(&self.db, "stalled --timeout 10m");
        command.env_remove("RUNWATCH_TEST_CLOCK");
        command
    }

    fn median(&self) -> Duration {
        side_by_side(5, || time(self.stalled()), Duration::default).0
    }
}

pub fn engines(bench: &Bench) {
    let server = std::env::var("RUNWATCH_BENCH_POSTGRES").ok();
    let is_named = |name: &str| std::env::args().any(|word| word == name);
    let wants_all = !ENGINES.iter().any(|(name, ..)| is_named(name));
    for (name, schema, rows) in ENGINES.into_iter().filter(|(name, ..)| wants_all || is_named(name))
    {
        let file = format!("{}/tests/fixtures/engines/{name}/dump.sql", env!("CARGO_MANIFEST_DIR"));
        let Some(db) =
            (if schema.is_empty() { Some("engine.db".to_owned()) } else { server.clone() })
        else {
            continue;
        };
        let engine = Engine { bench, db, schema, dump: std::fs::read_to_string(&file).unwrap() };
        if schema.is_empty() {
            let _ = std::fs::remove_file(bench.folder.join(&engine.db));
            engine.sql(&format!(".read {file}"));
        } else {
            time(bench.program("psql", &[&engine.db, "-Xqf", &file]));
        }
        engine.copy(rows, engine.run(&["| stalled |"]), 1000, LIVE);
        let before = engine.median();
        // No index tells a finished thread or session, so a tenth shows the cost.
        let is_scanned = name.starts_with("langgraph") || name.starts_with("google-adk");
        let count = if is_scanned { FINISHED / 10 } else { FINISHED };
        engine.copy(rows, engine.run(&["finished", "| done |"]), 100_000, count);
        let [with, without, ratio] = compared((engine.median(), before));
        let finished = if count == FINISHED { "1,000,000" } else { "100,000" };
        print_row(&[name, finished, &with, &without, &ratio]);
        if name == "dbos-sqlite" {
            engine.copy(rows, engine.run(&["| stalled |"]), 10_000, 9 * LIVE);
            let longest = shown(longest_wait(&engine));
            eprintln!("with 10,000 live runs, DBOS's writer waited at most {longest} for a read");
        }
        if schema.is_empty() {
            std::fs::remove_file(bench.folder.join(&engine.db)).unwrap();
        } else {
            engine
                .sql(&format!("DROP SCHEMA {schema} CASCADE; DROP SCHEMA IF EXISTS graphile_worker, workflow_drizzle CASCADE; CREATE SCHEMA IF NOT EXISTS public"));
        }
    }
}

/// DBOS's file has a rollback journal, so a commit waits for every open read.
fn longest_wait(engine: &Engine) -> Duration {
    let is_over = AtomicBool::new(false);
    std::thread::scope(|scope| {
        let writer = scope.spawn(|| {
            let (writer, mut longest) = (rusqlite::Connection::open(engine.bench.folder.join(&engine.db)).unwrap(), Duration::ZERO);
            writer.execute_batch("PRAGMA synchronous = OFF").unwrap();
            while !is_over.load(Ordering::SeqCst) {
                let started = Instant::now();
                writer.execute("UPDATE workflow_status SET updated_at = updated_at + 1 WHERE workflow_uuid = 'healthy'", []).unwrap();
                longest = longest.max(started.elapsed());
                std::thread::sleep(Duration::from_millis(20));
            }
            longest
        });
        engine.median();
        is_over.store(true, Ordering::SeqCst);
        writer.join().unwrap()
    })
}

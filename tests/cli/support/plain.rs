//! A database made and written the way that plain-SQL workers do it.

use rusqlite::{Connection, params};

use super::{SECOND, WORK, World};

/// Which optional tables and columns a plain database has.
#[derive(Clone, Copy)]
pub struct Shape {
    /// Whether `agent_runs` has `lease_owner`, `leased_at`, `queue`, `created_at` and `not_before`.
    pub optional: bool,
    pub log: bool,
    pub beats: bool,
}

impl Shape {
    pub const FULL: Self = Self { optional: true, log: true, beats: true };
    pub const BARE: Self = Self { optional: false, log: false, beats: false };
}

/// A run whose newest of `seq` events, a second apart, is `age` milliseconds old.
#[derive(Clone, Copy)]
pub struct Run<'a> {
    pub id: &'a str,
    pub state: &'a str,
    pub age: i64,
    pub seq: i64,
    pub token: i64,
    pub owner: Option<&'a str>,
    pub queue: Option<&'a str>,
}

impl<'a> Run<'a> {
    pub fn executing(id: &'a str, age: i64) -> Self {
        Self { id, state: "EXECUTING", age, seq: 3, token: 42, owner: None, queue: None }
    }

    pub fn queued(id: &'a str, age: i64) -> Self {
        Self { state: "QUEUED", seq: 0, token: 0, ..Self::executing(id, age) }
    }

    pub fn held_by(self, owner: &'a str) -> Self {
        Self { owner: Some(owner), ..self }
    }

    pub fn in_state(self, state: &'a str) -> Self {
        Self { state, ..self }
    }
}

/// A plain database in a world, with helpers that write to it as a plain-SQL worker would.
pub struct Plain<'a> {
    pub sql: Connection,
    world: &'a World,
    shape: Shape,
}

impl<'a> Plain<'a> {
    /// Creates `runs.db` with every table and optional column.
    pub fn new(world: &'a World) -> Self {
        Self::at(world, "runs.db", Shape::FULL)
    }

    pub fn at(world: &'a World, name: &str, shape: Shape) -> Self {
        std::fs::create_dir_all(world.path(name).parent().unwrap()).unwrap();
        let sql = Connection::open(world.path(name)).unwrap();
        let optional = if shape.optional {
            ", lease_owner TEXT, leased_at, queue TEXT, created_at, not_before"
        } else {
            ""
        };
        let runs = format!(
            "PRAGMA synchronous = OFF; CREATE TABLE agent_runs (run_id TEXT PRIMARY KEY, state TEXT, progress_seq INTEGER, \
             progress_kind TEXT, progress_at, updated_at, lease_token INTEGER{optional});"
        );
        let log = "CREATE TABLE run_progress (run_id TEXT, progress_seq INTEGER, kind TEXT, detail_json TEXT, \
                   recorded_at, PRIMARY KEY (run_id, progress_seq));";
        let beats = "CREATE TABLE heartbeats (worker_id TEXT, ts, seq INTEGER, state TEXT);";
        for (statement, is_wanted) in [(&*runs, true), (log, shape.log), (beats, shape.beats)] {
            if is_wanted {
                sql.execute_batch(statement).unwrap();
            }
        }
        Self { sql, world, shape }
    }

    /// The time `age` milliseconds ago, as `CURRENT_TIMESTAMP` writes it, with a fraction only where there is
    /// one.
    pub fn ago(&self, age: i64) -> String {
        chrono::DateTime::from_timestamp_millis(self.world.now() - age)
            .unwrap()
            .format("%F %T%.f")
            .to_string()
    }

    /// Runs a statement, and returns the number of rows that it changed.
    pub fn execute(&self, statement: &str) -> usize {
        self.sql.execute(statement, []).unwrap()
    }

    pub fn add(&self, run: Run) {
        let at = self.ago(run.age);
        let (kind, progress_at) = (run.seq > 0).then_some((WORK, &at)).unzip();
        let created_at = self.ago(run.age + run.seq * SECOND);
        let cells = params![
            run.id,
            run.state,
            run.seq,
            kind,
            progress_at,
            at,
            run.token,
            run.owner,
            None::<i64>,
            run.queue,
            created_at,
            None::<i64>
        ];
        let cells = if self.shape.optional { cells } else { &cells[..7] };
        self.sql
            .execute(
                &format!("INSERT INTO agent_runs VALUES ({})", vec!["?"; cells.len()].join(", ")),
                cells,
            )
            .unwrap();
        for seq in (1..=run.seq).filter(|_| self.shape.log) {
            self.event(
                run.id,
                seq,
                run.age + (run.seq - seq) * SECOND,
                WORK,
                &format!(r#"{{"call":{seq}}}"#),
            );
        }
    }

    /// Adds an event to the log, and leaves the run's row alone.
    pub fn event(&self, run: &str, seq: i64, age: i64, kind: &str, detail: &str) {
        self.sql
            .execute(
                "INSERT INTO run_progress VALUES (?, ?, ?, ?, ?)",
                params![run, seq, kind, detail, self.ago(age)],
            )
            .unwrap();
    }

    /// Adds an event to the log, and updates the run's row to match.
    pub fn append(&self, run: &str, age: i64, kind: &str, detail: &str) {
        let sql = "UPDATE agent_runs SET progress_seq = progress_seq + 1, progress_kind = ?2, progress_at = ?3, updated_at = ?3 \
                   WHERE run_id = ?1 RETURNING progress_seq";
        let seq =
            self.sql.query_row(sql, params![run, kind, self.ago(age)], |row| row.get(0)).unwrap();
        self.event(run, seq, age, kind, detail);
    }

    pub fn beat(&self, worker: &str, age: i64, state: &str) {
        self.sql
            .execute(
                "INSERT INTO heartbeats VALUES (?, ?, 1, ?)",
                params![worker, self.ago(age), state],
            )
            .unwrap();
    }

    /// Makes a worker's fenced update, and returns the number of rows that it changed.
    pub fn advance(&self, run: &str, token: i64) -> usize {
        let sql = "UPDATE agent_runs SET state = 'EXECUTING', progress_seq = progress_seq + 1, progress_at = ?3 \
                   WHERE run_id = ?1 AND lease_token = ?2";
        self.sql.execute(sql, params![run, token, self.ago(0)]).unwrap()
    }
}

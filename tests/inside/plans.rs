//! The cost of a frequent statement must depend on the live runs, and not on the length of the history.

use std::sync::{Arc, Mutex};

use runwatch::inside::model::*;
use runwatch::inside::ops::read::view::{self, ReadOptions};
use runwatch::inside::ops::worker::beat::{self, NewBeat};
use runwatch::inside::ops::worker::claim;
use runwatch::inside::ops::{init, policy, write};
use runwatch::inside::store::driver::sqlite::Sqlite;
use runwatch::inside::store::driver::value::Value;
use runwatch::inside::store::driver::{Dialect, Driver, Flow};
use runwatch::inside::store::schema::table::Table;
use runwatch::inside::store::{InitOptions, Intent, Store};

const NOW: i64 = 1_787_025_600;
/// Tables that may be scanned. They hold only live or configured rows, or only their first row is read.
const SMALL: [&str; 9] = [
    "runwatch_parents_parent",
    "runwatch_runs_live",
    "runwatch_live",
    "runwatch_effects_unsettled",
    "runwatch_incidents_open",
    "runwatch_outbox",
    "runwatch_policy",
    "runwatch_meta",
    "runwatch_ticks",
];

/// A statement that runwatch ran, with its query plan and the number of rows that were read.
struct Statement {
    sql: String,
    plan: Vec<String>,
    rows: usize,
}

/// A driver that records each statement's query plan, and how many of its rows were read.
struct Recorder(Sqlite, Arc<Mutex<Vec<Statement>>>);

impl Recorder {
    fn note(&self, sql: &str, params: &[Value], rows: usize) -> Result<()> {
        let step = |[.., detail]: &[Value; 4]| detail.string();
        let plan =
            (&self.0 as &dyn Driver).all(&format!("EXPLAIN QUERY PLAN {sql}"), params, step)?;
        self.1.lock().unwrap().push(Statement { sql: sql.to_owned(), plan, rows });
        Ok(())
    }
}

macro_rules! forward {
    ($($name:ident($($argument:ident: $type:ty),*) -> $answer:ty;)*) => {$(
        fn $name(&self, $($argument: $type),*) -> $answer {
            self.0.$name($($argument),*)
        }
    )*};
}

impl Driver for Recorder {
    forward! {
        dialect() -> &'static dyn Dialect;
        begin(intent: Intent) -> Result<()>;
        commit() -> Result<()>;
        rollback() -> ();
        now() -> Result<Time>;
        names() -> Result<Vec<String>>;
        describe(table: &str) -> Result<Table>;
        columns_of(select: &str) -> Result<Vec<String>>;
        is_indexed(table: &str, column: &str) -> Result<bool>;
    }

    fn execute(&self, sql: &str, params: &[Value]) -> Result<u64> {
        self.note(sql, params, 0)?;
        self.0.execute(sql, params)
    }

    fn query(
        &self,
        sql: &str,
        params: &[Value],
        each: &mut dyn FnMut(&[Value]) -> Flow,
    ) -> Result<()> {
        let mut rows = 0;
        self.0.query(sql, params, &mut |row| {
            rows += 1;
            each(row)
        })?;
        self.note(sql, params, rows)
    }
}

/// The statements of the board, one run's status, a worker's writes and the watchdog's reads.
fn statements(finished: usize, is_adopted: bool) -> Vec<Statement> {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("runs.db");
    let source = Source::at(path.to_str().unwrap());
    let clock: Clock = Arc::new(|| Time::from_millis(NOW * 1000));
    let sql = rusqlite::Connection::open(&path).unwrap();
    if is_adopted {
        sql.execute_batch(
            "CREATE TABLE agent_runs (run_id TEXT PRIMARY KEY, state TEXT, progress_seq INTEGER, progress_kind TEXT,
               progress_at, updated_at, lease_token INTEGER);
             CREATE TABLE heartbeats (worker_id TEXT, ts, seq INTEGER, state TEXT)",
        )
        .unwrap();
    }
    init::init(&source, InitOptions::default(), &clock).unwrap();
    let runs = "agent_runs (run_id, state, progress_seq, progress_at, updated_at, lease_token)";
    sql.execute_batch(&format!(
        "CREATE TEMP TABLE old AS WITH RECURSIVE c(n) AS (SELECT 1 UNION ALL SELECT n + 1 FROM c WHERE n < {finished})
           SELECT 'old' || n AS id, {NOW} - 20000 - {finished} + n AS at FROM c;
         INSERT INTO {runs} SELECT id, 'SUCCEEDED', 1, at, at, 1 FROM old;
         UPDATE runwatch_audit SET at = (SELECT updated_at FROM agent_runs r WHERE r.run_id = runwatch_audit.run_id);
         INSERT INTO run_progress SELECT id, 1, 'run_succeeded', NULL, at FROM old;
         INSERT INTO heartbeats (worker_id, ts, seq, state) SELECT 'w', at, at, 'stuck' FROM old;
         INSERT INTO {runs} VALUES ('stuck', 'EXECUTING', 0, NULL, {NOW} - 5000, 1), ('waiting', 'QUEUED', 0, NULL, {NOW} - 5000, 0);
         ANALYZE"
    ))
    .unwrap();

    let recorded = Arc::default();
    let recorder =
        Recorder(Sqlite::open(&path, Intent::Write, &clock).unwrap(), Arc::clone(&recorded));
    let store = Store::over(&source, Box::new(recorder), Intent::Write).unwrap();
    assert_eq!(view::whole(&store, &ReadOptions::default()).unwrap().runs.len(), 2);
    view::one(&store, &RunId::new("stuck"), &ReadOptions::default()).unwrap();
    // Counting subruns walks every run, which a worker's writes must not do.
    let unrecorded = Store::open(&source, Intent::Write, &clock).unwrap();
    let limit = [("max_subruns", Some("1000"))];
    policy::change(&unrecorded, &Scope::default(), &limit, &Actor::new("test")).unwrap();
    let worker = WorkerId::new("w");
    let request = Claim {
        client: None,
        is_session: false,
        for_session: None,
        worker: worker.clone(),
        incarnation: None,
        promise: None,
        first_phase: Some(Phase::Executing),
        retry_safe: false,
    };
    let token = claim::claim(&store, &request, None, None).unwrap().token;
    let act = WorkerAct::Progress {
        kind: Kind::DiffValidated,
        detail: None,
        key: "k".parse().ok(),
        to: None,
    };
    write::change(&store, &RunId::new("waiting"), &Command::Worker { token, act }).unwrap();
    beat::beat(
        &store,
        &NewBeat { interval: None, worker, incarnation: None, seq: None, state: None },
    )
    .unwrap();
    store
        .read(|tx| {
            tx.lately_ended(&[Action::Cancel])
                .and(tx.open_incidents())
                .and(tx.pending_notices(Some(&Channel::new("webhook")), |_| true))
        })
        .unwrap();
    std::mem::take(&mut *recorded.lock().unwrap())
}

#[test]
fn no_statement_scans_history_except_back_from_its_newest_row() {
    for Statement { sql, plan, .. } in
        [false, true].into_iter().flat_map(|is_adopted| statements(3000, is_adopted))
    {
        let has = |words: &str| plan.iter().any(|step| step.contains(words));
        let is_tail = (sql.contains("rowid DESC") || sql.contains("ORDER BY id DESC"))
            && !has("B-TREE FOR ORDER BY");
        let is_small =
            |step: &str| SMALL.iter().any(|name| step.contains(name)) || step == "SCAN newest";
        let scans = plan.iter().filter(|step| step.starts_with("SCAN") && !is_small(step)).count();
        assert!(scans <= usize::from(is_tail) && !has("AUTOMATIC"), "{sql}\n{plan:#?}");
    }
}

#[test]
fn a_longer_history_adds_no_rows_to_read() {
    for is_adopted in [false, true] {
        let rows = |finished| {
            statements(finished, is_adopted)
                .into_iter()
                .map(|statement| (statement.rows, statement.sql))
                .collect::<Vec<_>>()
        };
        assert_eq!(rows(3000), rows(9000));
    }
}

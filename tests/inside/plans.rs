//! The cost of a frequent statement must depend on the live runs, and not on the length of the history. The cost of
//! a write to one run must not depend on the other runs at all.

use std::collections::BTreeSet;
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
const SMALL: [&str; 10] = [
    "runwatch_subruns",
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
        names() -> Result<BTreeSet<String>>;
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

/// A new run database, with a clock that stands still.
struct Fleet {
    folder: tempfile::TempDir,
    source: Source,
    clock: Clock,
    sql: rusqlite::Connection,
}

impl Fleet {
    /// If `is_adopted`, the owner made the tables, with no optional column.
    fn new(is_adopted: bool) -> Self {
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
        Self { folder, source, clock, sql }
    }

    /// Opens the database, with a list that gets each statement.
    fn open_recorded(&self) -> (Store, Arc<Mutex<Vec<Statement>>>) {
        let (path, recorded) = (self.folder.path().join("runs.db"), Arc::default());
        let driver = Sqlite::open(&path, Intent::Write, &self.clock).unwrap();
        let recorder = Box::new(Recorder(driver, Arc::clone(&recorded)));
        (Store::over(&self.source, recorder, Intent::Write).unwrap(), recorded)
    }

    /// Sets a policy key for all runs, through a connection of its own.
    fn set(&self, key: &str, value: &str) {
        let store = Store::open(&self.source, Intent::Write, &self.clock).unwrap();
        policy::change(&store, &Scope::default(), &[(key, Some(value))], &Actor::new("test"))
            .unwrap();
    }
}

/// The statements of the board, one run's status, a worker's writes and the watchdog's reads.
fn statements(finished: usize, is_adopted: bool) -> Vec<Statement> {
    let fleet = Fleet::new(is_adopted);
    let runs = "agent_runs (run_id, state, progress_seq, progress_at, updated_at, lease_token)";
    fleet.sql.execute_batch(&format!(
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

    fleet.set("max_subruns", "1000");
    let (store, recorded) = fleet.open_recorded();
    assert_eq!(view::whole(&store, &ReadOptions::default()).unwrap().runs.len(), 2);
    view::one(&store, &RunId::new("stuck"), &ReadOptions::default()).unwrap();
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

/// The statements of pausing stalled runs: one with a finished subrun, one with a live one, and one that has `others` siblings. There
/// are as many queues with a setting, and as many finished runs.
fn pauses(others: usize, is_adopted: bool) -> Vec<Statement> {
    let fleet = Fleet::new(is_adopted);
    let set_parents = if is_adopted {
        "INSERT INTO runwatch_parents SELECT id, parent FROM made WHERE parent IS NOT NULL"
    } else {
        "UPDATE agent_runs SET parent_run_id = parent FROM made WHERE id = run_id"
    };
    fleet.sql.execute_batch(&format!(
        "CREATE TEMP TABLE numbers AS WITH RECURSIVE c(n) AS (SELECT 1 UNION ALL SELECT n + 1 FROM c WHERE n < {others}) SELECT n FROM c;
         CREATE TEMP TABLE made AS SELECT 'sibling' || n AS id, 'EXECUTING' AS state, 'root' AS parent FROM numbers
           UNION ALL SELECT 'old' || n, 'CANCELLED', 'old1' FROM numbers
           UNION ALL VALUES ('root', 'EXECUTING', NULL), ('freed', 'EXECUTING', NULL), ('parent', 'EXECUTING', NULL), ('child', 'EXECUTING', 'parent'),
             ('done', 'SUCCEEDED', 'freed');
         INSERT INTO agent_runs (run_id, state, progress_seq, updated_at, lease_token) SELECT id, state, 0, {NOW} - 5000, 1 FROM made;
         {set_parents};
         UPDATE runwatch_runs SET token_at = {NOW} - 5000, state_at = {NOW} - 5000;
         DELETE FROM runwatch_audit;
         INSERT INTO runwatch_policy (at, queue, name, value) SELECT {NOW}, 'tenant' || n, 'wait_after', '1h' FROM numbers"
    ))
    .unwrap();
    fleet.set("max_subruns", "100000");
    // A limit that is set spares the search for a usual time, which a connection makes once.
    fleet.set("stall_after", "10m");
    let (store, recorded) = fleet.open_recorded();
    // A connection reads the policy's log once.
    store.read(|tx| tx.policies(&[], None)).unwrap();
    recorded.lock().unwrap().clear();
    for (run, verdict) in
        [("freed", Verdict::Stalled), ("parent", Verdict::Waiting), ("sibling1", Verdict::Stalled)]
    {
        let operator = Operator { verdicts: vec![verdict], ..Operator::default() };
        let command = Command::Operator(operator, OperatorAct::Pause { retry_safe: true });
        assert!(write::change(&store, &RunId::new(run), &command).unwrap().changed);
    }
    std::mem::take(&mut *recorded.lock().unwrap())
}

#[test]
fn other_runs_and_their_settings_add_nothing_to_a_write() {
    for is_adopted in [false, true] {
        let [few, many] = [100, 1000].map(|others| pauses(others, is_adopted));
        let rows =
            |all: &[Statement]| Vec::from_iter(all.iter().map(|it| (it.rows, it.sql.clone())));
        assert_eq!(rows(&few), rows(&many));
        for Statement { sql, plan, .. } in many {
            let scans_runs = |step: &String| step == "SCAN r" || step.contains("runwatch_live");
            assert!(!plan.iter().any(scans_runs), "{sql}\n{plan:#?}");
        }
    }
}

/// A fleet of `count` stalled runs that name no owner. The worker `wN` names the run `rN` in its heartbeat.
fn named_by_heartbeats(count: usize) -> Fleet {
    let fleet = Fleet::new(true);
    fleet.sql.execute_batch(&format!(
        "CREATE TEMP TABLE numbers AS WITH RECURSIVE c(n) AS (SELECT 1 UNION ALL SELECT n + 1 FROM c WHERE n < {count}) SELECT n FROM c;
         INSERT INTO agent_runs SELECT 'r' || n, 'EXECUTING', 0, NULL, NULL, {NOW} - 5000, 1 FROM numbers;
         INSERT INTO heartbeats SELECT 'w' || n, {NOW} - 5, 1, 'on r' || n FROM numbers"
    ))
    .unwrap();
    fleet
}

/// Extends the lease of `run`, and gives its owner as that write saw it.
fn owner_in_write(store: &Store, run: &str) -> Option<String> {
    let command = Command::Operator(Operator::default(), OperatorAct::Extend(Span::minutes(5)));
    let report = write::change(store, &RunId::new(run), &command).unwrap().run;
    report.lease_owner.map(|worker| worker.to_string())
}

#[test]
fn other_workers_add_nothing_to_a_second_write_that_looks_for_an_owner() {
    let [few, many] = [100, 1000].map(|count| {
        let fleet = named_by_heartbeats(count);
        let (store, recorded) = fleet.open_recorded();
        assert_eq!(owner_in_write(&store, "r1").as_deref(), Some("w1"));
        recorded.lock().unwrap().clear();
        assert_eq!(owner_in_write(&store, "r2").as_deref(), Some("w2"));
        Vec::from_iter(recorded.lock().unwrap().iter().map(|it| (it.rows, it.sql.clone())))
    });
    assert_eq!(few, many);
}

#[test]
fn a_write_sees_at_once_that_another_worker_has_taken_its_run() {
    let fleet = named_by_heartbeats(100);
    let (store, _) = fleet.open_recorded();
    assert_eq!(owner_in_write(&store, "r1").as_deref(), Some("w1"));
    fleet
        .sql
        .execute_batch(&format!("INSERT INTO heartbeats VALUES ('w2', {NOW}, 2, 'on r1')"))
        .unwrap();
    assert_eq!(owner_in_write(&store, "r1").as_deref(), Some("w2"));
    assert_eq!(owner_in_write(&store, "r2"), None);
}

#[test]
fn a_connection_sees_a_change_of_policy_at_once() {
    let fleet = Fleet::new(false);
    let (store, _) = fleet.open_recorded();
    for limit in [7, 8, 7] {
        fleet.set("max_claims", &limit.to_string());
        assert_eq!(store.read(|tx| tx.policies(&[], None)).unwrap().base().max_claims, limit);
    }
}

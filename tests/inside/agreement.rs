//! The fleet's status, a single run's status and `--at` agree, whoever wrote the run and however.
//!
//! The triggers are the only rule that is written twice, since they run in other people's SQL.
//! Comparing `--at` with what was seen at the time checks the triggers against the rule in `decide`.

use std::collections::BTreeSet;
use std::sync::Arc;
use std::sync::atomic::{AtomicI64, Ordering};

use proptest::prelude::*;
use proptest::sample::select;
use runwatch::inside::model::*;
use runwatch::inside::ops::read::view::{self, ReadOptions};
use runwatch::inside::ops::worker::beat::{self, NewBeat};
use runwatch::inside::ops::{init, write};
use runwatch::inside::store::{InitOptions, Intent, Store};
use serde_json::{Value, json};

/// The clock's start, in epoch seconds. It is in 2001, so that a time from the real clock stands out.
const START: i64 = 1_000_000_000;
const RUNS: [&str; 2] = ["a", "b"];
/// An owner's tables, with none of the optional columns.
const OWNERS: &str = "
    CREATE TABLE agent_runs (run_id TEXT PRIMARY KEY, state TEXT, progress_seq INTEGER, progress_kind TEXT,
        progress_at INTEGER, updated_at INTEGER, lease_token INTEGER);
    CREATE TABLE run_progress (run_id TEXT, progress_seq INTEGER, kind TEXT, detail_json TEXT, recorded_at INTEGER);
    CREATE TABLE heartbeats (worker_id TEXT, ts INTEGER, seq INTEGER, state TEXT)";
/// The members that `--at` must get right even where plain SQL wrote the row.
const ALWAYS_KEPT: [&str; 10] = [
    "last_new",
    "repeats",
    "state",
    "fence",
    "lease_token",
    "progress_seq",
    "boundary",
    "claims",
    "blocker",
    "open_effects",
];

/// One random change to a run.
#[derive(Clone, Debug)]
enum Move {
    Claim,
    Beat,
    Work(WorkerAct),
    Operate(OperatorAct),
    /// One plain-SQL statement: the kind of its progress, the new state, and whether the token rises.
    Sql(Option<&'static str>, Option<&'static str>, bool),
}

fn moves() -> impl Strategy<Value = Move> {
    let (key, note) = (EffectKey::new("pay"), Note::new("why"));
    let progress = |detail: u8| WorkerAct::Progress {
        kind: Kind::DiffValidated,
        detail: Some(Detail::of(&detail)),
        key: None,
        to: None,
    };
    let step = |deadline| WorkerAct::Step {
        tool: Tool::new("build"),
        retry: false,
        deadline,
        child: None,
    };
    let work = vec![
        step(None),
        WorkerAct::FailCall { tool: Tool::new("build"), fingerprint: "same".to_owned() },
        step(Some(Span::hours(1))),
        WorkerAct::Block {
            needs_answer: false,
            reason: note.clone(),
            next_action: note.clone(),
            on: None,
        },
        WorkerAct::Block {
            needs_answer: false,
            reason: note.clone(),
            next_action: note.clone(),
            on: Some(RunId::new(RUNS[0])),
        },
        WorkerAct::Unblock,
        WorkerAct::BeginEffect { key: key.clone(), detail: None, child: None },
        WorkerAct::EndEffect(EffectEnd::new(key, None, Outcome::Applied)),
        WorkerAct::Release { reason: note.clone(), retry_in: None },
        WorkerAct::Release { reason: note, retry_in: Some(Span::minutes(2)) },
        WorkerAct::Finish { ending: Ending::Succeeded, detail: None },
    ];
    let found = Reconciliation {
        effect: EffectChoice::Only,
        conclusion: Conclusion::NotApplied,
        evidence: None,
        then: None,
        owner_stopped: true,
        amend: false,
        found_by: FoundBy::Person,
    };
    let orders = vec![
        OperatorAct::Revoke { retry_safe: true },
        OperatorAct::Revoke { retry_safe: false },
        OperatorAct::Pause { retry_safe: true },
        OperatorAct::Resume { answer: None, retry_safe: false },
        OperatorAct::Reconcile(found),
    ];
    let kinds = prop::option::of(select(&["page_done", "retry", "claimed"][..]));
    let states = prop::option::of(select(&["QUEUED", "EXECUTING", "verifying ", "BLOCKED"][..]));
    prop_oneof![
        3 => Just(Move::Claim),
        1 => Just(Move::Beat),
        6 => (0..2_u8).prop_map(move |detail| Move::Work(progress(detail))),
        4 => select(work).prop_map(Move::Work),
        2 => select(orders).prop_map(Move::Operate),
        4 => (kinds, states, any::<bool>()).prop_map(|(kind, state, raises)| Move::Sql(kind, state, raises)),
    ]
}

/// A run database on a manual clock, which the test writes through runwatch and with plain SQL.
struct Database {
    store: Store,
    sql: rusqlite::Connection,
    now: Arc<AtomicI64>,
    _folder: tempfile::TempDir,
}

impl Database {
    fn new(is_owners: bool) -> Self {
        let folder = tempfile::tempdir_in("/dev/shm").or_else(|_| tempfile::tempdir()).unwrap();
        let (path, now) = (folder.path().join("runs.db"), Arc::new(AtomicI64::new(START)));
        let (source, hand) = (Source::at(path.to_str().unwrap()), Arc::clone(&now));
        let clock: Clock = Arc::new(move || Time::from_millis(hand.load(Ordering::SeqCst) * 1000));
        let sql = rusqlite::Connection::open(&path).unwrap();
        sql.execute_batch(if is_owners { OWNERS } else { "" }).unwrap();
        init::init(&source, InitOptions::default(), &clock).unwrap();
        let store = Store::open(&source, Intent::Write, &clock).unwrap();
        for (id, parent) in RUNS.map(RunId::new).into_iter().zip([None, Some(RunId::new(RUNS[0]))])
        {
            let new = NewRun {
                inherits: None,
                queue: None,
                parent,
                payload: None,
                not_before: None,
                actor: Actor::new("test"),
            };
            write::change(&store, &id, &Command::Enqueue(new)).unwrap();
        }
        Self { store, sql, now, _folder: folder }
    }

    /// Makes a move. It may be refused, which is also worth testing.
    fn make(&self, run: &str, step: Move) {
        let (id, worker) = (RunId::new(run), WorkerId::new(format!("of-{run}")));
        let command = match step {
            Move::Sql(kind, state, raises) => return self.write_sql(run, kind, state, raises),
            Move::Beat => {
                let new = NewBeat {
                    interval: None,
                    worker,
                    incarnation: None,
                    seq: None,
                    state: Some(run.to_owned()),
                };
                return beat::beat(&self.store, &new).map(drop).unwrap();
            }
            Move::Claim => Command::Claim(Claim {
                client: None,
                is_session: false,
                for_session: None,
                worker,
                incarnation: None,
                promise: None,
                first_phase: Some(Phase::Executing),
                retry_safe: false,
            }),
            Move::Work(act) => Command::Worker {
                token: Token(self.one(run, None)["lease_token"].as_i64().unwrap()),
                act,
            },
            Move::Operate(act) => {
                let (actor, reason) = (Actor::new("test"), Note::new("why"));
                Command::Operator(
                    Operator {
                        actor,
                        reason,
                        expect: None,
                        force: true,
                        owner_stopped: false,
                        verdicts: Vec::new(),
                    },
                    act,
                )
            }
        };
        let outcome = write::change(&self.store, &id, &command);
        assert!(!outcome.is_err_and(|error| error.code.is_fault()));
    }

    fn write_sql(&self, run: &str, kind: Option<&str>, state: Option<&str>, raises: bool) {
        let now = self.now.load(Ordering::SeqCst);
        let update = "UPDATE agent_runs SET state = coalesce(?3, state), lease_token = lease_token + ?4, updated_at = ?5, \
            progress_seq = progress_seq + (?2 IS NOT NULL), progress_kind = coalesce(?2, progress_kind), \
            progress_at = iif(?2 IS NULL, progress_at, ?5) WHERE run_id = ?1";
        self.sql.execute(update, (run, kind, state, raises, now)).unwrap();
        let log = "INSERT INTO run_progress SELECT run_id, progress_seq, ?2, NULL, progress_at FROM agent_runs \
            WHERE run_id = ?1 AND ?2 IS NOT NULL";
        self.sql.execute(log, (run, kind)).unwrap();
        // The triggers read the real clock.
        let side = ["token_at", "state_at", "unblocked_at"].map(|column| ("runwatch_runs", column));
        for (table, column) in side.into_iter().chain([("runwatch_audit", "at")]) {
            let restamp = format!("UPDATE {table} SET {column} = ?1 WHERE {column} > '2002'");
            self.sql.execute(&restamp, [Time::from_millis(now * 1000).to_string()]).unwrap();
        }
    }

    fn one(&self, run: &str, at: Option<i64>) -> Value {
        let view = view::one(&self.store, &RunId::new(run), &options(at)).unwrap();
        comparable(view.report(&view.runs[0]))
    }

    /// The fleet's runs by id, and the fleet's totals.
    fn fleet(&self, at: Option<i64>) -> (Value, Value) {
        let view = view::whole(&self.store, &options(at)).unwrap();
        let runs = view
            .runs
            .iter()
            .map(|run| (run.facts.row.id.to_string(), comparable(view.report(run))));
        let claims = view.claims.clone().map(BTreeSet::from_iter);
        (Value::Object(runs.collect()), json!([view.queues(), claims]))
    }
}

fn options(at: Option<i64>) -> ReadOptions {
    ReadOptions {
        overrides: Vec::new(),
        at: at.map(|at| at.to_string().parse().unwrap()),
        finished: None,
    }
}

/// A report without its suggested commands and its caution, which `--at` leaves out on purpose.
fn comparable(report: RunReport) -> Value {
    json!(RunReport {
        next: Vec::new(),
        caution: None,
        if_only_slow: None,
        to_fill_in: None,
        ..report
    })
}

proptest! {
    #![proptest_config(ProptestConfig { failure_persistence: None, ..ProptestConfig::default() })]

    #[test]
    fn every_view_of_a_moment_is_the_same(
        is_owners: bool,
        steps in prop::collection::vec((select(&RUNS[..]), select(&[1, 20, 300, 700][..]), moves()), 1..30),
    ) {
        let (database, mut seen, mut has_sql) = (Database::new(is_owners), Vec::new(), false);
        for (run, pause, step) in steps {
            let now = database.now.fetch_add(pause, Ordering::SeqCst) + pause;
            has_sql |= matches!(step, Move::Sql(..));
            database.make(run, step);
            let (fleet, one) = (database.fleet(None), database.one(run, None));
            prop_assert_eq!(&database.fleet(Some(now)), &fleet);
            prop_assert_eq!(&database.one(run, Some(now)), &one);
            prop_assert_eq!(fleet.0.get(run), Some(&one).filter(|run| run["verdict"] != "done"));
            seen.push((run, now, one, has_sql));
        }
        for (run, at, then, has_sql) in seen {
            let rebuilt = database.one(run, Some(at));
            for key in then.as_object().unwrap().keys().filter(|key| !has_sql || ALWAYS_KEPT.contains(&key.as_str())) {
                prop_assert_eq!(&rebuilt[key], &then[key], "{} of {} at {}", key, run, at - START);
            }
        }
    }
}

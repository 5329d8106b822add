//! Builds each kind of source with the same runs, which bear the names that they have in the DBOS fixtures.
//!
//! | Run | Is |
//! |---|---|
//! | `hung`, `retrying`, `queue_head` | Stalled |
//! | `killed`, `received` | UNKNOWN, since its lease was revoked |
//! | `sleeping` | PAUSED |
//! | `queued`, `finished`, `failed` | QUEUED, SUCCEEDED and FAILED |

use std::path::Path;

use crate::common::database::{Contents, Database};
use crate::support::{HOUR, MINUTE, Store, World, system_time};

/// A column of the table.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Kind {
    /// `init` created it.
    Own,
    /// An owner's tables, which `init` has adopted.
    Adopted,
    /// An owner's tables, and nothing of runwatch's.
    Plain,
    /// A table with other names, and a mapping with actions.
    Mapped,
    /// DBOS, through its preset.
    Engine,
    /// A snapshot of an `Own` source.
    Snapshot,
}

const RUNS: [(&str, &str); 9] = [
    ("hung", "EXECUTING"),
    ("retrying", "EXECUTING"),
    ("queue_head", "EXECUTING"),
    ("killed", "UNKNOWN"),
    ("received", "UNKNOWN"),
    ("sleeping", "PAUSED"),
    ("queued", "QUEUED"),
    ("finished", "SUCCEEDED"),
    ("failed", "FAILED"),
];

const OWNERS_TABLES: &str = "
    CREATE TABLE agent_runs (run_id TEXT PRIMARY KEY, state TEXT, progress_seq INTEGER, progress_kind TEXT,
      progress_at TEXT, updated_at TEXT, lease_token INTEGER);
    CREATE TABLE run_progress (run_id TEXT, progress_seq INTEGER, kind TEXT, detail_json TEXT, recorded_at TEXT);";

const MAPPED_TABLES: &str = "
    CREATE TABLE jobs (id TEXT PRIMARY KEY, status TEXT, started_at TEXT);
    CREATE TABLE steps (job TEXT, at TEXT);";

const MAPPING: &str = r#"
runs = "SELECT id AS run_id, status AS state, started_at AS leased_at, started_at AS created_at FROM jobs"
progress = "SELECT job AS run_id, at AS recorded_at FROM steps"
states = { held = "CANCELLED" }
actions.cancel = "UPDATE jobs SET status = 'CANCELLED' WHERE id = :run_id"
actions.requeue = "UPDATE jobs SET status = 'QUEUED' WHERE id = :run_id"
actions.hold = "UPDATE jobs SET status = 'held' WHERE id = :run_id"
actions.succeed = "UPDATE jobs SET status = 'SUCCEEDED' WHERE id = :run_id"
actions.retry = "UPDATE jobs SET status = 'QUEUED' WHERE id = :run_id"
actions.fences = true
"#;

/// A world whose only configured source is of one kind.
pub struct Source {
    world: World,
    pub kind: Kind,
    database: Database,
    /// The source of which this one is a snapshot.
    live: Option<Box<Source>>,
}

impl Source {
    pub fn new(store: Store, kind: Kind) -> Self {
        let mut world = World::new();
        // An empty RUNWATCH_DB leaves the choice of sources to the configuration.
        world.db.clear();
        let store_of_file = if kind == Kind::Snapshot { Store::Sqlite } else { store };
        let database = store_of_file.create(&world, "app");
        let mut source = Self { world, kind, database, live: None };
        source.configure("");
        source.advance(0);
        match kind {
            Kind::Own => source.fill_through_runwatch(),
            Kind::Adopted | Kind::Plain | Kind::Mapped => source.fill_with_sql(),
            Kind::Engine => source.load_dbos(store),
            Kind::Snapshot => {
                let live = Self::new(store, Kind::Own);
                live.ok(&format!("snapshot {}", source.database.location));
                source.advance(live.now() - source.now());
                source.live = Some(Box::new(live));
                return source;
            }
        }
        if kind == Kind::Adopted {
            source.ok("init");
        }
        source.advance(HOUR);
        if kind != Kind::Plain {
            source.operate(0, "lease revoke killed --force");
            source.operate(0, "lease revoke received --force");
            source.operate(0, "pause sleeping --retry-safe");
        }
        source.advance(5 * MINUTE);
        source
    }

    fn fill_through_runwatch(&self) {
        self.ok("init");
        for (run, state) in RUNS {
            self.ok(&format!("enqueue {run}"));
            if state == "QUEUED" {
                continue;
            }
            self.claim(run, "w1", "--beat-every never");
            self.ok(&format!("worker progress {run} --token 1 --kind tool_outcome_confirmed"));
            if matches!(state, "SUCCEEDED" | "FAILED") {
                self.ok(&format!(
                    "worker finish {run} --token 1 --outcome {}",
                    state.to_lowercase()
                ));
            }
        }
    }

    fn fill_with_sql(&self) {
        let is_mapped = self.kind == Kind::Mapped;
        let now = chrono::DateTime::from_timestamp_millis(self.now()).unwrap().format("'%FT%TZ'");
        let mut sql = if is_mapped { MAPPED_TABLES } else { OWNERS_TABLES }.to_owned();
        for (run, state) in RUNS {
            // Where runwatch can write, it puts runs into these states itself.
            let is_set_later = self.kind != Kind::Plain && matches!(state, "UNKNOWN" | "PAUSED");
            let state = if is_set_later { "EXECUTING" } else { state };
            sql += &if is_mapped {
                format!(
                    "INSERT INTO jobs VALUES ('{run}', '{state}', {now}); INSERT INTO steps VALUES ('{run}', {now});"
                )
            } else {
                format!(
                    "INSERT INTO agent_runs VALUES ('{run}', '{state}', 1, 'tool_outcome_confirmed', {now}, {now}, 1);
                     INSERT INTO run_progress VALUES ('{run}', 1, 'tool_outcome_confirmed', NULL, {now});"
                )
            };
        }
        self.database.execute(&sql);
    }

    fn load_dbos(&self, store: Store) {
        let name = if store == Store::Sqlite { "dbos-sqlite" } else { "dbos-postgres" };
        let fixtures = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/fixtures/engines");
        let dump = std::fs::read_to_string(fixtures.join(name).join("dump.sql")).unwrap();
        self.database.execute(&dump);
        let taken_at = dump.lines().find_map(|line| line.strip_prefix("-- at: ")).unwrap();
        let taken_at = chrono::DateTime::parse_from_rfc3339(taken_at).unwrap().timestamp_millis();
        // The preset's statements stamp rows with the real time, which must not lie in the test's future.
        self.advance(taken_at.max(system_time()) - self.now());
    }

    /// Writes the configuration, with `more_keys` in the source's entry.
    pub fn configure(&self, more_keys: &str) {
        let entry = self.entry(&self.database.location);
        self.write(".config/runwatch/config.toml", format!("{entry}{more_keys}\n"));
    }

    /// The configuration of a source of this kind at `location`.
    pub fn entry(&self, location: &str) -> String {
        let mapping = if self.kind == Kind::Mapped { MAPPING } else { "" };
        format!("[sources.app]\ndb = '{location}'\n{mapping}")
    }

    /// Moves the world's clock, and the server's if the source is on PostgreSQL.
    pub fn advance(&self, millis: i64) {
        self.world.advance(millis);
        if self.database.is_postgres() {
            self.database.set_server_clock(self.now());
        }
    }

    pub fn live(&self) -> &Self {
        self.live.as_ref().expect("a snapshot")
    }

    /// Whether its records are in a ledger.
    pub fn is_mapped(&self) -> bool {
        matches!(self.kind, Kind::Mapped | Kind::Engine)
    }

    /// The state of `run` in the source's own table, in runwatch's words where it has one.
    pub fn stored_state(&self, run: &str) -> String {
        let (table, id, state) = match self.kind {
            Kind::Mapped => ("jobs", "id", "status"),
            Kind::Engine if self.database.is_postgres() => {
                ("dbos.workflow_status", "workflow_uuid", "status")
            }
            Kind::Engine => ("workflow_status", "workflow_uuid", "status"),
            _ => ("agent_runs", "run_id", "state"),
        };
        let select =
            format!("SELECT coalesce(max({state}), 'no row') FROM {table} WHERE {id} = '{run}'");
        match self.database.value(&select).as_str() {
            "ENQUEUED" => "QUEUED",
            "SUCCESS" => "SUCCEEDED",
            "PENDING" => "EXECUTING",
            "held" => "CANCELLED",
            other => other,
        }
        .to_owned()
    }

    /// The contents of the source's database, and of the ledger beside it if there is one.
    pub fn contents(&self) -> Contents {
        let mut contents = self.database.contents();
        let ledger = self.path("app.db.runwatch");
        if ledger.exists() {
            let tables = Database::at(ledger.display()).contents().into_iter();
            contents.extend(tables.map(|(table, rows)| (format!("ledger: {table}"), rows)));
        }
        contents
    }
}

impl std::ops::Deref for Source {
    type Target = World;

    fn deref(&self) -> &World {
        &self.world
    }
}

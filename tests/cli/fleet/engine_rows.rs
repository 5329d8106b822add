//! A small engine whose tables have every column that a mapping may yield.

use crate::support::{START, World};

const TABLES: &str = "
    CREATE TABLE jobs (run_id TEXT PRIMARY KEY, state, queue, job_type, priority, lock_key, partition_key, app_version, service,
      created_at, not_before, leased_at, updated_at, wakes_at, answered_at, heartbeat_at, attempts, last_error, cancelled_by_engine);
    CREATE TABLE schedules (name, queue, due_at, last_at, cron, timezone, every_s);
    CREATE TABLE services (name, heartbeat_at, heartbeat_every_s);";

const MAPPING: &str = r#"
    [sources.app]
    db = '~/runs.db'
    runs = "SELECT * FROM jobs"
    live = "SELECT run_id FROM jobs WHERE state IN ('QUEUED', 'EXECUTING', 'BLOCKED')"
    recent = "SELECT run_id FROM jobs WHERE state IN ('SUCCEEDED', 'FAILED', 'CANCELLED') ORDER BY updated_at DESC"
    schedules = "SELECT * FROM schedules"
    services = "SELECT * FROM services"
"#;

pub struct Engine {
    pub world: World,
}

impl Engine {
    pub fn new() -> Self {
        Self::with("")
    }

    /// `keys` are added to the mapping.
    pub fn with(keys: &str) -> Self {
        let world = World::new();
        world.sqlite().execute_batch(TABLES).unwrap();
        world.write(".config/runwatch/config.toml", format!("{MAPPING}{keys}"));
        Self { world }
    }

    /// Runs SQL in which `ago(m)` is the time `m` minutes before the start, and `n(i)` counts from 1 to 3,000.
    pub fn sql(&self, sql: &str) -> &Self {
        let numbers = "CREATE TEMP TABLE n AS WITH RECURSIVE c(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM c WHERE i < 3000) SELECT i FROM c";
        let sql = sql.replace("ago(", &format!("{} - 60 * (", START / 1000));
        self.world.sqlite().execute_batch(&format!("{numbers}; {sql}")).unwrap();
        self
    }

    /// Adds `count` runs called `NAME1`, `NAME2` and so on. `cells` are pairs such as `queue = 'mail'`, with `;`
    /// between them, and may use the run's number `i`.
    pub fn add(&self, name: &str, count: usize, state: &str, cells: &str) -> &Self {
        let (columns, values): (Vec<_>, Vec<_>) =
            cells.split(';').map(|cell| cell.split_once('=').unwrap()).unzip();
        let (columns, values) = (columns.join(","), values.join(","));
        self.sql(&format!(
            "INSERT INTO jobs (run_id, state, {columns}) SELECT '{name}' || i, '{state}', {values} FROM n WHERE i <= {count}"
        ))
    }

    pub fn findings(&self) -> Vec<String> {
        super::findings(&self.world, "")
    }

    /// The message of the only finding, which must have this code.
    #[track_caller]
    pub fn only(&self, code: &str) -> String {
        assert_eq!(self.findings(), [code]);
        self.world.ok("status")["findings"][0]["message"].as_str().unwrap().to_owned()
    }

    #[track_caller]
    pub fn assert_quiet(&self) {
        self.world.run("stalled").exits(0);
    }

    /// The event and the code of each notice that one pass of the watchdog sends.
    pub fn pages(&self) -> Vec<String> {
        let notices = self.world.ok("watch --once --interval 1m --name dog")["notices"].take();
        let page = |notice: &serde_json::Value| {
            format!("{} {}", notice["event"].as_str().unwrap(), notice["code"].as_str().unwrap())
        };
        notices.as_array().unwrap().iter().map(page).collect()
    }
}

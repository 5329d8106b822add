//! Other systems' databases. The fixtures were written by the real programs.
#![cfg(feature = "postgres")]

mod advice;
mod carry_on;
mod d1;
mod draft;
mod draft_checks;
mod faults;
mod google_adk;
mod graphile_worker;
mod interrupted;
mod langgraph;
mod ledger;
mod ledger_only;
mod mappings;
mod outages;
mod own_tables;
mod past;
mod presets;
mod procrastinate;
mod recovery;
mod retry;
mod work;

use std::path::{Path, PathBuf};

use crate::postgres::cluster::Cluster;
use crate::support::{START, World};

fn fixtures() -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/fixtures/engines")
}

/// A world whose database holds the dump of a real engine.
struct EngineFixture {
    world: World,
    dump: String,
}

impl EngineFixture {
    /// Loads the fixture `name`. On SQLite the clock is set to the moment of the dump. Returns `None` if the
    /// dump needs PostgreSQL and that is not installed.
    fn of(name: &str) -> Option<Self> {
        Self::from(&fixtures().join(name).join("dump.sql"))
    }

    fn from(file: &Path) -> Option<Self> {
        let dump = std::fs::read_to_string(file).unwrap();
        let world =
            if dump.contains("\nPRAGMA ") { World::new() } else { Cluster::shared()?.world() };
        let recorded = Self { world, dump };
        recorded.sql(&recorded.dump);
        if !recorded.is_server() {
            recorded.advance(
                chrono::DateTime::parse_from_rfc3339(recorded.header("at")[0])
                    .unwrap()
                    .timestamp_millis()
                    - START,
            );
        }
        Some(recorded)
    }

    fn is_server(&self) -> bool {
        self.db.contains("://")
    }

    /// Stops a server's clock at the moment of the dump, by marking the database as a snapshot.
    fn stop_clock(self) -> Self {
        if self.is_server() {
            self.sql(&format!(
                "CREATE TABLE public.runwatch_snapshot AS SELECT '{}' AS taken_at",
                self.header("at")[0]
            ));
        }
        self
    }

    fn header(&self, key: &str) -> Vec<&str> {
        self.dump.lines().filter_map(|line| line.strip_prefix(&format!("-- {key}: "))).collect()
    }

    /// The id of the first run whose description in the dump's header contains `words`.
    fn run_that(&self, words: &str) -> &str {
        self.header("run")
            .iter()
            .find(|run| run.contains(words))
            .expect(words)
            .split(" | ")
            .next()
            .unwrap()
    }

    /// The one cell that `select` yields, as text.
    #[track_caller]
    fn value(&self, select: &str) -> String {
        self.database().value(select)
    }

    #[track_caller]
    fn sql(&self, statements: &str) {
        self.database().execute(statements);
    }
}

impl std::ops::Deref for EngineFixture {
    type Target = World;

    fn deref(&self) -> &World {
        &self.world
    }
}

/// Configures the world's database as the source `app`, with `keys` added to its entry.
fn configure(world: &World, keys: &str) {
    let db = if world.db.contains("://") { world.db.clone() } else { "~/runs.db".to_owned() };
    world.write(".config/runwatch/config.toml", format!("[sources.app]\ndb = '{db}'\n{keys}"));
}

//! Other systems' databases. The fixtures were written by the real programs.
#![cfg(feature = "postgres")]

mod advice;
mod cut_short;
mod d1;
mod draft;
mod faults;
mod mappings;
mod own_tables;
mod presets;
mod recovery;

use std::path::{Path, PathBuf};

use crate::postgres::cluster::{self, Cluster};
use crate::support::{START, World};

fn fixtures() -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/fixtures/engines")
}

/// A world that holds one dump.
struct Recorded {
    world: World,
    dump: String,
}

impl Recorded {
    /// On SQLite the clock stands where the dump was taken. `None` where it needs PostgreSQL, and there is none.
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

    /// A server has a clock of its own, which only the mark of a snapshot stops.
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

    /// The id of the first run whose story has `words`.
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
        let sql = format!("SELECT CAST(({select}) AS TEXT)");
        match self.is_server() {
            true => cluster::client(&self.db).query_one(&sql, &[]).unwrap().get(0),
            false => self.sqlite().query_row(&sql, [], |row| row.get(0)).unwrap(),
        }
    }

    #[track_caller]
    fn sql(&self, statements: &str) {
        match self.is_server() {
            true => cluster::client(&self.db).batch_execute(statements).unwrap(),
            false => self.sqlite().execute_batch(statements).unwrap(),
        }
    }
}

impl std::ops::Deref for Recorded {
    type Target = World;

    fn deref(&self) -> &World {
        &self.world
    }
}

/// Makes the world's database the source `app`, with more keys.
fn configure(world: &World, keys: &str) {
    let db = if world.db.contains("://") { world.db.clone() } else { "~/runs.db".to_owned() };
    world.write(".config/runwatch/config.toml", format!("[sources.app]\ndb = '{db}'\n{keys}"));
}

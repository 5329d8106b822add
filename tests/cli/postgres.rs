//! The same tool on a real PostgreSQL server.
#![cfg(feature = "postgres")]

/// Runs each case once on SQLite and once on PostgreSQL.
macro_rules! on_both_stores {
    ($($case:ident),* $(,)?) => {
        mod on_sqlite {
            $(#[test]
            fn $case() {
                super::$case(&super::Bench::sqlite());
            })*
        }

        mod on_postgres {
            $(#[test]
            fn $case() {
                super::Bench::postgres().iter().for_each(super::$case);
            })*
        }
    };
}

mod adoption;
pub mod cluster;
mod conformance;
mod connections;
mod families;
mod faults;
mod injections;
mod libpq;
mod moving;
mod owners;
mod scale;
mod sight;
mod soak;
mod spelling;
mod upkeep;
mod workers;

use self::cluster::Cluster;
use crate::support::World;

/// A world on the system's clock, and a way to its database that bypasses runwatch.
struct Bench {
    world: World,
    /// `None` on SQLite.
    server: Option<&'static Cluster>,
}

impl Bench {
    fn sqlite() -> Self {
        Self { world: World::on_system_clock(), server: None }
    }

    /// An empty database on the shared server; `None` where PostgreSQL is not installed.
    fn postgres() -> Option<Self> {
        let server = Cluster::shared()?;
        Some(Self { world: server.world(), server: Some(server) })
    }

    fn client(&self) -> postgres::Client {
        cluster::client(&self.db)
    }

    #[track_caller]
    fn sql(&self, statements: &str) {
        match self.server {
            Some(_) => self.client().batch_execute(statements).unwrap(),
            None => self.world.sqlite().execute_batch(statements).unwrap(),
        }
    }

    /// The one cell that `select` yields, as text.
    #[track_caller]
    fn value(&self, select: &str) -> String {
        let sql = format!("SELECT CAST(({select}) AS TEXT)");
        match self.server {
            Some(_) => self.client().query_one(&sql, &[]).unwrap().get(0),
            None => self.world.sqlite().query_row(&sql, [], |row| row.get(0)).unwrap(),
        }
    }

    /// A quoted time, `age` milliseconds old.
    fn ago(&self, age: i64) -> String {
        let time = chrono::DateTime::from_timestamp_millis(self.now() - age).unwrap();
        format!("'{}'", time.format("%FT%T%.3fZ"))
    }
}

impl std::ops::Deref for Bench {
    type Target = World;

    fn deref(&self) -> &World {
        &self.world
    }
}

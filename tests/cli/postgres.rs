//! The same tool on a real PostgreSQL server.
#![cfg(feature = "postgres")]

/// Runs each case once on SQLite and once on PostgreSQL.
macro_rules! on_both_stores {
    ($($case:ident),* $(,)?) => {
        mod on_sqlite {
            $(#[test]
            fn $case() {
                super::$case(&super::StoreWorld::sqlite());
            })*
        }

        mod on_postgres {
            $(#[test]
            fn $case() {
                if let Some(bench) = super::StoreWorld::postgres() {
                    super::$case(&bench);
                }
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
mod owners;
mod scale;
mod soak;
mod state_names;
mod transfer;
mod upkeep;
mod visibility;
mod workers;
mod zones;

use self::cluster::Cluster;
use crate::support::World;

/// A world on either store, on the system's clock, with direct SQL access to its database.
struct StoreWorld {
    world: World,
    /// The PostgreSQL server, or `None` on SQLite.
    server: Option<&'static Cluster>,
}

impl StoreWorld {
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
        self.database().execute(statements);
    }

    /// The one cell that `select` yields, as text.
    #[track_caller]
    fn value(&self, select: &str) -> String {
        self.database().value(select)
    }

    /// A quoted time, `age` milliseconds old.
    fn ago(&self, age: i64) -> String {
        let time = chrono::DateTime::from_timestamp_millis(self.now() - age).unwrap();
        format!("'{}'", time.format("%FT%T%.3fZ"))
    }
}

impl std::ops::Deref for StoreWorld {
    type Target = World;

    fn deref(&self) -> &World {
        &self.world
    }
}

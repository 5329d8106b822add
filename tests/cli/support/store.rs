//! The two stores, for tests that run on both.

use super::World;
use crate::common::cluster::Cluster;
use crate::common::database::Database;

/// The database system that a test runs on.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Store {
    Sqlite,
    Postgres,
}

impl Store {
    /// False for PostgreSQL on a machine that lacks it.
    pub fn is_installed(self) -> bool {
        self == Self::Sqlite || Cluster::shared().is_some()
    }

    /// A new, empty database. On SQLite it is the file `NAME.db` in the world's folder.
    pub fn create(self, world: &World, name: &str) -> Database {
        match self {
            Self::Sqlite => Database::at(world.path(&format!("{name}.db")).display()),
            Self::Postgres => Database::at(Cluster::shared().unwrap().database()),
        }
    }
}

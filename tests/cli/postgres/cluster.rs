//! A world whose database is on a throwaway server.

pub use crate::common::cluster::{Cluster, client};
use crate::support::World;

impl Cluster {
    /// A world whose `RUNWATCH_DB` is a new, empty database.
    pub fn world(&self) -> World {
        let mut world = World::on_system_clock();
        world.db = self.database();
        world
    }
}

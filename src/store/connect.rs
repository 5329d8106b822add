//! Chooses the driver for a database.

use super::driver::{self, Driver, Intent};
use crate::model::*;

pub fn connect(location: &Location, intent: Intent, clock: &Clock) -> Result<Box<dyn Driver>> {
    #[cfg(feature = "inside")]
    if let (Location::File(path), Some(open)) = (location, OPEN_FILE.get()) {
        return open(path, intent, clock);
    }
    match location {
        Location::File(path) => Ok(Box::new(driver::sqlite::Sqlite::open(path, intent, clock)?)),
        Location::Agents(_) => Err(only_for_reading()),
        Location::D1(url) => Ok(Box::new(driver::d1::D1::open(url, intent, clock)?)),
        #[cfg(feature = "postgres")]
        Location::Postgres(url) => Ok(Box::new(driver::postgres::Postgres::open(url)?)),
        #[cfg(not(feature = "postgres"))]
        Location::Postgres(_) => {
            Err(Error::usage("this runwatch was built without PostgreSQL support")
                .hint("install it with its default features"))
        }
    }
}

/// The refusal of anything but a read of coding agents' own files.
pub fn only_for_reading() -> Error {
    Error::refused("runwatch only reads agents' own files, for `status`, `history`, `stalled`, `watch` and `ack`").hint(
        "`runwatch status SESSION` says how to reach a session; to pause or cancel one, set up `runwatch worker hook`",
    )
}

/// A hook with which the simulation opens SQLite files through a driver that injects failures.
#[cfg(feature = "inside")]
pub static OPEN_FILE: std::sync::OnceLock<OpenFile> = std::sync::OnceLock::new();
/// The simulation's function for opening a SQLite file with a driver that injects failures.
#[cfg(feature = "inside")]
type OpenFile = fn(&std::path::Path, Intent, &Clock) -> Result<Box<dyn Driver>>;

//! Real processes, failing disks, other users, and stored data of any size and shape.

mod any_bytes;
#[cfg(target_os = "linux")]
mod disk;
mod kills;
#[cfg(target_os = "linux")]
mod limits;
mod replaced;
mod schema_v1;
#[cfg(feature = "postgres")]
mod server;
#[cfg(target_os = "linux")]
mod users;

use crate::support::{WORK, World};

/// The size of a random test: `usual`, unless the environment variable asks for another.
fn size(variable: &str, usual: u32) -> u32 {
    std::env::var(variable).map_or(usual, |count| count.parse().expect("a whole number"))
}

fn progress(run: &str, token: i64) -> String {
    format!("worker progress {run} --token {token} --kind {WORK}")
}

/// Asserts that both `doctor` and SQLite's integrity check pass.
#[track_caller]
fn assert_sound(world: &World) {
    world.run("doctor").exits(0);
    let sql = rusqlite::Connection::open(world.path(&world.db)).unwrap();
    let verdict: String = sql.query_row("PRAGMA integrity_check", [], |row| row.get(0)).unwrap();
    assert_eq!(verdict, "ok");
}

//! The worker's side, with real processes and signals.

mod agents;
mod client;
mod daemons;
mod descendants;
mod doc_examples;
mod effect_run;
mod example;
mod exec;
mod hook;
pub mod hook_events;
mod input;
mod limits;
mod nudges;
mod python;
pub mod serve;
mod sessions;
mod tasks;
mod tokens;

use crate::support::{World, wait_until};

/// Waits for a command to write a line to the file `name`.
#[track_caller]
fn line_in(world: &World, name: &str) -> String {
    wait_until(&format!("{name} is written"), || world.read(name).ends_with('\n'));
    world.read(name).trim().to_owned()
}

/// Whether the process has ended. A zombie counts as ended, since not every machine has an init that reaps.
fn has_ended(pid: &str) -> bool {
    let stat = std::fs::read_to_string(format!("/proc/{pid}/stat")).unwrap_or_default();
    stat.rsplit_once(") ").is_none_or(|(_, rest)| rest.starts_with('Z'))
}

fn count(world: &World, from: &str) -> i64 {
    world.sqlite().query_row(&format!("SELECT count(*) FROM {from}"), [], |row| row.get(0)).unwrap()
}

//! Many databases at once: the board, findings, monitors, mappings and writes in bulk.

mod board;
mod bounds;
mod bulk;
mod causes;
mod caveats;
mod config;
mod engine_rows;
mod failures;
mod findings;
mod lost;
mod mapped;
mod misspelt;
mod monitors;
mod probes;
mod queues;
mod rate_limit_day;
mod skipped;
mod terminal;
mod unreadable;
mod usual;
mod waits;
mod work_after_end;

use std::process::Command;

use crate::support::{CommandOutput, Plain, Shape, World, each, skip};

fn plain<'a>(world: &'a World, name: &str) -> Plain<'a> {
    Plain::at(world, name, Shape::FULL)
}

/// The codes of the findings that `status` reports.
fn findings(world: &World, flags: &str) -> Vec<String> {
    each(&world.ok(&format!("status {flags}"))["findings"], "code")
}

/// The value of one series, named without the `runwatch_` prefix.
fn sample<'a>(metrics: &'a str, series: &str) -> Option<&'a str> {
    metrics.lines().find_map(|line| line.strip_prefix(&format!("runwatch_{series} ")))
}

/// Runs the real promtool, and asserts that it succeeds.
#[track_caller]
fn promtool(arguments: &[&str], input: &str) {
    if Command::new("promtool").arg("--version").output().is_err() {
        return skip("promtool is not installed");
    }
    let mut command = Command::new("promtool");
    command.args(arguments).current_dir(env!("CARGO_MANIFEST_DIR"));
    CommandOutput::of(command, input).exits(0);
}

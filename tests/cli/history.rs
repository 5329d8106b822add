//! `history`, and `--at`.

mod follow;
mod incident;
mod outage;
mod past;
mod server;
mod timeline;

use serde_json::Value;

use crate::support::{SECOND, WORK, World};

/// Moves the clock on by a second, and records progress.
fn work(world: &World, run: &str, token: i64, call: i64) {
    world.advance(SECOND);
    world.ok(&format!(
        r#"worker progress {run} --token {token} --kind {WORK} --detail '{{"call":{call}}}'"#
    ));
}

/// Parses the complete lines of output that is still being written.
fn json_lines(text: &str) -> Vec<Value> {
    let whole = text.split_inclusive('\n').filter(|line| line.ends_with('\n'));
    whole.map(|line| serde_json::from_str(line).unwrap()).collect()
}

/// Each event as `run:kind` or `run:action`.
fn names<'a>(events: impl IntoIterator<Item = &'a Value>) -> Vec<String> {
    let name = |event: &Value| {
        let name = event["kind"].as_str().or(event["action"].as_str())?;
        Some(format!("{}:{name}", event["run_id"].as_str()?))
    };
    events.into_iter().filter_map(name).collect()
}

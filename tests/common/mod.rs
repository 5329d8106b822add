//! Helpers that `tests/cli` and `tests/inside` share.

pub mod cluster;
pub mod database;

use std::io::Write;

/// Reports that a test cannot run on this machine. With `RUNWATCH_REQUIRE_TOOLS=1` it fails the test instead.
#[track_caller]
pub fn skip(why: &str) {
    let is_required = std::env::var("RUNWATCH_REQUIRE_TOOLS").is_ok_and(|value| value == "1");
    assert!(!is_required, "{why}, and RUNWATCH_REQUIRE_TOOLS=1");
    // Not `eprintln!`, which the harness hides for a test that passes.
    let thread = std::thread::current();
    let _ = writeln!(std::io::stderr(), "{}: SKIPPED: {why}", thread.name().unwrap_or_default());
}

//! For each row of the table: its command line, and what shows that it worked.
//!
//! The rows of one column share a source, so each write has a run of its own.

use serde_json::{Value, json};

use super::source::{Kind, Source};
use crate::support::{HOUR, MINUTE, assert_has, each};

/// A row of the table.
pub struct Command {
    pub line: &'static str,
    /// Runs `line` on a source, and asserts its effect.
    check: fn(&Source, &str),
}

impl Command {
    pub fn assert_works(&self, source: &Source) {
        (self.check)(source, self.line);
    }
}

#[track_caller]
fn assert_lists(items: &Value, key: &str, expected: &[&str]) {
    let listed = each(items, key);
    assert!(
        expected.iter().all(|it| listed.iter().any(|found| found == it)),
        "{expected:?} in {listed:?}"
    );
}

#[track_caller]
fn assert_needs_attention(runs: &Value) {
    let verdict = |id| {
        runs.as_array().unwrap().iter().find(|run| run["run_id"] == id).map(|run| &run["verdict"])
    };
    assert_eq!(
        ["hung", "killed"].map(verdict),
        [Some(&json!("stalled")), Some(&json!("needs_reconcile"))]
    );
}

/// Asserts the state that runwatch shows. A mapped source's own table has `held_as` instead.
#[track_caller]
fn assert_state(source: &Source, run: &str, state: &str, held_as: &str) {
    assert_eq!(source.status(run)["state"], state);
    assert_eq!(source.stored_state(run), if source.is_mapped() { held_as } else { state });
}

pub fn named(name: &str) -> Command {
    let command = |line, check| Command { line, check };
    match name {
        "status" => {
            command("status", |source, line| assert_needs_attention(&source.ok(line)["runs"]))
        }
        "status RUN" => command("status killed", |source, line| {
            assert_has(
                &source.ok(line)["run"],
                json!({"state": "UNKNOWN", "verdict": "needs_reconcile"}),
            );
        }),
        "status --at" => command("status killed --at 1m", |source, line| {
            assert_eq!(source.ok(line)["run"]["verdict"], "needs_reconcile");
            // A plain database keeps no record of its changes of state.
            if source.kind != Kind::Plain {
                assert_eq!(source.ok("status killed --at 10m")["run"]["verdict"], "stalled");
            }
        }),
        "stalled" => {
            command("stalled", |source, line| assert_needs_attention(&source.json(1, line)["runs"]))
        }
        "stalled --at" => command("stalled --at 1m", |source, line| {
            assert_needs_attention(&source.json(1, line)["runs"]);
        }),
        "history" => command("history", |source, line| {
            assert_lists(&source.ok(line)["events"], "run_id", &["hung", "finished"]);
        }),
        "history RUN" => command("history killed", |source, line| {
            let events = &source.ok(line)["events"];
            assert_lists(events, "type", &["progress"]);
            if source.kind != Kind::Plain {
                assert_lists(events, "action", &["revoke"]);
            }
        }),
        "lease show" => command("lease show hung", |source, line| {
            assert_eq!(source.ok(line)["run"]["fence"], source.status("hung")["fence"]);
        }),
        "reconcile" => command("reconcile", |source, line| {
            let mut runs = each(&source.ok(line)["effects"], "run_id");
            runs.sort();
            assert_eq!(runs, ["killed", "received"]);
        }),
        "policy show" => command("policy show", |source, line| {
            assert_eq!(source.ok(line)["policy"]["stall_after"], "10m");
        }),
        "policy suggest" => command("policy suggest", |source, line| {
            assert_has(&source.ok(line), json!({"complete": true, "sources": ["app"]}));
        }),
        "map" => command("map", |source, line| {
            source.write("printed.toml", source.run(line).exits(0).stdout);
            assert_eq!(source.status("hung --config printed.toml")["verdict"], "stalled");
        }),
        "doctor" => command("doctor", |source, line| {
            let checks = source.json(1, line)["databases"][0]["checks"].take();
            let effects =
                checks.as_array().unwrap().iter().find(|it| it["check"] == "effects").unwrap();
            assert_eq!(effects["status"], "problem");
            assert!(effects["message"].as_str().unwrap().contains("killed"), "{effects}");
        }),
        "snapshot" => command("snapshot copy.db", |source, line| {
            source.ok(line);
            source.write("copy.toml", source.entry("copy.db"));
            assert_needs_attention(&source.json(1, "stalled --config copy.toml")["runs"]);
            assert_eq!(source.status("sleeping --config copy.toml")["state"], "PAUSED");
        }),
        "watch --once" => command("watch --once", |source, line| {
            assert_lists(&source.ok(line)["notices"], "run_id", &["killed"]);
            assert_lists(&source.ok("ack")["incidents"], "run_id", &["killed"]);
        }),
        "ack" => command("ack killed --for 1h --reason drill", |source, line| {
            source.ok(line);
            let incidents = source.ok("ack")["incidents"].take();
            let incident = incidents.as_array().unwrap().iter().find(|it| it["run_id"] == "killed");
            assert_eq!(incident.unwrap()["ack"]["reason"], "drill");
        }),
        "lease extend" => {
            command("lease extend queue_head --for 1h --reason drill --yes", |source, line| {
                assert_eq!(source.status("queue_head")["verdict"], "stalled");
                source.ok(line);
                assert_eq!(source.status("queue_head")["verdict"], "ok");
            })
        }
        "lease revoke" => command("lease revoke hung --reason drill --yes", |source, line| {
            source.ok(line);
            assert_state(source, "hung", "UNKNOWN", "CANCELLED");
        }),
        "reconcile --outcome" => command(
            "reconcile killed --outcome not-applied --owner-stopped --reason drill --yes",
            |source, line| {
                source.ok(line);
                assert_state(source, "killed", "QUEUED", "QUEUED");
            },
        ),
        "reconcile --probe" => command(
            "reconcile received --probe 'echo not-applied' --owner-stopped --reason drill --yes",
            |source, line| {
                source.ok(line);
                assert_state(source, "received", "QUEUED", "QUEUED");
            },
        ),
        "pause" => command("pause queued --reason drill --yes", |source, line| {
            source.ok(line);
            assert_state(source, "queued", "PAUSED", "CANCELLED");
        }),
        "resume" => command("resume sleeping --reason drill --yes", |source, line| {
            source.ok(line);
            assert_state(source, "sleeping", "QUEUED", "QUEUED");
        }),
        "cancel" => command("cancel retrying --reason drill --yes", |source, line| {
            source.ok(line);
            assert_state(source, "retrying", "CANCELLED", "CANCELLED");
        }),
        "retry" => command("retry failed --reason drill --yes", |source, line| {
            source.ok(line);
            let retry = if source.is_mapped() { "failed" } else { "failed.retry-1" };
            assert_eq!(source.stored_state(retry), "QUEUED");
        }),
        "enqueue" => command("enqueue new", |source, line| {
            source.ok(line);
            assert_eq!(source.stored_state("new"), "QUEUED");
        }),
        "policy set" => command("policy set max_claims=77", |source, line| {
            source.ok(line);
            assert_eq!(source.ok("policy show")["policy"]["max_claims"], "77");
        }),
        "policy unset" => command("policy unset max_claims", |source, line| {
            source.ok("policy set max_claims=77");
            source.ok(line);
            assert_eq!(source.ok("policy show")["policy"]["max_claims"], "5");
        }),
        "prune" => command("prune --older-than 30m --yes", check_prune),
        "init" => command("init", |source, line| {
            assert_eq!(source.ok(line)["changed"], source.kind == Kind::Plain);
            source.ok("enqueue after-init");
        }),
        _ => panic!("no command is named {name}"),
    }
}

/// On a mapped source, only the ledger's settled records go. Elsewhere the finished runs go.
fn check_prune(source: &Source, line: &str) {
    if !source.is_mapped() {
        source.ok(line);
        assert_eq!(source.stored_state("finished"), "no row");
        return assert_eq!(source.stored_state("queue_head"), "EXECUTING");
    }
    // An earlier row has settled its effect.
    source.operate(0, "cancel killed");
    let audit_rows =
        |run| each(&source.ok(&format!("history {run} --type audit"))["events"], "action").len();
    source.advance(MINUTE);
    source.ok(line);
    assert_ne!(audit_rows("killed"), 0, "a recent record was pruned");

    source.advance(HOUR);
    source.ok(line);
    assert_eq!(audit_rows("killed"), 0);
    assert_eq!(
        ["killed", "finished"].map(|run| source.stored_state(run)),
        ["CANCELLED", "SUCCEEDED"]
    );
    assert_ne!(audit_rows("hung"), 0);
    assert_eq!(
        ["hung", "queued"].map(|run| source.status(run)["state"].take()),
        ["UNKNOWN", "PAUSED"]
    );
}

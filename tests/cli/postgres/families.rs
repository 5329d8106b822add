//! Families, on either store.

use serde_json::{Value, json};

use super::StoreWorld;
use crate::support::{MINUTE, assert_has, each};

on_both_stores![
    only_the_run_at_the_end_of_the_chain_is_blamed,
    a_parents_clock_runs_from_the_end_of_its_last_subrun,
    runs_that_wait_for_each_other_are_a_deadlock,
    slots_held_by_parents_of_queued_runs_are_a_deadlock,
    a_tree_is_stopped_through_runs_that_have_ended,
    a_parent_is_kept_where_the_table_has_no_column_for_it,
    a_bad_parent_is_reported_and_hangs_nothing,
    a_large_family_is_folded_and_counted,
    a_circle_is_named_whatever_else_waits,
    pruning_changes_no_verdict_and_no_tree,
    a_deep_tree_shows_the_run_to_look_at,
];

/// Adds runs to tables that `init` made. Each is given as `ID:PARENT:STATE:MINUTES`.
fn add(bench: &StoreWorld, runs: &str) {
    bench.ok("init");
    let rows = runs.split_whitespace().map(|run| {
        let [id, parent, state, age] = run.split(':').collect::<Vec<_>>()[..] else {
            panic!("{run}")
        };
        let at = bench.ago(age.parse::<i64>().unwrap() * MINUTE);
        format!("('{id}', nullif('{parent}', ''), '{state}', 0, 1, {at}, {at})")
    });
    let columns = "run_id, parent_run_id, state, progress_seq, lease_token, created_at, updated_at";
    bench.sql(&format!(
        "INSERT INTO agent_runs ({columns}) VALUES {}",
        rows.collect::<Vec<_>>().join(", ")
    ));
    // The triggers have just recorded each row, and so recent a record would keep it from being pruned.
    bench.sql("UPDATE runwatch_audit SET at = '2020-01-01T00:00:00.000Z'");
}

fn findings(bench: &StoreWorld, flags: &str) -> Vec<String> {
    each(&bench.run(&format!("stalled -o json {flags}")).json()["findings"], "code")
}

fn waiting(run: &str, verdict: &str) -> Value {
    json!({"verdict": "waiting", "waits_on": {"run_id": run, "verdict": verdict}})
}

fn only_the_run_at_the_end_of_the_chain_is_blamed(bench: &StoreWorld) {
    add(
        bench,
        "top::EXECUTING:120 mid:top:EXECUTING:90 hung:mid:EXECUTING:40 well:top:EXECUTING:1 old::EXECUTING:60 busy:old:EXECUTING:1",
    );
    assert_has(&bench.status("top"), waiting("hung", "stalled"));
    assert_has(&bench.status("old"), waiting("busy", "ok"));
    assert_eq!(each(&bench.json(1, "stalled")["runs"], "run_id"), ["hung"]);
    assert_eq!(
        each(&bench.ok("status")["runs"], "run_id"),
        ["hung", "top", "mid", "busy", "well", "old"]
    );
    bench.run("status hung").says("2 runs wait for it");
    bench
        .run("status top")
        .says("WAITING: for hung, which is stalled")
        .says("|  `- hung")
        .says("runwatch status hung");
    bench.run("lease revoke top --reason drill --yes").exits(6).says("--force");
    let pass = bench.run("watch --once -o json").json();
    assert_eq!(
        each(&pass["actions"], "run_id")
            .into_iter()
            .filter(|run| run != "null")
            .collect::<Vec<_>>(),
        ["hung"]
    );
}

fn a_parents_clock_runs_from_the_end_of_its_last_subrun(bench: &StoreWorld) {
    add(
        bench,
        "soon::EXECUTING:120 a:soon:SUCCEEDED:9 late::EXECUTING:120 b:late:FAILED:11 \
        freed::BLOCKED:120 c:freed:SUCCEEDED:11 fresh::BLOCKED:600 d:fresh:SUCCEEDED:9 asks::BLOCKED:60 e:asks:SUCCEEDED:90",
    );
    let verdicts =
        ["soon", "late", "freed", "fresh", "asks"].map(|run| bench.status(run)["verdict"].take());
    assert_eq!(verdicts, ["ok", "stalled", "stalled", "waiting", "waiting"]);
    assert_eq!(each(&bench.json(1, "stalled")["runs"], "run_id"), ["freed", "late"]);
}

fn runs_that_wait_for_each_other_are_a_deadlock(bench: &StoreWorld) {
    bench.ok("init");
    let block = |run: &str, on: &str| {
        format!("worker block {run} --token 1 --on {on} --reason answer --next-action wait")
    };
    ["left", "right"].into_iter().for_each(|run| assert_eq!(bench.start(run, run, ""), 1));
    bench.run(&block("left", "left")).exits(6);
    bench.ok(&block("left", "right"));
    assert_has(&bench.status("left"), waiting("right", "ok"));
    bench.run("status right").says("1 run waits for it");
    assert_eq!(findings(bench, ""), [""; 0]);
    bench.ok(&block("right", "left"));
    assert_has(
        &bench.json(1, "stalled")["findings"][0],
        json!({"code": "deadlock", "run_ids": ["left", "right"]}),
    );
}

fn slots_held_by_parents_of_queued_runs_are_a_deadlock(bench: &StoreWorld) {
    add(bench, "a::EXECUTING:30 a1:a:QUEUED:20 b::EXECUTING:30 b1:b:QUEUED:20");
    bench.operate(0, "lease extend a --for 1h");
    assert_eq!(findings(bench, "--slots 2"), ["deadlock"]);
    assert_eq!(findings(bench, "--slots 3"), ["fleet_stalled"]);
    assert_eq!(findings(bench, "--slots 2 --stall-after 25m"), [""; 0]);
}

fn a_tree_is_stopped_through_runs_that_have_ended(bench: &StoreWorld) {
    add(
        bench,
        "top::EXECUTING:1 mid:top:SUCCEEDED:9000 leaf:mid:QUEUED:1 own:top:QUEUED:1 other::QUEUED:1",
    );
    bench.ok("prune --older-than 1d --yes");
    assert_eq!(bench.status("mid")["state"], "SUCCEEDED");
    assert_eq!(
        each(&bench.operate(0, "pause top --tree --retry-safe --dry-run")["results"], "run_id"),
        ["top", "own", "leaf"]
    );
    bench.operate(0, "cancel top");
    let orphaned = bench.json(1, "stalled")["findings"][0].take();
    assert_has(&orphaned, json!({"code": "orphaned", "parent_run_id": "top", "run_ids": ["own"]}));
    bench.shell(&orphaned["next"][0].as_str().unwrap().replace("--dry-run", "--yes")).exits(0);
    assert_eq!(each(&bench.ok("status")["runs"], "run_id"), ["other"]);
    let notified = std::collections::BTreeSet::from_iter(each(
        &bench.ok("history top --tree")["events"],
        "run_id",
    ));
    assert_eq!(Vec::from_iter(notified), ["leaf", "mid", "own", "top"]);
    bench.run("cancel absent --tree --reason drill --yes").exits(5);
}

fn a_parent_is_kept_where_the_table_has_no_column_for_it(bench: &StoreWorld) {
    add(bench, "top::EXECUTING:60");
    bench.sql("DROP INDEX runwatch_subruns; ALTER TABLE agent_runs DROP COLUMN parent_run_id");
    bench.ok("enqueue sub --parent top");
    assert_eq!(bench.ok("enqueue sub --parent top")["changed"], false);
    bench.run("enqueue sub --parent other").exits(6);
    assert_has(&bench.status("top"), waiting("sub", "queued"));
    bench.run("worker exec --worker w --run own --parent top -- true").exits(0);
    assert_eq!(bench.status("own")["parent_run_id"], "top");
    let database =
        if bench.server.is_some() { bench.db.clone().into() } else { bench.path("runs.db") };
    runwatch::Worker::connect(database, "w")
        .unwrap()
        .parent("top")
        .unwrap()
        .claim_run("third")
        .unwrap()
        .block_on("sub", "needs it", "wait")
        .unwrap();
    assert_has(&bench.status("third"), json!({"parent_run_id": "top", "blocker": {"on": "sub"}}));
}

fn a_bad_parent_is_reported_and_hangs_nothing(bench: &StoreWorld) {
    let chain: String = (1..=1001).map(|n| format!(" c{n}:c{}:EXECUTING:60", n - 1)).collect();
    add(
        bench,
        &format!(
            "lost:gone:QUEUED:1 own:own:EXECUTING:60 x:y:EXECUTING:60 y:x:EXECUTING:60 c0::EXECUTING:60 {chain}"
        ),
    );
    for run in ["lost", "own", "x", "c1001"] {
        assert!(
            each(&bench.status(run)["warnings"], "code").contains(&"bad_parent".to_owned()),
            "{run}"
        );
    }
    assert_has(&bench.status("c0"), waiting("c1001", "stalled"));
    let mut stalled = each(&bench.json(1, "stalled")["runs"], "run_id");
    stalled.sort();
    assert_eq!(stalled, ["c1001", "own", "x", "y"]);
    assert_eq!(each(&bench.operate(0, "cancel x --tree")["results"], "run_id"), ["x", "y"]);
}

fn a_large_family_is_folded_and_counted(bench: &StoreWorld) {
    let subruns: String = (0..50).map(|n| format!(" s{n}:top:EXECUTING:1")).collect();
    add(
        bench,
        &format!("top::EXECUTING:60 hung:top:EXECUTING:30 done:hung:SUCCEEDED:40 {subruns}"),
    );
    let family = bench.ok("status top")["family"].take();
    assert_eq!(
        (family[0]["folded"].as_i64(), family[1]["run_id"].as_str(), each(&family, "depth").len()),
        (Some(45), Some("hung"), 7)
    );
    let verdicts =
        [52, 51].map(|most| bench.status(&format!("top --max-subruns {most}"))["verdict"].take());
    assert_eq!(verdicts, ["waiting", "over_budget"]);
}

fn block(bench: &StoreWorld, run: &str, on: &str) -> crate::support::CommandOutput {
    bench
        .run(&format!("worker block {run} --token 1 --on {on} --reason answer --next-action wait"))
        .exits(0)
}

fn a_circle_is_named_whatever_else_waits(bench: &StoreWorld) {
    add(bench, "x::EXECUTING:1 y::EXECUTING:1 well:x:EXECUTING:1 a::EXECUTING:1");
    [("x", "y"), ("y", "x"), ("a", "y")]
        .into_iter()
        .for_each(|(run, on)| drop(block(bench, run, on)));
    let circle = json!({"code": "deadlock", "run_ids": ["x", "y"]});
    assert_has(&bench.json(1, "stalled")["findings"][0], circle.clone());
    bench.operate(0, "cancel well");
    assert_has(&bench.json(1, "stalled")["findings"][0], circle);
    bench.run("stalled").says("hold up 1 other");
}

fn pruning_changes_no_verdict_and_no_tree(bench: &StoreWorld) {
    add(
        bench,
        "top::EXECUTING:1 a:top:SUCCEEDED:9000 b:a:SUCCEEDED:9000 leaf:b:QUEUED:1 asks::EXECUTING:1 \
     answer::SUCCEEDED:9000 freed::BLOCKED:9999 last:freed:SUCCEEDED:9000 old::SUCCEEDED:9000",
    );
    block(bench, "asks", "answer");
    assert_eq!(bench.ok("prune --older-than 1d --yes")["removed"]["runs"], 1);
    assert_eq!(each(&bench.operate(0, "cancel top --tree")["results"], "run_id"), ["top", "leaf"]);
}

fn a_deep_tree_shows_the_run_to_look_at(bench: &StoreWorld) {
    let chain: String = (1..14).map(|n| format!(" c{n}:c{}:EXECUTING:60", n - 1)).collect();
    add(bench, &format!("c0::EXECUTING:60 {chain}"));
    bench.run("status c0").says("`- ... c13").says("+8");
    bench.run("enqueue lost --parent c99").exits(0).says("no run c99");
    block(bench, "c13", "c98").says("no run c98");
    bench.run("doctor").says("cannot be followed");
}

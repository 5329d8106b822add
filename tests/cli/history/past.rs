//! `--at` shows a past moment as it was.

use proptest::prelude::*;
use serde_json::{Value, json};

use crate::support::{HOUR, MINUTE, Plain, Run, SECOND, Shape, World, assert_has, each};

/// The commands that the test picks from at random. Many are refused in a given state, and refusals are recorded
/// too.
const MOVES: &[&str] = &[
    "worker claim --worker w{run} --run {run} --phase executing",
    "worker claim --worker w{run} --run {run} --phase executing --retry-safe --beat-every 5m",
    "worker claim --worker wa --run {run} --incarnation start{token}",
    "worker beat --worker w{run} --state {run}",
    "worker beat --worker wa --incarnation life0",
    "worker progress {run} --token {token} --kind plan_committed --to executing",
    "worker progress {run} --token {token} --kind diff_validated",
    "worker progress {run} --token {token} --kind diff_validated --detail '[1]'",
    "worker progress {run} --token {token} --kind diff_validated --detail '[1]'",
    "worker step {run} --token {token} --tool build --retry",
    "worker step {run} --token {token} --tool test --deadline 25m",
    "worker effect begin {run} --token {token} --key pay",
    "worker effect end {run} --token {token} --key pay --outcome applied",
    "worker effect end {run} --token 1 --key pay --outcome applied",
    "worker block {run} --token {token} --reason review --next-action approve",
    "worker unblock {run} --token {token}",
    "worker release {run} --token {token} --reason busy --retry-in 5m",
    "worker finish {run} --token {token} --outcome succeeded",
    "lease revoke {run} --force --yes --reason drill",
    "lease extend {run} --for 30m --yes --reason drill",
    "pause {run} --yes --reason drill",
    "resume {run} --yes --reason drill",
    "reconcile {run} --outcome not-applied --owner-stopped --yes --reason drill",
    "reconcile {run} --outcome applied --then requeue --yes --reason drill",
    "policy set stall_after=2m loop_window=3 max_claims=2",
    "enqueue c{token} --queue other",
];

/// The status of the fleet and of the run `a`, without the members that depend on when it was read.
fn view(world: &World, flags: &str) -> Value {
    let mut fleet = world.ok(&format!("status {flags}"));
    let mut one = world.ok(&format!("status a {flags}"))["run"].take();
    let mut lists = [fleet["runs"].take(), fleet["findings"].take()];
    for item in lists.iter_mut().flat_map(|list| list.as_array_mut().unwrap()).chain([&mut one]) {
        item["next"].take();
        item["caution"].take();
    }
    json!([fleet["fleet"], lists, one])
}

proptest! {
    #![proptest_config(ProptestConfig {
        cases: 4,
        rng_seed: proptest::test_runner::RngSeed::Fixed(1),
        max_shrink_iters: 0,
        failure_persistence: None,
        ..ProptestConfig::default()
    })]

    #[test]
    fn a_past_view_equals_the_live_one(
        moves in prop::collection::vec(
            (
                prop::sample::select(MOVES),
                prop::sample::select(&["a", "a", "a", "b"][..]),
                prop::sample::select(&[1, SECOND, 70 * SECOND, 11 * MINUTE][..]),
            ),
            30,
        ),
    ) {
        let world = World::initialised();
        world.start("a", "wa", "");
        world.ok("enqueue b");
        let mut seen = Vec::new();
        for (line, run, wait) in moves {
            let sql = "SELECT coalesce(lease_token, 0) FROM agent_runs WHERE run_id = ?";
            let token: i64 = world.sqlite().query_row(sql, [run], |row| row.get(0)).unwrap();
            let ran = world.run(&line.replace("{run}", run).replace("{token}", &token.to_string()));
            prop_assert!(matches!(ran.code, Some(0 | 4 | 6)), "{ran:?}");
            world.advance(wait - 1);
            seen.push((world.now(), view(&world, "")));
            world.advance(1);
        }
        for (at, live) in seen {
            let past = view(&world, &format!("--at {at}"));
            prop_assert!(past == live, "at {at}\npast {past}\nlive {live}");
        }
    }
}

#[test]
fn a_past_view_says_so_and_suggests_no_write() {
    let world = World::initialised();
    world.advance(MINUTE);
    world.start("r", "w", "");
    world.advance(HOUR);
    world.operate(0, "cancel r");
    let then = world.json(1, "stalled --at '30m ago'");
    assert_has(
        &then,
        json!({"as_of": "2026-08-18T04:31:00.000Z", "observed_at": "2026-08-18T05:01:00.000Z"}),
    );
    let next = ["runwatch history r --db runs.db --at 2026-08-18T04:31:00.000Z"];
    assert_has(&then["runs"][0], json!({"verdict": "dead", "lease_owner": "w", "next": next}));
    world.run("status r --at 04:30").exits(0).says("as of 2026-08-18 04:30:00Z");
    world.run("status r --at 04:00").exits(5).says("there was no run r at 2026-08-18 04:00:00Z");
    world.run("status --at '2026-08-18 12:00'").exits(2).says("in the future");
}

#[test]
fn a_snapshot_cannot_show_a_later_moment() {
    let world = World::initialised();
    world.start("r", "w", "");
    world.advance(HOUR);
    world.ok("snapshot copy.db");
    world.advance(HOUR);
    assert_eq!(world.ok("status r --db copy.db --at 30m")["as_of"], "2026-08-18T04:30:00.000Z");
    world.run("status r --db copy.db --at '2026-08-18 05:30'").exits(3).says("was taken at");
}

#[test]
fn a_plain_database_never_shows_its_present_state_as_past() {
    let world = World::new();
    let plain = Plain::new(&world);
    plain.add(Run::executing("moved", HOUR).held_by("w"));
    plain.append("moved", MINUTE, "shipped", "{}");
    plain.add(Run::executing("still", HOUR));
    let run = world.status("moved --at 30m");
    world.run("stalled --at 30m").exits(3).says("not on record");
    let unknown =
        json!({"state": null, "lease_token": null, "lease_owner": null, "verdict": "unreadable"});
    assert_has(&run, unknown);
    assert_has(&run, json!({"progress_seq": 3, "boundary": {"seq": 3}}));
    assert_eq!(each(&run["warnings"], "code"), ["not_recorded"]);
    assert_has(
        &world.status("still --at 30m"),
        json!({"verdict": "stalled", "progress_age_s": 1800}),
    );
}

#[test]
fn with_no_log_past_progress_is_unknown() {
    let world = World::new();
    let plain = Plain::at(&world, "runs.db", Shape::BARE);
    plain.add(Run::executing("r", MINUTE));
    world.ok("init");
    world.advance(HOUR);
    plain.advance("r", 42);
    let run = world.status("r --at 30m");
    assert_has(
        &run,
        json!({"state": "EXECUTING", "progress_seq": null, "progress_age_s": null, "boundary": null}),
    );
}

#[test]
fn changes_in_plain_sql_are_replayed() {
    let world = World::new();
    let plain = Plain::new(&world);
    plain.add(Run::queued("r", MINUTE));
    world.ok("init");
    let mut seen = Vec::new();
    for change in [
        "state = 'EXECUTING', lease_token = 1, lease_owner = 'w1'",
        "state = 'BLOCKED'",
        "state = 'VERIFYING'",
        "lease_token = 2, lease_owner = 'w2'",
        "state = 'SUCCEEDED'",
    ] {
        world.advance(MINUTE);
        plain.execute(&format!("UPDATE agent_runs SET {change}"));
        // A trigger reads the system's clock, and this test has its own.
        let now = format!("'{}'", plain.ago(0));
        let ours = |column: &str| {
            format!("{column} = CASE WHEN {column} LIKE '%Z' THEN {now} ELSE {column} END")
        };
        plain.execute(&format!("UPDATE runwatch_audit SET {}", ours("at")));
        let trail = ["token_at", "state_at", "unblocked_at"].map(ours).join(", ");
        plain.execute(&format!("UPDATE runwatch_runs SET {trail}"));
        world.advance(11 * MINUTE);
        seen.push((world.now(), world.status("r")));
    }
    for (at, live) in seen {
        let past = world.status(&format!("r --at {at}"));
        for key in ["state", "verdict", "summary", "fence", "lease", "lease_owner", "claims"] {
            assert_eq!(past[key], live[key], "{key} at {at}");
        }
    }
}

#[test]
fn thinned_beats_are_unknown_and_a_gap_is_still_a_gap() {
    let world = World::initialised();
    world.start("r", "w", "");
    for wait in [MINUTE, MINUTE, MINUTE, MINUTE, HOUR] {
        world.advance(wait);
        world.ok("worker beat --worker w");
    }
    let thin = "DELETE FROM heartbeats WHERE seq IN (2, 3); \
                INSERT INTO runwatch_meta VALUES ('beats_thinned_before', '2026-08-18T05:00:00.000Z')";
    world.sqlite().execute_batch(thin).unwrap();
    let run = world.status("r --at 04:03");
    assert_has(&run, json!({"liveness": "unknown", "heartbeat_age_s": null}));
    assert_eq!(each(&run["warnings"], "code"), ["not_recorded"]);
    assert_has(&world.status("r --at 04:30"), json!({"verdict": "dead", "heartbeat_age_s": 1560}));
}

#[test]
fn a_beat_that_was_written_over_is_no_proof_of_death() {
    let world = World::new();
    let plain = Plain::new(&world);
    plain.add(Run::executing("r", HOUR).held_by("w"));
    plain.beat("w", 0, "r");
    plain.execute("UPDATE heartbeats SET seq = 500");
    assert_has(&world.status("r --at 30m"), json!({"verdict": "stalled", "liveness": "unknown"}));
}

#[test]
fn a_success_logged_after_the_moment_hides_no_earlier_movement() {
    let world = World::new();
    let plain = Plain::new(&world);
    let done = |id, age| Run { seq: 1, ..Run::executing(id, age).in_state("SUCCEEDED") };
    plain.add(done("late", 602 * SECOND));
    plain.add(done("unlogged", 700 * SECOND));
    plain.execute("DELETE FROM run_progress");
    plain.event("late", 1, 598 * SECOND, "run_succeeded", "{}");
    plain.add(Run::queued("waiting", HOUR));
    assert_eq!(world.ok("stalled --at 10m")["fleet"]["last_movement_age_s"], 100);
}

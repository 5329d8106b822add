use serde_json::json;

use crate::support::{MINUTE, Plain, Run, World, assert_has, each};

/// Run `r` is UNKNOWN: `w` began `pay` under token 1, and lost the lease while it still beat.
fn interrupted() -> World {
    let world = World::initialised();
    world.start("r", "w", "");
    world.ok(r#"worker effect begin r --token 1 --key pay --detail '{"order":7}'"#);
    world.operate(0, "lease revoke r --force");
    world
}

#[test]
fn an_applied_effect_is_skipped_by_the_next_worker() {
    let world = interrupted();
    let expected =
        json!({ "key": "pay", "status": "open", "worker": "w", "detail": { "order": 7 } });
    assert_has(&world.ok("reconcile")["effects"][0], expected);
    world.json(5, "worker claim --worker next");
    world.operate(0, "reconcile r --outcome applied --evidence 'charge 81'");
    let detail = json!({ "key": "pay", "outcome": "applied", "evidence": "charge 81" });
    assert_has(&world.status("r"), json!({ "state": "QUEUED", "boundary": { "detail": detail } }));
    let claim = world.ok("worker claim --worker next");
    assert_eq!(claim["applied_effects"], json!(["pay"]));
    let again = world.ok(&format!("worker effect begin r --token {} --key pay", claim["token"]));
    assert_eq!(again["skip"], true);
}

#[test]
fn not_applied_waits_until_the_old_owner_is_down() {
    let world = interrupted();
    world.advance(MINUTE);
    world.ok("worker beat --worker w");
    world.advance(4 * MINUTE - 1);
    world
        .run("reconcile r --outcome not-applied --reason drill --yes")
        .exits(6)
        .says("--owner-stopped");
    world.advance(1);
    assert_eq!(world.operate(0, "reconcile r --outcome not-applied")["run"]["state"], "QUEUED");
}

#[test]
fn a_late_result_is_kept_and_its_conflict_is_settled_by_the_suggested_amendment() {
    let world = interrupted();
    world.operate(0, "reconcile r --outcome not-applied --owner-stopped");
    let fence = world.status("r")["fence"].as_str().unwrap().to_owned();
    world.json(4, "worker effect end r --token 1 --key pay --outcome applied");
    assert_has(&world.status("r"), json!({ "state": "QUEUED", "fence": format!("{fence}.1") }));
    assert_eq!(each(&world.json(1, "stalled")["findings"], "code"), ["effect_conflict"]);
    world.operate(6, "reconcile r --outcome applied");
    let effect = world.ok("reconcile")["effects"][0].take();
    assert_eq!(each(&effect["late_results"], "outcome"), ["applied"]);
    world.shell(effect["next"][0].as_str().unwrap()).exits(0);
    world.ok("stalled");
    assert_eq!(world.ok("worker claim --worker next")["applied_effects"], json!(["pay"]));
}

#[test]
fn a_probe_settles_only_with_a_clean_exit_and_one_clear_word() {
    let world = interrupted();
    for probe in
        ["'echo applied; exit 1'", "'echo maybe'", "true", "'sleep 60' --probe-timeout 50ms"]
    {
        let answer = world.operate(0, &format!("reconcile r --probe {probe}"));
        assert_eq!(answer["run"]["state"], "UNKNOWN", "{probe}");
    }
    assert_eq!(
        each(&world.ok("reconcile r")["effects"][0]["attempts"], "outcome"),
        ["inconclusive"; 4]
    );
    world.operate(0, "reconcile r --probe 'cat > asked; echo applied'");
    assert_has(&serde_json::from_str(&world.read("asked")).unwrap(), json!({ "key": "pay" }));
    assert_eq!(world.status("r")["state"], "QUEUED");
}

#[test]
fn a_plain_unknown_run_keeps_its_unnamed_effect_through_a_cancel() {
    let world = World::new();
    Plain::new(&world).add(Run::executing("r", MINUTE).in_state("UNKNOWN"));
    assert_eq!(each(&world.ok("reconcile")["effects"], "key"), ["null"]);
    world.ok("init");
    world.operate(6, "reconcile r --outcome applied");
    world.operate(0, "cancel r");
    assert_eq!(each(&world.json(1, "stalled")["runs"], "verdict"), ["needs_reconcile"]);
    world.operate(0, "reconcile r --outcome not-applied");
    assert_has(&world.status("r"), json!({ "state": "CANCELLED", "verdict": "done" }));
}

#[test]
fn a_try_that_was_taken_to_have_failed_can_still_be_reported_as_applied() {
    let world = World::initialised();
    world.start("r", "w", "");
    let effect = |verb| world.ok(&format!("worker effect {verb} r --token 1 --key pay"));
    for verb in ["begin", "end --outcome not-applied", "begin", "end --outcome not-applied --try 2"]
    {
        effect(verb);
    }
    effect("end --outcome applied");
    assert_eq!(effect("begin")["skip"], true);
    world.json(6, "worker effect end r --token 1 --key pay --outcome not-applied");
}

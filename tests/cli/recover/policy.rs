use serde_json::json;

use crate::support::{MINUTE, World, assert_has};

#[test]
fn the_narrowest_setting_holds_and_a_flag_outranks_it_for_one_read() {
    let world = World::initialised();
    world.ok("enqueue r --queue builds");
    world.claim("r", "w", "--beat-every never");
    for (change, minutes) in [
        ("set stall_after=1m --queue other", 10),
        ("set stall_after=1m --state planning", 10),
        ("set stall_after=50m --queue builds --state executing", 50),
        ("set stall_after=40m --queue builds", 50),
        ("set stall_after=30m --state executing", 50),
        ("set stall_after=20m", 50),
        ("unset stall_after --queue builds --state executing", 40),
        ("unset stall_after --queue builds", 30),
        ("unset stall_after --state executing", 20),
    ] {
        world.ok(&format!("policy {change}"));
        assert_eq!(world.status("r")["stall_after_s"], minutes * 60, "{change}");
    }
    world.advance(15 * MINUTE);
    world.json(1, "stalled --stall-after 14m");
    world.ok("stalled");
    world.operate(6, "lease revoke r");
    assert_eq!(world.ok("policy set stall_after=1200s")["changed"], false);
    assert_has(
        &world.ok("policy show"),
        json!({ "policy": { "stall_after": "20m", "down_after": "4" } }),
    );
}

#[test]
fn a_bad_setting_stores_none_of_its_command() {
    let world = World::initialised();
    for bad in ["down_after=0", "stall_after=0s", "retry_safe=maybe", "stall_after", "max_claim=3"]
    {
        world.run(&format!("policy set wait_after=1h {bad}")).exits(2);
    }
    world.run("policy unset stall_afer").exits(2).says("did you mean `stall_after`");
    assert_eq!(world.ok("policy show")["rules"], json!([]));
}

#[test]
fn the_manual_gives_every_key_with_its_default() {
    let manual = include_str!("../../../docs/policy.md");
    for (key, default) in World::initialised().ok("policy show")["policy"].as_object().unwrap() {
        let row = format!("| `{key}` | `{}` |", default.as_str().unwrap());
        assert!(manual.contains(&row), "docs/policy.md lacks {row}");
    }
}

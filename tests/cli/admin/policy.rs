//! The screens of `policy`.

use crate::support::World;

#[test]
fn stored_settings_are_shown_before_the_defaults() {
    let world = World::initialised();
    assert!(world.run("policy show").stdout.starts_with("stall_after=10m "));
    world.ok("policy set max_claims=3 --queue mail");
    let shown = world.run("policy show").stdout;
    let start = "STORED SETTING  QUEUE  STATE\nmax_claims=3    mail   any\n\nstall_after=10m ";
    assert!(shown.starts_with(start), "{shown}");
}

#[test]
fn a_change_shows_the_new_value_however_its_key_is_spelt() {
    let world = World::initialised();
    for key in ["stall_after", "stall-after"] {
        world.run(&format!("policy set {key}=20m")).exits(0).says("stall_after=20m");
        world.run(&format!("policy unset {key}")).exits(0).says("stall_after=10m");
    }
}

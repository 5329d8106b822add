//! Prompts and redrawn screens, on a real pseudo-terminal.

use std::io::Write;

use serde_json::json;

use super::bulk::host_died;
use super::probes::interrupted;
use crate::support::terminal::Terminal;
use crate::support::{MINUTE, World, assert_has};

#[test]
fn a_bulk_write_asks_once_and_spares_a_run_that_moved_meanwhile() {
    let world = host_died();
    let mut terminal = Terminal::run(&world, "cancel --verdict dead --reason drill");
    assert_eq!(terminal.shows("40 would change").matches("DEAD: ").count(), 40);
    world.ok("worker progress a07 --token 42 --kind diff_validated");
    terminal.answer("Go ahead?", "y");
    terminal.shows("39 changed, 1 failed");
    assert_eq!(terminal.process.wait(), Some(4));
    assert_eq!(
        ["a07", "a08"].map(|run| world.status(run)["state"].take()),
        ["EXECUTING", "CANCELLED"]
    );
}

#[test]
fn declining_a_bulk_write_changes_nothing() {
    let world = host_died();
    let mut terminal = Terminal::run(&world, "cancel --verdict dead --reason drill");
    terminal.answer("Go ahead?", "");
    assert_eq!(terminal.process.wait(), Some(1));
    assert_eq!(world.ok("status")["fleet"]["verdicts"]["dead"], 40);
}

#[test]
fn reconcile_walks_through_the_effects_and_asks_what_the_rules_need() {
    let world = interrupted(&[("pay", &["charge", "fax", "mail"])]);
    world.ok("worker beat --worker w-pay");
    let mut terminal = Terminal::run(&world, "reconcile pay");
    terminal.shows("effect charge of run pay");
    terminal.answer("Did it happen?", "no");
    terminal.answer("Did it happen?", "Applied");
    terminal.answer("Evidence", "ch_81");
    terminal.answer("Reason", "checked the ledger");
    terminal.answer("Go ahead?", "y");
    terminal.shows("2 of 3");
    terminal.answer("Did it happen?", "");
    terminal.answer("Did it happen?", "n");
    terminal.answer("Evidence", "");
    terminal.answer("Did you stop that worker", "y");
    terminal.answer("Go ahead?", "y");
    terminal.shows("1 effect left to settle");
    assert_eq!(terminal.process.wait(), Some(0));
    let run = world.status("pay");
    assert_has(
        &run,
        json!({"state": "UNKNOWN", "boundary": {"detail": {"key": "charge", "evidence": "ch_81"}}}),
    );
    assert_eq!(crate::support::each(&run["open_effects"], "key"), ["fax"]);
}

#[test]
fn the_walk_asks_where_a_run_goes_after_its_unnamed_effect() {
    let world = interrupted(&[("job", &[])]);
    let mut terminal = Terminal::run(&world, "reconcile job --reason drill");
    for (question, reply) in
        [("Did it happen?", "a"), ("Evidence", ""), ("Then:", "s"), ("Go ahead?", "y")]
    {
        terminal.answer(question, reply);
    }
    assert_eq!(terminal.process.wait(), Some(0));
    assert_eq!(world.status("job")["state"], "SUCCEEDED");
}

#[test]
fn the_walk_shows_an_effect_again_when_a_late_result_comes() {
    let world = interrupted(&[("pay", &["charge"])]);
    let mut terminal = Terminal::run(&world, "reconcile pay --reason drill");
    terminal.answer("Did it happen?", "n");
    world.json(4, "worker effect end pay --token 1 --key charge --outcome applied");
    terminal.answer("Evidence", "");
    terminal.shows("its worker reported applied");
    terminal.shows("Did it happen?");
    terminal.keyboard.write_all(b"\x04").unwrap();
    assert_eq!(terminal.process.wait(), Some(1));
    assert_eq!(world.ok("reconcile pay")["effects"][0]["attempts"], json!([]));
}

#[test]
fn the_watched_board_is_redrawn_in_place_and_fits_the_window() {
    let world = host_died();
    let terminal = Terminal::run(&world, "status --watch --interval 20ms");
    terminal.shows("\x1b[H");
    let frame = terminal.shows("\x1b[J");
    assert!(frame.lines().count() <= 24 && frame.contains("more lines below"), "{frame}");
    world.advance(5 * MINUTE);
    terminal.shows("\x1b[H\x1b[2KATTENTION: 41 runs need attention");
}

#[test]
fn an_id_prefix_is_accepted_only_on_a_terminal() {
    let world = World::initialised();
    ["7f3a9c01", "7f3a5d22", "123456"]
        .into_iter()
        .for_each(|run| drop(world.ok(&format!("enqueue {run}"))));
    for (line, shown, code) in [
        ("status 7f3a9", "7f3a9c01 is QUEUED", 0),
        ("history 7f3a", "2 runs begin with 7f3a", 2),
        ("status 1234", "no run 1234", 5),
        ("cancel 7f3a9 --reason drill --yes", "no run 7f3a9", 5),
        ("cancel 7f3a9 --reason drill --dry-run", "7f3a9c01: cancelled", 0),
    ] {
        let mut terminal = Terminal::run(&world, line);
        terminal.shows(shown);
        assert_eq!(terminal.process.wait(), Some(code));
    }
    world.run("status 7f3a9").exits(5);
}

#[test]
fn a_prompt_says_in_words_what_an_engine_will_do_and_only_a_dry_run_shows_the_statement() {
    let world = World::new();
    world
        .sqlite()
        .execute_batch("CREATE TABLE jobs AS SELECT 'a' id, 'running' state, '2026-08-01' at")
        .unwrap();
    let mapping = r#"[sources.app]
        db = "~/runs.db"
        title = "Shop"
        runs = "SELECT id AS run_id, state, at || ' 00:00:00' AS leased_at FROM jobs"
        actions.old_worker = "The step in flight still acts."
        actions.cancel = "UPDATE jobs SET state = 'canceled' WHERE id = :run_id""#;
    world.write(".config/runwatch/config.toml", mapping);
    let words = "This cancels the run in Shop. The step in flight still acts.";
    for runs in ["a", "--verdict stalled"] {
        let terminal = Terminal::run(&world, &format!("cancel {runs} --reason drill"));
        let prompt = terminal.shows("Go ahead?");
        assert!(prompt.contains(words) && !prompt.contains("UPDATE"), "{prompt}");
        world
            .run(&format!("cancel {runs} --reason drill --dry-run"))
            .says(words)
            .says("UPDATE jobs");
    }
    assert!(!world.run("cancel a --reason drill --yes").exits(0).stdout.contains("UPDATE"));
}

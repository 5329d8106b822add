//! Prompts and redrawn screens, on a real pseudo-terminal.

use std::fs::File;
use std::io::{Read, Write};
use std::sync::{Arc, Mutex};

use nix::pty::{Winsize, openpty};
use serde_json::json;

use super::bulk::host_died;
use super::probes::interrupted;
use crate::support::{MINUTE, Running, World, assert_has, wait_until};

/// A runwatch process on a pseudo-terminal, which the test reads from and types into.
struct Terminal {
    process: Running,
    keyboard: File,
    /// What was printed since the last thing that was waited for.
    unread: Arc<Mutex<Vec<u8>>>,
}

impl Terminal {
    fn run(world: &World, line: &str) -> Self {
        let size = Winsize { ws_row: 24, ws_col: 80, ws_xpixel: 0, ws_ypixel: 0 };
        let pty = openpty(&size, None).unwrap();
        let end = || pty.slave.try_clone().unwrap();
        let mut command = world.command(line);
        command.env("NO_COLOR", "1").stdin(end()).stdout(end()).stderr(end());
        let (keyboard, unread) = (File::from(pty.master), Arc::new(Mutex::new(Vec::new())));
        let (mut screen, seen) = (keyboard.try_clone().unwrap(), Arc::clone(&unread));
        std::thread::spawn(move || {
            let mut buffer = [0; 4096];
            while let Ok(count @ 1..) = screen.read(&mut buffer) {
                seen.lock().unwrap().extend(&buffer[..count]);
            }
        });
        Self { process: Running(command.spawn().unwrap()), keyboard, unread }
    }

    /// Waits for `text`, and returns all that was printed up to it.
    #[track_caller]
    fn shows(&self, text: &str) -> String {
        let end = || {
            let unread = self.unread.lock().unwrap();
            unread
                .windows(text.len())
                .position(|part| part == text.as_bytes())
                .map(|at| at + text.len())
        };
        wait_until(&format!("the terminal shows {text:?}"), || end().is_some());
        let end = end().unwrap();
        String::from_utf8(self.unread.lock().unwrap().drain(..end).collect()).unwrap()
    }

    #[track_caller]
    fn answer(&mut self, question: &str, reply: &str) {
        self.shows(question);
        writeln!(self.keyboard, "{reply}").unwrap();
    }
}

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

use std::fs::File;
use std::io::{Read, Write};

use crate::support::{HOUR, Running, World};

/// A runwatch command that runs on a pseudo-terminal, so that it asks for confirmation.
pub struct Terminal {
    process: Running,
    keyboard: File,
    shown: String,
}

impl Terminal {
    pub fn run(mut command: std::process::Command) -> Self {
        let pty = nix::pty::openpty(None, None).unwrap();
        let end = || pty.slave.try_clone().unwrap();
        let process = Running(command.stdin(end()).stdout(end()).stderr(end()).spawn().unwrap());
        Self { process, keyboard: pty.master.into(), shown: String::new() }
    }

    #[track_caller]
    pub fn wait_for(&mut self, text: &str) {
        let mut bytes = [0; 4096];
        while !self.shown.contains(text) {
            let count = self.keyboard.read(&mut bytes).unwrap_or(0);
            assert!(count > 0, "no {text:?} in {}", self.shown);
            self.shown += &String::from_utf8_lossy(&bytes[..count]);
        }
    }

    /// Types `keys`, and reads up to `last` so that the command never waits for room to print.
    #[cfg_attr(not(feature = "postgres"), allow(dead_code))]
    pub fn answer_and_read(mut self, keys: &str, last: &str) -> Option<i32> {
        self.keyboard.write_all(keys.as_bytes()).unwrap();
        self.wait_for(last);
        self.process.wait()
    }

    fn answer(mut self, keys: &str) -> Option<i32> {
        self.keyboard.write_all(keys.as_bytes()).unwrap();
        self.process.wait()
    }
}

fn stuck() -> World {
    let world = World::initialised();
    world.start("r", "w", "");
    world.advance(HOUR);
    world
}

fn asked(world: &World) -> Terminal {
    let mut terminal = Terminal::run(world.command("lease revoke r --reason drill"));
    terminal.wait_for("[y/N]");
    terminal
}

#[test]
fn it_shows_what_it_will_do_and_acts_only_on_a_yes() {
    let world = stuck();
    for (keys, code, state) in [
        ("n\n", 1, "EXECUTING"),
        ("\n", 1, "EXECUTING"),
        ("\x04", 1, "EXECUTING"),
        ("y\n", 0, "UNKNOWN"),
    ] {
        let mut terminal = asked(&world);
        terminal.wait_for("EXECUTING -> UNKNOWN");
        assert_eq!(terminal.answer(keys), Some(code));
        assert_eq!(world.status("r")["state"], state);
    }
}

#[test]
fn it_holds_no_lock_while_it_asks_and_is_fenced_on_what_it_showed() {
    let world = stuck();
    let terminal = asked(&world);
    world.ok("worker progress r --token 1 --kind diff_validated");
    world.advance(HOUR);
    assert_eq!(terminal.answer("y\n"), Some(4));
    assert_eq!(world.status("r")["state"], "EXECUTING");
}

#[test]
fn a_terminal_gets_colour_unless_it_is_turned_off() {
    let world = stuck();
    for (flag, no_color, is_coloured) in
        [("auto", "", true), ("auto", "1", false), ("never", "", false)]
    {
        let mut command = world.command(&format!("status r --color {flag}"));
        command.env("NO_COLOR", no_color);
        let mut terminal = Terminal::run(command);
        terminal.wait_for("--reason");
        assert_eq!(terminal.shown.contains('\x1b'), is_coloured);
    }
}

//! A real pseudo-terminal of 80 columns.

use std::fs::File;
use std::io::{Read, Write};
use std::sync::{Arc, Mutex};

use nix::pty::{Winsize, openpty};

use super::{Running, World, wait_until};

/// A runwatch process on a pseudo-terminal, which the test reads from and types into.
pub struct Terminal {
    pub process: Running,
    pub keyboard: File,
    /// What was printed since the last thing that was waited for.
    unread: Arc<Mutex<Vec<u8>>>,
}

impl Terminal {
    pub fn run(world: &World, line: &str) -> Self {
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
    pub fn shows(&self, text: &str) -> String {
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
    pub fn answer(&mut self, question: &str, reply: &str) {
        self.shows(question);
        writeln!(self.keyboard, "{reply}").unwrap();
    }
}

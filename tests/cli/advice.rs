//! Every command that a screen suggests is pasted into a shell, and must succeed.

mod fleet;
mod runs;

use std::collections::BTreeSet;

use serde_json::Value;
use tempfile::TempDir;

use crate::support::{Running, World, wait_until};

/// A second run in each test, which the commands that are suggested for another run must not change.
pub const NEIGHBOUR: &str = "neighbour";

/// Runs every command that the output of `line` suggests, and then those that their output suggests.
/// Returns the commands that were run, each on one line. The world is left as it was.
pub fn follow(world: &World, line: &str) -> BTreeSet<String> {
    let neighbour = neighbour(world);
    let mut reader = AdviceFollower { world, first: line, neighbour, pasted: BTreeSet::new() };
    reader.read(line, 5);
    reader.pasted
}

/// Asserts that for each of `expected`, some command that was pasted has all of its words.
#[track_caller]
pub fn assert_pasted(pasted: &BTreeSet<String>, expected: &[&str]) {
    for words in expected {
        let fits =
            |line: &String| words.split(' ').all(|word| line.split(' ').any(|it| it == word));
        assert!(pasted.iter().any(fits), "no `{words}` in {pasted:#?}");
    }
}

fn neighbour(world: &World) -> [Value; 2] {
    let run = &world.run(&format!("status {NEIGHBOUR} --json")).json()["run"];
    [run["state"].clone(), run["fence"].clone()]
}

/// Runs the commands that an answer suggests, each from the same starting state.
struct AdviceFollower<'a> {
    world: &'a World,
    first: &'a str,
    neighbour: [Value; 2],
    pasted: BTreeSet<String>,
}

impl AdviceFollower<'_> {
    fn read(&mut self, line: &str, depth: usize) {
        let backup = Backup::of(self.world);
        let screen = self.world.shell(&format!("COLUMNS=60 {line}")).stdout;
        backup.restore(self.world);
        let json = self.world.shell(&line.replacen("runwatch", "runwatch --json", 1)).json();
        let commands = BTreeSet::from_iter([printed(&screen), in_json(&json)].concat());
        let init = commands.iter().find(|command| command.starts_with("runwatch init"));
        if let Some((above, _)) = screen.split_once("--owner-stopped") {
            assert!(above.replace('\n', " ").contains("has stopped"), "{screen}");
        }
        for command in &commands {
            backup.restore(self.world);
            if let Some(init) = init.filter(|init| *init != command) {
                self.paste(init);
            }
            self.paste(command);
            let whole = command.replace(" \\\n    ", " ");
            let is_write = whole.contains(" --expect ");
            if is_write {
                assert_eq!(neighbour(self.world), self.neighbour, "{command}");
            }
            let is_screen =
                ["runwatch status", "runwatch reconcile"].map(|it| whole.starts_with(it));
            let is_new = self.pasted.insert(whole.clone());
            match is_write {
                _ if depth == 0 => {}
                true if is_new => self.read(self.first, depth - 1),
                false if is_screen.contains(&true) && whole != line => self.read(&whole, depth - 1),
                _ => {}
            }
        }
        backup.restore(self.world);
    }

    fn paste(&self, command: &str) {
        if !command.starts_with("runwatch watch --db") || command.contains("--retire") {
            self.world.shell(command).exits(0);
            return;
        }
        // A working watchdog never exits by itself.
        let mut shell = self.world.program("sh");
        let mut watchdog =
            Running(shell.args(["-c", &format!("exec {command} > /dev/null")]).spawn().unwrap());
        wait_until("the watchdog is on record", || {
            assert_eq!(watchdog.0.try_wait().unwrap(), None, "{command}");
            self.world.run("doctor").stdout.contains("running: ")
        });
    }
}

/// The commands on a screen: on lines of their own, with their continuations, or in backquotes.
fn printed(screen: &str) -> Vec<String> {
    let joined = screen.replace("\\\n", "\0");
    let own_lines = joined.lines().filter_map(|line| line.strip_prefix("  "));
    let quoted = screen.split('`').skip(1).step_by(2);
    let commands =
        own_lines.chain(quoted).filter(|it| it.starts_with("runwatch ") && it.contains("--db"));
    // A command with a word in capitals is for the operator to fill in.
    let commands =
        commands.filter(|it| !it.contains("--step NAME") && !it.contains("--result JSON"));
    commands.map(|command| command.replace('\0', "\\\n")).collect()
}

fn in_json(value: &Value) -> Vec<String> {
    match value {
        Value::Array(items) => items.iter().flat_map(in_json).collect(),
        Value::Object(members) => {
            let own = members.get("next").and_then(Value::as_array).into_iter().flatten();
            let own = own.map(|command| command.as_str().unwrap().to_owned());
            own.chain(members.values().flat_map(in_json)).collect()
        }
        _ => Vec::new(),
    }
}

/// A backup of a world's folder. It is restored to the same path, since a ledger knows a source by its path.
struct Backup(TempDir);

impl Backup {
    fn of(world: &World) -> Self {
        let backup = Self(TempDir::new().unwrap());
        world.shell(&format!("cp -a . '{}'", backup.0.path().display())).exits(0);
        backup
    }

    fn restore(&self, world: &World) {
        let from = self.0.path().display();
        world.shell(&format!("find . -mindepth 1 -delete && cp -a '{from}/.' .")).exits(0);
    }
}

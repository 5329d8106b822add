//! The screens in the README and the tutorial are what the binary prints. `RUNWATCH_BLESS=1` rewrites them.
//!
//! In a `console` block, a line that begins with `$ ` is a command, and the lines after it are its output. A command
//! must exit 0, unless it ends with a comment such as `# exits 1`.

use super::root;
use crate::support::{SECOND, World};

/// How far the clock moves after each screen, so that a run's history shows the steps in turn.
const READING_TIME: i64 = 20 * SECOND;

/// A world in which `runwatch demo` has just run, and `RUNWATCH_DB` names its database.
fn demo() -> World {
    let mut world = World::new();
    world.db = "runwatch-demo.db".to_owned();
    world.run("demo").exits(0);
    world
}

/// The commands of a `console` block, each with its continuation lines.
fn commands(block: &str) -> Vec<String> {
    let mut commands: Vec<String> = Vec::new();
    for line in block.lines() {
        match commands.last_mut().filter(|command| command.ends_with('\\')) {
            Some(unfinished) => *unfinished += &format!("\n{line}"),
            None => commands.extend(line.strip_prefix("$ ").map(str::to_owned)),
        }
    }
    commands
}

/// What an 80-column terminal shows when `command` is typed into it.
fn screen(world: &World, command: &str) -> String {
    let code = command.rsplit_once("# exits ").map_or(0, |(_, code)| code.parse().unwrap());
    let script = format!("export COLUMNS=80 LANG=C.UTF-8; exec 2>&1; {command}");
    format!("$ {command}\n{}", world.shell(&script).exits(code).stdout)
}

/// Runs the `console` blocks of the page at `path` in order, and compares the page with what they print.
fn check_screens(world: &World, path: &str) {
    let file = root().join(path);
    let page = std::fs::read_to_string(&file).unwrap();
    assert!(page.contains("```console\n"), "{path} has no screens");
    let replay = |part: &str| {
        let Some(block) = part.strip_prefix("console\n") else { return part.to_owned() };
        let screens: String = commands(block).iter().map(|it| screen(world, it)).collect();
        world.advance(READING_TIME);
        format!("console\n{screens}")
    };
    let replayed: Vec<_> = page.split("```").map(replay).collect();
    if std::env::var_os("RUNWATCH_BLESS").is_some() {
        return std::fs::write(file, replayed.join("```")).unwrap();
    }
    for (shown, real) in page.split("```").zip(replayed) {
        assert!(
            shown == real,
            "{path} is stale; run the tests with RUNWATCH_BLESS=1. It has\n{shown}\nin place of\n{real}"
        );
    }
}

#[test]
fn the_readme_shows_real_screens() {
    check_screens(&demo(), "README.md");
}

#[test]
fn the_tutorial_shows_real_screens_and_recovers_its_runs() {
    let world = demo();
    check_screens(&world, "docs/tutorial.md");
    assert_eq!(world.status("deploy-81")["state"], "SUCCEEDED");
    assert_eq!(world.status("refund-19")["state"], "QUEUED");
    assert!(world.read("incident.md").contains("Time to recover"));
}

#[test]
fn the_everyday_commands_in_the_readme_work() {
    let (world, readme) = (demo(), std::fs::read_to_string(root().join("README.md")).unwrap());
    let section = readme.split_once("## Everyday commands").unwrap().1;
    let block = section.split("```").nth(1).unwrap();
    for line in block.lines().skip(1) {
        world.shell(line).exits(i32::from(line.contains("exits 1")));
    }
    assert_eq!(world.status("index-7")["state"], "QUEUED");
}

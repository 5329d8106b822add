//! `--help`: its order, its length and its examples.

use crate::support::World;

/// The subcommands that a help text lists.
fn listed(help: &str) -> Vec<&str> {
    let lines = help.lines().skip_while(|line| *line != "Commands:").skip(1);
    let entries = lines
        .take_while(|line| !["Options:", "Arguments:"].contains(line))
        .filter(|line| line.starts_with("  ") && !line.starts_with("   "));
    entries
        .filter_map(|line| line.split_whitespace().next())
        .filter(|name| *name != "help")
        .collect()
}

/// The help of `command`, and of every command below it.
pub fn helps(world: &World, command: &str) -> Vec<(String, String)> {
    let help = world.shell(&format!("COLUMNS=200 runwatch {command} --help")).exits(0).stdout;
    let inner =
        listed(&help).into_iter().flat_map(|name| helps(world, &format!("{command} {name}")));
    let mut all: Vec<_> = inner.collect();
    all.push((command.to_owned(), help));
    all
}

/// The arguments of each `runwatch` in an example, up to a pipe, a redirection or a comment.
fn invocations(example: &str) -> Vec<Vec<String>> {
    let example = example.split("    ").next().unwrap();
    let words = shlex::split(example).unwrap_or_else(|| panic!("unbalanced quotes: {example}"));
    let parts = words.split(|word| ["|", "||", "&&", ">", ">>", "<", "&", ";"].contains(&&**word));
    let arguments = |part: &[String]| {
        let start = part.iter().position(|word| word == "runwatch")? + 1;
        Some(part[start..].iter().map(|word| word.replace("$!", "1").replace("$$", "1")).collect())
    };
    parts.filter_map(arguments).collect()
}

#[test]
fn the_five_operator_commands_come_first() {
    let help = World::new().run("--help").exits(0).stdout;
    assert_eq!(listed(&help)[..5], ["status", "history", "stalled", "reconcile", "lease"]);
}

#[test]
fn every_command_has_examples_that_fit_and_parse() {
    let world = World::new();
    let mut faults = Vec::new();
    for (command, help) in helps(&world, "") {
        let block = help.split_once("Examples:\n").map_or("", |(_, rest)| rest);
        let lines: Vec<_> = block.lines().take_while(|line| !line.is_empty()).collect();
        faults.extend(
            lines.iter().filter(|line| line.len() > 80).map(|line| format!("wide: {line}")),
        );
        let joined = lines.iter().map(|line| line.trim()).collect::<Vec<_>>().join("\n");
        let examples: Vec<_> = joined.replace("\\\n", "").lines().flat_map(invocations).collect();
        if examples.is_empty() {
            faults.push(format!("`{command}` has no example"));
        }
        for mut words in examples {
            // clap reads from the left, so it reaches --help only if all before it is understood,
            // and nothing is carried out.
            let end = words.iter().position(|word| word == "--").unwrap_or(words.len());
            words.insert(end, "--help".to_owned());
            let output = world.command("").args(&words).output().unwrap();
            if !output.status.success() {
                faults.push(format!("{words:?}: {}", String::from_utf8_lossy(&output.stderr)));
            }
        }
    }
    assert!(faults.is_empty(), "{}", faults.join("\n"));
}

#[test]
fn no_heading_comes_twice_and_the_short_help_of_status_fits_a_screen() {
    let world = World::new();
    for (command, help) in helps(&world, "") {
        assert_eq!(help.to_lowercase().matches("options:\n").count(), 1, "{command}");
    }
    let short = world.shell("COLUMNS=80 runwatch status -h").exits(0).stdout;
    assert!(short.lines().count() <= 24, "{short}");
}

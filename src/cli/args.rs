//! The command line's definition, from which help, man pages and completions all come.

use std::ffi::OsString;

use clap::{ArgMatches, Args, CommandFactory, FromArgMatches, Parser};

use super::commands::{COMMANDS, Command, GROUPS};
use super::flags::global::{GlobalArgs, with_db};
use crate::model::*;

/// Find the agent runs that are alive but stuck, and recover them safely
///
/// A heartbeat shows that a worker is alive, not that its work moves. runwatch reads the run
/// database itself, tells stalled from dead from slow, shows where each run last did confirmed
/// work, and recovers it under a fence.
#[derive(Parser)]
#[command(
    name = "runwatch",
    version,
    max_term_width = 100,
    after_help = "\
Examples:
  runwatch demo                    Try it on a made-up fleet
  runwatch stalled --db runs.db    What needs attention?
  runwatch stalled --db agents:    Which of my coding agents is stuck?
  runwatch status RUN              Why, and what to do about it

Exit codes:
  0 done   1 needs attention   2 wrong usage   3 could not see or write
  4 fenced: the token or --expect is stale   5 no such run   6 refused"
)]
pub struct Cli {
    #[command(flatten)]
    pub global: GlobalArgs,
    #[command(subcommand)]
    pub command: Command,
}

/// Parses the command line. Defining every subcommand takes about a fifth of a short command's
/// time, so only those that the line names are defined at first. Help and errors use the full
/// definition.
pub fn parse(arguments: &[OsString]) -> Result<(Cli, ArgMatches), clap::Error> {
    let with = |definition: clap::Command| {
        let matches = definition.try_get_matches_from(arguments)?;
        Ok((Cli::from_arg_matches(&matches)?, matches))
    };
    let named = COMMANDS.iter().filter(|(name, _)| arguments.iter().any(|word| word == name));
    let named = named.map(|(name, define)| define(clap::Command::new(*name)));
    let few = GlobalArgs::augment_args(clap::Command::new("runwatch")).subcommands(named);
    with(with_db(few)).or_else(|_| with(definition()))
}

pub fn definition() -> clap::Command {
    let command = with_db(Cli::command());
    let heading = command.get_styles().get_header();
    // clap has one heading for all subcommands, so it is asked for each group's list in turn.
    let list = |(title, names): &(&str, &[&str])| {
        let own = names.iter().filter_map(|name| command.find_subcommand(name));
        let bare = own.map(|own| {
            clap::Command::new(format!("{:11}", own.get_name()))
                .about(own.get_about().cloned().unwrap_or_default())
        });
        let mut group = clap::Command::new("")
            .max_term_width(100)
            .disable_help_subcommand(true)
            .help_template("{subcommands}")
            .subcommands(bare);
        format!("{heading}{title}:{heading:#}\n{}\n", group.render_help().ansi())
    };
    let groups: String = GROUPS.iter().map(list).collect();
    let template = format!(
        "{{about-with-newline}}\n{{usage-heading}} {{usage}}\n\n{groups}{heading}Options:{heading:#}\n{{options}}{{after-help}}"
    );
    command.help_template(template)
}

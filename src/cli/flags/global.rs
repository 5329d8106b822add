//! The flags that every command takes.

use std::path::PathBuf;

use clap::{Arg, ArgAction, ArgMatches, ColorChoice, ValueEnum, ValueHint};

/// The display order that lists a global flag after a command's own flags.
const LAST: usize = 900;

/// The flags that every command takes, except `--db`, which [`with_db`] adds.
#[derive(clap::Args)]
pub struct GlobalArgs {
    /// Configuration file [env: RUNWATCH_CONFIG] [default: ~/.config/runwatch/config.toml]
    #[arg(long, global = true, value_name = "FILE", display_order = LAST, hide_short_help = true)]
    pub config: Option<PathBuf>,
    /// Output format
    ///
    /// nagios and prometheus are for stalled, markdown for history.
    #[arg(short, long, global = true, value_name = "FORMAT", default_value = "table", display_order = LAST)]
    pub output: Format,
    /// Short for -o json
    #[arg(long, global = true, display_order = LAST, hide_short_help = true)]
    pub json: bool,
    /// When to use colour; auto obeys NO_COLOR
    #[arg(long, global = true, value_name = "WHEN", default_value = "auto", display_order = LAST, hide_short_help = true)]
    pub color: ColorChoice,
}

/// An output format, as chosen by `-o`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, ValueEnum, strum::Display)]
#[strum(serialize_all = "lowercase")]
pub enum Format {
    Table,
    Json,
    Jsonl,
    Nagios,
    Prometheus,
    Markdown,
}

/// Adds `--db` to a command and all its subcommands. It cannot be a clap global option: there,
/// values after a subcommand replace those before it, and a database would silently go unread.
pub fn with_db(command: clap::Command) -> clap::Command {
    let db = Arg::new("db")
        .long("db")
        .value_name("DB")
        .action(ArgAction::Append)
        .value_hint(ValueHint::FilePath)
        .value_parser(clap::builder::NonEmptyStringValueParser::new())
        .help_heading(None)
        .display_order(LAST)
        .help("A path, a glob, a URL, or agents: [env: RUNWATCH_DB]")
        .long_help(
            "Path, glob, postgres:// or d1:// URL, or configured name; agents: or agents:HOME for the sessions of \
             Claude Code, Codex CLI and Gemini CLI; repeatable \
             [env: RUNWATCH_DB] [default: runwatch.db]",
        );
    command.arg(db).mut_subcommands(with_db)
}

/// The values of every `--db`, before or after any subcommand.
pub fn databases(matches: &ArgMatches) -> Vec<String> {
    let levels =
        std::iter::successors(Some(matches), |level| level.subcommand().map(|(_, inner)| inner));
    levels.filter_map(|level| level.try_get_many::<String>("db").ok()?).flatten().cloned().collect()
}

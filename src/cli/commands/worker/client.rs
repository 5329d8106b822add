use crate::cli::terminal;
use crate::model::*;

/// Print a client for `worker serve`: one typed file that needs only the standard library
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  runwatch worker client python > runwatch.py
  python3 -m pydoc runwatch")]
pub struct Args {
    /// The client's language
    language: Language,
}

/// A language for which `worker client` can print a client.
#[derive(Clone, Copy, clap::ValueEnum)]
enum Language {
    /// Python 3.9 or later
    Python,
}

pub fn run(args: &Args) -> Result<Exit> {
    terminal::print(match args.language {
        Language::Python => include_str!("client/runwatch.py"),
    })?;
    Ok(Exit::Done)
}

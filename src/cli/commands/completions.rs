//! Shell completions and man pages, both generated from the command line's definition.

mod man;
mod runs;

use std::path::PathBuf;

use clap::ValueHint;

use self::runs::Shell;
use crate::cli::context::Context;
use crate::cli::terminal;
use crate::model::*;
use crate::render::json::ManPages;

/// Print a shell's completion script, or write the man pages
///
/// Besides commands and flags, the scripts complete the ids of runs that are not finished, from
/// the database of a literal --db before the cursor, or else the usual one.
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  runwatch completions bash > ~/.runwatch.bash    # source it in ~/.bashrc
  mkdir -p ~/.zfunc ~/.config/fish/completions
  runwatch completions zsh > ~/.zfunc/_runwatch   # a folder in $fpath
  runwatch completions fish > ~/.config/fish/completions/runwatch.fish
  runwatch completions --man ~/.cargo/share/man/man1")]
pub struct Args {
    /// The shell to print a script for
    #[arg(required_unless_present = "man", ignore_case = true)]
    shell: Option<Shell>,
    /// Write a man page for each command into this folder
    #[arg(long, value_name = "FOLDER", conflicts_with = "shell", value_hint = ValueHint::DirPath)]
    man: Option<PathBuf>,
    // Set by the scripts to ask for run ids: the line up to the cursor, and bash's current word.
    #[arg(last = true, hide = true, value_hint = ValueHint::Other)]
    typed: Vec<String>,
}

pub fn run(context: &Context, args: Args) -> Result<Exit> {
    match (args.shell, args.typed.as_slice(), args.man) {
        (Some(shell), [], _) => drop(terminal::print(&script(context, shell))?),
        (Some(shell), [line, rest @ ..], _) => {
            let word = rest.first().map_or("", String::as_str);
            // A non-zero exit tells the script that the cursor is not on a run id.
            let Some(found) = runs::complete(context, shell, line, word) else {
                return Ok(Exit::NotFound);
            };
            terminal::print(&found.iter().map(|word| format!("{word}\n")).collect::<String>())?;
        }
        (None, _, Some(folder)) => {
            let pages = man::write((context.definition)(), &folder)?;
            let line =
                format!("wrote {} to {}", counted(pages.len(), "man page"), folder.display());
            context.done_line(&ManPages { pages }, &line)?;
        }
        (None, _, None) => return Err(Error::usage("name a shell, or give --man a folder")),
    }
    Ok(Exit::Done)
}

/// The completion script that clap generates, extended to ask runwatch for run ids first.
fn script(context: &Context, shell: Shell) -> String {
    let (generator, complete_runs) = match shell {
        Shell::Bash => (clap_complete::Shell::Bash, include_str!("completions/runs.bash")),
        Shell::Zsh => (clap_complete::Shell::Zsh, include_str!("completions/runs.zsh")),
        Shell::Fish => (clap_complete::Shell::Fish, include_str!("completions/runs.fish")),
    };
    let mut bytes = Vec::new();
    clap_complete::generate(generator, &mut (context.definition)(), "runwatch", &mut bytes);
    let generated = String::from_utf8_lossy(&bytes);
    if shell == Shell::Fish {
        return format!("{generated}\n{complete_runs}");
    }
    const ENTRY: &str = "_runwatch() {\n";
    let entry = format!("{complete_runs}\n{ENTRY}    _runwatch_runs \"$@\" && return 0\n");
    generated.replacen(ENTRY, &entry, 1)
}

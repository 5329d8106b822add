use clap::FromArgMatches;

use super::{stalled, status};
use crate::cli::context::Context;
use crate::cli::flags::global::GlobalArgs;
use crate::model::*;
use crate::ops::demo;
use crate::render::screen::{Screen, Tone};

/// Build a made-up fleet, and show what runwatch makes of it
///
/// It writes runwatch-demo.db in the current folder, or the file that --db names, with a healthy,
/// a stalled, a looping, a dead, a blocked and an UNKNOWN run, one that waits for its subrun, and
/// three coding agents at a usage limit. No heartbeats follow, so its policy waits three
/// hours before it calls one down. Run it again to start afresh. It ignores RUNWATCH_DB, and
/// replaces no file but one that it made.
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  runwatch demo
  runwatch demo --db /tmp/demo.db")]
pub struct Args {}

pub fn run(context: &Context, _args: Args) -> Result<Exit> {
    let source = match context.db_flags() {
        [] => Source::at(demo::DEFAULT_FILE),
        [path] => Source::at(path),
        _ => return Err(Error::usage("the demo makes one database").hint("give --db once")),
    };
    demo::build(&source, &context.clock)?;
    let next = demo::tour(&source);
    let answer = DemoAnswer { changed: true, source: source.name.clone(), next, run: () };
    if !context.is_json() {
        context.done_line(&answer, &format!("Made {} with ten runs.", source.name))?;
        show(context, &source.aim(CommandLine::new("stalled")), stalled::run)?;
        show(context, &source.about("status", demo::STALLED), status::run)?;
    }
    context.done(&answer, |screen| tour(screen, &answer.next))
}

/// Prints a command line, then parses and runs it, so that the demo shows real output.
fn show<A: FromArgMatches, T>(
    context: &Context,
    command: &CommandLine,
    run: fn(&Context, A) -> Result<T>,
) -> Result<()> {
    let color = if context.screen().style.color { "always" } else { "never" };
    context.answer(&(), |screen| {
        screen.raw_line("");
        screen.line(Tone::Command, &format!("$ {command}"));
    })?;
    let words = shlex::split(&format!("{command} --color {color}")).unwrap_or_default();
    let unparsed = |error: clap::Error| Error::usage(error.to_string());
    let matches = (context.definition)().try_get_matches_from(words).map_err(unparsed)?;
    let global = GlobalArgs::from_arg_matches(&matches).map_err(unparsed)?;
    let args = A::from_arg_matches(matches.subcommand().map_or(&matches, |(_, own)| own));
    run(&Context::new(global, &matches, context.definition), args.map_err(unparsed)?).map(drop)
}

fn tour(screen: &mut Screen, commands: &[CommandLine]) {
    screen.raw_line("");
    screen.line(Tone::Strong, "Try these; `runwatch demo` starts afresh");
    if let Some(folder) = folder_off_path() {
        let line = format!("  export PATH={}:\"$PATH\"", shell_word(&folder));
        screen.raw_line(&screen.paint(Tone::Command, &line));
    }
    commands.iter().for_each(|command| screen.command(command));
}

/// This program's folder, if typing `runwatch` would not find this program, as after `cargo run`.
fn folder_off_path() -> Option<String> {
    let program = std::env::current_exe().ok()?.canonicalize().ok()?;
    let path = std::env::var_os("PATH").unwrap_or_default();
    let found =
        std::env::split_paths(&path).find_map(|folder| folder.join("runwatch").canonicalize().ok());
    let folder = program.parent()?.to_string_lossy().into_owned();
    (found != Some(program)).then_some(folder)
}

use std::io::{self, IsTerminal};
use std::process::ExitCode;
use std::str::FromStr;

use serde_json::{Map, Value, json};
use strum::VariantNames;

use crate::cli::context::Context;
use crate::cli::terminal;
use crate::host::claude_code;
use crate::model::*;
use crate::ops::worker::hook::{self, HookOptions};
use crate::store::Intent;

/// To Claude Code, this exit code means "do not make this tool call".
const BLOCK_THE_CALL: u8 = 2;

/// Record a Claude Code session, from its hooks
///
/// Reads one event on standard input. One conversation is one run, named by its session id,
/// unless RUNWATCH_RUN names one. A tool's result is progress; a failed call, a rate limit and the
/// end of a turn are not; waiting for a person is BLOCKED. Only names and digests are stored.
///
/// Exits 2, which stops the tool call, only when the lease was lost. Its own faults never do.
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  runwatch worker hook --db ~/agents.db --print-settings
  runwatch worker exec --worker w1 --run fix-12 -- claude -p 'fix the build'")]
pub struct Args {
    /// Print the block to merge into .claude/settings.json, and record nothing
    #[arg(long)]
    print_settings: bool,
    /// The queue of the runs that it makes, so that they can have a policy of their own
    #[arg(long)]
    queue: Option<Queue>,
}

/// Prints nothing on standard output, which Claude Code would show to the model or obey.
pub fn run(context: &Context, args: &Args) -> ExitCode {
    let mut kind = None;
    let outcome = match args.print_settings {
        true => print_settings(context, args),
        false => record(context, args, &mut kind),
    };
    let Err(error) = outcome else { return Exit::Done.into() };
    context.aside(|screen| screen.error(&error));
    match (error.code, error.code.exit()) {
        (Code::Fenced, _) if kind == Some(HookKind::PreToolUse) => BLOCK_THE_CALL.into(),
        // To the agent, the exit code of a usage error would mean "block the call".
        (_, Exit::Usage) => Exit::Attention.into(),
        (_, exit) => exit.into(),
    }
}

fn record(context: &Context, args: &Args, kind: &mut Option<HookKind>) -> Result<()> {
    if io::stdin().is_terminal() {
        return Err(Error::usage("this command reads a hook event on standard input")
            .hint("--print-settings shows how to have Claude Code call it"));
    }
    let Some(event) = claude_code::read(io::stdin().lock())? else { return Ok(()) };
    *kind = Some(event.kind);
    let run = variable("RUNWATCH_RUN")?;
    let token = variable("RUNWATCH_TOKEN")?.filter(|_| run.is_some());
    let options = HookOptions { run, token, queue: args.queue.clone() };
    hook::record(&context.store(Intent::Write)?, &options, &event)
}

fn variable<T: FromStr<Err = String>>(name: &str) -> Result<Option<T>> {
    let parsed = terminal::variable(name).map(|text| text.parse()).transpose();
    parsed.map_err(|why| {
        Error::new(Code::Config, format!("{name}: {why}")).hint("correct or unset it")
    })
}

fn print_settings(context: &Context, args: &Args) -> Result<()> {
    // A hook runs in whatever directory the agent is in.
    let absolute = |path: &std::path::Path| std::path::absolute(path).unwrap_or(path.to_owned());
    let source = context.source()?;
    let source = Source {
        argument: match &source.location {
            Location::File(path) => absolute(path).display().to_string(),
            Location::Postgres(_) | Location::D1(_) => source.argument.clone(),
        },
        config: source.config.as_deref().map(absolute),
        ..source
    };
    let mut command = source.aim(CommandLine::new("worker hook"));
    if let Some(queue) = &args.queue {
        command = command.option("--queue", queue);
    }
    let entry = json!([{ "hooks": [{ "type": "command", "command": command }] }]);
    let hooks: Map<String, Value> =
        HookKind::VARIANTS.iter().map(|name| ((*name).to_owned(), entry.clone())).collect();
    terminal::print(&format!("{:#}\n", json!({ "hooks": hooks }))).map(drop)
}

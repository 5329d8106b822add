use std::io::{self, IsTerminal};
use std::process::ExitCode;
use std::str::FromStr;
use std::sync::Arc;

use crate::cli::context::Context;
use crate::cli::flags::choice::choice;
use crate::cli::terminal;
use crate::host::agent::{self, Received, Reply};
use crate::model::*;
use crate::ops::worker::hook::{self, HookOptions};
use crate::ops::worker::lease::{GEMINI_RUN_VARIABLE, GEMINI_TOKEN_VARIABLE};
use crate::store::Intent;

/// Record a session of Claude Code, Codex CLI or Gemini CLI, from its hooks
///
/// Reads one event on standard input. One conversation is one run, named by its session id,
/// unless RUNWATCH_RUN names one. A tool's result and the end of a turn are progress; a failed or
/// refused call is not; waiting for a person is BLOCKED; a usage limit is a wait until it resets.
/// An agent that loops is told so, once for each loop, unless the policy has nudge=false. Tokens are
/// counted from the transcript. No prompt, input or response is stored.
///
/// Once the run is paused, cancelled or revoked, it refuses the next call and stops the agent. A
/// person's prompt takes the session back, unless an operator paused or cancelled it, revoked it
/// in mid-call, or put its queue on hold. The hook's own faults, such as a missing database, are
/// shown to the person and stop nothing. It waits for the database for at most 2 seconds.
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  runwatch init --db ~/agents.db
  runwatch worker hook --db ~/agents.db --print-settings
  runwatch worker hook --db ~/agents.db --agent codex --print-settings
  runwatch worker exec --worker w1 --run fix-12 -- claude -p 'fix the build'")]
pub struct Args {
    /// Which agent calls it
    #[arg(long, default_value = "claude-code", ignore_case = true, value_parser = choice::<Agent>())]
    agent: Agent,
    /// Print the block to merge into ~/.claude/settings.json, ~/.codex/hooks.json or
    /// ~/.gemini/settings.json
    #[arg(long)]
    print_settings: bool,
    /// The queue of the runs that it makes, so that they can have a policy of their own
    #[arg(long)]
    queue: Option<Queue>,
}

/// On success it prints nothing but a nudge on standard output: the agent would show it to the model, or obey it.
pub fn run(context: &Context, args: &Args) -> ExitCode {
    let mut event = None;
    let outcome = if args.print_settings {
        print_settings(context, args)
    } else {
        record(context, args, &mut event)
    };
    if outcome.is_ok() && !args.print_settings {
        // Nothing is left to flush. An ordinary exit would have the allocator return the memory of the
        // hook's thread page by page, which the agent would wait for at every tool call.
        signal_hook::low_level::exit(Exit::Done as i32);
    }
    let Err(error) = outcome else { return Exit::Done.into() };
    context.print_stderr(|screen| screen.error(&error));
    let hint = prefixed("; ", error.hint.as_deref().map(escape));
    let (reason, exit) = (format!("{}{hint}", escape(&error.message)), error.code.exit());
    let Reply { output, exit } = if args.print_settings {
        Reply { output: None, ..agent::warn(Agent::ClaudeCode, &reason, exit) }
    } else if let Some(event) = event.filter(|_| error.code == Code::Fenced) {
        agent::stop(&event, &format!("runwatch: {reason}"))
    } else {
        agent::warn(args.agent, &format!("runwatch is not watching this session: {reason}"), exit)
    };
    if let Some(output) = output {
        let _ = terminal::print(&format!("{output}\n"));
    }
    exit.into()
}

/// Records the event on standard input. It is left in `parsed`, for the reply to a refusal.
fn record(context: &Context, args: &Args, parsed: &mut Option<Arc<HookEvent>>) -> Result<()> {
    if io::stdin().is_terminal() {
        return Err(Error::usage("this command reads a hook event on standard input")
            .hint("--print-settings shows how to have an agent call it"));
    }
    let received = agent::read(args.agent, io::stdin().lock(), (context.clock)())?;
    let Some(Received { event, context_event }) = received else { return Ok(()) };
    let (run, token) = inherited_lease(args.agent)?;
    let options =
        HookOptions { run, token, queue: args.queue.clone(), can_nudge: context_event.is_some() };
    let event = parsed.insert(Arc::new(event));
    let nudge = hook::handle(context.source()?, context.clock.clone(), options, Arc::clone(event))?;
    if let Some((name, sentence)) = context_event.zip(nudge) {
        terminal::print(&format!("{}\n", agent::nudge(name, &sentence)))?;
    }
    Ok(())
}

/// The run that the environment names, and a wrapper's token for it.
fn inherited_lease(agent: Agent) -> Result<(Option<RunId>, Option<Token>)> {
    let run: Option<RunId> = parse_env_var("RUNWATCH_RUN")?;
    let token = parse_env_var("RUNWATCH_TOKEN")?.filter(|_| run.is_some());
    if agent == Agent::Gemini && token.is_none() {
        let copy: Option<RunId> = parse_env_var(GEMINI_RUN_VARIABLE)?;
        if copy.is_some() && (run.is_none() || run == copy) {
            return Ok((copy, parse_env_var(GEMINI_TOKEN_VARIABLE)?));
        }
    }
    Ok((run, token))
}

fn parse_env_var<T: FromStr<Err = String>>(name: &str) -> Result<Option<T>> {
    let parsed = terminal::env_var(name).map(|text| text.parse()).transpose();
    parsed.map_err(|why| {
        Error::new(Code::Config, format!("{name}: {why}")).hint("correct or unset it")
    })
}

fn print_settings(context: &Context, args: &Args) -> Result<()> {
    // A hook runs in whatever directory the agent is in.
    let absolute = |path: &std::path::Path| std::path::absolute(path).unwrap_or(path.to_owned());
    let mut source = context.source()?;
    hook::require_reachable_by_argument(&source, &context.clock)?;
    if let Location::File(path) = &source.location {
        source.argument = absolute(path).display().to_string();
    }
    source.config = source.config.as_deref().map(absolute);
    let command = source
        .aim(CommandLine::new("worker hook"))
        .option_if("--queue", args.queue.as_ref())
        .option_if("--agent", Some(args.agent).filter(|agent| *agent != Agent::ClaudeCode));
    if let Err(error) = context.store(Intent::Read).and_then(|store| store.require_writable()) {
        let init = source.aim(CommandLine::new("init"));
        context.warn(&format!("nothing will be recorded yet: {error}; run `{init}`"));
    }
    if args.agent == Agent::Codex {
        context.warn("Codex passes over hooks that it has not been told to trust, and says nothing: review them with /hooks");
    }
    let settings = agent::settings(args.agent, &with_full_path(&command));
    terminal::print(&format!("{settings:#}\n")).map(drop)
}

/// Names this program by its full path, since the agent's PATH may not include it.
fn with_full_path(command: &CommandLine) -> CommandLine {
    let (line, program) = (command.to_string(), std::env::current_exe().ok());
    let program = program.as_ref().and_then(|path| path.to_str()).map(shell_word);
    let full = program.map(|program| line.replacen("runwatch", &program, 1));
    CommandLine::foreign(full.unwrap_or(line))
}

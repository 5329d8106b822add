use crate::cli::context::Context;
use crate::host::process;
use crate::model::*;
use crate::ops::watchdog::ack;
use crate::render;

/// Silence one of the watchdog's incidents for a while, or list them
///
/// Until then it sends no escalation and its run is not parked; if it is still open afterwards it
/// pages again. A dead owner's lease is still revoked, up to max_recoveries times, and `stalled`
/// goes on reporting it. A verdict stands for all the runs that have it; a finding, only for itself.
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  runwatch ack
  runwatch ack deploy-81 --for 2h --reason 'vendor outage, ticket 4411'
  runwatch ack stalled --for 30m --reason 'rate limit ends at 04:00'")]
pub struct Args {
    /// A run, a verdict, a finding's code, an unreadable source, or an incident's number [default: list them]
    #[arg(requires_all = ["length", "reason"])]
    incident: Option<String>,
    /// For how long, such as 2h
    #[arg(long = "for", value_name = "DURATION", value_parser = Span::parse_positive, requires = "incident")]
    length: Option<Span>,
    /// Why
    #[arg(long, value_name = "TEXT", requires = "incident", value_parser = Note::parse_redacted)]
    reason: Option<Note>,
    /// Who silences it [default: your login name]
    #[arg(long, value_name = "NAME")]
    actor: Option<Actor>,
}

pub fn run(context: &Context, args: Args) -> Result<Exit> {
    let sources = context.sources()?;
    let (Some(target), Some(length), Some(reason)) = (args.incident, args.length, args.reason)
    else {
        let answer = ack::list(&sources);
        context.answer(&answer, |screen| render::watchdog::incidents(screen, &answer))?;
        return Ok(answer.read_status.exit(false));
    };
    let actor = args.actor.unwrap_or_else(process::login_name);
    let acknowledge =
        |target: &str| ack::ack(&sources, target, length, actor.clone(), reason.clone());
    let answer = acknowledge(&target).or_else(|error| match error.code {
        Code::NoSuchRun => acknowledge(context.expand_id(&RunId::new(&target))?.as_str()),
        _ => Err(error),
    })?;
    context.done(&answer, |screen| {
        render::watchdog::incident(screen, &answer.incident, (context.clock)());
        if answer.count > 1 {
            screen.line(render::screen::Tone::Plain, &format!("and {} more", answer.count - 1));
        }
    })
}

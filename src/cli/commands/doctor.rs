use crate::cli::context::Context;
use crate::cli::spinner::spinner;
use crate::model::*;
use crate::ops::doctor;
use crate::render;
use crate::render::json::Read;

/// Check a database, and say from its data whether the fleet can be trusted
///
/// Checks the file or server, the schema, every row against its log, tokens, clocks, locks and
/// the watchdog, and gives a fix for each problem. It reads everything and changes nothing.
///
/// Exits 0 if it found no problem (notes are not problems), 1 if it found one, and 3 if anything
/// could not be read.
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  runwatch doctor --db runs.db
  runwatch doctor --db 'repos/*/runs.db' -o json")]
pub struct Args {
    /// How long to wait for each database
    #[arg(long, value_name = "DURATION", default_value = "10m", value_parser = Span::parse_positive)]
    timeout: Span,
}

pub fn run(context: &Context, args: Args) -> Result<Exit> {
    let sources = context.sources_within(Some(args.timeout))?;
    let spinner = spinner("examining");
    let answer = doctor::doctor(&sources);
    spinner.finish_and_clear();
    context.answer(&Read::new(&answer, &answer.read_status), |screen| {
        render::doctor::doctor(screen, &answer)
    })?;
    Ok(answer.read_status.exit(answer.needs_attention()))
}

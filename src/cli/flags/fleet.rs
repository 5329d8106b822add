//! The flags of the commands that read whole databases.

use super::choice::choice;
use super::global::Format;
use crate::cli::context::Context;
use crate::model::*;
use crate::ops::board::{self, Listing};
use crate::ops::read::sources::Sources;
use crate::ops::read::view::ReadOptions;
use crate::render::board::BoardOptions;

/// How many rows of each list a table shows without `--all`.
const DEFAULT_ROWS: usize = 20;

/// The flags that select runs by verdict, state, worker or queue.
#[derive(clap::Args, Clone, Default)]
#[command(next_help_heading = "Choosing runs", about = None, long_about = None)]
pub struct FilterArgs {
    /// Only runs with this verdict; repeatable
    #[arg(long, value_delimiter = ',', ignore_case = true, value_parser = choice::<Verdict>())]
    verdict: Vec<Verdict>,
    /// Only runs in this state; repeatable
    #[arg(long, value_delimiter = ',', ignore_case = true, value_parser = choice::<State>())]
    state: Vec<State>,
    /// Only runs held by this worker; * and ? are wildcards, [*] is a star; repeatable
    #[arg(long, value_name = "PATTERN")]
    worker: Vec<String>,
    /// Only runs in this queue; * and ? are wildcards, [*] is a star; repeatable
    #[arg(long, value_name = "PATTERN")]
    queue: Vec<String>,
}

impl FilterArgs {
    pub fn filter(&self) -> RunFilter {
        RunFilter {
            queues: Patterns::new(&self.queue),
            workers: Patterns::new(&self.worker),
            states: self.state.clone(),
            verdicts: self.verdict.clone(),
        }
    }
}

/// The flags that describe the fleet (its slots and number of databases), and the read timeout.
#[derive(clap::Args, Clone, Default)]
#[command(next_help_heading = "The fleet", about = None, long_about = None)]
pub struct SourceArgs {
    /// How many runs the fleet can work on at once
    #[arg(long, value_name = "N")]
    slots: Option<usize>,
    /// Finding fewer databases than this is an incomplete read
    #[arg(long, value_name = "N")]
    min_sources: Option<usize>,
    /// How long to wait for each database [default: 20s]
    #[arg(long, value_name = "DURATION", value_parser = Span::parse_positive)]
    timeout: Option<Span>,
}

impl SourceArgs {
    pub fn sources(&self, context: &Context) -> Result<Sources> {
        let mut sources = context.sources_within(self.timeout)?;
        let configured = context.config()?.min_sources;
        let minimum = self.min_sources.or(for_configured_sources(context, configured)?);
        sources.list.expect_at_least(minimum.unwrap_or(0));
        Ok(sources)
    }

    pub fn slots(&self, context: &Context) -> Result<Option<usize>> {
        Ok(self.slots.or(for_configured_sources(context, context.config()?.slots)?))
    }
}

/// A configured number describes the configured sources, so it is dropped if `--db` names others.
fn for_configured_sources(context: &Context, number: Option<usize>) -> Result<Option<usize>> {
    let applies = context.wanted()?.is_empty() || context.config()?.sources.is_empty();
    Ok(number.filter(|_| applies))
}

/// The `--all` flag, which lifts the limit on the rows of a table.
#[derive(clap::Args, Clone, Default)]
#[command(about = None, long_about = None)]
pub struct LengthArgs {
    /// Show every row of a long list (JSON always does)
    #[arg(long)]
    all: bool,
}

impl LengthArgs {
    pub fn row_limit(&self) -> usize {
        if self.all { usize::MAX } else { DEFAULT_ROWS }
    }
}

/// The flags with which `status`, `stalled` and `lease show` list the runs of a fleet.
#[derive(clap::Args, Clone, Default)]
#[command(about = None, long_about = None)]
pub struct FleetArgs {
    #[command(flatten)]
    pub length: LengthArgs,
    #[command(flatten)]
    pub filter: FilterArgs,
    #[command(flatten)]
    sources: SourceArgs,
    /// Stop missing a database that was removed from its glob on purpose; repeatable
    #[arg(long, value_name = "SOURCE", help_heading = "The fleet", hide_short_help = true)]
    forget: Vec<SourceName>,
}

impl FleetArgs {
    /// The databases to read, with a problem for each that a glob has lost.
    pub fn sources(&self, context: &Context) -> Result<Sources> {
        Ok(self.sources.sources(context)?.with_lost(&self.forget))
    }

    /// Reads the fleet. The options that it returns suggest `status` for the worst run.
    pub fn read(
        &self,
        context: &Context,
        options: &ReadOptions,
        listing: Listing,
    ) -> Result<(FleetAnswer, BoardOptions)> {
        let (sources, filter) = (self.sources(context)?, self.filter.filter());
        let answer = board::board(
            &sources,
            options,
            self.sources.slots(context)?,
            listing,
            &filter,
            context.format == Format::Table,
        )?;
        let unhealthy = answer.runs.iter().filter(|run| run.verdict.needs_attention());
        let worst = unhealthy.min_by_key(|run| run.explained_by.is_some());
        let next = worst.and_then(|run| {
            let source = sources.list.found.iter().find(|source| source.name == run.source)?;
            let at = answer.read_status.as_of.filter(|_| options.at.is_some());
            let mut status = source.about("status", run.run_id.as_str()).option_if("--at", at);
            for setting in &options.overrides {
                let flag = format!("--{}", setting.key().replace('_', "-"));
                status = status.option(&flag, setting.value());
            }
            Some(status)
        });
        let most = self.length.row_limit();
        Ok((answer, BoardOptions { most, is_filtered: !filter.is_empty(), next }))
    }
}

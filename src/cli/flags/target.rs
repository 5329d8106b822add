//! Applies an operator's action to one run, to a run and its subruns, or to a selection of runs.

use std::num::NonZeroUsize;

use super::fleet::FilterArgs;
use super::operator::OperatorArgs;
use crate::cli::context::Context;
use crate::cli::terminal;
use crate::model::*;
use crate::ops::bulk::{self, Batch};
use crate::render::screen::Screen;
use crate::render::{self, jsonl};

/// The arguments that say which runs an operator's action applies to: one run, or a selection.
#[derive(clap::Args)]
#[command(about = None, long_about = None)]
pub struct TargetArgs {
    /// The run to act on; or choose many with --verdict, --state, --worker and --queue
    #[arg(conflicts_with_all = ["FilterArgs", "limit"])]
    run: Option<RunId>,
    /// Act though the run looks healthy, or its row cannot be understood
    #[arg(long)]
    force: bool,
    #[command(flatten)]
    filter: FilterArgs,
    /// At most this many of the chosen runs, worst first
    #[arg(long, value_name = "N", help_heading = "Choosing runs")]
    limit: Option<NonZeroUsize>,
    #[command(flatten)]
    operator: OperatorArgs,
    /// Set by [`RequeueArgs`], since only the commands that requeue take `--owner-stopped`.
    #[arg(skip)]
    owner_stopped: bool,
    /// Set by `retry`, the only action that takes `--since`.
    #[arg(skip)]
    pub since: Option<TypedTime>,
}

/// [`TargetArgs`] plus `--owner-stopped`, for the commands that requeue a run.
#[derive(clap::Args)]
#[command(about = None, long_about = None)]
pub struct RequeueArgs {
    /// Vouch that the old worker can no longer act; an engine that would not fence it out needs
    /// this
    #[arg(long)]
    owner_stopped: bool,
    #[command(flatten)]
    target: TargetArgs,
}

impl RequeueArgs {
    pub fn execute(self, context: &Context, act: OperatorAct) -> Result<Exit> {
        TargetArgs { owner_stopped: self.owner_stopped, ..self.target }.execute(context, act)
    }
}

/// [`TargetArgs`] plus `--tree`, for `pause` and `cancel`.
#[derive(clap::Args)]
#[command(about = None, long_about = None)]
pub struct TreeArgs {
    /// Also act on the run's live descendants, even those that move or are added meanwhile
    #[arg(long, requires = "run")]
    tree: bool,
    #[command(flatten)]
    target: TargetArgs,
}

impl TreeArgs {
    pub fn execute(self, context: &Context, act: OperatorAct) -> Result<Exit> {
        let Self { tree, target } = self;
        let Some(root) = target.run.as_ref().filter(|_| tree) else {
            return target.execute(context, act);
        };
        target.execute_bulk(context, &act, Some(&target.operator.expand_id(context, root)?))
    }
}

impl TargetArgs {
    pub fn execute(&self, context: &Context, act: OperatorAct) -> Result<Exit> {
        let Some(id) = &self.run else { return self.execute_bulk(context, &act, None) };
        let Self { force, owner_stopped, .. } = *self;
        let operator = Operator { force, owner_stopped, ..self.operator.operator()? };
        self.operator.execute(context, &self.operator.expand_id(context, id)?, operator, act)
    }

    /// Previews, confirms and writes `act` for the tree under `root`, or else for the selection.
    fn execute_bulk(
        &self,
        context: &Context,
        act: &OperatorAct,
        root: Option<&RunId>,
    ) -> Result<Exit> {
        let mut filter = self.filter.filter();
        if filter.is_empty() && root.is_none() && self.since.is_none() {
            return Err(Error::usage("no run was named or chosen")
                .hint("name a run, or choose many with --verdict, --state, --worker or --queue"));
        }
        // By default retry only FAILED runs: a person cancelled the others on purpose.
        if matches!(act, OperatorAct::Retry { .. }) && filter.states.is_empty() {
            filter.states.push(State::Failed);
        }
        let Self { force, owner_stopped, .. } = *self;
        let verdicts = filter.verdicts.clone();
        let operator =
            Operator { force, owner_stopped, verdicts, ..self.operator.operator_for_many()? };
        let sources = context.sources()?.with_lost(&[]);
        let (read_status, mut runs) = match root {
            Some(root) => bulk::select_tree(&sources, root, act)?,
            None => bulk::select(&sources, &filter, act, self.since.as_ref())?,
        };
        let matched = runs.len();
        runs.truncate(self.limit.map_or(matched, NonZeroUsize::get));
        let over_limit = matched - runs.len();

        let batch = Batch::new(&sources, operator, self.operator.intent());
        let mut batch = if root.is_some() { batch.for_tree() } else { batch };
        let previews = runs.iter().map(|run| batch.preview(run.into(), act)).collect();
        let previews = BulkAnswer::new(read_status, previews, over_limit, true);
        let propose = |screen: &mut Screen| {
            render::bulk::proposal(screen, &runs, &previews, self.operator.dry_run)
        };
        if self.operator.dry_run {
            return answer(context, &previews, propose);
        }
        let changes = previews.count(BulkOutcome::WouldChange);
        if changes > 0 && self.operator.needs_confirmation() {
            context.print_stderr(propose);
            terminal::confirm("Go ahead?")?;
        }
        let mut results = batch.write_previewed(&runs, previews.results, act);
        if let Some(root) = root {
            batch.write_new_subruns(root, act, &mut results)?;
        }
        let done = BulkAnswer::new(previews.read_status, results, over_limit, false);
        answer(context, &done, |screen| render::bulk::results(screen, &done))
    }
}

/// Prints the results of a write to many runs, and returns its exit code.
pub fn answer(
    context: &Context,
    answer: &BulkAnswer,
    draw: impl FnOnce(&mut Screen),
) -> Result<Exit> {
    terminal::print(&context.format_list(answer, &answer.read_status, jsonl::bulk, draw))?;
    Ok(answer.exit())
}

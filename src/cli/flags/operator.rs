//! What every operator's write shares: a reason, a fence, and a confirmation.

use crate::cli::context::Context;
use crate::cli::terminal;
use crate::host::process;
use crate::model::*;
use crate::ops::write;
use crate::render;
use crate::store::{Intent, Store};

/// The flags of every operator's write: who acts and why, the fence, and whether to confirm.
#[derive(clap::Args, Clone)]
#[command(next_help_heading = "Recording and fencing", about = None, long_about = None)]
pub struct OperatorArgs {
    /// Why; required, and kept in the audit log
    #[arg(long, value_name = "TEXT", value_parser = Note::parse_redacted)]
    pub reason: Option<Note>,
    /// Who acts [default: your login name]
    #[arg(long, value_name = "NAME")]
    actor: Option<Actor>,
    /// Act only if the run still has this fence, as `status` printed it
    #[arg(long, value_name = "FENCE", allow_hyphen_values = true)]
    pub expect: Option<Fence>,
    /// Do not ask; without --expect, act on the run as it then stands
    #[arg(short, long)]
    pub yes: bool,
    /// Show what would happen, and change nothing
    #[arg(long)]
    pub dry_run: bool,
}

impl OperatorArgs {
    /// Builds the [`Operator`] for a write to one run. Call it before any database is opened.
    pub fn operator(&self) -> Result<Operator> {
        let reason = self.reason.clone().ok_or_else(|| {
            Error::usage("--reason is required")
                .hint("say why, for whoever reads the history: --reason 'host3 died'")
        })?;
        if !self.yes && !self.dry_run && self.expect.is_none() && !terminal::is_interactive() {
            return Err(Error::usage("there is no terminal to confirm on")
                .hint("pass --expect with the fence that `runwatch status RUN` prints, or --yes"));
        }
        let actor = self.actor.clone().unwrap_or_else(process::login_name);
        Ok(Operator { actor, reason, expect: self.expect, ..Operator::default() })
    }

    /// Builds the [`Operator`] for a write to many runs, each of which is fenced on its own
    /// preview.
    pub fn operator_for_many(&self) -> Result<Operator> {
        if self.expect.is_some() {
            return Err(Error::usage("--expect is the fence of one run")
                .hint("leave it out to act on many runs, or act on that run alone"));
        }
        self.operator().map_err(|error| match self.reason {
            Some(_) => error.hint("see what would happen with --dry-run, then pass --yes"),
            None => error,
        })
    }

    pub fn needs_confirmation(&self) -> bool {
        !self.yes && !self.dry_run && terminal::is_interactive()
    }

    /// Expands a prefix of a run id, but only if a preview will show the whole id before any write.
    pub fn expand_id(&self, context: &Context, typed: &RunId) -> Result<RunId> {
        let is_previewed = self.needs_confirmation() || self.dry_run;
        if is_previewed { context.expand_id(typed) } else { Ok(typed.clone()) }
    }

    pub fn intent(&self) -> Intent {
        if self.dry_run { Intent::Read } else { Intent::Write }
    }

    /// Applies `act` to one run, and prints the answer.
    pub fn execute(
        &self,
        context: &Context,
        id: &RunId,
        operator: Operator,
        act: OperatorAct,
    ) -> Result<Exit> {
        let answer =
            self.write(context, &context.store_of(id, self.intent())?, id, operator, act)?;
        context.done(&answer, |screen| render::run::written(screen, &answer))
    }

    /// Previews, confirms and writes `act`. No lock is held while the person is asked, so the write
    /// is fenced on the preview that they saw.
    pub fn write(
        &self,
        context: &Context,
        store: &Store,
        id: &RunId,
        mut operator: Operator,
        act: OperatorAct,
    ) -> Result<WriteAnswer> {
        if self.dry_run || self.needs_confirmation() {
            match write::preview(store, id, &Command::Operator(operator.clone(), act.clone())) {
                Ok(preview) if self.dry_run => return Ok(preview.answer),
                Ok(preview) => {
                    context.print_stderr(|screen| {
                        render::run::proposal(screen, &preview.before, &preview.answer)
                    });
                    terminal::confirm("Go ahead?")?;
                    operator.expect = preview.before.fence;
                }
                // The write will be refused in the same way, and that refusal is audited.
                Err(error) if error.code == Code::Fenced && !self.dry_run => {}
                Err(error) => return Err(error),
            }
        }
        write::change(store, id, &Command::Operator(operator, act))
    }
}

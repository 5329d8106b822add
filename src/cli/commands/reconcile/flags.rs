//! The flags of `reconcile`.

use crate::cli::flags::choice::choice;
use crate::cli::flags::fleet::LengthArgs;
use crate::cli::flags::input;
use crate::cli::flags::operator::OperatorArgs;
use crate::model::*;

/// Settle side effects whose outcome is unknown
///
/// With no outcome or probe it lists them, with what helps to find each in the outside system.
/// Once you know, record it. A run whose last open effect is settled is requeued, or goes where
/// --then says. Nothing is ever retried on a guess. From an effect's second try on, `not-applied`
/// needs --expect, so that what you found of one try cannot settle the next.
///
/// On DBOS, `applied` with --step and --result stores the result of the step that was cut off or
/// failed, and requeues the workflow, which skips that step. `reconcile RUN` proposes the name.
///
/// On a terminal, `reconcile RUN` asks about the run's effects one at a time. With --probe and no
/// run, every open effect in every database is probed.
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  runwatch reconcile
  runwatch reconcile pay-7 --effect charge --outcome applied \\
    --evidence 'charge 81' --reason 'the provider shows it'
  runwatch reconcile pay-7 --outcome not-applied --owner-stopped \\
    --reason 'no such charge'
  runwatch reconcile order-7 --outcome applied --step charge \\
    --result '\"ch_81\"' --reason 'the provider shows it'
  runwatch reconcile pay-7 --probe ./find-charge.sh --reason 'provider lookup'
  runwatch reconcile --probe ./find-charge.sh --owner-stopped \\
    --reason 'host3 is switched off'")]
pub struct Args {
    /// The run whose effects to list or settle [default: all]
    pub run: Option<RunId>,
    /// Only list a run's effects, even on a terminal
    #[arg(long, conflicts_with = "finding")]
    pub list: bool,
    /// What you found
    #[arg(long, group = "finding", requires = "run", value_parser = choice::<Conclusion>())]
    pub outcome: Option<Conclusion>,
    /// A shell command that finds out: it gets the effect as JSON on standard input, and must
    /// exit 0 and print `applied` or `not-applied`; anything else is inconclusive. It must
    /// not print `not-applied` when its own search failed, or while a request may be on its way
    #[arg(long, value_name = "CMD", group = "finding")]
    pub probe: Option<String>,
    /// How long a probe may take
    #[arg(long, value_name = "DURATION", default_value = "30s", value_parser = Span::parse_positive)]
    pub probe_timeout: Span,
    /// Which effect, where the run has several
    #[arg(long, value_name = "KEY", requires = "finding")]
    pub effect: Option<EffectKey>,
    /// The effect with no key: whatever an interrupted run did without recording it
    #[arg(long, conflicts_with = "effect", requires = "finding")]
    pub unnamed: bool,
    /// What proves it, such as the provider's id for the charge
    #[arg(long, value_name = "TEXT", requires = "outcome", value_parser = Note::parse_redacted)]
    pub evidence: Option<Note>,
    /// The step that happened, on an engine that can then skip it
    #[arg(long, value_name = "NAME", requires_all = ["outcome", "result"], conflicts_with = "effect")]
    pub step: Option<Tool>,
    /// What that step would have returned: JSON, @FILE or -
    #[arg(long, value_name = "JSON", requires = "step", allow_hyphen_values = true)]
    pub result: Option<String>,
    /// The engine's number for that step; needed only if runwatch asks for it
    #[arg(long, value_name = "N", requires = "step")]
    pub step_number: Option<u32>,
    /// Where the run goes once nothing is open; without --step, `applied` needs it for the unnamed
    /// effect
    #[arg(long, value_name = "WHERE", value_parser = choice::<Then>())]
    pub then: Option<Then>,
    /// Vouch that the old worker can no longer act. `not-applied` needs this unless its process
    /// has ended or, for what a person found, its heartbeats have stopped
    #[arg(long)]
    pub owner_stopped: bool,
    /// Correct an outcome that was recorded, or settle a conflict; the old record stays
    #[arg(long, requires_all = ["finding", "run"])]
    pub amend: bool,
    #[command(flatten)]
    pub length: LengthArgs,
    #[command(flatten)]
    pub operator: OperatorArgs,
}

impl Args {
    /// Whether any flag was given that makes sense only when recording an outcome.
    pub fn has_write_flags(&self) -> bool {
        let operator = &self.operator;
        self.then.is_some() || self.owner_stopped || operator.yes || operator.expect.is_some()
    }

    /// The step that `--step` and `--result` name, if they were given.
    pub fn applied_step(&self) -> Result<Option<AppliedStep>> {
        let Some(name) = self.step.clone() else { return Ok(None) };
        if self.outcome != Some(Conclusion::Applied) {
            return Err(Error::usage("--step records a step that happened")
                .hint("use it with --outcome applied, or leave out --step and --result"));
        }
        if !matches!(self.then, None | Some(Then::Requeue | Then::Pause)) {
            return Err(Error::usage("--step is for a run that goes on").hint(
                "leave out --then, or give --then pause to record another step after this one",
            ));
        }
        if name.as_str() == "NAME" {
            return Err(Error::usage("NAME stands for the name of the step that happened")
                .hint("replace it with that name, as the workflow's code has it"));
        }
        let (number, evidence, amend) =
            (self.step_number.map(i64::from), self.evidence.clone(), self.amend);
        let pauses = self.then == Some(Then::Pause);
        let result = input::json("--result", self.result.as_deref())?;
        Ok(result.map(|result| AppliedStep { name, number, result, evidence, amend, pauses }))
    }

    pub fn choice(&self) -> EffectChoice {
        match (&self.effect, self.unnamed) {
            (None, false) => EffectChoice::Only,
            (key, _) => key.clone().into(),
        }
    }

    /// The outcome to record, combined with `--then`, `--owner-stopped` and `--amend`.
    pub fn reconciliation(
        &self,
        effect: EffectChoice,
        conclusion: Conclusion,
        evidence: Option<Note>,
    ) -> Reconciliation {
        let Self { then, owner_stopped, amend, .. } = *self;
        let found_by = FoundBy::Person;
        Reconciliation { effect, conclusion, evidence, then, owner_stopped, amend, found_by }
    }
}

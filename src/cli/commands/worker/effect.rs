use super::lease::LeaseArgs;
use super::wrapped::{self, CommandArgs};
use crate::cli::context::Context;
use crate::cli::flags::choice::choice;
use crate::cli::flags::input;
use crate::model::*;

use crate::ops::worker::Connection;
use crate::ops::worker::effect::{self, EffectCall};

/// Record a side effect, so that it is never repeated
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  runwatch worker effect run pay-7 --token 1 --key charge -- ./charge.sh
  runwatch worker effect begin pay-7 --token 1 --key charge -o json
  runwatch worker effect end pay-7 --token 1 --key charge --outcome applied")]
pub struct Args {
    #[command(subcommand)]
    subcommand: EffectCommand,
}

/// A subcommand of `runwatch worker effect`.
#[derive(clap::Subcommand)]
enum EffectCommand {
    /// Record the intent, run a command, and record the outcome
    ///
    /// A key that is already applied skips the command, and one that is open is refused (exit 6).
    /// If the command exits 0 the effect is applied. Otherwise it stays open (exit 1), since a
    /// call that failed may still have been delivered. The command finds the key in
    /// RUNWATCH_EFFECT_KEY. It is unique only within the run, so put the run's id before it
    /// to make a provider's idempotency key.
    #[command(after_help = "\
Examples:
  runwatch worker effect run pay-7 --token 1 --key charge -- ./charge.sh
  runwatch worker effect run --key notify --not-applied-exit 6,7 -- \\
    curl -fsS -d @mail.json https://mail.example.com/send")]
    Run {
        #[command(flatten)]
        effect: EffectArgs,
        /// Exit codes that prove that nothing happened, such as 6,7
        #[arg(long, value_name = "CODES", value_delimiter = ',', value_parser = clap::value_parser!(u8).range(1..))]
        not_applied_exit: Vec<u8>,
        #[command(flatten)]
        command: CommandArgs,
    },
    /// Record the intent, before acting
    ///
    /// Act only if this exits 0 and its JSON says "skip": false. An effect that is already
    /// applied answers "skip": true, with its "result". One that is open or in conflict is refused.
    #[command(after_help = "\
Examples:
  runwatch worker effect begin pay-7 --token 1 --key charge \\
    --detail '{\"order\": 7, \"cents\": 1200}' -o json | jq .skip")]
    Begin(EffectArgs),
    /// Record the outcome, after acting
    ///
    /// If you cannot be sure, record nothing: release the run, and it is reconciled.
    #[command(
        after_help = "Examples:\n  runwatch worker effect end pay-7 --token 1 --key charge --outcome applied"
    )]
    End {
        #[command(flatten)]
        effect: EffectArgs,
        /// What happened
        #[arg(long, value_parser = choice::<Outcome>())]
        outcome: Outcome,
        /// The "try" that `effect begin` answered; `not-applied` needs it from the second try on
        #[arg(long = "try", value_name = "NUMBER")]
        of_try: Option<u32>,
        /// What the call gave, for the `effect begin` that later says skip: JSON, @FILE or -
        #[arg(long, value_name = "JSON")]
        result: Option<String>,
    },
}

/// The arguments that identify one side effect under a lease.
#[derive(clap::Args)]
struct EffectArgs {
    #[command(flatten)]
    lease: LeaseArgs,
    /// Names the effect; the same on every attempt
    #[arg(long)]
    key: EffectKey,
    /// What helps to find it in the outside system: JSON, @FILE or -
    #[arg(long, value_name = "JSON")]
    detail: Option<String>,
}

impl EffectArgs {
    fn detail(&self) -> Result<Option<Detail>> {
        input::json("--detail", self.detail.as_deref())
    }
}

pub fn run(context: &Context, args: Args) -> Result<Exit> {
    match args.subcommand {
        EffectCommand::Run { effect, not_applied_exit, command } => {
            let detail = effect.detail()?;
            let lease = effect.lease.id();
            let source = context.source_of(&lease.run)?;
            let program = command.program(context, &source)?;
            let call = EffectCall { lease, key: effect.key, detail, not_applied_exit, program };
            let outcome = effect::run(&mut Connection::new(source, &context.clock), call)?;
            wrapped::report(context, &outcome)
        }
        EffectCommand::Begin(effect) => {
            let (detail, key) = (effect.detail()?, effect.key);
            effect.lease.write(context, WorkerAct::BeginEffect { key, detail, child: None })
        }
        EffectCommand::End { effect, outcome, of_try, result } => {
            let result = input::json("--result", result.as_deref())?;
            let (detail, key) = (effect.detail()?, effect.key);
            let end = EffectEnd { result, key, of_try: of_try.map(Try), outcome, detail };
            effect.lease.write(context, WorkerAct::EndEffect(end))
        }
    }
}

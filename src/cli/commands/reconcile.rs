mod flags;
mod interactive;
mod list;
mod probe;

pub use self::flags::Args;
use crate::cli::context::Context;
use crate::model::*;

pub fn run(context: &Context, mut args: Args) -> Result<Exit> {
    args.run = args.run.as_ref().map(|id| args.operator.expand_id(context, id)).transpose()?;
    match (&args.run, args.outcome, &args.probe) {
        (Some(id), Some(conclusion), _) => {
            let found = args.reconciliation(args.choice(), conclusion, args.evidence.clone());
            let act =
                args.applied_step()?.map_or(OperatorAct::Reconcile(found), OperatorAct::RecordStep);
            let operator =
                Operator { owner_stopped: args.owner_stopped, ..args.operator.operator()? };
            args.operator.execute(context, id, operator, act)
        }
        (_, _, Some(command)) => probe::run(context, &args, command),
        (Some(id), None, None) if interactive::is_wanted(context, &args) => {
            interactive::run(context, &args, id)
        }
        // A list that exits 0 would let a script believe that it had recorded something.
        (_, _, None) if args.has_write_flags() => Err(Error::usage("there is nothing to record")
            .hint("add --outcome or --probe; to list effects, leave out the flags of a write")),
        (_, _, None) => list::run(context, &args),
    }
}

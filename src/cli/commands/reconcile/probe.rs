//! `reconcile --probe`. The probe runs with no lock held, so its finding is recorded only if the
//! run has not changed since before the probe.

use super::flags::Args;
use crate::cli::context::Context;
use crate::cli::flags::target;
use crate::cli::terminal;
use crate::model::*;
use crate::ops::bulk::Batch;
use crate::ops::inspect;
use crate::ops::probe::{self, BulkProbe};
use crate::ops::write;
use crate::render;
use crate::render::screen::Tone;

pub fn run(context: &Context, args: &Args, command: &str) -> Result<Exit> {
    let mut operator = match &args.run {
        Some(_) => args.operator.operator()?,
        None => args.operator.operator_for_many()?,
    };
    if let Some(id) = &args.run {
        write::require_recoverable(&context.store_of(id, args.operator.intent())?)?;
    }
    let sources = context.sources()?;
    let mut open = inspect::effects(&sources, args.run.as_ref())?;
    let choice = args.choice();
    open.effects.retain(|it| choice == EffectChoice::Only || choice == it.key.clone().into());
    if args.run.is_some() && open.effects.is_empty() {
        return Err(Error::refused("the run has no such open effect")
            .hint("`runwatch reconcile RUN` lists them"));
    }
    if let (Some(id), [effect]) = (&args.run, open.effects.as_slice()) {
        operator.expect = operator.expect.or(effect.fence);
        let (conclusion, evidence) = probe::probe(command, effect, args.probe_timeout);
        let mut found = args.reconciliation(effect.key.clone().into(), conclusion, Some(evidence));
        found.found_by = effect.found_by_probe();
        return args.operator.execute(context, id, operator, OperatorAct::Reconcile(found));
    }
    if args.amend {
        return Err(Error::usage("--amend corrects one effect at a time")
            .hint("name it with --effect KEY, or --unnamed"));
    }
    // Several effects are probed after one confirmation, and each gets a result.
    if args.operator.needs_confirmation() && !open.effects.is_empty() {
        context.print_stderr(|screen| {
            for effect in &open.effects {
                screen.line(Tone::Plain, &render::effects::title(effect));
            }
            screen.caveats(&open.read_status);
        });
        let count = counted(open.effects.len(), "effect");
        terminal::confirm(&format!("Probe {count}, and record what is found?"))?;
    }
    let probe = BulkProbe {
        command,
        timeout: args.probe_timeout,
        dry_run: args.operator.dry_run,
        template: args.reconciliation(EffectChoice::Only, Conclusion::Inconclusive, None),
    };
    let results = probe.run(Batch::new(&sources, operator, args.operator.intent()), open.effects);
    let answer = BulkAnswer::new(open.read_status, results, 0, args.operator.dry_run);
    target::answer(context, &answer, |screen| render::bulk::results(screen, &answer))
}

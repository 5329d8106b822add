//! `reconcile --probe`. A probe runs with no lock held, and what it finds is fenced on the run as
//! the probe saw it.

use std::collections::BTreeMap;
use std::process::ExitCode;

use super::flags::Args;
use crate::cli::context::Context;
use crate::cli::flags::target;
use crate::cli::terminal;
use crate::model::{
    BulkAnswer, BulkOutcome, BulkResult, Conclusion, EffectChoice, EffectReport, EffectsAnswer,
    Error, Fence, Operator, OperatorAct, Probed, Result, counted, effect_name,
};
use crate::ops::bulk::{Batch, Target};
use crate::ops::read::sources::Sources;
use crate::ops::{inspect, probe};
use crate::render;
use crate::render::screen::Tone;

pub fn run(context: &Context, args: &Args, command: &str) -> Result<ExitCode> {
    let mut operator = match &args.run {
        Some(_) => args.operator.operator(false)?,
        None => args.operator.operator_for_many(false)?,
    };
    if let Some(id) = &args.run {
        context.store_of(id, args.operator.intent())?.require_writable()?;
    }
    let sources = context.sources()?;
    let mut open = inspect::effects(&sources, args.run.as_ref())?;
    open.effects.retain(|effect| {
        args.choice() == EffectChoice::Only || args.choice() == effect.key.clone().into()
    });
    match (&args.run, open.effects.as_slice()) {
        (Some(_), []) => Err(Error::refused("the run has no such open effect")
            .hint("`runwatch reconcile RUN` lists them")),
        (Some(id), [effect]) => {
            operator.expect = operator.expect.or(effect.fence);
            let (conclusion, evidence) = probe::probe(command, effect, args.probe_timeout);
            let found = args.found(effect.key.clone().into(), conclusion, Some(evidence));
            args.operator.carry_out(context, id, operator, OperatorAct::Reconcile(found))
        }
        _ if args.amend => Err(Error::usage("--amend corrects one effect at a time")
            .hint("name it with --effect KEY, or --unnamed")),
        _ => sweep(context, args, command, &sources, operator, open),
    }
}

fn sweep(
    context: &Context,
    args: &Args,
    command: &str,
    sources: &Sources,
    operator: Operator,
    open: EffectsAnswer,
) -> Result<ExitCode> {
    if args.operator.must_ask() && !open.effects.is_empty() {
        context.aside(|screen| {
            open.effects
                .iter()
                .for_each(|effect| screen.line(Tone::Plain, &render::effects::title(effect)));
            screen.caveats(&open.reading);
        });
        let count = counted(open.effects.len(), "effect");
        terminal::confirm(&format!("Probe {count}, and record what is found?"))?;
    }
    let expected = operator.expect;
    let mut batch = Batch::new(sources, operator, args.operator.intent());
    // Recording one effect moves its run's fence, and the next is fenced on what that left.
    let mut moved: BTreeMap<_, Option<Fence>> = BTreeMap::new();
    let mut results = Vec::new();
    for mut effect in open.effects {
        let run = (effect.source.clone(), effect.run_id.clone());
        effect.fence = moved.get(&run).copied().unwrap_or(expected.or(effect.fence));
        let result = settle(&mut batch, args, command, &effect);
        if let (BulkOutcome::Changed, Some(after)) = (result.result, &result.run) {
            moved.insert(run, after.fence);
        }
        results.push(result);
    }
    let answer = BulkAnswer::new(open.reading, results, 0, args.operator.dry_run);
    target::answer(context, &answer, |screen| render::bulk::results(screen, &answer))
}

fn settle(batch: &mut Batch, args: &Args, command: &str, effect: &EffectReport) -> BulkResult {
    let target = Target { source: &effect.source, id: &effect.run_id, fence: effect.fence };
    let act = |conclusion, evidence| {
        OperatorAct::Reconcile(args.found(effect.key.clone().into(), conclusion, evidence))
    };
    let name = effect_name(effect.key.as_ref());
    // No probe is spent on an effect for which not even "inconclusive" could be recorded.
    let trial = batch.preview(target, &act(Conclusion::Inconclusive, None));
    if trial.result == BulkOutcome::Failed {
        return BulkResult {
            message: format!("{name} was not probed: {}", trial.message),
            ..trial
        };
    }
    let (outcome, evidence) = probe::probe(command, effect, args.probe_timeout);
    let act = act(outcome, Some(evidence.clone()));
    let result =
        if args.operator.dry_run { batch.preview(target, &act) } else { batch.write(target, &act) };
    let message = match (result.result, outcome) {
        (BulkOutcome::Failed, _) => format!("for {name} {evidence}, but {}", result.message),
        (_, Conclusion::Inconclusive) => format!("{} ({evidence})", result.message),
        _ => result.message.clone(),
    };
    BulkResult { message, probed: Some(Probed { key: effect.key.clone(), outcome }), ..result }
}

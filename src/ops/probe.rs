//! Runs a probe: an operator's command that finds out whether a side effect happened.

use std::collections::BTreeMap;

use super::bulk::{Batch, Target};
use crate::host::shell;
use crate::model::*;

/// Runs the probe. It is conclusive only if it exits 0 and prints just `applied` or `not-applied`.
pub fn probe(command: &str, effect: &EffectReport, timeout: Span) -> (Conclusion, Note) {
    let printed = match shell::run(command, shell::json_line(effect), timeout) {
        Ok(printed) => printed.replace('\0', "\u{fffd}"),
        Err(why) => return (Conclusion::Inconclusive, Note::new(format!("the probe {why}"))),
    };
    let conclusion = match printed.trim() {
        "applied" => Conclusion::Applied,
        "not-applied" => Conclusion::NotApplied,
        _ => Conclusion::Inconclusive,
    };
    let output = match printed.trim() {
        "" => "nothing".to_owned(),
        text => format!("\"{}\"", excerpt(text, 500)),
    };
    (conclusion, Note::new(format!("the probe printed {output}")))
}

/// Runs the command of `reconcile --probe` for each of several side effects of unknown outcome, and records the result.
pub struct BulkProbe<'a> {
    pub command: &'a str,
    pub timeout: Span,
    pub dry_run: bool,
    /// The operator's flags. The effect, conclusion and evidence are replaced for each effect.
    pub template: Reconciliation,
}

impl BulkProbe<'_> {
    pub fn run(&self, mut batch: Batch, effects: Vec<EffectReport>) -> Vec<BulkResult> {
        // Recording an effect moves its run's fence, so the run's next effect must use the new one.
        let mut moved = BTreeMap::new();
        let settle = |mut effect: EffectReport| {
            let run = (effect.source.clone(), effect.run_id.clone());
            effect.fence =
                moved.get(&run).copied().unwrap_or(batch.operator.expect.or(effect.fence));
            let result = self.settle(&mut batch, &effect);
            if let (BulkOutcome::Changed, Some(after)) = (result.result, &result.run) {
                moved.insert(run, after.fence);
            }
            result
        };
        effects.into_iter().map(settle).collect()
    }

    fn settle(&self, batch: &mut Batch, effect: &EffectReport) -> BulkResult {
        let target = Target { source: &effect.source, id: &effect.run_id, fence: effect.fence };
        let act = |conclusion, evidence| {
            OperatorAct::Reconcile(Reconciliation {
                effect: effect.key.clone().into(),
                conclusion,
                evidence,
                found_by: effect.found_by_probe(),
                ..self.template.clone()
            })
        };
        let name = effect_name(effect.key.as_ref());
        // Skip the probe if not even "inconclusive" could be recorded.
        let trial = batch.preview(target, &act(Conclusion::Inconclusive, None));
        if trial.result == BulkOutcome::Failed {
            let message = format!("{name} was not probed: {}", trial.message);
            return BulkResult { message, ..trial };
        }
        let (outcome, evidence) = probe(self.command, effect, self.timeout);
        let act = act(outcome, Some(evidence.clone()));
        let result =
            if self.dry_run { batch.preview(target, &act) } else { batch.write(target, &act) };
        let message = match (result.result, outcome) {
            (BulkOutcome::Failed, _) => format!("for {name} {evidence}, but {}", result.message),
            (_, Conclusion::Inconclusive) => format!("{} ({evidence})", result.message),
            _ => result.message.clone(),
        };
        BulkResult {
            message,
            probed: Some(EffectProbeReport { key: effect.key.clone(), outcome }),
            ..result
        }
    }
}

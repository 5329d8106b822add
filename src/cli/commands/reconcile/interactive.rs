//! `reconcile RUN` on a terminal: asks about each effect, and records it before showing the next.

use std::io::{self, IsTerminal};
use strum::IntoEnumIterator;

use super::flags::Args;
use super::list;
use crate::cli::context::Context;
use crate::cli::flags::choice::Choice;
use crate::cli::flags::operator::OperatorArgs;
use crate::cli::terminal;
use crate::model::*;
use crate::ops::{inspect, write};
use crate::render;
use crate::render::screen::Tone;
use crate::store::{Intent, Store};

/// A number that no step has. A preview with it shows whether a refusal is only for want of a number.
const UNUSED_STEP_NUMBER: i64 = i32::MAX as i64;

pub fn is_wanted(context: &Context, args: &Args) -> bool {
    let shows_text = !context.is_json() && io::stdout().is_terminal();
    shows_text && !args.list && args.operator.needs_confirmation()
}

pub fn run(context: &Context, args: &Args, id: &RunId) -> Result<Exit> {
    // If the database cannot be written, list the effects instead. The list explains what to do.
    let Ok(store) = context.store_of(id, Intent::Write) else { return list::run(context, args) };
    let mut dialog = Dialog { context, args, store, reason: args.operator.reason.clone() };
    let (mut handled, mut expect) = (Vec::new(), args.operator.expect);
    loop {
        let mut open = inspect::effects(&context.sources()?, Some(id))?;
        open.effects.retain(|effect| effect.needs_settling());
        // The unnamed effect comes last, since its answer may have to say where the run goes.
        open.effects.sort_by_key(|effect| effect.key.is_none());
        let mut ahead = open.effects.iter().filter(|effect| !handled.contains(&effect.key));
        let Some(mut effect) = ahead.next().cloned() else {
            if handled.is_empty() {
                return list::run(context, args);
            }
            let left = match open.effects.len() {
                0 => "nothing is left to settle".to_owned(),
                count => format!("{} left to settle", counted(count, "effect")),
            };
            context.print_stderr(|screen| screen.line(Tone::Strong, &left));
            return Ok(open.read_status.exit(false));
        };
        effect.fence = expect.take().or(effect.fence);
        let position = format!("{} of {}", handled.len() + 1, handled.len() + 1 + ahead.count());
        context.print_stderr(|screen| {
            screen.line(Tone::Quiet, &position);
            render::effects::effect(screen, &effect, open.read_status.moment());
            screen.gap();
        });
        match dialog.settle(&effect) {
            Ok(Some(answer)) => {
                context.answer(&answer, |screen| screen.line(Tone::Strong, &answer.message))?;
                handled.push(effect.key);
            }
            Ok(None) => handled.push(effect.key),
            Err(error) if error.code == Code::Declined => {
                terminal::print_stderr("stopped; this effect stays as it was\n");
                return Ok(Exit::Attention);
            }
            // The run changed meanwhile, perhaps by a late result, so show the effect again.
            Err(error) if error.code == Code::Fenced && args.operator.expect.is_none() => {
                context.print_stderr(|screen| screen.error(&error));
            }
            Err(error) => return Err(error),
        }
        terminal::print_stderr("\n");
    }
}

/// The prompts with which `reconcile RUN` asks a person what became of each unknown effect.
struct Dialog<'a> {
    context: &'a Context,
    args: &'a Args,
    store: Store,
    /// The reason for the audit log. It is asked for once, and used for every effect.
    reason: Option<Note>,
}

impl Dialog<'_> {
    /// Asks about one effect, and records the outcome. Returns `None` if the person skips it.
    fn settle(&mut self, effect: &EffectReport) -> Result<Option<WriteAnswer>> {
        let question = "Did it happen? [a]pplied, [n]ot-applied, [i]nconclusive, Enter skips:";
        let conclusion = prompt(question, |text| find_choice(text, Conclusion::iter()))?;
        let Some(conclusion) = conclusion else { return Ok(None) };
        let note = |question| prompt(question, Note::parse_redacted);
        let evidence = note("Evidence, such as the provider's id (Enter for none):")?;
        while self.reason.is_none() {
            self.reason = note("Reason, for the audit log:")?;
        }
        let mut flags = self.args.operator.clone();
        flags.reason = self.reason.clone();
        let operator = Operator { expect: effect.fence, ..flags.operator()? };
        let can_skip = effect.proposed_step.is_some() || effect.to_fill_in.is_some();
        if conclusion == Conclusion::Applied
            && can_skip
            && self.args.then.is_none()
            && let Some((operator, act)) = self.ask_step(effect, &operator, evidence.as_ref())?
        {
            return self.write(&flags, effect, operator, act);
        }
        let mut found = self.args.reconciliation(effect.key.clone().into(), conclusion, evidence);
        found.amend = effect.conflict;

        // Preview the write. If it is refused, find which flag would allow it, and ask for that.
        let refusal = |found: &Reconciliation| {
            let command =
                Command::Operator(operator.clone(), OperatorAct::Reconcile(found.clone()));
            write::preview(&self.store, &effect.run_id, &command).err()
        };
        if let Some(error) = refusal(&found).filter(|error| error.code == Code::Refused) {
            self.context.warn(&error.message);
            let allows = |then: &Then| {
                refusal(&Reconciliation { then: Some(*then), ..found.clone() }).is_none()
            };
            if refusal(&Reconciliation { owner_stopped: true, ..found.clone() }).is_none() {
                if terminal::confirm("Did you stop that worker, and look again after?").is_err() {
                    return Ok(None);
                }
                found.owner_stopped = true;
            } else if allows(&Then::Pause) {
                // An engine may not support every destination.
                let mut choices: Vec<_> = Then::iter().filter(allows).collect();
                // Where a step can be skipped, a plain requeue would only repeat it.
                choices.retain(|then| !(can_skip && *then == Then::Requeue));
                let Some(then) = ask_then(&choices)? else { return Ok(None) };
                found.then = Some(then);
            } else {
                return Ok(None);
            }
        }
        self.write(&flags, effect, operator, OperatorAct::Reconcile(found))
    }

    /// Asks which step happened and what it returned, until the write would be accepted. `None` if no step is named.
    fn ask_step(
        &self,
        effect: &EffectReport,
        operator: &Operator,
        evidence: Option<&Note>,
    ) -> Result<Option<(Operator, OperatorAct)>> {
        let question = match &effect.proposed_step {
            Some(step) => {
                format!("Which step was it? Enter for {}, - for none:", escape(step.as_str()))
            }
            None => {
                "Which step was it? Its name in the workflow's code, or Enter for none:".to_owned()
            }
        };
        loop {
            let name =
                prompt(&question, str::parse::<Tool>)?.or_else(|| effect.proposed_step.clone());
            let Some(name) = name.filter(|name| name.as_str() != "-") else { return Ok(None) };
            let result =
                prompt("What would it have returned? JSON, or Enter for null:", Detail::parse)?;
            let (result, evidence) = (result.unwrap_or_else(|| Detail::of(&())), evidence.cloned());
            let step =
                AppliedStep { name, number: None, result, evidence, amend: false, pauses: false };
            if let Some(accepted) = self.complete_step(effect, operator, step)? {
                return Ok(Some(accepted));
            }
        }
    }

    /// Asks for whatever else `step` needs in order to be accepted. `None` if it stays refused.
    fn complete_step(
        &self,
        effect: &EffectReport,
        operator: &Operator,
        mut step: AppliedStep,
    ) -> Result<Option<(Operator, OperatorAct)>> {
        let refusal = |operator: &Operator, step: &AppliedStep| {
            let command =
                Command::Operator(operator.clone(), OperatorAct::RecordStep(step.clone()));
            let error = write::preview(&self.store, &effect.run_id, &command).err();
            error.filter(|error| error.code == Code::Refused)
        };
        let vouched = Operator { owner_stopped: true, ..operator.clone() };
        while let Some(error) = refusal(operator, &step) {
            self.context.print_stderr(|screen| screen.error(&error));
            if refusal(&vouched, &step).is_none() {
                let has_stopped = terminal::confirm("Did you stop that worker?").is_ok();
                return Ok(has_stopped.then_some((vouched, OperatorAct::RecordStep(step))));
            }
            let numbered = AppliedStep { number: Some(UNUSED_STEP_NUMBER), ..step.clone() };
            if effect.proposed_step.is_some() || refusal(&vouched, &numbered).is_some() {
                return Ok(None);
            }
            let question = "Its --step-number, or Enter to name the step again:";
            let number = prompt(question, |text| text.parse::<u32>().map_err(|it| it.to_string()))?;
            let Some(number) = number else { return Ok(None) };
            step.number = Some(number.into());
        }
        Ok(Some((operator.clone(), OperatorAct::RecordStep(step))))
    }

    /// Confirms and writes `act`. Returns `None` if the person declines.
    fn write(
        &self,
        flags: &OperatorArgs,
        effect: &EffectReport,
        operator: Operator,
        act: OperatorAct,
    ) -> Result<Option<WriteAnswer>> {
        match flags.write(self.context, &self.store, &effect.run_id, operator, act) {
            Err(error) if error.code == Code::Declined => Ok(None),
            written => written.map(Some),
        }
    }
}

/// Asks until `read` accepts the reply. An empty reply is `None`, and end of input is `Declined`.
fn prompt<T>(question: &str, read: impl Fn(&str) -> Result<T, String>) -> Result<Option<T>> {
    loop {
        let text = terminal::ask(question).ok_or_else(|| Error::new(Code::Declined, "stopped"))?;
        match (!text.is_empty()).then(|| read(&text)).transpose() {
            Ok(value) => return Ok(value),
            Err(why) => terminal::print_stderr(&format!("{why}\n")),
        }
    }
}

/// Asks where the run should go once the effect is settled.
fn ask_then(choices: &[Then]) -> Result<Option<Then>> {
    let words = choices.iter().map(|choice| choice.word());
    let words: Vec<_> = words.map(|word| format!("[{}]{}", &word[..1], &word[1..])).collect();
    prompt(&format!("Then: {}?", words.join(", ")), |text| {
        find_choice(text, choices.iter().copied())
    })
}

/// Finds a choice by its first letter or its whole name. "no" is not accepted for `not-applied`,
/// since it may mean "I do not know".
fn find_choice<T: Choice>(text: &str, mut choices: impl Iterator<Item = T>) -> Result<T, String> {
    let text = text.to_lowercase().replace([' ', '_'], "-");
    let fits = |choice: &T| [&choice.word()[..], &choice.word()[..1]].contains(&&*text);
    choices.find(fits).ok_or_else(|| "type a letter in brackets; Ctrl-D stops".to_owned())
}

//! The commands to paste next.

use super::verdict::Judgement;
use super::{progress, session};
use crate::decide::engine::sending;
use crate::model::*;

/// Where a run lives, and whether runwatch can write there.
#[derive(Clone, Copy)]
pub struct RunSource<'a> {
    pub source: &'a Source,
    pub access: Access,
    /// Only a flag of this read calls the run stuck. A write goes by the stored policy.
    pub needs_force: bool,
}

impl<'a> RunSource<'a> {
    pub fn new(source: &'a Source, access: Access) -> Self {
        Self { source, access, needs_force: false }
    }

    /// Where runwatch cannot write.
    fn instead(&self, facts: &Facts) -> Vec<CommandLine> {
        vec![
            own_command(facts).map_or_else(|| self.command("history", facts), CommandLine::foreign),
        ]
    }

    pub fn command(&self, subcommand: &str, facts: &Facts) -> CommandLine {
        self.source.about(subcommand, facts.row.id.as_str())
    }

    /// Writes, after the `init` that they need; none where they could only be refused.
    fn writes(&self, facts: &Facts, commands: Vec<CommandLine>, reason: &str) -> Vec<CommandLine> {
        let is_open = match &facts.engine {
            Some(engine) => engine.actions.is_on() || !facts.effects.is_empty(),
            None => self.access.layout != Layout::Mapped && !self.access.is_snapshot(),
        };
        let Some(fence) = facts.fence().filter(|_| is_open) else {
            return self.instead(facts);
        };
        let init = (self.access.layout == Layout::Plain)
            .then(|| self.source.aim(CommandLine::new("init")));
        let fenced =
            |command: CommandLine| command.option("--expect", fence).option("--reason", reason);
        init.into_iter().chain(commands.into_iter().map(fenced)).collect()
    }
}

/// Of an engine to which runwatch does not write. To end a run repeats nothing, so that comes first.
fn own_command(facts: &Facts) -> Option<String> {
    let requeue = || sending::pasted(facts, Operation::Requeue).filter(|_| facts.is_working());
    sending::pasted(facts, Operation::Cancel).or_else(requeue)
}

/// For a run whose worker may be stuck, and not gone.
pub fn caution(facts: &Facts, judged: &Judgement) -> Option<String> {
    let actions = &facts.engine.as_ref()?.actions;
    let has_worker = (facts.is_working() && judged.verdict.needs_attention())
        || judged.verdict == Verdict::NeedsReconcile;
    let check = if actions.is_on() { "" } else { " Check what it has done before it runs again." };
    Some(format!("{}{check}", actions.old_worker.as_ref().filter(|_| has_worker)?))
}

/// What an engine can do in its place, where it cannot do that.
fn in_place_of(subcommand: &'static str, facts: &Facts) -> Option<&'static str> {
    let Some(actions) = facts.engine.as_ref().map(|engine| &engine.actions) else {
        return Some(subcommand);
    };
    let cancel = actions.cancel.as_ref().map(|_| "cancel");
    match (subcommand, facts.state()) {
        (_, Some(State::Blocked)) | ("cancel", _) => cancel,
        ("pause", _) if actions.hold.is_none() => cancel,
        ("resume", _) if actions.requeue.is_none() => cancel,
        _ => Some(subcommand),
    }
}

pub fn for_run(place: RunSource, facts: &Facts, judged: &Judgement) -> Vec<CommandLine> {
    // What would have helped then may do harm now.
    if let Some(past) = &facts.past {
        let history = place.command("history", facts).option("--at", past.at);
        return judged.verdict.needs_attention().then_some(history).into_iter().collect();
    }
    let write = |subcommand, cause: String| {
        let reason = format!("{}: {cause}", judged.verdict);
        match in_place_of(subcommand, facts) {
            Some(subcommand) => {
                let command = place.command(subcommand, facts);
                let is_forced = place.needs_force && subcommand == "lease revoke";
                place.writes(
                    facts,
                    vec![if is_forced { command.flag("--force") } else { command }],
                    &reason,
                )
            }
            None => place.instead(facts),
        }
    };
    let quiet = judged.progress_age.unwrap_or_default();
    let waited = judged.waited.unwrap_or_default();
    let is_engines_wait = facts.engine.is_some() && facts.state() == Some(State::Blocked);
    let can_resume =
        facts.lease_owner().is_none() && !progress::would_repeat(facts) && !is_engines_wait;
    match judged.verdict {
        Verdict::NeedsReconcile => vec![place.command("reconcile", facts)],
        _ if facts.effects.iter().any(|effect| effect.conflict) => {
            vec![place.command("reconcile", facts)]
        }
        Verdict::Waiting if session::awaits_prompt(facts) => Vec::new(),
        Verdict::Waiting if judged.is_held_up => {
            let run = facts.waits_on().map(|end| &end.run_id).or(facts.awaits().first());
            run.map(|run| place.source.about("status", run.as_str())).into_iter().collect()
        }
        Verdict::Stalled if !facts.is_leased() => {
            write("resume", format!("what it waited for ended {quiet} ago"))
        }
        Verdict::Dead => write("lease revoke", format!("owner down, no progress for {quiet}")),
        Verdict::Stalled => write("lease revoke", format!("no progress for {quiet}")),
        // Another worker would most likely do the same again, so a person should look first.
        Verdict::Looping => write("pause", "it repeats itself".to_owned()),
        Verdict::Churning => {
            write("pause", format!("{} claims with nothing new", judged.tally.claims))
        }
        Verdict::OverBudget if facts.is_working() => write("pause", "it does not end".to_owned()),
        Verdict::OverBudget => write("cancel", "it does not end".to_owned()),
        Verdict::Overdue | Verdict::Waiting
            if facts.engine.is_some() && progress::would_repeat(facts) =>
        {
            write("cancel", "its effect was applied".to_owned())
        }
        Verdict::Parked | Verdict::Overdue | Verdict::Waiting
            if can_resume && progress::needs_answer(facts) =>
        {
            let answer = |json| place.command("resume", facts).option("--answer", json);
            place.writes(facts, vec![answer("true"), answer("false")], "answered")
        }
        Verdict::Parked | Verdict::Overdue | Verdict::Waiting if can_resume => {
            write("resume", format!("cleared after {waited}"))
        }
        Verdict::Parked | Verdict::Overdue | Verdict::Waiting | Verdict::Unreadable => {
            vec![place.command("history", facts)]
        }
        Verdict::Ok | Verdict::Queued | Verdict::Done => Vec::new(),
    }
}

/// A pause that its engine knows nothing of would not keep the work from being repeated.
fn in_place_of_pause(facts: &Facts) -> Then {
    let can_only_end = |engine: &&InEngine| {
        engine.is_loose() && engine.actions.is_on() && engine.actions.cancel.is_some()
    };
    facts.engine.as_deref().filter(can_only_end).map_or(Then::Pause, |_| Then::Cancel)
}

/// One command for each thing that the operator may find out.
pub fn for_effect(place: RunSource, facts: &Facts, effect: &Effect) -> Vec<CommandLine> {
    if facts.is_in_flight(effect) && !effect.conflict {
        return Vec::new();
    }
    let record = |outcome: &str| {
        let mut command = place.command("reconcile", facts).option("--outcome", outcome);
        command = match &effect.key {
            Some(key) => command.option("--effect", key),
            None if facts.effects.len() > 1 => command.flag("--unnamed"),
            None => command,
        };
        if effect.conflict { command.flag("--amend") } else { command }
    };
    let moves_on = !facts.is_leased() && !facts.is_final();
    let applied = match effect.key {
        // Pausing is the one choice that can neither repeat the work nor call it done.
        None if moves_on => record("applied").option("--then", in_place_of_pause(facts)),
        _ => record("applied"),
    };
    let cannot_requeue =
        facts.engine.as_ref().is_some_and(|engine| engine.actions.requeue.is_none()) && moves_on;
    let not_applied = if cannot_requeue {
        record("not-applied").option("--then", "pause")
    } else {
        record("not-applied")
    };
    place.writes(facts, vec![applied, not_applied], "checked the outside system")
}

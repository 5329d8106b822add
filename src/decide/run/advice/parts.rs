//! What every piece of advice is made of: commands that are aimed at a source, and the cautions that go before them.

use crate::model::*;

/// The reason in a suggested `reconcile`.
pub const CHECKED: &str = "checked the outside system";

/// The next commands that an answer suggests to the operator for a run or an effect, and what to check first.
#[derive(Default)]
pub struct Advice {
    pub next: Vec<CommandLine>,
    pub caution: Option<String>,
    /// A command with words in capitals that a person must replace.
    pub to_fill_in: Option<CommandLine>,
}

impl Advice {
    pub(super) fn of(command: CommandLine) -> Self {
        Self { next: vec![command], ..Self::default() }
    }

    /// Adds sentences to the caution.
    pub(super) fn warning(self, text: Option<impl Into<String>>) -> Self {
        let parts = self.caution.into_iter().chain(text.map(Into::into));
        Self { caution: parts.reduce(|first, second| format!("{first} {second}")), ..self }
    }
}

/// A run's database and what it supports, used to choose and spell the commands that are suggested to an operator.
#[derive(Clone, Copy)]
pub struct RunSource<'a> {
    pub source: &'a Source,
    pub capabilities: Capabilities,
    /// The run is stuck only by a threshold on this read's command line. A write uses the stored
    /// policy, and so needs `--force`.
    pub needs_force: bool,
}

impl<'a> RunSource<'a> {
    pub fn new(source: &'a Source, capabilities: Capabilities) -> Self {
        Self { source, capabilities, needs_force: false }
    }

    pub fn command(&self, subcommand: &str, facts: &Facts) -> CommandLine {
        self.source.about(subcommand, facts.row.id.as_str())
    }

    pub(super) fn history(&self, facts: &Facts) -> Advice {
        Advice::of(self.command("history", facts))
    }

    pub(super) fn status_of(&self, session: Option<&SessionStatus>) -> Advice {
        let command = session.map(|it| self.source.about("status", it.run_id.as_str()));
        command.map(Advice::of).unwrap_or_default()
    }

    /// Whether a write can reach the run, if need be after `init`.
    pub(super) fn takes_writes(&self, facts: &Facts) -> bool {
        !self.capabilities.is_snapshot()
            && !self.capabilities.is_imported()
            && (facts.engine.is_some() || !self.capabilities.is_run_by_engine)
    }

    /// Adds the fence and a reason to `commands`, and an `init` before them if one is needed. If
    /// there is no write to suggest, it suggests the run's history.
    pub(super) fn writes(&self, facts: &Facts, commands: Vec<CommandLine>, reason: &str) -> Advice {
        let Some(fence) = facts.fence().filter(|_| !commands.is_empty()) else {
            return self.history(facts);
        };
        let init =
            self.capabilities.needs_init().then(|| self.source.aim(CommandLine::new("init")));
        let fenced =
            |command: CommandLine| command.option("--expect", fence).option("--reason", reason);
        let next = init.into_iter().chain(commands.into_iter().map(fenced)).collect();
        Advice { next, ..Advice::default() }
    }
}

pub fn worker_name(worker: Option<&WorkerId>) -> String {
    worker.map_or_else(|| "the worker that had this run".to_owned(), |it| format!("worker {it}"))
}

pub fn stop_first(facts: &Facts) -> String {
    let ended = || facts.ended_lease()?.owner.worker.as_ref();
    format!("First make sure that {} has stopped.", worker_name(facts.lease_owner().or_else(ended)))
}

//! Why the hook stops an agent: who took the session's run, why, and how to undo that.

use crate::decide::fleet::view::hold_note;
use crate::decide::run::owner::held_by;
use crate::decide::run::session;
use crate::model::*;

const REASON_CHARACTERS: usize = 200;
const NEW_RUN: &str = "to go on, start the agent with another RUNWATCH_RUN, or with none";

/// What `worker hook` needs to decide whether a coding agent that holds no lease must stop, and to tell it why.
pub struct RefusalContext<'a> {
    pub facts: &'a Facts,
    pub source: &'a Source,
    pub capabilities: Capabilities,
    pub last_change: Option<LastChange>,
    /// The holds that apply to the run's queue.
    pub holds: Vec<Hold>,
    pub now: Time,
}

/// A `hold=true` policy that stops new claims, and who set it, for the message with which `worker hook` stops an agent.
pub struct Hold {
    /// `None` for a hold on all queues.
    pub queue: Option<Queue>,
    pub actor: Option<Actor>,
}

impl RefusalContext<'_> {
    /// Whether the run's last change was its session's own ending, and nobody else's decision.
    pub fn has_ended_by_itself(&self) -> bool {
        self.last_change.as_ref().is_none_or(|change| change.action == Action::Finish)
    }

    /// The refusal for an operator's pause, cancel or unreconciled revoke. No prompt undoes those.
    pub fn by_operator(&self) -> Option<Error> {
        let facts = self.facts;
        let is_revoked =
            |change: &LastChange| change.action == Action::Revoke || change.action.is_plain_sql();
        let hint = match facts.state()? {
            State::Paused if !facts.is_parked() => {
                format!("`{}` lets it go on", self.write_command("resume"))
            }
            State::Unknown if self.last_change.as_ref().is_some_and(is_revoked) => {
                let reconcile = self.source.about("reconcile", facts.row.id.as_str());
                format!("it goes on once its last call is settled with `{reconcile}`")
            }
            State::Cancelled if self.has_ended_by_itself() => return None,
            State::Cancelled if session::conversation_part(facts).is_none() => NEW_RUN.to_owned(),
            State::Cancelled if facts.record.retried_as.is_none() => {
                format!("`{}` lets it go on", self.write_command("retry"))
            }
            _ => return None,
        };
        Some(self.refusal(hint))
    }

    /// The refusal for a session whose queue is on hold. `None` if it is not.
    pub fn by_hold(&self) -> Option<Error> {
        let author = self.holds.iter().find_map(|hold| hold.actor.as_ref());
        let who = author.map_or("an operator".to_owned(), ToString::to_string);
        let note = |hold: &Hold| hold_note(self.source, self.capabilities, hold.queue.as_ref());
        let hint = self.holds.iter().map(note).reduce(|all, note| format!("{all}; {note}"))?;
        Some(Error::new(Code::Fenced, format!("{who} has put new work on hold")).hint(hint))
    }

    /// The refusal for an agent that works on after it has lost its lease.
    pub fn lease_lost(&self, is_wrappers_lease: bool) -> Error {
        let facts = self.facts;
        let is_conversation = session::conversation_part(facts).is_some();
        self.refusal(if is_wrappers_lease {
            let status = self.source.about("status", facts.row.id.as_str());
            format!("its lease is lost, so stop; `{status}` shows what comes next")
        } else if facts.is_leased() || (facts.is_final() && !is_conversation) {
            NEW_RUN.to_owned()
        } else {
            "its lease is lost until a person's next prompt takes it back".to_owned()
        })
    }

    fn write_command(&self, subcommand: &str) -> CommandLine {
        self.source
            .about(subcommand, self.facts.row.id.as_str())
            .option_if("--expect", self.facts.fence())
            .option("--reason", "the session may go on")
    }

    fn refusal(&self, hint: String) -> Error {
        let facts = self.facts;
        let state = facts.row.state.text_or("unreadable");
        let how = self.last_change.as_ref().map(|change| self.describe(change)).unwrap_or_default();
        let message = format!("run {} is {state}{}{how}", facts.row.id, held_by(facts));
        Error::new(Code::Fenced, message).hint(hint)
    }

    fn describe(&self, LastChange { at, action, actor, reason, .. }: &LastChange) -> String {
        let who = actor.as_ref().map_or("plain SQL".to_owned(), ToString::to_string);
        let what = match action {
            Action::Pause => "paused it",
            Action::Park => "parked it",
            Action::Cancel => "cancelled it",
            Action::Revoke | Action::Recover => "revoked its lease",
            Action::Resume => "resumed it",
            Action::Reconcile | Action::Amend => "reconciled it",
            _ => "changed it",
        };
        let why = reason.as_ref().map(|why| format!(" ({})", excerpt(why, REASON_CHARACTERS)));
        format!(": {who} {what} {} ago{}", self.now.since(*at), why.unwrap_or_default())
    }
}

//! Recovery on another system's database: what may be sent to it, and what the ledger keeps of its runs.

use std::sync::Arc;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use strum::{Display, EnumIter, IntoEnumIterator};

use super::{Actor, Effect, Record, State, Stored, Time, Token, WorkerId};

/// One of an engine's own operations.
#[derive(
    Clone, Copy, Debug, PartialEq, Eq, Display, EnumIter, Serialize, Deserialize, JsonSchema,
)]
#[strum(serialize_all = "lowercase")]
#[serde(rename_all = "lowercase")]
pub enum Operation {
    Cancel,
    Requeue,
    /// Keeps workers off the run until it is requeued.
    Hold,
    Succeed,
    Fail,
}

/// A mapping's `actions`.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Actions {
    /// Unset, they are carried out unless a preset was not proved on this version.
    pub writes: Option<bool>,
    /// The engine refuses the writes of a worker that has lost its run.
    pub fences: Option<bool>,
    /// What happens when such a worker wakes, as a sentence.
    pub old_worker: Option<String>,
    /// Locks a run's row on PostgreSQL, where `runs` is too complex a query for that.
    pub lock: Option<String>,
    pub cancel: Option<ActionTemplate>,
    pub requeue: Option<ActionTemplate>,
    pub hold: Option<ActionTemplate>,
    pub succeed: Option<ActionTemplate>,
    pub fail: Option<ActionTemplate>,
}

impl Actions {
    pub fn get(&self, operation: Operation) -> Option<&ActionTemplate> {
        match operation {
            Operation::Cancel => &self.cancel,
            Operation::Requeue => &self.requeue,
            Operation::Hold => &self.hold,
            Operation::Succeed => &self.succeed,
            Operation::Fail => &self.fail,
        }
        .as_ref()
    }

    pub fn each_mut(&mut self) -> [&mut Option<ActionTemplate>; 5] {
        [&mut self.cancel, &mut self.requeue, &mut self.hold, &mut self.succeed, &mut self.fail]
    }

    pub fn is_empty(&self) -> bool {
        *self == Self::default()
    }

    pub fn is_on(&self) -> bool {
        self.writes != Some(false)
            && Operation::iter().any(|operation| self.get(operation).is_some())
    }

    pub fn has_statement(&self) -> bool {
        Operation::iter()
            .any(|operation| self.get(operation).is_some_and(|template| template.sql.is_some()))
    }

    pub fn amend(&mut self, mut own: Self) {
        for (template, given) in self.each_mut().into_iter().zip(own.each_mut()) {
            *template = given.take().or(template.take());
        }
        (self.writes, self.fences) = (own.writes.or(self.writes), own.fences.or(self.fences));
        (self.old_worker, self.lock) =
            (own.old_worker.or(self.old_worker.take()), own.lock.or(self.lock.take()));
    }
}

/// How an operation is carried out: by its statement if it has one, and else by its shell command.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(try_from = "ActionTemplateInput")]
pub struct ActionTemplate {
    pub sql: Option<String>,
    pub command: Option<String>,
}

#[derive(Deserialize)]
#[serde(
    untagged,
    deny_unknown_fields,
    expecting = "a statement in quotes, or a table with `sql` or `command`"
)]
enum ActionTemplateInput {
    Statement(String),
    Table { sql: Option<String>, command: Option<String> },
}

impl TryFrom<ActionTemplateInput> for ActionTemplate {
    type Error = &'static str;

    fn try_from(typed: ActionTemplateInput) -> Result<Self, &'static str> {
        let (sql, command) = match typed {
            ActionTemplateInput::Statement(sql) => (Some(sql), None),
            ActionTemplateInput::Table { sql, command } => (sql, command),
        };
        let [sql, command] = [sql, command].map(|text| text.filter(|text| !text.trim().is_empty()));
        (sql.is_some() || command.is_some())
            .then_some(Self { sql, command })
            .ok_or("an action needs a statement or a command")
    }
}

/// Exactly what goes to an engine.
#[derive(Clone, Debug, PartialEq, Serialize, JsonSchema)]
pub struct EngineRequest {
    pub operation: Operation,
    pub sql: Option<String>,
    /// Only where there is no `sql`.
    pub command: Option<String>,
    /// What the statement binds, or the command has in its environment.
    pub values: Vec<(String, Option<String>)>,
}

/// What tells one spell of a run in its engine from the next.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct EngineRow {
    pub state: Stored<State>,
    pub token: Option<Token>,
    pub leased_at: Option<Time>,
    /// Only where there is no `leased_at`, since an engine may forget a dead worker's name.
    pub owner: Option<WorkerId>,
    /// Tells one end of a run from the next, where an engine forgets the attempt between them.
    pub ended_at: Option<Time>,
}

/// What the ledger keeps of one run.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct LedgerEntry {
    /// The engine's row as the last write left it. `state` and `record` hold only while it stays so.
    pub row: EngineRow,
    /// When that was.
    pub at: Option<Time>,
    /// UNKNOWN or PAUSED, which the engine has no word for.
    pub state: Option<State>,
    pub record: Record,
    pub effects: Vec<Effect>,
    /// How many writes have moved its fence.
    pub writes: u32,
    pub intent: Option<Box<Unconfirmed>>,
}

impl LedgerEntry {
    /// Whether the run may be of interest though its engine has ended it.
    pub fn is_open(&self) -> bool {
        self.state.is_some()
            || self.intent.is_some()
            || self.effects.iter().any(Effect::is_unsettled)
    }

    /// Combines two entries for one run that were written in different ledgers.
    /// A run that either holds stays held, and an effect that either has open stays open.
    pub fn merged(&self, other: &Self) -> Self {
        let is_held = |entry: &Self| entry.state.is_some() || entry.intent.is_some();
        let prefers_other = (is_held(other), other.at) > (is_held(self), self.at);
        let (kept, rest) = if prefers_other { (other, self) } else { (self, other) };
        let mut merged = Self { writes: self.writes + other.writes, ..kept.clone() };
        for effect in &rest.effects {
            match merged.effects.iter_mut().find(|known| known.key == effect.key) {
                Some(known) if effect.is_unsettled() => known.clone_from(effect),
                Some(_) => {}
                None => merged.effects.push(effect.clone()),
            }
        }
        merged
    }
}

/// A write that was recorded before it was sent, and has not been confirmed.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Unconfirmed {
    pub operation: Operation,
    pub actor: Option<Actor>,
    pub at: Time,
    pub is_command: bool,
    pub before: EngineRow,
    /// The entry, if it went through.
    pub then: LedgerEntry,
}

/// Where an engine's tables are, for a command that must reach the same ones.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct EngineAddress {
    /// With no password. A file's is `sqlite:///` and its absolute path.
    pub url: String,
    pub schema: Option<String>,
}

/// Of a run in another system's database.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct InEngine {
    pub actions: Arc<Actions>,
    pub address: Arc<EngineAddress>,
    /// Before the ledger was laid over it.
    pub row: EngineRow,
    /// As it is stored.
    pub entry: Option<Box<LedgerEntry>>,
    /// Its state is the ledger's.
    pub is_held: bool,
    /// What became of a write that was cut short.
    pub doubt: Option<String>,
}

impl InEngine {
    /// The ledger has stopped the run, and its engine knows nothing of that.
    pub fn is_loose(&self) -> bool {
        self.is_held && self.row.state.valid().is_some_and(State::is_working)
    }
}

//! Recovery of a mapped source's runs: what can be sent to its engine, and what its ledger records.

use std::sync::Arc;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use strum::{Display, EnumIter, IntoEnumIterator};

use super::{Actor, Effect, Record, State, Stored, Time, Token, WorkerId};

/// An operation that runwatch can ask an engine (the system that owns a mapped database) to perform on a run.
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

/// A mapping's `actions` table: how to perform each recovery operation on the engine.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Actions {
    /// Whether runwatch may perform the actions. The default is yes, except for a preset on an untested version.
    pub writes: Option<bool>,
    /// The engine refuses the writes of a worker that has lost its run.
    pub fences: Option<bool>,
    /// A sentence that warns the operator of what a worker does if it wakes after losing its run.
    pub old_worker: Option<String>,
    /// A statement that locks a run's row on PostgreSQL, for a `runs` query that cannot take FOR UPDATE.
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
        Operation::iter().filter_map(|operation| self.get(operation)).any(|it| it.sql.is_some())
    }

    pub fn amend(&mut self, mut own: Self) {
        for (template, given) in self.each_mut().into_iter().zip(own.each_mut()) {
            *template = given.take().or(template.take());
        }
        self.writes = own.writes.or(self.writes);
        self.fences = own.fences.or(self.fences);
        self.old_worker = own.old_worker.or(self.old_worker.take());
        self.lock = own.lock.or(self.lock.take());
    }
}

/// A mapping's SQL statement or shell command for one operation, such as cancelling a run. The statement is preferred.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(try_from = "ActionTemplateInput")]
pub struct ActionTemplate {
    pub sql: Option<String>,
    pub command: Option<String>,
}

/// The two ways to write an [`ActionTemplate`] in the configuration.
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

/// The SQL or shell command, with its values, that asks an engine to change a run. Answers show it as `sent`.
#[derive(Clone, Debug, PartialEq, Serialize, JsonSchema)]
pub struct EngineRequest {
    pub operation: Operation,
    pub sql: Option<String>,
    /// Only where there is no `sql`.
    pub command: Option<String>,
    /// What the statement binds, or the command has in its environment.
    pub values: Vec<(String, Option<String>)>,
}

/// A few columns of a run in another engine's table, compared with a saved copy to see if the engine has moved it on.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct EngineRow {
    pub state: Stored<State>,
    pub token: Option<Token>,
    pub leased_at: Option<Time>,
    /// The lease's owner. It is set only if there is no `leased_at`, since an engine may forget a dead worker's name.
    pub owner: Option<WorkerId>,
    /// When the run ended. It distinguishes two endings if the engine has no trace of the attempt between them.
    pub ended_at: Option<Time>,
}

/// What runwatch keeps in its own side database (the ledger) about another engine's run, such as a pause or effects.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct LedgerEntry {
    /// The engine's row after runwatch's last write. `state` and `record` apply only while the row still matches.
    pub row: EngineRow,
    /// When runwatch last changed the run's state.
    pub at: Option<Time>,
    /// UNKNOWN or PAUSED, if runwatch put the run in one of these states and the engine cannot represent it.
    pub state: Option<State>,
    pub record: Record,
    pub effects: Vec<Effect>,
    /// How many of runwatch's writes have changed the run's fence.
    pub writes: u32,
    pub intent: Option<Box<UnconfirmedWrite>>,
}

impl LedgerEntry {
    /// Whether the run is held, or has an unconfirmed write or an unsettled effect. Its engine may have ended it.
    pub fn is_open(&self) -> bool {
        self.is_held() || self.effects.iter().any(Effect::is_unsettled)
    }

    fn is_held(&self) -> bool {
        self.state.is_some() || self.intent.is_some()
    }

    /// Combines two entries for one run that were written in different ledgers.
    /// A run that either holds stays held, and an effect that either has open stays open.
    pub fn merged(&self, other: &Self) -> Self {
        let prefers_other = (other.is_held(), other.at) > (self.is_held(), self.at);
        let (kept, rest) = if prefers_other { (other, self) } else { (self, other) };
        let mut merged = Self { writes: self.writes + other.writes, ..kept.clone() };
        let unconfirmed = rest.intent.iter().flat_map(|intent| &intent.then.effects);
        for effect in rest.effects.iter().chain(unconfirmed.filter(|effect| effect.is_unsettled()))
        {
            match merged.effects.iter_mut().find(|known| known.key == effect.key) {
                Some(known) if effect.is_unsettled() => known.clone_from(effect),
                Some(_) => {}
                None => merged.effects.push(effect.clone()),
            }
        }
        merged
    }
}

/// A change to an engine's run, noted in the ledger before it is sent, so that a crash midway can be resolved later.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct UnconfirmedWrite {
    pub operation: Operation,
    pub actor: Option<Actor>,
    pub at: Time,
    pub is_command: bool,
    pub before: EngineRow,
    /// The ledger entry that applies if the write reached the engine.
    pub then: LedgerEntry,
}

/// Where an engine's tables are. An action's shell command is given this so that it reaches the same tables.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct EngineAddress {
    /// The database's URL, without its password. For a file it is `sqlite:///` followed by the absolute path.
    pub url: String,
    pub schema: Option<String>,
}

/// What recovering a run of another engine needs: the engine's own row, its mapping's actions, and the ledger's entry.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct EngineFacts {
    pub actions: Arc<Actions>,
    pub address: Arc<EngineAddress>,
    /// The engine's own row, before the ledger entry was applied.
    pub row: EngineRow,
    /// The run's ledger entry as it is stored.
    pub entry: Option<Box<LedgerEntry>>,
    /// The run's state (UNKNOWN or PAUSED) comes from the ledger and not from the engine.
    pub is_held: bool,
    /// A sentence about the outcome of an unconfirmed write, if the entry has one.
    pub unconfirmed_note: Option<String>,
}

impl EngineFacts {
    /// Whether the ledger holds the run while its engine still shows it as being worked on.
    pub fn is_held_only_in_ledger(&self) -> bool {
        self.is_held && self.row.state.valid().is_some_and(State::is_working)
    }
}

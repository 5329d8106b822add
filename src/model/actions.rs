//! A mapping's `actions`: what can be sent to an engine to recover one of its runs.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use strum::{Display, EnumIter, IntoEnumIterator};

use super::{Detail, Label, Tool};

/// An operation that runwatch can ask an engine (the system that owns a mapped database) to perform on a run.
#[derive(
    Clone, Copy, Debug, PartialEq, Eq, Display, EnumIter, Serialize, Deserialize, JsonSchema,
)]
#[strum(serialize_all = "snake_case")]
#[serde(rename_all = "snake_case")]
pub enum Operation {
    Cancel,
    Requeue,
    /// Keeps workers off the run until it is requeued.
    Hold,
    Succeed,
    Fail,
    /// Starts a run that has failed again, under the same id.
    Retry,
    /// Stores the result of a step that happened and was not recorded, and requeues the run.
    RecordStep,
    /// Binds a queued run to another version of the application.
    SetVersion,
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
    pub retry: Option<ActionTemplate>,
    pub record_step: Option<ActionTemplate>,
    pub set_version: Option<ActionTemplate>,
    /// A query for the name and number that `record_step` should store. It fills a [`NextStep`].
    pub next_step: Option<String>,
    /// A query for the newest version of the application that a run belongs to.
    pub newest_version: Option<String>,
}

impl Actions {
    pub fn get(&self, operation: Operation) -> Option<&ActionTemplate> {
        match operation {
            Operation::Cancel => &self.cancel,
            Operation::Requeue => &self.requeue,
            Operation::Hold => &self.hold,
            Operation::Succeed => &self.succeed,
            Operation::Fail => &self.fail,
            Operation::Retry => &self.retry,
            Operation::RecordStep => &self.record_step,
            Operation::SetVersion => &self.set_version,
        }
        .as_ref()
    }

    pub fn each_mut(&mut self) -> [&mut Option<ActionTemplate>; 8] {
        let Self { cancel, requeue, hold, succeed, fail, retry, record_step, set_version, .. } =
            self;
        [cancel, requeue, hold, succeed, fail, retry, record_step, set_version]
    }

    /// Replaces each statement, query and command by what `rewrite` makes of it.
    pub fn rewrite(&mut self, rewrite: impl Fn(&str) -> String) {
        for ActionTemplate { refuse_if, before, sql, command, .. } in
            self.each_mut().into_iter().flatten()
        {
            let texts = refuse_if.iter_mut().chain(&mut *before).chain(sql).chain(command);
            texts.for_each(|text| *text = rewrite(text));
            // A statement that needs a table which this version of the engine lacks is left blank.
            before.retain(|sql| !sql.trim().is_empty());
        }
        for query in self.next_step.iter_mut().chain(&mut self.newest_version) {
            *query = rewrite(query);
        }
    }

    /// Whether the mapping has `operation`, and runwatch may perform it.
    pub fn can(&self, operation: Operation) -> bool {
        self.writes != Some(false) && self.get(operation).is_some()
    }

    pub fn is_empty(&self) -> bool {
        *self == Self::default()
    }

    /// Whether runwatch may perform any operation at all.
    pub fn is_on(&self) -> bool {
        Operation::iter().any(|operation| self.can(operation))
    }

    /// Whether the engine rejects the writes of a worker that has lost its run.
    pub fn fences_old_worker(&self) -> bool {
        self.fences == Some(true)
    }

    pub fn has_statement(&self) -> bool {
        Operation::iter().filter_map(|operation| self.get(operation)).any(|it| it.sql.is_some())
    }

    /// Overrides a preset's actions with those that are set in `own`.
    pub fn amend(&mut self, mut own: Self) {
        for (template, given) in self.each_mut().into_iter().zip(own.each_mut()) {
            *template = given.take().or(template.take());
        }
        self.writes = own.writes.or(self.writes);
        self.fences = own.fences.or(self.fences);
        self.old_worker = own.old_worker.or(self.old_worker.take());
        self.lock = own.lock.or(self.lock.take());
        self.next_step = own.next_step.or(self.next_step.take());
        self.newest_version = own.newest_version.or(self.newest_version.take());
    }
}

/// A mapping's SQL statement or shell command for one operation, such as cancelling a run. The statement is preferred.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(try_from = "ActionTemplateInput")]
pub struct ActionTemplate {
    /// A table, or `table.column`, without which the action is left out, because that version cannot perform it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub needs: Option<String>,
    /// A query whose first row, if it yields one, refuses the action. Its two columns are the cause and the next step.
    pub refuse_if: Option<String>,
    /// Statements that run before `sql`, in its transaction. Each may change any number of rows.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub before: Vec<String>,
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
    Table {
        needs: Option<String>,
        refuse_if: Option<String>,
        #[serde(default)]
        before: Vec<String>,
        sql: Option<String>,
        command: Option<String>,
    },
}

impl TryFrom<ActionTemplateInput> for ActionTemplate {
    type Error = &'static str;

    fn try_from(typed: ActionTemplateInput) -> Result<Self, &'static str> {
        let (needs, refuse_if, before, sql, command) = match typed {
            ActionTemplateInput::Statement(sql) => (None, None, Vec::new(), Some(sql), None),
            ActionTemplateInput::Table { needs, refuse_if, before, sql, command } => {
                (needs, refuse_if, before, sql, command)
            }
        };
        let [refuse_if, sql, command] =
            [refuse_if, sql, command].map(|text| text.filter(|text| !text.trim().is_empty()));
        match (&sql, &command) {
            (None, None) => Err("an action needs a statement or a command"),
            (None, _) if refuse_if.is_some() || !before.is_empty() => {
                Err("`before` and `refuse_if` go with `sql`, and not with a command")
            }
            _ => Ok(Self { needs, refuse_if, before, sql, command }),
        }
    }
}

/// The SQL or shell command, with its values, that asks an engine to change a run. Answers show it as `sent`.
#[derive(Clone, Debug, PartialEq, Serialize, JsonSchema)]
pub struct EngineRequest {
    pub operation: Operation,
    /// The statements that run before `sql`, in its transaction.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub before: Vec<String>,
    pub sql: Option<String>,
    /// Only where there is no `sql`.
    pub command: Option<String>,
    /// What the statement binds, or the command has in its environment.
    pub values: Vec<(String, Option<String>)>,
}

/// What a mapping's `next_step` and `newest_version` queries found for one run. Each is read only where it is needed.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct EngineLookups {
    pub next_step: NextStep,
    /// The newest version of the application, if the run is bound to another.
    pub newer_version: Option<Label>,
}

/// What is known of the step that a run had begun, and whose result its engine has not stored.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct NextStep {
    /// The steps that other runs of the same job type took at this point, the most likely first.
    pub candidates: Vec<CandidateStep>,
    /// The names of the steps that any recent run has completed, by which a mistyped name is told.
    pub known_names: Vec<Tool>,
    /// The step's number, if it follows from the run's own steps.
    pub number: Option<i64>,
    /// The mapping's sentence on why there is no `number`, or on when that would be wrong.
    pub note: Option<String>,
}

/// A step that another run of the same job type took at the point where this run was cut off.
#[derive(Clone, Debug, PartialEq)]
pub struct CandidateStep {
    pub name: Tool,
    pub number: i64,
    /// What the step returned in one of those runs.
    pub result: Option<Detail>,
}

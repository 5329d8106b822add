//! How to read a database that has its own schema. Configured sources and presets share this format.

use std::collections::BTreeMap;
use std::str::FromStr;

use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};
use strum::IntoEnumIterator;

use super::{Actions, Queue, Scope, Setting, State, contains_word, did_you_mean};

/// A `[sources.NAME]` table or a preset: how to read and recover a database's runs. See docs/mappings.md.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(
    default,
    deny_unknown_fields,
    expecting = "a table such as [sources.NAME], with db = \"PATH\" in it"
)]
pub struct Mapping {
    /// `db`, `beats_from` and `ledger` may contain passwords, so they are removed once the configuration is read.
    pub db: Option<String>,
    pub beats_from: Option<String>,
    pub ledger: Option<String>,
    /// The source's name in a shared ledger. By default the name is derived from its location.
    pub identity: Option<String>,
    pub preset: Option<String>,
    /// The engine's name as people write it, such as `DBOS`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub title: Option<String>,
    pub schema: Option<String>,
    /// The tables by which a preset is recognised. `a|b` means either table, and `a.b` table `a` with column `b`.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub tables: Vec<String>,
    /// The job queues that a preset's engine runs on, and so outranks.
    #[serde(skip_serializing)]
    pub embeds: Vec<Embedding>,
    pub version: Option<Sql>,
    /// The results of the `version` query for which the preset has been tested.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub proved: Vec<String>,
    /// The doubts that `map` had about its draft. Reads are incomplete until a person has deleted them all.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub unresolved: Vec<String>,
    pub deletes_finished: Option<bool>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub ignore_paths: Vec<String>,
    pub runs: Option<Sql>,
    pub progress: Option<Sql>,
    pub heartbeats: Option<Sql>,
    pub live: Option<Sql>,
    pub recent: Option<Sql>,
    pub find: Option<Sql>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub failed: Option<Sql>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub of_type: Option<Sql>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub schedules: Option<Sql>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub services: Option<Sql>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub changes: Option<Sql>,
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub define: BTreeMap<String, Sql>,
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub states: BTreeMap<String, MappedState>,
    #[serde(skip_serializing_if = "PolicyTable::is_empty")]
    pub policy: PolicyTable,
    #[serde(skip_serializing_if = "Actions::is_empty")]
    pub actions: Actions,
}

impl Mapping {
    pub fn queries(&mut self) -> [&mut Option<Sql>; 12] {
        [
            &mut self.runs,
            &mut self.progress,
            &mut self.heartbeats,
            &mut self.live,
            &mut self.recent,
            &mut self.find,
            &mut self.failed,
            &mut self.of_type,
            &mut self.schedules,
            &mut self.services,
            &mut self.changes,
            &mut self.version,
        ]
    }

    /// Whether a resolved query has the word `table` in it, and so may read that table directly.
    pub fn names_table(&self, table: &str) -> bool {
        let (mut mapping, table) = (self.clone(), table.to_lowercase());

        let texts = mapping.queries().into_iter().filter_map(|query| query.as_ref()?.text());
        texts.map(str::to_lowercase).any(|text| contains_word(&text, &table))
    }

    /// Whether the mapping says how to read the runs, with a `runs` query or a preset.
    pub fn has_base(&self) -> bool {
        self.runs.is_some() || self.preset.is_some()
    }

    /// Whether the mapping has its own `runs` query and uses no preset.
    pub fn stands_alone(&self) -> bool {
        self.runs.is_some() && self.preset.is_none()
    }

    /// This preset, overridden by the keys that are set in `own`.
    pub fn amended(mut self, mut own: Self) -> Self {
        for (query, given) in self.queries().into_iter().zip(own.queries()) {
            *query = given.take().or(query.take());
        }
        self.schema = own.schema.or(self.schema);
        self.title = own.title.or(self.title);
        self.deletes_finished = own.deletes_finished.or(self.deletes_finished);
        self.ignore_paths.extend(own.ignore_paths);
        self.unresolved.extend(own.unresolved);
        self.define.extend(own.define);
        self.proved.extend(own.proved);
        self.identity = own.identity;
        self.actions.amend(own.actions);
        self.states
            .retain(|name, _| own.states.keys().all(|other| !other.eq_ignore_ascii_case(name)));
        self.states.extend(own.states);
        self.policy.0.extend(own.policy.0);
        self
    }

    /// runwatch's state for each of the source's state names, which are in upper case.
    pub fn state_names(&self) -> BTreeMap<String, State> {
        self.states.iter().map(|(theirs, ours)| (theirs.trim().to_uppercase(), ours.0)).collect()
    }
}

/// A job queue that an engine runs on, and how to tell the engine's jobs from any others in it.
#[derive(Clone, Debug, PartialEq, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Embedding {
    /// The name of the queue's preset.
    pub preset: String,
    /// The queue's table of jobs, or of kinds of job.
    pub table: String,
    /// An SQL condition that is true of the engine's rows in `table`.
    pub own_rows: String,
}

/// A query in a mapping, or a fragment of one: either plain text or a choice of texts.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(
    untagged,
    expecting = "SQL in quotes, or a table with the keys sql, sqlite, postgres, needs, if_readable and otherwise"
)]
pub enum Sql {
    Text(String),
    Choice(SqlChoice),
}

impl Sql {
    /// The SQL text; `None` for a choice that has not been resolved for a database.
    pub fn text(&self) -> Option<&str> {
        match self {
            Self::Text(text) => Some(text),
            Self::Choice(_) => None,
        }
    }
}

/// A query in a user's mapping, written as alternatives: for SQLite or PostgreSQL, or for a missing table or column.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct SqlChoice {
    pub sql: Option<String>,
    pub sqlite: Option<String>,
    pub postgres: Option<String>,
    /// A table, or `table.column`, without which `otherwise` is used.
    pub needs: Option<String>,
    /// Whether `otherwise` is also used where this role may not read every row of that table.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub if_readable: bool,
    pub otherwise: Option<String>,
}

/// The runwatch state that a mapping's `states` table gives to one of the database's own state names.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(try_from = "String")]
pub struct MappedState(pub State);

impl TryFrom<String> for MappedState {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        State::from_str(text.trim()).map(Self).map_err(|_| {
            let names: Vec<_> = State::iter().map(<&str>::from).collect();
            format!("expected one of {}{}", names.join(", "), did_you_mean(&text, names.clone()))
        })
    }
}

/// A mapping's `policy` table: settings for all runs and for single queues. A later setting overrides an earlier.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(try_from = "Map<String, Value>", into = "Map<String, Value>")]
pub struct PolicyTable(pub Vec<(Scope, Setting)>);

const QUEUES: &str = "queues";

impl PolicyTable {
    fn is_empty(&self) -> bool {
        self.0.is_empty()
    }
}

fn setting(key: &str, value: &Value) -> Result<Setting, String> {
    Setting::new(key, &value.as_str().map_or_else(|| value.to_string(), str::to_owned))
}

impl TryFrom<Map<String, Value>> for PolicyTable {
    type Error = String;

    fn try_from(mut table: Map<String, Value>) -> Result<Self, String> {
        let misplaced = "write a queue's settings under [sources.NAME.policy.queues.QUEUE]";
        let (queues, mut rules) = (table.remove(QUEUES).unwrap_or(Map::new().into()), Vec::new());
        for (key, value) in &table {
            if value.is_object() {
                return Err(format!("`{key}` is a table; {misplaced}"));
            }
            rules.push((Scope::default(), setting(key, value)?));
        }
        for (queue, settings) in queues.as_object().ok_or(misplaced)? {
            let scope = Scope { queue: Some(Queue::new(queue)), state: None };
            for (key, value) in settings.as_object().ok_or(misplaced)? {
                rules.push((scope.clone(), setting(key, value)?));
            }
        }
        Ok(Self(rules))
    }
}

impl From<PolicyTable> for Map<String, Value> {
    fn from(policy: PolicyTable) -> Self {
        let mut table = Value::Object(Self::new());
        for (scope, setting) in policy.0 {
            let target = match &scope.queue {
                Some(queue) => &mut table[QUEUES][queue.as_str()],
                None => &mut table,
            };
            target[setting.key()] = setting.value().into();
        }
        table.as_object().cloned().unwrap_or_default()
    }
}

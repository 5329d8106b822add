//! Describes a database's tables. Queries are built from this description, so plain, adopted and mapped databases share
//! one read path.

pub mod adopt;
pub mod columns;
pub mod detect;
pub mod embedded;
pub mod engines;
pub mod mapped;
pub mod migrations;
pub mod policy_row;
pub mod states;
pub mod table;
pub mod template;
pub mod trigger;
pub mod v1;

use std::collections::BTreeMap;
use std::sync::Arc;

use self::table::Table;
use super::driver::Driver;
use super::driver::value::Value;
use crate::model::*;

/// The table that marks a database as a snapshot, and records when it was taken.
pub const SNAPSHOT: &str = "runwatch_snapshot";
/// The name of a mapping's `deadline` column in a snapshot that version 0.1 took of a server.
pub const COPIED_DEADLINE: &str = "runwatch_deadline";
/// The table in which a snapshot of a mapped source stores that source's mapping.
pub const COPIED_MAPPING: &str = "runwatch_mapping";
/// The tables in which a snapshot of a server holds the results of a mapping's `schedules`, `services` and `changes`.
pub const COPIED_SCHEDULES: &str = "runwatch_schedules";
pub const COPIED_SERVICES: &str = "runwatch_services";
pub const COPIED_CHANGES: &str = "runwatch_changes";
pub const LIVE_INDEX: &str = "runwatch_live";
/// This index and those below only save time. A database that version 0.1 adopted may lack them.
pub const QUEUE_INDEX: &str = "runwatch_queued";
pub const SUBRUN_INDEX: &str = "runwatch_subruns";
pub const SEEN_LIVE_INDEX: &str = "runwatch_runs_live";
pub const ID_COLLATION_INDEX: &str = "runwatch_runs_spelling";
/// The indexes that find the newest finished runs of a queue or of a job type, each after its column.
pub const ENDED_INDEXES: [(&str, &str); 2] =
    [("queue", "runwatch_ended_queue"), ("job_type", "runwatch_ended_type")];

/// The tables, columns and indexes that a database was found to have when it was opened.
#[derive(Debug, Default)]
pub struct Schema {
    pub capabilities: Capabilities,
    /// The schema version of runwatch's tables; 0 where the database has none.
    pub version: usize,
    pub runs: Table,
    pub log: Option<Table>,
    pub beats: Option<Table>,
    pub schedules: Option<Table>,
    pub services: Option<Table>,
    pub keeps: RecordedTables,
    /// `runwatch_meta`; empty unless the database is adopted.
    pub meta: BTreeMap<String, String>,
    /// A mapped source's names for states, in upper case.
    pub states: BTreeMap<String, State>,
    pub has_live_index: bool,
    pub has_queue_index: bool,
    pub has_subrun_index: bool,
    /// The columns whose index of [`ENDED_INDEXES`] is there.
    pub indexed_when_ended: Vec<&'static str>,
    /// The mapping yields no `progress_seq` for a run, so its sequence is taken from the log.
    pub is_log_numbered: bool,
    /// The mapping yields neither `updated_at` nor `progress_at`, so a row does not say when its run ended.
    pub lacks_time_of_change: bool,
    /// The mapping from the configuration or a preset, with its queries resolved. It may be empty.
    pub mapping: Mapping,
    pub address: Arc<EngineAddress>,
    /// The job queues that the engine was read in place of.
    pub embedded: Vec<embedded::EmbeddedQueue>,
    /// How times with no zone are read, if there are any and the server is not on UTC.
    pub zone: Option<ZoneChoice>,
    /// Warnings about the schema, for the user.
    pub notes: Vec<String>,
    /// What an importer could not read.
    pub problems: Vec<Error>,
    /// A warning for each column that the mapping yields and runwatch does not know.
    pub unknown_columns: Vec<String>,
}

impl dyn Driver + '_ {
    /// Sets a row of `runwatch_meta`.
    pub(super) fn put_meta(&self, name: &str, value: Value) -> Result<()> {
        self.upsert("runwatch_meta", 1, &[("name", name.into()), ("value", value)])
    }
}

impl Schema {
    /// Whether the `runwatch_*` tables are there. A snapshot may have them too.
    pub fn is_adopted(&self) -> bool {
        self.capabilities.has_audit_log
    }

    pub fn is_mapped(&self) -> bool {
        self.capabilities.is_run_by_engine
    }

    /// The three public tables, in the order of [`columns::PUBLIC`].
    pub fn public(&self) -> [Option<&Table>; 3] {
        [Some(&self.runs), self.log.as_ref(), self.beats.as_ref()]
    }

    /// Whether `init` made this public table.
    pub fn is_ours(&self, table: &str) -> bool {
        self.meta.get("made_tables").is_some_and(|made| made.split(',').any(|name| name == table))
    }

    pub fn state(&self, cell: &Value) -> Stored<State> {
        let known = cell.text().and_then(|text| {
            let mapped = (!self.states.is_empty())
                .then(|| self.states.get(&text.trim_ascii().to_uppercase()))
                .flatten();
            mapped.copied().or_else(|| State::read(&text))
        });
        cell.stored(known)
    }
}

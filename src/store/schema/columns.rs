//! The columns of each table. What is selected, how a row is decoded, what a write sets and what
//! `init` declares all come from here.

use crate::model::*;
use crate::store::driver::value::Value;

pub const RUNS: &str = "agent_runs";
pub const LOG: &str = "run_progress";
pub const BEATS: &str = "heartbeats";

pub const AUDIT: &str = "runwatch_audit";
pub const EFFECTS: &str = "runwatch_effects";
pub const ENGINE_RUNS: &str = "runwatch_engine_runs";

pub const PARENT: &str = "parent_run_id";
/// A column that a mapping may yield, and that is read of finished runs only.
pub const CANCELLED_BY_ENGINE: &str = "cancelled_by_engine";

/// A column that runwatch expects in `agent_runs`, `run_progress` or `heartbeats`, used to create and check the table.
pub struct PublicColumn {
    pub name: &'static str,
    pub column_type: ColumnType,
    /// The constraint that the column gets if runwatch creates the table.
    pub constraint: Constraint,
    pub need: ColumnNeed,
}

/// The constraint, such as NOT NULL or PRIMARY KEY, that a column gets when runwatch creates its table.
#[derive(Clone, Copy, PartialEq, strum::Display)]
pub enum Constraint {
    #[strum(to_string = "")]
    Null,
    #[strum(to_string = " NOT NULL")]
    NotNull,
    #[strum(to_string = " NOT NULL PRIMARY KEY")]
    Key,
    #[strum(to_string = " DEFAULT 0")]
    Zero,
}

/// The type that a column of the run tables is created with, before it is spelt for SQLite or PostgreSQL.
#[derive(Clone, Copy, PartialEq)]
pub enum ColumnType {
    Text,
    Integer,
    Real,
    Time,
    /// The same type as `agent_runs.run_id`.
    RunId,
}

/// How much runwatch needs a public column, and so what happens if the owner's table lacks it.
#[derive(Clone, Copy, PartialEq, PartialOrd)]
pub enum ColumnNeed {
    /// Without the column, the table cannot be read.
    ToRead,
    /// Without the column, the database cannot be adopted.
    ToWrite,
    /// `runwatch_runs` or `runwatch_beats` stands in, and must have a column of that name.
    Optional,
    /// Like `Optional`, but the stand-in applies only under the token that it was stored with.
    OfLease,
    /// `runwatch_parents` stands in.
    OfFamily,
    /// Only a mapping yields the column. In an owner's table the name could mean anything, so it is ignored.
    OfMapping,
}

/// Defines a struct with one cell for each column of a row, for reading or writing that row.
macro_rules! cells {
    ($(#[$doc:meta])* $cells:ident { $($name:ident,)* }) => {
        $(#[$doc])*
        #[derive(Clone, Default)]
        pub struct $cells<'a> {
            $(pub $name: Value<'a>,)*
        }

        impl $cells<'static> {
            pub const NAMES: &[&str] = &[$(stringify!($name),)*];
            pub const WIDTH: usize = Self::NAMES.len();
        }

        #[allow(dead_code, reason = "not every table is both read and written whole")]
        impl<'a> $cells<'a> {
            /// The list for a SELECT, from the expression for each name.
            pub fn select(expression: impl Fn(&str) -> String) -> String {
                [$(expression(stringify!($name)),)*].join(", ")
            }

            /// Takes what `select` listed from the front of a row.
            pub fn take(row: &mut std::slice::Iter<'a, Value>) -> Self {
                Self { $($name: row.next().map_or(Value::Null, Value::borrowed),)* }
            }

            pub fn named(self) -> Vec<(&'static str, Value<'a>)> {
                vec![$((stringify!($name), self.$name),)*]
            }
        }
    };
}

/// Defines a public table's columns and cells. `=> field` names the field of [`Row`] that a column maps to.
macro_rules! table {
    ($list:ident, $cells:ident { $($name:ident: $column_type:ident $constraint:ident, $need:ident $(=> $field:ident)?;)* }) => {
        pub const $list: &[PublicColumn] = &[$(PublicColumn {
            name: stringify!($name),
            column_type: ColumnType::$column_type,
            constraint: Constraint::$constraint,
            need: ColumnNeed::$need,
        },)*];
        cells!($cells { $($name,)* });
        table!($list $cells $($($name $field)?)*);
    };
    ($list:ident $cells:ident) => {};
    ($list:ident $cells:ident $($name:ident $field:ident)+) => {
        impl $cells<'_> {
            /// Makes the chosen cells NULL.
            pub fn forget(&mut self, is_chosen: impl Fn(&PublicColumn) -> bool) {
                for column in $list.iter().filter(|column| is_chosen(column)) {
                    match column.name {
                        $(stringify!($name) => self.$name = Value::Null,)+
                        _ => {}
                    }
                }
            }

            pub fn read_into(&self, row: &mut Row) {
                $(row.$field = Field::read(&self.$name);)+
            }

            /// The cells for `row`, by column name. `time` formats a time for the named column.
            pub fn written(row: &Row, time: impl Fn(&'static str, Time) -> Value<'static>) -> Vec<(&'static str, Value<'static>)> {
                vec![$((stringify!($name), row.$field.write(|at| time(stringify!($name), at))),)+]
            }
        }
    };
}

table!(RUN_COLUMNS, RunCells {
    run_id: Text Key, ToRead;
    state: Text NotNull, ToRead;
    progress_seq: Integer Zero, ToRead => seq;
    progress_kind: Text Null, ToRead => kind;
    progress_at: Time Null, ToRead => progress_at;
    updated_at: Time Null, ToRead => updated_at;
    lease_token: Integer Null, ToRead => token;
    lease_owner: Text Null, OfLease => owner;
    leased_at: Time Null, OfLease => leased_at;
    queue: Text Null, Optional => queue;
    created_at: Time Null, Optional => created_at;
    not_before: Time Null, Optional => not_before;
    current_tool: Text Null, OfLease => current_tool;
    retry_count: Integer Null, OfLease => retry_count;
    parent_run_id: Text Null, OfFamily => parent;
    deadline: Time Null, OfMapping => deadline;
});

table!(LOG_COLUMNS, LogCells {
    run_id: RunId NotNull, ToRead;
    progress_seq: Integer NotNull, ToRead;
    kind: Text NotNull, ToRead;
    detail_json: Text Null, ToWrite;
    recorded_at: Time Null, ToRead;
});

table!(BEAT_COLUMNS, BeatCells {
    worker_id: Text NotNull, ToRead;
    ts: Time Null, ToRead;
    seq: Integer Null, ToWrite;
    state: Text Null, ToWrite;
    incarnation: Text Null, Optional;
    interval_s: Real Null, Optional;
});

cells!(
    /// A row of `runwatch_runs`, without its key and the stand-ins for optional columns.
    TrackingCells { token, state, token_at, token_seq, state_at, unblocked_at, top_token, claims, revision, revision_of, record, }
);

cells!(
    /// A row of `runwatch_audit`, without its `source`.
    AuditCells {
        id, run_id, at, seq, action, actor, reason, worker, state_before, token_before, state_after,
        token_after, evidence, image, effect, same_fence,
    }
);

cells!(
    /// Optional columns that an owner or a mapping may report for a run. runwatch only reads them.
    ReportedCells { label, last_error, attempts, heartbeat_at, owner_gone, heartbeat_every_s, wakes_at, answered_at, waits_for, service, }
);
cells!(
    /// Optional columns that decide when a run is started. runwatch only reads them.
    DispatchCells { job_type, priority, lock_key, partition_key, app_version, }
);
cells!(
    /// Optional columns that say what a run was doing. They are selected for one run at a time, so they may be costly.
    WorkCells { input, current_input, question, }
);
/// In an owner's table these names could mean anything, so only a mapping yields them.
pub const REPORTED_BY_MAPPINGS: [&str; 9] = [
    CANCELLED_BY_ENGINE,
    "heartbeat_every_s",
    "wakes_at",
    "answered_at",
    "waits_for",
    "service",
    "lock_key",
    "partition_key",
    "app_version",
];

cells!(
    /// A row of a mapping's `schedules` query.
    ScheduleCells { name, queue, due_at, last_at, cron, timezone, every_s, }
);
cells!(
    /// A row of a mapping's `services` query.
    ServiceCells { name, heartbeat_at, heartbeat_every_s, }
);
cells!(
    /// A row of a mapping's `changes` query.
    ChangeCells { run_id, at, state, seq, event, reason, worker, wakes_at, }
);
/// A column that a mapping's `runs` may yield, and that is read only for `--at` and `history`.
pub const FIRST_STARTED_AT: &str = "first_started_at";
/// A column that a mapping's `progress` may yield, and that is read only for `--at` and `history`.
pub const STEP_WAKES_AT: &str = "wakes_at";

impl DispatchCells<'_> {
    pub fn read(&self) -> Dispatch {
        Dispatch {
            job_type: self.job_type.name(JobType::new),
            priority: self.priority.count(),
            lock: self.lock_key.name(Label::new),
            partition: self.partition_key.name(Label::new),
            version: self.app_version.name(Label::new),
        }
    }
}

/// The column that a mapping's `live`, `recent` and `find` queries identify a run by, if not by its id.
pub const RUN_KEY: &str = "run_key";
/// A column that a mapping's `runs` may yield: SQLite's rowid, by which a scan of all runs is split into short ones.
pub const ROW_ID: &str = "row_id";

cells!(
    /// Optional columns that a mapping may yield for a step. They become members of the event's detail.
    StepCells { step, input, output, error, }
);

/// Each public table, with its columns and the one that says when a row arrived.
pub const PUBLIC: [(&str, &[PublicColumn], &str); 3] = [
    (RUNS, RUN_COLUMNS, "updated_at"),
    (LOG, LOG_COLUMNS, "recorded_at"),
    (BEATS, BEAT_COLUMNS, "ts"),
];

/// The names of the columns whose need `fits`.
pub fn names(columns: &[PublicColumn], fits: impl Fn(ColumnNeed) -> bool) -> Vec<&'static str> {
    columns.iter().filter(|column| fits(column.need)).map(|column| column.name).collect()
}

/// The columns of `agent_runs` for which `runwatch_runs` stands in.
pub fn optional() -> Vec<&'static str> {
    names(RUN_COLUMNS, |need| matches!(need, ColumnNeed::Optional | ColumnNeed::OfLease))
}

impl ColumnType {
    /// The SQL type to declare. `time` is the database's type for times, and `id` the type of a run's id.
    pub fn declared<'a>(self, time: &'a str, id: &'a str) -> &'a str {
        match self {
            Self::Text => "TEXT",
            Self::Integer => "BIGINT",
            Self::Real => "DOUBLE PRECISION",
            Self::Time => time,
            Self::RunId => id,
        }
    }
}

/// Converts a field of a run's [`Row`] from and to a database value, for reading and writing `agent_runs`.
trait Field {
    fn read(cell: &Value) -> Self;
    fn write(&self, time: impl Fn(Time) -> Value<'static>) -> Value<'static>;
}

macro_rules! fields {
    ($($type:ty: |$cell:ident| $read:expr, |$field:ident, $time:tt| $write:expr;)*) => {$(
        impl Field for $type {
            fn read($cell: &Value) -> Self {
                $read
            }

            fn write(&self, $time: impl Fn(Time) -> Value<'static>) -> Value<'static> {
                let $field = self;
                $write
            }
        }
    )*};
}

fields! {
    StoredTime: |cell| cell.stamp(), |at, time| at.valid().map_or(Value::shown(at.invalid()), time);
    Stored<Seq>: |cell| cell.stored(cell.int().map(Seq)), |seq, _| seq.valid().into();
    Stored<Token>: |cell| cell.stored(cell.int().map(Token)), |token, _| token.valid().into();
    Option<i64>: |cell| cell.int(), |count, _| (*count).into();
    Option<Kind>: |cell| cell.name(Kind::from), |kind, _| Value::shown(kind.as_ref());
    Option<WorkerId>: |cell| cell.name(WorkerId::new), |id, _| Value::shown(id.as_ref());
    Option<RunId>: |cell| cell.name(RunId::new), |id, _| Value::shown(id.as_ref());
    Option<Queue>: |cell| cell.name(Queue::new), |queue, _| Value::shown(queue.as_ref());
    Option<Tool>: |cell| cell.name(Tool::new), |tool, _| Value::shown(tool.as_ref());
}

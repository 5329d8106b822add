//! The facts that `doctor` reads from a database before it judges them.

use std::collections::BTreeMap;
use std::fmt;

use super::{RecordedTables, Span, State, Stored, StoredTime};

/// How many of the newest events, and of the newest heartbeats, `doctor` inspects one by one.
pub const SAMPLE_ROWS: usize = 10_000;

/// How often `doctor` found one kind of fault, with the first few examples. Prints as `a, b, c and 4 more`.
#[derive(Clone, Debug, Default)]
pub struct FaultCases {
    pub count: u64,
    examples: Vec<String>,
}

impl FaultCases {
    const NAMED: usize = 3;

    pub fn add(&mut self, example: impl fmt::Display) {
        self.count += 1;
        if self.examples.len() < Self::NAMED {
            self.examples.push(example.to_string());
        }
    }

    pub fn any(&self) -> bool {
        self.count > 0
    }
}

impl<T: fmt::Display> FromIterator<T> for FaultCases {
    fn from_iter<I: IntoIterator<Item = T>>(examples: I) -> Self {
        let mut cases = Self::default();
        examples.into_iter().for_each(|example| cases.add(example));
        cases
    }
}

impl fmt::Display for FaultCases {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.examples.join(", "))?;
        match self.count - self.examples.len() as u64 {
            0 => Ok(()),
            more => write!(f, " and {more} more"),
        }
    }
}

/// Where a database is stored, with what `doctor` learned about that storage.
#[derive(Clone, Debug)]
pub enum Storage {
    File(FileFacts),
    Server(ServerFacts),
    /// Behind an HTTP API, such as D1, that reveals nothing about its storage.
    Hosted,
}

/// What `doctor` checks about a SQLite file: its integrity, size, write-ahead log, permissions and write lock.
#[derive(Clone, Debug)]
pub struct FileFacts {
    pub bytes: u64,
    /// False if the integrity check was skipped, because it would have blocked an engine's writes.
    pub is_checked: bool,
    /// The errors that SQLite's integrity check found.
    pub damage: FaultCases,
    /// `None` where the database uses a rollback journal.
    pub wal_bytes: Option<u64>,
    pub owner: u32,
    /// The `-wal`, `-shm` and `-journal` files that the database's owner may be unable to write.
    pub foreign_files: FaultCases,
    pub is_world_writable: bool,
    pub medium: FileSystemKind,
    pub lock: Option<HeldLock>,
}

/// Whether a SQLite file is on a disk, in memory or on a network share, so that `doctor` can warn of unsafe storage.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum FileSystemKind {
    Disk,
    Memory,
    Network,
    Unknown,
}

/// What `doctor` checks about a PostgreSQL server: its version, settings that could lose commits, and a held lock.
#[derive(Clone, Debug)]
pub struct ServerFacts {
    pub version: String,
    /// Settings and tables that let a crash undo a commit.
    pub volatile: FaultCases,
    pub lock: Option<HeldLock>,
}

/// A process that `doctor` found blocking other writers: it has held a database lock for at least `held`.
#[derive(Clone, Copy, Debug)]
pub struct HeldLock {
    pub pid: i64,
    pub held: Span,
}

/// What `doctor` found missing or unknown among a database's tables, columns, indexes and triggers.
#[derive(Clone, Debug, Default)]
pub struct SchemaFacts {
    pub keeps: RecordedTables,
    pub lacking_columns: Vec<&'static str>,
    /// The tables, indexes and triggers that `init` added and someone dropped.
    pub dropped: FaultCases,
    /// The columns that a mapping's queries return and runwatch does not know.
    pub unknown_columns: FaultCases,
}

/// The faults that `doctor` found by comparing every run's row, finished or not, with its progress log.
#[derive(Clone, Debug, Default)]
pub struct RowCounts {
    pub runs: u64,
    pub events: u64,
    /// Run ids that have more than one row.
    pub duplicate_ids: FaultCases,
    pub unreadable: FaultCases,
    pub log_behind: FaultCases,
    pub log_ahead: FaultCases,
    pub gaps: FaultCases,
    /// Runs whose log has the same sequence number twice.
    pub repeats: FaultCases,
    pub bad_tokens: FaultCases,
    /// Working runs with a NULL token, which no fenced update can match.
    pub no_token: FaultCases,
    pub bad_times: FaultCases,
    pub future_times: FaultCases,
}

/// What the audit log shows about fencing tokens, which `doctor` uses to check that writes are fenced.
#[derive(Clone, Debug, Default)]
pub struct TokenHistory {
    pub claims: u64,
    pub plain_claims: u64,
    pub refusals: u64,
    pub went_back: FaultCases,
    /// Runs that plain SQL moved into a working state without raising the token.
    pub claims_with_old_token: FaultCases,
}

/// The counts and faults, such as bad timestamps, that `doctor` found in a sample of the newest events and heartbeats.
#[derive(Clone, Debug, Default)]
pub struct RecentSample {
    pub events: u64,
    pub beats: u64,
    pub kinds: BTreeMap<String, u64>,
    /// How many progress events have no detail, so that a repeat of them cannot be detected.
    pub events_without_detail: u64,
    /// Runs with steps that differ only in an attempt counter, which hides that they are repeats.
    pub hidden_repeats: FaultCases,
    pub bad_times: FaultCases,
    pub future_times: FaultCases,
    /// Events dated well before the event that they follow.
    pub backward_times: FaultCases,
}

/// Everything that `doctor` reads from a database's tables.
#[derive(Clone, Debug)]
pub struct DoctorFacts {
    pub schema: SchemaFacts,
    pub counts: RowCounts,
    pub tokens: TokenHistory,
    pub sample: RecentSample,
}

/// One run's row and its log's counts, which `doctor` compares to find bad cells, gaps and mismatches.
pub struct RowAndLogCounts {
    pub id: Option<String>,
    pub state: Stored<State>,
    pub seq: Stored<i64>,
    pub token: Stored<i64>,
    /// The row's timestamps, each as column name, parsed time and stored text.
    pub times: [(&'static str, StoredTime, String); 2],
    /// `None` if the database has no progress log.
    pub log: Option<LogSize>,
}

/// The highest sequence number and event counts of one run's log, from which `doctor` finds gaps and duplicates.
pub struct LogSize {
    pub head: u64,
    pub events: u64,
    pub distinct_seqs: u64,
}

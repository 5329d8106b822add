//! What `doctor` reads before it judges.

use std::collections::BTreeMap;
use std::fmt;

use super::{KeptTables, Span, Stamp, State, Stored, excerpt};

/// How many of the newest events, and of the newest beats, are looked at one by one.
pub const SAMPLE_ROWS: usize = 10_000;

/// A count of something found, with the first few to look at.
#[derive(Clone, Debug, Default)]
pub struct Cases {
    pub count: u64,
    examples: Vec<String>,
}

impl Cases {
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

impl<T: fmt::Display> FromIterator<T> for Cases {
    fn from_iter<I: IntoIterator<Item = T>>(examples: I) -> Self {
        let mut cases = Self::default();
        examples.into_iter().for_each(|example| cases.add(example));
        cases
    }
}

impl fmt::Display for Cases {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.examples.join(", "))?;
        match self.count - self.examples.len() as u64 {
            0 => Ok(()),
            more => write!(f, " and {more} more"),
        }
    }
}

#[derive(Clone, Debug)]
pub enum Storage {
    File(FileFacts),
    Server(ServerFacts),
    /// Behind an API that tells nothing of how it is kept.
    Hosted,
}

#[derive(Clone, Debug)]
pub struct FileFacts {
    pub bytes: u64,
    /// False where that check would have held up an engine.
    pub is_checked: bool,
    /// What SQLite's own check found.
    pub damage: Cases,
    /// `None` where the database uses a rollback journal.
    pub wal_bytes: Option<u64>,
    pub owner: u32,
    /// The `-wal`, `-shm` and `-journal` files that the database's owner may be unable to write.
    pub foreign_files: Cases,
    pub is_world_writable: bool,
    pub medium: Medium,
    pub lock: Option<HeldLock>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Medium {
    Disk,
    Memory,
    Network,
    Unknown,
}

#[derive(Clone, Debug)]
pub struct ServerFacts {
    pub version: String,
    /// Settings and tables that let a crash undo a commit.
    pub volatile: Cases,
    pub lock: Option<HeldLock>,
}

/// A writer that has held its lock, and committed nothing, for at least `held`.
#[derive(Clone, Copy, Debug)]
pub struct HeldLock {
    pub pid: i64,
    pub held: Span,
}

#[derive(Clone, Debug)]
pub struct SchemaFacts {
    pub keeps: KeptTables,

    pub lacking_columns: Vec<&'static str>,
    /// What `init` added and someone dropped.
    pub dropped: Cases,
    /// The columns of a mapping that are not read.
    pub strays: Cases,
}

/// Every run, finished or not, against its log.
#[derive(Clone, Debug, Default)]
pub struct RowCounts {
    pub runs: u64,
    pub events: u64,
    pub twins: Cases,
    pub unreadable: Cases,
    pub log_behind: Cases,
    pub log_ahead: Cases,
    pub gaps: Cases,
    pub repeats: Cases,
    pub bad_tokens: Cases,
    /// Working runs with a NULL token, which no fenced update can match.
    pub no_token: Cases,
    pub bad_times: Cases,
    pub future_times: Cases,
}

/// The audit log's changes of token.
#[derive(Clone, Debug, Default)]
pub struct TokenHistory {
    pub claims: u64,
    pub plain_claims: u64,
    pub refusals: u64,
    pub went_back: Cases,
    /// Plain SQL took a run into a working state and left its token as it was.
    pub unraised: Cases,
}

/// The newest events and beats.
#[derive(Clone, Debug, Default)]
pub struct Sample {
    pub events: u64,
    pub beats: u64,
    pub kinds: BTreeMap<String, u64>,
    /// Events that count, and have no detail by which a repeat could be told.
    pub bare_events: u64,
    /// Runs with steps that would be repeats but for a count of tries.
    pub counted_tries: Cases,
    pub bad_times: Cases,
    pub future_times: Cases,
    /// Events dated well before the event that they follow.
    pub backward_times: Cases,
}

#[derive(Clone, Debug)]
pub struct DoctorFacts {
    pub shape: SchemaFacts,
    pub counts: RowCounts,
    pub tokens: TokenHistory,
    pub sample: Sample,
}

/// One run's row, finished or not, and the size of its log.
pub struct RunSummary {
    pub id: Option<String>,
    pub state: Stored<State>,
    pub seq: Stored<i64>,
    pub token: Stored<i64>,
    /// Each with its column's name and its text.
    pub times: [(&'static str, Stamp, String); 2],
    /// `None` where no log is kept.
    pub log: Option<LogSize>,
}

pub struct LogSize {
    pub head: u64,
    pub events: u64,
    /// Distinct sequences.
    pub places: u64,
}

impl Sample {
    pub fn count_kind(&mut self, kind: &str) {
        *self.kinds.entry(excerpt(kind, 60)).or_default() += 1;
    }
}

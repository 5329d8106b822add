//! Newtypes for names and counters, so that one cannot be passed for another.

use std::borrow::Borrow;
use std::fmt;
use std::str::FromStr;

use arcstr::ArcStr;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{NAME_BYTES, TEXT_BYTES, excerpt, redact};

pub const LABEL_CHARACTERS: usize = 32;

/// Defines string newtypes. `parse` validates a user's input, and `new` accepts whatever is already stored.
macro_rules! text_types {
    ($($(#[$doc:meta])* $name:ident, $what:literal, $limit:expr;)*) => {$(
        $(#[$doc])*
        #[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize, JsonSchema)]
        #[serde(transparent)]
        pub struct $name(#[schemars(with = "String")] ArcStr);

        impl $name {
            pub fn new(text: impl Into<ArcStr>) -> Self {
                Self(text.into())
            }

            pub fn as_str(&self) -> &str {
                &self.0
            }
        }

        impl Borrow<str> for $name {
            fn borrow(&self) -> &str {
                self.as_str()
            }
        }

        impl FromStr for $name {
            type Err = String;

            fn from_str(text: &str) -> Result<Self, String> {
                check(text, $what, $limit).map(|()| Self::new(text))
            }
        }

        impl fmt::Display for $name {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                f.write_str(self.as_str())
            }
        }
    )*};
}

text_types! {
    /// Names a run within one database.
    RunId, "a run id", NAME_BYTES;
    /// Names a worker across its restarts.
    WorkerId, "a worker id", NAME_BYTES;
    /// Names one lifetime of a worker's process, so that heartbeats after a restart do not vouch for an old lease.
    Incarnation, "an incarnation", NAME_BYTES;
    /// Names a queue within one database.
    Queue, "a queue", NAME_BYTES;
    /// Names the kind of work that a run does: its task, workflow or DAG.
    JobType, "a job type", NAME_BYTES;
    /// A worker's name for a side effect, such as a payment. It is the same in every attempt, to prevent repeats.
    EffectKey, "an effect key", NAME_BYTES;
    /// An idempotency key, which makes a progress event safe to send twice.
    ProgressKey, "an idempotency key", NAME_BYTES;
    /// The name of the tool that a worker is calling.
    Tool, "a tool name", NAME_BYTES;
    /// A readable name for a run, such as its task's name.
    Label, "a label", NAME_BYTES;
    /// The person or watchdog that performed an action.
    Actor, "an actor", NAME_BYTES;
    /// The name by which output refers to a run database: its path, or its name in the configuration.
    SourceName, "a source name", NAME_BYTES;
    /// Free text for people, such as a reason, evidence or a next action.
    Note, "this text", TEXT_BYTES;
}

impl Note {
    /// Parses an operator's text and masks its secrets, since it is also stored outside the audit log.
    pub fn parse_redacted(text: &str) -> Result<Self, String> {
        redact(text).parse()
    }
}

impl SourceName {
    /// The name for the start of a message, where a colon follows it. `agents:` brings its own.
    pub fn before_colon(&self) -> &str {
        self.as_str().trim_end_matches(':')
    }
}

impl RunId {
    /// The id with its label, for display: `6 (send_mail)`.
    pub fn labelled(&self, label: Option<&Label>) -> String {
        match label.filter(|label| label.0 != self.0) {
            Some(label) => format!("{self} ({})", excerpt(&label.0, LABEL_CHARACTERS)),
            None => self.to_string(),
        }
    }
}

fn check(text: &str, what: &str, limit: usize) -> Result<(), String> {
    if text.trim().is_empty() {
        Err(format!("{what} cannot be empty"))
    } else if text.len() > limit {
        Err(format!("{what} may hold {limit} bytes; this has {}", text.len()))
    } else if text.contains('\0') {
        Err(format!("{what} cannot hold a NUL character"))
    } else {
        Ok(())
    }
}

macro_rules! counters {
    ($($(#[$doc:meta])* $name:ident;)*) => {$(
        $(#[$doc])*
        #[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize, JsonSchema)]
        #[serde(transparent)]
        pub struct $name(pub i64);

        impl $name {
            /// The next number. `None` on overflow, since a number must never be used twice.
            pub fn next(self) -> Option<Self> {
                self.0.checked_add(1).map(Self)
            }
        }

        impl FromStr for $name {
            type Err = String;

            fn from_str(text: &str) -> Result<Self, String> {
                text.trim().parse().map(Self).map_err(|_| "expected a whole number, such as 42".to_owned())
            }
        }

        impl fmt::Display for $name {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                self.0.fmt(f)
            }
        }
    )*};
}

counters! {
    /// A fencing token. It only rises, and is never issued twice for a run.
    Token;
    /// The sequence number of an event in a run's progress log. A run's own shows how far it has got.
    Seq;
}

impl Actor {
    /// The prefix that distinguishes a watchdog from a person in stored records.
    const WATCHDOG: &str = "watchdog@";

    pub fn watchdog(name: &str) -> Self {
        Self::new(format!("{}{name}", Self::WATCHDOG))
    }

    pub fn is_watchdog(&self) -> bool {
        self.0.starts_with(Self::WATCHDOG)
    }
}

/// Counts the attempts at one side effect, from 1, so that a worker's report can say which attempt it is about.
#[derive(
    Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema,
)]
pub struct Try(pub u32);

impl Try {
    pub const FIRST: Self = Self(1);

    pub fn next(self) -> Self {
        Self(self.0.saturating_add(1))
    }

    /// Whether an earlier try exists, with which a report about this one could be confused.
    pub fn is_repeat(self) -> bool {
        self > Self::FIRST
    }
}

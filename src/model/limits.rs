//! Bounds on what runwatch accepts and on what it loads from a database.

/// The limit for run ids, worker ids, queues, keys, tool names and actors.
pub const NAME_BYTES: usize = 1024;
/// The limit for reasons, evidence, next actions and heartbeat states.
pub const TEXT_BYTES: usize = 64 * 1024;
/// The limit for details and payloads. A larger one that another program stored is reported by its size.
pub const JSON_BYTES: usize = 4 * 1024 * 1024;
/// The limit for a stored detail that is loaded only to check whether it repeats another.
pub const COMPARED_DETAIL_BYTES: usize = 64 * 1024 * 1024;
/// How deeply arrays and objects may be nested.
pub const JSON_DEPTH: usize = 100;
/// The limit for a boundary's detail in a list of many runs.
pub const LISTED_DETAIL_BYTES: usize = 4 * 1024;
/// How many attempts and late results an effect keeps. The audit log keeps them all.
pub const EFFECT_NOTES: usize = 50;
/// The limit for a payload in an environment variable. Linux refuses to start a program with one of 128 KiB.
pub const VARIABLE_BYTES: usize = 100 * 1024;
/// The largest hook event that is held in memory. A larger one is hashed as it is read.
pub const HOOK_EVENT_BYTES: usize = 16 * 1024 * 1024;
/// The longest line of a coding agent's transcript that is read.
pub const TRANSCRIPT_ROW_BYTES: usize = 16 * 1024 * 1024;
/// How many of one worker's newest heartbeats are loaded.
pub const BEATS_PER_WORKER: usize = 64;
/// How many of those are read to see whether a worker is alive. Each is likely to be on a page of its own.
pub const BEATS_AT_FIRST: usize = 8;
/// Rows are only roughly in time order, so a search from the newest goes on until this many in a row are too old.
pub const OLD_ROWS_IN_A_ROW: usize = 1000;

//! What a run was doing: its input, its calls and its question, as they are read from its source.

use super::{Detail, Event, prefixed};

/// In a decoded Python object: the member that names its class.
pub const CLASS_MEMBER: &str = "__class__";
/// In a decoded Python object: the member that lists the arguments of its constructor.
pub const ARGUMENTS_MEMBER: &str = "__args__";

/// The decoded data of one run. It is read only to show that run to a person, and is no part of its `Facts`, so that
/// it cannot reach a verdict, a notification or the audit log.
#[derive(Clone, Debug, Default)]
pub struct StoredWork {
    pub input: Option<Detail>,
    /// The arguments of the call in flight.
    pub current_input: Option<Detail>,
    pub question: Option<Detail>,
    /// The newest event that reports a call, whether or not the call succeeded.
    pub last_call: Option<Event>,
    /// The name of the engine that runs it, as people write it.
    pub engine: Option<String>,
}

/// Stands for a value that is not shown, by its type and size: `<binary data, 52 bytes>`.
pub fn placeholder(what: &str, bytes: usize, note: Option<&str>) -> String {
    format!("<{what}, {bytes} bytes{}>", prefixed(", ", note))
}

//! Reads the record at length: timelines, and what a past moment is rebuilt from.

mod beats;
mod entries;
mod past;

pub use self::entries::Slice;

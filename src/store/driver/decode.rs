//! Decodes the values that engines serialise into their columns. No stored code is ever executed.
//!
//! Each format is rewritten straight into JSON text. A tree of values would take tens of times the stored size.

mod cbor;
mod devalue;
mod msgpack;
mod paths;
mod pickle;
mod writer;

use std::borrow::Cow;

use base64::Engine;
use base64::prelude::BASE64_STANDARD;

use self::writer::{BINARY, JsonWriter};
use super::value::Value;
use crate::model::*;

const PICKLE: &str = "Python pickle";

/// Decodes a cell as MessagePack, CBOR, a pickle, devalue, superjson or JSON, or else takes it as text. Binary data may
/// arrive in PostgreSQL's hex form, `\x…`. NULL and an encoded null give `None`.
pub fn json(cell: &Value) -> Option<Detail> {
    json_without(cell, &[])
}

/// As [`json`], without the members at `ignored`, which are dotted paths such as `tool_calls.id`.
pub fn json_without(cell: &Value, ignored: &[String]) -> Option<Detail> {
    let mut value = match cell {
        Value::Null => return None,
        Value::Int(_) | Value::Real(_) => {
            cell.int().map_or_else(|| Detail::of(&cell.number()), |number| Detail::of(&number))
        }
        Value::Text(bytes) => match unhexed(bytes) {
            Some(bytes) => from_binary(&bytes),
            None => from_text(bytes),
        },
        Value::Blob(bytes) => {
            from_binary(&unhexed(bytes).map_or(Cow::Borrowed(&**bytes), Cow::Owned))
        }
    };
    if is_superjson(value.as_json()) {
        // A path may start at the envelope, as the stored text has it, or at the value inside.
        let envelope = paths::without(value, ignored);
        value = Detail::from_json(json_member(envelope.as_json(), "json")?.to_owned());
    }
    Some(paths::without(value, ignored)).filter(|value| value.as_json() != "null")
}

/// A cell as short text for a person. An error becomes `Type: message`, as far as it names both.
pub fn text(cell: &Value) -> Option<String> {
    Some(excerpt(&error_text(json(cell)?.as_json())?, NAME_BYTES))
}

/// Stands for a value that is too large to load. `start` is its first few bytes, and `size` its stored size.
pub fn unloaded(start: &Value, size: usize) -> Detail {
    let (format, size) = match start {
        Value::Text(hex) if hex.starts_with(br"\x") => (BINARY, size.saturating_sub(2) / 2),
        Value::Text(text) if is_base64_pickle(text) => (PICKLE, size),
        Value::Text(text) | Value::Blob(text) if matches!(text.first(), Some(b'{' | b'[')) => {
            ("JSON", size)
        }
        Value::Blob(_) => (BINARY, size),
        _ => ("text", size),
    };
    Detail::of(&placeholder(format, size, None))
}

fn unhexed(text: &[u8]) -> Option<Vec<u8>> {
    hex::decode(text.strip_prefix(br"\x")?).ok()
}

fn is_base64_pickle(text: &[u8]) -> bool {
    let start = text.get(..4).filter(|start| start.starts_with(b"gA"));
    start
        .and_then(|start| BASE64_STANDARD.decode(start).ok())
        .is_some_and(|it| matches!(it[..], [0x80, 2..=5, _]))
}

/// Runs one format's reader on `bytes`. `None` if they are not in that format.
fn attempt(read: fn(&[u8], &mut JsonWriter) -> Option<()>, bytes: &[u8]) -> Option<Detail> {
    let mut writer = JsonWriter::for_source_of(bytes.len());
    read(bytes, &mut writer).and_then(|()| writer.finish())
}

fn from_text(bytes: &[u8]) -> Detail {
    if is_base64_pickle(bytes)
        && let Ok(pickle) = BASE64_STANDARD.decode(bytes)
    {
        let undecoded = || Detail::of(&writer::undecoded(PICKLE, &pickle));
        return attempt(pickle::read, &pickle).unwrap_or_else(undecoded);
    }
    attempt(devalue::read, bytes).unwrap_or_else(|| match writer::as_text(bytes) {
        Some(text) => Detail::from_stored(text),
        None => Detail::of(&writer::undecoded(BINARY, bytes)),
    })
}

/// Binary formats carry no name, and most bytes are a valid series of MessagePack values. So the formats are tried
/// from the most distinctive to the least.
fn from_binary(bytes: &[u8]) -> Detail {
    if bytes.first().is_none_or(u8::is_ascii) {
        return from_text(bytes);
    }
    let series = || str::from_utf8(bytes).is_err().then(|| attempt(msgpack::read_series, bytes))?;
    attempt(pickle::read, bytes)
        .or_else(|| cbor::is_marked(bytes).then(|| attempt(cbor::read, bytes))?)
        .or_else(|| attempt(msgpack::read, bytes))
        .or_else(|| attempt(cbor::read, bytes))
        .or_else(series)
        .unwrap_or_else(|| from_text(bytes))
}

/// Whether `json` is superjson's envelope: the value as `json`, beside a description of its types or the format's name.
fn is_superjson(json: &str) -> bool {
    let has_types =
        || json_member(json, "meta").and_then(|meta| json_member(meta, "values")).is_some();
    json.starts_with(r#"{"json":"#) && (json.ends_with(r#":"superjson"}"#) || has_types())
}

#[cfg(test)]
mod tests;

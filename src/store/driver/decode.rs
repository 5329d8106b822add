//! Decodes the values that engines serialise into their columns. No stored code is ever executed.

mod bytes;
mod pickle;

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use serde_json::Value as Json;

use self::bytes::lossless;
use super::value::Value;
use crate::model::*;

/// How deeply nested MessagePack extension values are unpacked.
const MAX_EXTENSION_DEPTH: usize = 8;

/// Decodes a cell as MessagePack, a base64 pickle or JSON, or else takes it as text. Binary data
/// may arrive in PostgreSQL's hex form, `\x…`.
pub fn json(cell: &Value) -> Json {
    let (Value::Text(bytes) | Value::Blob(bytes)) = cell else {
        return cell.int().map(Json::from).or(cell.number().map(Json::from)).unwrap_or_default();
    };
    let unhexed = bytes.strip_prefix(br"\x").and_then(|digits| hex::decode(digits).ok());
    let is_binary = unhexed.is_some() || matches!(cell, Value::Blob(_));
    let bytes = unhexed.as_deref().unwrap_or(bytes);
    let packed = || unpack(bytes, 0).filter(|_| is_binary && !bytes[0].is_ascii());
    let pickled =
        || pickle::json(&BASE64_STANDARD.decode(bytes.starts_with(b"gA").then_some(bytes)?).ok()?);
    packed()
        .or_else(pickled)
        .or_else(|| serde_json::from_str(&quote_long_numbers(str::from_utf8(bytes).ok()?)).ok())
        .unwrap_or_else(|| lossless(bytes))
}

/// A cell as short text for a person: a plain string, an error's message, or else its JSON.
pub fn text(cell: &Value) -> Option<String> {
    let text = match json(cell) {
        Json::Null => return None,
        Json::String(text) => text,
        other => ["/message", "/json/message", "/value/message"]
            .iter()
            .find_map(|path| other.pointer(path)?.as_str())
            .map_or_else(|| other.to_string(), str::to_owned),
    };
    Some(excerpt(text.trim(), NAME_BYTES)).filter(|text| !text.is_empty())
}

/// Removes the member at a dotted path such as `tool_calls.id`, from each item of any array on the
/// way.
pub fn remove(json: &mut Json, path: &str) {
    match (json, path.split_once('.')) {
        (Json::Array(items), _) => items.iter_mut().for_each(|item| remove(item, path)),
        (Json::Object(members), Some((key, rest))) => {
            if let Some(member) = members.get_mut(key) {
                remove(member, rest);
            }
        }
        (Json::Object(members), None) => drop(members.remove(path)),
        _ => {}
    }
}

/// Decodes MessagePack. Several values in a row become an array.
fn unpack(mut bytes: &[u8], depth: usize) -> Option<Json> {
    let mut values = Vec::new();
    while !bytes.is_empty() {
        let value = rmpv::decode::read_value_with_max_depth(&mut bytes, JSON_DEPTH).ok()?;
        values.push(from_msgpack(value, depth));
    }
    if values.len() > 1 { Some(values.into()) } else { values.pop() }
}

fn from_msgpack(value: rmpv::Value, depth: usize) -> Json {
    use rmpv::Value::*;
    let member = |(key, value): (rmpv::Value, _)| {
        (key.as_str().map_or_else(|| key.to_string(), str::to_owned), from_msgpack(value, depth))
    };
    match value {
        Nil => Json::Null,
        Boolean(value) => value.into(),
        Integer(number) => number.as_i64().map_or_else(|| number.as_u64().into(), Json::from),
        F32(number) => number.into(),
        F64(number) => number.into(),
        String(text) => lossless(text.as_bytes()),
        Binary(bytes) => lossless(&bytes),
        Array(items) => items.into_iter().map(|item| from_msgpack(item, depth)).collect(),
        Map(members) => Json::Object(members.into_iter().map(member).collect()),
        // Python libraries pack an object's class and fields into an extension value.
        Ext(_, bytes) if depth < MAX_EXTENSION_DEPTH => {
            unpack(&bytes, depth + 1).unwrap_or_else(|| lossless(&bytes))
        }
        Ext(_, bytes) => lossless(&bytes),
    }
}

#[cfg(test)]
mod tests;

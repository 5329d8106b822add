//! Reads MessagePack, with the Python objects that libraries pack into its extension values.

use rmp::Marker;
use rmp::decode::{read_array_len, read_map_len, read_str_from_slice};
use rmpv::ValueRef;

use super::writer::JsonWriter;
use crate::model::ARGUMENTS_MEMBER;

/// Reads bytes that are exactly one value.
pub fn read(mut bytes: &[u8], out: &mut JsonWriter) -> Option<()> {
    value(&mut bytes, out).filter(|()| bytes.is_empty())
}

/// Reads several values in a row, as an array.
pub fn read_series(mut bytes: &[u8], out: &mut JsonWriter) -> Option<()> {
    let mut array = out.begin_array()?;
    while !bytes.is_empty() {
        value(&mut bytes, out)?;
        out.end_item(&mut array)?;
    }
    out.end_array(array)
}

fn is_array(rest: &[u8]) -> bool {
    let marker = rest.first().copied().map(Marker::from_u8);
    matches!(marker, Some(Marker::FixArray(_) | Marker::Array16 | Marker::Array32))
}

fn is_map(rest: &[u8]) -> bool {
    let marker = rest.first().copied().map(Marker::from_u8);
    matches!(marker, Some(Marker::FixMap(_) | Marker::Map16 | Marker::Map32))
}

fn value(rest: &mut &[u8], out: &mut JsonWriter) -> Option<()> {
    if is_array(rest) {
        let count = read_array_len(rest).ok()?;
        return items(count, rest, out);
    }
    if is_map(rest) {
        out.begin_object()?;
        members(rest, out)?;
        return out.end_object();
    }
    match rmpv::decode::read_value_ref(rest).ok()? {
        ValueRef::Nil => out.scalar(()),
        ValueRef::Boolean(value) => out.scalar(value),
        ValueRef::Integer(number) => match number.as_i64() {
            Some(number) => out.scalar(number),
            None => out.scalar(number.as_u64()),
        },
        ValueRef::F32(number) => out.scalar(number),
        ValueRef::F64(number) => out.scalar(number),
        ValueRef::String(text) => out.string(text.as_bytes()),
        ValueRef::Binary(bytes) => out.string(bytes),
        ValueRef::Ext(_, bytes) => extension(bytes, out),
        ValueRef::Array(_) | ValueRef::Map(_) => None,
    }
}

fn items(count: u32, rest: &mut &[u8], out: &mut JsonWriter) -> Option<()> {
    let mut array = out.begin_array()?;
    for _ in 0..count {
        value(rest, out)?;
        out.end_item(&mut array)?;
    }
    out.end_array(array)
}

fn members(rest: &mut &[u8], out: &mut JsonWriter) -> Option<()> {
    for _ in 0..read_map_len(rest).ok()? {
        let start = out.place();
        value(rest, out)?;
        out.end_name(start)?;
        value(rest, out)?;
        out.end_member()?;
    }
    Some(())
}

/// Writes an extension's bytes as the object or value that they hold, or else as they are.
fn extension(bytes: &[u8], out: &mut JsonWriter) -> Option<()> {
    let start = out.place();
    let decoded = match python_class(bytes) {
        Some((class, content)) => instance(class, content, out),
        None => out.enter().and_then(|()| read(bytes, out)).and_then(|()| out.leave()),
    };
    decoded.or_else(|| {
        out.rewind(start);
        out.string(bytes)
    })
}

/// A Python object is packed as `[module, class, content]`, perhaps followed by the name of the method that rebuilds
/// it. Returns the class, and the bytes from the content on.
fn python_class(mut bytes: &[u8]) -> Option<(&str, &[u8])> {
    read_array_len(&mut bytes).ok().filter(|count| matches!(count, 3 | 4))?;
    let (_module, rest) = read_str_from_slice(bytes).ok()?;
    read_str_from_slice(rest).ok()
}

/// `content` holds the instance's fields, or else the arguments of its constructor.
fn instance(class: &str, mut content: &[u8], out: &mut JsonWriter) -> Option<()> {
    out.begin_instance(class)?;
    if is_map(content) {
        members(&mut content, out)?;
    } else {
        out.name(ARGUMENTS_MEMBER)?;
        let count = if is_array(content) { read_array_len(&mut content).ok()? } else { 1 };
        items(count, &mut content, out)?;
    }
    let is_all_read =
        content.is_empty() || read_str_from_slice(content).is_ok_and(|(_, rest)| rest.is_empty());
    out.end_object().filter(|()| is_all_read)
}

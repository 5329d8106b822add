//! Parses a row in PostgreSQL's text form for records: `(1,,"a ""b""")`.

use std::borrow::Cow;

use crate::store::driver::value::Value;

pub fn cells(record: &str) -> Vec<Value<'_>> {
    let mut rest = record.as_bytes().get(1..).unwrap_or_default();
    let mut cells = Vec::new();
    while !rest.is_empty() {
        let (cell, length) = match rest {
            [b'"', ..] => quoted(rest),
            _ => match rest.iter().position(|byte| b",)".contains(byte)).unwrap_or(rest.len()) {
                0 => (Value::Null, 0),
                length => (Value::Text(rest[..length].into()), length),
            },
        };
        cells.push(cell);
        rest = rest.get(length + 1..).unwrap_or_default();
    }
    cells
}

/// Parses a quoted cell, in which quotes and backslashes are doubled. Also returns its length in
/// bytes.
fn quoted(text: &[u8]) -> (Value<'_>, usize) {
    let (mut cell, mut from) = (Cow::Borrowed(&[][..]), 1);
    while let Some(length) = text[from..].iter().position(|byte| b"\"\\".contains(byte)) {
        let mark = from + length;
        let is_doubled = text.get(mark + 1) == Some(&text[mark]);
        match &text[from..mark + usize::from(is_doubled)] {
            part if from == 1 => cell = part.into(),
            part => cell.to_mut().extend(part),
        }
        if !is_doubled {
            return (Value::Text(cell), mark + 1);
        }
        from = mark + 2;
    }
    (Value::Text(cell), text.len())
}

#[cfg(test)]
mod tests;

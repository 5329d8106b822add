//! Reads JavaScript's devalue format: a JSON array of values, in which each array and object holds the indexes of
//! others. It looks like any JSON, so it is read only after the prefix `devl`.

use serde_json::value::RawValue;

use super::writer::{JsonWriter, SHORT_BYTES};
use crate::model::{each_json_member, json_string};

/// The indexes that stand for `undefined` and for a hole in an array. Those below them are NaN, infinities and -0.
const ABSENT: [i64; 2] = [-1, -2];

pub fn read(bytes: &[u8], out: &mut JsonWriter) -> Option<()> {
    let json = serde_json::from_slice::<&RawValue>(bytes.strip_prefix(b"devl")?).ok()?.get();
    let mut values = Vec::new();
    each_json_member(json, |_, value| values.push(value));
    let root = if json.starts_with('[') { "0" } else { json };
    Reader { visits: vec![Visit::Never; values.len()], values, out }.value(root)
}

/// How far the [`Reader`] has come with one value.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Visit {
    Never,
    Open,
    Done,
}

/// Follows the indexes of a devalue array, and writes the value that they describe.
struct Reader<'a> {
    values: Vec<&'a str>,
    visits: Vec<Visit>,
    out: &'a mut JsonWriter,
}

/// Calls `each` for the members of `json` until it returns `None`.
fn try_each<'a>(
    json: &'a str,
    mut each: impl FnMut(Option<String>, &'a str) -> Option<()>,
) -> Option<()> {
    let mut outcome = Some(());
    each_json_member(json, |name, member| outcome = outcome.and_then(|()| each(name, member)));
    outcome
}

impl Reader<'_> {
    /// Writes the value whose index is the JSON number `index`.
    fn value(&mut self, index: &str) -> Option<()> {
        let Ok(index) = usize::try_from(index.parse::<i64>().ok()?) else {
            return self.out.scalar(());
        };
        let (json, visit) = (*self.values.get(index)?, self.visits[index]);
        if json.len() <= SHORT_BYTES && !json.starts_with(['[', '{']) {
            return self.out.literal(json);
        }
        let copy = if visit == Visit::Done { self.out.begin_copy() } else { None };
        if visit != Visit::Never && copy.is_none() {
            return self.out.reference(index);
        }
        self.visits[index] = Visit::Open;
        let written = match json.as_bytes().first()? {
            b'{' => self.object(json),
            b'[' => self.array(json),
            _ => self.out.literal(json),
        };
        self.visits[index] = Visit::Done;
        copy.into_iter().for_each(|copy| self.out.end_copy(copy));
        written
    }

    fn object(&mut self, json: &str) -> Option<()> {
        self.out.begin_object()?;
        try_each(json, |name, index| {
            if ABSENT.contains(&index.parse().ok()?) {
                return Some(());
            }
            self.out.name(&name?)?;
            self.value(index)?;
            self.out.end_member()
        })?;
        self.out.end_object()
    }

    /// An array that begins with a string is a value of that type, such as `["Date", "2026-…"]` or `["Set", 3, 4]`.
    fn array(&mut self, json: &str) -> Option<()> {
        let mut start = Vec::new();
        try_each(json, |_, item| (start.len() < 2).then(|| start.push(item)));
        match (start.first().and_then(|first| json_string(first)).as_deref(), start.get(1)) {
            (None, _) => self.items(json, 0),
            (Some("Set"), _) => self.items(json, 1),
            (Some("Map" | "null"), _) => self.pairs(json),
            (Some(_), Some(text)) if text.starts_with('"') => self.out.literal(text),
            (Some("Object"), Some(scalar)) if !scalar.starts_with(['[', '{']) => {
                self.out.literal(scalar)
            }
            (Some(_), content) => {
                self.out.enter()?;
                self.value(content?)?;
                self.out.leave()
            }
        }
    }

    fn items(&mut self, json: &str, skipped: usize) -> Option<()> {
        let (mut array, mut seen) = (self.out.begin_array()?, 0);
        try_each(json, |_, index| {
            seen += 1;
            if seen <= skipped {
                return Some(());
            }
            self.value(index)?;
            self.out.end_item(&mut array)
        })?;
        self.out.end_array(array)
    }

    /// Writes `[TYPE, key, value, …]` as an object. A key is an index or a string.
    fn pairs(&mut self, json: &str) -> Option<()> {
        self.out.begin_object()?;
        let mut seen = 0;
        try_each(json, |_, item| {
            seen += 1;
            let start = self.out.place();
            match seen {
                1 => Some(()),
                _ if seen % 2 == 1 => self.value(item).and_then(|()| self.out.end_member()),
                _ if item.starts_with('"') => self.out.name(&json_string(item)?),
                _ => self.value(item).and_then(|()| self.out.end_name(start)),
            }
        })?;
        self.out.end_object().filter(|()| seen % 2 == 1)
    }
}

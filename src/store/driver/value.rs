//! A database value, with conversions that accept whatever type it was stored as.

use std::borrow::Cow;
use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};
use std::num::NonZeroU64;
use std::str::FromStr;

use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::model::*;

/// One cell of a result row, or one parameter of a statement, in any driver. Text is kept as bytes,
/// so that a key which is not UTF-8 still finds its row.
#[derive(Clone, Debug, Default, PartialEq)]
pub enum Value<'a> {
    #[default]
    Null,
    Int(i64),
    Real(f64),
    Text(Cow<'a, [u8]>),
    Blob(Cow<'a, [u8]>),
}

impl<'a> Value<'a> {
    pub fn borrowed(&self) -> Value<'_> {
        match self {
            Self::Text(bytes) => Value::Text(Cow::Borrowed(bytes)),
            Self::Blob(bytes) => Value::Blob(Cow::Borrowed(bytes)),
            other => other.owned(),
        }
    }

    pub fn owned(&self) -> Value<'static> {
        match self {
            Self::Null => Value::Null,
            Self::Int(number) => Value::Int(*number),
            Self::Real(number) => Value::Real(*number),
            Self::Text(bytes) => Value::Text(bytes.to_vec().into()),
            Self::Blob(bytes) => Value::Blob(bytes.to_vec().into()),
        }
    }

    /// A displayable value as text. `None` becomes NULL.
    pub fn shown(value: Option<impl ToString>) -> Self {
        value.map(|value| value.to_string()).into()
    }

    pub fn json(value: &impl Serialize) -> Self {
        serde_json::to_string(value).ok().into()
    }

    /// JSON with secrets removed, for records that people read: the audit log, incidents, the
    /// outbox.
    pub fn redacted_json(value: &impl Serialize) -> Self {
        serde_json::to_string(value).ok().map(|json| redact_json(&json).into_owned()).into()
    }

    pub fn text(&self) -> Option<Cow<'_, str>> {
        match self {
            Self::Null => None,
            Self::Int(number) => Some(number.to_string().into()),
            Self::Real(number) => Some(number.to_string().into()),
            // Try the strict conversion first, since it is several times faster on valid text.
            Self::Text(bytes) | Self::Blob(bytes) => Some(
                str::from_utf8(bytes)
                    .map_or_else(|_| String::from_utf8_lossy(bytes), Cow::Borrowed),
            ),
        }
    }

    /// A hash of bytes that are not UTF-8, to distinguish cells whose lossy `text` is the same.
    pub fn hash_if_lossy(&self) -> Option<NonZeroU64> {
        let (Self::Text(bytes) | Self::Blob(bytes)) = self else { return None };
        let hash = || BuildHasherDefault::<DefaultHasher>::new().hash_one(bytes);
        if str::from_utf8(bytes).is_ok() { None } else { NonZeroU64::new(hash()) }
    }

    /// Builds a name from the text, cut to a bounded length. NULL and empty text give `None`.
    pub fn name<'s, T>(&'s self, new: impl FnOnce(Cow<'s, str>) -> T) -> Option<T> {
        let text = self.text().filter(|text| !text.is_empty())?;
        Some(new(if text.len() > TEXT_BYTES { excerpt(&text, TEXT_BYTES).into() } else { text }))
    }

    /// The value as text. NULL becomes the empty string.
    pub fn string(&self) -> String {
        self.text().unwrap_or_default().into_owned()
    }

    /// The value as text for a person. NULL becomes the word `NULL`.
    pub fn or_null(&self) -> String {
        self.text().map_or_else(|| "NULL".to_owned(), String::from)
    }

    /// The value as a count, or zero if it is not a whole number in `T`'s range.
    pub fn count<T: TryFrom<i64> + Default>(&self) -> T {
        self.int().and_then(|count| count.try_into().ok()).unwrap_or_default()
    }

    /// Parses the text, usually as the name of an enum's variant.
    pub fn word<T: FromStr>(&self) -> Option<T> {
        self.text()?.parse().ok()
    }

    pub fn int(&self) -> Option<i64> {
        match self {
            Self::Int(number) => Some(*number),
            // Beyond this, a float cannot represent every whole number.
            Self::Real(number) if number.fract() == 0.0 && number.abs() < 9e15 => {
                Some(*number as i64)
            }
            Self::Null | Self::Real(_) => None,
            Self::Text(_) | Self::Blob(_) => self.text()?.trim().parse().ok(),
        }
    }

    pub fn number(&self) -> Option<f64> {
        match self {
            Self::Int(number) => Some(*number as f64),
            Self::Real(number) => Some(*number),
            _ => self.text()?.trim().parse().ok(),
        }
    }

    pub fn is_true(&self) -> bool {
        self.text().is_some_and(|text| {
            ["1", "t", "true", "yes"].contains(&text.trim().to_lowercase().as_str())
        })
    }

    /// A positive number of seconds.
    pub fn interval(&self) -> Option<Span> {
        self.number().map(Span::from_seconds).filter(|interval| *interval > Span::ZERO)
    }

    pub fn time(&self) -> Option<Time> {
        self.instant().filter(|time| !time.is_zero())
    }

    fn instant(&self) -> Option<Time> {
        match self {
            Self::Int(_) | Self::Real(_) if self.int() != Some(0) => {
                Some(Time::from_number(self.number()?)?.0)
            }
            _ => Time::parse_stored(&self.text()?),
        }
    }

    /// Classifies this cell, given the result of parsing it: valid, missing, or present but
    /// invalid.
    pub fn stored<T>(&self, understood: Option<T>) -> Stored<T> {
        match understood {
            Some(value) => Stored::Valid(value),
            None => match self.text() {
                Some(text) if !text.trim().is_empty() => Stored::Invalid(excerpt(&text, 60).into()),
                _ => Stored::Missing,
            },
        }
    }

    /// The value as a time that is valid, missing or invalid. A zero time counts as missing.
    pub fn stamp(&self) -> StoredTime {
        match self.instant() {
            Some(time) if time.is_zero() => Stored::Missing,
            time => self.stored(time),
        }
    }

    pub fn detail(&self) -> Option<Detail> {
        self.text().filter(|text| !text.trim().is_empty()).map(|text| Detail::from_stored(&text))
    }

    /// Deserialises JSON that runwatch wrote itself. NULL gives `None`.
    pub fn parsed<T: DeserializeOwned>(&self) -> Option<Result<T, serde_json::Error>> {
        self.text().map(|text| serde_json::from_str(&text))
    }
}

impl<'a> From<&'a str> for Value<'a> {
    fn from(text: &'a str) -> Self {
        Self::Text(text.as_bytes().into())
    }
}

impl From<String> for Value<'_> {
    fn from(text: String) -> Self {
        Self::Text(text.into_bytes().into())
    }
}

impl From<i64> for Value<'_> {
    fn from(number: i64) -> Self {
        Self::Int(number)
    }
}

impl From<Seq> for Value<'_> {
    fn from(seq: Seq) -> Self {
        Self::Int(seq.0)
    }
}

impl From<Token> for Value<'_> {
    fn from(token: Token) -> Self {
        Self::Int(token.0)
    }
}

/// Writes a time as runwatch's own tables hold it: as text that sorts in time order.
impl From<Time> for Value<'_> {
    fn from(time: Time) -> Self {
        time.to_string().into()
    }
}

impl<'a, T: Into<Value<'a>>> From<Option<T>> for Value<'a> {
    fn from(value: Option<T>) -> Self {
        value.map_or(Self::Null, Into::into)
    }
}

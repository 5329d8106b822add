//! Bytes as JSON.

use serde_json::Value as Json;

use crate::model::digest;

/// Bytes that are no text must still differ where they did. Their digest loses its digits, lest it be taken for a random id.
pub fn lossless(bytes: &[u8]) -> Json {
    if let Ok(text) = str::from_utf8(bytes) {
        return text.into();
    }
    let letters = digest(bytes).replace(|it: char| it.is_ascii_digit(), "");
    format!("{} bytes, {letters}", bytes.len()).into()
}

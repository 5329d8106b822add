//! Represents raw bytes as a JSON string.

use serde_json::Value as Json;

use crate::model::digest;

/// The bytes as text if they are UTF-8, or else their length and digest, so that different bytes
/// still differ. The digest's digits are removed, or it would be ignored as a random id.
pub fn lossless(bytes: &[u8]) -> Json {
    if let Ok(text) = str::from_utf8(bytes) {
        return text.into();
    }
    let letters = digest(bytes).replace(|it: char| it.is_ascii_digit(), "");
    format!("{} bytes, {letters}", bytes.len()).into()
}

//! Reads CBOR. A tag is dropped, and the value that it marks is kept.

use minicbor::Decoder;
use minicbor::data::Type;

use super::devalue;
use super::writer::JsonWriter;

/// Whether `bytes` begin as CBOR often does and MessagePack hardly ever: with CBOR's own mark, the tag of a JavaScript
/// `Uint8Array`, or a small map whose length is two bytes wide.
pub fn is_marked(bytes: &[u8]) -> bool {
    matches!(bytes, [0xd9, 0xd9, 0xf7, ..] | [0xd8, 0x40, ..] | [0xb9, 0, ..])
}

/// Reads bytes that are exactly one value.
pub fn read(bytes: &[u8], out: &mut JsonWriter) -> Option<()> {
    let mut decoder = Decoder::new(bytes);
    value(&mut decoder, out).filter(|()| decoder.position() == bytes.len())
}

fn value(decoder: &mut Decoder, out: &mut JsonWriter) -> Option<()> {
    use Type::*;
    while decoder.datatype().ok()? == Tag {
        decoder.tag().ok()?;
    }
    match decoder.datatype().ok()? {
        Null | Undefined => decoder.skip().ok().and_then(|()| out.scalar(())),
        Bool => out.scalar(decoder.bool().ok()?),
        U8 | U16 | U32 | U64 | I8 | I16 | I32 | I64 | Int => {
            out.scalar(i128::from(decoder.int().ok()?))
        }
        F32 | F64 => out.scalar(decoder.f64().ok()?),
        String => out.string(decoder.str().ok()?),
        Bytes => {
            let (bytes, start) = (decoder.bytes().ok()?, out.place());
            devalue::read(bytes, out).or_else(|| {
                out.rewind(start);
                out.string(bytes)
            })
        }
        Array | ArrayIndef => {
            let (mut left, mut array) = (decoder.array().ok()?, out.begin_array()?);
            while has_more(decoder, &mut left)? {
                value(decoder, out)?;
                out.end_item(&mut array)?;
            }
            out.end_array(array)
        }
        Map | MapIndef => {
            let mut left = decoder.map().ok()?;
            out.begin_object()?;
            while has_more(decoder, &mut left)? {
                let start = out.place();
                value(decoder, out)?;
                out.end_name(start)?;
                value(decoder, out)?;
                out.end_member()?;
            }
            out.end_object()
        }
        F16 | Simple | BytesIndef | StringIndef | Tag | Break | Unknown(_) => None,
    }
}

/// Whether an array or map has another entry. `left` counts them down, and is `None` if a break ends them.
fn has_more(decoder: &mut Decoder, left: &mut Option<u64>) -> Option<bool> {
    if let Some(left) = left {
        return Some(std::mem::replace(left, left.saturating_sub(1)) > 0);
    }
    let is_at_end = decoder.datatype().ok()? == Type::Break;
    decoder.set_position(decoder.position() + usize::from(is_at_end));
    Some(!is_at_end)
}

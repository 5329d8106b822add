//! Reads a Python pickle as the flat list of its plain values. `serde-pickle` can read instances of
//! classes, but drops the class name, which a stored error needs.

use serde_json::Value as Json;

/// The opcodes that only build containers and objects from earlier values, or memoize one.
const STRUCTURAL: &[u8] = b"()]}aesutRb\x81\x85\x86\x87\x8f\x90\x91\x92\x94";

/// Decodes a complete pickle of protocol 4 or 5. A single value is returned as itself, an exception
/// as `Name: message`, and anything else as a list. The opcodes are those of Python's
/// `pickletools`.
pub fn json(bytes: &[u8]) -> Option<Json> {
    let mut rest = bytes.strip_prefix(b"\x80\x04").or(bytes.strip_prefix(b"\x80\x05"))?;
    let (mut values, mut class) = (Vec::<Json>::new(), None);
    loop {
        let code = *rest.split_off_first()?;
        let mut number = |width: usize| {
            let little_endian = rest.split_off(..width)?;
            Some(little_endian.iter().rev().fold(0, |sum, byte| sum << 8 | u64::from(*byte)))
        };
        match code {
            b'.' => break,
            0x95 => drop(number(8)?),
            b'N' => values.push(Json::Null),
            0x88 | 0x89 => values.push((code == 0x88).into()),
            b'K' => values.push(number(1)?.into()),
            b'M' => values.push(number(2)?.into()),
            b'J' => values.push((number(4)? as i32).into()),
            b'G' => values.push(f64::from_bits(number(8)?.swap_bytes()).into()),
            b'h' => values.push(format!("#{}", number(1)?).into()),
            b'j' => values.push(format!("#{}", number(4)?).into()),
            0x8c | b'X' | b'C' | b'B' | 0x8a => {
                let length = number(if matches!(code, b'X' | b'B') { 4 } else { 1 })?;
                values.push(super::bytes::lossless(rest.split_off(..length.try_into().ok()?)?));
            }
            // STACK_GLOBAL: the two values before it are a module and a class name.
            0x93 => class = class.or(Some(values.len())),
            _ if STRUCTURAL.contains(&code) => {}
            _ => return None,
        }
    }
    let is_error = |name: &str| name.ends_with("Error") || name.ends_with("Exception");
    match values.as_slice() {
        [_] => values.pop(),
        [_, Json::String(name), Json::String(message), ..]
            if class == Some(2) && is_error(name) =>
        {
            Some(format!("{name}: {message}").into())
        }
        _ => Some(values.into()),
    }
}

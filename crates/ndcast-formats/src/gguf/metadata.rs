//! The typed metadata, and the same as text: a string as it is, and anything else as JSON.

use super::fields::Fields;
use crate::error::{Error, Result};
use crate::index::{Array, Index, Text, Value};
use crate::limits::{self, Limit};
use crate::warning::WarningKind;

const KEYS: Limit = Limit::new(65_536, "metadata keys");
/// As text, an array whose JSON has more bytes, such as a vocabulary, is only summed up.
const LONGEST_ARRAY: usize = 1024;

/// Reads the count of keys, and each key with its value.
pub(super) fn read(fields: &mut Fields<'_>, index: &mut Index) -> Result<()> {
    for _ in 0..fields.count_within(KEYS)? {
        let (start, key) = (fields.cursor.offset(), fields.name()?);
        let kind = read_type(fields)?;
        let value = match read_items(fields, kind, 1, 0)? {
            Array::Array(mut arrays) => Value::Array(arrays.remove(0)),
            one => one.values().next().expect("one item was read"),
        };
        let text = match &value {
            Value::Text(text) => text.as_str().map(str::to_owned).unwrap_or_else(|| {
                let message = format!("the metadata {key:?} is not UTF-8; some bytes are replaced");
                index.warn(WarningKind::Irregular, message);
                String::from_utf8_lossy(text.as_bytes()).into_owned()
            }),
            Value::Array(array) => array_json(array).unwrap_or_else(|| {
                index.summed_up.push(key.clone());
                format!("<array of {} × {}>", array.len(), TYPES[type_of(array) as usize])
            }),
            number => json(number).unwrap_or_default(),
        };
        if index.metadata.insert(key.clone(), text).is_some() {
            return Err(Error::malformed(format_args!("the metadata has {key:?} twice")).at(start));
        }
        index.typed_metadata.push((key, value));
    }

    Ok(())
}

/// The name of each type of value, by its id.
const TYPES: [&str; 13] =
    ["u8", "i8", "u16", "i16", "u32", "i32", "f32", "bool", "string", "array", "u64", "i64", "f64"];

pub(super) fn type_of(array: &Array) -> u32 {
    match array {
        Array::U8(_) => 0,
        Array::I8(_) => 1,
        Array::U16(_) => 2,
        Array::I16(_) => 3,
        Array::U32(_) => 4,
        Array::I32(_) => 5,
        Array::F32(_) => 6,
        Array::Bool(_) => 7,
        Array::Text(_) => 8,
        Array::Array(_) => 9,
        Array::U64(_) => 10,
        Array::I64(_) => 11,
        Array::F64(_) => 12,
    }
}

fn read_type(fields: &mut Fields<'_>) -> Result<&'static str> {
    let (start, kind) = (fields.cursor.offset(), fields.u32()?);
    let unknown = || Error::malformed(format_args!("{kind} is not a type of metadata")).at(start);
    TYPES.get(kind as usize).copied().ok_or_else(unknown)
}

/// Reads `count` values of one type, which lie within `depth` arrays.
fn read_items(fields: &mut Fields<'_>, kind: &str, count: u64, depth: u64) -> Result<Array> {
    // This bounds the loops, since each item takes a byte at least. Memory grows as they are read.
    fields.check_room(count)?;
    let text = |fields: &mut Fields<'_>| {
        let len = fields.count()?;
        fields.check_room(len)?;
        fields.cursor.bytes(len, limits::HEADER).map(Text::from)
    };
    let array = |fields: &mut Fields<'_>| {
        limits::NESTING.check(depth + 1).map_err(|error| error.at(fields.cursor.offset()))?;
        let (kind, count) = (read_type(fields)?, fields.count()?);
        read_items(fields, kind, count, depth + 1)
    };
    Ok(match kind {
        "u8" => Array::U8(numbers(fields, count, u8::from_le_bytes)?),
        "i8" => Array::I8(numbers(fields, count, i8::from_le_bytes)?),
        "u16" => Array::U16(numbers(fields, count, u16::from_le_bytes)?),
        "i16" => Array::I16(numbers(fields, count, i16::from_le_bytes)?),
        "u32" => Array::U32(numbers(fields, count, u32::from_le_bytes)?),
        "i32" => Array::I32(numbers(fields, count, i32::from_le_bytes)?),
        "u64" => Array::U64(numbers(fields, count, u64::from_le_bytes)?),
        "i64" => Array::I64(numbers(fields, count, i64::from_le_bytes)?),
        "f32" => Array::F32(numbers(fields, count, f32::from_le_bytes)?),
        "f64" => Array::F64(numbers(fields, count, f64::from_le_bytes)?),
        "bool" => Array::Bool(numbers(fields, count, |byte| byte != [0])?),
        "string" => Array::Text((0..count).map(|_| text(fields)).collect::<Result<_>>()?),
        _ => Array::Array((0..count).map(|_| array(fields)).collect::<Result<_>>()?),
    })
}

fn numbers<const N: usize, T>(
    fields: &mut Fields<'_>,
    count: u64,
    parse: fn([u8; N]) -> T,
) -> Result<Vec<T>> {
    fields.check_room(count.saturating_mul(N as u64))?;
    (0..count).map(|_| fields.number().map(parse)).collect()
}

/// A value as JSON, if that is short and all its strings are UTF-8.
fn json(value: &Value) -> Option<String> {
    Some(match value {
        Value::I8(number) => number.to_string(),
        Value::I16(number) => number.to_string(),
        Value::I32(number) => number.to_string(),
        Value::I64(number) => number.to_string(),
        Value::F32(number) => format!("{number:?}"),
        Value::F64(number) => format!("{number:?}"),
        Value::Bool(truth) => truth.to_string(),
        Value::Text(text) => serde_json::Value::from(text.as_str()?).to_string(),
        Value::Array(array) => array_json(array)?,
        unsigned => unsigned.as_u64()?.to_string(),
    })
}

fn array_json(array: &Array) -> Option<String> {
    let items: Box<dyn Iterator<Item = _>> = match array {
        Array::Array(arrays) => Box::new(arrays.iter().map(array_json)),
        _ => Box::new(array.values().map(|item| json(&item))),
    };
    let mut text = String::from("[");
    for (position, item) in items.enumerate() {
        text.extend([if position == 0 { "" } else { ", " }, &item?]);
        if text.len() >= LONGEST_ARRAY {
            return None;
        }
    }
    Some(text + "]")
}

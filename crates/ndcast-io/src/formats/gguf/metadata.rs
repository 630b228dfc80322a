//! The typed metadata, as text: a string as it is, and anything else as JSON.

use super::fields::Fields;
use crate::error::{Error, Result};
use crate::index::Index;
use crate::limits::{self, Limit};
use crate::warning::Warning;

const KEYS: Limit = Limit::new(65_536, "metadata keys");
/// An array whose JSON has more bytes, such as a vocabulary, is only summed up.
const LONGEST_ARRAY: usize = 1024;

const STRING: u32 = 8;
const ARRAY: u32 = 9;

/// The name of each type of value, by its id, and its size if that is fixed.
const TYPES: [(&str, Option<u64>); 13] = [
    ("u8", Some(1)),
    ("i8", Some(1)),
    ("u16", Some(2)),
    ("i16", Some(2)),
    ("u32", Some(4)),
    ("i32", Some(4)),
    ("f32", Some(4)),
    ("bool", Some(1)),
    ("string", None),
    ("array", None),
    ("u64", Some(8)),
    ("i64", Some(8)),
    ("f64", Some(8)),
];

/// Reads the count of keys, and each key with its value.
pub(super) fn read(fields: &mut Fields<'_>, index: &mut Index) -> Result<()> {
    let mut summed_up = Vec::new();
    for _ in 0..fields.count_within(KEYS)? {
        let (start, key) = (fields.cursor.offset(), fields.name()?);
        let value = match read_type(fields)? {
            STRING => String::from_utf8(read_string(fields)?).unwrap_or_else(|error| {
                index.warn(format_args!(
                    "the metadata {key:?} is not UTF-8; some bytes are replaced"
                ));
                String::from_utf8_lossy(error.as_bytes()).into_owned()
            }),
            ARRAY => read_array(fields, 1)?.unwrap_or_else(|summary| {
                summed_up.push(key.clone());
                summary
            }),
            kind => read_number(fields, kind)?,
        };
        if index.metadata.contains_key(&key) {
            return Err(Error::malformed(format_args!("the metadata has {key:?} twice")).at(start));
        }
        index.metadata.insert(key, value);
    }
    if let Some(first) = summed_up.first() {
        index.has_unread_bytes = true;
        index.conversion_warnings.push(Warning::new(format_args!(
            "of each long array in the metadata, such as {first:?}, only the length is kept"
        )));
    }
    Ok(())
}

fn read_type(fields: &mut Fields<'_>) -> Result<u32> {
    let (start, kind) = (fields.cursor.offset(), fields.u32()?);
    if kind as usize >= TYPES.len() {
        return Err(Error::malformed(format_args!("{kind} is not a type of metadata")).at(start));
    }
    Ok(kind)
}

fn read_string(fields: &mut Fields<'_>) -> Result<Vec<u8>> {
    let len = fields.count()?;
    fields.check_room(len)?;
    fields.cursor.bytes(len, limits::HEADER)
}

/// A value of one of the types of fixed size.
fn read_number(fields: &mut Fields<'_>, kind: u32) -> Result<String> {
    Ok(match TYPES[kind as usize].0 {
        "u8" => u8::from_le_bytes(fields.number()?).to_string(),
        "i8" => i8::from_le_bytes(fields.number()?).to_string(),
        "u16" => u16::from_le_bytes(fields.number()?).to_string(),
        "i16" => i16::from_le_bytes(fields.number()?).to_string(),
        "u32" => fields.u32()?.to_string(),
        "i32" => fields.u32()?.cast_signed().to_string(),
        "u64" => fields.u64()?.to_string(),
        "i64" => fields.u64()?.cast_signed().to_string(),
        "f32" => format!("{:?}", f32::from_bits(fields.u32()?)),
        "f64" => format!("{:?}", f64::from_bits(fields.u64()?)),
        _ => (fields.number()? != [0]).to_string(),
    })
}

/// An array's JSON, or its summary if that is too long.
fn read_array(fields: &mut Fields<'_>, depth: u64) -> Result<Result<String, String>> {
    limits::NESTING.check(depth).map_err(|error| error.at(fields.cursor.offset()))?;
    let (kind, count) = (read_type(fields)?, fields.count()?);
    let (name, item_len) = TYPES[kind as usize];
    // This bounds the loop, since each item takes a byte at least.
    fields.check_room(count.saturating_mul(item_len.unwrap_or(1)))?;

    let mut json = Some(String::new());
    for done in 0..count {
        let item = match (kind, item_len, &json) {
            (_, Some(len), None) => {
                fields.cursor.skip((count - done) * len)?;
                break;
            }
            (STRING, _, None) => read_string(fields).map(|_| None)?,
            (STRING, ..) => quoted(&read_string(fields)?),
            (ARRAY, ..) => read_array(fields, depth + 1)?.ok(),
            _ => Some(read_number(fields, kind)?),
        };
        let separator = if done == 0 { "" } else { ", " };
        json = json.zip(item).map(|(json, item)| json + separator + &item);
        json.take_if(|json| json.len() + 2 > LONGEST_ARRAY);
    }
    Ok(json.map(|json| format!("[{json}]")).ok_or_else(|| format!("<array of {count} × {name}>")))
}

/// A string as JSON, if it is short and is UTF-8.
fn quoted(bytes: &[u8]) -> Option<String> {
    let text = str::from_utf8(bytes).ok().filter(|text| text.len() <= LONGEST_ARRAY)?;
    Some(serde_json::Value::from(text).to_string())
}

//! Parsing JSON with errors placed by byte offset.

use std::borrow::Cow;
use std::fmt;
use std::sync::LazyLock;

use regex::bytes::{Captures, Regex};
use serde::de::{self, Deserialize, DeserializeSeed, MapAccess, Visitor};

use crate::error::{Error, Result};
use crate::limits;

/// Parses all of `text`, which starts at byte `start` of its file. `what` names it in an error.
///
/// # Errors
/// If the text is not JSON, or not what `seed` expects.
pub fn parse<'de, S>(seed: S, text: &'de [u8], start: u64, what: &str) -> Result<S::Value>
where
    S: DeserializeSeed<'de>,
{
    let mut parser = serde_json::Deserializer::from_slice(text);
    let value = seed.deserialize(&mut parser);
    value.and_then(|value| parser.end().map(|()| value)).map_err(|error| {
        let earlier_lines = text.split(|&byte| byte == b'\n').take(error.line().saturating_sub(1));
        let line_start: usize = earlier_lines.map(|line| line.len() + 1).sum();
        let offset = start + (line_start + error.column().saturating_sub(1)) as u64;
        Error::malformed(format_args!("{what} is invalid")).at(offset).caused_by(error)
    })
}

/// Text that Python or an editor wrote, as strict JSON with everything at the same offset.
///
/// `NaN` and `Infinity` become finite numbers, and a byte-order mark becomes spaces.
///
/// # Errors
/// If the text is UTF-16.
pub fn strict(text: &[u8]) -> Result<Cow<'_, [u8]>> {
    static LAX: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new(r#"(?s-u)"(?:[^"\\]|\\.)*"|Infinity|NaN|\A\xef\xbb\xbf"#).expect("it is valid")
    });
    refuse_utf16(text)?;
    // The pattern is slow on an index of a million names.
    let may_be_lax =
        |text: &str| ["NaN", "Infinity", "\u{feff}"].iter().any(|it| text.contains(it));
    if !str::from_utf8(text).is_ok_and(may_be_lax) {
        return Ok(text.into());
    }
    Ok(LAX.replace_all(text, |found: &Captures<'_>| match &found[0] {
        string @ [b'"', ..] => string.to_vec(),
        [0xef, ..] => b"   ".to_vec(),
        number => vec![b'9'; number.len()],
    }))
}

/// PowerShell saves text as UTF-16, which no loader reads.
pub(super) fn refuse_utf16(text: &[u8]) -> Result<()> {
    match text {
        [0xff, 0xfe, _, 0, ..] | [0xfe, 0xff, 0, ..] => Err(Error::malformed(
            "the text is UTF-16, and JSON must be UTF-8; save it again as that",
        )),
        _ => Ok(()),
    }
}

/// The members of an object in their order. There may be a million at most.
#[derive(Debug)]
pub struct Members<K, V>(pub Vec<(K, V)>);

impl<'de, K: Deserialize<'de>, V: Deserialize<'de>> Deserialize<'de> for Members<K, V> {
    fn deserialize<D: de::Deserializer<'de>>(parser: D) -> Result<Self, D::Error> {
        parser.deserialize_map(Self(Vec::new()))
    }
}

impl<'de, K: Deserialize<'de>, V: Deserialize<'de>> Visitor<'de> for Members<K, V> {
    type Value = Self;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("an object")
    }

    fn visit_map<M: MapAccess<'de>>(mut self, mut map: M) -> Result<Self, M::Error> {
        while let Some(member) = map.next_entry()? {
            self.0.push(member);
            limits::MEMBERS.check(self.0.len() as u64).map_err(de::Error::custom)?;
        }
        Ok(self)
    }
}

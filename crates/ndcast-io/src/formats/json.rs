//! Parsing JSON with errors placed by byte offset.

use std::fmt;

use serde::de::{self, Deserialize, DeserializeSeed, MapAccess, Visitor};

use crate::error::{Error, Result};
use crate::limits;

/// Parses all of `text`, which starts at byte `start` of its file. `what` names it in an error.
pub(crate) fn parse<'de, S>(seed: S, text: &'de [u8], start: u64, what: &str) -> Result<S::Value>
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

/// The members of an object in their order. There may be a million at most.
pub(crate) struct Members<K, V>(pub(crate) Vec<(K, V)>);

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

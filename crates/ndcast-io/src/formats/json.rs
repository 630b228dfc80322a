//! Parsing JSON with errors placed by byte offset.

use serde::de::DeserializeSeed;

use crate::error::{Error, Result};

/// Parses all of `text`, which starts at byte `start` of its file. `what` names it in an error.
pub(super) fn parse<'de, S>(seed: S, text: &'de [u8], start: u64, what: &str) -> Result<S::Value>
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

//! A model's `config.json`, which is edited as text so that all else in it stays as it was.

use std::marker::PhantomData;
use std::ops::Range;

use ndcast_formats::InputFile;
use ndcast_formats::json::{self, Members};
use ndcast_formats::limits::{self, Limit};
use serde::Deserialize;
use serde_json::Value;
use serde_json::value::RawValue;

use crate::error::{Error, Result};

pub(crate) const CONFIG_NAME: &str = "config.json";

const TEXT: Limit = Limit::new(16 << 20, "bytes of config");
/// As a tree, an object takes a hundred times the memory of its text.
const OBJECTS: Limit = Limit::new(100_000, "objects in a config");

pub(crate) struct Config {
    text: Vec<u8>,
    /// The text as strict JSON, with everything at the same offset.
    strict: Vec<u8>,
}

/// One member of an object, at any depth.
pub(crate) struct Member<'c> {
    /// The keys of the objects that lead to it, and then its own.
    pub(crate) keys: &'c [String],
    pub(crate) json: &'c str,
    /// Where its value is in the text.
    pub(crate) span: Range<usize>,
    /// Where the value before it ends, or else the opening brace.
    after: usize,
}

impl Config {
    pub(crate) fn read(file: &InputFile) -> Result<Self> {
        file.read_all(TEXT)
            .map_err(Error::from)
            .and_then(Self::new)
            .map_err(|error| error.in_file(file.path()))
    }

    /// The JSON in a file, which need not be an object.
    pub(crate) fn read_any(file: &InputFile) -> Result<Value> {
        let text = file.read_all(TEXT)?;
        Self { strict: json::strict(&text)?.into_owned(), text }.to_value()
    }

    pub(crate) fn new(text: Vec<u8>) -> Result<Self> {
        TEXT.check(text.len() as u64)?;
        let config = Self { strict: json::strict(&text)?.into_owned(), text };
        config.visit(&mut |_| {})?;
        Ok(config)
    }

    pub(crate) fn to_value(&self) -> Result<Value> {
        OBJECTS.check(self.strict.iter().filter(|&&byte| byte == b'{').count() as u64)?;
        self.parse(&self.strict)
    }

    /// The config without the members that `is_unwanted` picks by their keys.
    pub(crate) fn without(mut self, is_unwanted: impl Fn(&[String]) -> bool) -> Result<Self> {
        for removed in 0.. {
            limits::NESTING.check(removed)?;
            let mut found = None;
            self.visit(&mut |member| {
                found = found
                    .take()
                    .or(is_unwanted(member.keys).then_some((member.after, member.span.end)));
            })?;
            let Some((start, mut end)) = found else { break };
            // A comma goes with it: the one before it, or for a first member the one after.
            let rest = self.strict[end..].trim_ascii_start();
            if self.strict[start - 1] == b'{' && rest.starts_with(b",") {
                end = self.strict.len() - rest.len() + 1;
            }
            self = Self::new(self.edited(vec![(start..end, String::new())]))?;
        }
        Ok(self)
    }

    /// The config with one more member at its end.
    pub(crate) fn with(self, key: &str, value: &Value) -> Result<Self> {
        let end = self.strict.trim_ascii_end().len() - 1;
        let end = self.strict[..end].trim_ascii_end().len();
        let comma = if self.strict[end - 1] == b'{' { "" } else { "," };
        let member = format!("{comma}\n\"{key}\": {value:#}").replace('\n', "\n  ");
        Self::new(self.edited(vec![(end..end, member)]))
    }

    /// The config with a value under `key`: in the object under another key, or else in the outermost.
    pub(crate) fn set(self, within: Option<&str>, key: &str, value: &Value) -> Result<Self> {
        let (mut own, mut outer) = (Vec::new(), None);
        self.visit(&mut |member| {
            if member.keys.iter().eq(within.into_iter().chain([key])) {
                own.push((member.span, value.to_string()));
            } else if member.keys.iter().eq(within) && member.json.starts_with('{') {
                let is_empty = member.json[1..].trim_start() == "}";
                outer = Some((member.span.start + 1, if is_empty { "" } else { "," }));
            }
        })?;
        match outer {
            _ if !own.is_empty() => Self::new(self.edited(own)),
            Some((at, comma)) => {
                Self::new(self.edited(vec![(at..at, format!("\n    \"{key}\": {value}{comma}"))]))
            }
            None => self.with(key, value),
        }
    }

    /// Shows each member to `visitor`, in the order of the text.
    pub(crate) fn visit(&self, visitor: &mut dyn FnMut(Member<'_>)) -> Result<()> {
        self.visit_within(&self.strict, &mut Vec::new(), visitor)
    }

    fn visit_within(
        &self,
        json: &[u8],
        keys: &mut Vec<String>,
        visitor: &mut dyn FnMut(Member<'_>),
    ) -> Result<()> {
        limits::NESTING.check(keys.len() as u64)?;
        let members = if keys.is_empty() || json.starts_with(b"{") {
            self.parse::<Members<String, &RawValue>>(json)?.0
        } else if json.starts_with(b"[") && json.contains(&b'{') {
            let items = self.parse::<Vec<&RawValue>>(json)?;
            items.into_iter().map(|item| (String::new(), item)).collect()
        } else {
            return Ok(());
        };
        let mut after = self.span_of(json.trim_ascii_start()).start + 1;
        for (key, value) in members {
            keys.push(key);
            let json = value.get();
            let span = self.span_of(json.as_bytes());
            visitor(Member { keys, json, after: std::mem::replace(&mut after, span.end), span });
            self.visit_within(json.as_bytes(), keys, visitor)?;
            keys.pop();
        }
        Ok(())
    }

    fn parse<'c, T: Deserialize<'c>>(&self, json: &'c [u8]) -> Result<T> {
        Ok(json::parse(PhantomData, json, self.span_of(json).start as u64, "the config")?)
    }

    fn span_of(&self, part: &[u8]) -> Range<usize> {
        let start = part.as_ptr().addr() - self.strict.as_ptr().addr();
        start..start + part.len()
    }

    /// The text, with each span replaced. The spans do not overlap.
    pub(crate) fn edited(&self, mut edits: Vec<(Range<usize>, String)>) -> Vec<u8> {
        edits.sort_by_key(|(span, _)| span.start);
        let (mut text, mut done) = (Vec::new(), 0);
        for (span, new) in edits {
            text.extend(&self.text[done..span.start]);
            text.extend(new.as_bytes());
            done = span.end;
        }
        text.extend(&self.text[done..]);
        text
    }
}

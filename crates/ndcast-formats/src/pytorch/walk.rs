//! Finding the tensors of a saved object, and naming each by its path.

use std::fmt::Write;

use super::members::{Key, Members};
use super::saved::Saved;
use super::tensor::is_tensor;
use crate::error::{Error, ErrorKind, Result};
use crate::index::Container;
use crate::limits::{self, Limit};
use crate::pickle::{Id, Value, Values};

const DEPTH: Limit = Limit::new(128, "levels of nesting round a tensor");
const NAMES: Limit = Limit::new(limits::HEADER.max, "bytes of names");
/// A pickle can share a container, so the paths through it can be far more than its opcodes.
const FREE_STEPS: u64 = 1_000_000;
const STEPS_PER_OPCODE: u64 = 4;
/// An entry takes far more memory than a step does.
const STEPS_PER_TENSOR: u64 = 10;
/// A longer tuple, as a key, is named by its position.
const LONGEST_TUPLE: usize = 8;

/// No training script keeps its network deeper than this.
const DEEPEST_CONTAINER: u64 = 4;

pub(super) struct Found {
    /// Absent if the tensor is the saved object itself.
    pub(super) name: Option<String>,
    pub(super) id: Id,
}

/// Each path to a tensor, in the pickle's order, and how they are nested. A container is not entered
/// from within itself.
pub(super) fn find(saved: &Saved) -> Result<(Vec<Found>, Container)> {
    let most_steps = FREE_STEPS + STEPS_PER_OPCODE * saved.values.opcodes();
    let mut walk = Walk {
        saved,
        is_worth_entering: saved.values.holders(|id| is_tensor(saved, id)),
        name: String::new(),
        found: Vec::new(),
        steps: 0,
        step_limit: Limit::new(most_steps, "steps along the paths of a pickle of this size"),
        names_len: 0,
    };
    let inner = walk.visit(saved.root, 0)?;
    let outermost = Container { tensors: 0..walk.found.len(), inner, ..Container::default() };
    Ok((walk.found, outermost))
}

struct Walk<'s> {
    saved: &'s Saved,
    /// For each value, whether it leads to a tensor and is not on the current path.
    is_worth_entering: Vec<bool>,
    /// Each key of the current path, after a dot.
    name: String,
    found: Vec<Found>,
    steps: u64,
    step_limit: Limit,
    names_len: u64,
}

impl Walk<'_> {
    /// Adds the tensors that a value leads to, and gives the containers that are its members.
    fn visit(&mut self, id: Id, depth: u64) -> Result<Vec<Container>> {
        let values = &self.saved.values;
        if is_tensor(self.saved, id) {
            self.spend_on_names(self.name.len())?;
            self.take_steps(STEPS_PER_TENSOR)?;
            limits::TENSORS.check(self.found.len() as u64 + 1)?;
            self.found.push(Found { name: self.name.strip_prefix('.').map(str::to_owned), id });
            return Ok(Vec::new());
        }
        DEPTH.check(depth + 1)?;
        let members = Members::of(values, id);
        self.take_steps(1 + members.cost)?;

        self.is_worth_entering[id.index()] = false;
        let mut containers = Vec::new();
        for (key, member) in members.all {
            if !self.is_worth_entering[member.index()] {
                continue;
            }
            let (len, first) = (self.name.len(), self.found.len());
            write_key(values, key, &mut self.name)?;
            self.spend_on_names(self.name.len() - len)?;
            let inner = self.visit(member, depth + 1)?;
            if matches!(key, Key::None) {
                containers.extend(inner);
            } else if !members.is_module
                && depth < DEEPEST_CONTAINER
                && !is_tensor(self.saved, member)
            {
                self.spend_on_names(self.name.len())?;
                let (path, key) = (self.name[1..].to_owned(), self.name[len + 1..].to_owned());
                let tensors = first..self.found.len();
                containers.extend((!tensors.is_empty()).then_some(Container {
                    path,
                    key,
                    tensors,
                    inner,
                }));
            }
            self.name.truncate(len);
        }
        self.is_worth_entering[id.index()] = true;
        Ok(containers)
    }

    fn take_steps(&mut self, count: u64) -> Result<()> {
        self.steps += count;
        self.step_limit.check(self.steps)
    }

    fn spend_on_names(&mut self, len: usize) -> Result<()> {
        self.names_len += len as u64;
        NAMES.check(self.names_len)
    }
}

/// Appends a dot and a key, as Python prints it. One that has no plain text is `#` and its position.
fn write_key(values: &Values, key: Key, name: &mut String) -> Result<()> {
    let text = match key {
        Key::None => return Ok(()),
        Key::Position(position) => position.to_string(),
        Key::Value(key, position) => match &values[key] {
            Value::Text(span) | Value::Bytes(span) if span.bytes.is_none() => {
                let error = Error::new(ErrorKind::Limit, "a key is too long to be part of a name");
                return Err(error.at(span.range.start));
            }
            _ => key_text(values, key).unwrap_or_else(|| format!("#{position}")),
        },
    };
    write!(name, ".{text}").map_err(Error::malformed)
}

fn key_text(values: &Values, key: Id) -> Option<String> {
    let Some(items) = values.sequence(key) else {
        return scalar_text(values, key);
    };
    let item = |&id: &Id| match values.text(id) {
        Some(text) => Some(format!("'{text}'")),
        None => scalar_text(values, id),
    };
    let items = (items.len() <= LONGEST_TUPLE).then_some(items)?;
    let items = items.iter().map(item).collect::<Option<Vec<_>>>()?;
    Some(format!("({}{})", items.join(", "), if items.len() == 1 { "," } else { "" }))
}

fn scalar_text(values: &Values, id: Id) -> Option<String> {
    Some(match &values[id] {
        Value::None => "None".to_owned(),
        Value::Bool(true) => "True".to_owned(),
        Value::Bool(false) => "False".to_owned(),
        Value::Int(number) => number.to_string(),
        Value::Float(number) => format!("{number:?}"),
        Value::Text(span) | Value::Bytes(span) => match values.text(id) {
            Some(text) => text.to_owned(),
            None => span.bytes.as_ref()?.iter().copied().map(char::from).collect(),
        },
        _ => return None,
    })
}

//! What pickles hold: a graph of values, which may share one another and form cycles.

use std::ops::{Index, Range};

/// The opcodes of all of a file's pickles. Each makes one value at most.
const MOST_OPCODES: u64 = 20_000_000;
/// Deflate lets a small file hold a long pickle, so the limit is lower for those.
const OPCODES_PER_BYTE: u64 = 32;
const FEWEST_OPCODES: u64 = 1_000_000;

/// Stands for one of the [`Values`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Id(u32);

impl Id {
    /// Its position among the values.
    pub fn index(self) -> usize {
        self.0 as usize
    }
}

/// One value. Those that it holds are given by their ids.
#[derive(Debug)]
pub enum Value {
    /// Python's `None`.
    None,
    /// A `bool`.
    Bool(bool),
    /// An `int`.
    Int(i64),
    /// An integer of more than 64 bits, which is not kept.
    BigInt,
    /// A `float`.
    Float(f64),
    /// A `str`, in UTF-8.
    Text(Box<Span>),
    /// A `bytes`, a `bytearray` or a `str` of Python 2.
    Bytes(Box<Span>),
    /// A class, a function or a constant, by its module and its name. Both are strings.
    Global(Id, Id),
    /// A tuple, a list or a set.
    Sequence(Vec<Id>),
    /// A `dict`, as its keys and values in order.
    Dict(Vec<(Id, Id)>),
    /// Something kept outside the pickle, by the value that identifies it.
    Persistent(Id),
    /// The result of a call.
    Object(Box<Object>),
}

/// The content of a string.
#[derive(Debug)]
pub struct Span {
    /// Where it lies in the input.
    pub range: Range<u64>,
    /// Absent if it is long, and so was passed over.
    pub bytes: Option<Box<[u8]>>,
}

/// What would have come of a call, had it been made.
#[derive(Debug)]
pub struct Object {
    /// The class or function.
    pub callee: Id,
    /// A sequence.
    pub arguments: Id,
    /// What was then appended to it.
    pub items: Vec<Id>,
    /// What was then set in it by key.
    pub pairs: Vec<(Id, Id)>,
    /// What would have gone to its `__setstate__` or its `__dict__`.
    pub state: Option<Id>,
}

/// The values of all the pickles of one file, which share its limits.
#[derive(Debug)]
pub struct Values {
    all: Vec<Value>,
    pub(crate) opcodes: u64,
    pub(crate) most_opcodes: u64,
    /// The bytes of the strings that are held.
    pub(crate) held_len: u64,
}

impl Values {
    /// No values yet. The limits grow with the length of the file.
    pub fn new(file_len: u64) -> Self {
        let most_opcodes =
            file_len.saturating_mul(OPCODES_PER_BYTE).clamp(FEWEST_OPCODES, MOST_OPCODES);
        Self { all: Vec::new(), opcodes: 0, most_opcodes, held_len: 0 }
    }

    /// How many opcodes have been read.
    pub fn opcodes(&self) -> u64 {
        self.opcodes
    }

    pub(crate) fn add(&mut self, value: Value) -> Id {
        self.all.push(value);
        Id(self.all.len() as u32 - 1)
    }

    pub(crate) fn get_mut(&mut self, id: Id) -> &mut Value {
        &mut self.all[id.index()]
    }

    fn ids(&self) -> impl Iterator<Item = Id> + use<> {
        (0..self.all.len() as u32).map(Id)
    }

    /// Each persistent value, and the value that identifies it.
    pub fn persistent(&self) -> impl Iterator<Item = (Id, Id)> {
        self.ids().filter_map(|id| match self[id] {
            Value::Persistent(identity) => Some((id, identity)),
            _ => None,
        })
    }

    /// An integer that is not negative.
    pub fn unsigned(&self, id: Id) -> Option<u64> {
        match self[id] {
            Value::Int(number) => number.try_into().ok(),
            _ => None,
        }
    }

    /// A short string in UTF-8. Bytes count, since Python 2 has one type for both.
    pub fn text(&self, id: Id) -> Option<&str> {
        match &self[id] {
            Value::Text(span) | Value::Bytes(span) => str::from_utf8(span.bytes.as_ref()?).ok(),
            _ => None,
        }
    }

    /// The module and the name of a global.
    pub fn global(&self, id: Id) -> Option<(&str, &str)> {
        match self[id] {
            Value::Global(module, name) => self.text(module).zip(self.text(name)),
            _ => None,
        }
    }

    /// The items of a tuple, a list or a set.
    pub fn sequence(&self, id: Id) -> Option<&[Id]> {
        match &self[id] {
            Value::Sequence(items) => Some(items),
            _ => None,
        }
    }

    /// The result of a call.
    pub fn object(&self, id: Id) -> Option<&Object> {
        match &self[id] {
            Value::Object(object) => Some(object),
            _ => None,
        }
    }

    /// The module, the name and the arguments of an object that comes of calling a global.
    pub fn call(&self, id: Id) -> Option<(&str, &str, &[Id])> {
        let object = self.object(id)?;
        let (module, name) = self.global(object.callee)?;
        Some((module, name, self.sequence(object.arguments)?))
    }

    /// For each value, by its index, whether it is `wanted` or holds such a value at any depth.
    /// A dict holds its values, not its keys.
    pub fn holders(&self, wanted: impl Fn(Id) -> bool) -> Vec<bool> {
        let mut links = Vec::new();
        for holder in self.ids() {
            let (items, pairs, more) = match &self[holder] {
                Value::Sequence(items) => (&items[..], &[][..], [None; 2]),
                Value::Dict(pairs) => (&[][..], &pairs[..], [None; 2]),
                Value::Object(object) => {
                    (&object.items[..], &object.pairs[..], [Some(object.arguments), object.state])
                }
                _ => continue,
            };
            let held = items.iter().chain(pairs.iter().map(|(_, value)| value));
            links.extend(held.chain(more.iter().flatten()).map(|&held| (held, holder)));
        }
        links.sort_unstable();

        let mut found: Vec<bool> = self.ids().map(wanted).collect();
        let mut pending: Vec<Id> = self.ids().filter(|id| found[id.index()]).collect();
        while let Some(id) = pending.pop() {
            let links = &links[links.partition_point(|&(held, _)| held < id)..];
            for &(_, holder) in links.iter().take_while(|&&(held, _)| held == id) {
                if !std::mem::replace(&mut found[holder.index()], true) {
                    pending.push(holder);
                }
            }
        }
        found
    }
}

impl Index<Id> for Values {
    type Output = Value;

    fn index(&self, id: Id) -> &Value {
        &self.all[id.index()]
    }
}

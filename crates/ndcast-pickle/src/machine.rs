//! The stack machine, for the binary protocols: 1 to 5.

use std::collections::HashMap;
use std::ops::Range;

use crate::error::{Error, Result, check_limit};
use crate::input::Input;
use crate::values::{Id, Object, Span, Value, Values};

/// A longer string is data and not a name, so only its place is kept.
const LONGEST_HELD: u64 = 4096;
const MOST_HELD: u64 = 100_000_000;

impl Values {
    /// Reads one pickle, up to and including its STOP, and gives its result.
    ///
    /// # Errors
    /// If the input fails, or the pickle is malformed, in the text protocol or past a limit.
    pub fn load(&mut self, input: &mut impl Input) -> Result<Id> {
        let mut machine = Machine {
            values: self,
            input,
            stack: Vec::new(),
            marks: Vec::new(),
            memo: HashMap::new(),
        };
        loop {
            let start = machine.input.offset();
            match machine.step() {
                Ok(None) => {}
                Ok(Some(result)) => return Ok(result),
                Err(mut error) => {
                    error.offset = start;
                    return Err(error);
                }
            }
        }
    }
}

struct Machine<'m, I> {
    values: &'m mut Values,
    input: &'m mut I,
    stack: Vec<Id>,
    /// The height of the stack at each MARK that is still open.
    marks: Vec<usize>,
    memo: HashMap<u64, Id>,
}

impl<I: Input> Machine<'_, I> {
    /// Runs one opcode, and gives the result if that was the last. Comments give `pickletools`' names.
    fn step(&mut self) -> Result<Option<Id>> {
        self.values.opcodes += 1;
        check_limit(
            self.values.opcodes,
            self.values.most_opcodes,
            "pickle opcodes in a file of this size",
        )?;
        let [opcode] = self.array()?;
        match opcode {
            b'.' => return self.pop().map(Some),             // STOP
            0x80 => self.check_protocol()?,                  // PROTO
            0x95 => drop(self.number::<8>()?),               // FRAME
            b'(' => self.marks.push(self.stack.len()),       // MARK
            b'0' if self.top().is_ok() => drop(self.pop()?), // POP
            b'0' | b'1' => drop(self.pop_marked()?),         // POP of a mark, POP_MARK
            b'2' => self.stack.push(self.top()?),            // DUP
            b'q' => self.put(Self::number::<1>)?,            // BINPUT
            b'r' => self.put(Self::number::<4>)?,            // LONG_BINPUT
            0x94 => self.put(|machine| Ok(machine.memo.len() as u64))?, // MEMOIZE
            b'h' => self.get::<1>()?,                        // BINGET
            b'j' => self.get::<4>()?,                        // LONG_BINGET
            b'a' => self.append(|machine| machine.pop_many(1))?, // APPEND
            b'e' | 0x90 => self.append(Self::pop_marked)?,   // APPENDS, ADDITEMS
            b's' => self.set_items(|machine| machine.pop_many(2))?, // SETITEM
            b'u' => self.set_items(Self::pop_marked)?,       // SETITEMS
            b'b' => self.build()?,                           // BUILD
            _ => {
                let value = self.make(opcode)?;
                self.stack.push(self.values.add(value));
            }
        }
        Ok(None)
    }

    /// Runs an opcode that makes a value.
    fn make(&mut self, opcode: u8) -> Result<Value> {
        Ok(match opcode {
            b'N' => Value::None,                                                    // NONE
            0x88 | 0x89 => Value::Bool(opcode == 0x88), // NEWTRUE, NEWFALSE
            b'K' => Value::Int(self.number::<1>()?.cast_signed()), // BININT1
            b'M' => Value::Int(self.number::<2>()?.cast_signed()), // BININT2
            b'J' => Value::Int(i32::from_le_bytes(self.array()?).into()), // BININT
            0x8a => self.long::<1>()?,                  // LONG1
            0x8b => self.long::<4>()?,                  // LONG4
            b'I' | b'L' => self.decimal()?,             // INT, LONG
            b'G' => Value::Float(f64::from_be_bytes(self.array()?)), // BINFLOAT
            0x8c => Value::Text(self.span::<1>()?),     // SHORT_BINUNICODE
            b'X' => Value::Text(self.span::<4>()?),     // BINUNICODE
            0x8d => Value::Text(self.span::<8>()?),     // BINUNICODE8
            b'U' | b'C' => Value::Bytes(self.span::<1>()?), // SHORT_BINSTRING, SHORT_BINBYTES
            b'T' | b'B' => Value::Bytes(self.span::<4>()?), // BINSTRING, BINBYTES
            0x8e | 0x96 => Value::Bytes(self.span::<8>()?), // BINBYTES8, BYTEARRAY8
            b')' | b']' | 0x8f => Value::Sequence(Vec::new()), // EMPTY_TUPLE, EMPTY_LIST, EMPTY_SET
            b't' | b'l' | 0x91 => Value::Sequence(self.pop_marked()?), // TUPLE, LIST, FROZENSET
            0x85..=0x87 => Value::Sequence(self.pop_many((opcode - 0x84).into())?), // TUPLE1 to 3
            b'}' => Value::Dict(Vec::new()),            // EMPTY_DICT
            b'd' => Value::Dict(paired(&self.pop_marked()?)?), // DICT
            b'Q' => Value::Persistent(self.pop()?),     // BINPERSID
            b'c' => Value::Global(self.name()?, self.name()?), // GLOBAL
            // STACK_GLOBAL
            0x93 => {
                let name = self.pop()?;
                Value::Global(self.pop()?, name)
            }
            // REDUCE, NEWOBJ
            b'R' | 0x81 => self.call()?,
            // NEWOBJ_EX. Its keyword arguments stand as the state, until a BUILD gives another.
            0x92 => {
                let keywords = self.pop()?;
                let arguments = self.pop()?;
                object(self.pop()?, arguments, Some(keywords))
            }
            // OBJ
            b'o' => {
                let marked = self.pop_marked()?;
                let (&class, arguments) = marked.split_first().ok_or_else(empty_stack)?;
                object(class, self.values.add(Value::Sequence(arguments.to_vec())), None)
            }
            b'F' | b'P' | b'S' | b'V' | b'g' | b'i' | b'p' => {
                return Err(Error::unsupported("the pickle has an opcode of the text protocol, 0"));
            }
            0x82..=0x84 | 0x97 | 0x98 => {
                let message = "the pickle refers to a registry or a buffer that is not in the file";
                return Err(Error::unsupported(message));
            }
            _ => {
                return Err(Error::malformed(format_args!("{opcode:#04x} is not a pickle opcode")));
            }
        })
    }

    fn check_protocol(&mut self) -> Result<()> {
        match self.number::<1>()? {
            ..=5 => Ok(()),
            other => Err(Error::unsupported(format_args!("pickle protocol {other} is not known"))),
        }
    }

    fn array<const N: usize>(&mut self) -> Result<[u8; N]> {
        let mut bytes = [0; N];
        Ok(self.input.fill(&mut bytes).map(|()| bytes)?)
    }

    /// `len` is at most [`LONGEST_HELD`].
    fn bytes(&mut self, len: u64) -> Result<Vec<u8>> {
        let mut bytes = vec![0; len as usize];
        Ok(self.input.fill(&mut bytes).map(|()| bytes)?)
    }

    fn skip(&mut self, len: u64) -> Result<Range<u64>> {
        let start = self.input.offset();
        Ok(self.input.pass_over(len).map(|()| start..self.input.offset())?)
    }

    /// An unsigned little-endian number of `N` bytes.
    fn number<const N: usize>(&mut self) -> Result<u64> {
        let mut bytes = [0; 8];
        bytes[..N].copy_from_slice(&self.array::<N>()?);
        Ok(u64::from_le_bytes(bytes))
    }

    /// A signed integer, after its length in `N` bytes.
    fn long<const N: usize>(&mut self) -> Result<Value> {
        let len = self.number::<N>()?;
        if len > 8 {
            return self.skip(len).map(|_| Value::BigInt);
        }
        let given = self.bytes(len)?;
        let is_negative = given.last().is_some_and(|&byte| byte >= 0x80);
        let mut bytes = [if is_negative { 0xff } else { 0 }; 8];
        bytes[..given.len()].copy_from_slice(&given);
        Ok(Value::Int(i64::from_le_bytes(bytes)))
    }

    fn decimal(&mut self) -> Result<Value> {
        let line = self.line()?;
        let text = str::from_utf8(line.strip_suffix(b"L").unwrap_or(&line)).unwrap_or_default();
        let digits = text.strip_prefix('-').unwrap_or(text);
        match text {
            "00" | "01" => Ok(Value::Bool(text == "01")),
            _ if digits.is_empty() || !digits.bytes().all(|byte| byte.is_ascii_digit()) => {
                Err(Error::malformed("an integer of the pickle is not in decimal"))
            }
            _ => Ok(text.parse().map_or(Value::BigInt, Value::Int)),
        }
    }

    fn line(&mut self) -> Result<Vec<u8>> {
        let mut line = Vec::new();
        loop {
            match self.array()? {
                [b'\n'] => return self.hold(line.len() as u64).map(|()| line),
                [byte] => line.push(byte),
            }
            check_limit(line.len() as u64, LONGEST_HELD, "bytes in a line of a pickle")?;
        }
    }

    /// A line, as a string among the values.
    fn name(&mut self) -> Result<Id> {
        let start = self.input.offset();
        let bytes = Some(self.line()?.into());
        let span = Span { range: start..self.input.offset() - 1, bytes };
        Ok(self.values.add(Value::Text(Box::new(span))))
    }

    /// A string, after its length in `N` bytes.
    fn span<const N: usize>(&mut self) -> Result<Box<Span>> {
        let len = self.number::<N>()?;
        if len > LONGEST_HELD {
            return Ok(Box::new(Span { range: self.skip(len)?, bytes: None }));
        }
        self.hold(len)?;
        let start = self.input.offset();
        let bytes = Some(self.bytes(len)?.into());
        Ok(Box::new(Span { range: start..start + len, bytes }))
    }

    fn hold(&mut self, len: u64) -> Result<()> {
        self.values.held_len += len;
        check_limit(self.values.held_len, MOST_HELD, "bytes of header")
    }

    /// How many values lie above the last mark, or above the bottom of the stack.
    fn available(&self) -> usize {
        self.stack.len() - self.marks.last().unwrap_or(&0)
    }

    fn top(&self) -> Result<Id> {
        self.stack.last().copied().filter(|_| self.available() > 0).ok_or_else(empty_stack)
    }

    fn pop(&mut self) -> Result<Id> {
        self.top().inspect(|_| self.stack.truncate(self.stack.len() - 1))
    }

    fn pop_many(&mut self, count: usize) -> Result<Vec<Id>> {
        if count > self.available() {
            return Err(empty_stack());
        }
        Ok(self.stack.drain(self.stack.len() - count..).collect())
    }

    fn pop_marked(&mut self) -> Result<Vec<Id>> {
        let mark = self.marks.pop().ok_or_else(|| Error::malformed("the pickle lacks a MARK"))?;
        Ok(self.stack.drain(mark..).collect())
    }

    fn put(&mut self, key: fn(&mut Self) -> Result<u64>) -> Result<()> {
        let key = key(self)?;
        self.memo.insert(key, self.top()?);
        Ok(())
    }

    fn get<const N: usize>(&mut self) -> Result<()> {
        let key = self.number::<N>()?;
        let unset = || Error::malformed(format_args!("the pickle's memo has no entry {key}"));
        self.stack.push(*self.memo.get(&key).ok_or_else(unset)?);
        Ok(())
    }

    fn append(&mut self, items: fn(&mut Self) -> Result<Vec<Id>>) -> Result<()> {
        let items = items(self)?;
        match self.values.get_mut(self.top()?) {
            Value::Sequence(sequence) => sequence.extend(items),
            Value::Object(object) => object.items.extend(items),
            _ => return Err(Error::malformed("the pickle appends to what is not a list")),
        }
        Ok(())
    }

    fn set_items(&mut self, items: fn(&mut Self) -> Result<Vec<Id>>) -> Result<()> {
        let pairs = paired(&items(self)?)?;
        match self.values.get_mut(self.top()?) {
            Value::Dict(dict) => dict.extend(pairs),
            Value::Object(object) => object.pairs.extend(pairs),
            _ => return Err(Error::malformed("the pickle sets an item of what is not a dict")),
        }
        Ok(())
    }

    fn build(&mut self) -> Result<()> {
        let state = self.pop()?;
        match self.values.get_mut(self.top()?) {
            Value::Object(object) => object.state = Some(state),
            _ => {
                return Err(Error::malformed("the pickle sets the state of what is not an object"));
            }
        }
        Ok(())
    }

    fn call(&mut self) -> Result<Value> {
        let arguments = self.pop()?;
        Ok(object(self.pop()?, arguments, None))
    }
}

fn object(callee: Id, arguments: Id, state: Option<Id>) -> Value {
    let (items, pairs) = Default::default();
    Value::Object(Box::new(Object { callee, arguments, items, pairs, state }))
}

fn paired(items: &[Id]) -> Result<Vec<(Id, Id)>> {
    match items.as_chunks() {
        (pairs, []) => Ok(pairs.iter().map(|&[key, value]| (key, value)).collect()),
        _ => Err(Error::malformed("the pickle has a key with no value")),
    }
}

fn empty_stack() -> Error {
    Error::malformed("the pickle takes a value from an empty stack")
}

//! The subset of Python's literals that an npy header is written in.

use crate::error::{Error, Result};
use crate::limits;

/// A value, and the text that spells it.
pub(super) struct Literal<'t> {
    pub(super) value: Value<'t>,
    pub(super) text: &'t [u8],
}

pub(super) enum Value<'t> {
    /// Without its quotes. Escapes are left as they are, since no key or dtype has one.
    Text(&'t [u8]),
    Integer(i128),
    Bool(bool),
    None,
    Tuple(Vec<Literal<'t>>),
    List,
    Dict(Vec<(Literal<'t>, Literal<'t>)>),
}

/// Parses all of `text`, which starts at byte `start` of its file.
pub(super) fn parse(text: &[u8], start: u64) -> Result<Literal<'_>> {
    let mut parser = Parser { text, start, position: 0 };
    let literal = parser.literal(0)?;
    match parser.peek() {
        None => Ok(literal),
        Some(_) => Err(parser.expected("the end of the header")),
    }
}

struct Parser<'t> {
    text: &'t [u8],
    start: u64,
    position: usize,
}

impl<'t> Parser<'t> {
    fn literal(&mut self, depth: u64) -> Result<Literal<'t>> {
        limits::NESTING.check(depth).map_err(|error| error.at(self.offset()))?;
        let (next, begin) = (self.peek(), self.position);
        let value = match next {
            Some(b'{') => {
                let mut pairs = Vec::new();
                self.sequence(b'}', |parser| {
                    let key = parser.literal(depth + 1)?;
                    parser.require(b':')?;
                    pairs.push((key, parser.literal(depth + 1)?));
                    Ok(())
                })?;
                Value::Dict(pairs)
            }
            Some(b'(') => {
                let mut members = Vec::new();
                let comma = self.sequence(b')', |parser| {
                    parser.literal(depth + 1).map(|member| members.push(member))
                })?;
                match members.len() {
                    1 if !comma => members.remove(0).value,
                    _ => Value::Tuple(members),
                }
            }
            Some(b'[') => {
                self.sequence(b']', |parser| parser.literal(depth + 1).map(drop))?;
                Value::List
            }
            _ if self.accept_integer_type() => self.literal(depth + 1)?.value,
            _ => self.atom()?,
        };
        let text = &self.text[begin..self.position];
        Ok(Literal { value, text })
    }

    /// Parses from an opening bracket to `close`, and says whether a comma came last.
    fn sequence(
        &mut self,
        close: u8,
        mut member: impl FnMut(&mut Self) -> Result<()>,
    ) -> Result<bool> {
        self.position += 1;
        while !self.accept(close) {
            member(self)?;
            if !self.accept(b',') {
                return self.require(close).map(|()| false);
            }
        }
        Ok(true)
    }

    /// Passes the `np.int64` of `np.int64(2)`, which is how NumPy 2 prints its integers.
    fn accept_integer_type(&mut self) -> bool {
        let rest = &self.text[self.position..];
        let prefixes: [&[u8]; 4] = [b"np.int", b"np.uint", b"numpy.int", b"numpy.uint"];
        let Some(bits) = prefixes.iter().find_map(|prefix| rest.strip_prefix(*prefix)) else {
            return false;
        };
        let digits = bits.iter().take_while(|byte| byte.is_ascii_digit()).count();
        let is_call = bits.get(digits) == Some(&b'(');
        if is_call {
            self.position += rest.len() - bits.len() + digits;
        }
        is_call
    }

    fn atom(&mut self) -> Result<Value<'t>> {
        let rest = &self.text[self.position..];
        let in_word = |byte: &&u8| byte.is_ascii_alphanumeric() || b"+-".contains(byte);
        let word = &rest[..rest.iter().take_while(in_word).count()];
        let value = match (word, rest.get(word.len())) {
            (b"" | b"u" | b"U" | b"r" | b"b", Some(&quote @ (b'\'' | b'"'))) => {
                self.position += word.len() + 1;
                return self.string(quote);
            }
            (b"True", _) => Value::Bool(true),
            (b"False", _) => Value::Bool(false),
            (b"None", _) => Value::None,
            // Python 2 wrote an `L` after a long integer.
            ([digits @ .., b'L' | b'l'] | digits, _) => {
                let integer = str::from_utf8(digits).ok().and_then(|digits| digits.parse().ok());
                Value::Integer(integer.ok_or_else(|| self.expected("a Python literal"))?)
            }
        };
        self.position += word.len();
        Ok(value)
    }

    fn string(&mut self, quote: u8) -> Result<Value<'t>> {
        let begin = self.position;
        while let Some(&byte) = self.text.get(self.position) {
            if byte == quote {
                self.position += 1;
                return Ok(Value::Text(&self.text[begin..self.position - 1]));
            }
            self.position += if byte == b'\\' { 2 } else { 1 };
        }
        Err(self.expected("a closing quote"))
    }

    /// The next byte that is not white space or part of a comment.
    fn peek(&mut self) -> Option<u8> {
        let mut in_comment = false;
        while let Some(&byte) = self.text.get(self.position) {
            in_comment = byte == b'#' || (in_comment && byte != b'\n');
            if !in_comment && !byte.is_ascii_whitespace() {
                return Some(byte);
            }
            self.position += 1;
        }
        None
    }

    fn accept(&mut self, byte: u8) -> bool {
        let found = self.peek() == Some(byte);
        self.position += usize::from(found);
        found
    }

    fn require(&mut self, byte: u8) -> Result<()> {
        if !self.accept(byte) {
            return Err(self.expected(&format!("`{}`", char::from(byte))));
        }
        Ok(())
    }

    fn offset(&self) -> u64 {
        self.start + self.position.min(self.text.len()) as u64
    }

    fn expected(&self, what: &str) -> Error {
        Error::malformed(format_args!("the npy header is invalid: expected {what}"))
            .at(self.offset())
    }
}

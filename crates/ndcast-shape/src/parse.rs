//! One parser for every way in which frameworks print shapes.

use alloc::vec::Vec;
use core::str::FromStr;

use crate::axis::PerAxis;
use crate::error::{Error, Reason};
use crate::{PartialShape, Shape, ShapeTree};

const BRACKETS: [(&str, &str); 3] = [("(", ")"), ("[", "]"), ("{", "}")];
/// Calls that wrap a list of extents.
const SINGLES: [&str; 4] = ["torch.Size", "TensorShape", "tf.TensorShape", "SingleShape"];
/// Calls that wrap one extent.
const INTEGERS: [&str; 3] = ["np.int64", "np.int32", "Dimension"];
/// The letters that DJL puts after a shape to give its type.
const DJL_TYPES: [&str; 7] = ["f", "d", "s", "u", "b", "i", "l"];

impl FromStr for Shape {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self, Error> {
        text.parse::<PartialShape>()?.to_shape()
    }
}

impl FromStr for PartialShape {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self, Error> {
        text.parse::<ShapeTree>()?.shape().cloned()
    }
}

impl FromStr for ShapeTree {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self, Error> {
        let rest = text.trim_start_matches('\u{feff}').trim_start();
        if is_one_of(rest.trim_end(), &["None", "<unknown>", "TensorShape(None)"]) {
            return Err(Reason::UnknownRank.into());
        }
        Parser { len: text.len(), rest }.whole()
    }
}

fn is_one_of(word: &str, names: &[&str]) -> bool {
    names.iter().any(|name| word.eq_ignore_ascii_case(name))
}

/// A cursor over the text. It skips white space after each token.
#[derive(Clone, Copy)]
struct Parser<'a> {
    len: usize,
    rest: &'a str,
}

impl<'a> Parser<'a> {
    fn whole(mut self) -> Result<ShapeTree, Error> {
        if self.at_node() {
            let first = self.node(0)?;
            self.eat(",");
            if self.rest.is_empty() {
                return Ok(first);
            }
            // Shapes side by side, as DJL and BigDL's summaries list them.
            return ShapeTree::multi([first].into_iter().chain(self.members("", 0)?));
        }
        if self.rest.is_empty() {
            return self.fail("a shape, such as `(2, 3)`,");
        }
        let mut crossed = self;
        if crossed.crossed_extent().is_ok() && crossed.eat_cross() {
            return self.crossed().map(ShapeTree::single);
        }
        self.extents("").map(ShapeTree::single)
    }

    /// Whether a shape or a list of shapes starts here, and not an extent.
    fn at_node(mut self) -> bool {
        match self.word() {
            "" => self.open().is_some(),
            word if is_one_of(word, &["scalar"]) => true,
            word => !is_one_of(word, &INTEGERS) && self.open().is_some(),
        }
    }

    /// Parses a single shape or a list of shapes, nested inside `depth` lists.
    fn node(&mut self, depth: usize) -> Result<ShapeTree, Error> {
        let mut after_name = *self;
        let name = after_name.word();
        let single = is_one_of(name, &SINGLES);
        let multi = is_one_of(name, &["MultiShape"]);
        if is_one_of(name, &["scalar"]) {
            *self = after_name;
            return Ok(Shape::scalar().into());
        }
        if single || multi {
            *self = after_name;
            self.expect("(", "`(`")?;
        } else if after_name.rest.starts_with('[') {
            // An element type, as in `float[2,3]`.
            *self = after_name;
        }
        self.eat("List");
        let Some(close) = self.open() else {
            return self.fail("an opening bracket");
        };
        let node = if multi || (!single && self.at_node()) {
            if depth == ShapeTree::MAX_DEPTH {
                return Err(Reason::TooDeep.into());
            }
            ShapeTree::multi(self.members(close, depth + 1)?)?
        } else {
            ShapeTree::single(self.extents(close)?)
        };
        if single || multi {
            self.expect(")", "`)`")?;
        }
        let mut after_type = *self;
        if is_one_of(after_type.word(), &DJL_TYPES) && !after_type.rest.starts_with('[') {
            *self = after_type;
        }
        Ok(node)
    }

    fn members(&mut self, close: &str, depth: usize) -> Result<Vec<ShapeTree>, Error> {
        let mut members = Vec::new();
        while !self.close(close) {
            if !self.at_node() {
                return self.fail("another shape or the end of the list");
            }
            members.push(self.node(depth)?);
            self.eat(",");
        }
        Ok(members)
    }

    /// Extents up to a closing bracket, separated by commas or else by spaces.
    fn extents(&mut self, close: &str) -> Result<PartialShape, Error> {
        let mut extents = PerAxis::new();
        let mut commas = None;
        while !self.close(close) {
            // Outside brackets, or without commas, any stray word would pass for a name.
            let names = !close.is_empty() && commas != Some(false);
            extents.push(self.listed_extent(names)?);
            let mut next = *self;
            let comma = next.eat(",");
            if !{ next }.close(close) && *commas.get_or_insert(comma) != comma {
                return self.fail("the same separator as before, or the end of the shape,");
            }
            *self = next;
        }
        Ok(PartialShape(extents))
    }

    fn listed_extent(&mut self, names: bool) -> Result<Option<usize>, Error> {
        let mut next = *self;
        let word = next.word();
        if is_one_of(word, &INTEGERS) && next.eat("(") {
            *self = next;
            let extent = self.extent()?;
            self.expect(")", "`)`")?;
            return Ok(extent);
        }
        let ends = next.rest.starts_with([',', ')', ']', '}']);
        if names && ends && !word.is_empty() {
            *self = next;
            return Ok(None);
        }
        self.extent()
    }

    /// Parses the form `2x3`, to the end of the text.
    fn crossed(&mut self) -> Result<PartialShape, Error> {
        let mut extents = PerAxis::new();
        loop {
            extents.push(self.crossed_extent()?);
            if self.rest.is_empty() {
                return Ok(PartialShape(extents));
            }
            if !self.eat_cross() {
                return self.fail("`x` or the end of the shape");
            }
        }
    }

    /// In the form `Nx3` a name is one capital letter, since a longer name might contain an `x`.
    fn crossed_extent(&mut self) -> Result<Option<usize>, Error> {
        self.extent().or_else(|error| {
            if !self.rest.starts_with(|c: char| c.is_ascii_uppercase() && c != 'X') {
                return Err(error);
            }
            self.skip(1);
            Ok(None)
        })
    }

    /// A number, or a mark for an unknown extent. The cursor stays put on failure.
    fn extent(&mut self) -> Result<Option<usize>, Error> {
        if self.eat("?") || self.eat("None") || self.eat("null") {
            return Ok(None);
        }
        let unsigned = self.rest.strip_prefix(['-', '−']).unwrap_or(self.rest);
        let after = unsigned.trim_start_matches(|c: char| c.is_ascii_digit());
        let digits = &unsigned[..unsigned.len() - after.len()];
        let extent = match digits {
            "" => return self.fail("an extent or the end of the shape"),
            "1" if unsigned.len() < self.rest.len() => None,
            _ if unsigned.len() < self.rest.len() => return self.fail("an extent of -1 or more"),
            // `1,024` is not the shape (1, 24).
            _ if digits.len() > 1 && digits.starts_with('0') => {
                return self.fail("an extent without leading zeros or thousands separators");
            }
            _ => Some(digits.parse().or_else(|_| self.fail("an extent that fits in a usize"))?),
        };
        let after = after.strip_prefix(['L', 'l']).unwrap_or(after);
        if after.starts_with(|c: char| c.is_ascii_digit() || c == '-' || c == '−') {
            return self.fail("one extent");
        }
        self.rest = after.trim_start();
        Ok(extent)
    }

    /// An identifier, which may have dots in it, or nothing.
    fn word(&mut self) -> &'a str {
        if !self.rest.starts_with(|c: char| c.is_alphabetic() || c == '_') {
            return "";
        }
        let after =
            self.rest.trim_start_matches(|c: char| c.is_alphanumeric() || c == '_' || c == '.');
        let word = &self.rest[..self.rest.len() - after.len()];
        self.rest = after.trim_start();
        word
    }

    /// Consumes an opening bracket, and returns the matching closing one.
    fn open(&mut self) -> Option<&'static str> {
        BRACKETS.iter().find(|(open, _)| self.eat(open)).map(|&(_, close)| close)
    }

    /// Consumes the bracket `close`, if it is next. An empty `close` matches the end of the text.
    fn close(&mut self, close: &str) -> bool {
        if close.is_empty() { self.rest.is_empty() } else { self.eat(close) }
    }

    fn eat_cross(&mut self) -> bool {
        self.eat("x") || self.eat("×")
    }

    fn eat(&mut self, token: &str) -> bool {
        let start = self.rest.get(..token.len());
        let found = start.is_some_and(|start| start.eq_ignore_ascii_case(token));
        if found {
            self.skip(token.len());
        }
        found
    }

    fn skip(&mut self, bytes: usize) {
        self.rest = self.rest[bytes..].trim_start();
    }

    fn expect(&mut self, token: &str, expected: &'static str) -> Result<(), Error> {
        if self.eat(token) { Ok(()) } else { self.fail(expected) }
    }

    fn fail<T>(&self, expected: &'static str) -> Result<T, Error> {
        let offset = self.len - self.rest.len();
        Err(Reason::Syntax { offset, expected }.into())
    }
}

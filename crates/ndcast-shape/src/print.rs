//! Shapes as Python prints them.

use alloc::string::String;
use core::fmt::{self, Debug, Display, Formatter, Write};

use crate::tree::Node;
use crate::{PartialShape, Shape, ShapeTree};

/// Writes straight to `f`, unless it asks for padding, which needs the whole text first.
fn padded(f: &mut Formatter<'_>, write: impl Fn(&mut dyn Write) -> fmt::Result) -> fmt::Result {
    if f.width().is_none() {
        return write(f);
    }
    let mut text = String::new();
    write(&mut text)?;
    f.pad(&text)
}

fn tuple(
    out: &mut dyn Write,
    extents: impl ExactSizeIterator<Item = Option<usize>>,
) -> fmt::Result {
    let close = if extents.len() == 1 { ",)" } else { ")" };
    out.write_char('(')?;
    for (axis, extent) in extents.enumerate() {
        out.write_str(if axis == 0 { "" } else { ", " })?;
        match extent {
            Some(extent) => write!(out, "{extent}")?,
            None => out.write_str("None")?,
        }
    }
    out.write_str(close)
}

impl Display for Shape {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        padded(f, |out| tuple(out, self.0.iter().copied().map(Some)))
    }
}

impl Display for PartialShape {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        padded(f, |out| tuple(out, self.0.iter().copied()))
    }
}

impl Display for ShapeTree {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        match &self.0 {
            Node::Single(shape) => Display::fmt(shape, f),
            Node::Multi { members, .. } if members.is_empty() => f.pad("MultiShape(List())"),
            Node::Multi { members, .. } => padded(f, |out| {
                for (index, member) in members.iter().enumerate() {
                    write!(out, "{}{member}", if index == 0 { "[" } else { ", " })?;
                }
                out.write_char(']')
            }),
        }
    }
}

impl Debug for Shape {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        Display::fmt(self, f)
    }
}

impl Debug for PartialShape {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        Display::fmt(self, f)
    }
}

impl Debug for ShapeTree {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        Display::fmt(self, f)
    }
}

//! Shapes are serialised as lists, trees as text and layouts as their three fields. Each is read
//! back through its constructor, so it is as valid as any other.

use alloc::borrow::Cow;
use alloc::string::String;
use alloc::vec::Vec;
use core::fmt;
use core::str::FromStr;

use serde::de::value::SeqAccessDeserializer;
use serde::de::{self, Error as _, SeqAccess, Visitor};
use serde::{Deserialize, Deserializer, Serialize, Serializer};

use crate::{Error, Layout, PartialShape, Shape, ShapeTree};

/// Writes the list of extents.
impl Serialize for Shape {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        self.extents().serialize(serializer)
    }
}

/// Takes a list of extents or, in a human-readable format, any text that `FromStr` does.
impl<'de> Deserialize<'de> for Shape {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        ListOrText::read(deserializer, Self::new)
    }
}

/// Writes the list of extents, with `None` for an unknown one.
impl Serialize for PartialShape {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        self.extents().serialize(serializer)
    }
}

/// Takes a list of extents or, in a human-readable format, any text that `FromStr` does.
impl<'de> Deserialize<'de> for PartialShape {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        ListOrText::read(deserializer, |extents| Ok(Self::new(extents)))
    }
}

/// Writes the text that `Display` prints. Nested lists could not tell a scalar from an empty multi.
impl Serialize for ShapeTree {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_str(self)
    }
}

/// Takes any text that `FromStr` does.
impl<'de> Deserialize<'de> for ShapeTree {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        String::deserialize(deserializer)?.parse().map_err(D::Error::custom)
    }
}

#[derive(Serialize, Deserialize)]
#[serde(rename = "Layout", expecting = "a layout", deny_unknown_fields)]
struct LayoutFields<'a> {
    shape: Cow<'a, Shape>,
    strides: Cow<'a, [isize]>,
    offset: usize,
}

/// Writes `shape`, `strides` and `offset`.
impl Serialize for Layout {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let (shape, strides) = (Cow::Borrowed(self.shape()), self.strides().into());
        LayoutFields { shape, strides, offset: self.offset() }.serialize(serializer)
    }
}

/// Checks the fields as [`Layout::new`] does.
impl<'de> Deserialize<'de> for Layout {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let LayoutFields { shape, strides, offset } = LayoutFields::deserialize(deserializer)?;
        Self::new(shape.into_owned(), &strides, offset).map_err(D::Error::custom)
    }
}

/// Reads a shape `T` whose extents are of type `E`.
struct ListOrText<T, E> {
    from_list: fn(Vec<E>) -> Result<T, Error>,
}

impl<'de, T: FromStr<Err = Error>, E: Deserialize<'de>> ListOrText<T, E> {
    fn read<D: Deserializer<'de>>(
        deserializer: D,
        from_list: fn(Vec<E>) -> Result<T, Error>,
    ) -> Result<T, D::Error> {
        // A binary format may not record which of the two it holds.
        if deserializer.is_human_readable() {
            deserializer.deserialize_any(Self { from_list })
        } else {
            deserializer.deserialize_seq(Self { from_list })
        }
    }
}

impl<'de, T: FromStr<Err = Error>, E: Deserialize<'de>> Visitor<'de> for ListOrText<T, E> {
    type Value = T;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("a shape, as a list of extents or as text")
    }

    fn visit_str<F: de::Error>(self, text: &str) -> Result<T, F> {
        text.parse().map_err(F::custom)
    }

    fn visit_seq<A: SeqAccess<'de>>(self, list: A) -> Result<T, A::Error> {
        let extents = Vec::deserialize(SeqAccessDeserializer::new(list))?;
        (self.from_list)(extents).map_err(A::Error::custom)
    }
}

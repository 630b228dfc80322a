//! The ordinals of ND4J's Java enum of types, which was renumbered at 1.0.0-beta4.

use ndcast_shape_info::Generation;

use super::COMPRESSED;
use crate::error::{Error, Result};

const OLD: &[&str] = &["DOUBLE", "FLOAT", "INT", "HALF", COMPRESSED, "LONG"];
const TYPED: &[&str] = &[
    "DOUBLE", "FLOAT", "HALF", "LONG", "INT", "SHORT", "UBYTE", "BYTE", "BOOL", "UTF8", COMPRESSED,
    "BFLOAT16", "UINT16", "UINT32", "UINT64", "UNKNOWN", "UTF16", "UTF32",
];

fn names(generation: Generation) -> &'static [&'static str] {
    if generation == Generation::Typed { TYPED } else { OLD }
}

pub(super) fn type_name(generation: Generation, ordinal: i32) -> Result<&'static str> {
    let name = usize::try_from(ordinal).ok().and_then(|ordinal| names(generation).get(ordinal));
    name.copied().ok_or_else(|| {
        Error::malformed(format_args!("the {generation} generation has no type number {ordinal}"))
    })
}

pub(super) fn of(generation: Generation, type_name: &str) -> Option<i32> {
    (0..).zip(names(generation)).find(|&(_, &name)| name == type_name).map(|(ordinal, _)| ordinal)
}

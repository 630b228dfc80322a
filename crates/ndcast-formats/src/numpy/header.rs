//! The header of an npy array, both ways.

use std::ops::Range;

use ndcast_dtype::DType;
use ndcast_shape::{Layout, Order, Shape};

use super::descr::{descr_of, opaque_reason, opaque_width, other_reason, plain_dtype, split_order};
use super::literal::{self, Literal, Value};
use super::nibbles;
use crate::bytes::{Cursor, Data};
use crate::error::{Error, Result};
use crate::index::{self, Entry, wrong_len};
use crate::limits::Limit;
use crate::reader::checked_shape;

pub(super) const MAGIC: &[u8; 6] = b"\x93NUMPY";

/// A hundred times what NumPy loads by default. Only a record of very many fields comes near it.
const HEADER: Limit = Limit::new(1 << 20, "bytes of npy header");

pub(super) struct Header {
    pub(super) major: u8,
    /// The type string, or the text of a record's list of fields.
    descr: String,
    fortran_order: bool,
    shape: Shape,
}

impl Header {
    pub(super) fn read(cursor: &mut Cursor<'_>) -> Result<Self> {
        if cursor.array()? != *MAGIC {
            return Err(Error::malformed("the npy magic number is missing").at(cursor.offset() - 6));
        }
        let [major, minor] = cursor.array()?;
        let len = match (major, minor) {
            (1, 0) => u16::from_le_bytes(cursor.array()?).into(),
            (2 | 3, 0) => u32::from_le_bytes(cursor.array()?).into(),
            _ => {
                return Err(Error::unsupported(format_args!(
                    "npy version {major}.{minor} is not supported"
                )));
            }
        };
        let start = cursor.offset();
        let text = cursor.bytes(len, HEADER)?;
        Self::from_literal(major, literal::parse(&text, start)?).map_err(|error| error.at(start))
    }

    fn from_literal(major: u8, literal: Literal<'_>) -> Result<Self> {
        let invalid = |what| Error::malformed(format_args!("the npy header {what}"));
        let pairs = match literal.value {
            Value::Dict(pairs) if pairs.len() == 3 => pairs,
            _ => return Err(invalid("is not a dict of descr, fortran_order and shape")),
        };
        let field = |name: &str| {
            let named =
                |key: &Literal<'_>| matches!(key.value, Value::Text(key) if key == name.as_bytes());
            pairs.iter().find(|(key, _)| named(key)).map(|(_, value)| value)
        };
        let decode = |text: &[u8]| match major {
            3 => String::from_utf8_lossy(text).into_owned(),
            _ => text.iter().copied().map(char::from).collect(),
        };

        let descr = match field("descr") {
            Some(
                Literal { value: Value::Text(text), .. }
                | Literal { value: Value::List | Value::Tuple(_), text },
            ) => decode(text),
            _ => return Err(invalid("has no descr that is a string or a list")),
        };
        let Some(&Literal { value: Value::Bool(fortran_order), .. }) = field("fortran_order")
        else {
            return Err(invalid("has no fortran_order that is True or False"));
        };
        let Some(Literal { value: Value::Tuple(extents), .. }) = field("shape") else {
            return Err(invalid("has no shape that is a tuple"));
        };
        let extents = extents.iter().map(|extent| match extent.value {
            Value::Integer(extent) => Ok(extent),
            _ => Err(invalid("has an extent that is not an integer")),
        });
        let shape = checked_shape(&extents.collect::<Result<Vec<_>>>()?)?;
        Ok(Self { major, descr, fortran_order, shape })
    }

    /// The entry whose elements follow this header at `cursor`. `data` says how a range of the
    /// cursor's bytes is read, and `assumed` what opaque elements hold.
    pub(super) fn into_entry(
        self,
        cursor: &Cursor<'_>,
        assumed: &[DType],
        data: impl FnOnce(Range<u64>) -> Data,
    ) -> Result<Entry> {
        let Self { descr, fortran_order, shape, .. } = self;
        let (order, code) = split_order(&descr);
        let dtype = match (plain_dtype(code), opaque_width(code)) {
            (Some(dtype), _) => dtype,
            (None, Some(width)) => match assumed
                .iter()
                .rfind(|dtype| dtype.bits().div_ceil(8) == width)
            {
                Some(&dtype) => dtype,
                None => {
                    return Ok(Entry::opaque(descr.clone(), shape, opaque_reason(&descr, code)));
                }
            },
            (None, None) => {
                return Ok(Entry::other(descr.clone(), shape, other_reason(&descr, code)));
            }
        };

        // ml_dtypes gives each 4-bit element a byte of its own.
        let stored = if dtype.bits() == 4 { DType::U8 } else { dtype };
        let count = shape.element_count();
        let (start, len) = (cursor.offset(), index::storage_len(stored, count)?);
        let data = data(start..start + len.min(cursor.remaining()));
        let layout = Layout::contiguous(
            shape.clone(),
            if fortran_order { Order::Fortran } else { Order::C },
        );
        let entry = if stored == dtype {
            Entry::dense(dtype, descr, shape, data).byte_order(order).strided(layout, count)?
        } else if layout.is_contiguous(Order::C) {
            Entry::dense(dtype, descr, shape, nibbles::packed(data))
        } else {
            Entry::other(descr, shape, "4-bit elements must be in C order")
        };
        if len > cursor.remaining() {
            return Err(wrong_len(&entry, len, cursor.remaining()).at(start));
        }
        Ok(entry)
    }
}

/// The header that NumPy writes for a little-endian array in C order.
pub(super) fn encode(dtype: DType, shape: &Shape) -> Result<Vec<u8>> {
    let descr =
        descr_of(dtype).ok_or_else(|| Error::unsupported(format_args!("NumPy has no {dtype}")))?;
    let extents: Vec<String> = shape.extents().iter().map(usize::to_string).collect();
    let comma = if extents.len() == 1 { "," } else { "" };
    let dict = format!(
        "{{'descr': '{descr}', 'fortran_order': False, 'shape': ({}{comma}), }}",
        extents.join(", ")
    );

    // NumPy leaves room for the first extent to grow, and starts the data on a multiple of 64.
    const PREFIX_LEN: usize = MAGIC.len() + 4;
    let growth = extents.first().map_or(0, |first| 21 - first.len());
    let total = (PREFIX_LEN + dict.len() + growth + 2).next_multiple_of(64);
    let len = u16::try_from(total - PREFIX_LEN).expect("the limit on rank keeps the header short");
    let mut header = [MAGIC, &[1, 0][..], &len.to_le_bytes(), dict.as_bytes()].concat();
    header.resize(total - 1, b' ');
    header.push(b'\n');
    Ok(header)
}

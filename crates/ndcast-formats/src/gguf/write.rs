//! Writing version 3, little-endian, within the limits that libggml sets.

use std::collections::HashSet;

use ndcast_dtype::{ByteOrder, DType};
use ndcast_quant::gguf::TensorType;

use super::Gguf;
use super::fields::MAGIC;
use super::metadata::type_of;
use super::tensors::{ALIGNMENT_KEY, DEFAULT_ALIGNMENT};
use crate::error::{Error, Result};
use crate::index::{Array, Value};
use crate::limits::{self, Limit};
use crate::{Contents, Feed, Item, Names, Sink, Warning, WriteOptions, Writer};

const VERSION: u32 = 3;
const NAME: Limit = Limit::new(63, "bytes in a name");
const RANK: Limit = Limit::new(4, "axes");
const ALIGNMENT: Limit = Limit::new(1 << 20, "bytes of alignment");

impl Writer for Gguf {
    fn names(&self) -> Names {
        Names::Unique
    }

    fn holds(&self, dtype: DType, _: &WriteOptions) -> bool {
        plain_type(dtype).is_some()
    }

    fn check(&self, contents: &Contents<'_>, _: &mut Vec<Warning>) -> Result<()> {
        let mut keys = HashSet::new();
        for (key, _) in contents.typed_metadata {
            limits::NAME.check(key.len() as u64)?;
            if !keys.insert(key) {
                return Err(Error::options(format_args!("the metadata would have {key:?} twice")));
            }
        }
        contents
            .items
            .iter()
            .try_for_each(|item| check_item(item).map_err(|error| error.in_tensor(item.name())))
    }

    fn write(
        &self,
        contents: &Contents<'_>,
        sink: &mut dyn Sink,
        feed: &mut dyn Feed,
    ) -> Result<()> {
        let (alignment, mut out) = (alignment(contents)?, Output { sink, len: 0 });
        out.put(&[MAGIC, &VERSION.to_le_bytes()].concat())?;
        out.count(contents.items.len())?;
        out.count(contents.typed_metadata.len())?;
        for (key, value) in contents.typed_metadata {
            out.text(key.as_bytes())?;
            out.value(value)?;
        }
        let mut offset = 0_u64;
        for item in contents.items {
            let (extents, tensor_type) =
                (item.shape.extents(), item.blocks.or(plain_type(item.dtype)));
            out.text(item.name().as_bytes())?;
            out.put(&(extents.len() as u32).to_le_bytes())?;
            extents.iter().rev().try_for_each(|&extent| out.count(extent))?;
            out.put(&tensor_type.expect("the format holds it").id().to_le_bytes())?;
            out.put(&offset.to_le_bytes())?;
            offset = offset.saturating_add(item.storage_len().next_multiple_of(alignment));
        }
        limits::HEADER.check(out.len)?;

        for item in contents.items {
            out.pad(alignment)?;
            feed.copy(item, ByteOrder::Little, out.sink)?;
            out.len = out.len.wrapping_add(item.storage_len());
        }
        out.pad(alignment)
    }
}

fn plain_type(dtype: DType) -> Option<TensorType> {
    TensorType::all().iter().copied().find(|it| it.dtype() == Some(dtype))
}

fn check_item(item: &Item) -> Result<()> {
    NAME.check(item.name().len() as u64)?;
    RANK.check(item.shape.rank() as u64)?;
    let row = item.shape.extents().last().copied().unwrap_or(1);
    match item.blocks.filter(|blocks| !row.is_multiple_of(blocks.block_len())) {
        Some(blocks) => Err(Error::unsupported(format_args!(
            "a row of {row} elements is not a whole number of {blocks} blocks"
        ))),
        None => Ok(()),
    }
}

fn alignment(contents: &Contents<'_>) -> Result<u64> {
    match contents.typed_metadata.iter().find(|(key, _)| key == ALIGNMENT_KEY) {
        None => Ok(DEFAULT_ALIGNMENT),
        Some(&(_, Value::U32(len))) if len.is_power_of_two() => {
            ALIGNMENT.check(len.into()).map(|()| len.into())
        }
        Some(_) => {
            Err(Error::options(format_args!("libggml needs a power of two as {ALIGNMENT_KEY}")))
        }
    }
}

/// A sink, and how many bytes have gone into it.
struct Output<'s> {
    sink: &'s mut dyn Sink,
    len: u64,
}

impl Output<'_> {
    fn put(&mut self, bytes: &[u8]) -> Result<()> {
        self.len = self.len.wrapping_add(bytes.len() as u64);
        self.sink.put(bytes)
    }

    fn pad(&mut self, alignment: u64) -> Result<()> {
        self.put(&vec![0; (self.len.wrapping_neg() % alignment) as usize])
    }

    fn count(&mut self, count: usize) -> Result<()> {
        self.put(&(count as u64).to_le_bytes())
    }

    fn text(&mut self, bytes: &[u8]) -> Result<()> {
        self.count(bytes.len()).and_then(|()| self.put(bytes))
    }

    /// A value's type, and then the value.
    fn value(&mut self, value: &Value) -> Result<()> {
        if let Value::Array(array) = value {
            self.put(&type_of(&Array::Array(Vec::new())).to_le_bytes())?;
            return self.array(array);
        }
        let one = Array::from(value.clone());
        self.put(&type_of(&one).to_le_bytes()).and_then(|()| self.items(&one))
    }

    fn array(&mut self, array: &Array) -> Result<()> {
        self.put(&type_of(array).to_le_bytes())?;
        self.count(array.len()).and_then(|()| self.items(array))
    }

    fn items(&mut self, array: &Array) -> Result<()> {
        macro_rules! each {
            ($($variant:ident)*) => {
                match array {
                    $(Array::$variant(numbers) => numbers.iter().try_for_each(|it| self.put(&it.to_le_bytes())),)*
                    Array::Bool(flags) => flags.iter().try_for_each(|&it| self.put(&[it.into()])),
                    Array::Text(texts) => texts.iter().try_for_each(|it| self.text(it.as_bytes())),
                    Array::Array(arrays) => arrays.iter().try_for_each(|it| self.array(it)),
                }
            };
        }
        each!(U8 I8 U16 I16 U32 I32 U64 I64 F32 F64)
    }
}

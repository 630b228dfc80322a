//! One tensor of a checkpoint, and the expression for its values.

use std::fmt;
use std::ops::Deref;
use std::path::Path;

use ndcast_dtype::DType;
use ndcast_formats::{Entry, EntryReader};
use ndcast_lazy::{self as lazy, Access, Expr, Poll, ReadAt, Rules, Storage};
use ndcast_model::quantized::{Codes, Decoded, Factor, QuantizedWeight};
use ndcast_quant::gguf::TensorType;
use ndcast_shape::Shape;

use super::opened::{Checkpoint, History, Slot};
use crate::error::{Error, Result, relaying};

/// An entry, or the one that stands for a quantised weight's values. It keeps its checkpoint open.
#[derive(Clone)]
pub(crate) struct Handle<'a> {
    pub(crate) checkpoint: Checkpoint<'a>,
    pub(crate) slot: Slot,
}

impl<'a> Checkpoint<'a> {
    pub(crate) fn handle(&self, slot: Slot) -> Handle<'a> {
        Handle { checkpoint: self.clone(), slot }
    }
}

impl<'a> Handle<'a> {
    /// The quantised weight that it stands for, if it does.
    pub(crate) fn weight(&self) -> Option<&QuantizedWeight> {
        let Slot::Decoded(position) = self.slot else { return None };
        Some(&self.checkpoint.quantized_weights()[position])
    }

    /// Whether its values come from codes and scales.
    pub(crate) fn is_decoded(&self) -> bool {
        let is_in_blocks =
            || TensorType::from_name(self.type_name()).is_some_and(|it| it.dtype().is_none());
        self.weight().is_some()
            || self.history().is_decoded
            || (self.checkpoint.is_foreign() && is_in_blocks())
    }

    pub(crate) fn history(&self) -> History {
        let Slot::Stored(position) = self.slot else { return History::default() };
        self.checkpoint.histories().get(position).copied().unwrap_or_default()
    }

    /// The file that holds it.
    pub(crate) fn path(&self) -> Option<&Path> {
        self.checkpoint.files().path_of(self)
    }

    /// The size in bytes of what is read and worked out for it, by which progress is measured.
    pub(crate) fn input_len(&self) -> u64 {
        let members = self.weight().into_iter().flat_map(QuantizedWeight::positions);
        let members = members.map(|position| &self.checkpoint.entries()[position]);
        members
            .chain([&**self])
            .filter_map(|it| it.storage_len().or(it.packed_len()))
            .fold(0, u64::saturating_add)
    }

    /// Its values, in a dtype in which they are exact.
    pub(crate) fn values(&self) -> Result<Expr<'a>> {
        match (self.weight(), &self.checkpoint.0.made, self.slot) {
            (Some(weight), ..) => self.decode(self.decoding(weight)?),
            (None, Some(made), Slot::Stored(position)) => Ok(made.values[position].clone()),
            _ => self.elements(),
        }
        .map_err(|error| error.in_tensor(self.key()))
    }

    /// Its values as `dtype`.
    pub(crate) fn values_as(&self, dtype: DType, rules: Rules) -> Result<Expr<'a>> {
        self.values()?.cast(dtype, rules).map_err(|error| Error::from(error).in_tensor(self.key()))
    }

    pub(super) fn decoding<'w>(&self, weight: &'w QuantizedWeight) -> Result<&'w Decoded> {
        weight.decoded().ok_or_else(|| {
            let reason = weight.undecodable().unwrap_or_default();
            Error::scale(format_args!("cannot be converted: {reason}")).in_tensor(self.key())
        })
    }

    fn decode(&self, decoded: &Decoded) -> Result<Expr<'a>> {
        let (values, tensor) =
            (self.decode_codes(decoded)?, |at| self.checkpoint.handle(Slot::Stored(at)).elements());
        let values = match decoded.factor {
            None => values,
            Some(Factor::Multipliers(at)) => {
                values.scale(tensor(at)?, lazy::Factor::MultipliesPart)?
            }
            Some(Factor::ColumnDivisors(at)) => {
                values.scale(tensor(at)?, lazy::Factor::DividesColumn)?
            }
        };
        Ok(if decoded.is_transposed { values.transpose()? } else { values })
    }

    /// The first step of decoding the weight that it stands for.
    pub(super) fn decode_codes(&self, Decoded { codes, shape, .. }: &Decoded) -> Result<Expr<'a>> {
        let stored = |position| self.checkpoint.handle(Slot::Stored(position));
        Ok(match codes {
            Codes::Scaled(formula) => {
                Expr::decode(formula.try_map(|&at| stored(at).elements())?, shape.clone())?
            }
            Codes::Blocks(tensor_type) => {
                let blocks = stored(self.weight().map_or(0, QuantizedWeight::codes_position));
                blocks.blocks()?.decode_blocks(
                    *tensor_type,
                    blocks.stored()?.byte_order,
                    shape.clone(),
                )?
            }
        })
    }

    /// The bytes of an entry that is in GGUF's blocks.
    pub(crate) fn blocks(&self) -> Result<Expr<'a>> {
        let stored = self.stored()?;
        Ok(Expr::stored(
            Place(self.clone(), None),
            DType::U8,
            Shape::new([stored.count])?,
            stored.byte_order,
        ))
    }

    /// The elements of a stored entry.
    fn elements(&self) -> Result<Expr<'a>> {
        if self.chunks().is_empty() {
            return Place(self.clone(), None).elements();
        }
        let chunks = self.chunks().iter().enumerate();
        let chunks =
            chunks.map(|(at, it)| Ok((&*it.start, Place(self.clone(), Some(at)).elements()?)));
        Ok(Expr::assemble(
            self.plain_dtype()?,
            self.shape().clone(),
            chunks.collect::<Result<_>>()?,
        )?)
    }
}

/// An entry that is stored in one piece, or else the position of one of its chunks.
#[derive(Clone)]
struct Place<'a>(Handle<'a>, Option<usize>);

impl<'a> Place<'a> {
    fn entry(&self) -> &Entry {
        self.1.map_or(&self.0, |at| &self.0.chunks()[at].entry)
    }

    fn elements(&self) -> Result<Expr<'a>> {
        let entry = self.entry();
        let (stored, dtype, shape) = (entry.stored()?, entry.plain_dtype()?, entry.shape().clone());
        let flat = |shape| Expr::stored(self.clone(), stored.dtype, shape, stored.byte_order);
        let Some(layout) = &stored.layout else { return Ok(flat(shape)) };
        Ok(flat(Shape::new([stored.count])?)
            .view(&|_| Ok(layout.clone()))?
            .reinterpret(dtype, shape)?)
    }
}

impl Deref for Handle<'_> {
    type Target = Entry;

    fn deref(&self) -> &Entry {
        self.checkpoint.entry_at(self.slot)
    }
}

impl fmt::Debug for Handle<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        (**self).fmt(f)
    }
}

impl Storage for Place<'_> {
    fn open(
        &self,
        access: Access,
        poll: &mut Poll<'_>,
    ) -> Result<Box<dyn ReadAt + '_>, lazy::Error> {
        let access = match access {
            Access::InOrder => ndcast_formats::Access::InOrder,
            Access::Random { count } => ndcast_formats::Access::Random { count },
        };
        let reader = relaying(|relay| {
            self.0
                .checkpoint
                .files()
                .reader(self.entry(), access, &mut || poll().map_err(&mut *relay))
        })?;
        Ok(Box::new(Reader(reader)))
    }
}

struct Reader<'s>(EntryReader<'s>);

impl ReadAt for Reader<'_> {
    fn read_at(&self, offset: u64, buffer: &mut [u8]) -> Result<(), lazy::Error> {
        Ok(self.0.read_at(offset, buffer).map_err(Error::from)?)
    }

    fn as_slice(&self) -> Option<&[u8]> {
        self.0.as_slice()
    }

    fn is_sequential(&self) -> bool {
        self.0.is_sequential()
    }

    fn check_unchanged(&self) -> Result<(), lazy::Error> {
        Ok(self.0.check_unchanged().map_err(Error::from)?)
    }
}

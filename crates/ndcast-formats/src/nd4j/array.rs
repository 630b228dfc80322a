//! From what a header says of an array, in either encoding, to its entry.

use std::io::{self, Read};
use std::ops::Range;

use ndcast_compression::{self as compression, Algorithm, Decompressor, Descriptor, RecordHeader};
use ndcast_dtype::{ByteOrder, DType, System};
use ndcast_shape::Layout;
use ndcast_shape_info::{Flags, ShapeInfo};

use crate::ReadOptions;
use crate::bytes::archive::Member;
use crate::bytes::{ByteReader, Data, Source, Transform};
use crate::error::{Error, ErrorKind, Result};
use crate::index::{self, Entry, Index};
use crate::limits::Limit;
use crate::warning::{Warning, WarningKind};

/// Where arrays lie: in a file, or in one member of it.
#[derive(Clone, Copy)]
pub(super) struct Place<'s> {
    pub(super) source: &'s Source<'s>,
    pub(super) member: Option<&'s Member>,
    pub(super) options: &'s ReadOptions,
}

/// The layout that a shape-info buffer gives, and its flags.
pub(super) struct Geometry {
    pub(super) layout: Layout,
    pub(super) flags: Flags,
}

impl Geometry {
    pub(super) fn new(info: &ShapeInfo<'_>) -> Result<Self> {
        Ok(Self { layout: info.to_layout().map_err(bad_shape_info)?, flags: info.flags() })
    }

    /// The entry for an array that is not plain numbers, if this is one.
    fn refusal(&self, type_name: &str) -> Option<Entry> {
        let kinds = [
            (Flags::SPARSE, "sparse"),
            (Flags::COMPLEX, "complex"),
            (Flags::QUANTIZED, "quantized"),
        ];
        let (_, kind) = kinds.iter().find(|(flag, _)| self.flags.contains(*flag))?;
        Some(self.other(type_name, &format!("it is flagged as {kind}")))
    }

    fn other(&self, type_name: &str, reason: &str) -> Entry {
        Entry::other(type_name.to_owned(), self.layout.shape().clone(), reason)
    }
}

pub(super) fn bad_shape_info(error: ndcast_shape_info::Error) -> Error {
    Error::malformed("the shape-info buffer is invalid").caused_by(error)
}

/// The dtype that ND4J calls `type_name`, or `None` for text.
pub(super) fn dtype(type_name: &str) -> Result<Option<DType>> {
    match System::Nd4j.dtype_of_name(type_name) {
        None if !matches!(type_name, "UTF8" | "UTF16" | "UTF32") => {
            Err(Error::malformed(format_args!("{type_name:?} is not a type of ND4J's elements")))
        }
        dtype => Ok(dtype),
    }
}

/// What both encodings say of a compressed array.
pub(super) struct Compressed {
    pub(super) codec: String,
    /// Absent before 1.0.0-beta4.
    pub(super) type_name: Option<&'static str>,
    pub(super) count: u64,
    pub(super) original_len: u64,
    pub(super) compressed_len: u64,
    /// That of the machine that compressed it.
    pub(super) byte_order: ByteOrder,
}

impl Compressed {
    /// ND4J leaves a NOOP record's compressed length at 0.
    pub(super) fn payload_len(&self) -> u64 {
        match (self.algorithm(), self.compressed_len) {
            (Algorithm::Noop, 0) => self.original_len,
            (_, len) => len,
        }
    }

    fn algorithm(&self) -> Algorithm {
        Algorithm::parse_strict(&self.codec).unwrap_or(Algorithm::Custom)
    }
}

impl Place<'_> {
    fn data(&self, range: Range<u64>) -> Data {
        match self.member {
            Some(member) => member.data(range),
            None => Data::Range(range),
        }
    }

    /// An array whose buffer fills `range`. The buffer of a view can hold more than its elements.
    pub(super) fn plain(
        &self,
        geometry: &Geometry,
        type_name: &str,
        byte_order: ByteOrder,
        range: Range<u64>,
    ) -> Result<Entry> {
        let Some(dtype) = dtype(type_name)? else {
            return Ok(geometry.other(type_name, "it holds text"));
        };
        if let Some(entry) = geometry.refusal(type_name) {
            return Ok(entry);
        }
        let (layout, span) = (&geometry.layout, geometry.layout.span());
        let start = range.start.saturating_add(index::storage_len(dtype, span.start)?);
        let end = range.start.saturating_add(index::storage_len(dtype, span.end)?);
        let shape = layout.shape().clone();
        let entry = Entry::dense(dtype, type_name.to_owned(), shape.clone(), self.data(start..end));
        if end > range.end {
            let error = index::wrong_len(&entry, end - range.start, range.end - range.start);
            return Err(error.at(range.start));
        }
        let layout =
            Layout::new(shape, layout.strides(), layout.offset().saturating_sub(span.start));
        entry.byte_order(byte_order).strided(layout.map_err(Error::malformed)?, span.len())
    }

    /// A compressed array whose payload fills `range`.
    pub(super) fn compressed(
        &self,
        geometry: &Geometry,
        compressed: &Compressed,
        range: Range<u64>,
        index: &mut Index,
    ) -> Result<Entry> {
        let (codec, algorithm) = (&compressed.codec, compressed.algorithm());
        let registry = &self.options.registry;
        let unreadable = match algorithm {
            Algorithm::Custom if !registry.contains(codec) => {
                Some(format!("it is compressed by {codec:?}, and no codec has that name"))
            }
            Algorithm::Gzip | Algorithm::Noop => None,
            _ => (compressed.byte_order == ByteOrder::Big)
                .then(|| "it was compressed on a big-endian machine".to_owned()),
        };
        if let Some(reason) = unreadable {
            return Ok(geometry.other(super::COMPRESSED, &reason).compressed(codec));
        }

        let type_name = self.original_type(compressed, range.clone(), index)?;
        let Some(dtype) = dtype(&type_name)? else {
            return Ok(geometry.other(&type_name, "it holds text").compressed(codec));
        };
        let Compressed { count, original_len, compressed_len, .. } = *compressed;
        let descriptor = match algorithm {
            Algorithm::Custom => Descriptor::custom(codec, dtype, count, compressed_len),
            _ => Descriptor::new(algorithm, dtype, count, compressed_len),
        };
        let descriptor = descriptor.map_err(bad_payload)?;
        if descriptor.original_len() != original_len {
            let message =
                format_args!("{count} elements of {type_name} are not {original_len} bytes");
            return Err(Error::malformed(message));
        }
        // The index holds every tensor to the limit on expansion, but not the gaps in one.
        let limit = Limit::expansion(self.source.len());
        let shape = geometry.layout.shape();
        if geometry.refusal(&type_name).is_none() {
            limit.check(original_len)?;
            if count > shape.element_count() as u64 {
                let extents = shape.extents();
                let message =
                    format!("the shape is {extents:?}, but {count} values are compressed");
                return Err(Error::malformed(message));
            }
        }

        let name = descriptor.name().to_owned();
        let entry = if algorithm == Algorithm::Noop {
            self.plain(geometry, &type_name, compressed.byte_order, range)?
        } else if let Some(entry) = geometry.refusal(&type_name) {
            entry
        } else {
            let decompressor = Decompressor::new(limit.max).registry(registry.clone());
            let payload = Payload { data: self.data(range), descriptor, decompressor };
            let data = Data::Transformed(Box::new(payload));
            Entry::dense(dtype, type_name, geometry.layout.shape().clone(), data)
                .byte_order(ByteOrder::NATIVE)
                .strided(geometry.layout.clone(), count.try_into().map_err(Error::malformed)?)?
        };
        Ok(entry.compressed(&name))
    }

    /// ND4J's name for the type that an array had before it was compressed.
    fn original_type(
        &self,
        compressed: &Compressed,
        payload: Range<u64>,
        index: &mut Index,
    ) -> Result<String> {
        let Compressed { ref codec, type_name, count, original_len, .. } = *compressed;
        if let Some(type_name) = type_name {
            return Ok(type_name.to_owned());
        }
        if compressed.algorithm() == Algorithm::Gzip {
            let header = RecordHeader::read_gzipped(self.data(payload).open(self.source)?);
            return Ok(header.map_err(bad_payload)?.type_name().to_owned());
        }
        let (type_name, dtype) = match original_len.checked_div(count) {
            Some(2) => ("HALF", DType::F16),
            Some(4) | None => ("FLOAT", DType::F32),
            Some(8) => ("DOUBLE", DType::F64),
            Some(_) => {
                let message = format_args!("{count} elements of no type are {original_len} bytes");
                return Err(Error::malformed(message));
            }
        };
        // The lossy codecs take only floats, so for them the width settles it.
        if compressed.algorithm().stored_dtype().is_none() {
            let warning = Warning::new(
                WarningKind::Irregular,
                format_args!(
                    "an old {codec:?} record does not say its dtype; {dtype} is a guess, the one that \
                 ND4J makes, and integers of that width would look the same"
                ),
            );
            if !index.warnings.contains(&warning) {
                index.warnings.push(warning);
            }
        }
        Ok(type_name.to_owned())
    }
}

/// The error for a record or a payload that could not be read.
pub(super) fn bad_payload(error: compression::Error) -> Error {
    match error.kind() {
        compression::ErrorKind::Io => Error::reading(error.into()),
        compression::ErrorKind::Limit => Error::new(ErrorKind::Limit, error),
        _ => Error::malformed(error),
    }
}

struct Payload {
    data: Data,
    descriptor: Descriptor,
    decompressor: Decompressor,
}

impl Transform for Payload {
    fn open<'s>(&'s self, source: &'s Source<'s>) -> Result<ByteReader<'s>> {
        let decoder = self.decompressor.decoder(&self.descriptor, self.data.open(source)?);
        Ok(Box::new(Decompressed(decoder.map_err(bad_payload)?)))
    }
}

struct Decompressed<'s>(compression::DecompressStream<ByteReader<'s>>);

impl Read for Decompressed<'_> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let len = self.0.read(buffer).map_err(|error| bad_payload(error.into()))?;
        if len == 0 && !buffer.is_empty() {
            // A zip member checks its CRC on a read past its data.
            io::copy(self.0.get_mut(), &mut io::sink())?;
        }
        Ok(len)
    }
}

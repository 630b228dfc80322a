//! Writing a stream or BinarySerde. They differ only in the header and the elements' byte order.

use std::io::SeekFrom;

use ndcast_compression::{
    self as compression, Algorithm, Compressor, Descriptor, RecordHeader, RecordMode,
};
use ndcast_dtype::{ByteOrder, DType};
use ndcast_shape_info::{Builder, Generation, ShapeInfoBuf};

use super::compatibility::Case;
use super::{BinarySerde, COMPRESSED, Stream, form, ordinal};
use crate::error::{Error, Result};
use crate::java::put_utf;
use crate::warning::{Warning, WarningKind};
use crate::{Compression, Contents, Feed, Item, Names, Sink, WriteOptions, Writer};

impl Compression {
    fn compressor(&self) -> Result<Compressor> {
        match self {
            Self::BuiltIn(algorithm) => Compressor::new(*algorithm),
            Self::Custom(registry, name) => registry.compressor(name),
        }
        .map_err(Error::options)
    }
}

/// One of ND4J's two ways to store an array.
pub(crate) trait Encoding: Sync {
    const IS_STREAM: bool;
    /// The byte order of an array that is not compressed.
    const BYTE_ORDER: ByteOrder;

    /// All that precedes the elements or the payload. Its length does not depend on the payload's.
    fn header(array: &Array<'_>, compressed: Option<&Descriptor>) -> Result<Vec<u8>>;
}

impl Encoding for Stream {
    const IS_STREAM: bool = true;
    const BYTE_ORDER: ByteOrder = ByteOrder::Big;

    fn header(array: &Array<'_>, compressed: Option<&Descriptor>) -> Result<Vec<u8>> {
        let record = |mode, count, type_name| {
            RecordHeader::new(mode, count, type_name)
                .map(|record| record.to_bytes())
                .map_err(refused)
        };
        let (mode, typed) = (record_mode(array.generation), array.generation == Generation::Typed);
        let word_type = if array.generation == Generation::Int32 { "INT" } else { "LONG" };
        let mut bytes = record(mode, array.info.words().len() as u64, word_type)?;
        bytes.extend(array.info.to_bytes(ByteOrder::Big));

        let Some(descriptor) = compressed else {
            bytes.extend(record(mode, array.count(), array.type_name)?);
            return Ok(bytes);
        };
        let len = descriptor.compressed_len();
        bytes.extend(record(if typed { mode } else { RecordMode::JavaCpp }, len, COMPRESSED)?);
        put_utf(&mut bytes, descriptor.name())?;
        bytes.extend(
            [len, descriptor.original_len(), array.count()].map(u64::to_be_bytes).as_flattened(),
        );
        if typed {
            bytes.extend(array.ordinal(array.type_name).to_be_bytes());
        }
        Ok(bytes)
    }
}

impl Encoding for BinarySerde {
    const IS_STREAM: bool = false;
    const BYTE_ORDER: ByteOrder = ByteOrder::Little;

    fn header(array: &Array<'_>, compressed: Option<&Descriptor>) -> Result<Vec<u8>> {
        let ordinal = array.ordinal(compressed.map_or(array.type_name, |_| COMPRESSED));
        let mut bytes = [array.item.shape.rank() as i32, ordinal].map(i32::to_le_bytes).concat();
        bytes.extend(array.info.to_bytes(ByteOrder::Little));
        if let Some(descriptor) = compressed {
            bytes.extend(serde_descriptor(array, descriptor)?);
        }

        // ND4J reads the whole file into one Java `ByteBuffer`.
        let payload_len = compressed.map_or(array.item.storage_len(), Descriptor::compressed_len);
        if i32::try_from(payload_len.saturating_add(bytes.len() as u64)).is_err() {
            return Err(Error::unsupported(
                "no ND4J reads BinarySerde of 2 GiB or more; it would read an uncompressed stream",
            ));
        }
        Ok(bytes)
    }
}

fn serde_descriptor(array: &Array<'_>, descriptor: &Descriptor) -> Result<Vec<u8>> {
    let algorithm = descriptor.algorithm();
    let is_lossy = algorithm.is_lossy().ok_or_else(|| {
        Error::options("BinarySerde has no room for a custom codec's name; a stream has")
    })?;
    let element_len = u64::from(array.item.dtype.bits() / 8);
    let lengths =
        [descriptor.original_len(), descriptor.compressed_len(), array.count(), element_len];
    let mut bytes = [is_lossy.into(), algorithm.ordinal()].map(i32::to_le_bytes).concat();
    bytes.extend(lengths.map(u64::to_le_bytes).as_flattened());
    if array.generation == Generation::Typed {
        bytes.extend(array.ordinal(array.type_name).to_le_bytes());
    }
    Ok(bytes)
}

impl<E: Encoding> Writer for E {
    fn names(&self) -> Names {
        Names::Lone
    }

    fn holds(&self, dtype: DType, options: &WriteOptions) -> bool {
        form::type_name(dtype, options.generation.unwrap_or(Generation::Typed)).is_some()
    }

    fn check_options(&self, options: &WriteOptions) -> Result<()> {
        form::check_options(E::IS_STREAM, options)
    }

    /// A lossy codec is a cast, which the converter makes under its own rules.
    fn stored_dtype(&self, dtype: DType, options: &WriteOptions) -> DType {
        match options.compression {
            Some(Compression::BuiltIn(algorithm)) => algorithm.stored_dtype().unwrap_or(dtype),
            _ => dtype,
        }
    }

    fn check(&self, contents: &Contents<'_>, warnings: &mut Vec<Warning>) -> Result<()> {
        let array = Array::new(contents, E::IS_STREAM)?;
        E::header(&array, array.descriptor()?.as_ref())?;

        let (Item { dtype, shape, .. }, generation) = (array.item, array.generation);
        let algorithm = array.compressor.as_ref().map(Compressor::algorithm);
        let (is_stream, is_compressed) = (E::IS_STREAM, algorithm.is_some());
        let case = Case { is_stream, is_compressed, generation, dtype: *dtype, rank: shape.rank() };
        warnings.extend(case.warnings().into_iter().map(|message| {
            Warning::new(WarningKind::Compatibility, message).about(array.item.name())
        }));
        let custom = array.compressor.filter(|_| algorithm == Some(Algorithm::Custom));
        if let Some(custom) = custom.filter(Compressor::is_lossy) {
            warnings.push(Warning::new(
                WarningKind::Compatibility,
                format_args!(
                    "the codec {:?} is lossy, and what it changes is not counted",
                    custom.name()
                ),
            ));
        }
        Ok(())
    }

    fn write(
        &self,
        contents: &Contents<'_>,
        sink: &mut dyn Sink,
        feed: &mut dyn Feed,
    ) -> Result<()> {
        let array = Array::new(contents, E::IS_STREAM)?;
        let start = sink.stream_position().map_err(Error::writing)?;
        sink.put(&E::header(&array, array.descriptor()?.as_ref())?)?;
        let compressor = match &array.compressor {
            None => return feed.copy(array.item, E::BYTE_ORDER, sink),
            Some(_) if array.payload_len().is_some() => {
                return feed.copy(array.item, ByteOrder::Little, sink);
            }
            Some(compressor) => compressor,
        };

        let mut encoder =
            compressor.encoder(array.item.dtype, array.count(), &mut *sink).map_err(refused)?;
        feed.copy(array.item, ByteOrder::NATIVE, &mut encoder)?;
        let (descriptor, _) = encoder.finish().map_err(refused)?;
        let end = sink.stream_position().map_err(Error::writing)?;
        sink.seek(SeekFrom::Start(start)).map_err(Error::writing)?;
        sink.put(&E::header(&array, Some(&descriptor))?)?;
        sink.seek(SeekFrom::Start(end)).map(drop).map_err(Error::writing)
    }

    fn len(&self, contents: &Contents<'_>) -> Result<Option<u64>> {
        let array = Array::new(contents, E::IS_STREAM)?;
        let header = E::header(&array, array.descriptor()?.as_ref())?;
        Ok(array.payload_len().map(|len| header.len() as u64 + len))
    }
}

/// The one array of a file.
pub(crate) struct Array<'o> {
    item: &'o Item,
    generation: Generation,
    type_name: &'static str,
    info: ShapeInfoBuf,
    compressor: Option<Compressor>,
}

impl<'o> Array<'o> {
    fn new(contents: &Contents<'o>, is_stream: bool) -> Result<Self> {
        let item = &contents.items[0];
        let generation = form::generation(item, contents.options)?;
        let extents: Vec<i64> = item.shape.extents().iter().map(|&extent| extent as i64).collect();
        let dtype = (generation == Generation::Typed).then_some(item.dtype);
        let info = Builder::new(&extents).dtype(dtype).build(generation).map_err(|error| {
            let message =
                format_args!("ND4J's {generation} generation cannot hold the shape {extents:?}");
            Error::unsupported(message).caused_by(error)
        })?;
        let type_name = form::type_name(item.dtype, generation)
            .expect("the planner asked whether ND4J holds the dtype");
        let compression = form::compression(is_stream, generation, item, contents.options);
        let compressor = compression.as_ref().map(Compression::compressor).transpose()?;
        let compressor =
            compressor.map(|compressor| compressor.record_mode(record_mode(generation)));
        Ok(Self { item, generation, type_name, info, compressor })
    }

    fn count(&self) -> u64 {
        self.item.shape.element_count() as u64
    }

    fn ordinal(&self, type_name: &str) -> i32 {
        ordinal::of(self.generation, type_name).expect("every type of a generation has an ordinal")
    }

    /// The length of what follows the header, unless it depends on the values.
    fn payload_len(&self) -> Option<u64> {
        match &self.compressor {
            Some(compressor) => compressor.compressed_len(self.item.dtype, self.count()),
            None => Some(self.item.storage_len()),
        }
    }

    /// The descriptor, with a length of 0 where that is not yet known.
    fn descriptor(&self) -> Result<Option<Descriptor>> {
        let (dtype, count, len) = (self.item.dtype, self.count(), self.payload_len().unwrap_or(0));
        let descriptor = self.compressor.as_ref().map(|compressor| match compressor.algorithm() {
            Algorithm::Custom => Descriptor::custom(compressor.name(), dtype, count, len),
            algorithm => Descriptor::new(algorithm, dtype, count, len),
        });
        descriptor.transpose().map_err(refused)
    }
}

fn record_mode(generation: Generation) -> RecordMode {
    match generation {
        Generation::Int32 => RecordMode::JavaCpp,
        Generation::Long => RecordMode::LongShape,
        _ => RecordMode::MixedDataTypes,
    }
}

fn refused(error: compression::Error) -> Error {
    match error.kind() {
        compression::ErrorKind::Io => Error::writing(error.into()),
        _ => Error::unsupported(error),
    }
}

//! Writing a stream or BinarySerde. They differ only in the header and the elements' byte order.

use std::io::SeekFrom;

use ndcast_compression::{
    self as compression, Algorithm, Compressor, Descriptor, RecordHeader, RecordMode, Registry,
};
use ndcast_dtype::{ByteOrder, DType, System};
use ndcast_shape_info::{Builder, Generation, ShapeInfoBuf};

use super::compatibility::Case;
use super::{BinarySerde, COMPRESSED, Stream, ordinal};
use crate::error::{Error, Result};
use crate::formats::java::put_utf;
use crate::formats::{Contents, Feed, Item, Names, Sink, WriteOptions, Writer};
use crate::warning::Warning;

/// The codec that an array is to be written with.
#[derive(Clone, Debug)]
pub(crate) enum Compression {
    BuiltIn(Algorithm),
    Custom(Registry, String),
}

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

        let Some(descriptor) = compressed else {
            return Ok(bytes);
        };
        let algorithm = descriptor.algorithm();
        let is_lossy = algorithm.is_lossy().ok_or_else(|| {
            Error::options("BinarySerde has no room for a custom codec's name; a stream has")
        })?;
        let element_len = u64::from(array.item.dtype.bits() / 8);
        let lengths =
            [descriptor.original_len(), descriptor.compressed_len(), array.count(), element_len];
        bytes.extend([is_lossy.into(), algorithm.ordinal()].map(i32::to_le_bytes).as_flattened());
        bytes.extend(lengths.map(u64::to_le_bytes).as_flattened());
        if array.generation == Generation::Typed {
            bytes.extend(array.ordinal(array.type_name).to_le_bytes());
        }
        Ok(bytes)
    }
}

impl<E: Encoding> Writer for E {
    fn names(&self) -> Names {
        Names::Lone
    }

    fn holds(&self, dtype: DType, options: &WriteOptions) -> bool {
        type_name(dtype, generation(options)).is_some()
    }

    fn check_options(&self, _: &WriteOptions) -> Result<()> {
        Ok(())
    }

    /// A lossy codec is a cast, which the converter makes under its own rules.
    fn stored_dtype(&self, dtype: DType, options: &WriteOptions) -> DType {
        match options.compression {
            Some(Compression::BuiltIn(algorithm)) => algorithm.stored_dtype().unwrap_or(dtype),
            _ => dtype,
        }
    }

    fn check(&self, contents: &Contents<'_>, warnings: &mut Vec<Warning>) -> Result<()> {
        let array = Array::new(contents)?;
        E::header(&array, array.descriptor()?.as_ref())?;

        let (Item { dtype, shape, .. }, generation) = (array.item, array.generation);
        let algorithm = array.compressor.as_ref().map(Compressor::algorithm);
        let case = Case { is_stream: E::IS_STREAM, generation, algorithm, dtype: *dtype, shape };
        warnings.extend(case.warnings().into_iter().map(Warning::new));
        let custom = array.compressor.filter(|_| algorithm == Some(Algorithm::Custom));
        if let Some(custom) = custom.filter(Compressor::is_lossy) {
            warnings.push(Warning::new(format_args!(
                "the codec {:?} is lossy, and what it changes is not counted",
                custom.name()
            )));
        }
        Ok(())
    }

    fn write(
        &self,
        contents: &Contents<'_>,
        sink: &mut dyn Sink,
        feed: &mut dyn Feed,
    ) -> Result<()> {
        let array = Array::new(contents)?;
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
        let array = Array::new(contents)?;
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
    fn new(contents: &Contents<'o>) -> Result<Self> {
        let (item, generation) = (&contents.items[0], generation(contents.options));
        let extents: Vec<i64> = item.shape.extents().iter().map(|&extent| extent as i64).collect();
        let dtype = (generation == Generation::Typed).then_some(item.dtype);
        let info = Builder::new(&extents).dtype(dtype).build(generation).map_err(|error| {
            let message =
                format_args!("ND4J's {generation} generation cannot hold the shape {extents:?}");
            Error::unsupported(message).caused_by(error)
        })?;
        let type_name = type_name(item.dtype, generation)
            .expect("the planner asked whether ND4J holds the dtype");
        let compressor =
            contents.options.compression.as_ref().map(Compression::compressor).transpose()?;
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

fn generation(options: &WriteOptions) -> Generation {
    options.generation.unwrap_or(Generation::Typed)
}

fn record_mode(generation: Generation) -> RecordMode {
    match generation {
        Generation::Int32 => RecordMode::JavaCpp,
        Generation::Long => RecordMode::LongShape,
        _ => RecordMode::MixedDataTypes,
    }
}

/// ND4J's name for a dtype, if the generation has it.
fn type_name(dtype: DType, generation: Generation) -> Option<&'static str> {
    let name = System::Nd4j.name_of(dtype).ok()?;
    // `int32` has a number for `LONG`, but takes its elements for floats.
    let misread = generation == Generation::Int32 && dtype == DType::I64;
    ordinal::of(generation, name).filter(|_| !misread).map(|_| name)
}

fn refused(error: compression::Error) -> Error {
    match error.kind() {
        compression::ErrorKind::Io => Error::writing(error.into()),
        _ => Error::unsupported(error),
    }
}

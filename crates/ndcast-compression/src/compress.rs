//! Compressing elements into a payload.

use std::fmt;
use std::io::{self, Write};
use std::sync::Arc;

use ndcast_dtype::DType;
use ndcast_kernels::Overflow;

use crate::builtin;
use crate::codec::{BLOCK, name_refusal};
use crate::descriptor::{check_len, storage_len};
use crate::error::{Error, Fault};
use crate::{Algorithm, Codec, Descriptor, Encode, RecordMode};

/// A codec and its options, ready to compress any number of arrays.
///
/// ```
/// use ndcast_compression::{Algorithm, Compressor, DType, Overflow};
///
/// let elements = [1.0_f32, 100.0].map(f32::to_ne_bytes).concat();
/// let float8 = Compressor::new(Algorithm::Float8)?;
///
/// let mut payload = [0; 2];
/// float8.compress_into(DType::F32, &elements, &mut payload, 2)?;
/// assert_eq!(payload, [0x30, 0x70]); // 1 and infinity
///
/// let refused = float8.overflow(Overflow::Error).compress(DType::F32, &elements, 2);
/// assert_eq!(refused.unwrap_err().index(), Some(1));
/// # Ok::<(), ndcast_compression::Error>(())
/// ```
#[derive(Clone)]
#[must_use]
pub struct Compressor {
    algorithm: Algorithm,
    custom: Option<Arc<dyn Codec>>,
    overflow: Overflow,
    mode: RecordMode,
}

impl Compressor {
    /// A compressor that uses one of ND4J's algorithms.
    ///
    /// # Errors
    ///
    /// For [`Algorithm::Custom`]: use [`Registry::compressor`](crate::Registry::compressor).
    pub fn new(algorithm: Algorithm) -> Result<Self, Error> {
        match algorithm {
            Algorithm::Custom => Err(Fault::Unnamed.into()),
            _ => Ok(Self::with(algorithm, None)),
        }
    }

    pub(crate) fn custom(codec: Arc<dyn Codec>) -> Self {
        Self::with(Algorithm::Custom, Some(codec))
    }

    fn with(algorithm: Algorithm, custom: Option<Arc<dyn Codec>>) -> Self {
        Self { algorithm, custom, overflow: Overflow::Native, mode: RecordMode::default() }
    }

    /// Sets what ND4J's lossy algorithms do with a value out of range. The default,
    /// [`Overflow::Native`], gives infinity for the floats and saturates for the integers.
    pub fn overflow(mut self, overflow: Overflow) -> Self {
        self.overflow = overflow;
        self
    }

    /// Sets the mode of the record inside a GZIP payload. An ND4J older than 1.0.0-beta4 cannot
    /// read the default, [`RecordMode::MixedDataTypes`].
    pub fn record_mode(mut self, mode: RecordMode) -> Self {
        self.mode = mode;
        self
    }

    /// The algorithm.
    pub fn algorithm(&self) -> Algorithm {
        self.algorithm
    }

    /// The algorithm's name, or a custom codec's own.
    pub fn name(&self) -> &str {
        self.custom.as_ref().map_or(self.algorithm.name(), |codec| codec.name())
    }

    /// Whether values can change.
    pub fn is_lossy(&self) -> bool {
        match &self.custom {
            Some(codec) => codec.is_lossy(),
            None => self.algorithm.is_lossy() == Some(true),
        }
    }

    /// The payload's size for `count` elements of `dtype`. It is `None` for GZIP and custom
    /// codecs, where it depends on the values, and if it overflows.
    pub fn compressed_len(&self, dtype: DType, count: u64) -> Option<u64> {
        builtin::payload_len(self.algorithm, dtype, count)
    }

    /// Compresses the `count` elements of `dtype` in `src` to a new payload.
    ///
    /// # Errors
    ///
    /// If the codec does not take the dtype, if `src` is not exactly the elements' size, or under
    /// [`Overflow::Error`] if a value is out of range.
    pub fn compress(
        &self,
        dtype: DType,
        src: &[u8],
        count: usize,
    ) -> Result<(Descriptor, Vec<u8>), Error> {
        check_len(storage_len(dtype, count as u64)?, src.len() as u64)?;
        let expected = self.compressed_len(dtype, count as u64).unwrap_or(0);
        let mut payload = Vec::with_capacity(expected as usize);
        let descriptor = self.stream(dtype, src, count, &mut payload)?;
        Ok((descriptor, payload))
    }

    /// Compresses into the start of `dst`; the descriptor says how much of it was used. The lossy
    /// algorithms and NOOP do so in one pass, without allocating.
    ///
    /// # Errors
    ///
    /// As for [`compress`](Self::compress), and if the payload does not fit.
    pub fn compress_into(
        &self,
        dtype: DType,
        src: &[u8],
        dst: &mut [u8],
        count: usize,
    ) -> Result<Descriptor, Error> {
        check_len(storage_len(dtype, count as u64)?, src.len() as u64)?;
        let no_room = Fault::NoRoom(dst.len());
        let Some(len) = self.compressed_len(dtype, count as u64) else {
            return self.stream(dtype, src, count, dst).map_err(|error| match error.kind() {
                io::ErrorKind::WriteZero => no_room.into(),
                _ => error.into(),
            });
        };
        let descriptor = self.describe(dtype, count as u64, len)?;
        let payload = dst.get_mut(..len as usize).ok_or(no_room)?;
        builtin::pack(self.algorithm, dtype, self.overflow, src, payload)?;
        Ok(descriptor)
    }

    /// Starts compressing `count` elements of `dtype` into `payload`, in fixed memory.
    ///
    /// # Errors
    ///
    /// If the codec does not take the dtype or the count.
    pub fn encoder<W: Write>(
        &self,
        dtype: DType,
        count: u64,
        payload: W,
    ) -> Result<CompressStream<W>, Error> {
        let expected = storage_len(dtype, count)?;
        let state = match &self.custom {
            Some(codec) => {
                codec.encoder(dtype, count).map_err(|error| name_refusal(&**codec, dtype, error))?
            }
            None => builtin::encoder(self.algorithm, dtype, count, self.overflow, self.mode)?,
        };
        Ok(CompressStream {
            compressor: self.clone(),
            dtype,
            count,
            state,
            payload: Counted { inner: payload, len: 0 },
            pending: Vec::new(),
            expected,
            taken: 0,
            failed: false,
        })
    }

    fn stream(
        &self,
        dtype: DType,
        src: &[u8],
        count: usize,
        dst: impl Write,
    ) -> io::Result<Descriptor> {
        let mut encoder = self.encoder(dtype, count as u64, dst)?;
        encoder.write_all(src)?;
        Ok(encoder.finish()?.0)
    }

    fn describe(&self, dtype: DType, count: u64, len: u64) -> Result<Descriptor, Error> {
        match &self.custom {
            Some(codec) => Descriptor::custom(codec.name(), dtype, count, len),
            None => Descriptor::new(self.algorithm, dtype, count, len),
        }
    }
}

impl fmt::Debug for Compressor {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Compressor")
            .field("name", &self.name())
            .field("overflow", &self.overflow)
            .field("record_mode", &self.mode)
            .finish()
    }
}

/// A writer that compresses the elements that it is given. Writes may split the input at any byte
/// without changing the payload, which is complete only after [`finish`](Self::finish).
///
/// ```
/// use std::io::Write;
/// use ndcast_compression::{Algorithm, Compressor, DType};
///
/// let mut encoder = Compressor::new(Algorithm::Gzip)?.encoder(DType::I32, 1000, Vec::new())?;
/// for i in 0..1000_i32 {
///     encoder.write_all(&(i % 7).to_ne_bytes())?;
/// }
/// let (descriptor, payload) = encoder.finish()?;
/// assert!(payload.len() < 200 && descriptor.original_len() == 4000);
/// # Ok::<(), ndcast_compression::Error>(())
/// ```
#[must_use = "the payload is whole only after `finish`"]
pub struct CompressStream<W> {
    compressor: Compressor,
    dtype: DType,
    count: u64,
    state: Box<dyn Encode>,
    payload: Counted<W>,
    /// The start of a block that is not yet full.
    pending: Vec<u8>,
    expected: u64,
    taken: u64,
    failed: bool,
}

impl<W: Write> CompressStream<W> {
    /// Ends the payload, and gives its descriptor and the writer.
    ///
    /// # Errors
    ///
    /// If elements are missing, if a write failed, or as for [`Compressor::compress`].
    pub fn finish(mut self) -> Result<(Descriptor, W), Error> {
        self.check_usable()?;
        check_len(self.expected, self.taken)?;
        if !self.pending.is_empty() {
            self.state.encode(&self.pending, &mut self.payload)?;
        }
        self.state.finish(&mut self.payload)?;
        let descriptor = self.compressor.describe(self.dtype, self.count, self.payload.len)?;
        Ok((descriptor, self.payload.inner))
    }

    fn check_usable(&self) -> Result<(), Error> {
        if self.failed { Err(Fault::Failed.into()) } else { Ok(()) }
    }
}

impl<W: Write> Write for CompressStream<W> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.check_usable()?;
        let offered = self.taken.saturating_add(bytes.len() as u64);
        if offered > self.expected {
            check_len(self.expected, offered)?;
        }
        let bytes = &bytes[..bytes.len().min(BLOCK - self.pending.len())];
        let block = if bytes.len() == BLOCK {
            bytes
        } else {
            self.pending.extend_from_slice(bytes);
            &self.pending
        };
        if block.len() == BLOCK {
            let encoded = self.state.encode(block, &mut self.payload);
            self.failed = encoded.is_err();
            encoded?;
            self.pending.clear();
        }
        self.taken += bytes.len() as u64;
        Ok(bytes.len())
    }

    /// Flushes the inner writer. Elements short of a block stay here until the block is full.
    fn flush(&mut self) -> io::Result<()> {
        self.payload.flush()
    }
}

impl<W> fmt::Debug for CompressStream<W> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("CompressStream")
            .field("compressor", &self.compressor)
            .field("dtype", &self.dtype)
            .field("count", &self.count)
            .finish_non_exhaustive()
    }
}

struct Counted<W> {
    inner: W,
    len: u64,
}

impl<W: Write> Write for Counted<W> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        let len = self.inner.write(bytes)?;
        self.len += len as u64;
        Ok(len)
    }

    fn flush(&mut self) -> io::Result<()> {
        self.inner.flush()
    }
}

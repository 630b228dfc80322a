//! Decompressing a payload into elements.

use std::fmt;
use std::io::{self, BufRead, BufReader, Cursor, Read, Take};

use crate::builtin;
use crate::codec::{BLOCK, name_refusal};
use crate::descriptor::check_len;
use crate::error::{Error, Fault};
use crate::{Algorithm, Decode, Descriptor, Registry};

/// Restores arrays, up to a limit of size.
///
/// ```
/// use ndcast_compression::{Algorithm, Compressor, DType, Decompressor, ErrorKind};
///
/// let (descriptor, payload) = Compressor::new(Algorithm::Gzip)?.compress(DType::U8, &[7; 500], 500)?;
///
/// let mut elements = [0; 500];
/// Decompressor::new(500).decompress_into(&descriptor, &payload, &mut elements)?;
/// assert_eq!(elements, [7; 500]);
///
/// let refused = Decompressor::new(499).decompress(&descriptor, &payload);
/// assert_eq!(refused.unwrap_err().kind(), ErrorKind::Limit);
/// # Ok::<(), ndcast_compression::Error>(())
/// ```
#[derive(Clone, Debug)]
#[must_use]
pub struct Decompressor {
    limit: u64,
    registry: Option<Registry>,
}

impl Decompressor {
    /// A decompressor that refuses an array of more than `limit` bytes once restored.
    pub fn new(limit: u64) -> Self {
        Self { limit, registry: None }
    }

    /// Sets where to find custom codecs.
    pub fn registry(mut self, registry: Registry) -> Self {
        self.registry = Some(registry);
        self
    }

    /// Restores the elements to a new buffer, which grows as data is decoded, so a false size in
    /// the descriptor cannot force a large allocation.
    ///
    /// # Errors
    ///
    /// If the array is over the limit, its codec is not registered, or the payload is damaged or
    /// disagrees with the descriptor.
    pub fn decompress(&self, descriptor: &Descriptor, payload: &[u8]) -> Result<Vec<u8>, Error> {
        check_payload(descriptor, payload)?;
        let mut decoder = self.decoder(descriptor, payload)?;
        // No cast expands its input more than eightfold, so the payload bounds the first
        // allocation.
        let capacity = descriptor.original_len().min((payload.len() as u64).saturating_mul(8));
        let mut elements = Vec::with_capacity(capacity as usize);
        while decoder.remaining > 0 {
            let start = elements.len();
            elements.resize(start + decoder.remaining.min(BLOCK as u64) as usize, 0);
            decoder.read_exact(&mut elements[start..])?;
        }
        Ok(elements)
    }

    /// Restores the elements to `dst`. The lossy algorithms and NOOP do so in one pass, without
    /// allocating.
    ///
    /// # Errors
    ///
    /// As for [`decompress`](Self::decompress), and if `dst` is not exactly the elements' size.
    pub fn decompress_into(
        &self,
        descriptor: &Descriptor,
        payload: &[u8],
        dst: &mut [u8],
    ) -> Result<(), Error> {
        self.check_limit(descriptor)?;
        check_payload(descriptor, payload)?;
        check_len(descriptor.original_len(), dst.len() as u64)?;
        match descriptor.algorithm() {
            Algorithm::Gzip | Algorithm::Custom => {
                Ok(self.decoder(descriptor, payload)?.read_exact(dst)?)
            }
            algorithm => builtin::unpack(algorithm, descriptor.dtype(), payload, dst),
        }
    }

    /// Starts restoring the elements from a reader, in fixed memory. No more than the descriptor's
    /// [`compressed_len`](Descriptor::compressed_len) is read.
    ///
    /// # Errors
    ///
    /// If the array is over the limit, or its codec is not registered or refuses it.
    pub fn decoder<R: Read>(
        &self,
        descriptor: &Descriptor,
        payload: R,
    ) -> Result<DecompressStream<R>, Error> {
        self.check_limit(descriptor)?;
        let (state, unit) = match descriptor.algorithm() {
            Algorithm::Custom => {
                let registry = self.registry.clone().unwrap_or_default();
                let codec = &**registry.get(descriptor.name())?;
                let refused = |error| classify(name_refusal(codec, descriptor.dtype(), error));
                (codec.decoder(descriptor).map_err(refused)?, BLOCK)
            }
            _ => (builtin::decoder(descriptor)?, WHOLE_ELEMENTS),
        };
        let mut decoder = DecompressStream {
            state,
            payload: BufReader::with_capacity(32 << 10, payload.take(descriptor.compressed_len())),
            remaining: descriptor.original_len(),
            unit,
            spill: Cursor::default(),
            failed: false,
        };
        // A caller may never read an empty array, so its payload is checked now.
        if decoder.remaining == 0 {
            decoder.finish().map_err(classify)?;
        }
        Ok(decoder)
    }

    fn check_limit(&self, descriptor: &Descriptor) -> Result<(), Error> {
        let (len, limit) = (descriptor.original_len(), self.limit);
        if len > limit { Err(Fault::Limit { len, limit }.into()) } else { Ok(()) }
    }
}

fn check_payload(descriptor: &Descriptor, payload: &[u8]) -> Result<(), Error> {
    let (stated, len) = (descriptor.compressed_len(), payload.len() as u64);
    if stated == len {
        return Ok(());
    }
    Err(Error::malformed(format_args!(
        "the payload has {len} bytes, but its descriptor says {stated}"
    )))
}

/// Distinguishes a codec's report of a malformed payload from an I/O error of the reader.
fn classify(error: io::Error) -> Error {
    match error.downcast::<Error>() {
        Ok(error) => error,
        Err(error) => match error.kind() {
            io::ErrorKind::UnexpectedEof => {
                Error::malformed("the payload ends before its last element")
            }
            io::ErrorKind::InvalidData => Error::malformed(error),
            _ => error.into(),
        },
    }
}

/// A multiple of every dtype's element size, in bytes.
const WHOLE_ELEMENTS: usize = 16;

/// A reader of restored elements. The read that gives the last of them has also checked the end of
/// the payload, GZIP's checksum included.
///
/// ```
/// use std::io::Read;
/// use ndcast_compression::{Algorithm, DType, Decompressor, Descriptor};
///
/// let descriptor = Descriptor::new(Algorithm::UInt8, DType::F32, 2, 2)?;
/// let mut decoder = Decompressor::new(u64::MAX).decoder(&descriptor, &[3, 200][..])?;
///
/// let mut first = [0; 4];
/// decoder.read_exact(&mut first)?;
/// assert_eq!(f32::from_ne_bytes(first), 3.0);
/// # Ok::<(), ndcast_compression::Error>(())
/// ```
pub struct DecompressStream<R> {
    state: Box<dyn Decode>,
    payload: BufReader<Take<R>>,
    /// The bytes of elements that are still to be decoded.
    remaining: u64,
    /// The codec is asked for multiples of this many bytes, but for the last. A custom codec gets
    /// whole blocks, since it may keep state for each block that it encoded.
    unit: usize,
    /// Decoded bytes kept for later, when the caller's buffer was too short for them.
    spill: Cursor<Vec<u8>>,
    failed: bool,
}

impl<R: Read> DecompressStream<R> {
    /// The reader of the payload. Once all elements are read, it is at the payload's end.
    pub fn get_mut(&mut self) -> &mut R {
        self.payload.get_mut().get_mut()
    }

    /// How many bytes can be decoded straight into a buffer of `room` bytes. It is 0 if the buffer
    /// is too short.
    fn next_len(&self, room: usize) -> usize {
        let room = room.min(BLOCK);
        match usize::try_from(self.remaining) {
            Ok(rest) if rest <= room => rest,
            _ => room / self.unit * self.unit,
        }
    }

    fn decode(&mut self, dst: &mut [u8]) -> Result<(), Error> {
        self.failed = true;
        self.state.decode(&mut self.payload, dst).map_err(classify)?;
        self.remaining -= dst.len() as u64;
        if self.remaining == 0 {
            self.finish().map_err(classify)?;
        }
        self.failed = false;
        Ok(())
    }

    fn finish(&mut self) -> io::Result<()> {
        self.state.finish(&mut self.payload)?;
        let unread = self.payload.fill_buf()?.len() as u64 + self.payload.get_ref().limit();
        if unread > 0 {
            let message =
                format_args!("the payload ends {unread} bytes before its descriptor says");
            return Err(Error::malformed(message).into());
        }
        Ok(())
    }
}

impl<R: Read> Read for DecompressStream<R> {
    fn read(&mut self, dst: &mut [u8]) -> io::Result<usize> {
        if self.failed {
            return Err(Error::from(Fault::Failed).into());
        }
        if self.spill.fill_buf()?.is_empty() && self.remaining > 0 {
            let len = self.next_len(dst.len());
            if len > 0 {
                self.decode(&mut dst[..len])?;
                return Ok(len);
            }
            let mut spill = std::mem::take(&mut self.spill).into_inner();
            spill.resize(self.next_len(self.unit), 0);
            self.decode(&mut spill)?;
            self.spill = Cursor::new(spill);
        }
        self.spill.read(dst)
    }
}

impl<R> fmt::Debug for DecompressStream<R> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("DecompressStream")
            .field("remaining", &self.remaining)
            .finish_non_exhaustive()
    }
}

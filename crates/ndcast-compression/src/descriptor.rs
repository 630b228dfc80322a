//! What a payload holds.

use ndcast_dtype::DType;

use crate::error::{Error, Fault};
use crate::{Algorithm, builtin};

/// All that is needed, beside a payload, to restore an array's elements.
///
/// Compressing gives one. To decompress a payload from elsewhere, make one from its header:
///
/// ```
/// use ndcast_compression::{Algorithm, DType, Descriptor};
///
/// let descriptor = Descriptor::new(Algorithm::Float16, DType::F32, 12, 24)?;
/// assert_eq!((descriptor.original_len(), descriptor.compressed_len()), (48, 24));
/// assert!(Descriptor::new(Algorithm::Float16, DType::F32, 12, 25).is_err());
/// # Ok::<(), ndcast_compression::Error>(())
/// ```
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Descriptor {
    algorithm: Algorithm,
    custom_name: Option<Box<str>>,
    dtype: DType,
    count: u64,
    original_len: u64,
    compressed_len: u64,
}

impl Descriptor {
    /// Describes `count` elements of `dtype`, compressed to `compressed_len` bytes.
    ///
    /// ND4J records a length of 0 for [`Algorithm::Noop`] though the whole payload follows. That
    /// is accepted, and [`compressed_len`](Self::compressed_len) gives the true length.
    ///
    /// # Errors
    ///
    /// If the algorithm does not take the dtype or cannot give that length, if the elements' size
    /// overflows, or for [`Algorithm::Custom`], which needs [`custom`](Self::custom).
    pub fn new(
        algorithm: Algorithm,
        dtype: DType,
        count: u64,
        compressed_len: u64,
    ) -> Result<Self, Error> {
        builtin::check(algorithm, dtype)?;
        let original_len = storage_len(dtype, count)?;
        let compressed_len = match builtin::payload_len(algorithm, dtype, count) {
            Some(len) if algorithm == Algorithm::Noop && compressed_len == 0 => len,
            Some(len) if len != compressed_len => {
                return Err(Error::malformed(format_args!(
                    "{algorithm} stores {count} elements of {dtype} in {len} bytes, not {compressed_len}"
                )));
            }
            _ => compressed_len,
        };
        Ok(Self { algorithm, custom_name: None, dtype, count, original_len, compressed_len })
    }

    /// Describes the payload of the custom codec that goes by `name`.
    ///
    /// # Errors
    ///
    /// If the elements' size overflows.
    pub fn custom(
        name: &str,
        dtype: DType,
        count: u64,
        compressed_len: u64,
    ) -> Result<Self, Error> {
        Ok(Self {
            algorithm: Algorithm::Custom,
            custom_name: Some(name.to_ascii_uppercase().into()),
            dtype,
            count,
            original_len: storage_len(dtype, count)?,
            compressed_len,
        })
    }

    /// The algorithm.
    pub fn algorithm(&self) -> Algorithm {
        self.algorithm
    }

    /// The name that a stream stores: the algorithm's, or a custom codec's in upper case.
    pub fn name(&self) -> &str {
        self.custom_name.as_deref().unwrap_or(self.algorithm.name())
    }

    /// The dtype of the elements before compression.
    pub fn dtype(&self) -> DType {
        self.dtype
    }

    /// The number of elements.
    pub fn element_count(&self) -> u64 {
        self.count
    }

    /// The elements' size in bytes before compression.
    pub fn original_len(&self) -> u64 {
        self.original_len
    }

    /// The payload's size in bytes.
    pub fn compressed_len(&self) -> u64 {
        self.compressed_len
    }
}

pub(crate) fn storage_len(dtype: DType, count: u64) -> Result<u64, Error> {
    dtype.storage_len_u64(count).ok_or_else(|| Fault::TooMany { dtype, count }.into())
}

/// Checks that a buffer of `actual` bytes is exactly the `expected` size of its elements.
pub(crate) fn check_len(expected: u64, actual: u64) -> Result<(), Error> {
    if expected == actual { Ok(()) } else { Err(Fault::Length { expected, actual }.into()) }
}

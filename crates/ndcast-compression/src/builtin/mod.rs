//! ND4J's own codecs.

mod cast;
mod gzip;

use ndcast_dtype::{DType, System};
use ndcast_kernels::Overflow;

pub(crate) use cast::{pack, unpack};
pub(crate) use gzip::read_header as gzip_header;

use self::cast::{Cast, Noop};
use crate::error::{Error, Fault};
use crate::{Algorithm, Decode, Descriptor, Encode, RecordMode};

const _: () =
    assert!(cfg!(target_endian = "little"), "payloads and records assume a little-endian host");

/// Checks that `algorithm` has a codec here, and that it takes `dtype`.
pub(crate) fn check(algorithm: Algorithm, dtype: DType) -> Result<(), Error> {
    use DType::{BF16, F16, F32, F64};
    let takes = match algorithm {
        Algorithm::Custom => return Err(Fault::Unnamed.into()),
        Algorithm::Noop => return Ok(()),
        Algorithm::Gzip if System::Nd4j.name_of(dtype).is_ok() => return Ok(()),
        Algorithm::Gzip => "the dtypes that ND4J has",
        _ if matches!(dtype, F16 | BF16 | F32 | F64) => return Ok(()),
        _ => "f16, bf16, f32 and f64",
    };
    Err(Fault::Dtype { algorithm, dtype, takes }.into())
}

/// The payload's size, for the algorithms where it does not depend on the values.
pub(crate) fn payload_len(algorithm: Algorithm, dtype: DType, count: u64) -> Option<u64> {
    match algorithm {
        Algorithm::Noop => dtype.storage_len_u64(count),
        _ => algorithm.stored_dtype()?.storage_len_u64(count),
    }
}

pub(crate) fn encoder(
    algorithm: Algorithm,
    dtype: DType,
    count: u64,
    overflow: Overflow,
    mode: RecordMode,
) -> Result<Box<dyn Encode>, Error> {
    check(algorithm, dtype)?;
    Ok(match (algorithm, algorithm.stored_dtype()) {
        (_, Some(stored)) => Box::new(Cast::new(dtype, stored, overflow)?),
        (Algorithm::Gzip, _) => Box::new(gzip::Deflate::new(dtype, count, mode)?),
        _ => Box::new(Noop),
    })
}

pub(crate) fn decoder(descriptor: &Descriptor) -> Result<Box<dyn Decode>, Error> {
    let algorithm = descriptor.algorithm();
    Ok(match (algorithm, algorithm.stored_dtype()) {
        (_, Some(stored)) => Box::new(Cast::new(stored, descriptor.dtype(), Overflow::Native)?),
        (Algorithm::Gzip, _) => Box::new(gzip::Inflate::new(descriptor)),
        _ => Box::new(Noop),
    })
}

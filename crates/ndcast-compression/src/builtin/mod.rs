//! ND4J's own codecs.

mod cast;
mod gzip;

use ndcast_dtype::{DType, System};
use ndcast_kernels::Overflow;

pub(crate) use cast::Cast;
pub(crate) use gzip::read_header as gzip_header;

use crate::error::{Error, Fault};
use crate::{Algorithm, Decode, Descriptor, Encode, RecordMode};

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
    Err(Fault::Dtype {
        algorithm,
        dtype,
        takes,
    }
    .into())
}

/// The payload's size, where the values have no say in it.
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
    Ok(match algorithm {
        Algorithm::Gzip => Box::new(gzip::Deflate::new(dtype, count, mode)?),
        _ => Box::new(Cast::new(algorithm, dtype, overflow)),
    })
}

pub(crate) fn decoder(descriptor: &Descriptor) -> Box<dyn Decode> {
    match descriptor.algorithm() {
        Algorithm::Gzip => Box::new(gzip::Inflate::new(descriptor)),
        algorithm => Box::new(Cast::new(algorithm, descriptor.dtype(), Overflow::Native)),
    }
}

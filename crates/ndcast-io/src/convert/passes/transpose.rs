//! The pass that swaps the last two axes of the weights that are named.

use super::job::Job;
use crate::convert::weight::Weight;
use crate::error::{Error, Result};

pub(crate) fn apply(job: &Job<'_, '_>, weights: &mut [Weight<'_>]) -> Result<()> {
    for weight in weights.iter_mut().filter(|weight| job.selector.transposes(&weight.source)) {
        let (dtype, extents) = (weight.values.dtype(), weight.values.shape().extents());
        let transposed = match extents {
            [] | [_] => Err(Error::options(format_args!(
                "transposing swaps the last two axes, but its shape is {extents:?}"
            ))),
            _ if dtype.bits() < 8 => Err(Error::unsupported(format_args!(
                "{dtype} elements share their bytes, and cannot be transposed; widen them first"
            ))),
            _ => weight.values.transpose().map_err(Error::from),
        };
        weight.values = transposed.map_err(|error| error.in_tensor(weight.source.key()))?;
        weight.is_transposed = true;
    }
    Ok(())
}

//! Telling whether two tensors are the same.

use ndcast_dtype::DType;

use crate::cast::Rules;
use crate::error::Result;
use crate::expr::Expr;
use crate::pipeline::Pipeline;
use crate::pool::Pool;

/// Whether two tensors have the same bits, as `f64` if their dtypes differ. It stops at the first block
/// that shows them not to.
///
/// # Errors
/// If a value cannot be worked out.
pub fn are_equal(a: &Expr<'_>, b: &Expr<'_>) -> Result<bool> {
    if a.shape() != b.shape() {
        return Ok(false);
    }
    let dtype = if a.dtype() == b.dtype() { a.dtype() } else { DType::F64 };
    let (a, b) = (a.cast(dtype, Rules::default())?, b.cast(dtype, Rules::default())?);
    let (pipeline, pool) = (Pipeline::new(1), Pool::default());
    let (a, b) = (a.open(&pipeline, &mut || Ok(()))?, b.open(&pipeline, &mut || Ok(()))?);
    for start in (0..a.element_count()).step_by(a.block_len()) {
        let range = start..a.element_count().min(start + a.block_len());
        if *a.read(range.clone(), &pool)? != *b.read(range, &pool)? {
            return Ok(false);
        }
    }
    Ok(true)
}

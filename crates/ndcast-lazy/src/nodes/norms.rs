//! The factors that give the rows or the columns of a matrix the lengths that they should have.

use ndcast_dtype::DType;

use super::arithmetic::Factor;
use crate::error::{Error, Result};
use crate::pool::Pool;
use crate::producer::Producer;
use crate::storage::Poll;

/// Each of `lengths`, over the Euclidean length of the elements of `matrix` that its `factor` applies to.
/// `matrix` gives `f64`, and is read in order on this thread.
pub(crate) fn factors_for_lengths(
    matrix: &dyn Producer,
    lengths: &[f64],
    factor: Factor,
    poll: &mut Poll<'_>,
) -> Result<Vec<f64>> {
    let (total, pool, mut squares) =
        (matrix.element_count(), Pool::default(), vec![0.0; lengths.len()]);
    for start in (0..total).step_by(matrix.block_len()) {
        poll()?;
        let range = start..total.min(start + matrix.block_len());
        let bytes = matrix.block(range.clone(), &pool)?.into_native(DType::F64, &pool)?;
        for (run, first) in factor.runs(range, total, lengths.len()) {
            let run = bytes.as_chunks().0[run].iter().map(|&it| f64::from_ne_bytes(it).powi(2));
            if factor == Factor::MultipliesPart {
                squares[first] += run.sum::<f64>();
            } else {
                squares[first..].iter_mut().zip(run).for_each(|(sum, square)| *sum += square);
            }
        }
    }
    matrix.check_unchanged()?;

    let what = if factor == Factor::MultipliesPart { "row" } else { "column" };
    let divide = |(at, (length, square)): (usize, (&f64, f64))| {
        let own = square.sqrt();
        Some(length / own).filter(|factor| factor.is_finite()).ok_or_else(|| {
            Error::Contradiction(format!(
                "{what} {at} has the length {own}, and cannot be scaled to {length}"
            ))
        })
    };
    lengths.iter().zip(squares).enumerate().map(divide).collect()
}

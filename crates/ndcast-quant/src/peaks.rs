//! The largest magnitude under each scale.

use ndcast_kernels::Backend;
use ndcast_kernels::internal::scaled::{self, Band, Side};

use crate::error::{Cause, check_length, check_wide, whole_units};
use crate::tiles::PLAIN_LEN;
use crate::values::span;
use crate::{Error, Grid, Values};

/// The most scales whose peaks are found at a time.
pub(crate) const WINDOW: usize = 1024;

/// The largest magnitude among `values`, or 0 if there are none.
///
/// For a tensor that is read in parts, take the largest of the parts' results, and give it to
/// [`Recipe::choose_for`](crate::Recipe::choose_for) or [`nvfp4_global_scale`](crate::nvfp4_global_scale).
///
/// ```
/// use ndcast_quant::{Values, largest_magnitude};
///
/// assert_eq!(largest_magnitude(Values::of(&[1.5_f32, -4.0, 2.0]))?, 4.0);
/// # Ok::<(), ndcast_quant::Error>(())
/// ```
///
/// # Errors
///
/// If the values are not `f32`, `f16` or `bf16`, or one is NaN or infinite.
pub fn largest_magnitude(values: Values<'_>) -> Result<f32, Error> {
    check_wide("values to encode", values.dtype)?;
    let count = whole_units("values", values.bytes.len(), values.dtype.bits() as usize / 8)?;
    let mut peak = [0.0];
    find(Grid::tensor(&[count])?, values, Backend::best(), Side::Both, 0, &mut peak)?;
    Ok(peak[0])
}

/// Writes the largest magnitude under each scale of `grid` to `peaks`.
///
/// # Errors
///
/// As for [`largest_magnitude`], or if a length is not the grid's.
pub fn largest_magnitudes(grid: Grid, values: Values<'_>, peaks: &mut [f32]) -> Result<(), Error> {
    check_wide("values to encode", values.dtype)?;
    check_length("values", values.dtype.bits(), grid.element_count(), values.bytes.len())?;
    check_length("magnitudes", 32, grid.scale_count(), size_of_val(peaks))?;
    (peaks.chunks_mut(WINDOW).zip((0..).step_by(WINDOW))).try_for_each(|(peaks, first)| {
        find(grid, values, Backend::best(), Side::Both, first, peaks)
    })
}

/// Fills `peaks`, which is at most a [`WINDOW`] long, for the scales from `first` on.
pub(crate) fn find(
    grid: Grid,
    values: Values<'_>,
    backend: Backend,
    side: Side,
    mut first: usize,
    peaks: &mut [f32],
) -> Result<(), Error> {
    if grid.element_count() == 0 {
        peaks.fill(0.0);
        return Ok(());
    }
    let [planes, mut rows, mut cols] = grid.axes;
    // Short runs that tile each row are measured as one long row, in fewer calls.
    if planes.block == 1 && rows.block == 1 && cols.len.is_multiple_of(cols.block) {
        (rows.len, cols.len) = (1, rows.len * cols.len);
    }
    let mut rest = &mut *peaks;
    while !rest.is_empty() {
        // A band is the rows that share one row of scales.
        let (band, col) = (first / cols.blocks(), first % cols.blocks());
        let part;
        (part, rest) = rest.split_at_mut(rest.len().min(cols.blocks() - col));
        first += part.len();

        let (plane, row) = (band / rows.blocks() * planes.block, band % rows.blocks() * rows.block);
        let left = col * cols.block;
        let band = Band {
            rows: rows.block.min(rows.len - row),
            stride: cols.len,
            len: (part.len() * cols.block).min(cols.len - left),
            run: cols.block,
        };
        let measure = |plane: usize, peaks: &mut [f32]| {
            let start =
                span(values.dtype.bits(), (plane * rows.len + row) * cols.len + left, 0).start;
            scaled::peaks(backend, values.dtype, side, band, &values.bytes[start..], peaks);
        };
        measure(plane, part);
        if planes.block > 1 {
            let more = &mut [0.0; WINDOW][..part.len()];
            for plane in plane + 1..planes.len.min(plane + planes.block) {
                measure(plane, more);
                for (peak, more) in part.iter_mut().zip(&*more) {
                    // Comparing bits keeps a NaN.
                    *peak =
                        f32::from_bits((peak.to_bits() as i32).max(more.to_bits() as i32) as u32);
                }
            }
        }
    }
    match peaks.iter().fold(true, |finite, &peak| finite & (peak <= f32::MAX)) {
        true => Ok(()),
        false => check_finite(values, backend, grid.element_count()),
    }
}

/// Refuses the first of `count` values that is NaN or infinite.
fn check_finite(values: Values<'_>, backend: Backend, count: usize) -> Result<(), Error> {
    let mut buffer = [0.0_f64; PLAIN_LEN];
    for start in (0..count).step_by(PLAIN_LEN) {
        let part = &mut buffer[..PLAIN_LEN.min(count - start)];
        values.read(backend, start, part);
        if let Some(i) = part.iter().position(|value| !value.is_finite()) {
            return Err(Error(Cause::NotFinite { index: (start + i) as u64, value: part[i] }));
        }
    }
    Ok(())
}

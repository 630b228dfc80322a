//! Transposing a matrix.

use ndcast_dtype::DType;

use crate::backend::{Compiled, Routine};
use crate::error::{Cause, Side};
use crate::raw::{self, Output};
use crate::simd::{Lane, Simd, indices};
use crate::{Backend, Error};

/// Transposes a matrix of `rows` × `cols`: element `c` of the source's row `r` becomes element `r`
/// of the target's row `c`.
///
/// A stride is the number of elements from the start of one row to the start of the next. A buffer
/// may go on past its last row, and what lies between the target's rows is left alone.
///
/// This is the inner loop, for a tile that fits in a cache; `ndcast-tensor` tiles large arrays.
///
/// ```
/// use ndcast_dtype::DType;
///
/// let mut columns = [0; 6];
/// ndcast_kernels::transpose(DType::U8, &[1, 2, 3, 4, 5, 6], 3, &mut columns, 2, 2, 3)?;
/// assert_eq!(columns, [1, 4, 2, 5, 3, 6]);
/// # Ok::<(), ndcast_kernels::Error>(())
/// ```
///
/// # Errors
///
/// If a buffer is too short, the target's rows overlap, or the dtype has four bits.
pub fn transpose(
    dtype: DType,
    src: &[u8],
    src_stride: usize,
    dst: &mut [u8],
    dst_stride: usize,
    rows: usize,
    cols: usize,
) -> Result<(), Error> {
    let size = dtype.bits() as usize / 8;
    if size == 0 {
        return Err(Error(Cause::Packed(dtype)));
    }
    if rows == 0 || cols == 0 {
        return Ok(());
    }
    if cols > 1 && dst_stride < rows {
        return Err(Error(Cause::Overlap {
            cols: rows,
            stride: dst_stride,
        }));
    }
    let matrix = Matrix {
        src_pitch: pitch(Side::Source, src.len(), size, [rows, cols], src_stride)?,
        dst_pitch: pitch(Side::Target, dst.len(), size, [cols, rows], dst_stride)?,
        rows,
        cols,
    };
    ROUTINES[size.ilog2() as usize].run(Backend::best(), src, raw::output(dst), &matrix);
    Ok(())
}

/// The bytes from one row to the next, once the buffer is seen to hold the matrix.
fn pitch(
    side: Side,
    len: usize,
    size: usize,
    [rows, cols]: [usize; 2],
    stride: usize,
) -> Result<usize, Error> {
    let reach = (rows as u128 - 1) * stride as u128 + cols as u128;
    if reach > (len / size) as u128 {
        return Err(Error(Cause::Matrix {
            side,
            len,
            rows,
            cols,
            stride,
        }));
    }
    Ok(if rows > 1 { stride * size } else { 0 })
}

#[derive(Clone, Copy)]
struct Matrix {
    src_pitch: usize,
    dst_pitch: usize,
    rows: usize,
    cols: usize,
}

static ROUTINES: [Compiled<Matrix, ()>; 5] = [
    Compiled::new::<Transpose<u8, 16>>(),
    Compiled::new::<Transpose<u16, 8>>(),
    Compiled::new::<Transpose<u32, 4>>(),
    Compiled::new::<Transpose<u64, 2>>(),
    Compiled::new::<Transpose<u64, 1>>(),
];

/// For elements of which `N` fill 16 bytes. `T` is a lane of their size, if there is one.
struct Transpose<T, const N: usize>(T);

impl<T: Lane, const N: usize> Routine for Transpose<T, N> {
    type Params = Matrix;
    type Result = ();

    #[inline(always)]
    fn run<S: Simd>(simd: S, src: &[u8], dst: &mut Output, matrix: &Matrix) {
        let Matrix {
            src_pitch,
            dst_pitch,
            rows,
            cols,
        } = *matrix;
        let (size, height) = (16 / N, N * S::BYTES / 16);
        for top in (0..rows).step_by(height) {
            // The last band of tiles moves up to end with the matrix, and repeats some rows.
            let top = top.min(rows.saturating_sub(height));
            let height = height.min(rows);
            for left in (0..cols).step_by(N) {
                let width = N.min(cols - left);
                let (src, dst) = (
                    &src[top * src_pitch + left * size..],
                    &mut dst[left * dst_pitch + top * size..],
                );
                // A tile reads 16 bytes of each row, even where it needs fewer.
                if src.len() >= (height - 1) * src_pitch + 16 {
                    let columns = Self::tile(simd, src, src_pitch, height);
                    for (col, &column) in columns[..width].iter().enumerate() {
                        let dst = &mut dst[col * dst_pitch..][..height * size];
                        if dst.len() == S::BYTES {
                            raw::write(column, dst);
                        } else {
                            simd.store_partial(column, dst);
                        }
                    }
                } else {
                    for (row, col) in
                        (0..height).flat_map(|row| (0..width).map(move |col| (row, col)))
                    {
                        let element = &src[row * src_pitch + col * size..][..size];
                        raw::copy(element, &mut dst[col * dst_pitch + row * size..][..size]);
                    }
                }
            }
        }
    }
}

impl<T: Lane, const N: usize> Transpose<T, N> {
    /// The first `N` columns of `height` rows, a register each.
    ///
    /// Each 16 bytes of the registers hold a square of their own, which log₂ `N` rounds of
    /// interleaving transpose.
    #[inline(always)]
    fn tile<S: Simd>(simd: S, src: &[u8], pitch: usize, height: usize) -> [S::Register; N] {
        let mut registers = map!(const { indices::<N>() }, |i| simd.join_rows(
            #[inline(always)]
            |square| raw::read(&src[(square * N + i).min(height - 1) * pitch..])
        ));
        for _ in 0..N.ilog2() {
            registers = map!(const { indices() }, |i| simd
                .zip_rows::<T>(registers[i / 2], registers[(i + N) / 2])[i % 2]);
        }
        registers
    }
}

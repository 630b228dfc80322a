//! Transposing a matrix.

use ndcast_dtype::DType;

use crate::backend::{Compiled, Routine};
use crate::error::{Cause, Side};
use crate::prefetch::{LINE, prefetch_line};
use crate::raw::{self, Output};
use crate::simd::portable::Portable;
use crate::simd::{Lane, Simd};
use crate::{Backend, Error};

/// The row pitch in bytes from which the hardware prefetcher no longer follows the rows.
const FAR: usize = 256;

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
        return Err(Error(Cause::Overlap { cols: rows, stride: dst_stride }));
    }
    let matrix = Matrix {
        src_pitch: pitch(Side::Source, src.len(), size, [rows, cols], src_stride)?,
        dst_pitch: pitch(Side::Target, dst.len(), size, [cols, rows], dst_stride)?,
        rows,
        cols,
        streams: false,
    };
    matrix.transpose(size, src, Output::new(dst));
    Ok(())
}

/// Checks that a buffer of `len` bytes holds the matrix, and returns its row pitch in bytes.
fn pitch(
    side: Side,
    len: usize,
    size: usize,
    [rows, cols]: [usize; 2],
    stride: usize,
) -> Result<usize, Error> {
    let reach = (rows as u128 - 1) * stride as u128 + cols as u128;
    if reach > (len / size) as u128 {
        return Err(Error(Cause::Matrix { side, len, rows, cols, stride }));
    }
    Ok(if rows > 1 { stride * size } else { 0 })
}

/// The source's rows and columns, and each side's row pitch in bytes.
#[derive(Clone, Copy)]
pub(crate) struct Matrix {
    pub(crate) src_pitch: usize,
    pub(crate) dst_pitch: usize,
    pub(crate) rows: usize,
    pub(crate) cols: usize,
    /// The target should bypass the caches, where the CPU and its alignment allow that.
    pub(crate) streams: bool,
}

impl Matrix {
    /// Transposes elements of `size` bytes. It writes each element of the target, or panics. Unsafe
    /// code relies on that.
    pub(crate) fn transpose(&self, size: usize, src: &[u8], dst: &mut Output) {
        ROUTINES[size.ilog2() as usize].run(Backend::best(), src, dst, self);
    }
}

static ROUTINES: [Compiled<Matrix, ()>; 5] = [
    Compiled::new::<Transpose<u8, 16>>(),
    Compiled::new::<Transpose<u16, 8>>(),
    Compiled::new::<Transpose<u32, 4>>(),
    Compiled::new::<Transpose<u64, 2>>(),
    Compiled::new::<Transpose<u64, 1>>(),
];

/// Transposes elements of `16 / N` bytes. `T` is the lane type of that size; it is unused for
/// 16-byte elements.
///
/// It skips the gaps between the target's rows, so it must not implement `FillsOutput`.
struct Transpose<T, const N: usize>(T);

impl<T: Lane, const N: usize> Routine for Transpose<T, N> {
    type Params = Matrix;
    type Result = ();

    #[inline(always)]
    fn run<S: Simd>(simd: S, src: &[u8], dst: &mut Output, matrix: &Matrix) {
        let Matrix { src_pitch, dst_pitch, rows, cols, streams } = *matrix;
        if streams && (dst.as_ptr().addr() | dst_pitch | (rows * Self::SIZE)).is_multiple_of(LINE) {
            #[cfg(all(target_arch = "x86_64", target_feature = "sse2"))]
            return Self::by_lines(simd, src, dst, *matrix);
        }
        if rows >= S::BYTES / Self::SIZE {
            let interleaved = S::SHUFFLES && src_pitch == cols * Self::SIZE;
            match cols {
                2 if interleaved && N > 2 => Self::by_channels::<S, 2>(simd, src, dst, *matrix),
                3 if interleaved && N > 3 => Self::by_channels::<S, 3>(simd, src, dst, *matrix),
                4 if interleaved && N > 4 => Self::by_channels::<S, 4>(simd, src, dst, *matrix),
                _ => Self::by_tiles(simd, src, dst, *matrix),
            }
        } else if rows >= N {
            Self::by_tiles(Portable, src, dst, *matrix);
        } else {
            Self::by_elements(src, dst, *matrix);
        }
    }
}

impl<T: Lane, const N: usize> Transpose<T, N> {
    const SIZE: usize = 16 / N;

    /// Transposes tile by tile. A tile is `N` columns wide, and tall enough that a column fills a
    /// register. The matrix must be at least that tall.
    #[inline(always)]
    fn by_tiles<S: Simd>(simd: S, src: &[u8], dst: &mut Output, matrix: Matrix) {
        let Matrix { src_pitch, dst_pitch, rows, cols, .. } = matrix;
        let height = S::BYTES / Self::SIZE;
        for top in (0..rows).step_by(height) {
            // The last band of tiles moves up to end with the matrix, and repeats some rows.
            let top = top.min(rows - height);
            for left in (0..cols).step_by(N) {
                let width = N.min(cols - left);
                let src = &src[top * src_pitch + left * Self::SIZE..];
                let dst = &mut dst[left * dst_pitch + top * Self::SIZE..];
                if src_pitch >= FAR && (left * Self::SIZE).is_multiple_of(LINE) {
                    for row in height..(2 * height).min(rows - top) {
                        prefetch_line(src.as_ptr().wrapping_add(row * src_pitch));
                    }
                }
                let Some(columns) = Self::tile(simd, src, src_pitch) else {
                    Self::by_elements(src, dst, Matrix { rows: height, cols: width, ..matrix });
                    continue;
                };
                let _: [(); N] = build!(|col| if col < width {
                    dst[col * dst_pitch..].write(columns[col]);
                });
            }
        }
    }

    /// Writes `N` rows of the target at a time, a cache line of each in turn, with non-temporal
    /// stores. Panics unless each source row has room for a multiple of `N` columns.
    #[cfg(all(target_arch = "x86_64", target_feature = "sse2"))]
    #[inline(always)]
    fn by_lines<S: Simd>(simd: S, src: &[u8], dst: &mut Output, matrix: Matrix) {
        let Matrix { src_pitch, dst_pitch, rows, cols, .. } = matrix;
        assert!(
            (dst.as_ptr().addr() | dst_pitch).is_multiple_of(LINE)
                && rows * Self::SIZE <= dst_pitch
        );
        let (mut lines, _fence) = ([[0_u8; LINE]; N], crate::non_temporal::Fence);
        for left in (0..cols).step_by(N) {
            for top in (0..rows).step_by(LINE / Self::SIZE) {
                for at in (0..LINE).step_by(S::BYTES) {
                    let src = &src[(top + at / Self::SIZE) * src_pitch + left * Self::SIZE..];
                    let columns = Self::tile(simd, src, src_pitch).expect("the rows are padded");
                    let _: [(); N] =
                        build!(|col| Output::new(&mut lines[col][at..]).write(columns[col]));
                }
                let _: [(); N] = build!(|col| if left + col < cols {
                    let dst = &mut dst[(left + col) * dst_pitch + top * Self::SIZE..][..LINE];
                    for at in (0..LINE).step_by(S::BYTES) {
                        // SAFETY: `dst` is one cache line, so this register is inside it and aligned.
                        // No line comes twice, and none is touched before the fence is dropped.
                        unsafe {
                            simd.stream(
                                raw::read(&lines[col][at..]),
                                dst[at..].as_mut_ptr().cast(),
                            );
                        }
                    }
                });
            }
        }
    }

    /// Loads the tile at the start of `src` and returns its columns. Returns `None` if a 16-byte
    /// load of its last row would pass the end of `src`.
    ///
    /// Each 128-bit lane, across the `N` registers, holds one `N` × `N` square. The squares are
    /// transposed by log₂ `N` rounds of interleaving.
    #[inline(always)]
    fn tile<S: Simd>(simd: S, src: &[u8], pitch: usize) -> Option<[S::Register; N]> {
        let last_row = (S::BYTES / Self::SIZE - 1).checked_mul(pitch)?;
        src.get(last_row..)?.get(..16)?;
        let registers = build!(|i| simd.join_lanes128(
            #[inline(always)]
            // SAFETY: `Simd` guarantees that `square` is below `S::BYTES / 16`, so this row is at
            // most the last, whose 16 bytes were just checked to be inside `src`.
            |square| unsafe {
                src.as_ptr().add((square * N + i) * pitch).cast::<[u8; 16]>().read()
            }
        ));
        let registers = Self::interleave::<S, 16>(simd, registers);
        let registers = Self::interleave::<S, 8>(simd, registers);
        let registers = Self::interleave::<S, 4>(simd, registers);
        Some(Self::interleave::<S, 2>(simd, registers))
    }

    /// One round of interleaving. It does nothing if the squares are narrower than `SIDE`.
    #[inline(always)]
    fn interleave<S: Simd, const SIDE: usize>(
        simd: S,
        registers: [S::Register; N],
    ) -> [S::Register; N] {
        if N < SIDE {
            return registers;
        }
        build!(|i| simd.zip_lanes128::<T>(registers[i / 2], registers[(i + N) / 2])[i % 2])
    }

    /// Transposes `COLS` interleaved channels, as in an RGB image, for which a tile would be mostly
    /// empty. Each 16 bytes of a column are shuffled out of `COLS` × 16 bytes of the source.
    #[inline(always)]
    fn by_channels<S: Simd, const COLS: usize>(
        simd: S,
        src: &[u8],
        dst: &mut Output,
        matrix: Matrix,
    ) {
        let picks = const { &Self::picks::<COLS>() };
        let height = S::BYTES / Self::SIZE;
        for top in (0..matrix.rows).step_by(height) {
            let start = top.min(matrix.rows - height) * Self::SIZE;
            let band = &src[start * COLS..][..S::BYTES * COLS];
            let parts: [_; COLS] = build!(|part| simd.join_lanes128(
                #[inline(always)]
                |lane| raw::read(&band[16 * (lane * COLS + part)..])
            ));
            let _: [(); COLS] = build!(|col| {
                let picked: [_; COLS] = build!(
                    |part| simd.shuffle(parts[part], simd.join_lanes128(|_| picks[col][part]))
                );
                let column = reduce!(picked, |a, b| simd.or(a, b));
                dst[col * matrix.dst_pitch + start..].write(column);
            });
        }
    }

    /// For each column and each 16 bytes of the source, the shuffle that extracts that column's
    /// bytes.
    const fn picks<const COLS: usize>() -> [[[u8; 16]; COLS]; COLS] {
        let mut picks = [[[0x80; 16]; COLS]; COLS];
        let mut from = 0;
        while from < 16 * COLS {
            let (element, byte) = (from / Self::SIZE, from % Self::SIZE);
            picks[element % COLS][from / 16][element / COLS * Self::SIZE + byte] =
                (from % 16) as u8;
            from += 1;
        }
        picks
    }

    fn by_elements(src: &[u8], dst: &mut Output, matrix: Matrix) {
        for row in 0..matrix.rows {
            for col in 0..matrix.cols {
                let element = &src[row * matrix.src_pitch + col * Self::SIZE..][..Self::SIZE];
                dst[col * matrix.dst_pitch + row * Self::SIZE..][..Self::SIZE]
                    .copy_from_slice(element);
            }
        }
    }
}

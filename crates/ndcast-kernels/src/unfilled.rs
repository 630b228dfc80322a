//! Filling a `Vec` out of order from safe code, without zeroing it first.
//!
//! The memory is split into disjoint pieces. A cast uses up the front of a piece, and [`Columns`] uses
//! one up from the left, so no byte is counted twice. Once the bytes counted add up to the length,
//! every one has been written.

use alloc::vec::Vec;
use core::ops::Range;
use core::sync::atomic::{AtomicUsize, Ordering};
use core::{fmt, mem};

use ndcast_dtype::{DType, Element};

use crate::caster::Mode;
use crate::prefetch::{LINE, prefetch_run};
use crate::raw::{self, Output};
use crate::transpose::Matrix;
use crate::{Caster, Error, Losses};

/// A piece of a target that is still to be written, from front to back.
///
/// Its methods take counts of elements, and panic if it has too few. With a four-bit dtype, every
/// count but the target's last must be even.
pub struct Unfilled<'a> {
    dtype: DType,
    rest: &'a mut Output,
    /// The bytes that this piece has written, which are added to `total` when it is dropped.
    written: usize,
    total: Option<&'a AtomicUsize>,
}

impl<'a> Unfilled<'a> {
    /// Initialised bytes, to overwrite with elements of `dtype`.
    #[inline]
    pub fn new(dtype: DType, bytes: &'a mut [u8]) -> Self {
        Self { dtype, rest: Output::new(bytes), written: 0, total: None }
    }

    /// Has `fill` write `len` items of `dst`'s spare capacity, and makes them part of `dst`.
    ///
    /// # Errors
    ///
    /// If `fill` fails. The contents of `dst` are then as they were.
    ///
    /// # Panics
    ///
    /// If `T` is neither the type of `dtype` nor `u8`, the capacity is too small, or `fill`
    /// succeeds without writing everything.
    pub fn extend<T: Element, R, E>(
        dst: &mut Vec<T>,
        dtype: DType,
        len: usize,
        fill: impl FnOnce(Unfilled<'_>) -> Result<R, E>,
    ) -> Result<R, E> {
        assert!(raw::can_store::<T>(dtype));
        let rest = Output::from_uninit(&mut dst.spare_capacity_mut()[..len]);
        let (expected, total) = (rest.len(), AtomicUsize::new(0));
        let result = fill(Unfilled { dtype, rest, written: 0, total: Some(&total) })?;
        assert_eq!(total.load(Ordering::Acquire), expected, "part of the target was not written");
        // SAFETY: `cast` and `Columns::append` count each byte at most once, so all were written.
        // They write only valid values of `dtype`, which `T` can store.
        unsafe { dst.set_len(dst.len() + len) };
        Ok(result)
    }

    /// Splits off the first `count` elements.
    #[inline]
    #[must_use]
    pub fn take(&mut self, count: usize) -> Self {
        Self { dtype: self.dtype, rest: self.take_output(count), written: 0, total: self.total }
    }

    /// Casts `count` elements to the front, and moves past them.
    ///
    /// # Errors
    ///
    /// As for the call of [`Caster`] that `mode` names, or if the caster has another target.
    #[inline]
    pub fn cast(
        &mut self,
        caster: &Caster,
        mode: Mode,
        src: &[u8],
        count: usize,
    ) -> Result<Losses, Error> {
        caster.check_types(caster.source(), self.dtype)?;
        let dst = self.take_output(count);
        let losses = caster.write(src, dst, count, mode)?;
        self.written += dst.len();
        Ok(losses)
    }

    /// Splits off a matrix, to be written a few columns at a time. Panics if it has no rows, or the
    /// dtype has four bits or is `bool`.
    #[must_use]
    pub fn take_columns(&mut self, rows: usize, cols: usize) -> Columns<'a> {
        assert!(rows > 0 && Columns::can_hold(self.dtype));
        let count = rows.checked_mul(cols).expect("the elements lie in the target");
        Columns { matrix: self.take(count), rows, cols, done: 0 }
    }

    /// Hints that the first `count` elements will soon be written.
    #[inline]
    pub fn prefetch(&self, count: usize) {
        prefetch_run(self.rest.as_ptr(), self.len_of(count));
    }

    #[inline]
    fn take_output(&mut self, count: usize) -> &'a mut Output {
        let len = self.len_of(count);
        let (front, rest) = mem::take(&mut self.rest).split_at_mut(len);
        self.rest = rest;
        front
    }

    #[inline]
    fn len_of(&self, count: usize) -> usize {
        self.dtype.storage_len(count).expect("the elements lie in the target")
    }
}

impl Drop for Unfilled<'_> {
    #[inline]
    fn drop(&mut self) {
        if let Some(total) = self.total {
            total.fetch_add(self.written, Ordering::Release);
        }
    }
}

impl fmt::Debug for Unfilled<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Unfilled")
            .field("dtype", &self.dtype)
            .field("len", &self.rest.len())
            .finish_non_exhaustive()
    }
}

/// A matrix in a target too large for the caches. It is written from left to right, and past the
/// caches wherever its columns make whole cache lines.
#[derive(Debug)]
pub struct Columns<'a> {
    matrix: Unfilled<'a>,
    rows: usize,
    cols: usize,
    done: usize,
}

impl Columns<'_> {
    /// Whether this way pays for rows of `cols` elements, in a job that reads and writes `len` bytes.
    pub fn suit(dtype: DType, cols: usize, _len: usize) -> bool {
        #[cfg(all(target_arch = "x86_64", target_feature = "sse2"))]
        let streams = crate::bulk::streams(_len);
        #[cfg(not(all(target_arch = "x86_64", target_feature = "sse2")))]
        let streams = false;
        streams
            && Self::can_hold(dtype)
            && (cols * (dtype.bits() as usize / 8)).is_multiple_of(LINE)
    }

    /// Any bytes are valid elements of such a dtype.
    fn can_hold(dtype: DType) -> bool {
        dtype.bits() >= 8 && dtype != DType::Bool
    }

    /// The columns that are best written next: at most `widest`, which must fill whole cache lines.
    /// They end on a line, or with the matrix. `None` once all are written.
    pub fn next_columns(&self, widest: usize) -> Option<Range<usize>> {
        let (size, left) = (self.matrix.len_of(1), self.cols - self.done);
        let start = self.matrix.rest.as_ptr().addr() + self.done * size;
        let count = match start.wrapping_neg() % LINE / size {
            0 if left >= LINE / size => widest.min(left - left % (LINE / size)),
            0 => left,
            before_line => before_line.min(left),
        };
        (count > 0).then_some(self.done..self.done + count)
    }

    /// Writes the next `count` columns. Each is `pitch` bytes of `src`, padded to at least a multiple
    /// of 16.
    pub fn append(&mut self, src: &[u8], pitch: usize, count: usize) {
        assert!(count <= self.cols - self.done, "the columns lie in the matrix");
        let (size, dst_pitch) = (self.matrix.len_of(1), self.matrix.len_of(self.cols));
        let matrix =
            Matrix { src_pitch: pitch, dst_pitch, rows: count, cols: self.rows, streams: true };
        matrix.transpose(size, src, &mut self.matrix.rest[self.done * size..]);
        self.done += count;
        self.matrix.written += self.matrix.len_of(self.rows * count);
    }
}

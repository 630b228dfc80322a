//! Casting within one buffer.
//!
//! A cast that narrows runs from the front, and one that widens from the back, so no write reaches
//! an element that is still to be read. The buffer is cast in parts. Where a part's source and
//! target do not overlap, it is an ordinary cast; otherwise its source is first copied to the stack.

use core::ops::Range;

use ndcast_dtype::DType;

use crate::caster::Mode;
use crate::conversion::bytes_of;
use crate::error::{Side, check_length};
use crate::raw::{Output, Scratch};
use crate::{Caster, Error};

/// The most bytes of source that are copied at a time: few enough to stay in the L1 cache.
const COPY_LEN: usize = 8 << 10;

/// Parts start at multiples of this many elements, which are whole cache lines in every dtype.
const BOUNDARY: usize = 128;

impl Caster {
    /// Casts `count` elements within one buffer, which must be exactly the storage length of the
    /// wider dtype. Both the source and the result start at its start. After a cast that narrows,
    /// the bytes past the result are unspecified.
    ///
    /// ```
    /// use ndcast_kernels::{Caster, DType};
    ///
    /// let mut buffer = [0x38, 0xc4, 0, 0, 0, 0, 0, 0];
    /// Caster::new(DType::F8E4M3Fn, DType::F32)?.run_in_place(&mut buffer, 2)?;
    /// assert_eq!(buffer, [1.0_f32, -3.0].map(f32::to_ne_bytes).as_flattened());
    ///
    /// Caster::new(DType::F32, DType::I8)?.run_in_place(&mut buffer, 2)?;
    /// assert_eq!(buffer[..2], [1, 0xfd]);
    /// # Ok::<(), ndcast_kernels::Error>(())
    /// ```
    ///
    /// # Errors
    ///
    /// As for [`run`](Self::run). When a value is refused, the elements before it have been cast,
    /// and the rest of the buffer is unspecified.
    pub fn run_in_place(&self, buffer: &mut [u8], count: usize) -> Result<(), Error> {
        let (from, to) = (self.source(), self.target());
        let widens = to.bits() > from.bits();
        check_length(Side::Shared, if widens { to } else { from }, count, buffer.len())?;
        if widens {
            // Running from the back would meet the first bad value last, so look for it beforehand.
            let refusal = self.find_refusal(buffer, count);
            let good =
                refusal.as_ref().and_then(Error::index).map_or(count, |index| index as usize);
            self.cast_from_back(buffer, good)?;
            refusal.map_or(Ok(()), Err)
        } else if from == to && from != DType::Bool && from.bits() > 4 {
            Ok(())
        } else {
            self.cast_from_front(buffer, count)
        }
    }

    fn cast_from_front(&self, buffer: &mut [u8], count: usize) -> Result<(), Error> {
        let ratio = (self.source().bits() / self.target().bits()) as usize;
        let mut start = 0_usize;
        while start < count {
            // This many results fit in the gap that narrowing has left before the next source.
            let in_gap = start.saturating_mul(ratio - 1);
            let end = start + in_gap.max(self.copy_count()).min(count - start);
            self.cast_part(buffer, start..end)?;
            start = end;
        }
        Ok(())
    }

    fn cast_from_back(&self, buffer: &mut [u8], count: usize) -> Result<(), Error> {
        let ratio = (self.target().bits() / self.source().bits()) as usize;
        let mut end = count;
        while end > 0 {
            // The results from this one on lie past all of the source that is left.
            let past_source = end.div_ceil(ratio).next_multiple_of(BOUNDARY);
            let start = past_source.min((end - 1) / self.copy_count() * self.copy_count());
            self.cast_part(buffer, start..end)?;
            end = start;
        }
        Ok(())
    }

    /// How many source elements fill [`COPY_LEN`].
    fn copy_count(&self) -> usize {
        (8 * COPY_LEN) >> self.source().bits().ilog2()
    }

    /// Casts some elements. If their source and target overlap, they must fit in [`COPY_LEN`].
    fn cast_part(&self, buffer: &mut [u8], part: Range<usize>) -> Result<(), Error> {
        let [from, to] = [self.source(), self.target()]
            .map(|dtype| bytes_of(dtype, part.start)..bytes_of(dtype, part.end));
        let mut copy = Scratch::<COPY_LEN>::new();
        let (src, dst) = match buffer.get_disjoint_mut([from.clone(), to.clone()]) {
            Ok([src, dst]) => (&*src, dst),
            Err(_) => (copy.output().hold(&buffer[from]), &mut buffer[to]),
        };
        let result = self.write(src, Output::new(dst), part.len(), Mode::Plain);
        result.map(drop).map_err(|error| error.offset_by(part.start))
    }
}

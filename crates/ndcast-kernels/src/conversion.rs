//! Running a route over a buffer.

use ndcast_dtype::DType;

use crate::kernel::Kernel;
use crate::prefetch::LINE;
use crate::raw::{Output, Scratch};
use crate::route::{RangeHandling, Route};
use crate::steps::Params;
use crate::{Backend, Losses, Overflow};

/// How many elements pass from one kernel to the next at a time: few enough to stay in the L1
/// cache.
pub(crate) const BLOCK: usize = 512;

/// A stack buffer for one block of the widest real dtype.
pub(crate) type BlockBuffer = Scratch<{ 8 * BLOCK }>;

/// The element count from which it pays to cast a short head first, so that the rest is aligned to
/// a cache line.
const WORTH_ALIGNING: usize = 1024;

/// How many elements a cast that stops at an overflow runs between two looks at its count: enough
/// to hide the cost of a kernel call, and a whole number of cache lines in every dtype.
pub(crate) const STOP_INTERVAL: usize = 32 << 10;

/// A cast between two real dtypes, ready to run.
#[derive(Clone, Copy)]
pub(crate) struct Conversion {
    pub(crate) from: DType,
    pub(crate) to: DType,
    route: Route,
    params: Params,
}

impl Conversion {
    /// A complex dtype is treated as its component, so callers count two elements for each number.
    #[inline]
    pub(crate) const fn new(
        from: DType,
        to: DType,
        overflow: Overflow,
        nearest: bool,
        counting: bool,
    ) -> Self {
        let handling = match overflow {
            _ if counting => RangeHandling::Count,
            Overflow::Native => RangeHandling::Nothing,
            Overflow::Saturate => RangeHandling::Saturate,
            Overflow::Error => RangeHandling::Count,
        };
        let params = Params {
            saturate: matches!(overflow, Overflow::Saturate),
            nearest,
            count_vanished: counting,
            ..Params::new(from, to)
        };
        Self {
            from: from.component(),
            to: to.component(),
            route: Route::of(from, to, handling),
            params,
        }
    }

    /// Whether the whole cast is one kernel.
    #[cfg(all(target_arch = "x86_64", target_feature = "sse2"))]
    pub(crate) fn is_fused(&self) -> bool {
        self.route.only_kernel().is_some()
    }

    /// The same cast, with a kernel that writes past the caches. It suits only a fused cast.
    #[cfg(all(target_arch = "x86_64", target_feature = "sse2"))]
    pub(crate) fn streaming(self) -> Self {
        Self { params: Params { streams: true, ..self.params }, ..self }
    }

    /// The cast as a single call, if it needs at most one kernel and its elements are whole bytes.
    #[inline]
    pub(crate) const fn shortcut(&self) -> Option<Shortcut> {
        let kernel = self.route.only_kernel();
        let whole_bytes = self.from.bits() >= 8 && self.to.bits() >= 8;
        if whole_bytes && (kernel.is_some() || self.route.is_copy()) {
            Some(Shortcut { kernel, params: self.params })
        } else {
            None
        }
    }

    /// Casts `count` elements. Both buffers must be the storage length of `count`.
    ///
    /// It writes every byte of `dst` or panics, and writes only valid values of the target dtype: 0
    /// or 1 for `bool`. Unsafe code relies on both. The losses are complete only if the conversion
    /// was made to count them.
    #[inline(always)]
    pub(crate) fn run(
        &self,
        backend: Backend,
        src: &[u8],
        dst: &mut Output,
        count: usize,
    ) -> Losses {
        self.run_or_stop(backend, src, dst, count, false)
    }

    /// Like [`run`](Self::run), but with `stops` it may return soon after it counts an overflow.
    /// Only the elements up to the first overflow are then sure to be written.
    #[inline(always)]
    pub(crate) fn run_or_stop(
        &self,
        backend: Backend,
        src: &[u8],
        dst: &mut Output,
        count: usize,
        stops: bool,
    ) -> Losses {
        let segment = Segment { conversion: self, backend, src, dst, count };
        if count < WORTH_ALIGNING { segment.run_in_cache() } else { segment.run_long(stops) }
    }

    /// Like [`run`](Self::run) for data that fits in a cache, and also returns the bytes written.
    #[inline(always)]
    pub(crate) fn fill<'a>(
        &self,
        backend: Backend,
        src: &[u8],
        dst: &'a mut Output,
        count: usize,
    ) -> (&'a [u8], Losses) {
        let losses = Segment { conversion: self, backend, src, dst, count }.run_in_cache();
        // SAFETY: `run_in_cache` wrote every byte of `dst`.
        (unsafe { dst.assume_init() }, losses)
    }
}

/// A cast that is one call of a kernel or a copy, with nothing left to look up.
#[derive(Clone, Copy)]
pub(crate) struct Shortcut {
    kernel: Option<&'static Kernel>,
    params: Params,
}

impl Shortcut {
    /// Whether a [`Conversion`] would make the same single call for these buffers.
    #[inline(always)]
    pub(crate) fn suits(src: &[u8], dst: &Output, count: usize) -> bool {
        let aligned = (src.as_ptr().addr() | dst.as_ptr().addr()).is_multiple_of(LINE);
        count < WORTH_ALIGNING || (aligned && count <= STOP_INTERVAL)
    }

    /// As [`Conversion::run`], with the same promises.
    #[inline(always)]
    pub(crate) fn run(&self, backend: Backend, src: &[u8], dst: &mut Output) -> Losses {
        let Some(kernel) = self.kernel else {
            dst.copy_from_slice(src);
            return Losses::default();
        };
        kernel.code.fill(backend, src, dst, &self.params).1
    }
}

/// A contiguous range of elements to convert: its source bytes, its output and its length.
pub(crate) struct Segment<'a> {
    pub(crate) conversion: &'a Conversion,
    pub(crate) backend: Backend,
    pub(crate) src: &'a [u8],
    pub(crate) dst: &'a mut Output,
    pub(crate) count: usize,
}

/// The size of `count` elements in bytes. The caller has already checked that it does not overflow.
#[inline]
pub(crate) fn bytes_of(dtype: DType, count: usize) -> usize {
    match dtype.bits() {
        4 => count.div_ceil(2),
        bits => count * (bits as usize / 8),
    }
}

impl<'a> Segment<'a> {
    /// Splits off the first `count` elements, or all if there are fewer. If either dtype has four
    /// bits, `count` must be even.
    #[inline]
    pub(crate) fn take(&mut self, count: usize) -> Segment<'a> {
        let count = count.min(self.count);
        let (src, src_rest) = self.src.split_at(bytes_of(self.conversion.from, count));
        let (dst, dst_rest) =
            core::mem::take(&mut self.dst).split_at_mut(bytes_of(self.conversion.to, count));
        (self.src, self.dst, self.count) = (src_rest, dst_rest, self.count - count);
        Segment { src, dst, count, ..*self }
    }

    /// How many elements of `dtype` lie between `start` and the next cache line, if the segment can
    /// be split there.
    pub(crate) fn elements_to_line(&self, dtype: DType, start: usize) -> Option<usize> {
        let (bits, width) = (start.wrapping_neg() % 64 * 8, dtype.bits() as usize);
        if bits == 0 {
            return Some(0);
        }
        let narrowest = self.conversion.from.bits().min(self.conversion.to.bits()) as usize;
        (bits % width == 0 && (bits / width * narrowest).is_multiple_of(8)).then_some(bits / width)
    }

    fn run_long(mut self, stops: bool) -> Losses {
        if self.conversion.route.is_copy() {
            return self.run_in_cache();
        }
        #[cfg(all(target_arch = "x86_64", target_feature = "sse2"))]
        if let Some(way) = crate::bulk::way_for(self.src.len() + self.dst.len()) {
            return crate::bulk::run(self, way, stops);
        }
        // An access that straddles two cache lines costs double, so align the wider side, which
        // makes more accesses.
        let head = if self.src.len() > self.dst.len() {
            self.elements_to_line(self.conversion.from, self.src.as_ptr().addr())
        } else {
            self.elements_to_line(self.conversion.to, self.dst.as_ptr().addr())
        };
        let mut losses = match head {
            None | Some(0) => Losses::default(),
            Some(head) => self.run_head(head),
        };
        while stops && self.count > STOP_INTERVAL {
            losses += self.take(STOP_INTERVAL).run_in_cache();
            if losses.overflowed > 0 {
                return losses;
            }
        }
        losses + self.run_in_cache()
    }

    /// Takes the `count` elements that come before a cache line in a long segment, and casts them.
    fn run_head(&mut self, count: usize) -> Losses {
        if !self.conversion.route.kernels().all(|kernel| kernel.code.may_overlap) {
            return self.take(count).run_in_cache();
        }
        // Elements are whole bytes here, so `LINE` of them cover the head. They are whole batches too,
        // which cost less than a partial one.
        let losses = Segment { dst: &mut *self.dst, ..*self }.take(LINE).run_in_cache();
        self.take(count);
        losses
    }

    /// Runs the segment from start to end with ordinary loads and stores.
    ///
    /// It writes every byte of `dst` or panics, since a copy and a kernel both do.
    /// [`Conversion::fill`] relies on that for soundness.
    #[inline(always)]
    pub(crate) fn run_in_cache(self) -> Losses {
        let mut kernels = self.conversion.route.kernels();
        match (kernels.next(), kernels.len()) {
            (None, _) => {
                self.dst.copy_from_slice(self.src);
                Losses::default()
            }
            (Some(kernel), 0) => {
                kernel.code.fill(self.backend, self.src, self.dst, &self.conversion.params).1
            }
            (Some(_), _) => self.run_in_stages(),
        }
    }

    /// Takes each block through the route's kernels, which alternate between two stack buffers.
    fn run_in_stages(mut self) -> Losses {
        let (mut even, mut odd) = (BlockBuffer::new(), BlockBuffer::new());
        let (mut input, mut output) = (even.output(), odd.output());
        let mut losses = Losses::default();
        while self.count > 0 {
            let Segment { conversion, backend, src, dst, count } = self.take(BLOCK);
            let kernels = conversion.route.kernels();
            let last = kernels.len() - 1;
            let mut filled = None;
            for (stage, kernel) in kernels.enumerate() {
                // SAFETY: `len` is the length of the bytes that the previous kernel's `fill`
                // returned, and they are at the start of the buffer that is now `input`.
                let src = filled.map_or(src, |len| unsafe { input[..len].assume_init() });
                let dst = if stage == last {
                    &mut *dst
                } else {
                    &mut output[..count * kernel.output_size]
                };
                let (written, lost) = kernel.code.fill(backend, src, dst, &conversion.params);
                losses += lost;
                filled = Some(written.len());
                (input, output) = (output, input);
            }
        }
        assert!(self.dst.is_empty(), "the output is too long for the count");
        losses
    }
}

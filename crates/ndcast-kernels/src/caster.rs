//! The public casts.

use core::fmt;
use core::hash::{Hash, Hasher};

use ndcast_dtype::{DType, Element, Kind};

use crate::conversion::{Conversion, Segment, Shortcut};
use crate::error::{Cause, Side, check_length};
use crate::raw::Output;
use crate::{Backend, Error, Losses, Overflow, Rounding, Value, exact};

/// Casts one slice into another of the same length, under the default rules.
///
/// ```
/// let mut bytes = [0_u8; 4];
/// ndcast_kernels::cast(&[-3.7_f32, 300.0, f32::NAN, 7.9], &mut bytes)?;
/// assert_eq!(bytes, [0, 255, 0, 7]);
/// # Ok::<(), ndcast_kernels::Error>(())
/// ```
///
/// # Errors
///
/// If the lengths differ, or only one of the types is complex.
#[inline]
pub fn cast<S: Element, D: Element>(src: &[S], dst: &mut [D]) -> Result<(), Error> {
    if const { !S::DTYPE.casts_to(D::DTYPE) } {
        return Err(Error(Cause::NoCast { from: S::DTYPE, to: D::DTYPE }));
    }
    check_counts(src.len(), dst.len())?;
    let conversion = const { &Conversion::new(S::DTYPE, D::DTYPE, Overflow::Native, false, false) };
    // SAFETY: the target dtype is `D`'s, and `Conversion::run` writes only valid values of it.
    let dst = unsafe { Output::from_elements(dst) };
    let (count, src) = (src.len() * const { parts(S::DTYPE) }, bytemuck::cast_slice(src));
    conversion.run(Backend::best(), src, dst, count);
    Ok(())
}

/// A cast from one dtype to another, with its options.
///
/// Its calls take bytes at any alignment, in the machine's byte order, and a count of elements.
/// Each buffer must be exactly the [storage length](DType::storage_len) of that count, which is
/// checked before anything is written. No call allocates, except to make or grow a `Vec`.
///
/// When a value is refused, every element before it has been written, and the rest of the target
/// is unspecified. The cast stops soon after that value, however long the buffer is.
///
/// ```
/// use ndcast_dtype::DType;
/// use ndcast_kernels::{Caster, Overflow};
///
/// let caster = Caster::new(DType::I8, DType::I4)?.overflow(Overflow::Saturate);
/// let mut packed = [0; 2];
/// caster.run(&[1, 100, 3], &mut packed, 3)?;
/// assert_eq!(packed, [0x71, 0x03]);
/// # Ok::<(), ndcast_kernels::Error>(())
/// ```
#[derive(Clone, Copy)]
#[must_use]
pub struct Caster {
    from: DType,
    to: DType,
    overflow: Overflow,
    nearest: bool,
    backend: Backend,
    /// The whole bytes in an element of each side.
    sizes: [u8; 2],
    /// Worked out from the options, so that a short call only has to check its lengths.
    shortcut: Option<Shortcut>,
}

impl PartialEq for Caster {
    fn eq(&self, other: &Self) -> bool {
        self.options() == other.options()
    }
}

impl Eq for Caster {}

impl Hash for Caster {
    fn hash<H: Hasher>(&self, state: &mut H) {
        self.options().hash(state);
    }
}

impl fmt::Debug for Caster {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Caster")
            .field("from", &self.from)
            .field("to", &self.to)
            .field("overflow", &self.overflow)
            .field("nearest", &self.nearest)
            .field("backend", &self.backend)
            .finish()
    }
}

/// What a cast does besides following its overflow policy.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Mode {
    /// Nothing, as in [`Caster::run`].
    Plain,
    /// It counts its losses, as in [`Caster::run_counting`].
    Counting,
    /// It refuses a value that changes, as in [`Caster::run_exact`].
    Exact,
}

impl Caster {
    /// A cast under the default rules, on the best back end.
    ///
    /// # Errors
    ///
    /// If only one of the dtypes is complex.
    #[inline]
    pub fn new(from: DType, to: DType) -> Result<Self, Error> {
        if !from.casts_to(to) {
            return Err(Error(Cause::NoCast { from, to }));
        }
        let (overflow, backend) = (Overflow::Native, Backend::best());
        let sizes = [(from.bits() / 8) as u8, (to.bits() / 8) as u8];
        Ok(Self { from, to, overflow, nearest: false, backend, sizes, shortcut: None }.resolved())
    }

    /// Sets what becomes of values that are out of range.
    #[inline]
    pub const fn overflow(self, overflow: Overflow) -> Self {
        Self { overflow, ..self }.resolved()
    }

    /// Sets how values are rounded. A cast that never rounds takes any mode.
    ///
    /// ```
    /// use ndcast_dtype::DType;
    /// use ndcast_kernels::{Caster, Rounding};
    ///
    /// let mut whole = [0_i32; 3];
    /// let caster = Caster::new(DType::F32, DType::I32)?.rounding(Rounding::NearestEven)?;
    /// caster.run_slice(&[0.5_f32, 1.5, -2.7], &mut whole)?;
    /// assert_eq!(whole, [0, 2, -3]);
    /// # Ok::<(), ndcast_kernels::Error>(())
    /// ```
    ///
    /// # Errors
    ///
    /// If this pair of dtypes lacks the mode.
    pub fn rounding(self, rounding: Rounding) -> Result<Self, Error> {
        let Self { from, to, .. } = self;
        let nearest = rounding == Rounding::NearestEven;
        match to.component().float_format() {
            None => Ok(Self { nearest, ..self }.resolved()),
            Some(format) if (nearest && format.is_signed()) || from.casts_exactly_to(to) => {
                Ok(self)
            }
            Some(_) => Err(Error(Cause::NoRounding { from, to, rounding })),
        }
    }

    /// Sets the instruction set, which changes the speed and nothing else.
    #[inline]
    pub const fn backend(self, backend: Backend) -> Self {
        Self { backend, ..self }
    }

    /// The dtype that is read.
    pub const fn source(&self) -> DType {
        self.from
    }

    /// The dtype that is written.
    pub const fn target(&self) -> DType {
        self.to
    }

    /// Casts `count` elements.
    ///
    /// # Errors
    ///
    /// If a length is wrong, or a value is out of range under [`Overflow::Error`].
    #[inline]
    pub fn run(&self, src: &[u8], dst: &mut [u8], count: usize) -> Result<(), Error> {
        self.write(src, Output::new(dst), count, Mode::Plain).map(drop)
    }

    /// Casts `count` elements, and counts those that overflow or become zero.
    ///
    /// ```
    /// use ndcast_dtype::DType;
    /// use ndcast_kernels::Caster;
    ///
    /// let src = [30000.0_f32, -1e30, 1e-9].map(f32::to_ne_bytes);
    /// let caster = Caster::new(DType::F32, DType::F16)?;
    /// let losses = caster.run_counting(src.as_flattened(), &mut [0; 6], 3)?;
    /// assert_eq!((losses.overflowed(), losses.vanished()), (1, 1));
    /// # Ok::<(), ndcast_kernels::Error>(())
    /// ```
    ///
    /// # Errors
    ///
    /// As for [`run`](Self::run).
    pub fn run_counting(&self, src: &[u8], dst: &mut [u8], count: usize) -> Result<Losses, Error> {
        self.write(src, Output::new(dst), count, Mode::Counting)
    }

    /// Casts `count` elements, none of which may change, whatever the overflow policy.
    ///
    /// A NaN may become any NaN, and −0 may become 0.
    ///
    /// ```
    /// use ndcast_dtype::DType;
    /// use ndcast_kernels::Caster;
    ///
    /// let caster = Caster::new(DType::U8, DType::F8E4M3Fn)?;
    /// let error = caster.run_exact(&[15, 16, 17], &mut [0; 3], 3).unwrap_err();
    /// assert_eq!(error.to_string(), "17 (u8) at index 2 is not exact in f8e4m3fn");
    /// # Ok::<(), ndcast_kernels::Error>(())
    /// ```
    ///
    /// # Errors
    ///
    /// If a length is wrong, or at the first value that is out of range or would be rounded.
    pub fn run_exact(&self, src: &[u8], dst: &mut [u8], count: usize) -> Result<(), Error> {
        self.write_exact(src, Output::new(dst), count)
    }

    /// Casts one slice into another of the same length.
    ///
    /// # Errors
    ///
    /// As for [`run`](Self::run), or if the slices' types are not this cast's dtypes.
    pub fn run_slice<S: Element, D: Element>(&self, src: &[S], dst: &mut [D]) -> Result<(), Error> {
        self.check_types(S::DTYPE, D::DTYPE)?;
        check_counts(src.len(), dst.len())?;
        self.run_into(bytemuck::cast_slice(src), dst)
    }

    /// Casts bytes, as from a file, into a typed slice, whose length is the count.
    ///
    /// ```
    /// use ndcast_kernels::{Caster, DType};
    ///
    /// let mut weights = [0_f32; 2];
    /// Caster::new(DType::F8E4M3Fn, DType::F32)?.run_into(&[0x38, 0xc4], &mut weights)?;
    /// assert_eq!(weights, [1.0, -3.0]);
    /// # Ok::<(), ndcast_kernels::Error>(())
    /// ```
    ///
    /// # Errors
    ///
    /// As for [`run`](Self::run), or if the slice's type is not this cast's target.
    pub fn run_into<D: Element>(&self, src: &[u8], dst: &mut [D]) -> Result<(), Error> {
        self.check_types(self.from, D::DTYPE)?;
        let count = dst.len();
        // SAFETY: the target dtype is `D`'s, as just checked, and `Conversion::run` writes only
        // valid values of it, even for a value that is then refused.
        self.write(src, unsafe { Output::from_elements(dst) }, count, Mode::Plain).map(drop)
    }

    fn options(&self) -> (DType, DType, Overflow, bool, Backend) {
        (self.from, self.to, self.overflow, self.nearest, self.backend)
    }

    /// Brings the shortcut up to date with the options.
    #[inline]
    const fn resolved(self) -> Self {
        Self { shortcut: self.conversion(false).shortcut(), ..self }
    }

    #[inline]
    const fn conversion(&self, counting: bool) -> Conversion {
        Conversion::new(self.from, self.to, self.overflow, self.nearest, counting)
    }

    /// Writes only valid values of the target dtype, and on success has written all of `dst`.
    /// Unsafe code relies on both.
    #[inline(always)]
    pub(crate) fn write(
        &self,
        src: &[u8],
        dst: &mut Output,
        count: usize,
        mode: Mode,
    ) -> Result<Losses, Error> {
        if let (Some(shortcut), Mode::Plain) = (&self.shortcut, mode)
            && Shortcut::suits(src, dst, count)
            && src.len() == count * usize::from(self.sizes[0])
            && dst.len() == count * usize::from(self.sizes[1])
        {
            let losses = shortcut.run(self.backend, src, dst);
            if losses.overflowed == 0 || self.overflow != Overflow::Error {
                return Ok(losses);
            }
        }
        self.write_in_general(src, dst, count, mode)
    }

    /// As [`write`](Self::write), for any route, length and mode. It also words the errors.
    fn write_in_general(
        &self,
        src: &[u8],
        dst: &mut Output,
        count: usize,
        mode: Mode,
    ) -> Result<Losses, Error> {
        if mode == Mode::Exact {
            return self.write_exact(src, dst, count).map(|()| Losses::default());
        }
        let count = self.check_lengths(src.len(), dst.len(), count)?;
        let conversion = self.conversion(mode == Mode::Counting);
        let strict = self.overflow == Overflow::Error;
        let losses = conversion.run_or_stop(self.backend, src, dst, count, strict);
        if strict && losses.overflowed > 0 {
            return Err(self.refusal(&conversion, src, count));
        }
        Ok(losses)
    }

    fn write_exact(&self, src: &[u8], dst: &mut Output, count: usize) -> Result<(), Error> {
        if self.from.casts_exactly_to(self.to) {
            return self.overflow(Overflow::Native).write(src, dst, count, Mode::Plain).map(drop);
        }
        let count = self.check_lengths(src.len(), dst.len(), count)?;
        let conversion = &self.overflow(Overflow::Error).conversion(false);
        let segment = Segment { conversion, backend: self.backend, src, dst, count };
        match exact::run_until_change(segment) {
            Some(part) => Err(self.refusal(conversion, src, part + 1)),
            None => Ok(()),
        }
    }

    /// The error that casting the first `count` elements of `src` would give for a value, if any.
    pub(crate) fn find_refusal(&self, src: &[u8], count: usize) -> Option<Error> {
        if self.overflow != Overflow::Error || self.from.casts_exactly_to(self.to) {
            return None;
        }
        let conversion = &self.conversion(false);
        let part = exact::first_overflow(conversion, self.backend, src, count * parts(self.from))?;
        Some(self.refusal(conversion, src, part + 1))
    }

    /// The error for the first of `count` real parts that is out of range, or else for the last.
    #[cold]
    fn refusal(&self, conversion: &Conversion, src: &[u8], count: usize) -> Error {
        let overflow = exact::first_overflow(conversion, self.backend, src, count);
        let index = overflow.unwrap_or(count - 1) / parts(self.from);
        let (value, index, to) = (Value::read(self.from, src, index), index as u64, self.to);
        Error(match overflow {
            Some(_) => Cause::OutOfRange { index, value, to },
            None => Cause::Inexact { index, value, to },
        })
    }

    /// Gives the number of real parts.
    #[inline]
    fn check_lengths(&self, src: usize, dst: usize, count: usize) -> Result<usize, Error> {
        check_length(Side::Source, self.from, count, src)?;
        check_length(Side::Target, self.to, count, dst)?;
        Ok(count * parts(self.from))
    }

    #[inline]
    pub(crate) fn check_types(&self, src: DType, dst: DType) -> Result<(), Error> {
        for (side, expected, actual) in
            [(Side::Source, self.from, src), (Side::Target, self.to, dst)]
        {
            if expected != actual {
                return Err(Error(Cause::DTypeMismatch { side, expected, actual }));
            }
        }
        Ok(())
    }
}

#[inline]
fn check_counts(src: usize, dst: usize) -> Result<(), Error> {
    if src == dst { Ok(()) } else { Err(Error(Cause::Counts { src, dst })) }
}

/// The real numbers in one element.
#[inline]
const fn parts(dtype: DType) -> usize {
    if matches!(dtype.kind(), Kind::Complex) { 2 } else { 1 }
}

//! Choosing an instruction set at run time.

use core::fmt;

use crate::raw::Output;
use crate::simd::Simd;
use crate::simd::portable::Portable;

/// An instruction set that this CPU has. It displays as `avx512`, `avx2` or `portable`.
///
/// All back ends give the same bits, so choosing one is for tests and benchmarks.
///
/// ```
/// use ndcast_kernels::Backend;
///
/// assert_eq!(Backend::available().next(), Some(Backend::best()));
/// assert_eq!(Backend::available().last().unwrap().name(), "portable");
/// ```
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Backend(Level);

/// The instruction sets, fastest first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
enum Level {
    #[cfg(all(target_arch = "x86_64", target_feature = "sse2"))]
    Avx512,
    #[cfg(all(target_arch = "x86_64", target_feature = "sse2"))]
    Avx2,
    Portable,
}

type IsAvailable = fn() -> bool;

/// Each level with its name and its CPU feature check, in the order of [`Level`].
const LEVELS: &[(Level, &str, IsAvailable)] = &[
    #[cfg(all(target_arch = "x86_64", target_feature = "sse2"))]
    (Level::Avx512, "avx512", x86::Avx512::is_available),
    #[cfg(all(target_arch = "x86_64", target_feature = "sse2"))]
    (Level::Avx2, "avx2", x86::Avx2::is_available),
    (Level::Portable, "portable", || true),
];

impl Backend {
    /// The back ends that this CPU has, best first. There is always the portable one.
    #[inline]
    pub fn available() -> impl Iterator<Item = Self> + Clone {
        let present = LEVELS.iter().filter(|(_, _, is_available)| is_available());
        present.map(|&(level, ..)| Self(level))
    }

    /// The back end that is used unless another is chosen.
    #[inline]
    pub fn best() -> Self {
        Self::available().next().unwrap_or(Self(Level::Portable))
    }

    /// The spelling that `Display` prints.
    pub const fn name(self) -> &'static str {
        LEVELS[self.0 as usize].1
    }
}

impl fmt::Display for Backend {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.name())
    }
}

/// A loop that is written once, for any instruction set.
///
/// A routine may leave parts of `dst` unwritten, as a strided transpose does. One whose output is
/// read back, or becomes part of a `Vec`, must also implement [`FillsOutput`].
pub(crate) trait Routine {
    type Params;
    type Result;

    fn run<S: Simd>(simd: S, src: &[u8], dst: &mut Output, params: &Self::Params) -> Self::Result;
}

/// A [`Routine`] that initialises its whole output.
///
/// # Safety
///
/// Whenever `run` returns, it must have written every byte of `dst`, whatever `src` and `params`
/// were. It may panic instead. Passing all of `dst` to [`each_batch`](crate::kernel::each_batch)
/// meets this requirement.
pub(crate) unsafe trait FillsOutput: Routine {}

type EntryPoint<P, R> = unsafe fn(&[u8], &mut Output, &P) -> R;

/// A routine, compiled for each back end.
pub(crate) struct Compiled<P, R>([EntryPoint<P, R>; LEVELS.len()]);

impl<P, R> Compiled<P, R> {
    pub(crate) const fn new<T: Routine<Params = P, Result = R>>() -> Self {
        Self([
            #[cfg(all(target_arch = "x86_64", target_feature = "sse2"))]
            x86::avx512::<T>,
            #[cfg(all(target_arch = "x86_64", target_feature = "sse2"))]
            x86::avx2::<T>,
            |src, dst, params| T::run(Portable, src, dst, params),
        ])
    }

    #[inline]
    pub(crate) fn run(&self, backend: Backend, src: &[u8], dst: &mut Output, params: &P) -> R {
        // SAFETY: a `Backend` is made only by detection, so the CPU has the features that
        // its entry point enables. `new` lists the entry points in the order of `Level`.
        unsafe { self.0[backend.0 as usize](src, dst, params) }
    }
}

/// A [`Compiled`] routine that is known to implement [`FillsOutput`].
pub(crate) struct Filler<P, R>(Compiled<P, R>);

impl<P, R> Filler<P, R> {
    pub(crate) const fn new<T: FillsOutput<Params = P, Result = R>>() -> Self {
        Self(Compiled::new::<T>())
    }

    /// Writes all of `dst`. Returns the bytes written, and the routine's result.
    #[inline]
    pub(crate) fn fill<'a>(
        &self,
        backend: Backend,
        src: &[u8],
        dst: &'a mut Output,
        params: &P,
    ) -> (&'a [u8], R) {
        let result = self.0.run(backend, src, dst, params);
        // SAFETY: `new` accepts only a `FillsOutput` routine, which has written every byte.
        (unsafe { dst.assume_init() }, result)
    }
}

#[cfg(all(target_arch = "x86_64", target_feature = "sse2"))]
mod x86 {
    use super::{Output, Routine};
    pub(super) use crate::simd::{avx2::Avx2, avx512::Avx512};

    #[target_feature(enable = "avx512f,avx512bw,avx512dq,avx512vl,popcnt")]
    pub(super) fn avx512<T: Routine>(
        src: &[u8],
        dst: &mut Output,
        params: &T::Params,
    ) -> T::Result {
        T::run(Avx512::new(), src, dst, params)
    }

    #[target_feature(enable = "avx2,f16c,popcnt")]
    pub(super) fn avx2<T: Routine>(src: &[u8], dst: &mut Output, params: &T::Params) -> T::Result {
        T::run(Avx2::new(), src, dst, params)
    }
}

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

/// Best first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
enum Level {
    #[cfg(all(target_arch = "x86_64", target_feature = "sse2"))]
    Avx512,
    #[cfg(all(target_arch = "x86_64", target_feature = "sse2"))]
    Avx2,
    Portable,
}

type IsAvailable = fn() -> bool;

/// Each level's name and its test, in the order of [`Level`].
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
pub(crate) trait Routine {
    type Params;
    type Result;

    fn run<S: Simd>(simd: S, src: &[u8], dst: &mut Output, params: &Self::Params) -> Self::Result;
}

type Entry<P, R> = unsafe fn(&[u8], &mut Output, &P) -> R;

/// A routine, compiled for each back end.
pub(crate) struct Compiled<P, R>([Entry<P, R>; LEVELS.len()]);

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
        // SAFETY: a `Backend` is made only by detection, so the CPU has the entry's features.
        unsafe { self.0[backend.0 as usize](src, dst, params) }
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

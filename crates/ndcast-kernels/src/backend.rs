//! Choosing an instruction set at run time.

use core::fmt;
use core::sync::atomic::{AtomicU8, Ordering::Relaxed};

use crate::raw::Output;
use crate::simd::{self, Extensions, Simd};

/// An instruction set that this CPU has.
///
/// | It displays as | And uses |
/// |---|---|
/// | `avx512bf16` | `avx512vbmi` and AVX-512 BF16 |
/// | `avx512vbmi` | `avx512` and AVX-512 VBMI |
/// | `avx512` | AVX-512 F, BW, DQ and VL |
/// | `avx2` | AVX2, F16C and FMA |
/// | `neon` | NEON on 64-bit Arm, with its own conversions |
/// | `portable` | The 128-bit vectors that the build allows |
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

type IsAvailable = fn() -> bool;
type EntryPoint<P, R> = unsafe fn(&[u8], &mut Output, &P) -> R;

/// Makes the levels, their detection and their entry points from one table.
///
/// A row has the level, its name, its primitives and the target features that they need. A tier
/// also names the extension that it adds, and the row whose code serves a routine that has no use
/// for that extension.
macro_rules! levels {
    ($(
        $(#[$cfg:meta])?
        $Level:ident $name:ident: $Simd:ty $(, $features:literal)? $(, if $extension:ident else $parent:ident)?;
    )*) => {
        /// The instruction sets, fastest first.
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
        enum Level {
            $($(#[$cfg])? $Level,)*
        }

        /// Each level with its name and its CPU feature check, in the order of [`Level`].
        const LEVELS: &[(Level, &str, IsAvailable)] =
            &[$($(#[$cfg])? (Level::$Level, stringify!($name), <$Simd>::is_available),)*];

        /// The bytes in each level's registers, in the order of [`Level`].
        const REGISTER_SIZES: [usize; LEVELS.len()] = [$($(#[$cfg])? <$Simd>::BYTES,)*];

        /// A routine's entry points, in the order of [`Level`].
        const fn entry_points<T: Routine>() -> [EntryPoint<T::Params, T::Result>; LEVELS.len()] {
            // Read here too, since an architecture may have no tiers to read it.
            let Extensions { vbmi: _vbmi, bf16: _bf16 } = T::GAINS_FROM;
            [$($(#[$cfg])? $name::entry_point::<T>(),)*]
        }

        // The compiler works on modules in parallel, so each level has its own.
        $(
            $(#[$cfg])?
            mod $name {
                use super::{EntryPoint, Output, Routine, simd};

                $(#[target_feature(enable = $features)])?
                fn run<T: Routine>(src: &[u8], dst: &mut Output, params: &T::Params) -> T::Result {
                    T::run(<$Simd>::new(), src, dst, params)
                }

                pub(super) const fn entry_point<T: Routine>() -> EntryPoint<T::Params, T::Result> {
                    $(if !T::GAINS_FROM.$extension {
                        return super::$parent::entry_point::<T>();
                    })?
                    run::<T>
                }
            }
        )*
    };
}

levels! {
    #[cfg(all(target_arch = "x86_64", target_feature = "sse2"))]
    Avx512Bf16 avx512bf16: simd::avx512::WithBf16,
        "avx512f,avx512bw,avx512dq,avx512vl,popcnt,avx512vbmi,avx512bf16", if bf16 else avx512vbmi;
    #[cfg(all(target_arch = "x86_64", target_feature = "sse2"))]
    Avx512Vbmi avx512vbmi: simd::avx512::WithVbmi,
        "avx512f,avx512bw,avx512dq,avx512vl,popcnt,avx512vbmi", if vbmi else avx512;
    #[cfg(all(target_arch = "x86_64", target_feature = "sse2"))]
    Avx512 avx512: simd::avx512::Base, "avx512f,avx512bw,avx512dq,avx512vl,popcnt";
    #[cfg(all(target_arch = "x86_64", target_feature = "sse2"))]
    Avx2 avx2: simd::avx2::Avx2, "avx2,f16c,fma,popcnt";
    #[cfg(all(target_arch = "aarch64", target_feature = "neon"))]
    Neon neon: simd::neon::Neon;
    Portable portable: simd::portable::Portable;
}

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
        /// The best level's index in `LEVELS`, once it is known.
        static BEST: AtomicU8 = AtomicU8::new(u8::MAX);

        #[cold]
        fn detect() -> Backend {
            let best = Backend::available().next().unwrap_or(Backend(Level::Portable));
            BEST.store(best.0 as u8, Relaxed);
            best
        }

        LEVELS.get(usize::from(BEST.load(Relaxed))).map_or_else(detect, |&(level, ..)| Self(level))
    }

    /// The spelling that `Display` prints.
    pub const fn name(self) -> &'static str {
        LEVELS[self.0 as usize].1
    }

    /// The bytes in a register, which is a power of two.
    #[inline]
    pub(crate) fn register_size(self) -> usize {
        REGISTER_SIZES[self.0 as usize]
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

    /// The extensions that make this routine faster. It gets another copy only for those.
    const GAINS_FROM: Extensions = Extensions::NONE;

    fn run<S: Simd>(simd: S, src: &[u8], dst: &mut Output, params: &Self::Params) -> Self::Result;
}

/// A [`Routine`] that initialises its whole output.
///
/// # Safety
///
/// Whenever `run` returns, it must have written every byte of `dst`, whatever `src` and `params`
/// were. It may panic instead. Passing all of `dst` to [`each_batch`](crate::batches::each_batch)
/// meets this requirement.
pub(crate) unsafe trait FillsOutput: Routine {}

/// A routine, compiled for each back end.
pub(crate) struct Compiled<P, R>([EntryPoint<P, R>; LEVELS.len()]);

impl<P, R> Compiled<P, R> {
    pub(crate) const fn new<T: Routine<Params = P, Result = R>>() -> Self {
        // In a constant, so that only the entry points that are chosen get compiled.
        Self(const { entry_points::<T>() })
    }

    #[inline]
    pub(crate) fn run(&self, backend: Backend, src: &[u8], dst: &mut Output, params: &P) -> R {
        // SAFETY: a `Backend` is made only by detection, so the CPU has the features that
        // its entry point enables. The entry points are in the order of `Level`.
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

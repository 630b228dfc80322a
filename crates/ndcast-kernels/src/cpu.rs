//! Which way through memory suits this x86-64 CPU.
//!
//! No feature flag tells, and a way that gains on one CPU loses on another. So a CPU gets a way only
//! if its design has been timed with it, and any other keeps plain stores.

use core::arch::x86_64::__cpuid;
use core::sync::atomic::{AtomicU32, Ordering::Relaxed};

/// A way to cast buffers that are larger than the caches.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Way {
    /// One run from start to end, with non-temporal stores.
    Stream,
    /// Several strands in turn, with non-temporal stores.
    StreamStrands,
    /// Several strands in turn, with both sides prefetched.
    PrefetchStrands,
}

impl Way {
    pub(crate) fn of_this_cpu() -> Option<Self> {
        // `cpuid` is slow under a hypervisor, so its answer is kept. No CPU's signature is 0.
        static SIGNATURE: AtomicU32 = AtomicU32::new(0);

        // Miri cannot run it.
        if SIGNATURE.load(Relaxed) == 0 && !cfg!(miri) {
            #[allow(unused_unsafe, reason = "newer compilers take `__cpuid` for safe")]
            // SAFETY: every x86-64 CPU has this instruction and this leaf.
            SIGNATURE.store(unsafe { __cpuid(1) }.eax, Relaxed);
        }
        Self::of(SIGNATURE.load(Relaxed))
    }

    /// The way for the CPU with this signature. No two vendors share these families and models.
    fn of(signature: u32) -> Option<Self> {
        let family = (signature >> 8 & 0xf) + (signature >> 20 & 0xff);
        let model = (signature >> 4 & 0xf) | (signature >> 12 & 0xf0);
        match (family, model) {
            // Zen 3 and Zen 4, then Zen 5.
            (25 | 26, _) => Some(Self::Stream),
            // Ice Lake servers.
            (6, 106 | 108) => Some(Self::StreamStrands),
            // Skylake-SP, Cascade Lake and Cooper Lake.
            (6, 85) => Some(Self::PrefetchStrands),
            _ => None,
        }
    }

    /// The combined size in bytes of source and target from which this way pays.
    pub(crate) fn threshold(self) -> usize {
        match self {
            // A Zen core can fill all of a 32 MiB L3 cache.
            Self::Stream => 32 << 20,
            Self::StreamStrands | Self::PrefetchStrands => 16 << 20,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_designs_that_were_timed_leave_plain_stores() {
        for (name, signature, way) in [
            ("Zen 3", 0x00a0_0f11, Some(Way::Stream)),
            ("Zen 4", 0x00a1_0f11, Some(Way::Stream)),
            ("Zen 5", 0x00b0_0f21, Some(Way::Stream)),
            ("Ice Lake", 0x0006_06a6, Some(Way::StreamStrands)),
            ("Skylake-SP", 0x0005_0654, Some(Way::PrefetchStrands)),
            ("Zen 2", 0x0083_0f10, None),
            ("Haswell", 0x0003_06c3, None),
            ("Sapphire Rapids", 0x0008_06f8, None),
        ] {
            assert_eq!(Way::of(signature), way, "{name}");
        }
    }
}

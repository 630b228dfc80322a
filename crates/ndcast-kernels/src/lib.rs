#![doc = include_str!("../README.md")]
#![no_std]

// A cast is built in layers, each knowing only those below it:
//
//   append, in_place,  the same casts into other kinds of memory
//   uninit, unfilled
//   caster, exact      the public calls: lengths, policies and errors
//   conversion, bulk   run a route over a buffer, in blocks that suit the caches
//   cpu                which way through memory suits this CPU
//   route              which kernels take one dtype to another
//   kernel, batches    one loop over one or more steps, compiled for each back end
//   steps, limits      the arithmetic, on one batch of vectors; and its constants
//   simd               each instruction set's primitives

#[cfg(target_endian = "big")]
compile_error!("ndcast-kernels supports only little-endian targets");

#[cfg(feature = "alloc")]
extern crate alloc;

#[macro_use]
mod simd;

#[cfg(feature = "alloc")]
mod append;
mod backend;
mod batches;
#[cfg(all(target_arch = "x86_64", target_feature = "sse2"))]
mod bulk;
mod caster;
mod conversion;
#[cfg(all(target_arch = "x86_64", target_feature = "sse2"))]
mod cpu;
mod error;
mod exact;
mod in_place;
mod kernel;
mod limits;
mod losses;
#[cfg(all(target_arch = "x86_64", target_feature = "sse2"))]
mod non_temporal;
mod policy;
mod prefetch;
mod raw;
mod route;
#[cfg(feature = "scaled")]
mod scaled;
mod steps;
mod swap;
mod transpose;
#[cfg(feature = "alloc")]
mod unfilled;
mod uninit;
mod value;

pub use backend::Backend;
pub use caster::{Caster, cast};
pub use error::{Error, ErrorKind};
pub use losses::Losses;
pub use ndcast_dtype::{
    DType, Element, F8E3M4, F8E4M3Fn, F8E4M3Fnuz, F8E5M2, F8E5M2Fnuz, F8E8M0, bf16, f16,
};
pub use policy::{Overflow, Rounding};
pub use prefetch::prefetch;
pub use swap::{swap_bytes, swap_bytes_into};
pub use transpose::transpose;
pub use value::Value;

/// For ndcast's own crates, which depend on this one's exact version. It may change in any release.
#[doc(hidden)]
pub mod internal {
    pub use crate::caster::Mode;
    #[cfg(feature = "alloc")]
    pub use crate::unfilled::{Columns, Unfilled};

    /// The loops of scaled casts.
    #[cfg(feature = "scaled")]
    pub mod scaled {
        pub use crate::scaled::*;
    }
}

//! What the fuzz targets share: the entry point, and a reader of the fuzzer's bytes.

#![forbid(unsafe_code)]

#[cfg(feature = "io")]
mod files;
#[cfg(all(feature = "io", feature = "quant"))]
mod gguf;
mod input;
#[cfg(feature = "io")]
mod refusals;

use std::path::PathBuf;
use std::{env, fs};

#[cfg(feature = "io")]
pub use files::{check_file, nd4j_files, sample_files, zip_of};
#[cfg(all(feature = "io", feature = "quant"))]
pub use gguf::gguf_files;
pub use input::Input;
#[cfg(feature = "io")]
pub use refusals::assert_refusal_is_justified;

/// Makes a target of `fn check(&[u8])`, which panics if a property fails, and
/// `fn seeds() -> Vec<impl AsRef<[u8]>>`, which gives inputs to start from.
#[macro_export]
macro_rules! target {
    ($check:path, $seeds:path) => {
        libfuzzer_sys::fuzz_target!(init: $crate::write_seeds($seeds), |data: &[u8]| $check(data));
    };
}

/// Writes the seeds to the folder that `NDCAST_FUZZ_SEEDS` names, if it is set.
#[doc(hidden)]
pub fn write_seeds<T: AsRef<[u8]>>(seeds: impl FnOnce() -> Vec<T>) {
    let Some(folder) = env::var_os("NDCAST_FUZZ_SEEDS").map(PathBuf::from) else {
        return;
    };
    for (index, seed) in seeds().iter().enumerate() {
        fs::write(folder.join(format!("seed-{index}")), seed).expect("the corpus is writable");
    }
}

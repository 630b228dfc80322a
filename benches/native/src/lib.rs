//! Rivals that the benchmark compiles with `-C target-cpu` and then loads. They are a
//! library of their own so that ndcast keeps its default build.

/// Exports a job under the name that its words make, joined by underscores.
macro_rules! export {
    ([$first:ident $($word:tt)*], |$src:ident: $S:ty, $dst:ident: $D:ty| $body:expr) => {
        const _: () = {
            #[unsafe(export_name = concat!(stringify!($first) $(, "_", stringify!($word))*))]
            unsafe extern "C" fn job(src: *const u8, src_len: usize, dst: *mut u8, dst_len: usize) {
                // SAFETY: the benchmark passes two live slices that start a page and do not
                // overlap. Any bytes are valid values of these element types.
                let ($src, $dst): (&[$S], &mut [$D]) = unsafe {
                    (
                        std::slice::from_raw_parts(src.cast(), src_len / size_of::<$S>()),
                        std::slice::from_raw_parts_mut(dst.cast(), dst_len / size_of::<$D>()),
                    )
                };
                $body;
            }
        };
    };
}

mod limit;
mod loops;
#[cfg(feature = "anamnesis")]
mod scaled;

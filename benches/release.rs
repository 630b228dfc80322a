//! The last release's `Caster`, behind C's calling convention. `src/loaded.rs` builds and loads it.

use std::ffi::{CStr, c_char};
use std::slice;

use ndcast_kernels::Caster;

#[unsafe(no_mangle)]
unsafe extern "C" fn new_caster(from: *const c_char, to: *const c_char) -> &'static Caster {
    // SAFETY: the benchmark passes two live C strings.
    let names = unsafe { [CStr::from_ptr(from), CStr::from_ptr(to)] };
    let [from, to] = names.map(|name| name.to_str().unwrap().parse().unwrap());
    Box::leak(Box::new(Caster::new(from, to).unwrap()))
}

#[unsafe(no_mangle)]
unsafe extern "C" fn run_caster(
    caster: &Caster,
    src: *const u8,
    src_len: usize,
    dst: *mut u8,
    dst_len: usize,
    count: usize,
) {
    // SAFETY: the benchmark passes two live slices that do not overlap.
    let (src, dst) =
        unsafe { (slice::from_raw_parts(src, src_len), slice::from_raw_parts_mut(dst, dst_len)) };
    caster.run(src, dst, count).unwrap();
}

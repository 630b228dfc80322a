//! The limit of a cast with ordinary stores: a loop that only loads the source and stores the target.

use wide::u32x16;

/// Loads `I` cache lines for every `O` that it stores.
#[inline(always)]
fn move_lines<const I: usize, const O: usize>(src: &[u32x16], dst: &mut [u32x16]) {
    for (src, dst) in src.as_chunks::<I>().0.iter().zip(dst.as_chunks_mut::<O>().0) {
        // Every load is used, and the compiler cannot make the loop a call of `memcpy`.
        *dst = [src.iter().fold(u32x16::splat(1), |all, &line| all ^ line); O];
    }
}

macro_rules! limits {
    ($($loads:tt $stores:tt),*) => {$(
        export!([limit $loads $stores], |src: u32x16, dst: u32x16| move_lines::<$loads, $stores>(src, dst));
    )*};
}

limits!(1 1, 1 2, 1 4, 2 1, 4 1, 8 1);

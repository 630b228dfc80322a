//! Plain loops, and half's slice conversions.

use half::slice::HalfFloatSliceExt;
use half::{bf16, f16};

#[inline(always)]
fn each<S: Copy, D>(src: &[S], dst: &mut [D], convert: impl Fn(S) -> D) {
    dst.iter_mut().zip(src).for_each(|(dst, &src)| *dst = convert(src));
}

/// Rust's `as`, from each type in the first list to each in the second.
macro_rules! by_as {
    ([$($from:ident)*] $targets:tt) => { $(by_as!($from $targets);)* };
    ($from:ident [$($to:ident)*]) => {
        $(export!([as $from $to], |src: $from, dst: $to| each(src, dst, |x| x as $to));)*
    };
}

by_as!([u8 i8 u16 i16 u32 i32 u64 i64 f32 f64] [u8 i8 u16 i16 u32 i32 u64 i64 f32 f64]);

// A Rust `bool` is known to be 0 or 1, so `as` treats it as a byte.
export!([as bool f32], |src: u8, dst: f32| each(src, dst, f32::from));
export!([as bool i32], |src: u8, dst: i32| each(src, dst, i32::from));

/// What C does: a cast that is undefined out of range.
macro_rules! unchecked {
    ($($to:ident)*) => {$(
        export!([unchecked f32 $to], |src: f32, dst: $to| each(src, dst, |x| {
            // SAFETY: the benchmark's inputs are finite, and clamped to the target's range.
            unsafe { x.to_int_unchecked() }
        }));
    )*};
}

unchecked!(u8 i16 i32 i64);

export!([half f16 f32], |src: f16, dst: f32| src.convert_to_f32_slice(dst));
export!([half bf16 f32], |src: bf16, dst: f32| src.convert_to_f32_slice(dst));
export!([half f32 f16], |src: f32, dst: f16| dst.convert_from_f32_slice(src));
export!([half f32 bf16], |src: f32, dst: bf16| dst.convert_from_f32_slice(src));
export!([half f64 f16], |src: f64, dst: f16| dst.convert_from_f64_slice(src));
export!([half f16 bf16], |src: f16, dst: bf16| by_way_of_f32(src, dst));
export!([half bf16 f16], |src: bf16, dst: f16| by_way_of_f32(src, dst));

fn by_way_of_f32<S, D>(src: &[S], dst: &mut [D])
where
    [S]: HalfFloatSliceExt,
    [D]: HalfFloatSliceExt,
{
    let mut between = [0.0; 1024];
    for (src, dst) in src.chunks(1024).zip(dst.chunks_mut(1024)) {
        src.convert_to_f32_slice(&mut between[..src.len()]);
        dst.convert_from_f32_slice(&between[..src.len()]);
    }
}

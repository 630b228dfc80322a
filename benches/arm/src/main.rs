//! Runs each common cast, and then its rival, between calls of [`mark`]. It prints a line a pair.

use std::hint::black_box;

use half::slice::HalfFloatSliceExt;
use half::{bf16, f16};
use ndcast_kernels::{Element, cast};

/// `model.py` has this number too.
const COUNT: usize = 2048;

/// Where a traced run starts or ends.
#[unsafe(no_mangle)]
#[inline(never)]
fn mark() {
    black_box(COUNT);
}

#[inline(never)]
fn trace<S, D>(src: &[S], dst: &mut [D], job: &dyn Fn(&[S], &mut [D])) {
    // The first run detects the CPU.
    job(&src[..16], &mut dst[..16]);
    mark();
    job(black_box(src), black_box(dst));
    mark();
}

fn pair<S: Element + Default, D: Element + Default + PartialEq>(
    name: &str,
    rival: impl Fn(&[S], &mut [D]),
) {
    #[repr(align(64))]
    struct Aligned<T>([T; COUNT]);

    let values: [f64; COUNT] = std::array::from_fn(|i| (i % 200) as f64 * 0.513_700_1 + 0.3);
    let mut src = Aligned([S::default(); COUNT]);
    let (mut ours, mut theirs) = (Aligned([D::default(); COUNT]), Aligned([D::default(); COUNT]));
    cast(&values, &mut src.0).unwrap();
    trace(&src.0, &mut ours.0, &|src, dst| cast(src, dst).unwrap());
    trace(&src.0, &mut theirs.0, &rival);
    assert!(ours.0 == theirs.0);
    println!("{} → {};{name}", S::DTYPE, D::DTYPE);
}

fn by_as<S: Element + Default, D: Element + Default + PartialEq>(convert: impl Fn(S) -> D) {
    pair("as", |src: &[S], dst: &mut [D]| {
        dst.iter_mut().zip(src).for_each(|(dst, &src)| *dst = convert(src));
    });
}

fn by_way_of_f32<S, D>(src: &[S], dst: &mut [D])
where
    [S]: HalfFloatSliceExt,
    [D]: HalfFloatSliceExt,
{
    let between = &mut [0.0; COUNT][..src.len()];
    src.convert_to_f32_slice(between);
    dst.convert_from_f32_slice(between);
}

fn main() {
    by_as(|x: bool| x as u8 as f32);
    by_as(|x: u8| x as f32);
    by_as(|x: i32| x as f32);
    by_as(|x: f32| x as i32);
    by_as(|x: f32| x as i64);
    by_as(|x: i32| x as i64);
    by_as(|x: f32| x as i16);
    by_as(|x: bool| x as i32);
    by_as(|x: f64| x as f32);
    by_as(|x: f32| x as u8);
    by_as(|x: i64| x as i32);
    pair("half", <[f16]>::convert_to_f32_slice);
    pair("half", |src, dst: &mut [f16]| dst.convert_from_f32_slice(src));
    pair("half", <[bf16]>::convert_to_f32_slice);
    pair("half", |src, dst: &mut [bf16]| dst.convert_from_f32_slice(src));
    pair("half", by_way_of_f32::<bf16, f16>);
    pair("half", by_way_of_f32::<f16, bf16>);
    pair("half", |src, dst: &mut [f16]| dst.convert_from_f64_slice(src));
}

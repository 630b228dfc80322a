//! Criterion benchmarks of the 16-bit casts, beside half and a plain copy.

use std::hint::black_box;

use criterion::{Criterion, Throughput, criterion_group, criterion_main};
use half::slice::HalfFloatSliceExt;
use ndcast::{Element, bf16, f16};

const SIZES: [usize; 3] = [16, 4 << 10, 128 << 10];

fn pair<S: Element, D: Element>(criterion: &mut Criterion, half: impl Fn(&[S], &mut [D])) {
    for count in SIZES {
        let weights: Vec<f32> = (0..count).map(|i| 0.02 * (i as f32).sin()).collect();
        let (mut src, mut copy) = (vec![S::default(); count], weights.clone());
        let (mut dst, mut expected) = (vec![D::default(); count], vec![D::default(); count]);
        ndcast::cast(&weights, &mut src).unwrap();
        ndcast::cast(&src, &mut dst).unwrap();
        half(&src, &mut expected);
        assert_eq!(dst, expected);

        let mut group = criterion.benchmark_group(format!("{} to {}/{count}", S::DTYPE, D::DTYPE));
        group.throughput(Throughput::Elements(count as u64));
        group.bench_function("ndcast", |b| {
            b.iter(|| ndcast::cast(black_box(&src), black_box(&mut dst)).unwrap())
        });
        group.bench_function("half", |b| b.iter(|| half(black_box(&src), black_box(&mut dst))));
        group.bench_function("f32 copy", |b| {
            b.iter(|| black_box(&mut copy).copy_from_slice(black_box(&weights)))
        });
        group.finish();
    }
}

fn casts(criterion: &mut Criterion) {
    pair::<f32, f16>(criterion, |src, dst| dst.convert_from_f32_slice(src));
    pair::<f16, f32>(criterion, |src, dst| src.convert_to_f32_slice(dst));
    pair::<f32, bf16>(criterion, |src, dst| dst.convert_from_f32_slice(src));
    pair::<bf16, f32>(criterion, |src, dst| src.convert_to_f32_slice(dst));
}

criterion_group!(benches, casts);
criterion_main!(benches);

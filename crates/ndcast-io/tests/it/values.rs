//! Tensors in memory, their statistics, and comparing them.

use ndcast_dtype::{ByteOrder, DType, Element, bf16};
use ndcast_io::{Checkpoint, CompareOptions, ConvertOptions, Error, ErrorKind, Plan, Verdict};
use ndcast_shape::{Layout, Shape};
use ndcast_tensor::TensorView;

use crate::layouts::{describe, listing};
use crate::support::{assert_fails, npy, safetensors};

fn vector<T: Element>(values: &[T]) -> Checkpoint<'_> {
    Checkpoint::from_tensors([(
        "w",
        TensorView::from_slice(Shape::new([values.len()]).unwrap(), values).unwrap(),
    )])
    .unwrap()
}

/// The mismatches, and the largest absolute and relative errors.
fn errors<A: Element, B: Element>(options: CompareOptions, a: &[A], b: &[B]) -> (u64, f64, f64) {
    let (a, b) = (vector(a), vector(b));
    let comparison = options.compare(&a, &b).unwrap();
    let mismatches = comparison.tensors()[0].mismatch_count().unwrap();
    assert_eq!(comparison.is_equal(), mismatches == 0);
    (mismatches, comparison.max_absolute_error(), comparison.max_relative_error())
}

#[test]
fn what_a_service_holds_can_cross_threads() {
    fn shareable<T: Send + Sync>() {}
    shareable::<(Checkpoint<'_>, ConvertOptions, Plan<'_>, Error)>();
    assert_eq!(size_of::<Result<(), Error>>(), size_of::<usize>());

    let plan = ConvertOptions::new().plan(&vector(&[7_u8]), ndcast_io::Format::Npy).unwrap();
    assert_eq!(
        std::thread::spawn(move || plan.to_vec()).join().unwrap().unwrap().0.last(),
        Some(&7)
    );
}

#[test]
fn a_tensor_is_read_as_any_dtype_into_a_buffer_of_its_size() {
    let checkpoint = vector(&[0_f32, 1.5, -3.0]);
    let mut flags = [false; 3];
    checkpoint.read_into("w", &mut flags).unwrap();
    assert_eq!(flags, [false, true, true]);
    let mut nibbles = [0xff; 2];
    checkpoint.read_bytes_into("w", DType::I4, &mut nibbles).unwrap();
    assert_eq!(nibbles, [0x10, 0x0d]);
    assert_eq!(checkpoint.read_as("w", DType::I8).unwrap().bytes(), [0, 1, 253]);

    assert_fails(
        checkpoint.read_into("w", &mut [0_u16; 4]),
        ErrorKind::Length,
        "6 bytes, but the buffer has 8",
    );
    assert_fails(checkpoint.read("x"), ErrorKind::NotFound, r#""x""#);
    assert_fails(checkpoint.read_as("w", DType::C64), ErrorKind::Unsupported, "c64");
}

#[test]
fn views_of_any_layout_are_saved_in_c_order() {
    let nine: Vec<u8> = (1..=9).collect();
    let view = |dtype, extents: &[usize], strides: &[isize], offset| {
        TensorView::new(
            dtype,
            Layout::new(Shape::new(extents).unwrap(), strides, offset).unwrap(),
            &nine,
        )
        .unwrap()
    };
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("views.safetensors");
    let tensors = [
        ("corner", view(DType::U8, &[2, 2], &[3, 1], 4)),
        ("reversed", view(DType::U8, &[3], &[-1], 2)),
        ("repeated", view(DType::U8, &[2], &[0], 8)),
        ("scalar", view(DType::U8, &[], &[], 6)),
        ("big", view(DType::U16, &[2], &[1], 1).with_byte_order(ByteOrder::Big)),
    ];
    assert!(ndcast_io::save(&path, tensors).unwrap().warnings().is_empty());
    assert_eq!(
        listing(&std::fs::read(path).unwrap()),
        [
            "corner u8 [2, 2] [5, 6, 8, 9]",
            "reversed u8 [3] [3, 2, 1]",
            "repeated u8 [2] [9, 9]",
            "scalar u8 [] [7]",
            "big u16 [2] [4, 3, 6, 5]"
        ]
    );
    assert!(describe(&Checkpoint::from_tensors::<&str>([]).unwrap()).unwrap().is_empty());
}

#[test]
fn stats_count_specials_and_magnitudes() {
    let mut values = vec![1.0_f32; 40_000];
    values.extend([0.0, -0.0, f32::NAN, f32::NEG_INFINITY, -65536.0, 16.0, 1e-30, 0.999]);
    let stats = vector(&values).stats("w").unwrap();
    assert_eq!((stats.range(), stats.integer_range()), (Some(-65536.0..=16.0), None));
    assert_eq!((stats.zero_count(), stats.nan_count(), stats.infinity_count()), (2, 1, 1));
    let filled: Vec<_> = stats.histogram().filter(|(_, count)| *count > 0).collect();
    let tiny = 1.0 / f64::from(1 << 24);
    assert_eq!(
        filled,
        [
            (0.0..tiny, 1),
            (0.0625..1.0, 1),
            (1.0..16.0, 40_000),
            (16.0..256.0, 1),
            (65536.0..f64::INFINITY, 1)
        ]
    );
    assert_eq!(vector(&[f32::NAN]).stats("w").unwrap().range(), None);
}

#[test]
fn stats_name_the_dtypes_that_would_hold_a_tensor() {
    let stats = vector(&[1.0_f32, 1.0 + 1.0 / 512.0, 500.0, 1e-6]).stats("w").unwrap();
    assert_eq!(stats.fits().collect::<Vec<_>>(), [DType::F16, DType::BF16]);
    let stats = vector(&[1.0 + 1.0 / 512.0_f32]).stats("w").unwrap();
    assert_eq!(stats.fits().next(), Some(DType::F4E2M1));
    assert_eq!(stats.fits_exactly().collect::<Vec<_>>(), [DType::F16]);

    assert_eq!(
        vector(&[0_i32, 200]).stats("w").unwrap().fits_exactly().collect::<Vec<_>>(),
        [DType::U8, DType::U16, DType::I16]
    );
    let stats = vector(&[u64::MAX - 1, (1 << 53) + 1]).stats("w").unwrap();
    assert_eq!(stats.integer_range(), Some((1 << 53) + 1..=i128::from(u64::MAX) - 1));
}

#[test]
fn values_are_compared_across_dtypes_with_tolerances() {
    let exact = CompareOptions::new;
    assert_eq!(
        errors(exact(), &[1.5_f32, -0.0, f32::NAN], &[1.5, 0.0, f32::NAN].map(bf16::from_f32)),
        (0, 0.0, 0.0)
    );
    let (a, b) = ([1.0_f32, 100.0], [2_u8, 96]);
    assert_eq!(errors(exact(), &a, &b), (2, 4.0, 0.5));
    assert_eq!(errors(exact().absolute_tolerance(1.0), &a, &b).0, 1);
    assert_eq!(errors(exact().relative_tolerance(0.04), &a, &b).0, 1);
    assert_eq!(errors(exact().absolute_tolerance(1.0).relative_tolerance(0.03), &a, &b).0, 0);
    assert_eq!(errors(exact(), &[[1_f32, 2.0]], &[[1_f64, 4.0]]), (1, 2.0, 0.5));

    let (generous, inf) =
        (exact().absolute_tolerance(1e300).relative_tolerance(9.0), f64::INFINITY);
    assert_eq!(errors(generous, &[f64::NAN, inf, inf, inf], &[1.0, 1.0, -inf, inf]), (3, inf, inf));
    assert_fails(
        exact().absolute_tolerance(f64::NAN).compare(&vector(&a), &vector(&b)),
        ErrorKind::Options,
        "tolerance",
    );
}

#[test]
fn long_integers_are_compared_exactly() {
    let exact = CompareOptions::new;
    assert_eq!(errors(exact(), &[(1_i64 << 53) + 1], &[1_u64 << 53]).1, 1.0);
    assert_eq!(errors(exact(), &[u64::MAX], &[2_f32.powi(64)]).1, 1.0);
    assert_eq!(errors(exact(), &[i64::MAX, 5], &[i64::MAX as u64, 5]).0, 0);
}

#[test]
fn a_late_difference_is_found() {
    let (a, mut b) = (vec![1_u8; 100_001], vec![1_f64; 100_001]);
    b[100_000] = 4.0;
    assert_eq!(errors(CompareOptions::new(), &a, &b), (1, 3.0, 0.75));
}

#[test]
fn tensors_are_paired_by_key() {
    let byte = |name| (name, "U8", &[][..], vec![1]);
    let a = safetensors(&[byte("same"), byte("gone"), byte("shape"), byte("six"), byte("complex")]);
    let b = safetensors(&[
        byte("new"),
        ("shape", "U8", &[1], vec![1]),
        ("six", "F6", &[], vec![1]),
        ("complex", "C64", &[], vec![0; 8]),
        byte("same"),
    ]);
    let verdicts = |a: &[u8], b: &[u8]| {
        let (a, b) = (Checkpoint::from_bytes(a).unwrap(), Checkpoint::from_bytes(b).unwrap());
        let comparison = CompareOptions::new().compare(&a, &b).unwrap();
        comparison.tensors().iter().map(|tensor| tensor.verdict()).collect::<Vec<_>>()
    };
    use Verdict::{Equal, Incomparable, OnlyInA, OnlyInB, ShapesDiffer};
    assert_eq!(
        verdicts(&a, &b),
        [Equal, OnlyInA, ShapesDiffer, Incomparable, Incomparable, OnlyInB]
    );
    assert_eq!(verdicts(&npy("|i1", "()", &[1]), &safetensors(&[byte("any")])), [Equal]);
}

#[test]
fn the_rms_error_holds_across_blocks_and_at_the_ends_of_the_range() {
    let a: Vec<f32> = (0..300_001).map(|at| (at % 7) as f32 - 3.0).collect();
    let mut b = a.clone();
    (b[5], b[299_000], b[299_007]) = (a[5] + 0.5, a[299_000] + 2.0, a[299_007] - 2.0);
    let (x, y) = (vector(&a), vector(&b));
    let comparison = CompareOptions::new().compare(&x, &y).unwrap();
    let norm = |values: &[f32]| values.iter().map(|&it| f64::from(it * it)).sum::<f64>();
    let tensor = &comparison.tensors()[0];
    assert_eq!((tensor.worst_index(), tensor.mismatch_count()), (Some(vec![299_000]), Some(3)));
    assert_eq!(tensor.relative_rms_error(), Some((8.25 / norm(&a).max(norm(&b))).sqrt()));

    for unit in [1e-200, 1e200] {
        let (a, b) = ([3.0 * unit, 0.0], [3.0 * unit, 4.0 * unit]);
        let (x, y) = (vector::<f64>(&a), vector::<f64>(&b));
        let error =
            CompareOptions::new().compare(&x, &y).unwrap().tensors()[0].relative_rms_error();
        assert!((error.unwrap() - 0.8).abs() < 1e-12, "{error:?}");
    }
}

#[test]
fn stats_of_every_bf16_are_those_of_the_same_values_as_f64() {
    let values: Vec<_> = (0..=u16::MAX).map(bf16::from_bits).collect();
    let wide: Vec<_> = values.iter().map(|value| value.to_f64()).collect();
    let [narrow, wide] = [vector(&values).stats("w"), vector(&wide).stats("w")].map(Result::unwrap);
    assert_eq!((narrow.range(), narrow.zero_count(), narrow.nan_count()), (wide.range(), 2, 254));
    assert!(narrow.histogram().eq(wide.histogram()));
    assert!(narrow.histogram().skip(1).take(10).all(|(_, count)| count == 2 * 4 * 128));
}

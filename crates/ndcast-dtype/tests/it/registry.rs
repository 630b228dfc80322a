use ndcast_dtype::DType::{self, *};
use ndcast_dtype::{Kind, bf16, f16};

#[test]
fn the_names_are_fixed() {
    let names: Vec<_> = DType::ALL.iter().map(DType::to_string).collect();
    assert_eq!(
        names.join(" "),
        "bool u4 u8 u16 u32 u64 i4 i8 i16 i32 i64 f4e2m1 f8e3m4 f8e4m3fn f8e4m3fnuz f8e5m2 \
         f8e5m2fnuz f8e8m0 f16 bf16 f32 f64 c64 c128"
    );
}

#[test]
fn storage_lengths_round_up_and_never_wrap() {
    assert_eq!([0, 1, 2, 3].map(|count| U4.storage_len(count)), [0, 1, 1, 2].map(Some));
    assert_eq!(F4E2M1.storage_len(usize::MAX), Some(usize::MAX / 2 + 1));
    assert_eq!(Bool.storage_len(usize::MAX), Some(usize::MAX));
    assert_eq!(C128.storage_len(3), Some(48));
    assert_eq!(F16.storage_len(usize::MAX / 2 + 1), None);
    assert_eq!(F64.storage_len_u64(1 << 61), None);
}

/// The small floats' figures are what `ml_dtypes.finfo` reports.
#[test]
fn floats_have_their_published_ranges() {
    let two = |exponent| 2_f64.powi(exponent);
    for (dtype, bits, precision, max, min_positive) in [
        (F4E2M1, 4, 2, 6.0, 0.5),
        (F8E3M4, 8, 5, 15.5, two(-6)),
        (F8E4M3Fn, 8, 4, 448.0, two(-9)),
        (F8E4M3Fnuz, 8, 4, 240.0, two(-10)),
        (F8E5M2, 8, 3, 57344.0, two(-16)),
        (F8E5M2Fnuz, 8, 3, 57344.0, two(-17)),
        (F8E8M0, 8, 1, two(127), two(-127)),
        (F16, 16, 11, f16::MAX.into(), two(-24)),
        (BF16, 16, 8, bf16::MAX.into(), two(-133)),
        (F32, 32, 24, f32::MAX.into(), two(-149)),
        (F64, 64, 53, f64::MAX, f64::from_bits(1)),
        (C64, 64, 24, f32::MAX.into(), two(-149)),
    ] {
        let found = (dtype.bits(), dtype.precision(), dtype.max(), dtype.min_positive());
        assert_eq!(found, (bits, precision, max, min_positive), "{dtype}");
        assert_eq!(dtype.min(), if dtype == F8E8M0 { min_positive } else { -max });
    }
}

#[test]
fn integers_have_exact_ranges() {
    assert_eq!(I4.integer_range(), Some(-8..=7));
    assert_eq!(U64.integer_range(), Some(0..=u64::MAX.into()));
    assert_eq!(I64.integer_range(), Some(i64::MIN.into()..=i64::MAX.into()));
    assert_eq!((I16.min(), I16.max(), I16.kind()), (-32768.0, 32767.0, Kind::Signed));
    assert_eq!((Bool.min(), Bool.max(), F32.integer_range()), (0.0, 1.0, None));
}

#[test]
fn decoding_agrees_with_half() {
    for bits in 0..=u16::MAX {
        for (dtype, value) in
            [(F16, f16::from_bits(bits).to_f64()), (BF16, bf16::from_bits(bits).to_f64())]
        {
            let decoded = dtype.float_format().unwrap().decode(bits.into());
            assert!(decoded.to_bits() == value.to_bits() || (decoded.is_nan() && value.is_nan()));
        }
    }
}

#[test]
fn complex_casts_only_to_complex() {
    let pairs = DType::ALL.iter().flat_map(|a| DType::ALL.iter().filter(|&&b| a.casts_to(b)));
    assert_eq!(pairs.count(), 484 + 4);
    assert!(
        C64.casts_exactly_to(C128) && !C128.casts_exactly_to(C64) && !F32.casts_exactly_to(C64)
    );
}

/// If `DType` were `Ord`, these calls would find `Ord::min` and `Ord::max`, and fail to compile.
#[test]
fn the_limits_can_be_read_through_a_reference() {
    assert!(DType::ALL.iter().all(|dtype| dtype.min() < dtype.max()));
}

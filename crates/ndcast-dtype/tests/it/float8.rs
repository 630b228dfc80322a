use ndcast_dtype::{F8E4M3Fn, F8E4M3Fnuz, F8E5M2, F8E8M0};

#[test]
fn one_byte_means_different_things_to_each_variant() {
    assert_eq!(F8E4M3Fn::from_bits(0x38).to_f32(), 1.0);
    assert_eq!(F8E4M3Fnuz::from_bits(0x38).to_f32(), 0.5);
    assert_eq!(F8E4M3Fn::from_bits(0x80).to_f32().to_bits(), (-0.0_f32).to_bits());
    assert!(F8E4M3Fnuz::from_bits(0x80).is_nan());
    assert_eq!(F8E5M2::from_bits(0x7c).to_f32(), f32::INFINITY);
    assert!((0x7d..=0x7f).all(|bits| F8E5M2::from_bits(bits).is_nan()));
}

#[test]
fn they_compare_as_numbers() {
    assert_eq!(F8E4M3Fn::ZERO, -F8E4M3Fn::ZERO);
    assert_ne!(F8E4M3Fn::NAN, F8E4M3Fn::NAN);
    assert!(F8E5M2::MIN < -F8E5M2::ONE && F8E5M2::ONE < F8E5M2::MAX);
    assert_eq!((-F8E4M3Fnuz::ZERO).to_bits(), 0);
    assert_eq!([F8E8M0::MIN, F8E8M0::ONE, F8E8M0::MAX].map(F8E8M0::to_bits), [0, 127, 254]);
}

#[test]
fn they_print_as_numbers() {
    let x = F8E5M2::from_f32(-1.5);
    assert_eq!(format!("{x} {x:?} {x:7.2} {x:e}"), "-1.5 -1.5   -1.50 -1.5e0");
}

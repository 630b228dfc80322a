//! The calls' contracts: what they refuse, and what they leave alone.

use ndcast_dtype::DType::*;
use ndcast_dtype::{bf16, f16};
use ndcast_kernels::{Caster, ErrorKind, Overflow, Rounding, cast};

#[test]
fn a_wrong_length_is_refused_before_any_write() {
    let caster = Caster::new(F32, I4).unwrap();
    let mut dst = [9; 3];
    for (src_len, dst_len, count, message) in [
        (11, 2, 3, "the source has 11 bytes, but 3 elements of f32 take 12"),
        (12, 3, 3, "the target has 3 bytes, but 3 elements of i4 take 2"),
        (12, 1, 3, "the target has 1 bytes, but 3 elements of i4 take 2"),
    ] {
        let (src, dst) = (&[0; 12][..src_len], &mut dst[..dst_len]);
        assert_eq!(caster.run(src, dst, count).unwrap_err().to_string(), message);
        assert_eq!(caster.run_counting(src, dst, count).unwrap_err().to_string(), message);
        assert_eq!(caster.run_exact(src, dst, count).unwrap_err().to_string(), message);
    }
    let wraps_to_zero = usize::MAX / 4 + 1;
    assert_eq!(caster.run(&[], &mut [], wraps_to_zero).unwrap_err().kind(), ErrorKind::Length);
    assert_eq!(cast(&[1.0_f32], &mut dst).unwrap_err().kind(), ErrorKind::Length);
    assert_eq!(dst, [9; 3]);
}

#[test]
fn typed_slices_must_be_the_casters_dtypes() {
    let error =
        Caster::new(F32, F16).unwrap().run_slice(&[1.0_f32], &mut [bf16::ZERO]).unwrap_err();
    assert_eq!(error.to_string(), "the target holds bf16, but the cast is for f16");
}

#[test]
fn typed_calls_cover_bool_and_complex() {
    let mut flags = [false; 3];
    cast(&[f16::NAN, f16::NEG_ZERO, f16::MAX], &mut flags).unwrap();
    assert_eq!(flags, [true, false, true]);

    let mut narrow = [[0.0_f32; 2]];
    cast(&[[1.5_f64, -2.0]], &mut narrow).unwrap();
    assert_eq!(narrow, [[1.5, -2.0]]);
    assert_eq!(cast(&narrow, &mut [0.0_f32]).unwrap_err().kind(), ErrorKind::Unsupported);
    assert_eq!(Caster::new(F32, C64).unwrap_err().kind(), ErrorKind::Unsupported);
}

#[test]
fn a_rounding_that_a_pair_lacks_is_an_error() {
    let takes = |from, to| {
        Rounding::ALL.iter().map(move |&mode| Caster::new(from, to).unwrap().rounding(mode).is_ok())
    };
    assert!(takes(F32, I8).chain(takes(I32, I8)).chain(takes(F16, F32)).all(|ok| ok));
    assert!(takes(F32, BF16).eq([false, true]));
    assert!(takes(F32, F8E8M0).eq([false, false]));
}

#[cfg(feature = "alloc")]
#[test]
fn a_failed_append_leaves_the_vector_as_it_was() {
    let caster = Caster::new(I16, U8).unwrap().overflow(Overflow::Error);
    let mut bytes = vec![1_u8];
    caster.append_slice(&[2_i16, 3], &mut bytes).unwrap();
    assert_eq!(caster.append_slice(&[4_i16, -1], &mut bytes).unwrap_err().index(), Some(1));
    assert_eq!(
        caster.append(&[0; 2], &mut bytes, usize::MAX).unwrap_err().kind(),
        ErrorKind::Length
    );
    assert_eq!(bytes, [1, 2, 3]);
}

#[test]
fn a_refused_value_prints_as_a_number() {
    let refusal = |from, to, src: &[u8]| {
        let caster = Caster::new(from, to).unwrap().overflow(Overflow::Error);
        let mut dst = vec![0; to.storage_len(1).unwrap()];
        caster.run(src, &mut dst, 1).unwrap_err().with_index(7).to_string()
    };
    assert_eq!(refusal(I4, U8, &[0x0d]), "-3 (i4) at index 7 is out of range for u8");
    assert_eq!(
        refusal(F32, F16, &(-1e30_f32).to_ne_bytes()),
        "-1e30 (f32) at index 7 is out of range for f16"
    );
    let complex = [1.0_f64, 1e300].map(f64::to_ne_bytes);
    assert_eq!(
        refusal(C128, C64, complex.as_flattened()),
        "(1.0, 1e300) (c128) at index 7 is out of range for c64"
    );
}

#[test]
fn policies_parse_in_any_letter_case() {
    assert_eq!(" Saturate\n".parse(), Ok(Overflow::Saturate));
    assert_eq!("NEAREST_EVEN".parse(), Ok(Rounding::NearestEven));
    let error = "wrap".parse::<Overflow>().unwrap_err();
    assert_eq!(error.to_string(), "unknown overflow policy; expected native, saturate or error");
}

#[test]
fn a_caster_can_be_shared_between_threads() {
    let caster = Caster::new(U8, I8).unwrap();
    let result = std::thread::spawn(move || caster.run(&[1], &mut [0], 1)).join().unwrap();
    assert_eq!(result, caster.run(&[1], &mut [0], 1));
}

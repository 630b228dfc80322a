//! Values on which other libraries go wrong, with answers worked out on paper.

use ndcast_dtype::DType::{self, *};
use ndcast_kernels::Overflow::{self, Error, Native, Saturate};
use ndcast_kernels::{Backend, Caster, ErrorKind};
use ndcast_reference::{pack, unpack};

/// The results' bits, or the index that is refused. The back ends must agree.
fn cast(from: DType, to: DType, overflow: Overflow, inputs: &[u64]) -> Result<Vec<u64>, u64> {
    let (src, count) = (pack(from, inputs.iter().copied()), inputs.len());
    let mut results = Backend::available().map(|backend| {
        let mut dst = vec![0; to.storage_len(count).unwrap()];
        let result = Caster::new(from, to)
            .unwrap()
            .overflow(overflow)
            .backend(backend)
            .run(&src, &mut dst, count);
        result.map(|()| unpack(to, &dst, count)).map_err(|error| error.index().unwrap())
    });
    let first = results.next().unwrap();
    results.for_each(|other| assert_eq!(other, first));
    first
}

fn floats(values: &[f32]) -> Vec<u64> {
    values.iter().map(|x| x.to_bits().into()).collect()
}

#[test]
fn values_are_rounded_once() {
    let two = |exponent: i32| f64::from_bits(((1023 + exponent) as u64) << 52);
    for (from, to, input, expected) in [
        (F64, F16, (2.0 + two(-10) + two(-40)).to_bits(), 0x4001),
        (F64, F16, (1.0 + two(-11) + two(-30)).to_bits(), 0x3c01),
        (F64, BF16, (1.0 + two(-8) + two(-30)).to_bits(), 0x3f81),
        (F64, BF16, (two(-134) + two(-180)).to_bits(), 0x0001),
        (F64, F8E4M3Fn, (1.0 + two(-4) + two(-30)).to_bits(), 0x39),
        (I32, BF16, 16_842_753, 0x4b81),
        (I64, BF16, (1 << 40) + (1 << 32) + 1, 0x5381),
        (I64, F32, (1 << 60) + (1 << 36) + 1, 0x5d80_0001),
    ] {
        assert_eq!(cast(from, to, Native, &[input]), Ok(vec![expected]), "{from} to {to}");
    }
}

#[test]
fn bf16_is_rounded_and_not_cut() {
    let inputs = floats(&[1.0 + 1.0 / 256.0, 1.0 + 3.0 / 512.0, 1.0 + 3.0 / 256.0]);
    assert_eq!(cast(F32, BF16, Native, &inputs), Ok(vec![0x3f80, 0x3f81, 0x3f82]));
}

#[test]
fn a_nan_survives_the_rounding_carry() {
    assert_eq!(cast(F32, BF16, Native, &[0x7f80_0100, 0x7fff_f000]), Ok(vec![0x7fc0, 0x7fff]));
}

#[test]
fn fp8_overflow_is_judged_after_rounding() {
    let inputs = floats(&[450.0, 464.0, 465.0, 470.0, -1e6]);
    assert_eq!(cast(F32, F8E4M3Fn, Saturate, &inputs), Ok(vec![0x7e, 0x7e, 0x7e, 0x7e, 0xfe]));
    assert_eq!(cast(F32, F8E4M3Fn, Native, &inputs), Ok(vec![0x7e, 0x7e, 0x7f, 0x7f, 0xff]));
    assert_eq!(cast(F32, F8E4M3Fn, Error, &inputs), Err(2));
}

#[test]
fn changing_fp8_variant_is_a_cast() {
    assert_eq!(cast(F8E4M3Fn, F32, Native, &[0x38, 0x80]), Ok(floats(&[1.0, -0.0])));
    assert_eq!(cast(F8E4M3Fnuz, F32, Native, &[0x38, 0x80]), Ok(vec![0x3f00_0000, 0xffc0_0000]));
    assert_eq!(
        cast(F8E5M2, F16, Native, &[0x7c, 0x7d, 0x7e, 0x7f]),
        Ok(vec![0x7c00, 0x7e00, 0x7e00, 0x7e00])
    );
    assert_eq!(cast(F8E4M3Fn, F8E4M3Fnuz, Native, &[0x38, 0x80]), Ok(vec![0x40, 0x00]));
}

#[test]
fn f16_overflows_by_the_policy() {
    let inputs = floats(&[30000.0, -1e30, 1e-9]);
    assert_eq!(cast(F32, F16, Native, &inputs), Ok(vec![0x7753, 0xfc00, 0]));
    assert_eq!(cast(F32, F16, Saturate, &inputs), Ok(vec![0x7753, 0xfbff, 0]));
    assert_eq!(cast(F32, F16, Error, &inputs), Err(1));
}

#[test]
fn saturation_clamps_infinity_only_for_the_smallest_floats() {
    let infinity = floats(&[f32::INFINITY]);
    assert_eq!(cast(F32, F16, Saturate, &infinity), Ok(vec![0x7c00]));
    assert_eq!(cast(F32, F8E5M2, Saturate, &infinity), Ok(vec![0x7b]));
    assert_eq!(cast(F32, F8E5M2, Error, &infinity), Ok(vec![0x7c]));
    assert_eq!(cast(F8E5M2, F8E5M2, Saturate, &[0x7c]), Ok(vec![0x7c]));
}

#[test]
fn an_exact_cast_keeps_an_infinity_that_saturation_would_clamp() {
    let caster = Caster::new(F8E3M4, F8E5M2).unwrap().overflow(Saturate);
    let mut dst = [0];
    assert_eq!((caster.run_exact(&[0x70], &mut dst, 1), dst), (Ok(()), [0x7c]));
}

#[test]
fn float_to_integer_is_the_same_in_body_and_tail() {
    let inputs = floats(&[-3.7, 300.0, f32::NAN, 7.9]).repeat(17);
    assert_eq!(cast(F32, U8, Native, &inputs[..67]).unwrap(), [0, 255, 0, 7].repeat(17)[..67]);
}

#[test]
fn the_caller_can_ask_whether_an_integer_survived() {
    let inputs = [5, 3_000_000_000];
    assert_eq!(cast(I64, I32, Error, &inputs), Err(1));
    assert_eq!(cast(I64, I32, Native, &inputs), Ok(inputs.to_vec()));
    assert_eq!(cast(I64, I32, Saturate, &inputs), Ok(vec![5, 0x7fff_ffff]));

    assert_eq!(cast(I32, F32, Error, &[33_554_435]), Ok(floats(&[33_554_436.0])));
    let exact =
        Caster::new(I32, F32).unwrap().run_exact(&33_554_435_i32.to_ne_bytes(), &mut [0; 4], 1);
    assert_eq!(exact.unwrap_err().kind(), ErrorKind::Inexact);
}

/// C truncates toward zero wherever the result fits, which is all that it defines.
#[test]
fn nnacls_casts_agree_with_c() {
    let values = floats(&[-32768.9, -2.7, -0.9, 2.7, 32767.9]);
    for to in [I16, I32, I64] {
        let expected =
            [-32768_i64, -2, 0, 2, 32767].map(|x| x as u64 & u64::MAX >> (64 - to.bits()));
        assert_eq!(cast(F32, to, Native, &values), Ok(expected.to_vec()));
    }
    assert_eq!(cast(Bool, F32, Native, &[0, 1]), Ok(floats(&[0.0, 1.0])));
    assert_eq!(cast(Bool, I32, Native, &[0, 1]), Ok(vec![0, 1]));
    assert_eq!(cast(U8, F32, Native, &[255]), Ok(floats(&[255.0])));
    assert_eq!(cast(I32, F32, Native, &[0xffff_fffd]), Ok(floats(&[-3.0])));
    assert_eq!(cast(I32, I64, Native, &[0xffff_fffd]), Ok(vec![-3_i64 as u64]));
    assert_eq!(cast(F16, F32, Native, &[0xc100]), Ok(floats(&[-2.5])));
    // nnacl itself gives 0xf800, 0x8100 and 0x73ff.
    assert_eq!(
        cast(F32, F16, Native, &floats(&[1.0, -2.5, 65504.0])),
        Ok(vec![0x3c00, 0xc100, 0x7bff])
    );
}

//! Chosen scales, against each rule as plain arithmetic.

use ndcast_dtype::DType::{self, *};
use ndcast_kernels::Backend;
use ndcast_quant::{Grid, MxRule, Recipe, Values, largest_magnitude, nvfp4_global_scale};
use ndcast_reference::{nearest, value_of};

use crate::case::{Cover, Random, Stored, WIDE};

fn round(dtype: DType, value: f32) -> f32 {
    value_of(dtype, nearest(dtype, value.into())) as f32
}

fn or_epsilon(dtype: DType, scale: f32) -> f32 {
    let epsilon = match dtype {
        F32 => f32::EPSILON,
        F16 => 1.0 / 1024.0,
        _ => 1.0 / 128.0,
    };
    if scale == 0.0 { epsilon } else { scale }
}

fn power_of_two(exponent: f64) -> f32 {
    exponent.clamp(-127.0, 127.0).exp2() as f32
}

/// Random covers, each with values and the lowest and highest under each scale, 0 included.
fn tensors(seed: u64) -> impl Iterator<Item = (Cover, Stored, Vec<[f32; 2]>)> {
    let mut random = Random(seed);
    (0..150).map(move |round| {
        let cover = Cover::random(&mut random, if round % 10 == 0 { 50_000 } else { 5000 });
        let sizes = [0.0, 1e-42, 1e-37, 1e-6, 0.02, 0.02, 1.0, 1.0, 300.0, 3e38];
        let sizes = Vec::from_iter((0..cover.scale_count()).map(|_| random.pick(&sizes)));
        let values = (0..cover.len()).map(|i| sizes[cover.scale_index(i)] * random.signed());
        let values = Stored::rounded(WIDE[round % 3], values);
        let mut ranges = vec![[0.0_f32; 2]; cover.scale_count()];
        for (i, &value) in values.values.iter().enumerate() {
            let [low, high] = &mut ranges[cover.scale_index(i)];
            (*low, *high) = (low.min(value as f32), high.max(value as f32));
        }
        (cover, values, ranges)
    })
}

/// Holds a recipe to `rule`, which takes the values' dtype and a largest magnitude.
fn check(seed: u64, recipe: impl Fn(DType) -> Recipe, rule: impl Fn(DType, f32) -> f32) {
    for (cover, values, ranges) in tensors(seed) {
        let (from, recipe) = (values.dtype, recipe(values.dtype));
        let peaks = Vec::from_iter(ranges.iter().map(|[low, high]| low.abs().max(high.abs())));
        let expected =
            Stored::rounded(recipe.scale_dtype(), peaks.iter().map(|&a| rule(from, a).into()));
        assert!(expected.values.iter().all(|&scale| scale.is_finite() && scale > 0.0));
        for backend in Backend::available() {
            let mut scales = vec![0xa5; expected.bytes.len()];
            recipe.backend(backend).choose(cover.grid, values.borrow(), &mut scales).unwrap();
            assert!(scales == expected.bytes, "{recipe:?} on {backend} from {from}, {cover:?}");
        }
        let mut first = vec![0; recipe.scale_dtype().bits() as usize / 8];
        recipe.choose_for(peaks[0], from, &mut first).unwrap();
        assert!(expected.bytes.starts_with(&first));
        assert_eq!(largest_magnitude(values.borrow()), Ok(peaks.into_iter().fold(0.0, f32::max)));
    }
}

#[test]
fn symmetric_scales_divide_the_largest_magnitude() {
    for (seed, codes, divisor) in [(1, F8E4M3Fn, 448.0), (2, I8, 127.5), (3, I4, 7.5)] {
        let recipe = |from| Recipe::symmetric(codes, from).unwrap();
        check(seed, recipe, |from, a| or_epsilon(from, round(from, a / divisor)));
    }
}

#[test]
fn block_fp8_scales_are_reciprocals() {
    let scale =
        |a: f32| if a == 0.0 { 1.0 } else { (1.0 / (1.0 / a * 448.0)).max(f32::MIN_POSITIVE) };
    check(4, |_| Recipe::block_fp8(F32).unwrap(), |_, a| scale(a));
    check(
        5,
        |_| Recipe::block_fp8(F8E8M0).unwrap(),
        |_, a| power_of_two(f64::from(scale(a)).log2().ceil()),
    );
}

#[test]
fn mx_scales_follow_each_rule() {
    for (codes, largest, exponent) in [(F4E2M1, 6.0, 2.0), (F8E4M3Fn, 448.0, 8.0)] {
        let floor = |a: f32| f64::from(a).log2().floor();
        let recipe = |rule| move |_| Recipe::mx(codes, rule).unwrap();
        check(6, recipe(MxRule::Floor), |_, a| power_of_two(floor(a) - exponent));
        check(7, recipe(MxRule::Nearest), |_, a| {
            power_of_two(floor(a) + f64::from(f64::from(a) >= 1.75 * floor(a).exp2()) - exponent)
        });
        check(8, recipe(MxRule::Ceiling), |_, a| {
            power_of_two((f64::from(a) / largest).log2().ceil())
        });
    }
}

#[test]
fn nvfp4_scales_saturate_and_avoid_zero() {
    check(
        9,
        |_| Recipe::nvfp4(1234.5).unwrap(),
        |from, a| {
            Some(round(F8E4M3Fn, 1234.5 * round(from, a / 6.0)))
                .filter(|&scale| scale != 0.0)
                .unwrap_or(0.125)
        },
    );
}

#[test]
fn a_global_scale_is_finite_and_positive() {
    // 1 ÷ 3 is 0.333984375 as a bf16, and 2688 times that is 897.75, which rounds to 896.
    assert_eq!(nvfp4_global_scale(3.0, BF16), Ok(896.0));
    assert_eq!(nvfp4_global_scale(0.0, F16), Ok(1.0));
    assert_eq!(nvfp4_global_scale(1.0 / 64.0, F16), Ok(172_032.0));
    assert_eq!(nvfp4_global_scale(1e-40, F32), Ok(f32::MAX));
    assert!(nvfp4_global_scale(3e38, BF16).unwrap().is_normal());
    assert!(nvfp4_global_scale(f32::NAN, F32).is_err());
}

#[test]
fn zero_points_make_the_codes_span_the_range() {
    for (seed, codes, lowest, steps) in
        [(10, I4, -8.0, 15.0), (11, I8, -128.0, 255.0), (12, U8, 0.0, 255.0)]
    {
        for (cover, values, ranges) in tensors(seed) {
            let from = values.dtype;
            let rule = |&[low, high]: &[f32; 2]| {
                let scale =
                    or_epsilon(from, round(from, round(from, (high - low).min(f32::MAX)) / steps));
                let zero =
                    if high == low { 0.0 } else { round(from, lowest - round(from, low / scale)) };
                (f64::from(scale), f64::from(zero))
            };
            let (scales, zeros): (Vec<_>, Vec<_>) = ranges.iter().map(rule).unzip();
            let expected =
                (Stored::rounded(from, scales).bytes, Stored::rounded(codes, zeros).bytes);
            for backend in Backend::available() {
                let recipe = Recipe::symmetric(codes, from).unwrap().backend(backend);
                let mut got = (vec![0xa5; expected.0.len()], vec![0xa5; expected.1.len()]);
                recipe
                    .choose_with_zero_points(cover.grid, values.borrow(), &mut got.0, &mut got.1)
                    .unwrap();
                assert!(got == expected, "{codes} on {backend} from {from}, {cover:?}");
            }
        }
    }
}

#[test]
fn choosing_refuses_the_first_value_that_is_not_finite() {
    let random = &mut Random(13);
    for (cover, mut values, _) in tensors(14) {
        let places = [random.below(cover.len()), random.below(cover.len())];
        for place in places {
            values.values[place] =
                random.pick(&[f64::NAN, -f64::NAN, f64::NEG_INFINITY, f64::INFINITY]);
        }
        let (values, first) =
            (Stored::rounded(values.dtype, values.values), places.iter().min().map(|&i| i as u64));
        assert_eq!(largest_magnitude(values.borrow()).unwrap_err().index(), first);
        for backend in Backend::available() {
            let recipe = Recipe::symmetric(I8, F32).unwrap().backend(backend);
            let (scales, zeros) =
                (&mut vec![0; 4 * cover.scale_count()], &mut vec![0; cover.scale_count()]);
            assert_eq!(
                recipe.choose(cover.grid, values.borrow(), scales).unwrap_err().index(),
                first
            );
            let result = recipe.choose_with_zero_points(cover.grid, values.borrow(), scales, zeros);
            assert_eq!(result.unwrap_err().index(), first);
        }
    }
}

#[test]
fn a_scale_over_no_elements_is_that_of_zeros() {
    let mut scales = [0.0_f32; 2];
    let (recipe, grid) = (Recipe::block_fp8(F32).unwrap(), Grid::axis(&[2, 0], 0).unwrap());
    recipe.choose(grid, Values::new(F16, &[]), bytemuck::cast_slice_mut(&mut scales)).unwrap();
    assert_eq!(scales, [1.0; 2]);
}

//! Every back end decodes and encodes as the reference does.

use ndcast_dtype::{DType, Kind};
use ndcast_quant::Decoder;
use ndcast_reference::{nearest, value_of};

use crate::case::{Case, Cover, Random, Stored, WIDE, narrow_dtypes};

/// The bits of each code, or of each finite one. A NaN would keep a kernel from its whole tile.
fn all_codes(dtype: DType, only_finite: bool) -> Vec<u64> {
    (0..1 << dtype.bits())
        .filter(|&bits| !only_finite || value_of(dtype, bits).is_finite())
        .collect()
}

/// A neighbour of `value` in a wide dtype, at most `reach` steps away.
fn beside(random: &mut Random, dtype: DType, value: f64, reach: usize) -> u64 {
    let bits = nearest(dtype, value);
    let moved = (bits + random.below(2 * reach + 1) as u64).saturating_sub(reach as u64);
    if value_of(dtype, moved).is_finite() { moved } else { bits }
}

/// Ordinary, tiny, huge, short and special scales.
fn awkward_scales() -> Vec<f64> {
    let mut scales =
        vec![1.0, -1.0, 0.1, 1.0 / 3.0, 3.0, 1.5, 0.003_906_25, 146.25, 257.0, 65_504.0];
    for exponent in [-149, -140, -133, -127, -126, -110, -100, -30, -24, -17, 60, 100, 119, 127] {
        scales
            .extend([1.0, 1.000_000_1, 1.7].map(|significand| significand * 2_f64.powi(exponent)));
    }
    scales.extend([0.0, -0.0, f64::INFINITY, f64::NAN]);
    scales
}

/// Adds zero points, biases and global scales, each by chance.
fn add_extras(case: &mut Case, random: &mut Random, codes: DType) {
    let count = case.cover.scale_count();
    if codes.kind() != Kind::Float && random.below(2) == 0 {
        let dtype = random.pick(&[codes, codes, DType::U8, DType::I8, DType::I32, DType::F16]);
        case.zeros =
            Some(Stored::rounded(dtype, (0..count).map(|_| (random.signed() * 260.0).round())));
    }
    if random.below(5) == 0 {
        let dtype = random.pick(&[DType::F32, DType::F16, DType::BF16, DType::F64]);
        case.biases = Some(Stored::rounded(dtype, (0..count).map(|_| random.signed())));
    }
    let globals = [3.0, 0.37, 127.0, 5376.0, 1e-3, 0.25, -7.1, 1e-36, 1e-42];
    case.multiplier = (random.below(5) == 0).then(|| random.pick(&globals));
    case.divisor = (random.below(5) == 0).then(|| random.pick(&globals));
}

fn random_case(random: &mut Random, codes: DType, limit: usize) -> Case {
    let cover = Cover::random(random, limit);
    let floats = [
        DType::F32,
        DType::F32,
        DType::BF16,
        DType::F16,
        DType::F8E8M0,
        DType::F8E4M3Fn,
        DType::F64,
    ];
    let (dtype, size) = (random.pick(&floats), random.pick(&[1.0, 0.1, 0.03]));
    let scales = (0..cover.scale_count()).map(|_| (1.1 + random.signed()) * size);
    let scales = Stored::rounded(dtype, scales);
    let mut case = Case::new(cover, scales);
    add_extras(&mut case, random, codes);
    case
}

/// Values at and beside the ties between codes, beyond the codes' range, and zeros.
fn aimed_values(random: &mut Random, case: &Case, from: DType, codes: DType) -> Stored {
    let mut steps =
        Vec::from_iter(all_codes(codes, true).iter().map(|&bits| value_of(codes, bits)));
    steps.sort_by(f64::total_cmp);
    // Sparse ties leave most batches on the quick path, and put a lone tie in others.
    let rarity = random.pick(&[1, 40, 40]);
    let bits = (0..case.cover.len()).map(|index| {
        let i = random.below(steps.len() - 1);
        let step = match random.below(3 * rarity) {
            0 | 1 => (steps[i] + steps[i + 1]) / 2.0,
            2 => random.pick(&[0.0, -0.0, 1e-12, -1e-12, 300.0, -300.0, 1e7, -2e7, 1e30, -1e30]),
            _ => steps[i] + (steps[i + 1] - steps[i]) * random.signed(),
        };
        let value =
            case.scaling(index).decode(step, DType::F64, ndcast_reference::Overflow::Native);
        let value = Some(f64::from_bits(value.bits)).filter(|value| value.is_finite());
        beside(random, from, value.unwrap_or(1.0), 1)
    });
    Stored::from_bits(from, bits)
}

#[test]
fn every_code_decodes_with_awkward_scales() {
    for dtype in narrow_dtypes() {
        for only_finite in [true, false] {
            let codes = Stored::from_bits(dtype, all_codes(dtype, only_finite));
            for scale in awkward_scales() {
                let case = Case::new(
                    Cover::tensor(&[codes.values.len()]),
                    Stored::rounded(DType::F32, [scale]),
                );
                for to in [DType::F32, DType::F16, DType::BF16, DType::F64] {
                    case.check_decoding(&codes, to);
                }
            }
        }
    }
}

#[test]
fn products_beside_a_tie_are_rounded_once() {
    let random = &mut Random(1);
    for dtype in narrow_dtypes() {
        let finite = all_codes(dtype, true);
        for round in 0..60 {
            let to = [DType::F16, DType::BF16][round % 2];
            let size = random.pick(&[1.0, 1.0, 1e-5, 1e-7, 1e-38]);
            let (multiplier, divisor) =
                random.pick(&[(None, None), (Some(0.37), None), (None, Some(2.7))]);
            let global =
                f64::from(multiplier.unwrap_or(1.0_f32)) / f64::from(divisor.unwrap_or(1.0_f32));
            // Each group of 64 has one code, and a scale that puts its value beside a tie.
            let chosen = Vec::from_iter((0..16).map(|_| random.pick(&finite)));
            let scales = chosen.iter().map(|&code| {
                let below = nearest(to, random.signed() * size);
                let tie = (value_of(to, below) + value_of(to, below + 1)) / 2.0;
                let code = Some(value_of(dtype, code)).filter(|&code| code != 0.0).unwrap_or(1.0);
                beside(random, DType::F32, tie / code / global, 1)
            });
            let case =
                Case::new(Cover::groups(&[1024], 0, 64), Stored::from_bits(DType::F32, scales));
            let codes = Stored::from_bits(dtype, (0..1024).map(|i| chosen[i / 64]));
            Case { multiplier, divisor, ..case }.check_decoding(&codes, to);
        }
    }
}

#[test]
fn a_bias_is_added_in_f64() {
    // Three times the scale is a tie in `f32`, which only a bias that `f64` can see may break.
    let scale = 1.0 + f64::from(f32::EPSILON);
    let codes = Stored::from_bits(DType::U8, 0..256);
    for exponent in -70..30 {
        let mut case = Case::new(Cover::tensor(&[256]), Stored::rounded(DType::F32, [scale]));
        case.biases = Some(Stored::rounded(DType::F32, [-scale * 2_f64.powi(exponent)]));
        WIDE.into_iter().for_each(|to| case.check_decoding(&codes, to));
    }
}

#[test]
fn any_grid_decodes() {
    let random = &mut Random(2);
    for dtype in narrow_dtypes() {
        let finite = all_codes(dtype, true);
        for round in 0..60 {
            let case = random_case(random, dtype, if round == 0 { 70_000 } else { 5000 });
            let codes =
                Stored::from_bits(dtype, (0..case.cover.len()).map(|_| random.pick(&finite)));
            case.check_decoding(&codes, WIDE[round % 3]);
        }
    }
}

#[test]
fn small_floats_decode_to_bf16_by_their_exponents() {
    let random = &mut Random(8);
    for dtype in narrow_dtypes().filter(|dtype| dtype.kind() == Kind::Float) {
        let finite = all_codes(dtype, true);
        for round in 0..40 {
            let side = random.pick(&[32, 64, 128, 256]);
            let cover = match round % 5 {
                0 => Cover::blocks(&[9, 384], [random.pick(&[4, 9]), side]),
                _ => Cover::groups(&[1000 + round], 0, side),
            };
            let size = 2_f64.powi(random.pick(&[-126, -115, -98, -9, 0, 20, 98, 112]));
            let scales = (0..cover.scale_count()).map(|_| match round % 2 {
                0 => size * random.pick(&[1.0, -1.0, 0.5, 2.0]),
                _ => size * random.pick(&[1.0, -1.0]) * (1.5 + random.signed()),
            });
            let mut case = Case::new(cover.clone(), Stored::rounded(DType::F32, scales));
            case.divisor = (random.below(4) == 0).then_some(-2.7);
            let codes = Stored::from_bits(dtype, (0..cover.len()).map(|_| random.pick(&finite)));
            case.check_decoding(&codes, DType::BF16);
        }
    }
}

#[test]
fn codebooks_decode() {
    let random = &mut Random(3);
    for round in 0..60 {
        let dtype = [DType::U4, DType::U8][round % 2];
        let mut codebook = Vec::from_iter((0..1 << dtype.bits()).map(|_| random.signed() as f32));
        codebook[7] = random.pick(&[0.0, -0.0, 0.5, 1e-40, 3e38, f32::NAN]);
        let case = random_case(random, dtype, 2000);
        let mut codes = Stored::from_bits(
            dtype,
            (0..case.cover.len()).map(|_| random.below(codebook.len()) as u64),
        );
        for value in &mut codes.values {
            *value = codebook[*value as usize].into();
        }
        let to = WIDE[round % 3];
        case.check_decoder(Decoder::with_codebook(&codebook, to).unwrap(), &codes, to);
    }
}

#[test]
fn ties_encode_with_awkward_scales() {
    let random = &mut Random(4);
    for codes in narrow_dtypes() {
        for scale in awkward_scales() {
            let case = Case::new(Cover::tensor(&[300]), Stored::rounded(DType::F32, [scale]));
            for from in WIDE {
                case.check_encoding(&aimed_values(random, &case, from, codes), codes);
            }
        }
    }
}

/// A 16-bit value is too coarse to aim at a tie, so here the scale is aimed.
#[test]
fn quotients_beside_a_tie_are_rounded_once() {
    let random = &mut Random(9);
    for codes in narrow_dtypes() {
        let mut steps =
            Vec::from_iter(all_codes(codes, true).iter().map(|&bits| value_of(codes, bits)));
        steps.sort_by(f64::total_cmp);
        steps.dedup();
        for (from, precision) in
            WIDE.into_iter().flat_map(|from| (8..=24).map(move |bits| (from, bits)))
        {
            let values = Stored::rounded(from, (0..256).map(|_| 3.0 * random.signed()));
            let scales = values.values.iter().map(|value| {
                let i = random.below(steps.len() - 1);
                let aimed = nearest(DType::F32, (2.0 * value / (steps[i] + steps[i + 1])).abs());
                ((aimed >> (24 - precision)) + random.below(2) as u64) << (24 - precision)
            });
            let case = Case::new(Cover::axis(&[256], 0), Stored::from_bits(DType::F32, scales));
            case.check_encoding(&values, codes);
        }
    }
}

#[test]
fn any_grid_encodes() {
    let random = &mut Random(5);
    for codes in narrow_dtypes() {
        for round in 0..60 {
            let case = random_case(random, codes, if round == 0 { 70_000 } else { 5000 });
            case.check_encoding(&aimed_values(random, &case, WIDE[round % 3], codes), codes);
        }
    }
}

#[test]
fn a_zero_point_may_be_any_whole_number() {
    let values = Stored::rounded(DType::F32, [1.0, -1e30]);
    for zero in [3.0, -1e20, 1e20, 0.5, f64::INFINITY, f64::NAN] {
        let mut case = Case::new(Cover::tensor(&[2]), Stored::rounded(DType::F32, [0.5]));
        case.zeros = Some(Stored::rounded(DType::F32, [zero]));
        case.check_encoding(&values, DType::I8);
    }
}

#[test]
fn every_half_encodes() {
    for from in [DType::F16, DType::BF16] {
        let values = Stored::from_bits(from, all_codes(from, true));
        for codes in [DType::I8, DType::I4, DType::F8E4M3Fn, DType::F4E2M1] {
            for (dtype, scale) in
                [(from, 0.0117), (DType::F32, 3.0 / 448.0), (DType::F8E8M0, 0.125)]
            {
                let case = Case::new(
                    Cover::tensor(&[values.values.len()]),
                    Stored::rounded(dtype, [scale]),
                );
                case.check_encoding(&values, codes);
            }
        }
    }
}

#[test]
fn every_tail_is_cast() {
    let random = &mut Random(6);
    for len in 1..=200 {
        for codes in [DType::U4, DType::I8, DType::F8E4M3Fn] {
            let cover = Cover::groups(&[len], 0, random.pick(&[7, 16, 32, 128]));
            let scales = Stored::rounded(
                DType::BF16,
                (0..cover.scale_count()).map(|_| 1.1 + random.signed()),
            );
            let mut case = Case::new(cover, scales);
            add_extras(&mut case, random, codes);
            let (wide, finite) = (random.pick(&WIDE), all_codes(codes, true));
            case.check_encoding(&aimed_values(random, &case, wide, codes), codes);
            case.check_decoding(
                &Stored::from_bits(codes, (0..len).map(|_| random.pick(&finite))),
                wide,
            );
        }
    }
}

#[test]
fn the_first_value_that_is_not_finite_is_refused() {
    let random = &mut Random(7);
    for round in 0..60 {
        let (from, codes) = (WIDE[round % 3], random.pick(&[DType::I8, DType::F4E2M1]));
        let case = random_case(random, codes, 5000);
        let mut values = vec![1.0; case.cover.len()];
        for _ in 0..=round % 2 {
            values[random.below(case.cover.len())] =
                random.pick(&[f64::NAN, f64::INFINITY, f64::NEG_INFINITY]);
        }
        case.check_encoding(&Stored::rounded(from, values), codes);
    }
}

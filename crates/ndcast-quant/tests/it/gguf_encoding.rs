//! GGUF's blocks are encoded soundly, and alike on every back end. The reference decodes them.

use bytemuck::cast_slice;
use ndcast_dtype::DType::{self, F32};
use ndcast_kernels::Backend;
use ndcast_quant::ErrorKind;
use ndcast_quant::gguf::{BlockEncoder, TensorType};

use crate::case::{Random, Stored, WIDE};
use crate::gguf::{elements, hash};

/// Each type, the gaps between its levels, and the largest magnitude that it takes over 65504.
const TYPES: [(&str, f32, f32); 12] = [
    ("Q4_0", 15.0, 7.0),
    ("Q4_1", 15.0, 1.0),
    ("Q5_0", 31.0, 15.0),
    ("Q5_1", 31.0, 1.0),
    ("Q8_0", 254.0, 127.0),
    ("Q2_K", 3.0, 15.0),
    ("Q3_K", 7.0, 3.0 * 31.0),
    ("Q4_K", 15.0, 63.0),
    ("Q5_K", 31.0, 63.0),
    ("Q6_K", 63.0, 31.0 * 127.0),
    ("IQ4_NL", 15.0, 113.0),
    ("IQ4_XS", 15.0, 113.0 * 31.0),
];

fn named(name: &str) -> TensorType {
    TensorType::from_name(name).unwrap()
}

fn encoder(from: DType, to: TensorType, importance: Option<&[f32]>) -> BlockEncoder<'_> {
    let encoder = BlockEncoder::new(from, to).unwrap();
    importance.map_or(encoder, |columns| encoder.importance(columns).unwrap())
}

fn room(to: TensorType, count: usize) -> Vec<u8> {
    vec![0xa5; count / to.block_len() * to.block_size()]
}

/// The blocks, after checking that every back end gives them and measures the same error.
fn encode(to: TensorType, values: &[f32], importance: Option<&[f32]>) -> Vec<u8> {
    let mut results = Backend::available().map(|backend| {
        let (encoder, mut dst) = (encoder(F32, to, importance), room(to, values.len()));
        (encoder.backend(backend).run_measuring(cast_slice(values), &mut dst).unwrap(), dst)
    });
    let first = results.next().unwrap();
    assert!(results.all(|other| other == first), "back ends differ for {to}");
    first.1
}

/// Bell-shaped values with long tails, whose size changes from group to group.
pub(crate) fn weights(random: &mut Random, count: usize) -> Vec<f32> {
    let mut size = 0.0;
    let weight = |i| {
        if i % 32 == 0 {
            size = 0.02 + 0.005 * random.signed();
        }
        let bell = random.signed() + random.signed() + random.signed() + random.signed();
        (size * bell * if random.below(64) == 0 { 2.5 } else { 1.0 }) as f32
    };
    (0..count).map(weight).collect()
}

/// Importances that are mostly near 1, with a few a hundred times that.
pub(crate) fn importances(random: &mut Random, count: usize) -> Vec<f32> {
    (0..count).map(|_| (1.0 / (0.01 + random.signed().abs())) as f32).collect()
}

fn squared_error(values: &[f32], decoded: &[f32], importance: Option<&[f32]>) -> f64 {
    let weights = importance.unwrap_or(&[1.0]).iter().cycle();
    let terms = values.iter().zip(decoded).zip(weights);
    terms.map(|((x, y), &weight)| f64::from(weight) * f64::from(x - y).powi(2)).sum()
}

#[test]
fn these_types_have_encoders() {
    let with = TensorType::all().iter().filter(|it| it.has_encoder());
    assert_eq!(Vec::from_iter(with.map(|it| it.name())), TYPES.map(|(name, ..)| name));
    for &to in TensorType::all() {
        let refusal = BlockEncoder::new(F32, to).err().map(|error| error.kind());
        assert_eq!(refusal, (!to.has_encoder()).then_some(ErrorKind::Unsupported));
    }
    let error = BlockEncoder::new(DType::F64, named("Q8_0")).unwrap_err();
    assert_eq!(error.to_string(), "values to encode cannot be f64; expected f32, f16 or bf16");
}

#[test]
fn types_without_a_search_get_the_bytes_of_libggml() {
    let random = &mut Random(5);
    let mut values = weights(random, 1 << 15);
    // Halves up to each type's last level, for ties in rounding and between a block's two ends.
    for halves in [16, 32, 254, 30, 62] {
        values
            .extend((0..4096).map(|_| (random.below(2 * halves + 1) as f32 - halves as f32) / 2.0));
    }
    values.extend([[0.0; 32], [-0.0; 32], [3.0; 32]].as_flattened());
    // From `ggml_quantize_chunk` of libggml 0.12, built without fused multiply-adds.
    for (name, expected) in [
        ("Q4_0", 0x34e4_1b07_2a34_9696),
        ("Q4_1", 0x8fa3_d47b_3df7_c20e),
        ("Q5_0", 0x3172_b0a1_3186_bb3e),
        ("Q5_1", 0x1a07_da3b_0fab_5446),
        ("Q8_0", 0xa0ee_2523_cf79_770c),
    ] {
        assert_eq!(hash(&encode(named(name), &values, None)), expected, "{name}");
    }
    let weighted = encode(named("Q8_0"), &values, Some(&importances(random, 32)));
    assert!(weighted == encode(named("Q8_0"), &values, None));
}

#[test]
fn q8_0_rounds_only_true_ties_away_from_zero() {
    let mut values = [127.0; 32];
    values[..6].copy_from_slice(&[
        0.5,
        -0.5,
        2.5,
        -126.5,
        0.5_f32.next_down(),
        2.5_f32.next_down(),
    ]);
    let block = encode(named("Q8_0"), &values, None);
    assert_eq!(cast_slice::<u8, i8>(&block[..9]), [0, 0x3c, 1, -1, 3, -127, 0, 2, 127]);
}

#[test]
#[ignore = "needs NDCAST_SHARED"]
fn the_corpus_has_the_same_blocks() {
    let shared = std::env::var("NDCAST_SHARED").expect("NDCAST_SHARED is set");
    let file = std::fs::read(format!("{shared}/corpus/gguf/encode_vectors.gguf")).unwrap();
    // The places of its three tensors. This crate reads no headers.
    let values = file[224..2784].as_chunks().0.iter().map(|&bytes| f32::from_le_bytes(bytes));
    let values = Vec::from_iter(values);
    assert_eq!(encode(named("Q8_0"), &values, None), file[2784..][..680]);
    assert_eq!(encode(named("Q4_0"), &values, None), file[3488..][..360]);
}

#[test]
fn searches_have_less_error_than_libggml() {
    let random = &mut Random(6);
    let (values, importance) = (weights(random, 1 << 16), importances(random, 1024));
    // Its squared errors without the importance, where it searches, and weighted by it. Version 0.12.
    for (name, plain, weighted) in [
        ("Q4_0", None, 1.0728),
        ("Q4_1", None, 0.64188),
        ("Q5_0", None, 0.26693),
        ("Q5_1", None, 0.15344),
        ("Q2_K", Some(3.3998), 9.0275),
        ("Q3_K", Some(0.90150), 3.1372),
        ("Q4_K", Some(0.19861), 0.67213),
        ("Q5_K", Some(0.051041), 0.18285),
        ("Q6_K", Some(0.012589), 0.045750),
        ("IQ4_NL", Some(0.23314), 0.83970),
        ("IQ4_XS", Some(0.23806), 0.86759),
    ] {
        for (importance, bound) in [(None, plain), (Some(&importance[..]), Some(weighted))] {
            let Some(bound) = bound else { continue };
            let decoded = elements(named(name), &encode(named(name), &values, importance));
            let error = squared_error(&values, &decoded, importance);
            assert!(error < bound, "{name} has an error of {error}, against {bound}");
        }
    }
}

#[test]
fn searches_give_the_same_bytes_on_every_architecture() {
    let random = &mut Random(7);
    let (values, importance) = (weights(random, 1 << 14), importances(random, 256));
    let blocks = TYPES
        .map(|(name, ..)| [None, Some(&importance[..])].map(|it| encode(named(name), &values, it)));
    // Our own bytes, from x86-64. A change to a search changes them, and so changes users' files.
    assert_eq!(hash(&blocks.concat().concat()), 0xede2_b0d4_0c13_c80e);
}

#[test]
fn the_bytes_depend_only_on_the_values_and_their_columns() {
    let random = &mut Random(1);
    for to in TYPES.map(|(name, ..)| named(name)) {
        // Rows that do not divide the encoder's chunks, and rows that are longer than one.
        for (columns, rows) in [(3 * to.block_len(), 9000 / 3 / to.block_len()), (4352, 2)] {
            let importance = importances(random, columns);
            for importance in [None, Some(&importance[..])] {
                let from = random.pick(&WIDE);
                let values = weights(random, rows * columns).into_iter().map(f64::from);
                let Stored { bytes, values, .. } = Stored::rounded(from, values);
                let whole =
                    encode(to, &Vec::from_iter(values.iter().map(|&x| x as f32)), importance);

                // A row at a time, from the narrow dtype, at odd addresses.
                let (src, mut dst) = ([&[0], &bytes[..]].concat(), vec![0; 1 + whole.len()]);
                let pieces = dst[1..].chunks_mut(whole.len() / rows);
                for (src, dst) in src[1..].chunks(bytes.len() / rows).zip(pieces) {
                    encoder(from, to, importance).run(src, dst).unwrap();
                }
                assert!(dst[1..] == whole, "{from} to {to}");
            }
        }
    }
}

#[test]
fn the_measured_error_is_that_of_the_decoded_blocks() {
    let random = &mut Random(2);
    let (values, importance) = (weights(random, 19 * 256), importances(random, 256));
    let squares = squared_error(&values, &vec![0.0; values.len()], None);
    for to in TYPES.map(|(name, ..)| named(name)) {
        for importance in [None, Some(&importance[..])] {
            let (encoder, mut dst) = (encoder(F32, to, importance), room(to, values.len()));
            let measured = encoder.run_measuring(cast_slice(&values), &mut dst).unwrap();
            let errors = squared_error(&values, &elements(to, &dst), None);
            assert!((measured.squared_error() / errors - 1.0).abs() < 1e-6, "{to}");
            assert!((measured.squared_values() / squares - 1.0).abs() < 1e-6, "{to}");
        }
    }
}

#[test]
fn awkward_blocks_are_sound() {
    let random = &mut Random(3);
    let noise = Vec::from_iter((0..256).map(|_| random.signed() as f32));
    let shapes: [(&str, &dyn Fn(usize) -> f32); 9] = [
        ("constant", &|_| 1.0),
        ("noise", &|i| noise[i]),
        ("one sign", &|i| noise[i].abs()),
        ("nearly constant", &|i| 0.999 + noise[i] / 1000.0),
        ("two values", &|i| noise[i].signum()),
        ("one value among zeros", &|i| if i == 77 { 1.0 } else { 0.0_f32.copysign(noise[i]) }),
        ("one outlier", &|i| if i == 200 { 1.0 } else { noise[i] / 1000.0 }),
        ("constant groups", &|i| noise[i / 32]),
        ("shrinking groups", &|i| noise[i] / (1 << (i / 16)) as f32),
    ];
    let importances: [&dyn Fn(usize) -> f32; 6] = [
        &|_| 0.0,
        &|_| f32::MAX,
        &|_| 1e-44,
        &|i| f32::from(i == 5),
        &|i| f32::from(i % 32 < 2),
        &|i| 1e30_f32.powf(noise[255 - i]),
    ];
    let importances = importances.map(|it| Some(Vec::from_iter((0..256).map(it))));
    for (name, gaps, reach) in TYPES {
        let to = named(name);
        for importance in importances.iter().chain(&[None]).map(Option::as_deref) {
            let columns = importance.unwrap_or(&[1.0; 256]);
            let greatest = columns.iter().copied().fold(0.0, f32::max);
            let matters = Vec::from_iter(columns.iter().map(|&it| it == greatest));
            for size in [0.0, 1e-44, 1e-30, 1e-15, 1e-7, 1e-4, 1.0, 65504.0 * reach] {
                let cases = shapes.iter().flat_map(|shape| [(shape, size), (shape, -size)]);
                let block = |((_, shape), size): (&(_, &dyn Fn(usize) -> f32), f32)| {
                    (0..256).map(|i| size * shape(i)).collect::<Vec<_>>()
                };
                let values = Vec::from_iter(cases.flat_map(block));
                let decoded = elements(to, &encode(to, &values, importance));
                // A scale and an offset may each be off by half of the smallest `f16`.
                let floor = (gaps * 3e-8).min(2.0 * size) + 3e-8_f32.min(size);
                for (i, (value, found)) in values.iter().zip(decoded).enumerate() {
                    // A gap, of levels that cover both signs. A column that matters less than
                    // another may be given up for it, within the width of the block.
                    let gap = if matters[i % 256] { 2.0 / gaps } else { 2.0 };
                    let (bound, shape) = (floor + size * gap, shapes[i / 512].0);
                    assert!((value - found).abs() <= bound, "{to}, {shape}: {value} is {found}");
                }
            }
        }
    }
}

#[test]
fn the_first_value_that_no_block_holds_is_refused() {
    let (weights, importance) = (weights(&mut Random(4), 20 * 256), [1.0; 256]);
    for (name, _, reach) in TYPES {
        let (to, too_large) = (named(name), (65504.0 * reach).next_up());
        let not_finite = [f32::NAN, -f32::NAN, f32::INFINITY, f32::NEG_INFINITY];
        for bad in not_finite.into_iter().chain([too_large, -too_large, f32::MAX]) {
            let kind = if bad.is_finite() { ErrorKind::OutOfRange } else { ErrorKind::NotFinite };
            for (index, importance) in [(0, None), (4095, Some(&importance[..])), (5119, None)] {
                let mut values = weights.clone();
                values[(index + 300).min(5119)] = f32::NAN;
                values[index] = bad;
                for backend in Backend::available() {
                    let encoder = encoder(F32, to, importance).backend(backend);
                    let error = encoder.run(cast_slice(&values), &mut room(to, 5120)).unwrap_err();
                    assert_eq!((error.kind(), error.index()), (kind, Some(index as u64)), "{to}");
                }
            }
        }
    }
    let error = encoder(F32, named("Q4_1"), None).run(cast_slice(&[-7e4_f32; 32]), &mut [0; 20]);
    assert_eq!(
        error.unwrap_err().offset_by(64).to_string(),
        "the value at index 64 is -7e4, but Q4_1 holds magnitudes up to 6.5504e4"
    );
}

#[test]
fn lengths_and_importances_are_checked() {
    let plain = encoder(DType::BF16, named("Q4_0"), None);
    let weighted = plain.importance(&[1.0; 64]).unwrap();
    assert_eq!((plain.run(&[], &mut []), weighted.run(&[], &mut [])), (Ok(()), Ok(())));
    for (encoder, src, dst) in
        [(plain, 62, 18), (plain, 65, 18), (plain, 64, 19), (weighted, 64, 18)]
    {
        let dst = &mut vec![0xa5; dst];
        assert_eq!(encoder.run(&vec![0; src], dst).unwrap_err().kind(), ErrorKind::Length);
        assert!(dst.iter().all(|&byte| byte == 0xa5));
    }
    for columns in [0, 31, 48] {
        assert_eq!(plain.importance(&vec![1.0; columns]).unwrap_err().kind(), ErrorKind::Shape);
    }
    for bad in [-1e-40, f32::NAN, f32::INFINITY] {
        let mut columns = [-0.0; 32];
        columns[9] = bad;
        let error = plain.importance(&columns).unwrap_err();
        assert_eq!((error.kind(), error.index()), (ErrorKind::BadScale, None));
        assert!(error.to_string().starts_with("the importance of column 9 is "));
    }
}

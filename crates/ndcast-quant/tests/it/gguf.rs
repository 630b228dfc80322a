//! GGUF's blocks decode as their formulas say.

use ndcast_dtype::{ByteOrder, DType};
use ndcast_kernels::{Backend, Overflow};
use ndcast_quant::ErrorKind;
use ndcast_quant::gguf::{BlockDecoder, TensorType};
use ndcast_reference::{self as reference, gguf_element};

use crate::case::Random;

pub(crate) fn elements(from: TensorType, blocks: &[u8]) -> Vec<f32> {
    let each =
        |block| (0..from.block_len()).map(move |i| gguf_element(from.name(), block, i).unwrap());
    blocks.chunks(from.block_size()).flat_map(each).collect()
}

/// The 64-bit FNV-1a hash, to compare bytes with those that libggml gave.
pub(crate) fn hash(bytes: &[u8]) -> u64 {
    let step = |hash: u64, &byte| (hash ^ u64::from(byte)).wrapping_mul(0x100_0000_01b3);
    bytes.iter().fold(0xcbf2_9ce4_8422_2325, step)
}

/// Random blocks, whose values are all at most `limit` in magnitude if there is one.
fn blocks(random: &mut Random, from: TensorType, count: usize, limit: Option<f32>) -> Vec<u8> {
    let fits = |block: &Vec<u8>| {
        limit.is_none_or(|limit| elements(from, block).iter().all(|value| value.abs() <= limit))
    };
    let candidates = std::iter::repeat_with(|| random.bytes(from.block_size()));
    candidates.filter(fits).take(count).flatten().collect()
}

fn decode(decoder: BlockDecoder, src: &[u8], count: usize) -> Vec<u32> {
    let mut values = vec![0; count];
    decoder.run(src, bytemuck::cast_slice_mut(&mut values)).unwrap();
    values
}

fn check(from: TensorType, src: &[u8]) {
    let values = elements(from, src);
    for to in [DType::F32, DType::F16, DType::BF16, DType::F64] {
        let outcomes = Vec::from_iter(values.iter().map(|value| {
            let bits = if value.is_nan() { 0x7fc0_0000 } else { value.to_bits() };
            let rounding = reference::Rounding::NearestEven;
            reference::cast(DType::F32, to, reference::Overflow::Native, rounding, bits.into())
        }));
        let expected = reference::pack(to, outcomes.iter().map(|it| it.bits));
        let overflowed = outcomes.iter().filter(|it| it.overflowed).count() as u64;
        let first = outcomes.iter().position(|it| it.overflowed).map(|i| i as u64);
        for backend in Backend::available() {
            let decoder = BlockDecoder::new(from, to).unwrap().backend(backend);
            let dst = &mut vec![0; 1 + expected.len()][1..];
            let refused = decoder.overflow(Overflow::Error).run(src, dst).err();
            assert_eq!(refused.map(|error| error.index().unwrap()), first);
            assert_eq!(decoder.run_counting(src, dst), Ok(overflowed));
            assert!(dst == expected, "{from} to {to} on {backend}");
        }
    }
}

#[test]
fn every_type_decodes_as_its_formula() {
    let random = &mut Random(1);
    for &from in TensorType::all().iter().filter(|it| it.has_decoder()) {
        let chunk = 8192 / from.block_len();
        // Small values take the fused kernels, if they come in whole spans.
        let small = [(chunk + 3, Some(2.0)), (chunk / 16, Some(2.0))];
        let large = [(chunk + 3, Some(400.0)), (1, Some(400.0)), (70, None)];
        for (count, limit) in small.into_iter().chain(large) {
            check(from, &blocks(random, from, count, limit));
        }
    }
}

/// The reference shares its code books with the decoders, so only libggml can vouch for those.
#[test]
fn code_books_and_q2_0_give_the_bits_of_libggml() {
    // From `dequantize_row_*` of libggml 1.0, with every NaN made 0x7fc00000.
    let hashes = [
        ("IQ1_S", 0xd52b_096e_bc97_dc3b),
        ("IQ1_M", 0x51fc_ce73_225b_31ac),
        ("IQ2_XXS", 0xc7d8_d8be_58cc_e518),
        ("IQ2_XS", 0xbfbc_c7c5_2c26_67ca),
        ("IQ2_S", 0xf87b_2d56_fab9_b80f),
        ("IQ3_XXS", 0x097e_dc59_5f21_9bec),
        ("IQ3_S", 0xd2b3_47be_e04f_8276),
        ("Q2_0", 0xcd8e_854e_1f95_1956),
    ];
    for (name, expected) in hashes {
        let from = TensorType::from_name(name).unwrap();
        // An entry of the largest book comes up about 16 times.
        let src = Random(3).bytes(1024 * from.block_size());
        let decoder = BlockDecoder::new(from, DType::F32).unwrap();
        let values = decode(decoder, &src, 1024 * from.block_len());
        let bytes = Vec::from_iter(values.into_iter().flat_map(u32::to_le_bytes));
        assert_eq!(hash(&bytes), expected, "{name}");
    }
}

#[test]
fn the_fused_types_overflow_f16_where_their_formula_does() {
    for name in ["Q4_0", "Q8_0", "Q4_K", "Q5_K", "Q6_K"] {
        let from = TensorType::from_name(name).unwrap();
        // Each field is from 2 up, and as a code or a step, 0x80 is the furthest from zero.
        for upper in 0x40..0x7c {
            check(from, &[0x80, upper].repeat(256 / from.block_len() * from.block_size() / 2));
        }
    }
}

#[test]
fn big_endian_blocks_differ_only_in_their_halves() {
    let random = &mut Random(2);
    let types: [(&str, &[usize]); 6] = [
        ("Q4_0", &[0]),
        ("Q8_0", &[0]),
        ("Q4_K", &[0, 2]),
        ("Q6_K", &[208]),
        ("MXFP4", &[]),
        ("NVFP4", &[]),
    ];
    for (name, halves) in types {
        let from = TensorType::from_name(name).unwrap();
        let mut src = blocks(random, from, 3, Some(1e9));
        let expected = Vec::from_iter(elements(from, &src).iter().map(|value| value.to_bits()));
        for block in src.chunks_mut(from.block_size()) {
            halves.iter().for_each(|&at| block.swap(at, at + 1));
        }
        let decoder =
            BlockDecoder::new(from, DType::F32).unwrap().byte_order(ByteOrder::Big).unwrap();
        assert_eq!(decode(decoder, &src, expected.len()), expected, "{name}");
    }
    let decoder = BlockDecoder::new(TensorType::from_name("Q5_K").unwrap(), DType::F32).unwrap();
    let error = decoder.byte_order(ByteOrder::Big).unwrap_err();
    assert_eq!(error.to_string(), "the GGUF type Q5_K has no big-endian form");
}

#[test]
fn the_table_names_every_id() {
    let missing = Vec::from_iter((0..44).filter(|&id| TensorType::from_id(id).is_none()));
    assert_eq!(missing, [4, 5, 31, 32, 33, 36, 37, 38, 43]);
    for &it in TensorType::all() {
        assert_eq!(TensorType::from_name(it.name()), Some(it));
        assert_eq!(it.has_decoder(), gguf_element(it.name(), &[0; 292], 0).is_some(), "{it}");
        assert_eq!(it.has_decoder(), BlockDecoder::new(it, DType::F32).is_ok());
    }
    let facts = |id| {
        TensorType::from_id(id).map(|it| (it.name(), it.block_len(), it.block_size(), it.dtype()))
    };
    assert_eq!(facts(30), Some(("BF16", 1, 2, Some(DType::BF16))));
    assert_eq!(facts(16), Some(("IQ2_XXS", 256, 66, None)));
}

#[test]
fn lengths_must_be_whole_blocks() {
    let decoder = BlockDecoder::new(TensorType::from_name("Q4_0").unwrap(), DType::F16).unwrap();
    assert_eq!(decoder.run_counting(&[], &mut []), Ok(0));
    assert_eq!(decoder.run_counting(&[0; 19], &mut [0; 64]).unwrap_err().kind(), ErrorKind::Length);
    assert_eq!(decoder.run_counting(&[0; 18], &mut [0; 62]).unwrap_err().kind(), ErrorKind::Length);
}

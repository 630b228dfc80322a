//! Any bytes decode as GGUF's blocks to what the reference's formulas give. As values, they are
//! refused at the right place or give sound blocks. Every back end does the same.
//!
//! Two bytes pick the type and the wide dtype; the rest are the blocks, the values, and backwards
//! their importances.

#![no_main]

use ndcast_dtype::DType;
use ndcast_fuzz::Input;
use ndcast_kernels::Backend;
use ndcast_quant::ErrorKind;
use ndcast_quant::gguf::{BlockDecoder, BlockEncoder, TensorType};
use ndcast_reference::{self as reference, Overflow, Rounding, gguf_element, value_of};

ndcast_fuzz::target!(check, seeds);

/// No type refuses a value of this magnitude or less.
const ALWAYS_FITS: f64 = 65504.0;

fn check(data: &[u8]) {
    let mut input = Input(data);
    let kind = input.pick(TensorType::all());
    let wide = input.pick(&[DType::F32, DType::F16, DType::BF16]);
    check_decoding(kind, wide, input.0);

    let Ok(encoder) = BlockEncoder::new(wide, kind) else {
        return assert!(!kind.has_encoder());
    };
    let count = 8 * input.0.len() / wide.bits() as usize;
    let mut bits = reference::unpack(wide, input.0, count);
    bits.resize(count.next_multiple_of(kind.block_len()), 0);
    check_encoding(encoder, wide, kind, &bits);

    // Most inputs are refused, so go on without the values that may be.
    for bits in &mut bits {
        *bits *= u64::from(value_of(wide, *bits).abs() <= ALWAYS_FITS);
    }
    check_encoding(encoder, wide, kind, &bits);
    let words = input.0.as_rchunks().1.iter().rev().map(|&bytes| f32::from_le_bytes(bytes));
    let mut columns = Vec::from_iter(words.map(|x| x.abs().min(f32::MAX)));
    columns.resize(bits.len().max(kind.block_len()), 0.0);
    check_encoding(encoder.importance(&columns).unwrap(), wide, kind, &bits);
}

fn check_encoding(encoder: BlockEncoder<'_>, from: DType, to: TensorType, bits: &[u64]) {
    let src = reference::pack(from, bits.iter().copied());
    let values = Vec::from_iter(bits.iter().map(|&bits| value_of(from, bits)));
    let mut outcomes = Backend::available().map(|backend| {
        let mut dst = vec![0xa5; bits.len() / to.block_len() * to.block_size()];
        let outcome = encoder.backend(backend).run_measuring(&src, &mut dst);
        outcome.map(|measured| (measured, dst)).map_err(|error| (error.kind(), error.index()))
    });
    let outcome = outcomes.next().unwrap();
    outcomes.for_each(|other| assert_eq!(other, outcome));

    let (measured, blocks) = match outcome {
        Ok(encoded) => encoded,
        Err((kind, index)) => {
            let (before, rest) = values.split_at(index.unwrap() as usize);
            assert!(before.iter().all(|x| x.is_finite()));
            assert!(rest[0].is_nan() || rest[0].abs() > ALWAYS_FITS);
            let too_large = rest[0].is_finite();
            let expected = if too_large { ErrorKind::OutOfRange } else { ErrorKind::NotFinite };
            return assert_eq!(kind, expected);
        }
    };
    let mut errors = 0.0;
    for (values, block) in values.chunks(to.block_len()).zip(blocks.chunks(to.block_size())) {
        let peak = values.iter().fold(0.0, |peak, x| x.abs().max(peak));
        for (i, value) in values.iter().enumerate() {
            let error = value - f64::from(gguf_element(to.name(), block, i).unwrap());
            // Within the width of the block, and the smallest `f16`.
            assert!(error.abs() <= 2.0 * peak + 6e-8, "{to} is off by {error} at {value}");
            errors += error * error;
        }
    }
    // The squares are `f32`, so the very smallest vanish.
    assert!((measured.squared_error() - errors).abs() <= errors * 1e-4 + 1e-35);
}

fn check_decoding(from: TensorType, to: DType, bytes: &[u8]) {
    let Ok(decoder) = BlockDecoder::new(from, to) else {
        return assert!(!from.has_decoder());
    };
    let src = &bytes[..bytes.len() - bytes.len() % from.block_size()];
    let element = |block, i| {
        let value = gguf_element(from.name(), block, i).unwrap();
        let bits = if value.is_nan() { 0x7fc0_0000 } else { value.to_bits() };
        reference::cast(DType::F32, to, Overflow::Native, Rounding::NearestEven, bits.into()).bits
    };
    let blocks = src.chunks(from.block_size());
    let bits = blocks.flat_map(|block| (0..from.block_len()).map(move |i| element(block, i)));
    let expected = reference::pack(to, bits);
    for backend in Backend::available() {
        let mut dst = vec![0xa5; expected.len()];
        decoder.backend(backend).run(src, &mut dst).unwrap();
        assert_eq!(dst, expected);
    }
}

fn seeds() -> Vec<Vec<u8>> {
    let types = (0..).zip(TensorType::all());
    // The second block's bytes vary, to reach into the code books.
    let blocks = |(i, it): (u8, &TensorType)| {
        let varied = (0..it.block_size()).map(|at| (at * 37) as u8);
        [vec![i, i], vec![0x21; it.block_size()], varied.collect()].concat()
    };
    let weights = (0..512).map(|i| (i as f32).sin() / 50.0).flat_map(f32::to_le_bytes);
    let values = |(i, _)| [i, 0].into_iter().chain(weights.clone()).collect();
    types.clone().map(blocks).chain(types.filter(|(_, it)| it.has_encoder()).map(values)).collect()
}

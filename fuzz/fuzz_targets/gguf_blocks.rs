//! Any bytes decode as GGUF's blocks to what the reference's formulas give, on every back end.
//!
//! Two bytes pick the type and the target; the rest are the blocks.

#![no_main]

use ndcast_dtype::DType;
use ndcast_fuzz::Input;
use ndcast_kernels::Backend;
use ndcast_quant::gguf::{BlockDecoder, TensorType};
use ndcast_reference::{self as reference, Overflow, Rounding, gguf_element};

ndcast_fuzz::target!(check, seeds);

fn check(data: &[u8]) {
    let mut input = Input(data);
    let from = input.pick(TensorType::all());
    let to = input.pick(&[DType::F32, DType::F16, DType::BF16]);
    let Ok(decoder) = BlockDecoder::new(from, to) else {
        return assert!(!from.has_decoder());
    };
    let src = &input.0[..input.0.len() - input.0.len() % from.block_size()];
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
    types.map(|(i, it)| [vec![i, i], vec![0x21; 2 * it.block_size()]].concat()).collect()
}

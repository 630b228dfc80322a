//! anamnesis, on a source that holds a matrix's codes and then its scales.

use std::hint::black_box;

use anamnesis::{Dtype, GgufType};

const ROWS: usize = 128;
const COLS: usize = 1024;
const COUNT: usize = ROWS * COLS;

/// anamnesis allocates its result. It is copied out only if there is a target, to be checked.
fn deliver(result: anamnesis::Result<Vec<u8>>, dst: &mut [u8]) {
    let result = black_box(result.expect("the input is valid"));
    dst.copy_from_slice(&result[..dst.len()]);
}

export!([anamnesis fp8 tensor], |src: u8, dst: u8| {
    let scale = bytemuck::pod_read_unaligned::<half::bf16>(&src[COUNT..][..2]).to_f32();
    deliver(anamnesis::dequantize_per_tensor_fp8_to_bf16(&src[..COUNT], scale), dst)
});

export!([anamnesis fp8 channel], |src: u8, dst: u8| {
    let (codes, scales) = src.split_at(COUNT);
    deliver(anamnesis::dequantize_per_channel_fp8_to_bf16(codes, scales, ROWS, COLS, Dtype::BF16), dst)
});

export!([anamnesis fp8 block], |src: u8, dst: u8| {
    let (codes, scales) = src.split_at(COUNT);
    deliver(anamnesis::dequantize_fp8_to_bf16(codes, scales, ROWS, COLS, Dtype::F32), dst)
});

// The global scale comes last.
export!([anamnesis nvfp4], |src: u8, dst: u8| {
    let (codes, rest) = src.split_at(COUNT / 2);
    let (scales, global) = rest.split_at(COUNT / 16);
    let global = bytemuck::pod_read_unaligned(global);
    deliver(anamnesis::dequantize_nvfp4_to_bf16(codes, scales, global, ROWS, COLS), dst)
});

macro_rules! blocks {
    ($($name:ident)*) => {$(
        export!([anamnesis $name], |src: u8, dst: u8| {
            deliver(anamnesis::dequantize_gguf_to_bf16(src, GgufType::$name, COUNT), dst)
        });
    )*};
}

blocks!(Q4_0 Q8_0 Q4_K Q5_K Q6_K MXFP4);

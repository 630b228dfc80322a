//! Times scaled casts beside the unscaled cast of the same dtypes, on one thread.
//!
//! `cargo run --release -p ndcast-quant --example speed [BACKEND]`

use std::error::Error;
use std::hint::black_box;
use std::time::Instant;

use ndcast_dtype::DType::{self, *};
use ndcast_kernels::{Backend, Caster, Overflow};
use ndcast_quant::gguf::{BlockDecoder, TensorType};
use ndcast_quant::packing::Packing;
use ndcast_quant::{Decoder, Encoder, Grid, MxRule, Recipe, Scales, Values};

const SHAPE: [usize; 2] = [128, 1024];
const COUNT: usize = SHAPE[0] * SHAPE[1];

/// The best of many runs, in billions of elements a second.
fn speed(mut run: impl FnMut()) -> f64 {
    let time = |_| {
        let start = Instant::now();
        run();
        start.elapsed().as_nanos()
    };
    COUNT as f64 / (0..1000).map(time).min().unwrap_or(1) as f64
}

/// Room for `count` elements, aligned to a cache line.
fn buffer(dtype: DType, count: usize) -> &'static mut [u8] {
    let len = (count * dtype.bits() as usize).div_ceil(8);
    let bytes = vec![0; len + 64].leak();
    let start = bytes.as_ptr().align_offset(64);
    &mut bytes[start..start + len]
}

/// Weights with a bell-shaped spread.
fn weights(dtype: DType) -> Result<&'static [u8], Box<dyn Error>> {
    let mut state = 1_u64;
    let mut uniform = || {
        state = state.wrapping_mul(6_364_136_223_846_793_005).wrapping_add(1);
        state as i64 as f32 / i64::MAX as f32
    };
    let values = Vec::from_iter((0..COUNT).map(|_| (0..4).map(|_| uniform() * 0.03).sum::<f32>()));
    let bytes = buffer(dtype, COUNT);
    Caster::new(F32, dtype)?.run(bytemuck::cast_slice(&values), bytes, COUNT)?;
    Ok(bytes)
}

fn main() -> Result<(), Box<dyn Error>> {
    let name = std::env::args().nth(1).unwrap_or(Backend::best().to_string());
    let backend = Backend::available().find(|it| it.name() == name).ok_or("no such back end")?;
    println!("{backend}: billions of elements a second, and the ratio to the unscaled cast");
    println!("{:22}{:>14}{:>22}{:>14}", "", "decode", "choose and encode", "encode");
    for wide in [BF16, F16, F32] {
        let values = weights(wide)?;
        let largest = ndcast_quant::largest_magnitude(Values::new(wide, values))?;
        let global = ndcast_quant::nvfp4_global_scale(largest, wide)?;
        let groups = |len| Grid::groups(&SHAPE, 1, len);
        let schemes = [
            ("fp8 tensor", Recipe::symmetric(F8E4M3Fn, wide)?, Grid::tensor(&SHAPE)?, 1.0),
            ("fp8 channel", Recipe::symmetric(F8E4M3Fn, wide)?, Grid::axis(&SHAPE, 0)?, 1.0),
            ("fp8 block", Recipe::block_fp8(F32)?, Grid::blocks(&SHAPE, [128, 128])?, 1.0),
            ("int8 channel", Recipe::symmetric(I8, wide)?, Grid::axis(&SHAPE, 0)?, 1.0),
            ("int4 group", Recipe::symmetric(I4, wide)?, groups(128)?, 1.0),
            ("mxfp8", Recipe::mx(F8E4M3Fn, MxRule::Nearest)?, groups(32)?, 1.0),
            ("mxfp4", Recipe::mx(F4E2M1, MxRule::Nearest)?, groups(32)?, 1.0),
            ("nvfp4", Recipe::nvfp4(global)?, groups(16)?, global),
        ];
        for (name, recipe, grid, global) in schemes {
            let (narrow, scale) = (recipe.code_dtype(), recipe.scale_dtype());
            let (codes, stored) = (buffer(narrow, COUNT), buffer(scale, grid.scale_count()));
            let decoded = buffer(wide, COUNT);

            let cast = Caster::new(wide, narrow)?.overflow(Overflow::Saturate).backend(backend);
            let narrowing = speed(|| cast.run(black_box(values), codes, COUNT).unwrap());
            let (recipe, encoder) =
                (recipe.backend(backend), Encoder::new(wide, narrow)?.backend(backend));
            let choosing = speed(|| {
                recipe.choose(grid, Values::new(wide, black_box(values)), stored).unwrap();
                let scales = Scales::new(grid, Values::new(scale, stored)).unwrap();
                encoder.run(&scales.global_divisor(global), values, codes).unwrap();
            });
            let scales = Scales::new(grid, Values::new(scale, stored))?.global_divisor(global);
            let encoding = speed(|| encoder.run(&scales, black_box(values), codes).unwrap());

            let cast = Caster::new(narrow, wide)?.backend(backend);
            let widening = speed(|| cast.run(black_box(codes), decoded, COUNT).unwrap());
            let decoder = Decoder::new(narrow, wide)?.backend(backend);
            let decoding = speed(|| {
                assert_eq!(decoder.run_counting(&scales, black_box(codes), decoded), Ok(0));
            });
            println!(
                "{name:16}{wide:6}{decoding:8.1} {:4.2}×{choosing:16.1} {:4.2}×{encoding:8.1} {:4.2}×",
                decoding / widening,
                choosing / narrowing,
                encoding / narrowing,
            );
        }
    }
    blocks(backend)?;
    others(backend)
}

/// Times the casts that have no unscaled twin.
fn others(backend: Backend) -> Result<(), Box<dyn Error>> {
    let (values, codes, dst) = (weights(BF16)?, buffer(U8, COUNT), buffer(F32, COUNT));
    let report = |name: &str, speed: f64| println!("{name:38}{speed:5.1}");

    let scales = Scales::new(Grid::tensor(&SHAPE)?, Values::of(&[0.001_f32]))?;
    let encoder = Encoder::new(BF16, I8)?.backend(backend);
    report(
        "bf16 to i8, measuring the error",
        speed(|| assert!(encoder.run_measuring(&scales, values, codes).is_ok())),
    );

    let decoder = Decoder::new(U8, F32)?.backend(backend);
    for (name, shape, axis) in
        [("image, channels first", [4, COUNT / 4], 0), ("image, channels last", [COUNT / 4, 4], 1)]
    {
        let scales = Scales::new(Grid::axis(&shape, axis)?, Values::of(&[0.017_f32; 4]))?;
        let scales = scales.biases(Values::of(&[-2.1_f32; 4]))?;
        report(name, speed(|| assert_eq!(decoder.run_counting(&scales, codes, dst), Ok(0))));
    }
    let scales = Scales::new(Grid::groups(&SHAPE, 1, 64)?, Values::of(&[0.017_f64; COUNT / 64]))?;
    report(
        "u8 to f32 with f64 scales",
        speed(|| assert_eq!(decoder.run_counting(&scales, codes, dst), Ok(0))),
    );

    for packing in [Packing::along_rows(3)?, Packing::down_columns(4)?, Packing::interleaved()] {
        let packed = buffer(U32, packing.packed_shape(SHAPE).iter().product());
        println!("{packing:?}");
        report("  pack", speed(|| packing.pack(SHAPE, codes, packed).unwrap()));
        report("  unpack", speed(|| packing.unpack(SHAPE, packed, codes).unwrap()));
    }
    Ok(())
}

/// Times GGUF's block decoders.
fn blocks(backend: Backend) -> Result<(), Box<dyn Error>> {
    println!("{:14}{BF16:>8}{F16:>8}{F32:>8}", "");
    for &from in TensorType::all().iter().filter(|it| it.has_decoder()) {
        // These bytes make every scale an ordinary number. The codes do not affect the speed.
        let byte = if from.name() == "MXFP4" { 120 } else { 0x21 };
        let src = vec![byte; COUNT / from.block_len() * from.block_size()];
        print!("{from:14}");
        for wide in [BF16, F16, F32] {
            let (decoder, dst) =
                (BlockDecoder::new(from, wide)?.backend(backend), buffer(wide, COUNT));
            print!(
                "{:8.1}",
                speed(|| assert_eq!(decoder.run_counting(black_box(&src), dst), Ok(0)))
            );
        }
        println!();
    }
    Ok(())
}

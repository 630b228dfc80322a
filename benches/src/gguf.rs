//! GGUF's blocks, beside libggml and anamnesis.

use std::ffi::c_int;
use std::ptr;

use anyhow::{Context, Result, ensure};
use bytemuck::cast_slice_mut;
use libloading::Library;
use ndcast::Caster;
use ndcast::DType::{self, BF16, F32};
use ndcast::quant::gguf::{BlockDecoder, TensorType};

use crate::Bench;
use crate::inputs::{Input, len, numbers, relative_error};
use crate::race::{Entrant, Role, race};
use crate::report::{Table, figure};
use crate::scheme::COUNT;

/// libggml's base library.
#[derive(Clone, Copy)]
pub(crate) struct Ggml(pub(crate) &'static Library);

impl Ggml {
    /// [`COUNT`] ordinary weights, as libggml encodes them.
    pub(crate) fn weights(self, kind: TensorType) -> Result<Vec<u8>> {
        let mut values = vec![0_f32; COUNT];
        Input::new(F32, F32, COUNT, cast_slice_mut(&mut values));
        // As `u32`, so that the blocks are aligned.
        let mut blocks = vec![0_u32; COUNT / kind.block_len() * kind.block_size() / 4];
        self.quantizer()?(kind, &values, COUNT, None, cast_slice_mut(&mut blocks));
        Ok(cast_slice_mut(&mut blocks).to_vec())
    }

    /// libggml's encoder. It takes a type, values, the length of their rows, each column's
    /// importance, and room for the blocks.
    #[expect(clippy::type_complexity, reason = "an alias cannot name an `impl` type")]
    pub(crate) fn quantizer(
        self,
    ) -> Result<impl Fn(TensorType, &[f32], usize, Option<&[f32]>, &mut [u8])> {
        type Quantize =
            unsafe extern "C" fn(c_int, *const f32, *mut u8, i64, i64, i64, *const f32) -> usize;

        // SAFETY: this is the signature in `ggml.h`.
        let quantize = unsafe { *self.0.get::<Quantize>(b"ggml_quantize_chunk")? };
        Ok(move |kind: TensorType, src: &[f32], row, importance: Option<&[f32]>, dst: &mut [u8]| {
            assert_eq!(dst.len(), src.len() / kind.block_len() * kind.block_size());
            assert!(importance.is_none_or(|it| it.len() == row));
            let (rows, weights) = (src.len() / row, importance.map_or(ptr::null(), <[_]>::as_ptr));
            let (id, src, dst) = (kind.id() as c_int, src.as_ptr(), dst.as_mut_ptr());
            // SAFETY: the lengths of the buffers have just been checked.
            unsafe { quantize(id, src, dst, 0, rows as i64, row as i64, weights) };
        })
    }

    /// libggml's decoder of `count` elements to `f32`.
    pub(crate) fn decoder(self, kind: TensorType, count: usize) -> Result<Entrant<'static>> {
        type Dequantize = unsafe extern "C" fn(*const u8, *mut u8, i64);

        let name = format!("dequantize_row_{}", kind.name().to_lowercase().replace("_k", "_K"));
        // SAFETY: this is the signature in `ggml-quants.h`.
        let dequantize = unsafe { *self.0.get::<Dequantize>(name.as_bytes())? };
        let lens = [count / kind.block_len() * kind.block_size(), len(F32, count)];
        Ok(Entrant::new("libggml", Role::Native, lens, move |src, dst| {
            // SAFETY: each buffer holds `count` elements, and every caller aligns it for `f32`.
            unsafe { dequantize(src.as_ptr(), dst.as_mut_ptr(), count as i64) }
        }))
    }
}

pub(crate) fn blocks(bench: &mut Bench, ggml: Ggml) -> Result<()> {
    let mut table = Table::new([
        "Type",
        "To `f32`",
        "libggml",
        "× libggml",
        "To `bf16`",
        "anamnesis",
        "× anamnesis",
    ]);
    for name in ["Q4_0", "Q8_0", "Q4_K", "Q5_K", "Q6_K", "MXFP4"] {
        let kind = TensorType::from_name(name).context("no such type")?;
        let blocks = ggml.weights(kind)?;
        let (src, dst) = bench.arena.buffers();
        src[..blocks.len()].copy_from_slice(&blocks);
        let mut libggml = ggml.decoder(kind, COUNT)?;
        (libggml.run)(src, dst, crate::race::Turn::Check)?;
        let wide = dst[..len(F32, COUNT)].to_vec();

        let mut race_to = |to: DType, rival: Entrant<'static>| -> Result<[String; 3]> {
            let mut expected = vec![0; len(to, COUNT)];
            Caster::new(F32, to)?.run(&wide, &mut expected, COUNT)?;
            let (decoder, lens) = (BlockDecoder::new(kind, to)?, [blocks.len(), expected.len()]);
            let decode =
                move |src: &[u8], dst: &mut [u8]| assert_eq!(decoder.run_counting(src, dst), Ok(0));
            let entrants = vec![Entrant::new("ndcast", Role::Ours, lens, decode), rival];
            let scores = race(&mut bench.arena, entrants, COUNT, |_, dst| {
                let error =
                    relative_error(&numbers(to, dst, COUNT), &numbers(to, &expected, COUNT));
                ensure!(error == 0.0, "{name} differs from libggml's values by {error}");
                Ok(())
            })?;
            let (ours, rival) = (scores.ours(), scores.0[1].rate);
            Ok([ours, rival, ours / rival].map(figure))
        };
        let anamnesis = bench.native.anamnesis(name, [blocks.len(), len(BF16, COUNT)]);
        let ([a, b, c], [d, e, f]) =
            (race_to(F32, libggml)?, race_to(BF16, anamnesis.context(name)?)?);
        table.row([format!("`{name}`"), a, b, c, d, e, f]);
    }
    bench.report.publish("gguf", &table)
}

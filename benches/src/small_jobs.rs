//! The cost of a call, and ND4J's codecs.

use std::hint::black_box;

use anyhow::{Result, ensure};
use bytemuck::{Pod, cast_slice, cast_slice_mut};
use ndcast::DType::{BF16, F16, F32, F64, I32, I64, U8};
use ndcast::compression::{Algorithm, Compressor, Decompressor};
use ndcast::shape_info::ShapeInfo;
use ndcast::{Caster, Element, bf16, f16};

use crate::casts::{self, LARGE, Pair, name};
use crate::inputs::{Input, len};
use crate::race::{Entrant, Role, race};
use crate::report::{Table, figure};
use crate::{Bench, rivals};

pub(crate) fn calls(bench: &mut Bench) -> Result<()> {
    let mut table = Table::new(["Call", "ndcast, ns", "Beside", "ns", "ns more"]);
    table.row(short_cast::<f32, f16>(bench)?);
    table.row(short_cast::<f16, f32>(bench)?);
    table.row(short_cast::<f32, bf16>(bench)?);
    table.row(short_cast::<bf16, f32>(bench)?);
    for pair in [(U8, F32), (I32, F32), (I32, I64), (I64, I32), (F64, F32), (F32, F16), (BF16, F32)]
    {
        table.row(ready_caster(bench, pair)?);
    }
    table.row(shape_info(bench)?);
    bench.report.publish("calls", &table)
}

fn row(call: String, ours: f64, beside: &str, other: f64) -> [String; 5] {
    [call, figure(ours), beside.into(), figure(other), format!("{:.1}", ours - other)]
}

fn short_cast<S: Element + Pod, D: Element + Pod>(bench: &mut Bench) -> Result<[String; 5]> {
    const COUNT: usize = 16;
    let (from, to, src) = (S::DTYPE, D::DTYPE, bench.arena.buffers().0);
    let input = Input::new(from, to, COUNT, src);
    let mut entrants =
        vec![Entrant::new("ndcast", Role::Ours, [len(from, COUNT), len(to, COUNT)], |src, dst| {
            ndcast::cast::<S, D>(cast_slice(src), cast_slice_mut(dst)).unwrap();
        })];
    entrants.extend(
        rivals::for_cast(from, to, COUNT, src).into_iter().filter(|rival| rival.name == "half"),
    );
    let scores = race(&mut bench.arena, entrants, COUNT, |_, dst| input.check_exact(dst))?;
    let [ours, half] = [0, 1].map(|i| COUNT as f64 / scores.0[i].rate);
    Ok(row(format!("`cast`, {COUNT} × {}", name((from, to))), ours, "half", half))
}

fn ready_caster(bench: &mut Bench, (from, to): Pair) -> Result<[String; 5]> {
    const COUNT: usize = 64;
    let input = Input::new(from, to, COUNT, bench.arena.buffers().0);
    let mut entrants = vec![casts::ours("ndcast", Caster::new(from, to)?, COUNT)];
    entrants.extend(bench.native.loops(&["as", "half"], (from, to), COUNT));
    let scores = race(&mut bench.arena, entrants, COUNT, |_, dst| input.check_exact(dst))?;
    let [ours, other] = [0, 1].map(|i| COUNT as f64 / scores.0[i].rate);
    let beside = format!("{}, for this CPU", scores.0[1].name);
    Ok(row(format!("`Caster::run`, {COUNT} × {}", name((from, to))), ours, &beside, other))
}

fn shape_info(bench: &mut Bench) -> Result<[String; 5]> {
    const WORDS: [i64; 12] = [4, 32, 3, 224, 224, 150_528, 50_176, 224, 1, 8192, 1, 99];
    let lens = [size_of_val(&WORDS); 2];
    bench.arena.buffers().0[..lens[0]].copy_from_slice(cast_slice(&WORDS));
    let view = Entrant::new("ndcast", Role::Ours, lens, |src, dst| {
        let info = ShapeInfo::new(cast_slice::<_, i64>(src)).unwrap();
        dst[..8].copy_from_slice(&black_box(&info).element_count().to_ne_bytes());
    });
    let copy = Entrant::new("copy", Role::Copy, lens, |src, dst| {
        dst.copy_from_slice(src);
        black_box(cast_slice::<_, i64>(dst).iter().sum::<i64>());
    });
    let scores = race(&mut bench.arena, vec![view, copy], 1, |_, dst| {
        ensure!(dst.starts_with(&(32 * 3 * 224 * 224_u64).to_ne_bytes()), "wrong element count");
        Ok(())
    })?;
    Ok(row(
        "`ShapeInfo::new`, rank 4".into(),
        1.0 / scores.ours(),
        "copying and summing the words",
        1.0 / scores.copy(),
    ))
}

pub(crate) fn codecs(bench: &mut Bench) -> Result<()> {
    let mut table =
        Table::new(["Codec", "Compress", "Compress × copy", "Decompress", "Decompress × copy"]);
    for algorithm in
        [Algorithm::Float8, Algorithm::Float16, Algorithm::Int8, Algorithm::Int16, Algorithm::UInt8]
    {
        let stored = algorithm.stored_dtype().expect("a lossy codec is a cast");
        let (compressor, decompressor) = (Compressor::new(algorithm)?, Decompressor::new(u64::MAX));
        let (wide, narrow) = (len(F32, LARGE), len(stored, LARGE));

        let (src, dst) = bench.arena.buffers();
        let input = Input::new(F32, stored, LARGE, src);
        let descriptor = compressor.compress_into(F32, &src[..wide], &mut dst[..narrow], LARGE)?;
        let compress = Entrant::new("ndcast", Role::Ours, [wide, narrow], |src, dst| {
            compressor.compress_into(F32, src, dst, LARGE).unwrap();
        });
        let there =
            race(&mut bench.arena, vec![compress, Entrant::copy(wide)], LARGE, |_, dst| {
                input.check_exact(dst)
            })?;

        let input = Input::new(stored, F32, LARGE, bench.arena.buffers().0);
        let decompress = Entrant::new("ndcast", Role::Ours, [narrow, wide], |src, dst| {
            decompressor.decompress_into(&descriptor, src, dst).unwrap();
        });
        let back =
            race(&mut bench.arena, vec![decompress, Entrant::copy(wide)], LARGE, |_, dst| {
                input.check_exact(dst)
            })?;

        let [[a, b], [c, d]] =
            [there, back].map(|scores| [scores.ours(), scores.ours() / scores.copy()].map(figure));
        table.row([algorithm.to_string(), a, b, c, d]);
    }
    bench.report.publish("codecs", &table)
}

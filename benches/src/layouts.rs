//! Casts that reorder, and casts on two threads.

use std::fmt::Display;

use anyhow::{Result, ensure};
use bytemuck::{Pod, cast_slice, cast_slice_mut};
use half::slice::HalfFloatSliceExt;
use ndarray::{ArrayView, ArrayViewMut, Dimension, Zip};
use ndcast::DType::{self, *};
use ndcast::shape::{Layout, Order, Shape};
use ndcast::tensor::{TensorCaster, TensorView};
use ndcast::{Caster, Element, bf16, f16};
use ndcast_reference::{self as reference, Overflow, Rounding};

use crate::Bench;
use crate::arena::VEC_OFFSET;
use crate::casts::{LARGE, lead, name, named};
use crate::inputs::{Input, len};
use crate::loaded::Side;
use crate::race::{Entrant, Role, Scores, race};
use crate::report::{Table, figure, list, times};

/// Every entrant has its buffers where a large `Vec` would be, which is the hard case: a row of a
/// tile straddles two cache lines.
pub(crate) fn transposes(bench: &mut Bench) -> Result<()> {
    let matrix = |rows, cols| Job {
        title: format!("{rows} × {cols}"),
        shape: ndarray::Ix2(rows, cols),
        axes: ndarray::Ix2(1, 0),
        matrix: [rows, cols],
    };
    // The last is the shape of an MLP's weight in Llama 3 8B.
    let matrices = [matrix(4096, 4096), matrix(4000, 3000), matrix(14336, 4096)];
    let mut plain = Vec::new();
    for job in &matrices {
        plain.push(job.race(bench, |x: f32| x, None)?);
        plain.push(job.race(bench, |x: bf16| x, None)?);
    }
    bench.report.publish("transposes", &table(&plain))?;

    let mut casting = Vec::new();
    for job in &matrices[..2] {
        let to_f16 = |src: &[f32], dst: &mut [f16]| dst.convert_from_f32_slice(src);
        casting.push(job.race(bench, f16::from_f32, Some(to_f16))?);
    }
    let job = Job {
        title: "32 × 224 × 224 × 3 NHWC to NCHW".into(),
        shape: ndarray::Ix4(32, 224, 224, 3),
        axes: ndarray::Ix4(0, 3, 1, 2),
        matrix: [224 * 224, 3],
    };
    let to_f32 = |src: &[u8], dst: &mut [f32]| {
        dst.iter_mut().zip(src).for_each(|(dst, &src)| *dst = src.into())
    };
    casting.push(job.race(bench, f32::from, Some(to_f32))?);
    bench.report.publish("layouts", &table(&casting))
}

fn table(results: &[(String, Scores)]) -> Table<7> {
    let mut table = Table::new([
        "16 bytes past a cache line",
        "ndcast",
        "× copy",
        "× transpose",
        "× release",
        "Fastest rival",
        "× fastest",
    ]);
    let over_fastest = |scores: &Scores| lead(scores.ours(), scores.best_rival());
    let others = ["copy", "transpose", "release"];
    for (title, scores) in results {
        let [a, b, c] = others.map(|other| times(scores.ratio("ndcast", other)));
        let rival = named(scores.best_rival());
        table.row([
            title.clone(),
            figure(scores.ours()),
            a,
            b,
            c,
            rival,
            times(over_fastest(scores)),
        ]);
    }
    for (column, other) in (2..).zip(others) {
        table.mean(column, results.iter().map(|(_, scores)| scores.ratio("ndcast", other)));
    }
    table.mean(6, results.iter().map(|(_, scores)| over_fastest(scores)));
    table
}

/// A permutation of axes that amounts to transposing one matrix after another.
struct Job<Dim> {
    title: String,
    shape: Dim,
    axes: Dim,
    matrix: [usize; 2],
}

type SliceCast<S, D> = fn(&[S], &mut [D]);

impl<Dim: Dimension + Copy> Job<Dim> {
    fn race<S: Element + Pod, D: Element + Pod>(
        &self,
        bench: &mut Bench,
        convert: impl Fn(S) -> D,
        second_pass: Option<SliceCast<S, D>>,
    ) -> Result<(String, Scores)> {
        let (from, to, count, [rows, cols]) = (S::DTYPE, D::DTYPE, self.shape.size(), self.matrix);
        let (shape, axes, lens) =
            (self.shape.slice(), self.axes.slice(), [len(from, count), len(to, count)]);
        let results = Input::new(from, to, count, &mut bench.arena.buffers().0[VEC_OFFSET..])
            .results(Overflow::Native, Rounding::TowardZero);
        let source_of = |i: usize| i - i % (rows * cols) + i % rows * cols + i / rows % cols;
        let expected =
            reference::pack(to, (0..count).map(|i| results[source_of(i) % results.len()]));

        let signed_axes: Vec<isize> = axes.iter().map(|&axis| axis as isize).collect();
        let layout = Layout::contiguous(Shape::new(shape)?, Order::C).permute(&signed_axes)?;
        let mut between = vec![S::default(); count];
        let transpose_all = |src: &[S], dst: &mut [S]| {
            let matrices = src.chunks(rows * cols).zip(dst.chunks_mut(rows * cols));
            matrices.for_each(|(src, dst)| transpose::transpose(src, dst, cols, rows));
        };
        let request: [&dyn Display; 5] = [&"permute", &from, &to, &list(shape), &list(axes)];
        let entrants = [
            ours("ndcast", from, to, layout, 1)?,
            bench.release.entrant(Side::best(), &request, lens)?,
            Entrant::copy(lens[0].max(lens[1])),
            Entrant::new("ndarray", Role::Rust, lens, |src, dst| {
                let src = ArrayView::from_shape(self.shape, cast_slice(src))
                    .unwrap()
                    .permuted_axes(self.axes);
                let dst = ArrayViewMut::from_shape(src.raw_dim(), cast_slice_mut(dst)).unwrap();
                Zip::from(dst).and(src).for_each(|dst, &src| *dst = convert(src));
            }),
            Entrant::new("transpose", Role::Rust, lens, |src, dst| match second_pass {
                None => transpose_all(cast_slice(src), cast_slice_mut(dst)),
                Some(cast) => {
                    transpose_all(cast_slice(src), &mut between);
                    cast(&between, cast_slice_mut(dst));
                }
            }),
        ];
        let mut entrants = Vec::from(entrants.map(|entrant| entrant.shifted(VEC_OFFSET)));
        if let Some(python) = &bench.python {
            entrants.extend(python.entrants(from, to, shape, axes, VEC_OFFSET)?);
        }
        let scores = race(&mut bench.arena, entrants, count, |_, dst| {
            ensure!(
                dst[VEC_OFFSET..].starts_with(&expected),
                "the result differs from the reference"
            );
            Ok(())
        })?;
        Ok((format!("{}, {}", self.title, name((from, to))), scores))
    }
}

fn ours(
    name: &'static str,
    from: DType,
    to: DType,
    layout: Layout,
    threads: usize,
) -> Result<Entrant<'static>> {
    let (caster, count) = (
        TensorCaster::new(Caster::new(from, to)?).threads(threads),
        layout.shape().element_count(),
    );
    Ok(Entrant::new(name, Role::Ours, [len(from, count), len(to, count)], move |src, dst| {
        caster.run(&TensorView::new(from, layout.clone(), src).unwrap(), dst).unwrap();
    }))
}

pub(crate) fn threads(bench: &mut Bench) -> Result<()> {
    let mut table = Table::new(["Cast", "One thread", "Two threads", "Gain", "A copy's gain"]);
    for (from, to) in [(F32, F16), (BF16, F32), (F32, F8E4M3Fn)] {
        let input = Input::new(from, to, LARGE, bench.arena.buffers().0);
        let (layout, wide) = (Layout::contiguous(Shape::new([LARGE])?, Order::C), len(F32, LARGE));
        let two_copies = Entrant::new("two copies", Role::Copy, [wide; 2], |src, dst| {
            std::thread::scope(|scope| {
                for (src, dst) in src.chunks(wide / 2).zip(dst.chunks_mut(wide / 2)) {
                    scope.spawn(|| dst.copy_from_slice(src));
                }
            });
        });
        let entrants = vec![
            ours("one", from, to, layout.clone(), 1)?,
            ours("two", from, to, layout, 2)?,
            Entrant::copy(wide),
            two_copies,
        ];
        let scores = race(&mut bench.arena, entrants, LARGE, |_, dst| input.check_exact(dst))?;
        let [one, two, copy, two_copies] = [0, 1, 2, 3].map(|i| scores.0[i].rate);
        table.row([
            name((from, to)),
            figure(one),
            figure(two),
            figure(two / one),
            figure(two_copies / copy),
        ]);
    }
    bench.report.publish("threads", &table)
}

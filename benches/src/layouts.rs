//! Casts that reorder, and casts on two threads.

use anyhow::{Result, ensure};
use bytemuck::{Pod, cast_slice, cast_slice_mut};
use half::slice::HalfFloatSliceExt;
use ndarray::{ArrayView, ArrayViewMut, Dimension, Zip};
use ndcast::DType::{self, *};
use ndcast::shape::{Layout, Order, Shape};
use ndcast::tensor::{TensorCaster, TensorView};
use ndcast::{Caster, Element, f16};
use ndcast_reference::{self as reference, Overflow, Rounding};

use crate::Bench;
use crate::casts::{LARGE, name, named};
use crate::inputs::{Input, len};
use crate::race::{Entrant, Role, race};
use crate::report::{Table, figure, times};

pub(crate) fn transposes(bench: &mut Bench) -> Result<()> {
    let mut table =
        Table::new(["Job", "ndcast", "× copy of the `f32` side", "Fastest rival", "× rival"]);
    for [rows, cols] in [[4096, 4096], [4000, 3000]] {
        let job =
            Job { shape: ndarray::Ix2(rows, cols), axes: ndarray::Ix2(1, 0), matrix: [rows, cols] };
        table.row(job.race(bench, &format!("{rows} × {cols} transpose"), |x: f32| x, None)?);
        let to_f16 = |src: &[f32], dst: &mut [f16]| dst.convert_from_f32_slice(src);
        table.row(job.race(
            bench,
            &format!("{rows} × {cols} transpose"),
            f16::from_f32,
            Some(to_f16),
        )?);
    }
    let job = Job {
        shape: ndarray::Ix4(32, 224, 224, 3),
        axes: ndarray::Ix4(0, 3, 1, 2),
        matrix: [224 * 224, 3],
    };
    let to_f32 = |src: &[u8], dst: &mut [f32]| {
        dst.iter_mut().zip(src).for_each(|(dst, &src)| *dst = src.into())
    };
    table.row(job.race(bench, "32 × 224 × 224 × 3 NHWC to NCHW", f32::from, Some(to_f32))?);
    bench.report.publish("layouts", &table)
}

/// A permutation of axes that amounts to transposing one matrix after another.
struct Job<Dim> {
    shape: Dim,
    axes: Dim,
    matrix: [usize; 2],
}

type SliceCast<S, D> = fn(&[S], &mut [D]);

impl<Dim: Dimension + Copy> Job<Dim> {
    fn race<S: Element + Pod, D: Element + Pod>(
        &self,
        bench: &mut Bench,
        title: &str,
        convert: impl Fn(S) -> D,
        second_pass: Option<SliceCast<S, D>>,
    ) -> Result<[String; 5]> {
        let (from, to, count, [rows, cols]) = (S::DTYPE, D::DTYPE, self.shape.size(), self.matrix);
        let (shape, axes, lens) =
            (self.shape.slice(), self.axes.slice(), [len(from, count), len(to, count)]);
        let results = Input::new(from, to, count, bench.arena.buffers().0)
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
        let mut entrants = vec![
            ours("ndcast", from, to, layout, 1)?,
            Entrant::copy(len(F32, count)),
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
        if let Some(python) = &bench.python {
            entrants.extend(python.entrants(from, to, shape, axes)?);
        }
        let scores = race(&mut bench.arena, entrants, count, |_, dst| {
            ensure!(dst.starts_with(&expected), "the result differs from the reference");
            Ok(())
        })?;
        let (ours, rival) = (scores.ours(), scores.best_rival());
        let lead = times(rival.map(|rival| ours / rival.rate));
        Ok([
            format!("{title}, {}", name((from, to))),
            figure(ours),
            figure(ours / scores.copy()),
            named(rival),
            lead,
        ])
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

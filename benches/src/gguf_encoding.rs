//! Encoding GGUF's blocks from a real model's weights, beside libggml.

use std::path::Path;

use anyhow::{Context, Result, ensure};
use bytemuck::{cast_slice, cast_slice_mut};
use ndcast::Backend;
use ndcast::DType::F32;
use ndcast::io::Checkpoint;
use ndcast::quant::gguf::{BlockEncoder, TensorType};

use crate::Bench;
use crate::gguf::Ggml;
use crate::race::{Entrant, Role, Turn, race};
use crate::report::{Table, times};

const TYPES: [&str; 12] = [
    "Q8_0", "Q4_0", "Q4_1", "Q5_0", "Q5_1", "Q2_K", "Q3_K", "Q4_K", "Q5_K", "Q6_K", "IQ4_NL",
    "IQ4_XS",
];

/// The first rows of some of a model's matrices, one matrix after another.
struct Sample {
    values: Vec<f32>,
    matrices: Vec<Matrix>,
}

struct Matrix {
    len: usize,
    /// Each column's importance. They have a mean of 1, so that all matrices count alike.
    importance: Vec<f32>,
}

impl Sample {
    /// About 64 Ki elements from every ninth matrix. Rows are joined until they are whole blocks of
    /// every type.
    fn read(model: &Path, imatrix: &Path) -> Result<Self> {
        let (model, imatrix) = (Checkpoint::open(model)?, Checkpoint::open(imatrix)?);
        let mut sample = Self { values: Vec::new(), matrices: Vec::new() };
        let names = imatrix.entries().iter().filter_map(|it| it.key().strip_suffix(".in_sum2"));
        for name in names.step_by(9) {
            let sums = imatrix.read_vec::<f32>(&format!("{name}.in_sum2"))?;
            let mean = sums.iter().sum::<f32>() / sums.len() as f32;
            let importance = Vec::from_iter(sums.iter().map(|sum| sum / mean))
                .repeat(256 >> sums.len().trailing_zeros().min(8));
            let len = (64_usize << 10).next_multiple_of(importance.len());
            let values = model.read_vec::<f32>(name)?;
            sample
                .values
                .extend(values.get(..len).with_context(|| format!("{name} is too small"))?);
            sample.matrices.push(Matrix { len, importance });
        }
        ensure!(!sample.matrices.is_empty(), "the importance matrix has no `in_sum2` tensors");
        Ok(sample)
    }

    /// An entrant that calls `encode` with each matrix, its values and its blocks.
    fn entrant<'a>(
        &'a self,
        (name, role): (&'static str, Role),
        kind: TensorType,
        encode: impl Fn(&Matrix, &[u8], &mut [u8]) + 'a,
    ) -> Entrant<'a> {
        let size = move |len: usize| len / kind.block_len() * kind.block_size();
        let count = self.values.len();
        Entrant::new(name, role, [4 * count, size(count)], move |mut src, mut dst| {
            for matrix in &self.matrices {
                let values = src.split_off(..4 * matrix.len).expect("it holds every matrix");
                let blocks = dst.split_off_mut(..size(matrix.len)).expect("it has room for all");
                encode(matrix, values, blocks);
            }
        })
    }

    /// The root of the sum of the squared errors, each times its importance if `weighted`.
    fn error(&self, decoded: &[f32], weighted: bool) -> f64 {
        let weights = self.matrices.iter().flat_map(|it| it.importance.iter().cycle().take(it.len));
        let terms = self.values.iter().zip(decoded).zip(weights).map(|((x, y), &weight)| {
            f64::from(x - y).powi(2) * if weighted { weight.into() } else { 1.0 }
        });
        terms.sum::<f64>().sqrt()
    }
}

pub(crate) fn blocks(bench: &mut Bench, ggml: Ggml, model: &Path, imatrix: &Path) -> Result<()> {
    let sample = Sample::read(model, imatrix)?;
    let (count, quantize) = (sample.values.len(), ggml.quantizer()?);
    bench.arena.buffers().0[..4 * count].copy_from_slice(cast_slice(&sample.values));
    let avx2 = Backend::available().find(|backend| backend.name() == "avx2");

    let mut table = Table::new([
        "Type",
        "Importance",
        "ndcast",
        "libggml",
        "×",
        "× with `avx2`",
        "× the error",
    ]);
    for (name, weighted) in [false, true].into_iter().flat_map(|it| TYPES.map(|name| (name, it))) {
        let kind = TensorType::from_name(name).context("no such type")?;
        let encoder = BlockEncoder::new(F32, kind)?;
        let ours = |name, backend| {
            sample.entrant((name, Role::Ours), kind, move |matrix, src, dst| {
                let mut encoder = encoder.backend(backend);
                if weighted {
                    encoder = encoder.importance(&matrix.importance).expect("it is whole blocks");
                }
                encoder.run_measuring(src, dst).expect("the weights are finite");
            })
        };
        let libggml = sample.entrant(("libggml", Role::Native), kind, |matrix, src, dst| {
            let importance = weighted.then_some(&matrix.importance[..]);
            quantize(kind, cast_slice(src), matrix.importance.len(), importance, dst);
        });
        let mut entrants = vec![ours("ndcast", Backend::best()), libggml];
        entrants.extend(avx2.map(|backend| ours("avx2", backend)));

        // libggml decodes every entrant's blocks.
        let (mut errors, (src, dst)) = (Vec::new(), bench.arena.buffers());
        let mut decoder = ggml.decoder(kind, count)?;
        for entrant in &mut entrants {
            let mut decoded = vec![0_f32; count];
            (entrant.run)(src, dst, Turn::Check)?;
            (decoder.run)(dst, cast_slice_mut(&mut decoded), Turn::Check)?;
            errors.push(sample.error(&decoded, weighted));
        }
        ensure!(errors.get(2).is_none_or(|&it| it == errors[0]), "{name} differs by back end");

        let scores = race(&mut bench.arena, entrants, count, |_, _| Ok(()))?;
        let (ours, rival) = (scores.ours(), scores.0[1].rate);
        table.row([
            format!("`{name}`"),
            if weighted { "yes" } else { "no" }.into(),
            format!("{:.0}", 1000.0 * ours),
            format!("{:.1}", 1000.0 * rival),
            times(Some(ours / rival)),
            times(scores.rate("avx2").map(|rate| rate / rival)),
            format!("{:.3}", errors[0] / errors[1]),
        ]);
    }
    bench.report.publish("gguf-encoding", &table)
}

//! Scaled casts of one matrix, beside the unscaled cast, the last release and the rivals.

use anyhow::{Context, Result, ensure};
use bytemuck::cast_slice;
use ndcast::DType::{self, *};
use ndcast::quant::{self, Values};
use ndcast::{Backend, Caster, Overflow};
use ndcast_reference::{self as reference, Rounding};

use crate::Bench;
use crate::casts::{lead, named};
use crate::inputs::{Input, len, numbers, relative_error};
use crate::loaded::Side;
use crate::race::{Entrant, Role, Scores, race};
use crate::report::{Table, figure, times};
use crate::scheme::{AFFINE_ZERO, COUNT, SHAPE, Scheme};

impl Scheme {
    /// Each element's code less its zero point, and its scale, by the reference.
    fn terms(&self, narrow: &[u8]) -> impl Iterator<Item = (f64, f64)> {
        let ([codes, scale], [rows, cols]) = (self.dtypes(), self.block);
        let scales = numbers(scale, &narrow[self.lens()[0]..], self.grid().scale_count());
        let zero = if self.recipe.is_none() { AFFINE_ZERO.into() } else { 0.0 };
        numbers(codes, narrow, COUNT).into_iter().enumerate().map(move |(i, code)| {
            (code - zero, scales[i / SHAPE[1] / rows * (SHAPE[1] / cols) + i % SHAPE[1] / cols])
        })
    }

    fn decoded(&self, narrow: &[u8]) -> Vec<f64> {
        self.terms(narrow).map(|(code, scale)| code * scale / f64::from(self.divisor)).collect()
    }
}

/// The number of `dtype` that is nearest to `value`.
fn nearest(dtype: DType, value: f64) -> f64 {
    let cast = |from, to, bits| {
        reference::cast(from, to, reference::Overflow::Saturate, Rounding::NearestEven, bits).bits
    };
    f64::from_bits(cast(dtype, F64, cast(F64, dtype, value.to_bits())))
}

/// The unscaled cast, which is timed for scale and not checked again.
fn unscaled(from: DType, to: DType) -> Result<Entrant<'static>> {
    let caster = Caster::new(from, to)?.overflow(Overflow::Saturate);
    let lens = [len(from, COUNT), len(to, COUNT)];
    Ok(Entrant::new("copy", Role::Copy, lens, move |src, dst| caster.run(src, dst, COUNT).unwrap()))
}

pub(crate) fn both_ways(bench: &mut Bench) -> Result<()> {
    let header = [
        "Scheme",
        "ndcast",
        "× release",
        "avx2",
        "× release's avx2",
        "× unscaled",
        "anamnesis",
        "Fastest Python rival",
        "× fastest",
    ];
    let (mut decoding, mut encoding) = (Table::new(header), Table::new(header));
    let src = bench.arena.buffers().0;
    Input::new(BF16, F32, COUNT, src);
    let largest = quant::largest_magnitude(Values::new(BF16, &src[..len(BF16, COUNT)]))?;
    let global = quant::nvfp4_global_scale(largest, BF16)?;
    for scheme in Scheme::all(global)? {
        let scores = race_scheme(bench, scheme, global).context(scheme.name)?;
        for (table, scores) in [&mut encoding, &mut decoding].into_iter().zip(scores) {
            table.row([
                scheme.name.into(),
                figure(scores.ours()),
                times(scores.ratio("ndcast", "release")),
                times(scores.rate("avx2")),
                times(scores.ratio("avx2", "release's avx2")),
                figure(scores.ours() / scores.copy()),
                times(scores.rate("anamnesis")),
                named(scores.best(|score| score.role == Role::Python)),
                times(lead(scores.ours(), scores.best_rival())),
            ]);
        }
    }
    bench.report.publish("decoding", &decoding)?;
    bench.report.publish("encoding", &encoding.without(6))
}

/// Races encoding, and then decoding.
fn race_scheme(bench: &mut Bench, scheme: Scheme, global: f32) -> Result<[Scores; 2]> {
    let (wide, codes) = (scheme.wide, scheme.dtypes()[0]);
    let (wide_len, narrow_len) = (len(wide, COUNT), scheme.lens().iter().sum());
    let multiplier = 1.0 / scheme.divisor;
    let python = |way: &str| match &bench.python {
        Some(python) => python.scaled_entrants(&format!("{way} {multiplier} {}", scheme.name)),
        None => Ok(Vec::new()),
    };
    let ours_and_release = |way: &str, lens, job: fn(&Scheme, Backend, &[u8], &mut [u8])| {
        let mut entrants = Vec::new();
        for side in Side::available() {
            let job = move |src: &[u8], dst: &mut [u8]| job(&scheme, side.backend, src, dst);
            entrants.push(Entrant::new(side.ours, Role::Ours, lens, job));
            entrants.push(bench.release.entrant(side, &[&way, &scheme.name, &global], lens)?);
        }
        anyhow::Ok(entrants)
    };

    let src = bench.arena.buffers().0;
    Input::new(wide, F32, COUNT, src);
    let (values, mut narrow) = (numbers(wide, src, COUNT), vec![0; narrow_len]);
    scheme.encode(Backend::best(), &src[..wide_len], &mut narrow)?;
    let zero = if scheme.recipe.is_none() { AFFINE_ZERO.into() } else { 0.0 };
    for ((code, scale), value) in scheme.terms(&narrow).zip(&values) {
        let quotient = value * f64::from(scheme.divisor) / scale;
        let expected = if zero == 0.0 { quotient } else { quotient.round_ties_even() + zero };
        ensure!(code + zero == nearest(codes, expected), "{value} has the wrong code");
    }
    let decoded = scheme.decoded(&narrow);

    let mut entrants =
        ours_and_release("encode", [wide_len, narrow_len], |scheme, backend, src, dst| {
            scheme.encode(backend, src, dst).unwrap();
        })?;
    entrants.push(unscaled(wide, codes)?);
    entrants.extend(python("encode")?);
    let encoding = race(&mut bench.arena, entrants, COUNT, |entrant, dst| {
        // A rival may choose other scales, and round twice.
        let [ours, found] = [&decoded, &scheme.decoded(dst)].map(|it| relative_error(it, &values));
        ensure!(found < 1.2 * ours, "its error is {found}, and ours {ours}");
        ensure!(!entrant.role.is_exact() || dst.starts_with(&narrow), "the codes differ");
        Ok(())
    })?;

    let stored = [&narrow, cast_slice(&[multiplier])].concat();
    bench.arena.buffers().0[..stored.len()].copy_from_slice(&stored);
    let mut entrants =
        ours_and_release("decode", [narrow_len, wide_len], |scheme, backend, src, dst| {
            assert_eq!(scheme.decode(backend, src, dst).unwrap(), 0);
        })?;
    entrants.push(unscaled(codes, wide)?);
    let with_global = if multiplier == 1.0 { narrow_len } else { stored.len() };
    entrants.extend(bench.native.anamnesis(scheme.name, [with_global, wide_len]));
    entrants.extend(python("decode")?);
    let expected = Vec::from_iter(decoded.iter().map(|&value| nearest(wide, value)));
    let decoding = race(&mut bench.arena, entrants, COUNT, |entrant, dst| {
        let error = relative_error(&numbers(wide, dst, COUNT), &expected);
        ensure!(error <= if entrant.role.is_exact() { 0.0 } else { 0.005 }, "its error is {error}");
        Ok(())
    })?;
    Ok([encoding, decoding])
}

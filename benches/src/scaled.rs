//! Scaled casts of one matrix, beside the unscaled cast and the rivals.
//!
//! The narrow side of each is the codes, then the scales, then any global multiplier.

use anyhow::{Context, Result, ensure};
use bytemuck::cast_slice;
use ndcast::DType::{self, *};
use ndcast::quant::{self, Decoder, Encoder, Grid, MxRule, Recipe, Scales, Values};
use ndcast::{Caster, Overflow};
use ndcast_reference::{self as reference, Rounding};

use crate::Bench;
use crate::casts::{lead, named};
use crate::inputs::{Input, len, numbers, relative_error};
use crate::race::{Entrant, Role, Scores, race};
use crate::report::{Table, figure, times};

const SHAPE: [usize; 2] = [128, 1024];
pub(crate) const COUNT: usize = SHAPE[0] * SHAPE[1];

const AFFINE_SCALE: f32 = 0.0007;
const AFFINE_ZERO: i8 = 3;

#[derive(Clone, Copy)]
struct Scheme {
    name: &'static str,
    wide: DType,
    /// `None` for the affine cast, whose scale and zero point are given.
    recipe: Option<Recipe>,
    /// The rows and columns that share a scale.
    block: [usize; 2],
    divisor: f32,
}

impl Scheme {
    fn all(global: f32) -> Result<Vec<Self>> {
        let scheme = |name, recipe, block| Self {
            name,
            wide: BF16,
            recipe: Some(recipe),
            block,
            divisor: 1.0,
        };
        Ok(vec![
            scheme("fp8 tensor", Recipe::symmetric(F8E4M3Fn, BF16)?, SHAPE),
            scheme("fp8 channel", Recipe::symmetric(F8E4M3Fn, BF16)?, [1, SHAPE[1]]),
            scheme("fp8 block", Recipe::block_fp8(F32)?, [128, 128]),
            scheme("int8 channel", Recipe::symmetric(I8, BF16)?, [1, SHAPE[1]]),
            scheme("int4 group", Recipe::symmetric(I4, BF16)?, [1, 128]),
            scheme("mxfp8", Recipe::mx(F8E4M3Fn, MxRule::Nearest)?, [1, 32]),
            scheme("mxfp4", Recipe::mx(F4E2M1, MxRule::Nearest)?, [1, 32]),
            Self { divisor: global, ..scheme("nvfp4", Recipe::nvfp4(global)?, [1, 16]) },
            Self { name: "affine i8", wide: F32, recipe: None, block: SHAPE, divisor: 1.0 },
        ])
    }

    /// The dtypes of the codes and of the scales.
    fn dtypes(&self) -> [DType; 2] {
        self.recipe.map_or([I8, F32], |recipe| [recipe.code_dtype(), recipe.scale_dtype()])
    }

    fn grid(&self) -> Grid {
        Grid::blocks(&SHAPE, self.block).unwrap()
    }

    /// The bytes of the codes and of the scales.
    fn lens(&self) -> [usize; 2] {
        let [codes, scales] = self.dtypes();
        [len(codes, COUNT), len(scales, self.grid().scale_count())]
    }

    fn scales<'a>(&self, stored: &'a [u8]) -> Result<Scales<'a>> {
        let scales = Scales::new(self.grid(), Values::new(self.dtypes()[1], stored))?;
        Ok(match self.recipe {
            Some(_) => scales.global_divisor(self.divisor),
            None => scales.zero_points(Values::of(&[AFFINE_ZERO]))?,
        })
    }

    fn encode(&self, values: &[u8], narrow: &mut [u8]) -> Result<()> {
        let (codes, stored) = narrow.split_at_mut(self.lens()[0]);
        match self.recipe {
            Some(recipe) => recipe.choose(self.grid(), Values::new(self.wide, values), stored)?,
            None => stored.copy_from_slice(&AFFINE_SCALE.to_ne_bytes()),
        }
        Ok(Encoder::new(self.wide, self.dtypes()[0])?.run(&self.scales(stored)?, values, codes)?)
    }

    fn decode(&self, narrow: &[u8], values: &mut [u8]) -> Result<u64> {
        let (codes, stored) = narrow.split_at(self.lens()[0]);
        Ok(Decoder::new(self.dtypes()[0], self.wide)?.run_counting(
            &self.scales(stored)?,
            codes,
            values,
        )?)
    }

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
    let header =
        ["Scheme", "ndcast", "× unscaled", "anamnesis", "Fastest Python rival", "× fastest"];
    let (mut decoding, mut encoding) = (Table::new(header), Table::new(header));
    let src = bench.arena.buffers().0;
    Input::new(BF16, F32, COUNT, src);
    let largest = quant::largest_magnitude(Values::new(BF16, &src[..len(BF16, COUNT)]))?;
    for scheme in Scheme::all(quant::nvfp4_global_scale(largest, BF16)?)? {
        let scores = race_scheme(bench, scheme).context(scheme.name)?;
        for (table, scores) in [&mut encoding, &mut decoding].into_iter().zip(scores) {
            table.row([
                scheme.name.into(),
                figure(scores.ours()),
                figure(scores.ours() / scores.copy()),
                times(scores.rate("anamnesis")),
                named(scores.best(|score| score.role == Role::Python)),
                times(lead(scores.ours(), scores.best_rival())),
            ]);
        }
    }
    bench.report.publish("decoding", &decoding)?;
    bench.report.publish("encoding", &encoding.without(3))
}

/// Races encoding, and then decoding.
fn race_scheme(bench: &mut Bench, scheme: Scheme) -> Result<[Scores; 2]> {
    let (wide, codes) = (scheme.wide, scheme.dtypes()[0]);
    let (wide_len, narrow_len) = (len(wide, COUNT), scheme.lens().iter().sum());
    let multiplier = 1.0 / scheme.divisor;
    let python = |way: &str| match &bench.python {
        Some(python) => python.scaled_entrants(&format!("{way} {multiplier} {}", scheme.name)),
        None => Ok(Vec::new()),
    };

    let src = bench.arena.buffers().0;
    Input::new(wide, F32, COUNT, src);
    let (values, mut narrow) = (numbers(wide, src, COUNT), vec![0; narrow_len]);
    scheme.encode(&src[..wide_len], &mut narrow)?;
    let zero = if scheme.recipe.is_none() { AFFINE_ZERO.into() } else { 0.0 };
    for ((code, scale), value) in scheme.terms(&narrow).zip(&values) {
        let quotient = value * f64::from(scheme.divisor) / scale;
        let expected = if zero == 0.0 { quotient } else { quotient.round_ties_even() + zero };
        ensure!(code + zero == nearest(codes, expected), "{value} has the wrong code");
    }
    let decoded = scheme.decoded(&narrow);

    let encode = move |src: &[u8], dst: &mut [u8]| scheme.encode(src, dst).unwrap();
    let mut entrants = vec![
        Entrant::new("ndcast", Role::Ours, [wide_len, narrow_len], encode),
        unscaled(wide, codes)?,
    ];
    entrants.extend(python("encode")?);
    let encoding = race(&mut bench.arena, entrants, COUNT, |entrant, dst| {
        // A rival may choose other scales, and round twice.
        let [ours, found] = [&decoded, &scheme.decoded(dst)].map(|it| relative_error(it, &values));
        ensure!(found < 1.2 * ours, "its error is {found}, and ours {ours}");
        ensure!(entrant.role != Role::Ours || dst.starts_with(&narrow), "the codes differ");
        Ok(())
    })?;

    let stored = [&narrow, cast_slice(&[multiplier])].concat();
    bench.arena.buffers().0[..stored.len()].copy_from_slice(&stored);
    let decode = move |src: &[u8], dst: &mut [u8]| assert_eq!(scheme.decode(src, dst).unwrap(), 0);
    let mut entrants = vec![
        Entrant::new("ndcast", Role::Ours, [narrow_len, wide_len], decode),
        unscaled(codes, wide)?,
    ];
    let with_global = if multiplier == 1.0 { narrow_len } else { stored.len() };
    entrants.extend(bench.native.anamnesis(scheme.name, [with_global, wide_len]));
    entrants.extend(python("decode")?);
    let expected = Vec::from_iter(decoded.iter().map(|&value| nearest(wide, value)));
    let decoding = race(&mut bench.arena, entrants, COUNT, |entrant, dst| {
        let error = relative_error(&numbers(wide, dst, COUNT), &expected);
        ensure!(
            error <= if entrant.role == Role::Ours { 0.0 } else { 0.005 },
            "its error is {error}"
        );
        Ok(())
    })?;
    Ok([encoding, decoding])
}

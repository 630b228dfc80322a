//! A search is never worse than its recipe, and alike on every back end. The reference works out
//! every error.

use ndcast_dtype::DType::{self, BF16, F4E2M1, F8E4M3Fn, F16, F32, I4, I8};
use ndcast_kernels::Backend;
use ndcast_quant::{ErrorKind, Grid, MxRule, Recipe, ScaleSearch, Values, nvfp4_global_scale};
use ndcast_reference::{self as reference, Overflow, Scaling, value_of};

use crate::case::{Random, Stored, WIDE};
use crate::gguf_encoding::{importances, weights};

#[derive(Clone, Copy, Debug, PartialEq)]
enum Kind {
    Int4,
    Int4WithZeros,
    Nvfp4,
}

const KINDS: [Kind; 3] = [Kind::Int4, Kind::Int4WithZeros, Kind::Nvfp4];

struct Case<'a> {
    kind: Kind,
    len: usize,
    values: &'a Stored,
    global: Option<f32>,
    recipe: Recipe,
}

/// The stored scales and zero points.
type Chosen = [Vec<u8>; 2];

impl<'a> Case<'a> {
    fn new(kind: Kind, len: usize, values: &'a Stored, scale: DType) -> Self {
        let peak = values.values.iter().fold(0.0, |peak, x| x.abs().max(peak)) as f32;
        let global = (kind == Kind::Nvfp4).then(|| nvfp4_global_scale(peak, values.dtype).unwrap());
        let recipe = global.map_or(Recipe::symmetric(I4, scale), Recipe::nvfp4).unwrap();
        Self { kind, len, values, global, recipe }
    }

    fn count(&self) -> usize {
        self.values.values.len() / self.len
    }

    fn room(&self) -> Chosen {
        [self.recipe.scale_dtype(), I4].map(|it| vec![0; it.storage_len(self.count()).unwrap()])
    }

    fn plain(&self) -> Chosen {
        let grid = Grid::groups(&[self.values.values.len()], 0, self.len).unwrap();
        let values = Values::new(self.values.dtype, &self.values.bytes);
        let [mut scales, mut zeros] = self.room();
        match self.kind {
            Kind::Int4WithZeros => {
                self.recipe.choose_with_zero_points(grid, values, &mut scales, &mut zeros).unwrap();
            }
            _ => self.recipe.choose(grid, values, &mut scales).unwrap(),
        }
        [scales, zeros]
    }

    /// What every back end chooses, from values that are not aligned.
    fn searched(&self, importance: Option<&[f32]>) -> Chosen {
        let shifted = [&[0], &self.values.bytes[..]].concat();
        let values = Values::new(self.values.dtype, &shifted[1..]);
        let mut results = Backend::available().map(|backend| {
            let search = ScaleSearch::new(self.recipe.backend(backend), self.len).unwrap();
            let search = importance.map_or(search, |it| search.importance(it).unwrap());
            let [mut scales, mut zeros] = self.room();
            match self.kind {
                Kind::Int4WithZeros => {
                    search.choose_with_zero_points(values, &mut scales, &mut zeros).unwrap();
                }
                _ => search.choose(values, &mut scales).unwrap(),
            }
            [scales, zeros]
        });
        let first = results.next().unwrap();
        assert!(results.all(|other| other == first), "back ends differ for {:?}", self.kind);
        first
    }

    /// Each group's weighted sum of squared errors.
    fn errors(&self, [scales, zeros]: &Chosen, importance: Option<&[f32]>) -> Vec<f64> {
        let numbers = |dtype, bytes| {
            Stored::from_bits(dtype, reference::unpack(dtype, bytes, self.count())).values
        };
        let (scales, zeros) = (numbers(self.recipe.scale_dtype(), scales), numbers(I4, zeros));
        let (codes, divisor) = (self.recipe.code_dtype(), self.global.map(f64::from));
        let of_group = |(group, values): (usize, &[f64])| {
            let (scale, zero) = (scales[group], (codes == I4).then_some(zeros[group]));
            assert!(scale > 0.0 && scale.is_finite());
            let scaling = Scaling { scale, zero, multiplier: None, divisor, bias: None };
            let term = |(&value, at): (&f64, usize)| {
                let code = value_of(codes, scaling.encode(value, codes).unwrap());
                let decoded =
                    f64::from_bits(scaling.decode(code, DType::F64, Overflow::Native).bits);
                (decoded - value).powi(2) * importance.map_or(1.0, |it| it[at % it.len()].into())
            };
            values.iter().zip(group * self.len..).map(term).sum()
        };
        self.values.values.chunks(self.len).enumerate().map(of_group).collect()
    }

    /// Checks each group, and gives the RMS error of the search over that of the recipe.
    fn ratio(&self, importance: Option<&[f32]>) -> f64 {
        let [plain, searched] =
            [self.plain(), self.searched(importance)].map(|it| self.errors(&it, importance));
        for (group, (plain, searched)) in plain.iter().zip(&searched).enumerate() {
            // The margin is for `f32` sums, and the least weight that a column is given.
            let margin = if importance.is_some() { 1.002 } else { 1.00001 };
            assert!(*searched <= plain * margin, "{:?}, {group}: {searched} > {plain}", self.kind);
        }
        (searched.iter().sum::<f64>() / plain.iter().sum::<f64>()).sqrt()
    }
}

fn stored(dtype: DType, values: &[f32]) -> Stored {
    Stored::rounded(dtype, values.iter().map(|&x| x.into()))
}

#[test]
fn no_group_is_worse_than_with_the_recipe() {
    let random = &mut Random(1);
    // The counts of groups leave lanes spare, and pass the 1024 that are searched at a time.
    for (len, across, rows) in [(8, 3, 347), (16, 1, 1), (24, 5, 7), (128, 17, 1), (1000, 1, 3)] {
        let (values, importance) =
            (weights(random, len * across * rows), importances(random, len * across));
        for (from, scale) in WIDE.into_iter().zip(WIDE).chain([(F32, BF16), (BF16, F16)]) {
            for kind in KINDS {
                let values = &stored(from, &values);
                let case = Case::new(kind, len, values, scale);
                assert!(case.ratio(None) <= 1.0 && case.ratio(Some(&importance)) <= 1.0);
            }
        }
    }
}

#[test]
fn nine_trials_come_near_to_trying_every_scale() {
    let values = &stored(BF16, &weights(&mut Random(2), 2048));
    for (kind, len) in [(Kind::Int4, 64), (Kind::Int4WithZeros, 64), (Kind::Nvfp4, 16)] {
        let case = Case::new(kind, len, values, BF16);
        let (dtype, plain) = (case.recipe.scale_dtype(), case.plain());
        let given = reference::unpack(dtype, &plain[0], case.count());
        // The steps go from about half the recipe's scale to twice it, or half as much again.
        let (steps, zeros) = match kind {
            Kind::Int4 => (-128..64, 0..1),
            Kind::Int4WithZeros => (-64..32, -6..6),
            Kind::Nvfp4 => (-8..9, 0..1),
        };
        let mut least = case.errors(&plain, None);
        for (step, zero) in steps.flat_map(|step| zeros.clone().map(move |zero| (step, zero))) {
            let largest = reference::nearest(dtype, f64::MAX);
            let scales = given.iter().map(|bits| bits.saturating_add_signed(step).min(largest));
            let zeros = Stored::rounded(I4, vec![zero.into(); case.count()]).bytes;
            let errors = case.errors(&[reference::pack(dtype, scales), zeros], None);
            least.iter_mut().zip(errors).for_each(|(least, error)| *least = error.min(*least));
        }
        let rms = |errors: Vec<f64>| errors.iter().sum::<f64>().sqrt();
        let (least, plain) = (rms(least), rms(case.errors(&plain, None)));
        let searched = rms(case.errors(&case.searched(None), None));
        assert!(
            searched < 1.015 * least && searched < 0.97 * plain,
            "{searched}, {least}, {plain}"
        );
    }
}

#[test]
fn an_importance_lowers_the_error_that_it_weights() {
    let random = &mut Random(3);
    let (values, importance) =
        (&stored(BF16, &weights(random, 30 * 192)), importances(random, 192));
    for kind in KINDS {
        let case = Case::new(kind, 32, values, BF16);
        let [blind, guided] = [None, Some(&importance[..])]
            .map(|it| case.errors(&case.searched(it), Some(&importance)).iter().sum::<f64>());
        assert!(guided < 0.9 * blind, "{kind:?}: {guided} against {blind}");

        // Only ratios matter, at any size, and zeros are all alike.
        let scaled = Vec::from_iter(importance.iter().map(|it| it * 2_f32.powi(100)));
        assert_eq!(case.searched(Some(&scaled)), case.searched(Some(&importance)));
        assert_eq!(case.searched(Some(&[0.0; 192])), case.searched(None));
    }
}

#[test]
fn a_group_does_not_depend_on_its_neighbours() {
    let values = weights(&mut Random(4), 40 * 16);
    let [whole, tail] = [&values[..], &values[6 * 16..]].map(|it| stored(F16, it));
    let [whole, tail] =
        [&whole, &tail].map(|it| Case::new(Kind::Int4WithZeros, 16, it, F16).searched(None));
    assert_eq!((&whole[0][12..], &whole[1][3..]), (&tail[0][..], &tail[1][..]));
}

#[test]
fn extreme_values_get_sound_scales() {
    let noise = weights(&mut Random(5), 16);
    let shapes: [&dyn Fn(f32) -> f32; 4] = [&|x| 20.0 * x, &f32::abs, &|_| -1.0, &|x| 0.0 * x];
    for dtype in WIDE {
        let sizes = (-150..=130).map(|exponent| 2_f64.powi(exponent));
        let groups = sizes.flat_map(|size| shapes.map(|shape| (size, shape)));
        let values =
            groups.flat_map(|(size, shape)| noise.iter().map(move |&x| size * f64::from(shape(x))));
        let values = &Stored::rounded(dtype, values);
        for (kind, scale) in KINDS.into_iter().flat_map(|kind| WIDE.map(|it| (kind, it))) {
            assert!(Case::new(kind, 16, values, scale).ratio(None) <= 1.0);
        }
    }
}

#[test]
fn what_cannot_be_searched_is_refused() {
    let int4 = Recipe::symmetric(I4, F32).unwrap();
    let others = [Recipe::symmetric(I8, F32), Recipe::symmetric(F8E4M3Fn, F32)];
    for recipe in others.into_iter().chain([Recipe::mx(F4E2M1, MxRule::Floor)]) {
        assert_eq!(
            ScaleSearch::new(recipe.unwrap(), 32).unwrap_err().kind(),
            ErrorKind::Unsupported
        );
    }
    for len in [0, 12] {
        assert_eq!(ScaleSearch::new(int4, len).unwrap_err().kind(), ErrorKind::Shape);
    }

    let search = ScaleSearch::new(int4, 8).unwrap();
    assert_eq!(search.importance(&[]).unwrap_err().kind(), ErrorKind::Shape);
    assert_eq!(search.importance(&[1.0; 12]).unwrap_err().kind(), ErrorKind::Shape);
    assert_eq!(search.importance(&[-1.0; 8]).unwrap_err().kind(), ErrorKind::BadScale);
    let weighted = search.importance(&[1.0; 16]).unwrap();
    for (search, values, room) in [(search, 12, 8), (search, 16, 4), (weighted, 8, 4)] {
        let result = search.choose(Values::of(&vec![0.5_f32; values]), &mut vec![0; room]);
        assert_eq!(result.unwrap_err().kind(), ErrorKind::Length);
    }
    assert_eq!(search.choose(Values::of::<f32>(&[]), &mut []), Ok(()));

    let mut values = [0.5_f32; 16];
    values[11] = f32::NAN;
    assert_eq!(search.choose(Values::of(&values), &mut [0; 8]).unwrap_err().index(), Some(11));
    let nvfp4 = ScaleSearch::new(Recipe::nvfp4(1.0).unwrap(), 8).unwrap();
    let result = nvfp4.choose_with_zero_points(Values::of(&values[..8]), &mut [0], &mut [0]);
    assert_eq!(result.unwrap_err().kind(), ErrorKind::Unsupported);
}

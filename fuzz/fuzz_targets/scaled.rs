//! Scaled casts give the reference's bits and first refusal on every back end, and chosen scales
//! can always be encoded with. A search is never worse than its recipe.
//!
//! Twelve bytes pick the cast and the grid. The rest, repeated as needed, are the numbers.

#![no_main]

use ndcast_dtype::DType::{self, *};
use ndcast_fuzz::Input;
use ndcast_kernels::Backend;
use ndcast_quant::{Decoder, Encoder, Grid, MxRule, Recipe, ScaleSearch, Scales, Values};
use ndcast_reference::{self as reference, Overflow, Scaling, scale_index, value_of};

ndcast_fuzz::target!(check, seeds);

const NARROW: [DType; 11] =
    [U4, I4, F4E2M1, U8, I8, F8E3M4, F8E4M3Fn, F8E4M3Fnuz, F8E5M2, F8E5M2Fnuz, F8E8M0];
const FLOATS: [DType; 6] = [F32, F16, BF16, F8E8M0, F8E4M3Fn, F64];
const SIDES: [usize; 10] = [1, 2, 3, 16, 17, 32, 64, 128, 256, 523];

/// Numbers as they are stored, and their values.
struct Stored(DType, Vec<u8>, Vec<f64>);

impl Stored {
    fn take(bytes: &mut impl Iterator<Item = u8>, dtype: DType, count: usize) -> Self {
        let bytes = Vec::from_iter(bytes.take(dtype.storage_len(count).unwrap()));
        let bits = reference::unpack(dtype, &bytes, count);
        Self(dtype, bytes, bits.into_iter().map(|bits| value_of(dtype, bits)).collect())
    }

    fn borrow(&self) -> Values<'_> {
        Values::new(self.0, &self.1)
    }
}

fn check(data: &[u8]) {
    let mut input = Input(data);
    let (narrow, wide) = (input.pick(&NARROW), input.pick(&FLOATS[..3]));
    let (scale, bias, zero) =
        (input.pick(&FLOATS), input.pick(&FLOATS), input.pick(&[narrow, U8, I8, F32]));
    let shape = [1 + input.below(2), 1 + input.below(4), input.pick(&SIDES)];
    let (axis, side, height, flags) =
        (input.below(3), input.pick(&SIDES), 1 + input.below(3), input.byte());
    let (grid, block): (_, [usize; 3]) = match flags % 4 {
        0 => (Grid::tensor(&shape), shape),
        1 => (
            Grid::axis(&shape, axis as isize),
            std::array::from_fn(|k| if k == axis { 1 } else { shape[k] }),
        ),
        2 => (
            Grid::groups(&shape, axis as isize, side),
            std::array::from_fn(|k| if k == axis { side } else { 1 }),
        ),
        _ => (Grid::blocks(&shape, [height, side]), [1, height, side]),
    };
    let grid = grid.unwrap();
    if input.0.is_empty() {
        return;
    }

    let bytes = &mut input.0.iter().copied().cycle();
    let mut optional =
        |bit: u8, dtype, count| (flags >> bit & 1 == 1).then(|| Stored::take(bytes, dtype, count));
    let [multiplier, divisor] = [2, 3].map(|bit| optional(bit, F32, 1).map(|it| it.2[0]));
    let (zeros, biases) =
        (optional(4, zero, grid.scale_count()), optional(5, bias, grid.scale_count()));
    let stored = Stored::take(bytes, scale, grid.scale_count());
    let count = grid.element_count();
    let (values, codes) = (Stored::take(bytes, wide, count), Stored::take(bytes, narrow, count));

    let mut scales = Scales::new(grid, stored.borrow()).unwrap();
    scales = zeros.as_ref().map_or(scales, |it| scales.zero_points(it.borrow()).unwrap());
    scales = biases.as_ref().map_or(scales, |it| scales.biases(it.borrow()).unwrap());
    scales = multiplier.map_or(scales, |it| scales.global_multiplier(it as f32));
    scales = divisor.map_or(scales, |it| scales.global_divisor(it as f32));
    let scaling = |index| {
        let i = scale_index(&shape, &block, index);
        let [zero, bias] = [&zeros, &biases].map(|it| it.as_ref().map(|it| it.2[i]));
        Scaling { scale: stored.2[i], zero, multiplier, divisor, bias }
    };

    let outcomes =
        Vec::from_iter((0..count).map(|i| scaling(i).decode(codes.2[i], wide, Overflow::Native)));
    let overflowed = outcomes.iter().filter(|it| it.overflowed).count() as u64;
    let decoded = reference::pack(wide, outcomes.iter().map(|it| it.bits));
    let encoded = Vec::from_iter((0..count).map(|i| scaling(i).encode(values.2[i], narrow)));
    let refused = encoded.iter().position(Option::is_none).map(|i| i as u64);
    let encoded = reference::pack(narrow, encoded.into_iter().flatten());
    for backend in Backend::available() {
        let mut dst = vec![0xa5; values.1.len()];
        let decoder = Decoder::new(narrow, wide).unwrap().backend(backend);
        assert_eq!(decoder.run_counting(&scales, &codes.1, &mut dst), Ok(overflowed));
        assert_eq!(dst, decoded);

        let mut dst = vec![0xa5; codes.1.len()];
        let result =
            Encoder::new(wide, narrow).unwrap().backend(backend).run(&scales, &values.1, &mut dst);
        assert_eq!(result.err().map(|error| error.index().unwrap()), refused);
        assert!(refused.is_some() || dst == encoded);
    }

    let recipe = match flags >> 6 {
        0 => Recipe::symmetric(narrow, wide),
        1 => Recipe::mx(F4E2M1, MxRule::Nearest),
        2 => Recipe::block_fp8(F32),
        _ => Recipe::nvfp4(100.0),
    };
    check_choice(recipe.unwrap(), grid, &values);
    let recipe = if flags >> 6 == 3 { Recipe::nvfp4(100.0) } else { Recipe::symmetric(I4, wide) };
    let importance = Stored::take(bytes, F32, 8).2.into_iter().map(|it| it.abs().min(1e38) as f32);
    let importance = (flags >> 5 & 1 == 1).then(|| Vec::from_iter(importance));
    check_search(recipe.unwrap(), flags >> 6 == 2, &values, importance.as_deref());
}

/// Searches groups of eight.
fn check_search(recipe: Recipe, has_zeros: bool, values: &Stored, importance: Option<&[f32]>) {
    let count = values.2.iter().take_while(|value| value.is_finite()).count() / 8;
    let src = Values::new(values.0, &values.1[..count * values.0.bits() as usize]);
    let (dtype, codes) = (recipe.scale_dtype(), recipe.code_dtype());
    let choose = |search: Option<ScaleSearch<'_>>| {
        let [mut scales, mut zeros] = [dtype, I4].map(|it| vec![0; it.storage_len(count).unwrap()]);
        let grid = Grid::groups(&[8 * count], 0, 8).unwrap();
        match (search, has_zeros) {
            (None, false) => recipe.choose(grid, src, &mut scales),
            (None, true) => recipe.choose_with_zero_points(grid, src, &mut scales, &mut zeros),
            (Some(search), false) => search.choose(src, &mut scales),
            (Some(search), true) => search.choose_with_zero_points(src, &mut scales, &mut zeros),
        }
        .unwrap();
        [(dtype, scales), (I4, zeros)]
            .map(|(to, it)| Stored::take(&mut it.into_iter(), to, count).2)
    };
    let mut results = Backend::available().map(|backend| {
        let search = ScaleSearch::new(recipe.backend(backend), 8).unwrap();
        choose(Some(importance.map_or(search, |it| search.importance(it).unwrap())))
    });
    let (plain, searched) = (choose(None), results.next().unwrap());
    assert!(results.all(|other| other == searched), "the back ends differ");

    // The weights as the search documents them.
    let columns = importance.unwrap_or(&[1.0; 8]);
    let greatest = f64::from(columns.iter().fold(1e-30, |most, it| it.max(most)));
    let weights =
        Vec::from_iter(columns.iter().map(|&it| f64::from(it) / greatest + 0.5_f64.powi(16)));
    for (group, values) in values.2.chunks(8).take(count).enumerate() {
        let sum = |term: &dyn Fn(f64) -> f64| -> f64 {
            values.iter().zip(&weights).map(|(&value, weight)| term(value).powi(2) * weight).sum()
        };
        let [plain, searched] = [&plain, &searched].map(|[scales, zeros]| {
            let (scale, zero) = (scales[group], Some(zeros[group]));
            assert!(scale.is_finite() && scale > 0.0);
            let divisor = (codes == F4E2M1).then_some(100.0);
            let scaling = Scaling { scale, zero, multiplier: None, divisor, bias: None };
            let error = |value| {
                let code = value_of(codes, scaling.encode(value, codes).unwrap());
                value - f64::from_bits(scaling.decode(code, F64, Overflow::Native).bits)
            };
            sum(&error).sqrt()
        });
        // The search works in `f32`.
        assert!(searched <= plain + 1e-6 * sum(&|value| value).sqrt(), "{searched} > {plain}");
    }
}

fn check_choice(recipe: Recipe, grid: Grid, values: &Stored) {
    let (dtype, count) = (recipe.scale_dtype(), grid.scale_count());
    let refused = values.2.iter().position(|value| !value.is_finite()).map(|i| i as u64);
    let mut results = Vec::new();
    for backend in Backend::available() {
        let mut scales = vec![0; dtype.storage_len(count).unwrap()];
        let result = recipe.backend(backend).choose(grid, values.borrow(), &mut scales);
        assert_eq!(result.err().map(|error| error.index().unwrap()), refused);
        results.extend(
            refused.is_none().then(|| Stored::take(&mut scales.into_iter(), dtype, count).2),
        );
    }
    assert!(results.iter().flatten().all(|&scale| scale.is_finite() && scale > 0.0));
    assert!(results.windows(2).all(|pair| pair[0] == pair[1]), "the back ends differ");
}

fn seeds() -> Vec<Vec<u8>> {
    let numbers = [0.37_f32, 1.5, 0.25, -2.5, 0.0117, 3.0, 1.0].map(f32::to_le_bytes).concat();
    let header = |n: u8| [n, n / 3, n / 2, 0, 0, 1, 2, n, 2, n / 5, 1, n.wrapping_mul(37)];
    (0..=255).map(|n| [&header(n)[..], &numbers].concat()).collect()
}

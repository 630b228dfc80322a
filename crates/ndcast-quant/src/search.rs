//! Searching for the scales of groups of 4-bit codes.

use ndcast_dtype::DType;
use ndcast_kernels::internal::scaled::{self, Grouping, Nibbles};

use crate::error::{Cause, check_importance, check_wide, whole_units};
use crate::peaks::WINDOW;
use crate::recipe::{Rule, store};
use crate::values::span;
use crate::{Error, Grid, Recipe, Values};

/// Chooses each group's scale by trying nine, and keeping the one with the least squared error.
///
/// The first is the [`Recipe`]'s, so no group's error is greater than with that, but for the
/// rounding of `f32` sums. A group is a run of neighbours, and its result depends only on its own
/// values and importances: not on the CPU, nor on how a tensor is split between calls.
///
/// ```
/// use ndcast_dtype::DType;
/// use ndcast_quant::{Grid, Recipe, ScaleSearch, Values};
///
/// let weights = Values::of(&[4.0_f32, 3.0, -3.0, 2.0, 1.5, 3.0, -0.5, 1.0]);
/// let (recipe, mut plain, mut searched) = (Recipe::nvfp4(1.0)?, [0], [0]);
/// recipe.choose(Grid::tensor(&[8])?, weights, &mut plain)?;
/// ScaleSearch::new(recipe, 8)?.choose(weights, &mut searched)?;
/// assert_eq!((plain, searched), ([0x33], [0x38])); // 0.6875, and 1, which loses nothing
/// # Ok::<(), ndcast_quant::Error>(())
/// ```
#[derive(Clone, Copy, Debug)]
pub struct ScaleSearch<'a> {
    recipe: Recipe,
    group_len: usize,
    codes: Nibbles,
    global: f32,
    importance: Option<&'a [f32]>,
}

impl<'a> ScaleSearch<'a> {
    /// A search that starts from `recipe`, on its back end, and to which every column matters equally.
    ///
    /// # Errors
    ///
    /// If the recipe is neither [`nvfp4`](Recipe::nvfp4) nor [`symmetric`](Recipe::symmetric) with
    /// `i4` codes, or `group_len` is not a positive multiple of 8.
    pub fn new(recipe: Recipe, group_len: usize) -> Result<Self, Error> {
        let (codes, global) = match (recipe.rule, recipe.code_dtype()) {
            (Rule::Symmetric, DType::I4) => (Nibbles::Integers, 1.0),
            (Rule::Nvfp4 { divisor }, _) => (Nibbles::Floats, divisor),
            _ => return Err(Error(Cause::Unsupported("only int4 and NVFP4 have a search"))),
        };
        if group_len == 0 || !group_len.is_multiple_of(8) {
            return Err(Error(Cause::Shape("a search takes groups of a multiple of 8 values")));
        }
        Ok(Self { recipe, group_len, codes, global, importance: None })
    }

    /// Weights each column's squared error, as an importance matrix does. The values must then be
    /// whole rows.
    ///
    /// Only the ratios within a group matter. Each column also gets 2⁻¹⁶ of its group's greatest
    /// weight, so one with a weight of zero keeps roughly its value.
    ///
    /// # Errors
    ///
    /// If the columns are not one or more whole groups, or a weight is negative or not finite.
    pub fn importance(self, columns: &'a [f32]) -> Result<Self, Error> {
        check_importance(columns, self.recipe.code_dtype().name(), self.group_len)?;
        Ok(Self { importance: Some(columns), ..self })
    }

    /// Writes a scale for each group of `values` to `scales`.
    ///
    /// # Errors
    ///
    /// As for [`Recipe::choose`], and if the values are not whole groups, or whole rows of the
    /// importance.
    pub fn choose(&self, values: Values<'_>, scales: &mut [u8]) -> Result<(), Error> {
        let grid = self.grid(values)?;
        self.recipe.choose(grid, values, scales)?;
        self.improve(grid, values, scales, None);
        Ok(())
    }

    /// Writes a scale and a zero point for each group.
    ///
    /// # Errors
    ///
    /// As for [`choose`](Self::choose) and [`Recipe::choose_with_zero_points`].
    pub fn choose_with_zero_points(
        &self,
        values: Values<'_>,
        scales: &mut [u8],
        zero_points: &mut [u8],
    ) -> Result<(), Error> {
        let grid = self.grid(values)?;
        self.recipe.choose_with_zero_points(grid, values, scales, zero_points)?;
        self.improve(grid, values, scales, Some(zero_points));
        Ok(())
    }

    fn grid(&self, values: Values<'_>) -> Result<Grid, Error> {
        check_wide("values to encode", values.dtype)?;
        let size = values.dtype.bits() as usize / 8;
        let unit = self.importance.map_or(self.group_len, <[_]>::len);
        whole_units("values", values.bytes.len(), size.saturating_mul(unit))?;
        Grid::groups(&[values.bytes.len() / size], 0, self.group_len)
    }

    /// Replaces the recipe's choices by any that are better.
    fn improve(
        &self,
        grid: Grid,
        values: Values<'_>,
        scales: &mut [u8],
        mut zero_points: Option<&mut [u8]>,
    ) {
        let (scale, backend, len) =
            (self.recipe.scale_dtype(), self.recipe.backend, self.group_len);
        let codes = if zero_points.is_some() { Nibbles::ShiftedIntegers } else { self.codes };
        let Self { global, importance, .. } = *self;
        let grouping = Grouping { from: values.dtype, len, codes, scale, global, importance };
        let (mut wide, mut zeros) = ([0.0; WINDOW], [0.0; WINDOW]);
        for first in (0..grid.scale_count()).step_by(WINDOW) {
            let count = WINDOW.min(grid.scale_count() - first);
            let (wide, zeros) = (&mut wide[..count], &mut zeros[..count]);
            Values::new(scale, scales).read(backend, first, wide);
            if let Some(stored) = &zero_points {
                Values::new(DType::I4, stored).read(backend, first, zeros);
            }
            let values = &values.bytes[span(values.dtype.bits(), first * len, count * len)];
            scaled::search(backend, &grouping, first, values, wide, zeros);
            store(wide, scale, &mut scales[span(scale.bits(), first, count)], backend);
            if let Some(stored) = &mut zero_points {
                store(zeros, DType::I4, &mut stored[span(4, first, count)], backend);
            }
        }
    }
}

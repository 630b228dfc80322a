//! The scaled casts that are timed. `release.rs` compiles this file against the last release too.
//!
//! The narrow side of each is the codes, then the scales, then any global multiplier.

use anyhow::Result;
use ndcast::Backend;
use ndcast::DType::{self, *};
use ndcast::quant::{Decoder, Encoder, Grid, MxRule, Recipe, Scales, Values};

pub(crate) const SHAPE: [usize; 2] = [128, 1024];
pub(crate) const COUNT: usize = SHAPE[0] * SHAPE[1];

const AFFINE_SCALE: f32 = 0.0007;
pub(crate) const AFFINE_ZERO: i8 = 3;

#[derive(Clone, Copy)]
pub(crate) struct Scheme {
    pub(crate) name: &'static str,
    pub(crate) wide: DType,
    /// `None` for the affine cast, whose scale and zero point are given.
    pub(crate) recipe: Option<Recipe>,
    /// The rows and columns that share a scale.
    pub(crate) block: [usize; 2],
    pub(crate) divisor: f32,
}

impl Scheme {
    pub(crate) fn all(global: f32) -> Result<Vec<Self>> {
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
    pub(crate) fn dtypes(&self) -> [DType; 2] {
        self.recipe.map_or([I8, F32], |recipe| [recipe.code_dtype(), recipe.scale_dtype()])
    }

    pub(crate) fn grid(&self) -> Grid {
        Grid::blocks(&SHAPE, self.block).unwrap()
    }

    /// The bytes of the codes and of the scales.
    pub(crate) fn lens(&self) -> [usize; 2] {
        let [codes, scales] = self.dtypes();
        [codes.storage_len(COUNT), scales.storage_len(self.grid().scale_count())]
            .map(Option::unwrap)
    }

    fn scales<'a>(&self, stored: &'a [u8]) -> Result<Scales<'a>> {
        let scales = Scales::new(self.grid(), Values::new(self.dtypes()[1], stored))?;
        Ok(match self.recipe {
            Some(_) => scales.global_divisor(self.divisor),
            None => scales.zero_points(Values::of(&[AFFINE_ZERO]))?,
        })
    }

    pub(crate) fn encode(&self, backend: Backend, values: &[u8], narrow: &mut [u8]) -> Result<()> {
        let (codes, stored) = narrow.split_at_mut(self.lens()[0]);
        match self.recipe {
            Some(recipe) => recipe.backend(backend).choose(
                self.grid(),
                Values::new(self.wide, values),
                stored,
            )?,
            None => stored.copy_from_slice(&AFFINE_SCALE.to_ne_bytes()),
        }
        let encoder = Encoder::new(self.wide, self.dtypes()[0])?.backend(backend);
        Ok(encoder.run(&self.scales(stored)?, values, codes)?)
    }

    pub(crate) fn decode(&self, backend: Backend, narrow: &[u8], values: &mut [u8]) -> Result<u64> {
        let (codes, stored) = narrow.split_at(self.lens()[0]);
        let decoder = Decoder::new(self.dtypes()[0], self.wide)?.backend(backend);
        Ok(decoder.run_counting(&self.scales(stored)?, codes, values)?)
    }
}

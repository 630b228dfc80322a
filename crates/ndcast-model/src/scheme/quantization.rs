//! The tensors that a weight becomes under a scheme.

use ndcast_dtype::DType;
use ndcast_quant::{MxRule, Recipe};

use super::table::{Cover, Experts, Row, Scales, Scheme};
use crate::architecture::{Trait, fails_in_vllm, has_trait};
use crate::error::{Error, ErrorKind, Result};

/// A scheme, with the size of its groups or blocks.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Quantization {
    scheme: Scheme,
    pub(super) cover: Cover,
    /// Whether it is gpt-oss's own layout, in which stacks of experts are quantised and nothing else is.
    pub(super) is_for_stacks: bool,
}

/// One of the tensors that a weight becomes.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct StoredPart {
    /// What is in it.
    pub holds: Holds,
    /// What follows the weight's name.
    pub ending: &'static str,
    /// The dtype that a file declares.
    pub dtype: DType,
    /// Its extents.
    pub extents: Vec<usize>,
}

/// What a [`StoredPart`] holds.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Holds {
    /// The codes, packed.
    Codes,
    /// A scale for each block.
    Scales,
    /// A zero point for each block, packed.
    ZeroPoints,
    /// The scale over the scales.
    GlobalScale,
    /// The weight's rows and columns.
    Shape,
}

impl Quantization {
    /// `size` is the length of a group or the side of a block, if it is not the usual one.
    ///
    /// # Errors
    /// If the scheme cannot have that size.
    pub fn new(scheme: Scheme, size: Option<usize>) -> Result<Self> {
        let Row { cover, scales, .. } = scheme.row();
        let cover = match (cover, scales, size) {
            (_, _, None) => Ok(cover),
            (Cover::Group(_), Scales::Symmetric | Scales::Asymmetric, Some(len @ 1..=65_536))
                if len % 8 == 0 =>
            {
                Ok(Cover::Group(len))
            }
            (Cover::Group(_), Scales::Symmetric | Scales::Asymmetric, _) => {
                Err("a group's size must be a multiple of 8, up to 65536")
            }
            (Cover::Square(_), _, Some(side @ 16..)) => Ok(Cover::Square(side)),
            (Cover::Square(_), ..) => Err("a block's side must be at least 16"),
            (Cover::Group(usual), _, Some(len)) if len == usual => Ok(cover),
            _ => Err("only the int4 schemes and fp8-block take a group size"),
        };
        Ok(Self {
            scheme,
            is_for_stacks: false,
            cover: cover.map_err(|fault| Error::new(ErrorKind::Options, fault))?,
        })
    }

    /// The same, in the layout that a model of this type is loaded from.
    #[must_use]
    pub fn for_model(self, model_type: &str) -> Self {
        Self {
            is_for_stacks: self.scheme == Scheme::Mxfp4
                && has_trait(model_type, Trait::Mxfp4Stacks),
            ..self
        }
    }

    /// The same, with the largest size that servers run and that suits matrices of these shapes.
    #[must_use]
    pub fn sized_for(self, shapes: &[[usize; 2]], is_loaded: bool) -> Self {
        let sized = [128, 64, 32]
            .map(|size| Self::new(self.scheme, Some(size)).ok().filter(|_| !self.needs_bf16()));
        let held = |it: &Self| {
            shapes
                .iter()
                .filter(|&&shape| it.fits(shape, is_loaded))
                .map(|[rows, cols]| (rows * cols) as f64)
                .sum::<f64>()
        };
        // The fastest kernels take only squares of 128, which is worth leaving a few weights for.
        let share = if let Cover::Square(_) = self.cover { 0.9 } else { 1.0 };
        let enough = sized[2].as_ref().map_or(0.0, held) * share;
        sized.into_iter().flatten().find(|it| held(it) >= enough).unwrap_or(self)
    }

    /// Whether it is gpt-oss's own layout, in which stacks of experts are quantised and nothing else is.
    pub fn is_for_stacks(self) -> bool {
        self.is_for_stacks
    }

    /// Whether its config is compressed-tensors'.
    pub fn is_compressed_tensors(self) -> bool {
        !self.is_for_stacks && !self.scheme.row().format.is_empty()
    }

    /// The scheme.
    pub fn scheme(self) -> Scheme {
        self.scheme
    }

    /// How scales are chosen in a model of `dtype`, under a [global scale](Self::has_global_scale).
    ///
    /// # Errors
    /// If the dtype cannot hold scales, or the global scale is not positive.
    pub fn recipe(self, dtype: DType, global: Option<f32>) -> Result<Recipe, ndcast_quant::Error> {
        let Row { codes, scales, .. } = self.scheme.row();
        match scales {
            Scales::Symmetric | Scales::Asymmetric => Recipe::symmetric(codes, dtype),
            Scales::BlockFp8 => Recipe::block_fp8(DType::F32),
            Scales::PowersOfTwo => Recipe::mx(codes, MxRule::Nearest),
            Scales::TwoLevel => Recipe::nvfp4(global.unwrap_or(1.0)),
        }
    }

    /// Whether a [search](ndcast_quant::ScaleSearch) can improve on its recipe.
    pub fn has_search(self) -> bool {
        let Row { codes, scales, .. } = self.scheme.row();
        codes == DType::I4 || scales == Scales::TwoLevel
    }

    /// Whether each block has a zero point.
    pub fn has_zero_points(self) -> bool {
        self.scheme.row().scales == Scales::Asymmetric
    }

    /// Whether a second scale lies over those of the blocks. [Fused](crate::fused_set) weights share it.
    pub fn has_global_scale(self) -> bool {
        self.scheme.row().scales == Scales::TwoLevel
    }

    /// Whether compressed-tensors decodes it only to `bf16`, which the model must then be loaded as.
    pub fn needs_bf16(self) -> bool {
        matches!(self.scheme.row().scales, Scales::PowersOfTwo | Scales::TwoLevel)
    }

    /// Whether transformers is known to decode it in a model of this type.
    pub fn is_decoded_in(self, model_type: &str) -> bool {
        let is_packed = self.scheme.row().codes.bits() < 8;
        has_trait(model_type, Trait::Quantizes)
            && !(is_packed && has_trait(model_type, Trait::ReadsWeight))
            && !(self.scheme == Scheme::Fp8Block && has_trait(model_type, Trait::OwnLinear))
    }

    /// Whether vLLM is known to fail on it in a model of this type.
    pub fn fails_in_vllm(self, model_type: &str) -> bool {
        fails_in_vllm(model_type, self.scheme.name())
    }

    /// Whether transformers reads experts that are stored one by one, and are `quantized` or are not.
    pub fn reads_experts(self, model_type: &str, quantized: bool) -> bool {
        if has_trait(model_type, Trait::ReadsOnlyStacks)
            || has_trait(model_type, Trait::LinearExperts)
        {
            return has_trait(model_type, Trait::LinearExperts) && self.is_compressed_tensors();
        }
        [Experts::Any, if quantized { Experts::Quantized } else { Experts::Plain }]
            .contains(&self.scheme.row().experts)
    }

    /// The rows and columns that share a scale, in a matrix of this shape.
    pub fn block(self, [rows, cols]: [usize; 2]) -> [usize; 2] {
        match self.cover {
            Cover::Tensor => [rows, cols],
            Cover::Row => [1, cols],
            Cover::Group(len) => [1, len],
            Cover::Square(side) => [side, side],
        }
    }

    /// Whether it can hold a matrix of this shape. If transformers is to load it, squares must be
    /// whole too, since it works their side out from the shapes.
    pub fn fits(self, shape: [usize; 2], is_loaded: bool) -> bool {
        let (block, may_be_short) =
            (self.block(shape), matches!(self.cover, Cover::Square(_)) && !is_loaded);
        may_be_short || (shape[0].is_multiple_of(block[0]) && shape[1].is_multiple_of(block[1]))
    }

    /// The tensors that a matrix of this shape becomes, when its scales have `scale_dtype`. Its rows are
    /// those of so many `experts`, if it is a stack.
    pub fn parts(
        self,
        shape @ [rows, cols]: [usize; 2],
        experts: usize,
        scale_dtype: DType,
    ) -> Vec<StoredPart> {
        let Row { codes, stored, scales, .. } = self.scheme.row();
        let (per_word, [height, width]) =
            ((stored.bits() / codes.bits()) as usize, self.block(shape));
        let grid = if self.cover == Cover::Tensor {
            vec![1]
        } else {
            vec![rows.div_ceil(height), cols.div_ceil(width)]
        };
        let scale_dtype = if scale_dtype == DType::F8E8M0 { DType::U8 } else { scale_dtype };
        let part = |holds, ending, dtype, extents| StoredPart { holds, ending, dtype, extents };
        if self.is_for_stacks {
            let grid = vec![experts, rows / experts, cols / width];
            return vec![
                part(Holds::Codes, "_blocks", stored, [&grid[..], &[width / per_word]].concat()),
                part(Holds::Scales, "_scales", scale_dtype, grid),
            ];
        }
        let mut parts = vec![
            part(
                Holds::Codes,
                if per_word > 1 { "_packed" } else { "" },
                stored,
                vec![rows, cols / per_word],
            ),
            part(
                Holds::Scales,
                if scales == Scales::BlockFp8 { "_scale_inv" } else { "_scale" },
                scale_dtype,
                grid,
            ),
        ];
        parts.extend(self.has_zero_points().then(|| {
            let words = vec![rows.div_ceil(per_word), cols.div_ceil(width)];
            part(Holds::ZeroPoints, "_zero_point", stored, words)
        }));
        parts.extend(
            (stored == DType::I32).then(|| part(Holds::Shape, "_shape", DType::I64, vec![2])),
        );
        parts.extend(
            self.has_global_scale()
                .then(|| part(Holds::GlobalScale, "_global_scale", DType::F32, vec![1])),
        );
        parts
    }
}

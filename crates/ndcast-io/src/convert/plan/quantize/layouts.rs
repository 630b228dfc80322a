//! The table of how each scheme is stored, and described in a config.

use ndcast_dtype::DType;
use ndcast_quant::{MxRule, Recipe};
use serde_json::{Value, json};

use crate::convert::scheme::Scheme;
use crate::error::Result;

pub(super) const USUAL_GROUP: usize = 128;

/// What one scale covers.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Cover {
    Tensor,
    Row,
    Group(usize),
    Square(usize),
}

pub(super) struct Layout {
    pub(super) scheme: Scheme,
    pub(super) codes: DType,
    /// The dtype that the codes are packed in.
    pub(super) stored: DType,
    pub(super) cover: Cover,
    /// compressed-tensors' name for it.
    format: &'static str,
}

impl Layout {
    pub(super) fn new(scheme: Scheme, group: usize) -> Self {
        use DType::{F4E2M1, F8E4M3Fn, I4, I8, I32, U8};

        let (codes, stored, cover, format) = match scheme {
            Scheme::Fp8Tensor => (F8E4M3Fn, F8E4M3Fn, Cover::Tensor, "float-quantized"),
            Scheme::Fp8Channel => (F8E4M3Fn, F8E4M3Fn, Cover::Row, "float-quantized"),
            Scheme::Fp8Block => (F8E4M3Fn, F8E4M3Fn, Cover::Square(group), ""),
            Scheme::Int8Channel => (I8, I8, Cover::Row, "int-quantized"),
            Scheme::Int4Group => (I4, I32, Cover::Group(group), "pack-quantized"),
            Scheme::Mxfp8 => (F8E4M3Fn, F8E4M3Fn, Cover::Group(32), "mxfp8-quantized"),
            Scheme::Mxfp4 => (F4E2M1, U8, Cover::Group(32), "mxfp4-pack-quantized"),
            Scheme::Nvfp4 => (F4E2M1, U8, Cover::Group(16), "nvfp4-pack-quantized"),
        };
        Self { scheme, codes, stored, cover, format }
    }

    /// How scales are chosen in a model of `dtype`. NVFP4's global scale is set when it is known.
    pub(super) fn recipe(&self, dtype: DType) -> Result<Recipe> {
        Ok(match self.scheme {
            Scheme::Fp8Block => Recipe::block_fp8(DType::F32),
            Scheme::Mxfp8 | Scheme::Mxfp4 => Recipe::mx(self.codes, MxRule::Nearest),
            Scheme::Nvfp4 => Recipe::nvfp4(1.0),
            _ => Recipe::symmetric(self.codes, dtype),
        }?)
    }

    /// Whether compressed-tensors decodes it only to `bf16`, which the model must then be loaded as.
    pub(super) fn needs_bf16(&self) -> bool {
        matches!(self.scheme, Scheme::Mxfp8 | Scheme::Mxfp4 | Scheme::Nvfp4)
    }

    pub(super) fn block(&self, [rows, cols]: [usize; 2]) -> [usize; 2] {
        match self.cover {
            Cover::Tensor => [rows, cols],
            Cover::Row => [1, cols],
            Cover::Group(len) => [1, len],
            Cover::Square(side) => [side, side],
        }
    }

    /// The `quantization_config` that says which modules are `quantized`, and which are `left`.
    pub(super) fn config(&self, quantized: &[&str], left: &[&str]) -> Value {
        let mut weights = json!({
            "num_bits": self.codes.bits(),
            "type": if self.codes.float_format().is_some() { "float" } else { "int" },
            "symmetric": true,
            "dynamic": false,
        });
        weights["strategy"] = match self.cover {
            Cover::Tensor => "tensor",
            Cover::Row => "channel",
            Cover::Group(len) => {
                weights["group_size"] = len.into();
                if self.scheme == Scheme::Nvfp4 { "tensor_group" } else { "group" }
            }
            Cover::Square(side) => {
                return json!({
                    "quant_method": "fp8",
                    "fmt": "e4m3",
                    "activation_scheme": "dynamic",
                    "weight_block_size": [side, side],
                    "modules_to_not_convert": left,
                });
            }
        }
        .into();
        match self.scheme {
            Scheme::Mxfp8 | Scheme::Mxfp4 => weights["scale_dtype"] = "torch.uint8".into(),
            Scheme::Nvfp4 => weights["scale_dtype"] = "torch.float8_e4m3fn".into(),
            _ => {}
        }
        let targets = super::layers::patterns(quantized);
        json!({
            "quant_method": "compressed-tensors",
            "format": self.format,
            "quantization_status": "compressed",
            "ignore": left,
            "config_groups": { "group_0": { "targets": targets, "format": self.format, "weights": weights } },
        })
    }
}

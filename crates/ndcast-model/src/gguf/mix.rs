//! llama.cpp's mixes: which type of block each tensor of a model takes.

use std::fmt::{self, Display};
use std::str::FromStr;

use ndcast_quant::gguf::TensorType;

use super::settings::Settings;
use crate::error::{Error, ErrorKind};

macro_rules! mixes {
    ($($variant:ident $name:literal $base:literal $file_type:literal,)*) => {
        /// One of llama.cpp's recipes for quantising a model. Most tensors take one type of block, and
        /// those that matter most take a larger one.
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
        #[non_exhaustive]
        #[expect(non_camel_case_types, reason = "these are llama.cpp's names")]
        pub enum Mix {
            $(#[doc = concat!("Mostly `", $base, "`.")] $variant,)*
        }

        impl Mix {
            /// Every mix.
            pub const ALL: &[Self] = &[$(Self::$variant),*];

            /// Its name, its usual type, and its `general.file_type`.
            fn row(self) -> (&'static str, &'static str, u32) {
                match self {
                    $(Self::$variant => ($name, $base, $file_type),)*
                }
            }
        }
    };
}

mixes! {
    Q8_0 "q8_0" "Q8_0" 7,
    Q6_K "q6_k" "Q6_K" 18,
    Q5_K_M "q5_k_m" "Q5_K" 17,
    Q5_K_S "q5_k_s" "Q5_K" 16,
    Q5_1 "q5_1" "Q5_1" 9,
    Q5_0 "q5_0" "Q5_0" 8,
    Q4_K_M "q4_k_m" "Q4_K" 15,
    Q4_K_S "q4_k_s" "Q4_K" 14,
    Q4_1 "q4_1" "Q4_1" 3,
    Q4_0 "q4_0" "Q4_0" 2,
    IQ4_NL "iq4_nl" "IQ4_NL" 25,
    IQ4_XS "iq4_xs" "IQ4_XS" 30,
    Q3_K_L "q3_k_l" "Q3_K" 13,
    Q3_K_M "q3_k_m" "Q3_K" 12,
    Q3_K_S "q3_k_s" "Q3_K" 11,
    Q2_K "q2_k" "Q2_K" 10,
    Q2_K_S "q2_k_s" "Q2_K" 21,
}

/// The type that stands in for each one whose blocks are too long for a tensor's rows.
const FALLBACKS: [(&str, &str); 6] = [
    ("Q2_K", "Q4_0"),
    ("Q3_K", "Q4_0"),
    ("Q4_K", "Q5_0"),
    ("Q5_K", "Q5_1"),
    ("Q6_K", "Q8_0"),
    ("IQ4_XS", "IQ4_NL"),
];

/// Words in the names of the matrices that llama.cpp needs in `f32`, in any architecture.
const F32_WORDS: &str = "_norm.weight ffn_gate_inp ssm_conv1d shortconv.conv position_embd token_types time_mix_first \
                         time_mix_w1 time_mix_w2 time_mix_decay_w time_mix_lerp_fused";

/// Words in the names of the other matrices that it does not quantise.
const UNQUANTIZED_WORDS: &str = "ffn_gate_tid2eid altup laurel per_layer_model_proj time_mix_w0 time_mix_v0 time_mix_v1 time_mix_v2 \
                                 time_mix_a0 time_mix_a1 time_mix_a2 time_mix_g1 time_mix_g2 attn_rel_b sam.pos_embd sam.neck. \
                                 sam.net_ .rel_pos .patch_embd .patch_merger conv_dw a.conv1d.";

/// Whether llama.cpp needs a tensor of floats in `f32`, whatever the rest of the model is in.
pub fn stays_f32(name: &str, extents: &[usize]) -> bool {
    let is_matrix = extents.iter().rev().skip(1).any(|&extent| extent > 1);
    !is_matrix || !name.ends_with("weight") || F32_WORDS.split(' ').any(|word| name.contains(word))
}

/// What a mix needs to know of a model.
struct Traits {
    layers: usize,
    experts: usize,
    /// Whether at least four query heads share each key head.
    has_few_keys: bool,
    /// Whether it is a Llama or a Qwen2 of 70 billion weights, whose values are few and matter much.
    is_70b: bool,
    has_imatrix: bool,
}

impl Mix {
    /// The name that [`Display`] prints and [`FromStr`] takes, such as `q4_k_m`.
    pub fn name(self) -> &'static str {
        self.row().0
    }

    /// The value of `general.file_type`.
    #[doc(hidden)]
    pub fn file_type(self) -> u32 {
        self.row().2
    }

    /// Whether it ruins a model unless an importance matrix guides it.
    pub fn needs_imatrix(self) -> bool {
        self == Self::Q2_K_S
    }

    /// The type of each of a model's tensors, which are given as names and extents; or none for one that
    /// is not quantised. It is `F16` if the rows are not whole blocks of any type.
    #[doc(hidden)]
    pub fn types(
        self,
        settings: &Settings<'_>,
        tensors: &[(&str, &[usize])],
        has_imatrix: bool,
    ) -> Vec<Option<TensorType>> {
        let count = |key| settings.own_count(key).unwrap_or(0);
        let (layers, heads) = (count("block_count"), count("attention.head_count"));
        let key_heads = settings.own_count("attention.head_count_kv").unwrap_or(heads);
        let architecture = settings.text("general.architecture");
        let is_70b = layers == 80
            && (architecture == Some("qwen2")
                || architecture == Some("llama") && heads != key_heads);
        let traits = Traits {
            layers,
            experts: count("expert_count"),
            has_few_keys: key_heads > 0 && heads >= 4 * key_heads,
            is_70b,
            has_imatrix,
        };

        let has_values = |name: &str| {
            ["attn_v.weight", "attn_qkv.weight", "attn_kv_b.weight"]
                .iter()
                .any(|it| name.contains(it))
        };
        let mut with_values: Vec<_> = tensors
            .iter()
            .filter(|(name, _)| has_values(name))
            .map(|&(name, _)| (layer_of(name), name))
            .collect();
        with_values.sort_unstable();
        let is_tied = tensors.iter().all(|&(name, _)| name != "output.weight");

        let type_of = |&(name, extents): &(&str, &[usize])| {
            if stays_f32(name, extents)
                || UNQUANTIZED_WORDS.split(' ').any(|word| name.contains(word))
            {
                return None;
            }
            let (base, row) = (self.row().1, *extents.last()?);
            let fits = |name: &&str| {
                TensorType::from_name(name).is_some_and(|it| row.is_multiple_of(it.block_len()))
            };
            let wanted = match with_values.binary_search(&(layer_of(name), name)) {
                _ if name == "output.weight"
                    || (is_tied
                        && matches!(name, "token_embd.weight" | "per_layer_token_embd.weight")) =>
                {
                    Some(if base == "Q8_0" || !fits(&base) { "Q8_0" } else { "Q6_K" })
                }
                Ok(at) => self.for_values(&traits, at, with_values.len()),
                _ if name.contains("attn_k.weight") => (traits.experts == 8).then_some("Q8_0"),
                _ if name.contains("attn_output.weight") => self.for_attention_output(&traits),
                _ if name.contains("ffn_down") => self.for_down(&traits, layer_of(name)),
                _ => None,
            };
            let wanted = wanted.unwrap_or(base);
            let fallback =
                FALLBACKS.iter().find(|(long, _)| *long == wanted).map(|&(_, short)| short);
            TensorType::from_name([wanted].into_iter().chain(fallback).find(fits).unwrap_or("F16"))
        };
        tensors.iter().map(type_of).collect()
    }

    /// For the one at a position among the `count` projections that give values.
    fn for_values(self, traits: &Traits, at: usize, count: usize) -> Option<&'static str> {
        let wanted = match self {
            _ if traits.experts == 8 => "Q8_0",
            Self::Q2_K | Self::Q2_K_S if traits.has_few_keys => "Q4_K",
            Self::Q2_K => "Q3_K",
            Self::Q3_K_M if at >= 2 => "Q4_K",
            Self::Q3_K_M | Self::Q3_K_L => "Q5_K",
            Self::IQ4_NL | Self::IQ4_XS if traits.has_few_keys => "Q5_K",
            Self::Q4_K_M | Self::Q5_K_M if takes_more_bits(at, count) => "Q6_K",
            Self::Q4_K_S if at < 4 => "Q5_K",
            _ => self.row().1,
        };
        Some(if traits.is_70b && matches!(wanted, "Q3_K" | "Q4_K") { "Q5_K" } else { wanted })
    }

    fn for_attention_output(self, traits: &Traits) -> Option<&'static str> {
        Some(match (self, traits.experts == 8) {
            (
                Self::Q2_K
                | Self::Q3_K_S
                | Self::Q3_K_M
                | Self::Q4_K_S
                | Self::Q4_K_M
                | Self::IQ4_NL
                | Self::IQ4_XS,
                true,
            )
            | (Self::Q3_K_L, false) => "Q5_K",
            (Self::Q2_K, false) => "Q3_K",
            (Self::Q3_K_M, false) => "Q4_K",
            _ => return None,
        })
    }

    fn for_down(self, traits: &Traits, layer: usize) -> Option<&'static str> {
        let is_early = layer < traits.layers / 8;
        Some(match self {
            Self::Q2_K => "Q3_K",
            Self::Q2_K_S if is_early => "Q4_K",
            Self::Q3_K_M if layer >= traits.layers / 16 => "Q4_K",
            Self::Q3_K_M | Self::Q3_K_L => "Q5_K",
            Self::Q4_K_M | Self::Q5_K_M if takes_more_bits(layer, traits.layers) => "Q6_K",
            Self::Q4_K_S if is_early => "Q5_K",
            Self::IQ4_NL | Self::IQ4_XS if is_early && !traits.has_imatrix => "Q5_K",
            Self::Q4_0 if is_early && traits.has_imatrix => "Q4_1",
            Self::Q5_0 if is_early && traits.has_imatrix => "Q5_1",
            _ => return None,
        })
    }
}

fn layer_of(name: &str) -> usize {
    name.strip_prefix("blk.").and_then(|rest| rest.split('.').next()?.parse().ok()).unwrap_or(0)
}

/// The first and the last eighth do, and every third between them.
fn takes_more_bits(at: usize, count: usize) -> bool {
    at < count / 8 || at as u64 >= 7 * count as u64 / 8 || (at - count / 8) % 3 == 2
}

impl Display for Mix {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.name())
    }
}

impl FromStr for Mix {
    type Err = Error;

    /// As in llama.cpp, `q4_k` is `q4_k_m`.
    fn from_str(text: &str) -> Result<Self, Error> {
        let name = text.trim().to_ascii_lowercase().replace('-', "_");
        let is_it = |mix: &Self| mix.name() == name || mix.name().strip_suffix("_m") == Some(&name);
        Self::ALL.iter().copied().find(is_it).ok_or_else(|| {
            let names: Vec<_> = Self::ALL.iter().map(|mix| mix.name()).collect();
            Error::new(
                ErrorKind::Options,
                format_args!("unknown mix {text:?}; the mixes are {}", names.join(", ")),
            )
        })
    }
}

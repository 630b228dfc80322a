//! The tensors that need full precision in a model whose loader is not known.

use std::collections::HashSet;

use ndcast_dtype::DType;

/// Words in the names of rotary frequencies, and of the biases by which routers choose experts.
const WORDS: [&str; 13] = [
    "inv_freq",
    "freqs_cis",
    "rotary_emb.freqs",
    "router_bias",
    "moe.gate.bias",
    "rope.freqs",
    "rope_freqs",
    "e_score_correction",
    "expert_bias",
    "exp_probs_b",
    "router.bias",
    "mlp.gate.bias",
    "ffn.gate.bias",
];

/// How the frameworks end the name of a batch normalisation's mean.
const MEANS: [&str; 5] = ["running_mean", "moving_mean", "runningMean", "_mean", ".mean"];

/// The endings that only batch normalisation gives its tensors.
const BATCH_NORM: [&str; 10] = [
    "running_mean",
    "running_var",
    "runningMean",
    "runningVar",
    "moving_mean",
    "moving_var",
    "moving_variance",
    "_log10stdev",
    "_gamma",
    "_beta",
];

/// The endings that it shares with other layers.
const PARAMETERS: [&str; 7] = ["weight", "bias", "gamma", "beta", "mean", "var", "variance"];

/// What a checkpoint's names and dtypes say of which tensors are fragile.
#[derive(Debug)]
pub struct Fragile<'n> {
    /// The names of the layers that keep a running mean.
    batch_norms: HashSet<&'n str>,
    /// In a 16-bit checkpoint, a few wide tensors were left so on purpose.
    is_16_bit: bool,
}

impl<'n> Fragile<'n> {
    /// Takes each float tensor's name, dtype and number of elements.
    pub fn among(floats: impl Iterator<Item = (&'n str, DType, usize)>) -> Self {
        let (mut batch_norms, mut wide, mut narrow) = (HashSet::new(), 0_u128, 0_u128);
        for (name, dtype, count) in floats {
            batch_norms.extend(layer_before(name, &MEANS));
            match dtype.bits() {
                16 => narrow += count as u128,
                32.. => wide += count as u128,
                _ => {}
            }
        }
        Self { batch_norms, is_16_bit: wide * 10 < narrow }
    }

    /// Whether a tensor of `dtype` should keep its bits, when the model is narrowed.
    pub fn contains(&self, name: &str, dtype: DType) -> bool {
        let is_batch_norm = || {
            BATCH_NORM.iter().any(|ending| name.ends_with(ending))
                || layer_before(name, &PARAMETERS).is_some_and(|it| self.batch_norms.contains(it))
        };
        dtype.bits() >= 32
            && (self.is_16_bit || WORDS.iter().any(|word| name.contains(word)) || is_batch_norm())
    }
}

/// The name of a tensor's layer, if its own name has one of the `endings`.
fn layer_before<'n>(name: &'n str, endings: &[&str]) -> Option<&'n str> {
    let layer = endings.iter().find_map(|ending| name.strip_suffix(ending))?;
    Some(layer.trim_end_matches(['.', '_', '/']))
}

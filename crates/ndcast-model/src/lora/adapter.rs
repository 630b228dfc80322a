//! What each of an adapter's tensors is for.

use std::collections::BTreeMap;
use std::fmt;

use serde_json::Value;

use super::config::Config;
use super::names::Shapes;
use crate::error::{Error, Result};

/// The parts of one module's LoRA, in the order of [`Parts`].
#[derive(Clone, Copy)]
enum Part {
    A,
    B,
    Bias,
    Magnitudes,
}

type Parts<'t> = [Option<&'t str>; 4];

const ENDINGS: [(&str, Part); 7] = [
    (".lora_A.weight", Part::A),
    (".lora_B.weight", Part::B),
    (".lora_B.bias", Part::Bias),
    (".lora_embedding_A", Part::A),
    (".lora_embedding_B", Part::B),
    (".lora_magnitude_vector", Part::Magnitudes),
    (".lora_magnitude_vector.weight", Part::Magnitudes),
];

/// A LoRA adapter, as its config and its tensors' names and shapes describe it.
pub struct Adapter<'t> {
    pub(super) config: Config,
    pub(super) shapes: &'t Shapes<'t>,
    pub(super) layers: Vec<Layer<'t>>,
    /// The tensors that take the place of the base's, each after the name that it has in the model.
    pub(super) replacements: Vec<(String, &'t str)>,
}

/// One module's LoRA. The tensors go by their names in the adapter.
pub(super) struct Layer<'t> {
    pub(super) module: String,
    pub(super) a: &'t str,
    pub(super) b: &'t str,
    pub(super) bias: Option<&'t str>,
    pub(super) magnitudes: Option<&'t str>,
    pub(super) scale: f64,
    /// The extents of the product, with its outputs first.
    pub(super) shape: Vec<usize>,
}

impl<'t> Adapter<'t> {
    /// Takes the JSON of its config, its tensors, and what its products are to be multiplied by.
    ///
    /// # Errors
    /// If it is another kind of adapter or has a setting that is not known; or if a tensor is missing, is
    /// not known, or does not fit the others.
    pub fn new(config: &Value, shapes: &'t Shapes<'t>, strength: f64) -> Result<Self> {
        let config = Config::new(config)?;
        if shapes.is_empty() {
            return Err(Error::malformed("the adapter has no tensors"));
        }
        let (mut modules, mut replacements) = (BTreeMap::<_, Parts<'_>>::new(), Vec::new());
        for &key in shapes.keys() {
            let fault = |message: &str| Error::malformed(message).in_tensor(key);
            let name =
                key.strip_prefix("base_model.model.").unwrap_or(key).replace(".base_layer.", ".");
            let part =
                ENDINGS.iter().find_map(|&(end, part)| Some((name.strip_suffix(end)?, part)));
            if let Some((module, part)) = part {
                if modules.entry(module.to_owned()).or_default()[part as usize]
                    .replace(key)
                    .is_some()
                {
                    return Err(fault(
                        "another of the adapter's tensors has the same part to play",
                    ));
                }
            } else if name.contains(".lora_") {
                return Err(fault("it is no known part of a LoRA"));
            } else if !key.contains(".original_module.") {
                replacements.push((name.replace(".modules_to_save.", "."), key));
            } else if !shapes.contains_key(&*key.replace(".original_module.", ".")) {
                // PEFT may save a module as it was, beside the trained copy that takes its place.
                return Err(fault("the adapter lacks the trained copy of it"));
            }
        }
        let layers = modules.into_iter().map(|(module, parts)| {
            let first = parts.into_iter().flatten().next().unwrap_or_default();
            let layer =
                Layer::new(module, parts, &config, shapes).map_err(|it| it.in_tensor(first))?;
            Ok(Layer { scale: layer.scale * strength, ..layer })
        });
        Ok(Self { layers: layers.collect::<Result<_>>()?, config, shapes, replacements })
    }

    /// Whether it has values that a strength does not scale: whole tensors, or DoRA's magnitudes.
    pub fn has_unscaled_tensors(&self) -> bool {
        self.config.is_dora
            || self.replacements.iter().any(|(_, key)| !key.ends_with(".base_layer.weight"))
    }
}

impl fmt::Debug for Adapter<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Adapter").field("shapes", self.shapes).finish_non_exhaustive()
    }
}

impl<'t> Layer<'t> {
    fn new(module: String, parts: Parts<'t>, config: &Config, shapes: &Shapes<'_>) -> Result<Self> {
        let [Some(a), Some(b), bias, magnitudes] = parts else {
            return Err(Error::malformed("the adapter lacks lora_A or lora_B for its module"));
        };
        if magnitudes.is_some() != config.is_dora {
            let (has, is_dora) = (if config.is_dora { "lacks" } else { "has" }, config.is_dora);
            return Err(Error::malformed(format_args!(
                "its module {has} DoRA's magnitudes, and use_dora is {is_dora}"
            )));
        }
        // A convolution's kernel is in A.
        let (rank, outputs, inputs) = match (shapes[a], shapes[b]) {
            ([rank, inputs @ ..], [outputs, inner, kernel @ ..])
                if rank == inner
                    && inputs.len() == kernel.len() + 1
                    && kernel.iter().all(|&it| it == 1) =>
            {
                (*rank, *outputs, inputs)
            }
            (of_a, of_b) => {
                return Err(Error::malformed(format_args!(
                    "its shape is {of_a:?}, which does not fit that of lora_B, {of_b:?}"
                )));
            }
        };
        for vector in bias.into_iter().chain(magnitudes) {
            let long = Vec::from_iter(shapes[vector].iter().filter(|&&it| it != 1));
            if !(long == [&outputs] || (long.is_empty() && outputs == 1)) {
                let message = format!(
                    "its shape is {:?}, where its layer has {outputs} outputs",
                    shapes[vector]
                );
                return Err(Error::malformed(message).in_tensor(vector));
            }
        }
        let (scale, shape) = (config.scale(&module, rank)?, [&[outputs], inputs].concat());
        Ok(Self { module, a, b, bias, magnitudes, scale, shape })
    }

    pub(super) fn is_embedding(&self) -> bool {
        self.a.ends_with("lora_embedding_A")
    }
}

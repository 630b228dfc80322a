//! Going through a checkpoint's tensors to find its quantised weights.

use std::collections::{HashMap, HashSet};

use ndcast_dtype::DType;

use super::conventions::{ACTIVATIONS, CONVENTIONS, LOOSE, is_companion};
use super::neighbours::{Neighbours, holds_codes};
use super::recognise;
use super::settings::{Documents, Settings};
use super::tensors::{Tensor, Tensors};
use super::weight::QuantizedWeight;
use crate::role::split;

/// Whether a tensor shows that its checkpoint may be quantised. If none does, nothing will be found.
pub fn may_be_quantized(name: &str, dtype: Option<DType>) -> bool {
    dtype.is_none_or(holds_codes)
        || is_companion(name)
        || name.contains(".quant_state.")
        || name.ends_with("_weight_qdata")
}

/// All that is quantised in a checkpoint.
#[derive(Debug, Default)]
pub struct Quantized {
    weights: Vec<QuantizedWeight>,
    loose: Vec<usize>,
    /// The position of each weight, by that of its codes.
    by_codes: HashMap<usize, usize>,
    is_declared: bool,
}

impl Quantized {
    /// Tells the weights by their tensors' names, dtypes and shapes, with the help of the documents.
    pub fn find(all: &[Tensor<'_>], documents: &Documents<'_>) -> Self {
        let (tensors, settings) = (Tensors::new(all), Settings::read(documents));
        let (mut weights, mut claimed) = (Vec::new(), HashSet::new());
        for convention in CONVENTIONS {
            for stem in all.iter().flat_map(|tensor| convention.stems_of_scale(tensor.name)) {
                let codes = tensors.position(&format!("{stem}{}", convention.codes));
                let is_taken = |&codes: &usize| {
                    !claimed.contains(&codes) && all[codes].dtype.is_ok_and(convention.accepts)
                };
                if let Some(codes) = codes.filter(is_taken) {
                    let weight = recognise::by_convention(
                        &tensors,
                        convention,
                        stem,
                        codes,
                        settings.as_ref(),
                    );
                    claimed.extend(weight.positions());
                    weights.push(weight);
                }
            }
        }

        let settings = settings.as_ref().ok();
        let is_declared = settings.is_some_and(|it| it.is_declared);
        let neighbours = Neighbours::new(all, &claimed);
        let is_closed = ["compressed-tensors", "fp8"]
            .contains(&&*settings.and_then(Settings::method).unwrap_or_default());
        weights.iter_mut().for_each(|weight| neighbours.attach(weight, is_closed));
        let free = (0..all.len()).filter(|position| !claimed.contains(position));
        weights.extend(free.filter_map(|position| neighbours.unexplained(position, is_declared)));
        weights
            .extend((0..all.len()).filter_map(|position| recognise::in_blocks(&tensors, position)));
        claimed.extend(weights.iter().flat_map(QuantizedWeight::positions));

        weights.sort_by(|a, b| a.name().cmp(b.name()));
        for namesakes in weights.chunk_by_mut(|a, b| a.name() == b.name()) {
            if namesakes.len() > 1 {
                let fault = "another quantised weight has the same name";
                namesakes.iter_mut().for_each(|weight| weight.refuse(fault.to_owned()));
            }
        }

        // Some models have vectors of these names among their own parameters.
        let is_loose = |tensor: &Tensor<'_>| {
            let (leaf, is_scalar) = (split(tensor.name).1, tensor.shape.element_count() <= 1);
            leaf == "scaled_fp8"
                || ACTIVATIONS.contains(&leaf) && is_scalar
                || LOOSE.contains(&leaf)
                    && (is_scalar || settings.is_some_and(Settings::has_cache_scales))
        };
        let loose = (0..all.len())
            .filter(|at| !weights.is_empty() && !claimed.contains(at) && is_loose(&all[*at]));
        let by_codes = weights.iter().map(QuantizedWeight::codes_position).zip(0..).collect();
        Self { loose: loose.collect(), by_codes, weights, is_declared }
    }

    /// The weights, sorted by name.
    pub fn weights(&self) -> &[QuantizedWeight] {
        &self.weights
    }

    /// The positions of the markers and activation scales that belong to no one weight.
    pub fn loose(&self) -> &[usize] {
        &self.loose
    }

    /// Whether a config or the metadata says that the model is quantised.
    pub fn is_declared(&self) -> bool {
        self.is_declared
    }

    /// Which of the weights has this name.
    pub fn named(&self, name: &str) -> Option<usize> {
        self.weights.binary_search_by_key(&name, QuantizedWeight::name).ok()
    }

    /// Which of the weights has its codes in the tensor at `position`.
    pub fn with_codes_at(&self, position: usize) -> Option<usize> {
        self.by_codes.get(&position).copied()
    }
}

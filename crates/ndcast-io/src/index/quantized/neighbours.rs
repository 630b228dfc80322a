//! The tensors beside a weight that no convention accounts for. New conventions keep appearing, and
//! a scale that is overlooked gives wrong values with no other sign.

use std::collections::{HashMap, HashSet};

use ndcast_dtype::{DType, Kind};

use super::QuantizedWeight;
use super::conventions::LOOSE;
use crate::index::Entry;

/// The entries that are part of no weight, by the module that each belongs to.
pub(super) struct Neighbours<'e> {
    entries: &'e [Entry],
    /// Only the scalars, and those that are named as scales are.
    by_module: HashMap<&'e str, Vec<usize>>,
    /// For each module, a tensor that a plain layer would not have, whatever it is called.
    strangers: HashMap<&'e str, usize>,
}

impl<'e> Neighbours<'e> {
    pub(super) fn new(entries: &'e [Entry], claimed: &HashSet<usize>) -> Self {
        let (mut by_module, mut strangers) = (HashMap::<_, Vec<_>>::new(), HashMap::new());
        for (position, entry) in entries.iter().enumerate() {
            let (module, leaf) = split(entry.key());
            if !claimed.contains(&position) {
                strangers.extend(modules_it_may_scale(entry).map(|module| (module, position)));
            }
            let is_scalar =
                entry.shape().element_count() == 1 && !matches!(leaf, "bias" | "weight");
            if !claimed.contains(&position) && (is_scalar || is_scale(entry)) {
                // AWQ scales an activation function's output, and so the next layer's input.
                let is_activation =
                    leaf == "scales" && ["act", "gelu_impl"].contains(&split(module).1);
                by_module
                    .entry(if is_activation { split(module).0 } else { module })
                    .or_default()
                    .push(position);
            }
        }
        Self { entries, by_module, strangers }
    }

    /// The positions of the neighbours of the weight `name`: the other tensors of its module, if it
    /// is that module's `weight`, and otherwise those that are named after it.
    fn of(&self, name: &str) -> impl Iterator<Item = usize> {
        let (module, leaf) = split(name);
        let is_own = move |&position: &usize| {
            let key = self.entries[position].key();
            let is_named_after = key.strip_prefix(name).is_some_and(|rest| rest.starts_with('_'));
            key != name
                && split(key).0 == module
                && (matches!(leaf, "weight" | "kernel") || is_named_after)
        };
        self.in_module(module).filter(is_own).chain(self.in_module(name))
    }

    fn in_module(&self, module: &str) -> impl Iterator<Item = usize> + use<'_> {
        // No module has more, and a flat list of names must not take quadratic time.
        self.by_module.get(module).into_iter().flatten().copied().take(64)
    }

    /// Gives a weight its other tensors, and makes it undecodable if one may bear on its values.
    /// None does if the config names a layout that `is_closed`: its loaders read no other tensor.
    pub(super) fn attach(&self, weight: &mut QuantizedWeight, is_closed: bool) {
        for position in Vec::from_iter(self.of(weight.name())) {
            let (entry, leaf) = (&self.entries[position], split(self.entries[position].key()).1);
            // Beside a weight that has its scale, a bare `scale` is the module's own parameter.
            if is_closed || !is_scale(entry) || leaf == "scale" || LOOSE.contains(&leaf) {
                weight.extras.push(position);
                continue;
            }
            weight.members.push((position, entry.key().into()));
            let is_for_activations =
                ["input", "output", "act"].iter().any(|it| leaf.starts_with(it));
            if !is_for_activations || entry.shape().element_count() > 1 {
                weight.refuse(format!("no known convention explains {:?}", entry.key()));
            }
        }

        let inputs = weight.shape().and_then(|shape| shape.extents().last().copied());
        let scales_inputs = |&position: &usize| {
            let entry = &self.entries[position];
            entry.key().ends_with(".scales") && Some(entry.shape().element_count()) == inputs
        };
        let block = split(split(weight.name()).0).0;
        if let Some(position) = self.in_module(block).find(scales_inputs) {
            let key = self.entries[position].key();
            weight.members.push((position, key.into()));
            weight.refuse(format!(
                "its inputs are divided by {key:?}, so a scale alone does not decode it"
            ));
        }
    }

    /// The weight that the entry at `position` is, if it holds codes whose scale cannot be applied.
    /// `is_declared` tells whether the config says that the model is quantised.
    pub(super) fn unexplained(
        &self,
        position: usize,
        is_declared: &dyn Fn() -> bool,
    ) -> Option<QuantizedWeight> {
        let entry = &self.entries[position];
        let (dtype, name) = (entry.dtype()?, entry.key());
        let is_float = dtype.kind() == Kind::Float;
        let is_weight = ["weight", "_proj", "W_q"].iter().any(|ending| name.ends_with(ending));
        if !holds_codes(entry) || is_scale(entry) || !(is_float || is_weight) {
            return None;
        }
        let mut weight = QuantizedWeight::unknown(position, entry);
        let is_matrix = is_float && split(name).1 == "weight" && entry.shape().rank() >= 2;
        let stranger = || self.strangers.get(split(name).0).copied().filter(|_| is_matrix);
        let scale = self.of(name).find(|&at| is_scale(&self.entries[at])).or_else(stranger);
        let scale = scale.map(|at| &self.entries[at]);
        weight.refuse(match scale {
            Some(scale) => {
                format!("{:?} may be its scale, by a convention that is not known", scale.key())
            }
            None if is_weight && (is_float || entry.shape().rank() >= 2) && is_declared() => {
                "the config says that the model is quantised, but no scale was found for it"
                    .to_owned()
            }
            None => return None,
        });
        self.attach(&mut weight, false);
        Some(weight)
    }
}

/// Whether an entry's dtype is one that codes are stored as.
pub(super) fn holds_codes(entry: &Entry) -> bool {
    entry.dtype().is_some_and(|dtype| match dtype {
        DType::Bool | DType::F8E8M0 => false,
        DType::U32 | DType::I32 => true,
        _ => dtype.bits() <= 8,
    })
}

/// The modules whose weight an entry may be the scale of, by no convention that is known.
fn modules_it_may_scale(entry: &Entry) -> impl Iterator<Item = &str> {
    let ((module, leaf), key) = (split(entry.key()), entry.key());
    let is_wide = entry.dtype().is_some_and(|it| it.kind() == Kind::Float && it.bits() >= 16);
    let own = (!module.is_empty() && !leaf.contains("bias")).then_some(module);
    let (parent, submodule) = split(module);
    let modules = [own, submodule.contains("quant").then_some(parent), key.strip_suffix("_scale")];
    modules.into_iter().flatten().filter(move |_| is_wide)
}

fn is_scale(entry: &Entry) -> bool {
    let leaf = split(entry.key()).1.to_ascii_lowercase();
    // Diffusion models have tables of this name among their own parameters.
    ["scal", "amax", "absmax", "smooth"].iter().any(|word| leaf.contains(word))
        && !leaf.starts_with("scale_shift")
}

/// A name's module, and its last part.
fn split(name: &str) -> (&str, &str) {
    name.rsplit_once('.').unwrap_or(("", name))
}

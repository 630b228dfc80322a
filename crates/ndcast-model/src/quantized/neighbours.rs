//! The tensors beside a weight that no convention accounts for. New conventions keep appearing, and
//! a scale that is overlooked gives wrong values with no other sign.

use std::collections::{HashMap, HashSet};

use ndcast_dtype::{DType, Kind};

use super::conventions::LOOSE;
use super::decoding::Factor;
use super::tensors::Tensor;
use super::weight::{QuantizedWeight, UNKNOWN};
use crate::role::split;

/// The names of the layers of an MLP that come before its activation, and of those that follow it.
const BEFORE_ACTIVATION: [&str; 6] =
    ["dense_h_to_4h", "up_proj", "gate_proj", "c_fc", "fc_in", "fc1"];
const AFTER_ACTIVATION: [&str; 6] =
    ["dense_4h_to_h", "down_proj", "down", "c_proj", "fc_out", "fc2"];

/// The tensors that are part of no weight, by the module that each belongs to.
pub(super) struct Neighbours<'e> {
    tensors: &'e [Tensor<'e>],
    /// Only the scalars, and those that are named as scales are.
    by_module: HashMap<&'e str, Vec<usize>>,
    /// For each module, a tensor that a plain layer would not have, whatever it is called.
    strangers: HashMap<&'e str, usize>,
}

impl<'e> Neighbours<'e> {
    pub(super) fn new(tensors: &'e [Tensor<'e>], claimed: &HashSet<usize>) -> Self {
        let (mut by_module, mut strangers) = (HashMap::<_, Vec<_>>::new(), HashMap::new());
        for (position, tensor) in tensors.iter().enumerate() {
            let (module, leaf) = split(tensor.name);
            if !claimed.contains(&position) {
                strangers.extend(modules_it_may_scale(tensor).map(|module| (module, position)));
            }
            let is_scalar = tensor.shape.element_count() == 1 && !matches!(leaf, "bias" | "weight");
            if !claimed.contains(&position) && (is_scalar || is_scale(tensor)) {
                let is_activation = is_activation_scale(tensor.name);
                by_module
                    .entry(if is_activation { split(module).0 } else { module })
                    .or_default()
                    .push(position);
            }
        }
        Self { tensors, by_module, strangers }
    }

    /// The positions of the neighbours of the weight `name`: the other tensors of its module, if it
    /// is that module's `weight`, and otherwise those that are named after it.
    fn of(&self, name: &str) -> impl Iterator<Item = usize> {
        let (module, leaf) = split(name);
        let is_own = move |&position: &usize| {
            let key = self.tensors[position].name;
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
            let (tensor, leaf) = (&self.tensors[position], split(self.tensors[position].name).1);
            // Beside a weight that has its scale, a bare `scale` is the module's own parameter.
            if is_closed || !is_scale(tensor) || leaf == "scale" || LOOSE.contains(&leaf) {
                weight.extras.push(position);
                continue;
            }
            weight.add_member(position, tensor);
            let is_for_activations =
                ["input", "output", "act"].iter().any(|it| leaf.starts_with(it));
            if !is_for_activations || tensor.shape.element_count() > 1 {
                weight.refuse(format!("no known convention explains {:?}", tensor.name));
            }
        }

        self.fold_activation_scales(weight);
    }

    /// AWQ may divide an activation's output by a vector, which comes to dividing the next layer's columns.
    fn fold_activation_scales(&self, weight: &mut QuantizedWeight) {
        let Some(&[outputs, inputs]) = weight.decoded().map(|it| it.shape.extents()) else {
            return;
        };
        let (block, layer) = split(split(weight.name()).0);
        let fits = |&position: &usize| {
            let tensor = &self.tensors[position];
            is_activation_scale(tensor.name) && tensor.shape.element_count() == inputs
        };
        let Some(position) =
            self.in_module(block).find(fits).filter(|_| !BEFORE_ACTIVATION.contains(&layer))
        else {
            return;
        };
        let (tensor, is_next) =
            (&self.tensors[position], outputs != inputs || AFTER_ACTIVATION.contains(&layer));
        weight.add_member(position, tensor);
        match &mut weight.values {
            Ok(values) if is_next && tensor.dtype.is_ok_and(|it| it.kind() == Kind::Float) => {
                values.decoded.factor = Some(Factor::ColumnDivisors(position));
            }
            _ => weight.refuse(format!(
                "its inputs may be divided by {:?}, so a scale alone may not decode it",
                tensor.name
            )),
        }
    }

    /// The weight that the tensor at `position` is, if it holds codes whose scale cannot be applied.
    /// `is_declared` is whether the config says that the model is quantised.
    pub(super) fn unexplained(
        &self,
        position: usize,
        is_declared: bool,
    ) -> Option<QuantizedWeight> {
        let tensor = &self.tensors[position];
        let (dtype, name) = (tensor.dtype.ok()?, tensor.name);
        let is_float = dtype.kind() == Kind::Float;
        let is_weight = ["weight", "_proj", "W_q"].iter().any(|ending| name.ends_with(ending));
        if !holds_codes(dtype) || is_scale(tensor) || !(is_float || is_weight) {
            return None;
        }

        let is_matrix = is_float && split(name).1 == "weight" && tensor.shape.rank() >= 2;
        let stranger = || self.strangers.get(split(name).0).copied().filter(|_| is_matrix);
        let scale = self.of(name).find(|&at| is_scale(&self.tensors[at])).or_else(stranger);
        let scale = scale.map(|at| &self.tensors[at]);
        let fault = match scale {
            Some(scale) => {
                format!("{:?} may be its scale, by a convention that is not known", scale.name)
            }
            None if is_weight && (is_float || tensor.shape.rank() >= 2) && is_declared => {
                "the config says that the model is quantised, but no scale was found for it"
                    .to_owned()
            }
            None => return None,
        };
        let mut weight = QuantizedWeight::new(name, UNKNOWN, Err(fault));
        weight.add_member(position, tensor);
        weight.has_plain_name = true;
        self.attach(&mut weight, false);
        Some(weight)
    }
}

/// Whether codes are stored as this dtype.
pub(super) fn holds_codes(dtype: DType) -> bool {
    match dtype {
        DType::Bool | DType::F8E8M0 => false,
        DType::U32 | DType::I32 => true,
        _ => dtype.bits() <= 8,
    }
}

fn is_activation_scale(name: &str) -> bool {
    let (module, leaf) = split(name);
    leaf == "scales" && ["act", "gelu_impl"].contains(&split(module).1)
}

/// The modules whose weight a tensor may be the scale of, by no convention that is known.
fn modules_it_may_scale<'t>(tensor: &Tensor<'t>) -> impl Iterator<Item = &'t str> {
    let ((module, leaf), key) = (split(tensor.name), tensor.name);
    let is_wide = tensor.dtype.is_ok_and(|it| it.kind() == Kind::Float && it.bits() >= 16);
    let own = (!module.is_empty() && !leaf.contains("bias")).then_some(module);
    let (parent, submodule) = split(module);
    let modules = [own, submodule.contains("quant").then_some(parent), key.strip_suffix("_scale")];
    modules.into_iter().flatten().filter(move |_| is_wide)
}

fn is_scale(tensor: &Tensor<'_>) -> bool {
    let leaf = split(tensor.name).1.to_ascii_lowercase();
    // Diffusion models have tables of this name among their own parameters.
    ["scal", "amax", "absmax", "smooth"].iter().any(|word| leaf.contains(word))
        && !leaf.starts_with("scale_shift")
}

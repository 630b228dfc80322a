//! From a tensor of codes to the weight that it is part of.

use ndcast_dtype::{DType, Kind};
use ndcast_quant::formula::{Formula, Zeros};
use ndcast_quant::gguf::BlockDecoder;
use ndcast_shape::Shape;

use super::conventions::{ACTIVATIONS, Convention};
use super::decoding::{Codes, Decoded, Decoding, Factor, as_matrices};
use super::found::Found;
use super::settings::Settings;
use super::tensors::{Fault, Tensors};
use super::weight::{GGUF, QuantizedWeight, Values};
use crate::architecture::{Trait, is_conv1d_name};

/// The weight whose tensors start with `stem`, and whose codes are at position `codes`.
pub(super) fn by_convention(
    tensors: &Tensors<'_>,
    convention: &Convention,
    stem: &str,
    codes: usize,
    settings: Result<&Settings<'_>, &Fault>,
) -> QuantizedWeight {
    let name = format!("{stem}{}", convention.decoded);
    let own = convention.scales.iter().chain(convention.others).map(|ending| (stem, ending));
    let module = name.strip_suffix("weight").into_iter();
    let activations =
        module.flat_map(|module| ACTIVATIONS.iter().map(move |ending| (module, ending)));
    let mut members = vec![(convention.codes, codes)];
    for (stem, &ending) in own.chain(activations) {
        let member =
            tensors.position(&format!("{stem}{ending}")).map(|position| (ending, position));
        members.extend(member.filter(|member| !members.contains(member)));
    }

    let found = Found { tensors, name: &name, members };
    let values =
        settings.map_err(Clone::clone).and_then(|settings| values(&found, convention, settings));
    let mut weight = QuantizedWeight::new(&name, convention.name, values);
    found
        .members
        .iter()
        .for_each(|&(_, position)| weight.add_member(position, &tensors.all[position]));
    let name_in_use = match settings {
        _ if convention.name == "torchao" => Some(found.module()),
        settings => settings.ok().and_then(|settings| settings.name_in_use(found.module())),
    };
    (weight.name_in_use, weight.has_plain_name) =
        (name_in_use.map(Into::into), convention.plain_codes);
    weight
}

fn values(
    found: &Found<'_>,
    convention: &Convention,
    settings: &Settings<'_>,
) -> Result<Values, Fault> {
    settings.check_method(convention.methods)?;
    settings.unknown.clone().map_or(Ok(()), Err)?;
    check_members(found, convention)?;
    let decoding = (convention.describe)(found, settings)?;
    check_dtypes(found, &decoding.formula)?;

    let scheme = decoding.scheme();
    let Decoding { shape, formula, is_transposed } = decoding;
    let is_conv1d = convention.replaces_conv1d
        && settings.has_trait(Trait::Conv1d)
        && is_conv1d_name(found.module());
    let (is_transposed, mut extents) = (is_transposed || is_conv1d, shape.extents().to_vec());
    if let ([.., rows, cols], true) = (&mut extents[..], is_transposed) {
        std::mem::swap(rows, cols);
    } else if is_transposed {
        return Err("it is a Conv1D layer's weight, and is not a matrix".to_owned());
    }
    let decoded =
        Decoded { codes: Codes::Scaled(Box::new(formula)), shape, factor: None, is_transposed };
    Ok(Values {
        scheme,
        dtype: settings.dtype,
        shape: Shape::new(extents).map_err(|error| error.to_string())?,
        decoded,
    })
}

fn check_members(found: &Found<'_>, convention: &Convention) -> Result<(), Fault> {
    if found.has("pre_quant_scale") || found.has("_weight_act_pre_scale") {
        return Err("its inputs are scaled too, so a scale alone does not decode it".to_owned());
    }
    if found.tensors.position(found.name).is_some_and(|other| other != found.members[0].1) {
        return Err(format!("{:?} is there too, under its decoded name", found.codes().name));
    }
    for tensor in found.members.iter().map(|&(_, position)| found.tensor(position)) {
        tensor
            .dtype
            .map_err(|reason| format!("{:?} cannot be converted: {reason}", tensor.name))?;
    }
    let is_scale = |ending: &&&str| {
        found.has(ending) && !ACTIVATIONS.contains(ending) && !ending.contains("quant_state")
    };
    match convention.scales.iter().filter(is_scale).count() {
        0 => Err("its scale is missing".to_owned()),
        1 => Ok(()),
        _ => Err("it has two scales, under different names".to_owned()),
    }
}

/// Checks that each part has a dtype that the decoder takes for it.
fn check_dtypes(found: &Found<'_>, formula: &Formula<usize>) -> Result<(), Fault> {
    let scales = formula.scales.dtype;
    if scales.bits() < 8 || (scales.kind() != Kind::Float && formula.nested.is_none()) {
        return Err(format!("its scale is {scales}, and not a float of 8 bits or more"));
    }
    let zeros = match formula.zeros {
        Zeros::Stored(zeros) | Zeros::LessOne(zeros, _) => Some(zeros),
        Zeros::None | Zeros::Constant(_) => None,
    };
    let groups = formula.groups.map(|position| found.plain(position));
    let real: &[Kind] = &[Kind::Signed, Kind::Unsigned, Kind::Float];
    for (part, kinds, needed) in [
        (Some(formula.codes), real, "integers or floats"),
        (zeros, real, "integers or floats"),
        (formula.biases, &[Kind::Float], "floats"),
        (groups, &[Kind::Signed, Kind::Unsigned], "integers"),
    ] {
        if let Some(part) = part.filter(|part| !kinds.contains(&part.dtype.kind())) {
            let key = found.tensor(part.tensor).name;
            return Err(format!("{key:?} is {}, where {needed} are needed", part.dtype));
        }
    }
    Ok(())
}

/// The weight that the tensor at `position` is, if it is in GGUF's blocks.
pub(super) fn in_blocks(tensors: &Tensors<'_>, position: usize) -> Option<QuantizedWeight> {
    let stored = &tensors.all[position];
    let (tensor_type, byte_order) = stored.blocks?;

    // llama.cpp multiplies the layer's result by `.scale`. Other types of expert have a parameter of
    // that name, which is the model's own.
    let beside =
        |ending| tensors.position(&format!("{}.{ending}", stored.name.strip_suffix(".weight")?));
    let is_factor =
        |&at: &usize| tensor_type.name() == "NVFP4" || tensors.all[at].shape.element_count() == 1;
    let scale = beside("scale").filter(is_factor);

    let decoder =
        BlockDecoder::new(tensor_type, DType::F32).and_then(|it| it.byte_order(byte_order));
    let values = decoder.map_err(|error| error.to_string()).map(|_| {
        let (codes, shape, factor) =
            (Codes::Blocks(tensor_type), stored.shape.clone(), scale.map(Factor::Multipliers));
        let decoded = Decoded { codes, shape: shape.clone(), factor, is_transposed: false };
        Values { scheme: tensor_type.name().to_owned(), dtype: DType::F32, shape, decoded }
    });
    let mut weight = QuantizedWeight::new(stored.name, GGUF, values);
    let members = [position].into_iter().chain(scale).chain(scale.and(beside("input_scale")));
    members.for_each(|at| weight.add_member(at, &tensors.all[at]));
    if let Some(scale) = scale.map(|at| &tensors.all[at])
        && !(scale.dtype.is_ok_and(|dtype| dtype.kind() == Kind::Float)
            && [1, as_matrices(stored.extents())[0]].contains(&scale.shape.element_count()))
    {
        weight.refuse(format!(
            "{:?} is not a float for the whole of it, or for each expert",
            scale.name
        ));
    }
    Some(weight)
}

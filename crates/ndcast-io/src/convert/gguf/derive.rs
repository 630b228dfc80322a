//! The pass that makes one architecture's weights of another's.

use std::collections::{HashMap, HashSet};

use ndcast_dtype::DType;
use ndcast_model::gguf::Derived;

use crate::checkpoint::{Handle, derive};
use crate::convert::passes::review;
use crate::convert::weight::{Storage, Weight};
use crate::error::Result;
use crate::warning::Remarks;

/// `describe` is given each weight's extents by its name. Those that it has no use for are `dropped`.
pub(super) fn apply<'a>(
    weights: Vec<Weight<'a>>,
    describe: impl FnOnce(&HashMap<&str, &[usize]>) -> Result<Vec<Derived>, ndcast_model::Error>,
    dropped: &mut Vec<Handle<'a>>,
    remarks: &mut Remarks,
) -> Result<Vec<Weight<'a>>> {
    let described =
        describe(&weights.iter().map(|it| (it.name(), it.values.shape().extents())).collect())?;
    let positions: HashMap<_, usize> = weights.iter().map(Weight::name).zip(0..).collect();
    let find = |name: &str| Ok((positions[name], weights[positions[name]].values.clone()));
    let (mut made, mut used) = (Vec::new(), HashSet::new());
    for tensor @ Derived { name, .. } in &described {
        let (values, first) = derive(tensor, &mut used, find)?;
        let from = first.map(|position| &weights[position]);
        let dtype = from.and_then(Weight::dense_dtype).unwrap_or(DType::F32);
        let handle = from.unwrap_or(&weights[0]).source.clone();
        let stand_in = from.is_none().then(|| {
            Box::new(handle.stand_in(name, "F32", values.shape().clone(), Ok(DType::F32)))
        });
        let input_len = dtype.storage_len_u64(values.shape().element_count() as u64).unwrap_or(0);
        made.push(Weight {
            name: Some(name.as_str().into()),
            stand_in,
            input_len,
            ..Weight::with(handle, values, Storage::Dense(dtype))
        });
    }

    let unused = weights.into_iter().enumerate().filter(|(position, _)| !used.contains(position));
    let unused = Vec::from_iter(unused.map(|(_, weight)| weight.source));
    review::unused(&unused, remarks);
    dropped.extend(unused);
    Ok(made)
}

//! The pass that makes one architecture's weights of another's.

use std::collections::HashMap;

use ndcast_dtype::DType;
use ndcast_model::gguf::Derived;

use crate::checkpoint::{Handle, evaluate};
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
    let mut maker = Maker {
        weights: &weights,
        positions: weights.iter().map(Weight::name).zip(0..).collect(),
        used: Vec::new(),
    };
    let made = described
        .iter()
        .map(|it| maker.make(it).map_err(|error| error.in_tensor(&it.name)))
        .collect::<Result<_>>()?;

    let mut is_used = vec![false; weights.len()];
    maker.used.iter().for_each(|&position| is_used[position] = true);
    let unused: Vec<_> = weights
        .into_iter()
        .zip(is_used)
        .filter(|(_, is_used)| !is_used)
        .map(|(weight, _)| weight.source)
        .collect();
    review::unused(&unused, remarks);
    dropped.extend(unused);
    Ok(made)
}

struct Maker<'w, 'a> {
    weights: &'w [Weight<'a>],
    positions: HashMap<&'w str, usize>,
    /// The position of each weight as it is used.
    used: Vec<usize>,
}

impl<'a> Maker<'_, 'a> {
    fn make(&mut self, Derived { name, source, .. }: &Derived) -> Result<Weight<'a>> {
        let first = self.used.len();
        let values = evaluate(source, &mut |name| {
            self.used.push(self.positions[name]);
            Ok(self.weights[self.positions[name]].values.clone())
        })?;
        let from = self.used.get(first).map(|&position| &self.weights[position]);
        let dtype = from.and_then(Weight::dense_dtype).unwrap_or(DType::F32);
        let handle = from.unwrap_or(&self.weights[0]).source.clone();
        let stand_in = from.is_none().then(|| {
            Box::new(handle.stand_in(name, "F32", values.shape().clone(), Ok(DType::F32)))
        });
        let input_len = dtype.storage_len_u64(values.shape().element_count() as u64).unwrap_or(0);
        Ok(Weight {
            name: Some(name.as_str().into()),
            stand_in,
            input_len,
            ..Weight::with(handle, values, Storage::Dense(dtype))
        })
    }
}

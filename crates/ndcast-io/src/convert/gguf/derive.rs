//! The pass that makes one architecture's weights of another's.

use std::collections::HashMap;

use ndcast_dtype::{ByteOrder, DType};
use ndcast_lazy::{Expr, Rules};
use ndcast_model::gguf::{Derived, Source};
use ndcast_shape::Shape;

use crate::checkpoint::Handle;
use crate::convert::passes::select::is_weight_float;
use crate::convert::weight::{Storage, Weight};
use crate::error::{Error, Result};
use crate::warning::{Remarks, Warning, WarningKind};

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
    if let Some(first) = unused.first().map(|it| it.key()) {
        let message = format!(
            "{} tensors that the text model does not use are left out, such as {first:?}",
            unused.len()
        );
        remarks.notes.push(Warning::new(WarningKind::LeftOut, message).about(first));
    }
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
        let values = self.values(source)?;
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

    fn values(&mut self, source: &Source) -> Result<Expr<'a>> {
        Ok(match source {
            Source::Tensor(name) => {
                let position = self.positions[name.as_str()];
                let values = &self.weights[position].values;
                if !is_weight_float(values.dtype()) {
                    return Err(Error::unsupported(format_args!(
                        "it is {}, where floats are needed",
                        values.dtype()
                    ))
                    .in_tensor(name));
                }
                self.used.push(position);
                values.clone()
            }
            Source::Values(values) => Expr::stored(
                bytemuck::cast_slice(values).to_vec(),
                DType::F32,
                Shape::new([values.len()])?,
                ByteOrder::NATIVE,
            ),
            Source::Reshape(source, extents) => {
                let values = self.values(source)?;
                values.reinterpret(values.dtype(), Shape::new(extents)?)?
            }
            Source::SwapAxes(source, [a, b]) => self
                .values(source)?
                .view(&|layout| layout.swap_axes(a.cast_signed(), b.cast_signed()))?,
            Source::Narrow(source, axis, range) => self
                .values(source)?
                .view(&|layout| layout.narrow(axis.cast_signed(), range.clone()))?,
            &Source::Map(ref source, function) => {
                self.values(source)?.map(move |value| function.apply(value))?
            }
            Source::Concat(sources) => {
                let mut parts =
                    sources.iter().map(|source| self.values(source)).collect::<Result<Vec<_>>>()?;
                if parts.iter().any(|part| part.dtype() != parts[0].dtype()) {
                    parts = parts
                        .iter()
                        .map(|part| part.cast(DType::F64, Rules::default()))
                        .collect::<Result<_, _>>()?;
                }
                Expr::concat(parts)?
            }
        })
    }
}

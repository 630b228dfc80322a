//! A checkpoint whose tensors are worked out from another's.

use std::collections::{HashMap, HashSet};
use std::hash::Hash;
use std::sync::{Arc, OnceLock};

use ndcast_dtype::{ByteOrder, DType, Kind};
use ndcast_formats::Entry;
use ndcast_lazy::{Expr, Rules};
use ndcast_model::gguf::{Derived, Source};
use ndcast_model::quantized::Quantized;
use ndcast_shape::Shape;

use super::handle::Handle;
use super::opened::{Checkpoint, Made, Opened, sorted_by_key};
use super::options::OpenOptions;
use crate::error::{Error, Result};

impl<'a> Checkpoint<'a> {
    /// The extents of each tensor once it is decoded, by its name.
    pub(crate) fn shapes(&self) -> HashMap<&str, &[usize]> {
        self.decoded_entries().into_iter().map(|it| (it.key(), it.shape().extents())).collect()
    }

    /// The same model in another format's names and layout, under `options`; and the tensors that it has no use for.
    pub(crate) fn translated(
        &self,
        tensors: &[Derived],
        options: OpenOptions,
    ) -> Result<(Self, Vec<Handle<'a>>)> {
        let (mut used, mut made) = (HashSet::new(), Made { is_foreign: true, ..Made::default() });
        for tensor @ Derived { name, .. } in tensors {
            let (values, first) = derive(tensor, &mut used, |name| {
                let slot = self.find_decoded(name)?;
                Ok((slot, self.handle(slot).values()?))
            })?;
            let values = if values.dtype() == DType::F64 {
                values.cast(DType::F32, Rules::default())?
            } else {
                values
            };
            let from: &Entry = first.map_or(&self.entries()[0], |slot| self.entry_at(slot));
            let type_name = if first.is_some() { from.type_name() } else { "F32" };
            made.entries.push(from.stand_in(
                name,
                type_name,
                values.shape().clone(),
                Ok(values.dtype()),
            ));
            made.values.push(values);
        }
        let unused = self.slots_decoding(|_| true).into_iter().filter(|slot| !used.contains(slot));
        Ok((self.with(made, options), unused.map(|slot| self.handle(slot)).collect()))
    }

    pub(super) fn with(&self, made: Made<'a>, options: OpenOptions) -> Self {
        Opened {
            folder: self.0.folder.clone().filter(|_| !made.is_foreign),
            files: Arc::clone(&self.0.files),
            by_key: sorted_by_key(&made.entries),
            made: Some(made),
            warnings: self.0.warnings.clone(),
            options,
            // Whatever was quantised has been decoded.
            weights: OnceLock::from((Quantized::default(), Vec::new())),
        }
        .share()
    }
}

/// The same values, which are refused unless they are floats.
pub(super) fn floats(values: Expr<'_>) -> Result<Expr<'_>> {
    match values.dtype() {
        dtype if dtype.kind() == Kind::Float => Ok(values),
        dtype => Err(Error::unsupported(format_args!("it is {dtype}, where floats are needed"))),
    }
}

/// A tensor's values, and the first input that they are made of. `find` gives an input and its values
/// by name, and each input is added to those that are `used`.
pub(crate) fn derive<'a, I: Copy + Eq + Hash>(
    tensor: &Derived,
    used: &mut HashSet<I>,
    find: impl Fn(&str) -> Result<(I, Expr<'a>)>,
) -> Result<(Expr<'a>, Option<I>)> {
    let mut first = None;
    let values = evaluate(&tensor.source, &mut |name| {
        let (input, values) = find(name)?;
        used.insert(input);
        first.get_or_insert(input);
        Ok(values)
    });
    Ok((values.map_err(|error| error.in_tensor(&tensor.name))?, first))
}

/// The expression for a description. `tensor` gives that of each tensor that it names.
pub(super) fn evaluate<'a>(
    source: &Source,
    tensor: &mut dyn FnMut(&str) -> Result<Expr<'a>>,
) -> Result<Expr<'a>> {
    Ok(match source {
        Source::Tensor(name) => floats(tensor(name)?).map_err(|error| error.in_tensor(name))?,
        Source::Values(values) => Expr::stored(
            bytemuck::cast_slice(values).to_vec(),
            DType::F32,
            Shape::new([values.len()])?,
            ByteOrder::NATIVE,
        ),
        Source::Reshape(source, extents) => {
            let values = evaluate(source, tensor)?;
            values.reinterpret(values.dtype(), Shape::new(extents)?)?
        }
        Source::SwapAxes(source, [a, b]) => evaluate(source, tensor)?
            .view(&|layout| layout.swap_axes(a.cast_signed(), b.cast_signed()))?,
        Source::Narrow(source, axis, range) => evaluate(source, tensor)?
            .view(&|layout| layout.narrow(axis.cast_signed(), range.clone()))?,
        &Source::Map(ref source, function) => {
            evaluate(source, tensor)?.map(move |value| function.apply(value))?
        }
        Source::Concat(sources) => {
            let mut parts = sources
                .iter()
                .map(|source| evaluate(source, tensor))
                .collect::<Result<Vec<_>>>()?;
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

//! From a folder's tensors to a GGUF file's.

use std::collections::{HashMap, HashSet};

use super::families::{Change, EMBEDDING, HEAD, Head, Row, When};
use super::source::{Derived, Function, Regrouping, Source};
use super::transformer::Transformer;
use crate::error::{Error, Result};

/// What may come before the names of the text model's tensors, and before that of its head.
pub(super) const PREFIXES: [&str; 4] =
    ["model.language_model.", "language_model.model.", "model.", ""];
pub(super) const HEAD_PREFIXES: [&str; 2] = ["", "language_model."];

/// The extents of the input's tensors, by name.
pub(super) type Shapes<'s> = HashMap<&'s str, &'s [usize]>;

/// The input's tensors, and which of them have been used.
struct Input<'s> {
    shapes: &'s Shapes<'s>,
    used: HashSet<&'s str>,
}

impl Input<'_> {
    fn take(&mut self, name: &str, shape: &[usize]) -> Result<Source> {
        let fault = match self.shapes.get_key_value(name) {
            Some((&name, &own)) if own == shape => {
                self.used.insert(name);
                return Ok(Source::Tensor(name.to_owned()));
            }
            Some((_, own)) => format!("its shape is {own:?}, where the config needs {shape:?}"),
            None => "the model lacks it".to_owned(),
        };
        Err(Error::malformed(fault).in_tensor(name))
    }
}

impl Transformer {
    /// The tensors that llama.cpp needs, each made from those of a folder, whose `shapes` are given.
    ///
    /// # Errors
    /// If the folder lacks a tensor, has one of another shape than the config says, or has one that
    /// bears on the text model and that llama.cpp has no place for.
    pub fn tensors(&self, shapes: &HashMap<&str, &[usize]>) -> Result<Vec<Derived>> {
        let has = |name: String| shapes.contains_key(&*name);
        let prefix = PREFIXES
            .into_iter()
            .find(|prefix| has(format!("{prefix}{}", EMBEDDING.folder)))
            .unwrap_or("model.");
        let (mut input, mut derived) = (Input { shapes, used: HashSet::new() }, Vec::new());
        for row in
            [&EMBEDDING].into_iter().chain(self.family.outer).filter(|row| self.has(row.when, 0))
        {
            derived.push(Derived {
                name: row.gguf.to_owned(),
                source: self.derive(row, prefix, 0, &mut input)?,
            });
        }

        let (own_head, is_tied) = (
            HEAD_PREFIXES.into_iter().find(|it| has(format!("{it}{}", HEAD.folder))),
            self.flag("tie_word_embeddings"),
        );
        let head = match (self.family.head, own_head) {
            (Head::Never, _) if !is_tied => {
                return Err(self.differs("it always ties the output head to the embedding"));
            }
            (Head::Never, _) => None,
            (Head::Optional, None) if is_tied => None,
            (Head::Required, None) if is_tied => Some(derived[0].source.clone()),
            (_, own) => Some(self.derive(&HEAD, own.unwrap_or_default(), 0, &mut input)?),
        };
        derived.extend(head.map(|source| Derived { name: HEAD.gguf.to_owned(), source }));
        derived.extend(self.rope_factors()?.into_iter().map(|(name, values)| Derived {
            name: name.to_owned(),
            source: Source::Values(values),
        }));

        let mut idle = HashSet::new();
        for layer in 0..self.is_full.len() {
            let prefix = format!("{prefix}layers.{layer}.");
            for row in self.family.inner.iter().copied().flatten() {
                if self.has(row.when, layer) {
                    derived.push(Derived {
                        name: format!("blk.{layer}.{}", row.gguf),
                        source: self.derive(row, &prefix, layer, &mut input)?,
                    });
                } else if matches!(row.when, When::OwnKeys | When::OwnValues) {
                    idle.insert(format!("{prefix}{}", row.folder));
                }
            }
        }

        let bears_on_text = |name: &&str| {
            let is_outside =
                name.starts_with("mtp.") || (self.is_wrapped && !name.starts_with(prefix));
            !(is_outside
                || name.ends_with("rotary_emb.inv_freq")
                || name.ends_with(HEAD.folder)
                || idle.contains(*name))
        };
        match shapes
            .keys()
            .copied()
            .filter(|name| !input.used.contains(name))
            .filter(bears_on_text)
            .min()
        {
            Some(name) => Err(Error::unsupported(format_args!(
                "llama.cpp's {} has no place for it",
                self.architecture()
            ))
            .in_tensor(name)),
            None => Ok(derived),
        }
    }

    /// The shape of a row's tensor before each of its changes, and then after the last.
    pub(super) fn shapes(&self, row: &Row, layer: usize) -> Result<Vec<Vec<usize>>> {
        let mut shapes = vec![
            row.shape.split(' ').map(|name| self.size(name, layer)).collect::<Result<Vec<_>>>()?,
        ];
        for change in row.changes.iter().rev() {
            let mut shape = shapes[0].clone();
            match *change {
                Change::Experts(..) => drop(shape.remove(0)),
                Change::Half { .. } => shape[1] *= 2,
                Change::Transpose => shape.swap(1, 2),
                Change::Flatten(axis) => shape.insert(axis, 1),
                _ => {}
            }
            shapes.insert(0, shape);
        }
        Ok(shapes)
    }

    fn derive(
        &self,
        row: &Row,
        prefix: &str,
        layer: usize,
        input: &mut Input<'_>,
    ) -> Result<Source> {
        let (shapes, name) = (self.shapes(row, layer)?, format!("{prefix}{}", row.folder));
        if let [Change::Experts(stack, half)] = *row.changes {
            return experts(&name, &format!("{prefix}{stack}"), half, &shapes[1], input);
        }
        // transformers 5 renames Mixtral's router, if a folder is saved in its own layout.
        let renamed = Some(name.replace("block_sparse_moe", "mlp"))
            .filter(|it| input.shapes.contains_key(&**it));
        let mut source = input.take(&renamed.unwrap_or(name), &shapes[0])?;
        for (&change, shape) in row.changes.iter().zip(&shapes[1..]) {
            source = match change {
                Change::Half { index } => half(source, index, true, shape),
                Change::Transpose => source.swap_axes(1, 2),
                Change::Flatten(_) => source.reshape(&**shape),
                Change::Interleave | Change::Tile(..) => {
                    self.regrouping(change, shape, layer)?.apply(source, shape)
                }
                Change::AddOne => source.map(Function::Add(1.0)),
                Change::NegatedExp => source.map(Function::NegatedExp),
                Change::QueryScale => match (self.built_in_query_scalar()? as f64
                    / self.real("query_pre_attn_scalar")?)
                .sqrt()
                {
                    1.0 => source,
                    factor => source.map(Function::Multiply(factor)),
                },
                Change::Experts(..) => unreachable!("it is a row's only change"),
            };
        }
        Ok(source)
    }

    pub(super) fn regrouping(
        &self,
        change: Change,
        shape: &[usize],
        layer: usize,
    ) -> Result<Regrouping> {
        let Change::Tile(axis, start) = change else {
            let head = self.size("head", layer)?;
            return Ok(Regrouping { axis: 0, start: 0, counts: [shape[0] / head, 2, head / 2, 1] });
        };
        let (start, heads, groups) = (
            self.size(start, layer)?,
            self.size("linear_heads", layer)?,
            self.size("linear_key_heads", layer)?,
        );
        if !heads.is_multiple_of(groups) {
            return Err(Error::malformed(
                "the config's linear_num_value_heads is not a multiple of its linear_num_key_heads",
            ));
        }
        Ok(Regrouping {
            axis,
            start,
            counts: [1, groups, heads / groups, (shape[axis] - start) / heads],
        })
    }
}

/// A stack of this `shape`: of the experts that `each` names, or else all or half of `stack`.
fn experts(
    each: &str,
    stack: &str,
    index: Option<usize>,
    shape: &[usize],
    input: &mut Input<'_>,
) -> Result<Source> {
    if !input.shapes.contains_key(stack) {
        let experts = (0..shape[0])
            .map(|expert| input.take(&each.replace("{}", &expert.to_string()), &shape[1..]));
        return Ok(Source::Concat(experts.collect::<Result<_>>()?).reshape(shape));
    }
    match index {
        Some(index) => {
            Ok(half(input.take(stack, &[shape[0], 2 * shape[1], shape[2]])?, index, false, shape))
        }
        None => input.take(stack, shape),
    }
}

/// The half that has this `shape`.
fn half(whole: Source, index: usize, is_interleaved: bool, shape: &[usize]) -> Source {
    let (rows, cols) = (shape[1], shape[2..].iter().product());
    let halves =
        if is_interleaved { [shape[0] * rows, 2, cols] } else { [shape[0], 2, rows * cols] };
    whole.reshape(halves).narrow(1, index..index + 1).reshape(shape)
}

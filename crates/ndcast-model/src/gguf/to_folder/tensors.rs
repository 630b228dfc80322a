//! From a GGUF file's tensors to a folder's.

use std::collections::HashMap;

use super::config::Restored;
use super::rope::ROPE_TENSORS;
use crate::error::{Error, Result};
use crate::gguf::families::{Change, EMBEDDING, HEAD, Row, When};
use crate::gguf::source::{Derived, Function, Source};
use crate::gguf::tensors::Shapes;

/// Tensors that llama.cpp takes as one or in parts, joined along their rows. All but the first part are of one size.
const FUSED: [(&str, &[&str]); 4] = [
    (".attn_qkv_gate.", &[".attn_qkv.", ".attn_gate."]),
    (".ssm_beta_alpha.", &[".ssm_beta.", ".ssm_alpha."]),
    (".attn_qkv.", &[".attn_q.", ".attn_k.", ".attn_v."]),
    (".ffn_gate_up_exps.", &[".ffn_gate_exps.", ".ffn_up_exps."]),
];

/// The file's tensors, and how many elements of each have been used.
struct Input<'s> {
    shapes: &'s Shapes<'s>,
    used: HashMap<&'s str, usize>,
}

impl Restored {
    /// The tensors that transformers needs, each made from those of the file, whose `shapes` are given.
    ///
    /// # Errors
    /// If the file lacks a tensor, has one of another shape than its metadata says, or has one that
    /// transformers has no place for.
    pub fn tensors(&self, shapes: &HashMap<&str, &[usize]>) -> Result<Vec<Derived>> {
        let (model, mut input, mut derived) =
            (&self.model, Input { shapes, used: HashMap::new() }, Vec::new());
        for row in
            [&EMBEDDING].into_iter().chain(model.family.outer).filter(|row| model.has(row.when, 0))
        {
            self.restore(row, ["", "model."], 0, &mut input, &mut derived)?;
        }
        let mut idle = Vec::from(ROPE_TENSORS.map(str::to_owned));
        for layer in 0..model.is_full.len() {
            let prefixes = [&*format!("blk.{layer}."), &*format!("model.layers.{layer}.")];
            for row in model.family.inner.iter().copied().flatten() {
                if model.has(row.when, layer) {
                    self.restore(row, prefixes, layer, &mut input, &mut derived)?;
                } else if matches!(row.when, When::OwnKeys | When::OwnValues)
                    && model.shares_keys(layer)
                {
                    idle.push(format!("{}{}", prefixes[0], row.gguf));
                }
            }
        }
        if !model.flag("tie_word_embeddings") {
            self.restore(&HEAD, ["", ""], 0, &mut input, &mut derived)?;
        }

        let layer_of =
            |name: &str| name.strip_prefix("blk.")?.split('.').next()?.parse::<usize>().ok();
        let is_lost = |(name, shape): &(&&str, &&[usize])| {
            let is_outside = ["v.", "a.", "mm."].iter().any(|it| name.starts_with(it))
                || layer_of(name)
                    .is_some_and(|it| (model.is_full.len()..self.block_count).contains(&it));
            !(is_outside
                || input.used.get(*name) == Some(&shape.iter().product())
                || idle.iter().any(|it| it == *name))
        };
        match shapes.iter().filter(is_lost).min() {
            Some((name, _)) => Err(Error::unsupported(format_args!(
                "transformers' {} has no place for it",
                model.family.model_type
            ))
            .in_tensor(name)),
            None => Ok(derived),
        }
    }

    /// Adds what a row's tensor becomes. The `prefixes` are those of its names in the file and in the folder.
    fn restore(
        &self,
        row: &Row,
        prefixes: [&str; 2],
        layer: usize,
        input: &mut Input<'_>,
        derived: &mut Vec<Derived>,
    ) -> Result<()> {
        let (shapes, name) =
            (self.model.shapes(row, layer)?, format!("{}{}", prefixes[1], row.folder));
        let mut source =
            input.take(&format!("{}{}", prefixes[0], row.gguf), &shapes[row.changes.len()])?;
        for (&change, shapes) in row.changes.iter().zip(shapes.windows(2)).rev() {
            let (before, after) = (&*shapes[0], &*shapes[1]);
            source = match change {
                Change::Experts(..) => {
                    let expert = |at: usize| Derived {
                        name: name.replace("{}", &at.to_string()),
                        source: source.clone().narrow(0, at..at + 1).reshape(before),
                    };
                    derived.extend((0..after[0]).map(expert));
                    return Ok(());
                }
                // It waits there for the next row, which has the other half.
                Change::Half { index: 0 } => break,
                Change::Half { .. } => {
                    let first = derived.pop().expect("the row before has the first half").source;
                    let halves = Source::Concat(vec![first, source]).reshape([
                        2,
                        after[0] * after[1],
                        after[2..].iter().product(),
                    ]);
                    halves.swap_axes(0, 1).reshape(before)
                }
                Change::Transpose => source.swap_axes(1, 2),
                Change::Flatten(_) => source.reshape(before),
                Change::Interleave | Change::Tile(..) => {
                    self.model.regrouping(change, after, layer)?.inverse().apply(source, after)
                }
                Change::AddOne => source.map(Function::Add(-1.0)),
                Change::NegatedExp => source.map(Function::LogOfNegated),
                // The config has llama.cpp's own scale.
                Change::QueryScale => source,
            };
        }
        derived.push(Derived { name, source });
        Ok(())
    }
}

impl Input<'_> {
    fn take(&mut self, name: &str, shape: &[usize]) -> Result<Source> {
        let fault = match self.shapes.get(name) {
            Some(&own) if own == shape => return Ok(self.tensor(name, shape)),
            // To llama.cpp, a vector is a matrix of one row.
            Some([1, own @ ..]) if own == shape => {
                return Ok(self.tensor(name, shape).reshape(shape));
            }
            Some(own) => format!("its shape is {own:?}, where the metadata needs {shape:?}"),
            None => match self
                .cut(name, shape)
                .or_else(|| self.join(name, shape))
                .or_else(|| self.neutral(name, shape))
            {
                Some(source) => return Ok(source),
                None => "the file lacks it".to_owned(),
            },
        };
        Err(Error::malformed(fault).in_tensor(name))
    }

    /// A tensor that is there, of which a `part` of this shape is used.
    fn tensor(&mut self, name: &str, part: &[usize]) -> Source {
        let (&name, _) = self.shapes.get_key_value(name).expect("it is there");
        *self.used.entry(name).or_default() += part.iter().product::<usize>();
        Source::Tensor(name.to_owned())
    }

    /// The part of a fused tensor.
    fn cut(&mut self, name: &str, shape: &[usize]) -> Option<Source> {
        let (whole, parts, at) = FUSED.iter().find_map(|&(whole, parts)| {
            Some((whole, parts, parts.iter().position(|it| name.contains(it))?))
        })?;
        let (whole, axis) = (name.replace(parts[at], whole), shape.len().saturating_sub(2));
        let total = rows_if_alike(self.shapes.get(&*whole)?, shape)?;
        let start = total
            .checked_sub((parts.len() - at) * shape[axis])
            .filter(|_| at > 0)
            .or((at == 0 && total > shape[axis]).then_some(0))?;
        Some(self.tensor(&whole, shape).narrow(axis, start..start + shape[axis]))
    }

    /// A fused tensor, from its parts.
    fn join(&mut self, name: &str, shape: &[usize]) -> Option<Source> {
        let &(whole, parts) = FUSED.iter().find(|it| name.contains(it.0))?;
        let parts = parts
            .iter()
            .map(|part| self.shapes.get_key_value(&*name.replace(whole, part)))
            .collect::<Option<Vec<_>>>()?;
        let axis = shape.len().saturating_sub(2);
        (parts.iter().map(|(_, own)| rows_if_alike(own, shape)).sum::<Option<usize>>()?
            == shape[axis])
            .then_some(())?;
        let parts = Vec::from_iter(parts.into_iter().map(|(name, own)| self.tensor(name, own)));
        if axis == 0 {
            return Some(Source::Concat(parts));
        }
        let each = (0..shape[0]).flat_map(|expert| {
            parts.iter().map(move |it| it.clone().narrow(0, expert..expert + 1))
        });
        Some(Source::Concat(each.collect()).reshape(shape))
    }

    /// Values that change nothing, for a vector that llama.cpp does without.
    fn neutral(&self, name: &str, shape: &[usize]) -> Option<Source> {
        // A size that no tensor has is only the metadata's word.
        let &[len] = shape else { return None };
        let is_seen =
            len == 1 || self.shapes.values().any(|it| it.contains(&len) && !it.contains(&0));
        let value = if name.ends_with("layer_output_scale.weight") {
            1.0
        } else {
            (name.ends_with("bias") && !name.contains("ssm_")).then_some(0.0)?
        };
        is_seen.then(|| Source::Values(vec![value; len]))
    }
}

/// How many rows `own` has, if it is like `shape` in all else.
fn rows_if_alike(own: &[usize], shape: &[usize]) -> Option<usize> {
    let axis = shape.len().saturating_sub(2);
    (own.len() == shape.len() && (0..own.len()).all(|at| at == axis || own[at] == shape[at]))
        .then(|| own[axis])
}

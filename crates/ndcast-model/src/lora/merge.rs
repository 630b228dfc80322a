//! Fitting adapters to a base.

use std::collections::{BTreeMap, BTreeSet};

use serde_json::Value;

use super::adapter::{Adapter, Layer};
use super::change::{Change, Origin, Step, Term};
use super::names::{Names, Shapes};
use super::vocabulary::{ConfigEdit, Tie, Vocabulary};
use crate::architecture::{Trait, has_trait, is_conv1d_name, type_names};
use crate::error::{Error, Result};
use crate::role::{Role, split};

/// A base, and what the adapters so far do to it.
#[derive(Debug)]
pub struct Merge<'b> {
    names: Names<'b>,
    vocabulary: Vocabulary<'b>,
    /// The tensors that are tied to the embedding. The base need not hold them.
    heads: Vec<String>,
    has_conv1d: bool,
    uses_head: bool,
    count: usize,
    changes: BTreeMap<String, Change>,
    /// The tensors that an adapter has replaced by name, and not through a tie.
    replaced: BTreeSet<String>,
    must_agree: Vec<(String, [Origin; 2])>,
}

/// All that some adapters do to a base.
#[derive(Debug)]
#[non_exhaustive]
pub struct Merged {
    /// The tensors that change or are new, by their names in the base. The tied ones are all here or all not.
    pub changes: BTreeMap<String, Change>,
    /// Each tensor for which there are two sets of values, which must therefore be equal.
    pub must_agree: Vec<(String, [Origin; 2])>,
    /// The tied tensors, if they change. Only their values show whether they can stay tied.
    pub tie: Option<Tie>,
    /// The position of the adapter that changes the number of tokens, and how the config says so.
    pub resizing: Option<(usize, Vec<ConfigEdit>)>,
}

impl<'b> Merge<'b> {
    /// Takes the base's config, or null, and its tensors as they are once decoded.
    pub fn new(config: &'b Value, shapes: &'b Shapes<'b>) -> Self {
        let vocabulary = Vocabulary::new(config, shapes);
        Self {
            names: Names::new(shapes),
            heads: vocabulary.tied_heads(shapes),
            has_conv1d: type_names(config).iter().any(|name| has_trait(name, Trait::Conv1d)),
            uses_head: vocabulary.has_head(),
            vocabulary,
            count: 0,
            changes: BTreeMap::new(),
            replaced: BTreeSet::new(),
            must_agree: Vec::new(),
        }
    }

    /// Adds the next adapter.
    ///
    /// # Errors
    /// If one of its tensors is for none of the base's, or has a shape that does not fit.
    pub fn add(&mut self, adapter: &Adapter<'_>) -> Result<()> {
        self.uses_head &= adapter.config.uses_head;
        for &(ref name, key) in &adapter.replacements {
            self.replace(name, key, adapter).map_err(|error| error.in_tensor(key))?;
        }
        let targets = adapter
            .layers
            .iter()
            .map(|it| self.weight_of(it).map_err(|error| error.in_tensor(it.a)));
        let targets = targets.collect::<Result<Vec<_>>>()?;
        // PEFT goes by each layer's class, and saves the flag as the last layer left it.
        let flag = adapter.config.fan_in_fan_out;
        let is_mixed = adapter.layers.iter().zip(&targets).any(|(layer, target)| {
            let is_oblong = matches!(layer.shape[..], [outputs, inputs] if outputs != inputs);
            is_oblong && !layer.is_embedding() && (self.shape_of(target) != layer.shape) != flag
        });
        for (layer, target) in adapter.layers.iter().zip(targets) {
            let fits_flipped = self.shape_of(&target).iter().rev().eq(&layer.shape);
            let is_conv1d = match self.has_conv1d || is_mixed {
                true => {
                    is_conv1d_name(&layer.module) || (flag && self.shape_of(&target) != layer.shape)
                }
                false => flag,
            };
            let is_transposed =
                layer.is_embedding() || (layer.shape.len() == 2 && is_conv1d && fits_flipped);
            self.add_layer(layer, &target, is_transposed).map_err(|it| it.in_tensor(layer.a))?;
        }
        self.count += 1;
        Ok(())
    }

    /// The name in the merged model of a tensor that the base holds, or makes of its embedding.
    fn find(&mut self, name: &str) -> Result<Option<String>> {
        let is_it =
            |head: &&String| *head == name || head.strip_prefix("language_model.") == Some(name);
        if let Some(head) = self.heads.iter().find(is_it) {
            return Ok(Some(head.clone()));
        }
        let found = self.names.find(name)?.map(str::to_owned);
        let is_tied = self.vocabulary.embedding.is_some()
            && self.vocabulary.ties(name)
            && name.ends_with(".weight");
        if found.is_none() && is_tied {
            self.heads.push(name.to_owned());
        }
        Ok(found.or((is_tied || self.changes.contains_key(name)).then(|| name.to_owned())))
    }

    fn weight_of(&mut self, layer: &Layer<'_>) -> Result<String> {
        let name = format!("{}.weight", layer.module);
        // The second is that of PyTorch's `MultiheadAttention`.
        let found = self.find(&name)?.or(self.find(&format!("{}.in_proj_weight", layer.module))?);
        found.ok_or_else(|| lacking(&name))
    }

    /// A tensor that has been [found](Self::find), as it is in the base.
    fn unchanged(&self, name: &str) -> Change {
        let is_stored = self.names.shapes.contains_key(name);
        let name = self.vocabulary.embedding.filter(|_| !is_stored).unwrap_or(name);
        let start = Origin { adapter: None, name: name.to_owned() };
        Change { start, shape: self.names.shapes[name].to_vec(), steps: Vec::new() }
    }

    fn shape_of(&self, name: &str) -> Vec<usize> {
        self.changes.get(name).map_or_else(|| self.unchanged(name).shape, |it| it.shape.clone())
    }

    fn change(&mut self, name: &str) -> &mut Change {
        if !self.changes.contains_key(name) {
            self.changes.insert(name.to_owned(), self.unchanged(name));
        }
        self.changes.get_mut(name).expect("it has been added")
    }

    /// The embedding and its tied heads, if it has any.
    fn tied(&self) -> Vec<String> {
        let embedding = self.vocabulary.embedding.filter(|_| !self.heads.is_empty());
        embedding.map(str::to_owned).into_iter().chain(self.heads.iter().cloned()).collect()
    }

    fn replace(&mut self, name: &str, key: &str, adapter: &Adapter<'_>) -> Result<()> {
        let (start, shape) =
            (Origin { adapter: Some(self.count), name: key.to_owned() }, adapter.shapes[key]);
        let (is_copy, change) = (
            adapter.config.saves(name),
            Change { start, shape: shape.to_vec(), steps: Vec::new() },
        );
        let Some(name) = self.find(name)? else {
            if !is_copy {
                return Err(lacking(name));
            }
            self.changes.insert(name.to_owned(), change);
            self.replaced.insert(name.to_owned());
            return Ok(());
        };
        let (old, tied) = (self.shape_of(&name), self.tied());
        let is_by_token = self.vocabulary.embedding == Some(&name)
            || tied.contains(&name)
            || self.is_head(&name, &old);
        let is_resized =
            is_by_token && !self.replaced.contains(&name) && shape.get(1..) == old.get(1..);
        if shape != old && !is_resized {
            return Err(Error::malformed(format_args!(
                "its shape is {shape:?}, where that of {name:?} is {old:?}"
            )));
        }
        if !self.replaced.insert(name.clone()) {
            self.must_agree.push((name.clone(), [self.changes[&name].start.clone(), change.start]));
            return Ok(());
        }

        // A trained copy stands by itself. Other values are loaded into the tensor that a tie shares.
        let sharers = tied
            .iter()
            .filter(|it| !is_copy && tied.contains(&name) && !self.replaced.contains(*it));
        for sharer in Vec::from_iter(sharers) {
            let before = [&name, sharer].map(|it| self.unchanged(it).start);
            if before[0] != before[1] {
                self.must_agree.push((sharer.clone(), before));
            }
            self.change(sharer).start_from(&change);
        }
        self.change(&name).start_from(&change);
        Ok(())
    }

    /// Whether a tensor of this shape is part of a head that has the base's number of tokens.
    fn is_head(&self, name: &str, shape: &[usize]) -> bool {
        self.vocabulary.size.is_some_and(|size| shape.first() == Some(&size))
            && Role::of(split(name).0) == Role::Head
    }

    fn add_layer(&mut self, layer: &Layer<'_>, target: &str, is_transposed: bool) -> Result<()> {
        let mut shape = layer.shape.clone();
        if is_transposed {
            shape.reverse();
        }
        let factors = [layer.b, layer.a].map(str::to_owned);
        let term = Term::Product {
            factors,
            is_transposed,
            magnitudes: layer.magnitudes.map(str::to_owned),
        };
        self.add_step(target, &shape, layer.scale, term)?;
        let Some(bias) = layer.bias else { return Ok(()) };
        let name = format!("{}.bias", layer.module);
        let target = self.find(&name)?.ok_or_else(|| lacking(&name).in_tensor(bias))?;
        self.add_step(&target, &layer.shape[..1], layer.scale, Term::Bias(bias.to_owned()))
    }

    fn add_step(&mut self, target: &str, shape: &[usize], scale: f64, term: Term) -> Result<()> {
        let (adapter, change) = (self.count, self.change(target));
        if change.shape != shape {
            let own = &change.shape;
            return Err(Error::malformed(format_args!(
                "it is for a tensor of shape {shape:?}, and that of {target:?} is {own:?}"
            )));
        }
        let is_like = |step: &Step| step.adapter == adapter;
        if change.steps.iter().any(is_like) {
            return Err(Error::malformed(format_args!(
                "another of the adapter's layers is also for {target:?}"
            )));
        }
        change.steps.push(Step { adapter, scale, term });
        Ok(())
    }

    /// Gives the result of all the adapters.
    ///
    /// # Errors
    /// If the embedding and a head would have different numbers of tokens.
    pub fn finish(mut self) -> Result<Merged> {
        let (mut tie, tied) = (None, self.tied());
        if let [embedding, heads @ ..] = &tied[..]
            && tied.iter().any(|name| self.changes.contains_key(name))
        {
            let own = self.change(embedding).clone();
            for head in heads {
                // A head that the model does not use is no reason to untie.
                let is_named = self.replaced.contains(head) || !self.change(head).steps.is_empty();
                if !(self.uses_head || self.vocabulary.is_shared_inside() || is_named) {
                    *self.change(head) = own.clone();
                }
            }
            let untying = self.vocabulary.untying().filter(|_| heads.len() == 1);
            tie = Some(Tie { embedding: embedding.clone(), heads: heads.to_vec(), untying });
        }
        let resizing = self.resizing()?;
        Ok(Merged { changes: self.changes, must_agree: self.must_agree, tie, resizing })
    }

    fn resizing(&self) -> Result<Option<(usize, Vec<ConfigEdit>)>> {
        let Some(embedding) = self.vocabulary.embedding else { return Ok(None) };
        let size = self.shape_of(embedding)[0];
        let stored = self
            .names
            .shapes
            .iter()
            .filter(|(name, shape)| self.uses_head && self.is_head(name, shape));
        for head in stored.map(|(&name, _)| name).chain(self.heads.iter().map(String::as_str)) {
            let own = self.shape_of(head)[0];
            if own != size {
                let message = format!(
                    "it would have {own} tokens, and the embedding {size}; the adapter must hold both"
                );
                return Err(Error::malformed(message).in_tensor(head));
            }
        }
        let by = self.changes.get(embedding).and_then(|it| it.start.adapter);
        Ok(by
            .filter(|_| Some(size) != self.vocabulary.size)
            .map(|by| (by, self.vocabulary.resizing(size))))
    }
}

fn lacking(name: &str) -> Error {
    Error::malformed(format_args!("it is for {name:?}, which the base lacks"))
}

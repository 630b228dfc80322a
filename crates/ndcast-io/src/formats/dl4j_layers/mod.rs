//! Cutting a Deeplearning4j model's one flat vector into the parameters of its layers.
//!
//! The file records no boundaries. They follow from the configuration, by a rule for each layer.

mod graph;
mod layers;
mod node;

use std::marker::PhantomData;

use ndcast_shape::Layout;
use serde::Deserialize;
use serde_json::Value;

use self::graph::Graph;
use self::layers::{Era, Parameter};
use self::node::Node;
use super::json;
use crate::error::{Error, Result};
use crate::index::{self, Entry, Index};
use crate::limits::{self, Limit};

/// Parsed JSON takes many times the memory of its text. A layer is about 2 KB of text.
const CONFIGURATION: Limit = Limit::new(16 << 20, "bytes of configuration");
const NAMES: Limit = Limit::new(limits::HEADER.max, "bytes of names");

/// A `MultiLayerNetwork` has `confs`, and a `ComputationGraph` the rest.
#[derive(Deserialize)]
#[serde(expecting = "a network's configuration")]
struct Configuration {
    confs: Option<Vec<Value>>,
    #[serde(flatten)]
    graph: Graph,
}

/// Replaces the entry named `vector` by the parameters that `configuration` says it holds.
pub(super) fn split(index: &mut Index, vector: &str, configuration: &str) -> Result<()> {
    let Some(position) = index.entries.iter().position(|entry| entry.name() == Some(vector)) else {
        return Ok(());
    };
    let text = index.metadata.get(configuration).ok_or_else(|| {
        Error::malformed(format_args!("there is no {configuration} to give the layers"))
    })?;
    let later = index.entries.split_off(position + 1);
    let vector = index.entries.remove(position);
    let count = vector.shape().element_count();
    let parameters = parameters(text, count).map_err(|error| error.in_member(configuration))?;

    let mut start = 0;
    for Parameter { name, shape, order, warning } in parameters {
        let end = start + shape.element_count();
        let entry = part(&vector, start, Layout::contiguous(shape, order))?;
        index.push(entry.named(&*name))?;
        if let Some(warning) = warning {
            index.warn(format_args!("{name:?} {warning}"));
        }
        start = end;
    }
    later.into_iter().try_for_each(|entry| index.push(entry))
}

/// The entry for the elements of `vector` from `start` on, in `layout`.
fn part(vector: &Entry, start: usize, layout: Layout) -> Result<Entry> {
    let (dense, count) = (vector.as_dense()?, layout.shape().element_count());
    let len = |count| index::storage_len(dense.dtype, count);
    let data = dense.data.part(len(start)?..len(start + count)?);
    let data = data.filter(|_| dense.strided.is_none()).ok_or_else(|| {
        Error::unsupported("a vector that is compressed or strided cannot be cut into layers")
            .in_tensor(vector.key())
    })?;
    let entry =
        Entry::dense(dense.dtype, vector.type_name().to_owned(), layout.shape().clone(), data);
    entry.byte_order(dense.byte_order).strided(layout, count)
}

/// The parameters in stored order, which must have `count` elements in all.
fn parameters(text: &str, count: usize) -> Result<Vec<Parameter>> {
    CONFIGURATION.check(text.len() as u64)?;
    let configuration: Configuration =
        json::parse(PhantomData, text.as_bytes(), 0, "the configuration")?;
    let layers: Vec<(String, &Value)> = match &configuration.confs {
        Some(confs) => (0..).zip(confs).map(|(n, conf)| (n.to_string(), &conf["layer"])).collect(),
        None => configuration.graph.layers()?,
    };

    // No release records its version, but those that store less give smaller totals.
    let mut totals = Vec::new();
    for era in Era::NEWEST_FIRST {
        let parameters = parameters_in(era, &layers)?;
        let total: u128 = parameters.iter().map(|it| it.shape.element_count() as u128).sum();
        if total == count as u128 {
            return Ok(parameters);
        }
        totals.push(total);
    }
    Err(Error::malformed(format_args!(
        "the layers have {} parameters in all, but the model stores {count}",
        totals[0]
    )))
}

fn parameters_in(era: Era, layers: &[(String, &Value)]) -> Result<Vec<Parameter>> {
    let (mut all, mut names_len) = (Vec::new(), 0);
    for (layer, json) in layers {
        let own = Node::new(layer, json).and_then(|node| layers::parameters(node, era))?;
        for parameter in own {
            let name = format!("{layer}_{}", parameter.name);
            names_len += name.len() as u64;
            NAMES.check(names_len)?;
            limits::TENSORS.check(all.len() as u64 + 1)?;
            all.push(Parameter { name, ..parameter });
        }
    }
    Ok(all)
}

//! Cutting a Deeplearning4j model's one flat vector into the parameters of its layers.
//!
//! The file records no boundaries. They follow from the configuration, by a rule for each layer.

mod graph;
mod layers;
mod node;

use serde::Deserialize;
use serde_json::Value;

use self::graph::Graph;
pub use self::layers::Parameter;
use self::layers::{Era, MAX_PARAMETERS};
use self::node::Node;
use crate::error::{Error, Result, check_limit};

/// Parsed JSON takes many times the memory of its text. A layer is about 2 KB of text.
const MAX_TEXT_LEN: usize = 16 << 20;
const MAX_NAMES_LEN: usize = 100_000_000;

/// A `MultiLayerNetwork` has `confs`, and a `ComputationGraph` the rest.
#[derive(Deserialize)]
#[serde(expecting = "a network's configuration")]
struct Configuration {
    confs: Option<Vec<Value>>,
    #[serde(flatten)]
    graph: Graph,
}

/// The parameters that a model's `configuration.json` describes, in stored order.
///
/// # Errors
/// If the text is no configuration, a layer's class is not known, or the parameters do not have
/// `count` elements in all.
pub fn parameters(text: &str, count: usize) -> Result<Vec<Parameter>> {
    check_limit(text.len(), MAX_TEXT_LEN, "bytes of configuration")?;
    let configuration: Configuration = serde_json::from_str(text)
        .map_err(|error| Error::malformed(format_args!("the configuration is invalid: {error}")))?;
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
            names_len += name.len();
            check_limit(names_len, MAX_NAMES_LEN, "bytes of names")?;
            check_limit(all.len() + 1, MAX_PARAMETERS, "tensors")?;
            all.push(Parameter { name, ..parameter });
        }
    }
    Ok(all)
}

//! The layers of a `ComputationGraph`, in the order in which their parameters are stored.

use std::collections::{BTreeSet, HashMap};
use std::fmt;

use serde::Deserialize;
use serde::de::{Deserializer, MapAccess, Visitor};
use serde_json::Value;

use super::node::Node;
use crate::error::{Error, Result};

/// The vertices that have no parameters, each less its `Vertex`.
#[rustfmt::skip]
const PLAIN_VERTICES: [&str; 15] = [
    "Merge", "ElementWise", "Subset", "Stack", "Unstack", "Reshape", "Scale", "Shift", "L2",
    "L2Normalize", "PoolHelper", "Preprocessor", "LastTimeStep", "ReverseTimeSeries",
    "DuplicateToTimeSeries",
];

/// Java's `HashSet` starts with this many buckets, and rearranges one that passes this size.
const FIRST_BUCKETS: usize = 16;
const FULLEST_BUCKET: usize = 8;

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct Graph {
    network_inputs: Option<Vec<String>>,
    vertices: Option<Vertices>,
    vertex_inputs: Option<HashMap<String, Vec<String>>>,
    topological_order_str: Option<Vec<String>>,
}

/// In the order of the text, on which that of an old graph's parameters depends.
struct Vertices(Vec<(String, Value)>);

impl Graph {
    /// The name and the JSON of each vertex that is a layer.
    pub(super) fn layers(&self) -> Result<Vec<(String, &Value)>> {
        let (Some(inputs), Some(Vertices(vertices))) = (&self.network_inputs, &self.vertices)
        else {
            return Err(Error::malformed("the configuration has neither layers nor vertices"));
        };
        let names = inputs.iter().chain(vertices.iter().map(|(name, _)| name));
        let numbers: HashMap<&str, usize> = names.map(String::as_str).zip(0..).collect();
        let number = |name: &String| {
            let missing = || Error::malformed(format_args!("the graph has no vertex {name:?}"));
            numbers.get(&**name).copied().ok_or_else(missing)
        };

        let count = inputs.len() + vertices.len();
        let order = match &self.topological_order_str {
            Some(order) => order.iter().map(number).collect::<Result<_>>()?,
            None => {
                let mut consumers = vec![BTreeSet::new(); count];
                for (vertex, inputs) in self.vertex_inputs.iter().flatten() {
                    let vertex = number(vertex)?;
                    for input in inputs {
                        consumers[number(input)?].insert(vertex);
                    }
                }
                sorted(&consumers)?
            }
        };
        if order.len() != count
            || numbers.len() != count
            || BTreeSet::from_iter(&order).len() != count
        {
            return Err(Error::malformed(
                "the graph has a cycle, or its order omits or repeats a vertex",
            ));
        }

        let mut layers = Vec::new();
        for position in order.iter().filter_map(|number| number.checked_sub(inputs.len())) {
            let (name, json) = &vertices[position];
            layers.extend(layer_of(Node::new(name, json)?)?.map(|layer| (name.clone(), layer)));
        }
        Ok(layers)
    }
}

fn layer_of(vertex: Node<'_>) -> Result<Option<&Value>> {
    match vertex.class.strip_suffix("Vertex") {
        Some("Layer") => Ok(Some(&vertex.field("layerConf")["layer"])),
        Some("Frozen") => layer_of(vertex.child(vertex.field("underlying"))?),
        Some(kind) if PLAIN_VERTICES.contains(&kind) => Ok(None),
        _ => Err(vertex.unknown()),
    }
}

/// The topological order that DL4J works out where none is saved. A cycle is left out of it.
fn sorted(consumers: &[BTreeSet<usize>]) -> Result<Vec<usize>> {
    let mut waiting = vec![0_usize; consumers.len()];
    consumers.iter().flatten().for_each(|&consumer| waiting[consumer] += 1);
    // The order is its own queue.
    let mut order: Vec<_> = (0..consumers.len()).filter(|&vertex| waiting[vertex] == 0).collect();
    let mut next = 0;
    while let Some(&vertex) = order.get(next) {
        for consumer in in_hash_order(&consumers[vertex])? {
            waiting[consumer] -= 1;
            if waiting[consumer] == 0 {
                order.push(consumer);
            }
        }
        next += 1;
    }
    Ok(order)
}

/// Numbers as a Java `HashSet` gives them back, if they were added in ascending order.
fn in_hash_order(numbers: &BTreeSet<usize>) -> Result<Vec<usize>> {
    let bucket = |number: usize, buckets: usize| (number ^ (number >> 16)) % buckets;
    let mut buckets = FIRST_BUCKETS;
    loop {
        // The set grows once it has one more than this.
        let capacity = buckets / 4 * 3;
        let mut sizes = vec![0; buckets];
        numbers.iter().take(capacity + 1).for_each(|&number| sizes[bucket(number, buckets)] += 1);
        if sizes.iter().any(|&size| size > FULLEST_BUCKET) {
            return Err(Error::unsupported(
                "this old graph does not record the order of its layers, and it cannot be worked out",
            ));
        }
        if numbers.len() <= capacity {
            let mut order = Vec::from_iter(numbers.iter().copied());
            order.sort_by_key(|&number| bucket(number, buckets));
            return Ok(order);
        }
        buckets *= 2;
    }
}

impl<'de> Deserialize<'de> for Vertices {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_map(Self(Vec::new()))
    }
}

impl<'de> Visitor<'de> for Vertices {
    type Value = Self;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("an object of vertices")
    }

    fn visit_map<A: MapAccess<'de>>(mut self, mut map: A) -> Result<Self, A::Error> {
        while let Some(vertex) = map.next_entry()? {
            self.0.push(vertex);
        }
        Ok(self)
    }
}

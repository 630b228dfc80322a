//! A layer, a vertex or a distribution in the JSON: its class, and its fields.

use std::fmt::Display;

use serde_json::{Map, Value};

use crate::error::{Error, Result};

/// Where DL4J's own classes are. A user's class of the same name may store anything.
const PACKAGE: &str = "org.deeplearning4j.nn.conf.";

/// Other names for classes: mostly the keys of old configurations.
const ALIASES: [(&str, &str); 23] = [
    ("dense", "DenseLayer"),
    ("output", "OutputLayer"),
    ("rnnoutput", "RnnOutputLayer"),
    ("embedding", "EmbeddingLayer"),
    ("convolution", "ConvolutionLayer"),
    ("convolution1d", "Convolution1DLayer"),
    ("batchNormalization", "BatchNormalization"),
    ("gravesLSTM", "GravesLSTM"),
    ("gravesBidirectionalLSTM", "GravesBidirectionalLSTM"),
    ("autoEncoder", "AutoEncoder"),
    ("ElementWiseMult", "ElementWiseMultiplicationLayer"),
    ("subsampling", "SubsamplingLayer"),
    ("subsampling1d", "Subsampling1DLayer"),
    ("localResponseNormalization", "LocalResponseNormalization"),
    ("activation", "ActivationLayer"),
    ("dropout", "DropoutLayer"),
    ("loss", "LossLayer"),
    ("GlobalPooling", "GlobalPoolingLayer"),
    ("zeroPadding", "ZeroPaddingLayer"),
    ("zeroPadding1d", "ZeroPadding1DLayer"),
    ("LossWrapper", "LossFunctionWrapper"),
    ("Convolution1D", "Convolution1DLayer"),
    ("Convolution2D", "ConvolutionLayer"),
];

#[derive(Clone, Copy)]
pub(super) struct Node<'j> {
    /// The name of the layer that this is, or is within.
    layer: &'j str,
    /// Without its package, if it is one of DL4J's own.
    pub(super) class: &'j str,
    /// Whether it is written as it was up to 1.0.0-alpha.
    pub(super) is_old: bool,
    fields: &'j Map<String, Value>,
}

impl<'j> Node<'j> {
    pub(super) fn new(layer: &'j str, json: &'j Value) -> Result<Self> {
        let invalid = || Error::malformed(format_args!("layer {layer:?} does not name its class"));
        let object = json.as_object().ok_or_else(invalid)?;
        let (class, fields, is_old) = match (json["@class"].as_str(), object.iter().next()) {
            (Some(class), _) => {
                let own = class.strip_prefix(PACKAGE).and_then(|rest| rest.rsplit('.').next());
                (own.unwrap_or(class), object, false)
            }
            (None, Some((key, Value::Object(fields)))) if object.len() == 1 => {
                (&**key, fields, true)
            }
            _ => return Err(invalid()),
        };
        let class = ALIASES.iter().find(|(key, _)| *key == class).map_or(class, |(_, class)| class);
        Ok(Self { layer, class, is_old, fields })
    }

    /// A field, or null if there is none.
    pub(super) fn field(self, name: &str) -> &'j Value {
        self.fields.get(name).unwrap_or(&Value::Null)
    }

    /// The layer, vertex or distribution that `json`, a part of this one, describes.
    pub(super) fn child(self, json: &'j Value) -> Result<Self> {
        Self::new(self.layer, json)
    }

    pub(super) fn flag(self, name: &str, default: bool) -> Result<bool> {
        match self.field(name) {
            Value::Null => Ok(default),
            value => value.as_bool().ok_or_else(|| self.lacks(name, "true or false")),
        }
    }

    pub(super) fn size(self, name: &str) -> Result<u64> {
        size(self.field(name)).ok_or_else(|| self.lacks(name, "a positive size"))
    }

    pub(super) fn sizes(self, name: &str) -> Result<Vec<u64>> {
        let sizes = self.field(name).as_array().and_then(|all| all.iter().map(size).collect());
        sizes.ok_or_else(|| self.lacks(name, "a list of positive sizes"))
    }

    /// The error for a field that is not `what` it should be.
    pub(super) fn lacks(self, name: &str, what: impl Display) -> Error {
        let Self { layer, class, .. } = self;
        Error::malformed(format_args!("layer {layer:?}: the {name} of {class:?} is not {what}"))
    }

    pub(super) fn unknown(self) -> Error {
        let Self { layer, class, .. } = self;
        Error::unsupported(format_args!(
            "layer {layer:?}: the parameters of the class {class:?} are not known, \
             so the model cannot be cut into layers"
        ))
    }
}

/// A size is a Java `int` in all but name, so the product of two cannot overflow here.
fn size(json: &Value) -> Option<u64> {
    json.as_u64().filter(|size| (1..1 << 31).contains(size))
}

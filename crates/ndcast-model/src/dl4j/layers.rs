//! The parameters that each class of layer stores, in order.

use ndcast_shape::Order::{self, C, Fortran};
use ndcast_shape::Shape;

use super::node::Node;
use crate::error::{Error, Result, check_limit};

pub(super) const MAX_PARAMETERS: usize = 1_000_000;
const MAX_RANK: usize = 64;

/// The layers that have no parameters, and the starts of the names of more.
#[rustfmt::skip]
const PLAIN_LAYERS: [&str; 14] = [
    "ActivationLayer", "DropoutLayer", "LossLayer", "RnnLossLayer", "CnnLossLayer", "Cnn3DLossLayer",
    "Yolo2OutputLayer", "GlobalPoolingLayer", "LocalResponseNormalization", "MaskLayer",
    "RepeatVector", "SpaceToDepthLayer", "SpaceToBatchLayer", "CapsuleStrengthLayer",
];
const PLAIN_FAMILIES: [&str; 5] =
    ["Subsampling", "Pooling", "Upsampling", "ZeroPadding", "Cropping"];

const OLD_DEPTHWISE: &str = "is shaped as DL4J now restores it; if 1.0.0-beta or beta2 trained it, \
    its elements are really in the order [multiplier, inputs, height, width]";

/// What the release that wrote a file stores. Only layers in the old JSON are affected.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Era {
    /// 0.5: nor has batch normalisation a mean and a variance.
    NoStatistics,
    /// 0.6: an autoencoder has no visible bias.
    NoVisibleBias,
    Current,
}

impl Era {
    pub(super) const NEWEST_FIRST: [Self; 3] =
        [Self::Current, Self::NoVisibleBias, Self::NoStatistics];
}

/// One parameter of a layer.
#[derive(Debug)]
#[non_exhaustive]
pub struct Parameter {
    /// Its key in the model's `paramTable()`.
    pub name: String,
    /// Its extents.
    pub shape: Shape,
    /// The order of its elements in the vector.
    pub order: Order,
    /// What the user should know about it. It follows the name.
    pub warning: Option<&'static str>,
}

/// The parameters of a layer, each named by its key.
pub(super) fn parameters(node: Node<'_>, era: Era) -> Result<Vec<Parameter>> {
    let mut list = List { all: Vec::new(), era, direction: None };
    list.add_layer(node)?;
    Ok(list.all)
}

struct List {
    all: Vec<Parameter>,
    era: Era,
    /// What starts each key within a `Bidirectional`.
    direction: Option<&'static str>,
}

impl List {
    fn add(&mut self, key: &str, extents: &[u64], order: Order) -> Result<()> {
        check_limit(self.all.len() + 1, MAX_PARAMETERS, "tensors")?;
        check_limit(extents.len(), MAX_RANK, "axes")?;
        let shape = Shape::new(Vec::from_iter(
            extents.iter().map(|&it| it.try_into().unwrap_or(usize::MAX)),
        ))
        .map_err(|error| {
            Error::malformed(format_args!("the shape {extents:?} is invalid: {error}"))
        })?;
        let name = format!("{}{key}", self.direction.unwrap_or_default());
        self.all.push(Parameter { name, shape, order, warning: None });
        Ok(())
    }

    fn add_vector_if(&mut self, is_stored: bool, key: &str, len: u64) -> Result<()> {
        if is_stored { self.add(key, &[len], C) } else { Ok(()) }
    }

    fn add_bias(&mut self, node: Node<'_>) -> Result<()> {
        self.add_vector_if(node.flag("hasBias", true)?, "b", node.size("nout")?)
    }

    fn add_dense(&mut self, prefix: &str, inputs: u64, outputs: u64) -> Result<()> {
        self.add(&format!("{prefix}W"), &[inputs, outputs], Fortran)?;
        self.add(&format!("{prefix}b"), &[outputs], C)
    }

    /// Whether the layer is from before `era`.
    fn is_before(&self, era: Era, node: Node<'_>) -> bool {
        node.is_old && self.era < era
    }

    fn add_layer(&mut self, node: Node<'_>) -> Result<()> {
        let sizes = || Ok::<_, Error>((node.size("nin")?, node.size("nout")?));
        match node.class {
            "DenseLayer"
            | "OutputLayer"
            | "RnnOutputLayer"
            | "EmbeddingLayer"
            | "EmbeddingSequenceLayer" => {
                let (inputs, outputs) = sizes()?;
                self.add("W", &[inputs, outputs], Fortran)?;
                self.add_bias(node)?;
                let has_gain = node.class == "DenseLayer" && node.flag("hasLayerNorm", false)?;
                self.add_vector_if(has_gain, "g", outputs)
            }
            "CenterLossOutputLayer" => {
                let (inputs, outputs) = sizes()?;
                self.add_dense("", inputs, outputs)?;
                self.add("cL", &[outputs, inputs], C)
            }
            "AutoEncoder" | "RBM" => {
                let (inputs, outputs) = sizes()?;
                self.add_dense("", inputs, outputs)?;
                self.add_vector_if(!self.is_before(Era::Current, node), "vb", inputs)
            }
            "ElementWiseMultiplicationLayer" => {
                ["W", "b"].iter().try_for_each(|key| self.add(key, &[node.size("nin")?], C))
            }
            "PReLULayer" => self.add_prelu(node),
            "ConvolutionLayer"
            | "Convolution1DLayer"
            | "Convolution3D"
            | "Deconvolution2D"
            | "Deconvolution3D"
            | "DepthwiseConvolution2D"
            | "SeparableConvolution2D" => self.add_convolution(node, sizes()?),
            "BatchNormalization" => self.add_batch_normalization(node),
            "LSTM" => self.add_lstm("", sizes()?, 0),
            "GravesLSTM" => self.add_lstm("", sizes()?, 3),
            "GravesBidirectionalLSTM" => {
                ["F", "B"].iter().try_for_each(|suffix| self.add_lstm(suffix, sizes()?, 3))
            }
            "SimpleRnn" => {
                let (inputs, outputs) = sizes()?;
                self.add("W", &[inputs, outputs], Fortran)?;
                self.add("RW", &[outputs, outputs], Fortran)?;
                self.add("b", &[outputs], C)?;
                self.add_vector_if(node.flag("hasLayerNorm", false)?, "g", 2 * outputs)
            }
            "Bidirectional" if self.direction.is_some() => Err(node.unknown()),
            "Bidirectional" => ["f", "b"].into_iter().try_for_each(|direction| {
                self.direction = Some(direction);
                self.add_layer(node.child(node.field("fwd"))?)
            }),
            "FrozenLayer" => self.add_layer(node.child(node.field("layer"))?),
            "FrozenLayerWithBackprop" | "LastTimeStep" | "MaskZeroLayer" | "TimeDistributed" => {
                self.add_layer(node.child(node.field("underlying"))?)
            }
            "OCNNOutputLayer" => {
                let hidden = node.size("hiddenSize")?;
                self.add("w", &[1, hidden], C)?;
                self.add("v", &[node.size("nin")?, hidden], Fortran)?;
                self.add("r", &[], C)
            }
            "VariationalAutoencoder" => self.add_autoencoder(node, sizes()?),
            "SelfAttentionLayer" if !node.flag("projectInput", false)? => Ok(()),
            "SelfAttentionLayer" => {
                let (inputs, outputs) = sizes()?;
                let (heads, head_size) = (node.size("nheads")?, node.size("headSize")?);
                for key in ["Wq", "Wk", "Wv"] {
                    self.add(key, &[heads, head_size, inputs], C)?;
                }
                self.add("Wo", &[heads * head_size, outputs], C)
            }
            class if PLAIN_LAYERS.contains(&class) => Ok(()),
            class if PLAIN_FAMILIES.iter().any(|family| class.starts_with(family)) => Ok(()),
            _ => Err(node.unknown()),
        }
    }

    fn add_prelu(&mut self, node: Node<'_>) -> Result<()> {
        let mut extents = node.sizes("inputShape")?;
        if !node.field("sharedAxes").is_null() {
            for axis in node.sizes("sharedAxes")? {
                let extent = extents.get_mut(axis as usize - 1);
                *extent.ok_or_else(|| node.lacks("sharedAxes", "a list of its axes"))? = 1;
            }
        }
        self.add("W", &extents, Fortran)
    }

    fn add_convolution(&mut self, node: Node<'_>, (inputs, outputs): (u64, u64)) -> Result<()> {
        self.add_bias(node)?;
        let kernel = match (node.class, &node.sizes("kernelSize")?[..]) {
            ("Convolution1DLayer", &[len, ..]) => vec![len, 1],
            (class, kernel) if kernel.len() == 2 + usize::from(class.ends_with("3D")) => {
                kernel.to_vec()
            }
            _ => return Err(node.lacks("kernelSize", "a size for each axis")),
        };
        let channels_first = |channels: [u64; 2]| [&channels[..], &kernel].concat();
        let channels_last = |channels: [u64; 2]| [&kernel[..], &channels].concat();
        match node.class {
            "Deconvolution2D" => self.add("W", &channels_first([inputs, outputs]), C),
            "Deconvolution3D" => self.add("W", &channels_last([outputs, inputs]), C),
            "DepthwiseConvolution2D" => {
                self.add("W", &channels_last([inputs, node.size("depthMultiplier")?]), C)?;
                if let (Some(weights), false) =
                    (self.all.last_mut(), node.field("weightInit").is_null())
                {
                    weights.warning = Some(OLD_DEPTHWISE);
                }
                Ok(())
            }
            "SeparableConvolution2D" => {
                let multiplier = node.size("depthMultiplier")?;
                self.add("W", &channels_first([multiplier, inputs]), C)?;
                self.add("pW", &[outputs, inputs * multiplier, 1, 1], C)
            }
            _ => self.add("W", &channels_first([outputs, inputs]), C),
        }
    }

    fn add_batch_normalization(&mut self, node: Node<'_>) -> Result<()> {
        let (len, is_learnt) = (node.size("nout")?, !node.flag("lockGammaBeta", false)?);
        self.add_vector_if(is_learnt, "gamma", len)?;
        self.add_vector_if(is_learnt, "beta", len)?;
        // A layer with an `activationFn` is from after 0.5.
        if self.is_before(Era::NoVisibleBias, node) && node.field("activationFn").is_null() {
            return Ok(());
        }
        self.add("mean", &[len], C)?;
        self.add(if node.flag("useLogStd", false)? { "log10stdev" } else { "var" }, &[len], C)
    }

    fn add_lstm(
        &mut self,
        suffix: &str,
        (inputs, outputs): (u64, u64),
        peepholes: u64,
    ) -> Result<()> {
        self.add(&format!("W{suffix}"), &[inputs, 4 * outputs], Fortran)?;
        self.add(&format!("RW{suffix}"), &[outputs, 4 * outputs + peepholes], Fortran)?;
        self.add(&format!("b{suffix}"), &[4 * outputs], C)
    }

    fn add_autoencoder(&mut self, node: Node<'_>, (inputs, latent): (u64, u64)) -> Result<()> {
        let encoded = self.add_chain("e", inputs, node.sizes("encoderLayerSizes")?)?;
        self.add_dense("pZXMean", encoded, latent)?;
        self.add_dense("pZXLogStd2", encoded, latent)?;
        let decoded = self.add_chain("d", latent, node.sizes("decoderLayerSizes")?)?;
        let distribution = node.child(node.field("outputDistribution"))?;
        self.add_dense("pXZ", decoded, distribution_width(distribution, inputs)?)
    }

    /// Adds dense layers that lead from `width` through `sizes`, and gives the last width.
    fn add_chain(&mut self, prefix: &str, mut width: u64, sizes: Vec<u64>) -> Result<u64> {
        for (position, size) in sizes.into_iter().enumerate() {
            self.add_dense(&format!("{prefix}{position}"), width, size)?;
            width = size;
        }
        Ok(width)
    }
}

/// How many numbers describe a distribution over `len` values.
fn distribution_width(node: Node<'_>, len: u64) -> Result<u64> {
    match node.class.strip_suffix("ReconstructionDistribution").unwrap_or(node.class) {
        "Gaussian" => Ok(2 * len),
        "Bernoulli" | "Exponential" | "LossFunctionWrapper" => Ok(len),
        "Composite" => {
            let sizes = node.sizes("distributionSizes")?;
            let parts = node.field("reconstructionDistributions").as_array();
            let parts = parts.filter(|parts| parts.len() == sizes.len()).ok_or_else(|| {
                node.lacks("reconstructionDistributions", "a list with one for each size")
            })?;
            parts
                .iter()
                .zip(sizes)
                .map(|(part, len)| distribution_width(node.child(part)?, len))
                .sum()
        }
        _ => Err(node.unknown()),
    }
}

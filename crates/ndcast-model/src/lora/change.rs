//! How one tensor of a merged model is worked out.

/// A tensor of the base, or of an adapter.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Origin {
    /// The position of the adapter, if it is not the base's.
    pub adapter: Option<usize>,
    /// Its name there.
    pub name: String,
}

/// Values to start from, and what is added to them.
#[derive(Clone, Debug)]
pub struct Change {
    /// The base's own values, or those that an adapter puts in their place.
    pub start: Origin,
    /// The extents.
    pub shape: Vec<usize>,
    /// In the order of the adapters.
    pub steps: Vec<Step>,
}

/// What one adapter adds to a tensor.
#[derive(Clone, Debug)]
pub struct Step {
    /// The position of the adapter whose tensors the term names.
    pub adapter: usize,
    /// What the term is multiplied by.
    pub scale: f64,
    /// What is added.
    pub term: Term,
}

/// Something that is added to a tensor.
#[derive(Clone, Debug)]
pub enum Term {
    /// A vector.
    Bias(String),
    /// B times A, each taken as a matrix of its first axis by the rest.
    Product {
        /// The names of B and of A.
        factors: [String; 2],
        /// Whether the tensor is stored as inputs by outputs, and so takes the product's transpose.
        is_transposed: bool,
        /// DoRA's vector. Each output's weights are then multiplied by its element of this, over the length
        /// that they have in the sum of the start and this product alone.
        magnitudes: Option<String>,
    },
}

impl Change {
    /// Takes another's start and shape, and keeps its own steps.
    pub(super) fn start_from(&mut self, other: &Self) {
        (self.start, self.shape) = (other.start.clone(), other.shape.clone());
    }
}

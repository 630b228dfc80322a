//! Finding the networks in a training checkpoint, among its optimisers and other state.

use std::ops::Range;

/// The keys under which training scripts keep a network's weights.
const NETWORK_KEYS: [&str; 13] = [
    "state_dict",
    "model_state_dict",
    "model_state",
    "model",
    "module",
    "network",
    "net",
    "params",
    "weights",
    "ema",
    "model_ema",
    "params_ema",
    "state_dict_ema",
];

/// Words in the keys of what only training needs.
const TRAINING_WORDS: [&str; 11] = [
    "optim",
    "opt",
    "sched",
    "scaler",
    "callback",
    "loop",
    "rng",
    "hyper",
    "hparams",
    "loss",
    "criterion",
];

/// A dict, a list or an object that holds some of a checkpoint's tensors.
#[derive(Default)]
pub(crate) struct Container {
    /// What its tensors' names start with, less the dot. It is empty for the outermost.
    pub(crate) path: String,
    /// The key that leads to it from the container that holds it.
    pub(crate) key: String,
    /// The positions of its tensors.
    pub(crate) tensors: Range<usize>,
    /// The containers in it, in order. A module's own submodules are not listed.
    pub(crate) inner: Vec<Container>,
}

/// The name and the rank of the tensor at a position.
pub(crate) type Describe<'d, 'n> = &'d dyn Fn(usize) -> (&'n str, usize);

/// The networks that lie within `outer`. There are none if `outer` is itself the network.
pub(crate) fn networks<'c>(outer: &'c Container, describe: Describe<'_, '_>) -> Vec<&'c Container> {
    let is_layer = |at| matches!(describe(at).0.rsplit('.').next(), Some("weight" | "bias"));
    let others = || outer.inner.iter().filter(|inner| !inner.is_for_training());
    let is_network = |it: &&Container| it.has_network_key() || it.tensors.clone().any(is_layer);
    let mut found: Vec<_> = others().filter(is_network).collect();
    if found.is_empty() && outer.inner.iter().any(Container::is_optimiser) {
        found.extend(others());
    }
    let has_own_weights = || outer.own_tensors().any(|at| is_layer(at) || describe(at).1 >= 2);
    if !found.iter().any(|it| it.has_network_key()) && has_own_weights() {
        return Vec::new();
    }

    // Some scripts wrap the whole checkpoint once more.
    let unwrapped = |container: &'c Container| {
        let is_wrapper = container.inner.iter().any(|it| it.has_network_key() || it.is_optimiser());
        let inner = if is_wrapper { networks(container, describe) } else { Vec::new() };
        if inner.is_empty() { vec![container] } else { inner }
    };
    found.into_iter().flat_map(unwrapped).collect()
}

impl Container {
    fn has_network_key(&self) -> bool {
        NETWORK_KEYS.iter().any(|key| self.key.eq_ignore_ascii_case(key))
    }

    fn is_optimiser(&self) -> bool {
        self.key.to_ascii_lowercase().contains("optim")
    }

    fn is_for_training(&self) -> bool {
        let key = self.key.to_ascii_lowercase();
        // The shortest words also start the names of networks, such as `optical_flow`.
        let is_word = |part: &str| {
            let fits =
                |word: &&str| if word.len() > 3 { part.starts_with(word) } else { part == *word };
            TRAINING_WORDS.iter().any(fits)
        };
        key.split(['_', '.', '-']).any(is_word)
    }

    /// The positions of the tensors that are in none of its inner containers.
    fn own_tensors(&self) -> impl Iterator<Item = usize> {
        let starts =
            [self.tensors.start].into_iter().chain(self.inner.iter().map(|it| it.tensors.end));
        let ends = self.inner.iter().map(|it| it.tensors.start).chain([self.tensors.end]);
        starts.zip(ends).flat_map(|(start, end)| start..end)
    }
}

//! Finding the networks in a training checkpoint, among its optimisers and other state.

use std::ops::Range;

/// The keys under which training scripts keep a network's weights.
const NETWORK_KEYS: [&str; 11] = [
    "state_dict",
    "model_state_dict",
    "model_state",
    "model",
    "module",
    "network",
    "net",
    "ema",
    "model_ema",
    "params_ema",
    "state_dict_ema",
];

/// Words in the keys of what only training needs, even if it has layers.
const TRAINING_WORDS: [&str; 4] = ["callbacks", "loss", "losses", "criterion"];

/// How more such words start. Networks' names may start so too, as `hypernet` does.
const TRAINING_STARTS: [&str; 7] =
    ["sched", "scaler", "callback", "loop", "rng", "hyper", "hparams"];

/// How the names of a layer's tensors end.
const LAYER_TENSORS: [&str; 3] = ["weight", "bias", "running_mean"];

/// A dict, a list or an object that holds some of a checkpoint's tensors.
#[derive(Debug)]
pub struct Container<'c> {
    /// What its tensors' names start with, less the dot. It is empty for the outermost.
    pub path: &'c str,
    /// The key that leads to it from the container that holds it.
    pub key: &'c str,
    /// The positions of its tensors.
    pub tensors: Range<usize>,
    /// The containers in it, in order. A module's own submodules are not listed.
    pub inner: Vec<Self>,
}

/// The networks that lie within `outer`. There are none if `outer` is itself the network, or if
/// nothing shows that the rest of it can be left.
///
/// `tensors` has each tensor's name and rank.
pub fn networks<'o, 'c>(
    outer: &'o Container<'c>,
    tensors: &[(&str, usize)],
) -> Vec<&'o Container<'c>> {
    let is_layer =
        |at: usize| LAYER_TENSORS.contains(&tensors[at].0.rsplit('.').next().unwrap_or(""));
    let is_weight = |at: usize| is_layer(at) || tensors[at].1 >= 2;
    let has_layers = |it: &Container<'_>| it.tensors.clone().any(is_layer);
    let is_optimiser = |it: &Container<'_>| {
        let has_state = it.inner.iter().any(|inner| inner.key == "state");
        it.has_word_from(&["optimizer", "optimiser"])
            || ((has_state || it.has_word_from(&["opt"])) && !has_layers(it))
    };
    let is_for_training = |it: &Container<'_>| {
        is_optimiser(it)
            || it.words().any(|word| TRAINING_WORDS.contains(&&*word))
            || (it.has_word_from(&TRAINING_STARTS) && !has_layers(it))
    };

    let others = outer.inner.iter().filter(|it| !is_for_training(it));
    let (mut found, rest): (Vec<_>, Vec<_>) =
        others.partition(|it| it.has_network_key() || has_layers(it));
    if found.iter().any(|it| it.has_network_key()) {
        // The keys settle it.
    } else if outer.inner.iter().any(is_optimiser) && !outer.own_tensors().any(is_layer) {
        let is_alone = found.is_empty() && !outer.own_tensors().any(is_weight);
        let has_rival = !found.is_empty();
        let may_be_one =
            |it: &&Container<'_>| is_alone || has_rival && it.tensors.clone().any(is_weight);
        found.extend(rest.into_iter().filter(may_be_one));
    } else if !rest.is_empty() || outer.own_tensors().any(is_weight) {
        return Vec::new();
    }

    // Some scripts wrap the whole checkpoint once more.
    let unwrapped = |container: &'o Container<'c>| {
        let is_wrapper = container.inner.iter().any(|it| it.has_network_key() || is_optimiser(it));
        let inner = if is_wrapper { networks(container, tensors) } else { Vec::new() };
        if inner.is_empty() { vec![container] } else { inner }
    };
    found.into_iter().flat_map(unwrapped).collect()
}

impl Container<'_> {
    fn has_network_key(&self) -> bool {
        NETWORK_KEYS.iter().any(|key| self.key.eq_ignore_ascii_case(key))
    }

    fn words(&self) -> impl Iterator<Item = String> {
        self.key.split(['_', '.', '-']).map(str::to_ascii_lowercase)
    }

    fn has_word_from(&self, starts: &[&str]) -> bool {
        self.words().any(|word| starts.iter().any(|start| word.starts_with(start)))
    }

    /// The positions of the tensors that are in none of its inner containers.
    fn own_tensors(&self) -> impl Iterator<Item = usize> {
        let starts =
            [self.tensors.start].into_iter().chain(self.inner.iter().map(|it| it.tensors.end));
        let ends = self.inner.iter().map(|it| it.tensors.start).chain([self.tensors.end]);
        starts.zip(ends).flat_map(|(start, end)| start..end)
    }
}

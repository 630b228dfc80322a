//! Which of a checkpoint's tensors are the model: not an optimiser's state, nor a tied copy.

use std::collections::{HashMap, HashSet};
use std::ops::Range;

use ndcast_formats::Entry;
use ndcast_model::Architecture;
use ndcast_model::training::{self, Container};

use super::opened::Checkpoint;

impl Checkpoint<'_> {
    /// The keys under which a training checkpoint holds networks, such as `state_dict`. Each is what
    /// the names of that network's tensors start with, less a dot. A plain list of weights has none.
    pub fn networks(&self) -> Vec<&str> {
        self.network_spans().into_iter().map(|(key, _)| key).collect()
    }

    /// The key of each network, and the positions of its entries.
    pub(crate) fn network_spans(&self) -> Vec<(&str, Range<usize>)> {
        fn described(container: &ndcast_formats::Container) -> Container<'_> {
            let ndcast_formats::Container { path, key, tensors, inner, .. } = container;
            Container {
                path,
                key,
                tensors: tensors.clone(),
                inner: inner.iter().map(described).collect(),
            }
        }

        let outer = described(self.files().nesting());
        if outer.inner.is_empty() || self.0.made.is_some() {
            return Vec::new();
        }
        let tensors: Vec<_> =
            self.entries().iter().map(|entry| (entry.key(), entry.shape().rank())).collect();
        training::networks(&outer, &tensors)
            .into_iter()
            .map(|it| (it.path, it.tensors.clone()))
            .collect()
    }

    /// The keys of the tensors that are another tensor again, and that the model's loader ties to it.
    pub(crate) fn tied_copies(&self) -> HashSet<&str> {
        let place = |entry: &Entry| {
            let (range, stored) = (
                self.files().range_of(entry).ok().filter(|it| !it.is_empty())?,
                entry.stored().ok()?,
            );
            Some((
                self.files().file_of(entry),
                range,
                entry.dtype()?,
                entry.shape().clone(),
                stored.layout,
            ))
        };
        let mut sharers = HashMap::<_, Vec<_>>::new();
        // Only a pickle can give one tensor several names.
        if self.format().is_some_and(|format| format.name().starts_with("pytorch")) {
            for entry in self.entries() {
                place(entry)
                    .into_iter()
                    .for_each(|place| sharers.entry(place).or_default().push(entry.key()));
            }
        }
        sharers.retain(|_, keys| keys.len() > 1);
        // An index may list a tied name that no shard holds.
        let missing =
            self.entries().iter().filter(|entry| entry.type_name() == "missing").map(Entry::key);
        let mut copies: HashSet<_> = missing.collect();
        if sharers.is_empty() && copies.is_empty() {
            return copies;
        }
        let architecture = Architecture::of(&self.config().unwrap_or_default());
        copies.extend(
            sharers
                .into_values()
                .filter(|keys| !keys.iter().all(|key| architecture.ties(key)))
                .flatten(),
        );
        copies.retain(|key| architecture.ties(key));
        copies
    }
}

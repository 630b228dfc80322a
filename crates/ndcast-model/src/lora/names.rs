//! The names of an adapter's files, and those that its modules have in the base's checkpoint.

use std::collections::{BTreeMap, BTreeSet};

use crate::error::{Error, Result};

/// The file that describes an adapter.
pub const CONFIG_NAME: &str = "adapter_config.json";
/// The files that may hold its tensors, in the order in which PEFT looks for them.
pub const WEIGHTS_NAMES: [&str; 2] = ["adapter_model.safetensors", "adapter_model.bin"];

/// The extents of each tensor, by its name.
pub type Shapes<'s> = BTreeMap<&'s str, &'s [usize]>;

/// How names start in transformers' multimodal models, and how they start in those models' files.
const MOVED: [(&str, &str); 3] = [
    ("model.language_model.", "language_model.model."),
    ("model.language_model.", "model."),
    ("lm_head.", "language_model.lm_head."),
];

/// Finds the base's tensors by the names that a loaded model gives them.
#[derive(Debug)]
pub(super) struct Names<'b> {
    pub(super) shapes: &'b Shapes<'b>,
    /// The first parts of the base's names, if they are few enough to be those of a model and its heads.
    roots: BTreeSet<&'b str>,
}

impl<'b> Names<'b> {
    pub(super) fn new(shapes: &'b Shapes<'b>) -> Self {
        let mut roots: BTreeSet<_> =
            shapes.keys().filter_map(|name| Some(name.split_once('.')?.0)).collect();
        if roots.len() > 16 {
            roots.clear();
        }
        Self { shapes, roots }
    }

    /// A model with a head has one more level than the model alone, and either loads from the other's file.
    pub(super) fn find(&self, name: &str) -> Result<Option<&'b str>> {
        let own = |name: &str| self.shapes.get_key_value(name).map(|(&name, _)| name);
        let moved = |&(from, to): &(&str, &str)| own(&format!("{to}{}", name.strip_prefix(from)?));
        if let Some(found) =
            own(name).or_else(|| MOVED.iter().chain(&MOVED.map(|(a, b)| (b, a))).find_map(moved))
        {
            return Ok(Some(found));
        }
        let shorter = name.split_once('.').and_then(|(_, rest)| own(rest));
        let longer = self.roots.iter().filter_map(|root| own(&format!("{root}.{name}")));
        match Vec::from_iter(shorter.into_iter().chain(longer))[..] {
            [a, b, ..] => {
                Err(Error::malformed(format_args!("it could be for the base's {a:?} or {b:?}")))
            }
            ref found => Ok(found.first().copied()),
        }
    }
}

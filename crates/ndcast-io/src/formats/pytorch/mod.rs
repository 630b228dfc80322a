//! What `torch.save` and `torch.jit.save` write: a pickle, and the storages that it refers to.
//!
//! Each of three containers gives a [`Saved`]. A walk then finds its tensors and names them.

mod array;
mod legacy;
mod members;
mod negate;
mod saved;
mod tar;
mod tensor;
mod view;
mod walk;
mod zip;

use self::saved::Saved;
use self::walk::Found;
use super::pickle::Id;
use super::{ReadOptions, Reader};
use crate::bytes::{Source, archive};
use crate::error::Result;
use crate::index::Index;
use crate::warning::Warning;

/// The keys under which training scripts keep the weights, the likeliest first.
const WEIGHTS_KEYS: [&str; 7] =
    ["state_dict", "model_state_dict", "model_state", "model", "module", "network", "net"];

pub(crate) struct PyTorch;

impl Reader for PyTorch {
    fn recognises(&self, head: &[u8], source: &Source<'_>) -> bool {
        legacy::recognises(head) || zip::recognises(head, source) || tar::recognises(head, source)
    }

    /// A storage can start as an npy does, and would make the zip pass for an npz.
    fn is_asked_first(&self) -> bool {
        true
    }

    fn read(&self, source: &Source<'_>, _: &ReadOptions) -> Result<Index> {
        let (head, mut index) = (super::read_head(source)?, Index::default());
        let version = if legacy::recognises(&head) {
            add_tensors(&legacy::read(source)?, &mut index).map(|()| "legacy")
        } else if archive::is_zip(&head) {
            read_zip(source, &mut index)
        } else {
            add_tensors(&tar::read(source)?, &mut index).map(|()| "tar")
        };
        index.version = Some(version?.to_owned());
        // A pickle holds more than its tensors: an epoch or hyperparameters, say.
        index.has_unread_bytes = true;
        Ok(index)
    }
}

/// Adds the entries of a zip, and says which kind it is.
fn read_zip(source: &Source<'_>, index: &mut Index) -> Result<&'static str> {
    let records = zip::Records::new(source)?;
    add_tensors(&records.data()?, index)?;
    let Some(saved) = records.constants()? else {
        return Ok("zip");
    };
    // Freezing a module turns its weights into constants. Others' constants are no weights.
    let constants = walk::find(&saved)?;
    if index.entries.is_empty() {
        for Found { name, id } in constants {
            add(&saved, id, Some(&format!("CONSTANTS.c{}", name.unwrap_or_default())), index)?;
        }
    } else if !constants.is_empty() {
        let count = constants.len();
        index.warn(format_args!("{count} tensors that are constants of the code are left out"));
    }
    Ok("TorchScript")
}

fn add_tensors(saved: &Saved, index: &mut Index) -> Result<()> {
    for Found { name, id } in walk::find(saved)? {
        add(saved, id, name.as_deref(), index)?;
    }
    if let Some(key) = weights_key(saved, index) {
        let message = format!(
            "this looks like a training checkpoint; \
             `--only '{key}.*' --strip-prefix {key}.` picks out the weights"
        );
        index.warnings.push(Warning::about_selecting(message));
    }
    Ok(())
}

fn add(saved: &Saved, id: Id, name: Option<&str>, index: &mut Index) -> Result<()> {
    let entry = tensor::entry(saved, id).map_err(|error| match name {
        Some(name) => error.in_tensor(name),
        None => error,
    })?;
    index.push(entry.named(name))
}

/// The key of the weights, if the object is a dict that holds them one level down.
fn weights_key<'s>(saved: &'s Saved, index: &Index) -> Option<&'s str> {
    let values = &saved.values;
    let keys: Vec<&str> =
        members::pairs(values, saved.root).filter_map(|(key, _)| values.text(key)).collect();
    let has_tensors = |key: &&str| {
        let mut names = index.entries.iter().filter_map(|entry| entry.name()?.strip_prefix(key));
        keys.contains(key) && names.any(|rest| rest.starts_with('.'))
    };
    WEIGHTS_KEYS.into_iter().find(has_tensors).or_else(|| {
        // Beside an optimiser, the weights are under the first other key that has tensors. It is
        // pasted into a command, so it must be a plain word.
        let is_optimiser = |key: &&str| key.starts_with("optim") && !key.contains('.');
        let is_word = |key: &&str| key.chars().all(|c| c.is_ascii_alphanumeric() || c == '_');
        let mut firsts =
            index.entries.iter().filter_map(|entry| Some(entry.name()?.split_once('.')?.0));
        let first = firsts.find(|key| !is_optimiser(key)).filter(is_word)?;
        keys.iter().copied().find(|&key| key == first).filter(|_| keys.iter().any(is_optimiser))
    })
}

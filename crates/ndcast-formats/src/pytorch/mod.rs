//! What `torch.save` and `torch.jit.save` write: a pickle, and the storages that it refers to.
//!
//! Each of three containers gives a [`Saved`]. A walk then finds its tensors and names them.

mod array;
mod latin1;
mod legacy;
mod members;
pub(crate) mod metadata;
mod negate;
mod saved;
mod storage;
mod tar;
mod tensor;
mod view;
mod walk;
mod zip;

use std::ops::Range;

use self::saved::Saved;
use self::walk::Found;
use super::pickle::Id;
use super::{ReadOptions, Reader};
use crate::bytes::{Source, archive};
use crate::error::{Error, Result};
use crate::index::{Entry, Index};
use crate::warning::WarningKind;

pub(crate) struct PyTorch;

impl Reader for PyTorch {
    fn recognises(&self, head: &[u8], source: &Source<'_>) -> bool {
        legacy::recognises(head) || zip::recognises(head, source) || tar::recognises(head, source)
    }

    fn read(&self, source: &Source<'_>, _: &ReadOptions) -> Result<Index> {
        let (head, mut index) = (super::read_head(source)?, Index::default());
        let version = if legacy::recognises(&head) {
            let (saved, rest_len) = legacy::read(source)?;
            index.warn_of_rest(rest_len);
            add_tensors(&saved, &mut index).map(|()| "legacy")
        } else if archive::is_zip(&head) {
            read_zip(source, 0..source.len(), &mut index)
        } else if let Some(weights) = tar::nemo_weights(source)? {
            read_zip(source, weights, &mut index).map(|_| "NeMo")
        } else {
            add_tensors(&tar::read(source)?, &mut index).map(|()| "tar")
        };
        index.version = Some(version?.to_owned());
        // A pickle holds more than its tensors: an epoch or hyperparameters, say.
        index.has_unread_bytes = true;
        Ok(index)
    }
}

/// The `.metadata` of `torch.distributed.checkpoint`.
pub(crate) struct Distributed;

impl Reader for Distributed {
    fn recognises(&self, head: &[u8], _: &Source<'_>) -> bool {
        let module = metadata::MODULE.as_bytes();
        // It is the first name in the pickle, after the protocol and a frame.
        head.starts_with(&[0x80]) && head.windows(module.len()).take(17).any(|it| it == module)
    }

    fn read(&self, _: &Source<'_>, _: &ReadOptions) -> Result<Index> {
        unreachable!("it lists the tensors of other files, so it is opened as a set")
    }
}

/// The one tensor that `torch.save` wrote to a `range` of a file.
pub(crate) fn read_lone_tensor(source: &Source<'_>, range: Range<u64>) -> Result<Entry> {
    let mut index = Index::default();
    add_tensors(&zip::Records::new(source, range)?.data()?, &mut index)?;
    let only = index.entries.pop().filter(|it| it.name().is_none());
    only.ok_or_else(|| Error::malformed("what is saved here is not one tensor"))
}

/// Adds the entries of a zip, and says which kind it is.
fn read_zip(source: &Source<'_>, range: Range<u64>, index: &mut Index) -> Result<&'static str> {
    let records = zip::Records::new(source, range)?;
    add_tensors(&records.data()?, index)?;
    let Some(saved) = records.constants()? else {
        return Ok("zip");
    };
    // Freezing a module turns its weights into constants. Others' constants are no weights.
    let (constants, _) = walk::find(&saved)?;
    // The objects of TorchScript are all modules of one network.
    index.nesting.inner.clear();
    if index.entries.is_empty() {
        for Found { name, id } in constants {
            add(&saved, id, Some(&format!("CONSTANTS.c{}", name.unwrap_or_default())), index)?;
        }
    } else if !constants.is_empty() {
        let count = constants.len();
        index.warn(
            WarningKind::Unread,
            format_args!("{count} tensors that are constants of the code are left out"),
        );
    }
    Ok("TorchScript")
}

fn add_tensors(saved: &Saved, index: &mut Index) -> Result<()> {
    let found;
    (found, index.nesting) = walk::find(saved)?;
    found.into_iter().try_for_each(|Found { name, id }| add(saved, id, name.as_deref(), index))
}

fn add(saved: &Saved, id: Id, name: Option<&str>, index: &mut Index) -> Result<()> {
    let entry = tensor::entry(saved, id).map_err(|error| match name {
        Some(name) => error.in_tensor(name),
        None => error,
    })?;
    index.push(entry.named(name))
}

//! What every container gives: the pickled object, and what its persistent ids stand for.

use std::collections::HashMap;

use super::storage::{Element, Place, Storage};
use super::view::View;
use crate::error::{Error, Result};
use crate::pickle::{Id, Values};

pub(super) struct Saved {
    pub(super) values: Values,
    pub(super) root: Id,
    /// What the ranges of the pickle's strings are ranges of.
    pub(super) pickle: Place,
    /// The storages and tensors, by their persistent values. A class among those is left out.
    pub(super) persistent: HashMap<Id, Persistent>,
}

#[derive(Clone)]
pub(super) enum Persistent {
    Storage(Storage),
    /// Only a tar has these.
    Tensor(View),
}

/// The persistent id of a storage, in a zip or a legacy stream.
pub(super) struct StorageId<'v> {
    pub(super) element: Element,
    pub(super) key: &'v str,
    pub(super) count: u64,
    /// The offset and the count of the part that is meant, if not the whole.
    part: Option<(u64, u64)>,
}

impl<'v> StorageId<'v> {
    /// Each storage that the pickles refer to, with its persistent value.
    pub(super) fn all(values: &'v Values) -> impl Iterator<Item = Result<(Id, Self)>> {
        values.persistent().filter_map(|(id, identity)| {
            let fields = values.sequence(identity).unwrap_or_default();
            let storage = match fields.split_first().map(|(&tag, rest)| (values.text(tag), rest)) {
                Some((Some("module"), _)) => return None,
                Some((Some("storage"), rest)) => Self::new(values, rest),
                _ => Err(Error::unsupported("a persistent id is not that of a storage")),
            };
            Some(storage.map(|storage| (id, storage)))
        })
    }

    fn new(values: &'v Values, fields: &[Id]) -> Result<Self> {
        let invalid = || Error::malformed("the persistent id of a storage is invalid");
        let &[class, key, _device, count, ref rest @ ..] = fields else {
            return Err(invalid());
        };
        let number = |id| values.unsigned(id).ok_or_else(invalid);
        let part = match rest.first().and_then(|&view| values.sequence(view)) {
            Some(&[_key, offset, count]) => Some((number(offset)?, number(count)?)),
            Some(_) => return Err(invalid()),
            None => None,
        };
        let element = Element::of_storage(values, class)?;
        Ok(Self {
            element,
            key: values.text(key).ok_or_else(invalid)?,
            count: number(count)?,
            part,
        })
    }

    /// What this id stands for, given all the bytes that are stored under its key.
    pub(super) fn resolve(&self, stored: &Storage) -> Result<Persistent> {
        let whole = stored.part(self.element, 0, self.count)?;
        let (offset, count) = self.part.unwrap_or((0, self.count));
        whole.part(self.element, offset, count).map(Persistent::Storage)
    }
}

//! The calls by which a pickle rebuilds a tensor, and the entry that each stands for.

use ndcast_dtype::{DType, System};
use ndcast_shape::Shape;

use super::array;
use super::negate::Negation;
use super::saved::{Persistent, Saved};
use super::storage::{Element, Storage};
use super::view::{View, numbers};
use crate::error::{Error, Result};
use crate::index::Entry;
use crate::limits::Limit;
use crate::pickle::{Id, Value, Values};
use crate::reader::checked_shape;

/// How often a tensor may be wrapped, as a parameter or a subclass is. Wrappers can form a cycle.
const WRAPPERS: Limit = Limit::new(16, "wrappers round a tensor");
/// PyTorch knows two.
const FLAGS: Limit = Limit::new(16, "flags of a tensor");

/// The name of a function that rebuilds a tensor, less its `_rebuild_`.
fn rebuilder<'v>(module: &str, name: &'v str) -> Option<&'v str> {
    match (module, name) {
        ("torch._utils" | "torch._tensor" | "torch.tensor", _) => name.strip_prefix("_rebuild_"),
        ("torch.nn.parameter", "Parameter") | ("torch.autograd.variable", "Variable") => {
            Some("variable")
        }
        ("torch.storage", "_load_from_bytes") => Some("embedded_storage"),
        _ => None,
    }
}

/// Whether a value gets an entry: a tensor, a storage or a NumPy array.
pub(super) fn is_tensor(saved: &Saved, id: Id) -> bool {
    match saved.values.call(id) {
        Some((module, name, _)) => {
            rebuilder(module, name).is_some() || array::is_array(module, name)
        }
        None => {
            matches!(saved.values[id], Value::Persistent(_)) && saved.persistent.contains_key(&id)
        }
    }
}

/// The nameless entry of a value that [is a tensor](is_tensor).
pub(super) fn entry(saved: &Saved, id: Id) -> Result<Entry> {
    Rebuilder { saved, values: &saved.values, wrappers: 0 }.value(id)
}

struct Rebuilder<'s> {
    saved: &'s Saved,
    values: &'s Values,
    wrappers: u64,
}

impl Rebuilder<'_> {
    fn value(&mut self, id: Id) -> Result<Entry> {
        match (self.saved.persistent.get(&id), self.values.object(id)) {
            (Some(Persistent::Storage(storage)), _) => View::whole(storage).entry(),
            (Some(Persistent::Tensor(view)), _) => view.entry(),
            (None, Some(object)) => self.call(object.callee, object.arguments, object.state),
            (None, None) => Ok(unknown("it wraps something that is not a tensor")),
        }
    }

    fn call(&mut self, function: Id, arguments: Id, state: Option<Id>) -> Result<Entry> {
        self.wrappers += 1;
        WRAPPERS.check(self.wrappers)?;
        let values = self.values;
        let (module, name) = values.global(function).unwrap_or_default();
        let arguments = values.sequence(arguments).unwrap_or_default();
        if array::is_array(module, name) {
            return array::entry(self.saved, arguments, state);
        }
        let state = state.and_then(|state| values.sequence(state));
        match (rebuilder(module, name).unwrap_or_default(), arguments, state) {
            ("tensor" | "tensor_v2" | "qtensor", &[storage, offset, size, stride, ..], _) => {
                let flags = arguments.get(6).filter(|_| name == "_rebuild_tensor_v2");
                self.dense(storage, [offset, size, stride], None, flags)
            }
            ("tensor_v3", &[storage, offset, size, stride, _, _, dtype, ..], _) => {
                self.dense(storage, [offset, size, stride], Some(dtype), arguments.get(7))
            }
            ("variable", _, Some(&[tensor, _, _, _, _]))
            | ("variable" | "parameter" | "parameter_with_state", &[tensor, ..], _) => {
                self.value(tensor)
            }
            ("from_type" | "from_type_v2", &[function, _class, arguments, ..], _) => {
                self.call(function, arguments, None)
            }
            (
                "device_tensor_from_cpu_tensor" | "device_tensor_from_numpy",
                &[tensor, dtype, ..],
                _,
            ) => self.on_device(tensor, dtype),
            ("sparse_tensor" | "sparse_csr_tensor", &[_layout, parts], _) => {
                // The size is the first of the parts that is not a tensor.
                let mut parts = values.sequence(parts).unwrap_or_default().iter().take(4);
                let size = parts.find_map(|&part| self.numbers(part).ok());
                let shape = checked_shape(&size.unwrap_or_default())?;
                Ok(Entry::other("sparse", shape, "it is sparse; save what its `to_dense()` gives"))
            }
            ("meta_tensor_no_storage", &[_dtype, size, ..], _) => {
                let shape = checked_shape(&self.numbers(size)?)?;
                Ok(Entry::other("meta", shape, "it is a meta tensor, which has no data"))
            }
            ("nested_tensor", ..) => Ok(unknown("it is a nested tensor, which has no one shape")),
            ("wrapper_subclass", &[_class, _dtype, size, ..], _) => {
                let reason = "it is of a subclass, whose own code gives its values";
                Ok(Entry::other("object", checked_shape(&self.numbers(size)?)?, reason))
            }
            ("embedded_storage", ..) => Ok(unknown(NO_STORAGE)),
            _ => {
                let function = format!("{}.{}", shortened(module), shortened(name));
                Ok(unknown(&format!("it is made by a call of {function:?} that is not known")))
            }
        }
    }

    fn dense(
        &self,
        storage: Id,
        [offset, size, stride]: [Id; 3],
        dtype: Option<Id>,
        flags: Option<&Id>,
    ) -> Result<Entry> {
        let (extents, strides) = (self.numbers(size)?, self.numbers(stride)?);
        let offset = (self.values.unsigned(offset))
            .ok_or_else(|| Error::malformed("the offset is not a whole number"))?;
        let other = |name: &str, reason: &str| {
            Ok(Entry::other(name.to_owned(), checked_shape(&extents)?, reason))
        };
        let Some(Persistent::Storage(storage)) = self.saved.persistent.get(&storage) else {
            return other("object", NO_STORAGE);
        };
        let element = match dtype.map(|dtype| self.dtype(dtype)) {
            None => storage.element,
            Some((_, Some(dtype))) => Element::of_dtype(dtype),
            Some((name, None)) => return other(name, &format!("ndcast has no dtype {name:?}")),
        };
        let Some(negation) = flags.map_or(Ok(Some(Negation::default())), |&id| self.flags(id))?
        else {
            return other(element.name, "it has a flag that is not known");
        };
        let mut view = View::new(Storage { element, ..storage.clone() }, offset, extents, strides);
        view.negation = negation;
        view.entry()
    }

    /// A tensor that was saved as a copy in main memory. Loading casts that back to `dtype`.
    fn on_device(&mut self, copy: Id, dtype: Id) -> Result<Entry> {
        let (entry, (name, dtype)) = (self.value(copy)?, self.dtype(dtype));
        match entry.dtype() {
            Some(stored) if Some(stored) != dtype => {
                let reason = format!("it is stored as {stored}, and stands for {name:?}");
                Ok(Entry::other(name.to_owned(), entry.shape().clone(), reason))
            }
            _ => Ok(entry),
        }
    }

    /// The name of a global such as `torch.uint16`, and the dtype if it is one of ours.
    fn dtype(&self, id: Id) -> (&str, Option<DType>) {
        let Some(("torch", name)) = self.values.global(id) else {
            return ("object", None);
        };
        let name = shortened(name);
        (name, dtype_named(name))
    }

    /// The flags, unless one that is set is not known.
    fn flags(&self, id: Id) -> Result<Option<Negation>> {
        let mut negation = Negation::default();
        let flags = match &self.values[id] {
            Value::Dict(flags) => &flags[..],
            Value::None => &[],
            _ => return Ok(None),
        };
        FLAGS.check(flags.len() as u64)?;
        for &(key, value) in flags {
            match (self.values.text(key), &self.values[value]) {
                (_, Value::Bool(false)) => {}
                (Some("neg"), Value::Bool(true)) => negation.neg = true,
                (Some("conj"), Value::Bool(true)) => negation.conj = true,
                _ => return Ok(None),
            }
        }
        Ok(Some(negation))
    }

    fn numbers(&self, id: Id) -> Result<Vec<u64>> {
        numbers(self.values, id)
    }
}

const NO_STORAGE: &str = "its storage is not one that `torch.save` wrote";

/// The start of a name from the pickle. Any number of entries may each keep a copy of it.
fn shortened(name: &str) -> &str {
    name.char_indices().nth(64).map_or(name, |(end, _)| &name[..end])
}

fn unknown(reason: &str) -> Entry {
    Entry::other("object", Shape::scalar(), reason)
}

/// The dtype that is `name` in the module `torch`, if it is one of ours.
pub(super) fn dtype_named(name: &str) -> Option<DType> {
    // PyTorch gives a whole byte to each of its 4-bit integers.
    let is_ours = |dtype: &DType| {
        System::Torch.name_of(*dtype).is_ok() && !matches!(dtype, DType::I4 | DType::U4)
    };
    format!("torch.{name}").parse().ok().filter(is_ours)
}

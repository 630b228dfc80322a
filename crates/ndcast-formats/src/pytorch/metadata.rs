//! The `.metadata` of `torch.distributed.checkpoint`: a pickle that says where each chunk of each tensor is.

use std::collections::HashMap;
use std::ops::Range;

use ndcast_dtype::DType;
use ndcast_shape::Shape;

use super::tensor::dtype_named;
use super::view::numbers;
use crate::error::{Error, ErrorKind, Result};
use crate::limits::Limit;
use crate::pickle::{Id, Value, Values};
use crate::reader::checked_shape;

pub(super) const MODULE: &str = "torch.distributed.checkpoint.metadata";
/// No class here has more attributes.
const MOST_FIELDS: usize = 16;

pub(crate) struct Listed<'v> {
    pub(crate) name: &'v str,
    /// The keys of the first few dicts and lists that hold it, from the outermost.
    pub(crate) within: Vec<String>,
    pub(crate) type_name: &'v str,
    pub(crate) dtype: Option<DType>,
    pub(crate) shape: Shape,
    /// Those that are not empty.
    pub(crate) chunks: Vec<ListedChunk<'v>>,
}

pub(crate) struct ListedChunk<'v> {
    pub(crate) start: Vec<usize>,
    pub(crate) shape: Shape,
    /// The file and the bytes of it that `torch.save` wrote for the chunk.
    pub(crate) file: &'v str,
    pub(crate) range: Range<u64>,
}

/// The tensors that the pickle lists. Its other items, such as a step's number, are passed over.
pub(crate) fn tensors(values: &Values, root: Id) -> Result<Vec<Listed<'_>>> {
    let mut reader = Reader { values, records: HashMap::new(), chunk_count: 0 };
    for &(key, record) in reader.dict(root, "storage_data")? {
        if let Some(start) = reader.optional(key, "offset") {
            reader.records.insert((reader.text(key, "fqn")?, reader.numbers(start)?), record);
        }
    }
    let paths = reader.dict(root, "planner_data").unwrap_or_default().iter();
    let paths: HashMap<_, _> =
        paths.filter_map(|&(name, path)| values.text(name).zip(values.sequence(path))).collect();

    let mut tensors = Vec::new();
    for &(name, item) in reader.dict(root, "state_dict_metadata")? {
        let name = values.text(name).ok_or_else(|| invalid("tensor's name"))?;
        match values.call(item) {
            Some((MODULE, "BytesStorageMetadata", _)) => {}
            Some((MODULE, "TensorStorageMetadata", _)) => {
                let path = paths.get(name).copied().unwrap_or_default();
                tensors.push(reader.tensor(name, item, path).map_err(|it| it.in_tensor(name))?);
            }
            _ => return Err(invalid("class").in_tensor(name)),
        }
    }
    Ok(tensors)
}

struct Reader<'v> {
    values: &'v Values,
    /// Where each chunk is stored, by its tensor and its start. Each is taken out as it is used.
    records: HashMap<(&'v str, Vec<usize>), Id>,
    chunk_count: u64,
}

impl<'v> Reader<'v> {
    fn tensor(&mut self, name: &'v str, item: Id, path: &[Id]) -> Result<Listed<'v>> {
        let values = self.values;
        let state = values.object(self.field(item, "properties")?).and_then(|it| it.state);
        let dtype = state.and_then(|state| values.global(*values.sequence(state)?.first()?));
        let (_, type_name) = dtype.ok_or_else(|| invalid("dtype"))?;
        let key = |&key: &Id| {
            values.text(key).map(str::to_owned).or(values.unsigned(key).map(|it| it.to_string()))
        };
        let within = path.iter().take(path.len().saturating_sub(1).min(4)).map_while(key).collect();

        let listed =
            values.sequence(self.field(item, "chunks")?).ok_or_else(|| invalid("chunks"))?;
        // Tensors could all share one long list.
        self.chunk_count += listed.len() as u64;
        Limit::new(values.opcodes(), "chunks in a pickle of this size").check(self.chunk_count)?;
        let mut chunks = Vec::new();
        for &chunk in listed {
            let shape = checked_shape(&self.numbers(self.field(chunk, "sizes")?)?)?;
            if !shape.is_empty() {
                chunks.push(self.chunk(
                    name,
                    self.numbers(self.field(chunk, "offsets")?)?,
                    shape,
                )?);
            }
        }
        let shape = checked_shape(&self.numbers(self.field(item, "size")?)?)?;
        let dtype = dtype_named(type_name).filter(|dtype| dtype.bits() >= 8);
        Ok(Listed { name, within, type_name, dtype, shape, chunks })
    }

    fn chunk(&mut self, name: &'v str, start: Vec<usize>, shape: Shape) -> Result<ListedChunk<'v>> {
        let record = self.records.remove(&(name, start.clone())).ok_or_else(|| {
            let message = format!("the chunk at {start:?} is listed twice, or is in no file");
            Error::new(ErrorKind::Incomplete, message)
        })?;
        let extensions = self.optional(record, "transform_descriptors");
        if extensions.is_some_and(|list| self.values.sequence(list) != Some(&[])) {
            return Err(Error::unsupported("it is stored through an extension, such as Zstandard"));
        }
        let number =
            |key| self.values.unsigned(self.field(record, key)?).ok_or_else(|| invalid(key));
        let (offset, file) = (number("offset")?, self.text(record, "relative_path")?);
        Ok(ListedChunk {
            start,
            shape,
            file,
            range: offset..offset.saturating_add(number("length")?),
        })
    }

    /// An object's attribute, unless it is absent or `None`.
    fn optional(&self, object: Id, name: &str) -> Option<Id> {
        let values = self.values;
        let Value::Dict(fields) = &values[values.object(object)?.state?] else { return None };
        let field = fields.iter().take(MOST_FIELDS).find(|it| values.text(it.0) == Some(name))?;
        Some(field.1).filter(|&value| !matches!(values[value], Value::None))
    }

    fn field(&self, object: Id, name: &str) -> Result<Id> {
        self.optional(object, name).ok_or_else(|| invalid(name))
    }

    fn text(&self, object: Id, name: &str) -> Result<&'v str> {
        self.values.text(self.field(object, name)?).ok_or_else(|| invalid(name))
    }

    fn dict(&self, object: Id, name: &str) -> Result<&'v [(Id, Id)]> {
        match &self.values[self.field(object, name)?] {
            Value::Dict(pairs) => Ok(pairs),
            _ => Err(invalid(name)),
        }
    }

    fn numbers(&self, id: Id) -> Result<Vec<usize>> {
        let narrow = |number: u64| usize::try_from(number).map_err(|_| invalid("size"));
        numbers(self.values, id)?.into_iter().map(narrow).collect()
    }
}

fn invalid(what: &str) -> Error {
    Error::malformed(format_args!("the checkpoint's metadata has no valid {what}"))
}

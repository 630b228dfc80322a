//! The open files behind `ndcast.open`.

use std::collections::HashMap;
use std::path::{self, PathBuf};

use ndcast::dtype::Kind;
use ndcast::io::metadata::Value;
use ndcast::io::{Checkpoint, Entry, OpenOptions};
use ndcast::shape::{Shape, Slice};
use ndcast::{Caster, DType};
use pyo3::IntoPyObjectExt;
use pyo3::exceptions::PyKeyError;
use pyo3::prelude::*;
use pyo3::types::{PyBytes, PyDict, PyList};

use crate::cast::cast_into;
use crate::dtypes;
use crate::errors::{bad_value, from_file};
use crate::framework::Framework;

/// The decoded tensors of a file, or of all the checkpoints in a folder.
#[pyclass(frozen, module = "ndcast._native")]
pub(crate) struct Reader {
    /// The main one is first.
    checkpoints: Vec<Checkpoint<'static>>,
    /// Each tensor's name, in the files' order.
    names: Vec<String>,
    places: HashMap<String, Place>,
    framework: Framework,
}

/// Where a tensor's entry is.
struct Place {
    checkpoint: usize,
    /// The length of the part's name in the tensor's. The rest is the entry's key.
    prefix_len: usize,
}

#[pymethods]
impl Reader {
    #[new]
    fn new(
        path: PathBuf,
        framework: &Bound<'_, PyAny>,
        assume: Vec<Bound<'_, PyAny>>,
        layers: bool,
    ) -> PyResult<Self> {
        let (py, framework) = (framework.py(), Framework::named(framework)?);
        let mut options = OpenOptions::new().layers(layers);
        for dtype in &assume {
            options = options.assume(dtypes::parse(dtype)?.0);
        }
        // Shards are opened when they are read, perhaps from another working directory.
        let path = path::absolute(&path).unwrap_or(path);
        py.detach(|| {
            let parts = if path.is_dir() {
                let model = options.open_model(&path).map_err(from_file)?;
                model.parts().into_iter().map(|(name, part)| (name, part.clone())).collect()
            } else {
                vec![(String::new(), options.open(&path).map_err(from_file)?)]
            };
            Self::of_parts(parts, framework)
        })
    }

    fn names(&self) -> Vec<&str> {
        self.names.iter().map(String::as_str).collect()
    }

    fn warnings(&self) -> Vec<String> {
        self.checkpoints.iter().flat_map(Checkpoint::warnings).map(ToString::to_string).collect()
    }

    fn format(&self) -> Option<&'static str> {
        Some(self.checkpoints.first()?.format()?.name())
    }

    fn metadata<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyDict>> {
        let Some(main) = self.checkpoints.first() else { return Ok(PyDict::new(py)) };
        let metadata = main.metadata().into_pyobject(py)?;
        for (key, value) in main.typed_metadata() {
            metadata.set_item(key, to_python(py, value)?)?;
        }
        Ok(metadata)
    }

    fn shape(&self, name: &str) -> PyResult<&[usize]> {
        Ok(self.find(name)?.1.shape().extents())
    }

    fn dtype<'py>(&self, py: Python<'py>, name: &str) -> PyResult<Bound<'py, PyAny>> {
        let (checkpoint, entry) = self.find(name)?;
        self.framework.dtype(py, dtype_of(checkpoint, entry)?)
    }

    /// Reads the start, stop and step of each of the first axes, into a new array of `shape`.
    fn read<'py>(
        &self,
        py: Python<'py>,
        name: &str,
        slices: Vec<(isize, Option<isize>, isize)>,
        shape: Vec<usize>,
    ) -> PyResult<Bound<'py, PyAny>> {
        let (checkpoint, entry) = self.find(name)?;
        let slices = Vec::from_iter(slices.into_iter().map(|(start, stop, step)| {
            stop.into_iter().fold(Slice::new().start(start).step(step), Slice::stop)
        }));
        let shape = Shape::new(shape).map_err(bad_value)?;
        let read = |dtype| {
            let (object, mut array) = self.framework.allocate(py, &shape, dtype)?;
            let bytes = array.memory.borrow_mut()?;
            let result = py.detach(|| checkpoint.read_part_into(entry, &slices, dtype, bytes));
            result.map(|_| (object, array)).map_err(from_file)
        };
        let dtype = dtype_of(checkpoint, entry)?;
        if dtype.bits() >= 8 {
            return Ok(read(dtype)?.0);
        }
        // The library packs four-bit elements, so they come by way of a byte that holds them exactly.
        let wide = if dtype.kind() == Kind::Float { DType::F8E4M3Fn } else { DType::I8 };
        let (object, target) = self.framework.allocate(py, &shape, dtype)?;
        cast_into(py, Caster::new(wide, dtype).map_err(bad_value)?, &read(wide)?.1, target, 1)?;
        Ok(object)
    }
}

impl Reader {
    /// As in `compare`, a part's name goes before its tensors' if there are several parts.
    fn of_parts(parts: Vec<(String, Checkpoint<'static>)>, framework: Framework) -> PyResult<Self> {
        let (mut names, mut places) = (Vec::new(), HashMap::new());
        for (checkpoint, (label, part)) in parts.iter().enumerate() {
            let is_labelled = parts.len() > 1 && !label.is_empty();
            let prefix = if is_labelled { format!("{label}/") } else { String::new() };
            for entry in part.decoded_entries() {
                let name = format!("{prefix}{}", entry.key());
                if places
                    .insert(name.clone(), Place { checkpoint, prefix_len: prefix.len() })
                    .is_some()
                {
                    return Err(bad_value(format_args!("two tensors have the name {name:?}")));
                }
                names.push(name);
            }
        }
        let checkpoints = parts.into_iter().map(|(_, part)| part).collect();
        Ok(Self { checkpoints, names, places, framework })
    }

    fn find(&self, name: &str) -> PyResult<(&Checkpoint<'static>, &Entry)> {
        let found = self.places.get(name).and_then(|place| {
            let checkpoint = &self.checkpoints[place.checkpoint];
            Some((checkpoint, checkpoint.decoded_entry(&name[place.prefix_len..])?))
        });
        found.ok_or_else(|| PyKeyError::new_err(name.to_owned()))
    }
}

/// An entry's dtype, or the error that a read of it gives.
fn dtype_of(checkpoint: &Checkpoint<'_>, entry: &Entry) -> PyResult<DType> {
    entry.dtype().ok_or_else(|| {
        let read = checkpoint.read_part_into(entry, &[], DType::F32, &mut []);
        read.map_or_else(from_file, |_| bad_value("the tensor has no dtype"))
    })
}

fn to_python<'py>(py: Python<'py>, value: &Value) -> PyResult<Bound<'py, PyAny>> {
    match value {
        Value::U8(number) => number.into_bound_py_any(py),
        Value::I8(number) => number.into_bound_py_any(py),
        Value::U16(number) => number.into_bound_py_any(py),
        Value::I16(number) => number.into_bound_py_any(py),
        Value::U32(number) => number.into_bound_py_any(py),
        Value::I32(number) => number.into_bound_py_any(py),
        Value::U64(number) => number.into_bound_py_any(py),
        Value::I64(number) => number.into_bound_py_any(py),
        Value::F32(number) => number.into_bound_py_any(py),
        Value::F64(number) => number.into_bound_py_any(py),
        Value::Bool(truth) => truth.into_bound_py_any(py),
        Value::Text(text) => match text.as_str() {
            Some(text) => text.into_bound_py_any(py),
            None => Ok(PyBytes::new(py, text.as_bytes()).into_any()),
        },
        Value::Array(array) => {
            let items: PyResult<Vec<_>> = array.values().map(|it| to_python(py, &it)).collect();
            Ok(PyList::new(py, items?)?.into_any())
        }
        other => format!("{other:?}").into_bound_py_any(py),
    }
}

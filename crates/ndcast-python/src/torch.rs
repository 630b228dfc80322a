//! torch's tensors and dtypes.

use ndcast::DType;
use ndcast::dtype::{Kind, System};
use ndcast::shape::{Layout, Order, Shape};
use pyo3::exceptions::PyRuntimeError;
use pyo3::intern;
use pyo3::prelude::*;
use pyo3::sync::PyOnceLock;
use pyo3::types::{PyDict, PyString, PyTuple};

use crate::array::{Array, Elements, PerAxis, item_size};
use crate::buffer::Memory;
use crate::errors::{bad_type, bad_value};
use crate::numpy::NumPy;

/// From this many bytes, NumPy asks the system for huge pages and torch does not. The faults of small
/// pages take several times as long as a cast, so a large result gets its memory from NumPy.
const LARGE: usize = 4 << 20;

static TORCH: PyOnceLock<Torch> = PyOnceLock::new();

pub(crate) struct Torch {
    tensor: Py<PyAny>,
    dtype: Py<PyAny>,
    strided: Py<PyAny>,
    empty: Py<PyAny>,
    from_numpy: Py<PyAny>,
    increment_version: Py<PyAny>,
    /// Each of our dtypes that it has.
    dtypes: Vec<Known>,
}

struct Known {
    ours: DType,
    dtype: Py<PyAny>,
    /// The keywords of `torch.empty` for it.
    keywords: Py<PyDict>,
}

impl Torch {
    pub(crate) fn import(py: Python<'_>) -> PyResult<&'static Self> {
        TORCH.get_or_try_init(py, || {
            let (torch, mut dtypes) = (py.import("torch")?, Vec::new());
            let cpu = torch.call_method1("device", ("cpu",))?;
            // Its names are NumPy's. It has no tensor of single four-bit elements.
            for &ours in DType::ALL.iter().filter(|dtype| dtype.bits() >= 8) {
                let name = System::NumPy.name_of(ours).map_err(bad_value)?;
                if let Some(dtype) = torch.getattr_opt(name)? {
                    let keywords = PyDict::new(py);
                    keywords.set_item(intern!(py, "dtype"), &dtype)?;
                    keywords.set_item(intern!(py, "device"), &cpu)?;
                    dtypes.push(Known { ours, dtype: dtype.unbind(), keywords: keywords.unbind() });
                }
            }
            Ok(Self {
                tensor: torch.getattr("Tensor")?.unbind(),
                dtype: torch.getattr("dtype")?.unbind(),
                strided: torch.getattr("strided")?.unbind(),
                empty: torch.getattr("empty")?.unbind(),
                from_numpy: torch.getattr("from_numpy")?.unbind(),
                increment_version: py
                    .import("torch.autograd.graph")?
                    .getattr("increment_version")?
                    .unbind(),
                dtypes,
            })
        })
    }

    /// torch, if the program has imported it. If it has not, no object is torch's.
    pub(crate) fn if_imported(py: Python<'_>) -> PyResult<Option<&'static Self>> {
        if let Some(torch) = TORCH.get(py) {
            return Ok(Some(torch));
        }
        let module = py.import("sys")?.getattr("modules")?.call_method1("get", ("torch",))?;
        module.hasattr("Tensor")?.then(|| Self::import(py)).transpose()
    }

    pub(crate) fn is_tensor(&self, object: &Bound<'_, PyAny>) -> PyResult<bool> {
        object.get_type().is_subclass(self.tensor.bind(object.py()))
    }

    /// What a `torch.dtype` stands for; `None` if the object is not one.
    pub(crate) fn dtype_of(&self, object: &Bound<'_, PyAny>) -> PyResult<Option<DType>> {
        match self.dtypes.iter().find(|known| object.is(&known.dtype)) {
            None if object.is_instance(self.dtype.bind(object.py()))? => {
                Err(bad_type(format_args!("ndcast has no dtype for {object}")))
            }
            known => Ok(known.map(|known| known.ours)),
        }
    }

    pub(crate) fn borrow<'py>(&self, tensor: &Bound<'py, PyAny>) -> PyResult<Array<'py>> {
        let described = self.describe(tensor);
        let array = described.and_then(|(dtype, layout)| self.borrow_as(tensor, dtype, &layout));
        array.map_err(|error| without_memory(tensor.py(), error))
    }

    /// A tensor's dtype and layout, if its values are just what its storage holds.
    fn describe(&self, tensor: &Bound<'_, PyAny>) -> PyResult<(DType, Layout)> {
        let py = tensor.py();
        let layout = tensor.getattr(intern!(py, "layout"))?;
        if !layout.is(&self.strided) {
            return Err(bad_value(format_args!(
                "the tensor's layout is {layout}, and not torch.strided"
            )));
        }
        let dtype = self.dtype_of(&tensor.getattr(intern!(py, "dtype"))?)?;
        let dtype = dtype.ok_or_else(|| bad_type("the tensor has no dtype"))?;
        let says = |method: &Bound<'_, PyString>| tensor.call_method0(method)?.is_truthy();
        if says(intern!(py, "is_neg"))?
            || (dtype.kind() == Kind::Complex && says(intern!(py, "is_conj"))?)
        {
            return Err(bad_value(
                "the tensor is a lazy view: call resolve_conj() and resolve_neg() first",
            ));
        }
        let extents = items::<usize>(&tensor.getattr(intern!(py, "shape"))?)?;
        let strides = items(&tensor.call_method0(intern!(py, "stride"))?)?;
        let offset = tensor.call_method0(intern!(py, "storage_offset"))?.extract()?;
        let layout = Shape::new(extents).and_then(|shape| Layout::new(shape, &strides, offset));
        Ok((dtype, layout.map_err(bad_value)?))
    }

    fn borrow_as<'py>(
        &self,
        tensor: &Bound<'py, PyAny>,
        dtype: DType,
        layout: &Layout,
    ) -> PyResult<Array<'py>> {
        let py = tensor.py();
        if !tensor.getattr(intern!(py, "is_cpu"))?.is_truthy()? {
            let device = tensor.getattr("device")?;
            return Err(bad_value(format_args!("the tensor is on {device}, and not on the CPU")));
        }
        let storage = tensor.call_method0(intern!(py, "untyped_storage"))?;
        // A fake tensor says that it is on the CPU, but its storage is not.
        if !tensor.get_type().is(&self.tensor)
            && storage.getattr("device")?.getattr("type")?.ne("cpu")?
        {
            return Err(bad_value("the tensor has no memory to borrow"));
        }
        let (span, size) = (layout.span(), item_size(dtype));
        let bytes = span.start.saturating_mul(size)..span.end.saturating_mul(size);
        Ok(Array {
            memory: Memory::of_storage(storage, bytes)?,
            elements: Elements::of_layout(dtype, layout),
        })
    }

    /// Tells autograd that a tensor is about to be overwritten.
    pub(crate) fn prepare_to_write(&self, tensor: &Bound<'_, PyAny>) -> PyResult<()> {
        let py = tensor.py();
        if tensor.getattr(intern!(py, "requires_grad"))?.is_truthy()? {
            return Err(bad_value("out requires a gradient; pass out.detach()"));
        }
        self.increment_version.bind(py).call1((tensor,)).map(drop)
    }

    fn known(&self, dtype: DType) -> PyResult<&Known> {
        let known = self.dtypes.iter().find(|known| known.ours == dtype);
        known.ok_or_else(|| bad_type(format_args!("torch has no tensor of {dtype}; NumPy has")))
    }

    pub(crate) fn dtype<'py>(&self, py: Python<'py>, dtype: DType) -> PyResult<&Bound<'py, PyAny>> {
        Ok(self.known(dtype)?.dtype.bind(py))
    }

    pub(crate) fn allocate<'py>(
        &self,
        py: Python<'py>,
        shape: &Shape,
        dtype: DType,
    ) -> PyResult<(Bound<'py, PyAny>, Array<'py>)> {
        let is_large = shape.element_count().saturating_mul(item_size(dtype)) >= LARGE;
        let tensor = if is_large {
            self.empty_by_numpy(py, shape, dtype)?
        } else {
            self.empty(py, shape, dtype)?
        };
        let array = self.borrow_as(&tensor, dtype, &Layout::contiguous(shape.clone(), Order::C));
        Ok((tensor, array.map_err(|error| without_memory(py, error))?))
    }

    fn empty<'py>(
        &self,
        py: Python<'py>,
        shape: &Shape,
        dtype: DType,
    ) -> PyResult<Bound<'py, PyAny>> {
        let extents = PyTuple::new(py, shape.extents())?;
        // torch takes extents a third faster one by one, but it needs at least one argument.
        let arguments = if shape.rank() == 0 { PyTuple::new(py, [extents])? } else { extents };
        self.empty.bind(py).call(arguments, Some(self.known(dtype)?.keywords.bind(py)))
    }

    fn empty_by_numpy<'py>(
        &self,
        py: Python<'py>,
        shape: &Shape,
        dtype: DType,
    ) -> PyResult<Bound<'py, PyAny>> {
        let wanted = self.dtype(py, dtype)?;
        // torch takes no array of `ml_dtypes`' types.
        let stand_in = match dtype.bits() {
            8 => DType::I8,
            16 => DType::I16,
            _ => dtype,
        };
        let (array, _) = NumPy::get(py)?.allocate(py, shape, stand_in)?;
        self.from_numpy.bind(py).call1((array,))?.call_method1(intern!(py, "view"), (wanted,))
    }
}

/// `RuntimeError` is how torch says that a tensor has no storage or strides of its own.
fn without_memory(py: Python<'_>, error: PyErr) -> PyErr {
    if !error.is_instance_of::<PyRuntimeError>(py) {
        return error;
    }
    bad_value(format_args!("the tensor has no memory to borrow: {}", error.value(py)))
}

fn items<'py, T: FromPyObjectOwned<'py>>(tuple: &Bound<'py, PyAny>) -> PyResult<PerAxis<T>> {
    let items = tuple.cast::<PyTuple>()?.iter_borrowed();
    items.map(|item| item.extract::<T>().map_err(Into::into)).collect()
}

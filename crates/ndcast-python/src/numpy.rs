//! NumPy's arrays and dtypes, with those of `ml_dtypes`.

use ndcast::DType;
use ndcast::dtype::{ByteOrder, System};
use ndcast::shape::Shape;
use pyo3::intern;
use pyo3::prelude::*;
use pyo3::sync::PyOnceLock;
use pyo3::types::{PyString, PyTuple, PyType};

use crate::array::{Array, Elements, item_size};
use crate::buffer::Export;
use crate::errors::{bad_type, bad_value};

pub(crate) struct NumPy {
    ndarray: Py<PyType>,
    dtype: Py<PyType>,
    generic: Py<PyType>,
    empty: Py<PyAny>,
    dtypes: Vec<Known>,
}

/// One of our dtypes, with NumPy's `dtype` and its scalar type.
struct Known {
    ours: DType,
    dtype: Py<PyAny>,
    scalar: Py<PyAny>,
}

impl NumPy {
    /// Imports it on first use, so that the command starts without it.
    pub(crate) fn get(py: Python<'_>) -> PyResult<&'static Self> {
        static NUMPY: PyOnceLock<NumPy> = PyOnceLock::new();
        NUMPY.get_or_try_init(py, || {
            let numpy = py.import("numpy")?;
            // This registers its names with NumPy.
            py.import("ml_dtypes")?;
            let class = |name| PyResult::Ok(numpy.getattr(name)?.cast_into::<PyType>()?.unbind());
            let known = |&ours: &DType| {
                let name = System::NumPy.name_of(ours).map_err(bad_value)?;
                let dtype = numpy.call_method1("dtype", (name,))?;
                Ok(Known { ours, scalar: dtype.getattr("type")?.unbind(), dtype: dtype.unbind() })
            };
            Ok(Self {
                ndarray: class("ndarray")?,
                dtype: class("dtype")?,
                generic: class("generic")?,
                empty: numpy.getattr("empty")?.unbind(),
                dtypes: DType::ALL.iter().map(known).collect::<PyResult<_>>()?,
            })
        })
    }

    pub(crate) fn is_array(&self, object: &Bound<'_, PyAny>) -> PyResult<bool> {
        object.get_type().is_subclass(self.ndarray.bind(object.py()))
    }

    /// What a `dtype` or a scalar type stands for; `None` if the object is neither.
    pub(crate) fn dtype_of(
        &self,
        object: &Bound<'_, PyAny>,
    ) -> PyResult<Option<(DType, ByteOrder)>> {
        if let Some(known) =
            self.dtypes.iter().find(|it| object.is(&it.dtype) || object.is(&it.scalar))
        {
            return Ok(Some((known.ours, ByteOrder::NATIVE)));
        }
        let py = object.py();
        let is_scalar_type = match object.cast::<PyType>() {
            Ok(class) => class.is_subclass(self.generic.bind(py))?,
            Err(_) => false,
        };
        if !is_scalar_type && !object.is_instance(self.dtype.bind(py))? {
            return Ok(None);
        }
        let lacking = || bad_type(format_args!("ndcast has no dtype for NumPy's {object}"));
        let dtype = self.dtype.bind(py).call1((object,)).map_err(|_| lacking())?;
        let name = dtype.getattr(intern!(py, "name"))?.cast_into::<PyString>()?;
        let ours = System::NumPy.dtype_of_name(name.to_str()?).ok_or_else(lacking)?;
        let is_native = dtype.getattr(intern!(py, "isnative"))?.is_truthy()? || ours.bits() <= 8;
        Ok(Some((ours, if is_native { ByteOrder::NATIVE } else { ByteOrder::Big })))
    }

    pub(crate) fn borrow<'py>(&self, array: &Bound<'py, PyAny>) -> PyResult<Array<'py>> {
        let py = array.py();
        if !array.get_type().is(&self.ndarray)
            && array.is_instance(&py.import("numpy.ma")?.getattr("MaskedArray")?)?
        {
            return Err(bad_type("a cast would lose a masked array's mask; pass its .data"));
        }
        let unknown = || bad_type("the array's dtype does not describe its elements");
        let (dtype, byte_order) =
            self.dtype_of(&array.getattr(intern!(py, "dtype"))?)?.ok_or_else(unknown)?;
        let export = Export::of(array)?;
        if export.item_size() != item_size(dtype) {
            return Err(unknown());
        }
        let (extents, strides) = export.axes();
        let shape = Shape::new(extents).map_err(bad_value)?;
        let elements = Elements::new(dtype, byte_order, shape, strides);
        Ok(Array { elements, memory: export.into_memory()? })
    }

    pub(crate) fn dtype<'py>(&self, py: Python<'py>, dtype: DType) -> &Bound<'py, PyAny> {
        let known = self.dtypes.iter().find(|known| known.ours == dtype);
        known.expect("every dtype is listed").dtype.bind(py)
    }

    pub(crate) fn allocate<'py>(
        &self,
        py: Python<'py>,
        shape: &Shape,
        dtype: DType,
    ) -> PyResult<(Bound<'py, PyAny>, Array<'py>)> {
        let object = self
            .empty
            .bind(py)
            .call1((PyTuple::new(py, shape.extents())?, self.dtype(py, dtype)))?;
        self.borrow(&object).map(|array| (object, array))
    }
}

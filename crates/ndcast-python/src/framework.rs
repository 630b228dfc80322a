//! What is done with an array, whether it is NumPy's or torch's.

use ndcast::DType;
use ndcast::shape::Shape;
use pyo3::prelude::*;

use crate::array::Array;
use crate::errors::{bad_value, wrong_type};
use crate::numpy::NumPy;
use crate::torch::Torch;

#[derive(Clone, Copy)]
pub(crate) enum Framework {
    NumPy(&'static NumPy),
    Torch(&'static Torch),
}

impl Framework {
    /// Imports the one that has this name. The names are those that safetensors takes.
    pub(crate) fn named(name: &Bound<'_, PyAny>) -> PyResult<Self> {
        match name.extract() {
            Ok("np" | "numpy") => NumPy::get(name.py()).map(Self::NumPy),
            Ok("pt" | "torch") => Torch::import(name.py()).map(Self::Torch),
            _ => Err(bad_value(format_args!("framework must be 'np' or 'pt', not {name:?}"))),
        }
    }

    /// The one that the argument called `name` belongs to.
    pub(crate) fn of(array: &Bound<'_, PyAny>, name: &str) -> PyResult<Self> {
        let numpy = NumPy::get(array.py())?;
        if numpy.is_array(array)? {
            return Ok(Self::NumPy(numpy));
        }
        match Torch::if_imported(array.py())? {
            Some(torch) if torch.is_tensor(array)? => Ok(Self::Torch(torch)),
            _ => Err(wrong_type(name, "a NumPy array or a torch tensor", array)),
        }
    }

    pub(crate) fn borrow<'py>(self, array: &Bound<'py, PyAny>) -> PyResult<Array<'py>> {
        match self {
            Self::NumPy(numpy) => numpy.borrow(array),
            Self::Torch(torch) => torch.borrow(array),
        }
    }

    pub(crate) fn dtype(self, py: Python<'_>, dtype: DType) -> PyResult<Bound<'_, PyAny>> {
        match self {
            Self::NumPy(numpy) => Ok(numpy.dtype(py, dtype).clone()),
            Self::Torch(torch) => torch.dtype(py, dtype).cloned(),
        }
    }

    /// A new array in C order, whose elements are not set, and its memory.
    pub(crate) fn allocate<'py>(
        self,
        py: Python<'py>,
        shape: &Shape,
        dtype: DType,
    ) -> PyResult<(Bound<'py, PyAny>, Array<'py>)> {
        match self {
            Self::NumPy(numpy) => numpy.allocate(py, shape, dtype),
            Self::Torch(torch) => torch.allocate(py, shape, dtype),
        }
    }
}

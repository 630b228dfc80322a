//! The dtype that an argument names.

use ndcast::DType;
use ndcast::dtype::ByteOrder;
use pyo3::prelude::*;
use pyo3::types::PyString;

use crate::errors::{bad_value, wrong_type};
use crate::numpy::NumPy;
use crate::torch::Torch;

/// A spelling, a dtype or scalar type of NumPy's, or a dtype of torch's.
pub(crate) fn parse(object: &Bound<'_, PyAny>) -> PyResult<(DType, ByteOrder)> {
    if let Ok(text) = object.cast::<PyString>() {
        let text = text.to_string_lossy();
        let dtype: DType = text.parse().map_err(bad_value)?;
        let is_big = text.contains('>') && dtype.bits() > 8;
        return Ok((dtype, if is_big { ByteOrder::Big } else { ByteOrder::NATIVE }));
    }
    if let Some(found) = NumPy::get(object.py())?.dtype_of(object)? {
        return Ok(found);
    }
    let found = Torch::if_imported(object.py())?.map_or(Ok(None), |it| it.dtype_of(object))?;
    let expected = "a name such as 'bf16', or a dtype of NumPy's or torch's";
    Ok((found.ok_or_else(|| wrong_type("a dtype", expected, object))?, ByteOrder::NATIVE))
}

/// Our spelling of a dtype.
#[pyfunction]
pub(crate) fn dtype_name(dtype: &Bound<'_, PyAny>) -> PyResult<&'static str> {
    Ok(parse(dtype)?.0.name())
}

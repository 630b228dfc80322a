//! Borrowing the memory of Python's objects. All of the crate's `unsafe` is here.
//!
//! Another Python thread can write to an array while it is borrowed, as it can during NumPy's own
//! loops. The values are then unspecified, but they are only ever data: no address or length is
//! read from them. Resizing a tensor while another thread uses it is an error here as it is in torch.

use std::ops::Range;
use std::{ptr, slice};

use pyo3::prelude::*;
use pyo3::{ffi, intern};

use crate::errors::bad_value;

/// An object's export through the buffer protocol, which keeps its memory in place.
///
/// PyO3's own `PyBuffer` asks for a format string, which `ml_dtypes`' types cannot give.
pub(crate) struct Export<'py> {
    /// Boxed, since an exporter may point into it.
    view: Box<ffi::Py_buffer>,
    _attached: Python<'py>,
}

impl<'py> Export<'py> {
    pub(crate) fn of(object: &Bound<'py, PyAny>) -> PyResult<Self> {
        let mut view = Box::new(ffi::Py_buffer::new());
        // SAFETY: the thread is attached, `object` is alive, and `view` is valid for writes.
        if unsafe { ffi::PyObject_GetBuffer(object.as_ptr(), &mut *view, ffi::PyBUF_STRIDES) } != 0
        {
            return Err(PyErr::fetch(object.py()));
        }
        Ok(Self { view, _attached: object.py() })
    }

    pub(crate) fn item_size(&self) -> usize {
        self.view.itemsize.cast_unsigned()
    }

    /// The extents, and the strides in bytes.
    pub(crate) fn axes(&self) -> (&[usize], &[isize]) {
        let ffi::Py_buffer { ndim, shape, strides, .. } = *self.view;
        if ndim <= 0 || shape.is_null() || strides.is_null() {
            return (&[], &[]);
        }
        // SAFETY: the protocol gives `ndim` of each, valid until the release in `drop`.
        unsafe {
            (
                slice::from_raw_parts(shape.cast(), ndim as usize),
                slice::from_raw_parts(strides, ndim as usize),
            )
        }
    }

    /// The memory from the lowest element to the end of the highest.
    pub(crate) fn into_memory(self) -> PyResult<Memory<'py>> {
        let start = self.view.buf.expose_provenance();
        let (extents, strides) = self.axes();
        let addresses = if self.view.len == 0 {
            Some(0..0)
        } else {
            let first = start.checked_add(self.item_size()).map(|end| start..end);
            first.and_then(|first| extents.iter().zip(strides).try_fold(first, widen))
        };
        let is_writable = self.view.readonly == 0;
        Memory::new(addresses, is_writable, Owner::Export { _export: self })
    }
}

/// The addresses that are reached by repeating those of `range` along an axis.
fn widen(range: Range<usize>, (extent, stride): (&usize, &isize)) -> Option<Range<usize>> {
    let reach = extent.checked_sub(1)?.checked_mul(stride.unsigned_abs())?;
    Some(if *stride < 0 {
        range.start.checked_sub(reach)?..range.end
    } else {
        range.start..range.end.checked_add(reach)?
    })
}

impl Drop for Export<'_> {
    fn drop(&mut self) {
        // SAFETY: `of` filled the view, it is released only here, and `_attached` ties this value
        // to an attached thread.
        unsafe { ffi::PyBuffer_Release(&mut *self.view) }
    }
}

/// What keeps some memory alive.
enum Owner<'py> {
    Export { _export: Export<'py> },
    Storage { _storage: Bound<'py, PyAny> },
}

/// A range of addresses that lies within one live allocation.
pub(crate) struct Memory<'py> {
    addresses: Range<usize>,
    is_writable: bool,
    _owner: Owner<'py>,
}

impl<'py> Memory<'py> {
    fn new(
        addresses: Option<Range<usize>>,
        is_writable: bool,
        owner: Owner<'py>,
    ) -> PyResult<Self> {
        let is_valid = |it: &Range<usize>| {
            it.is_empty() || (it.start != 0 && isize::try_from(it.len()).is_ok())
        };
        let addresses = addresses
            .filter(is_valid)
            .ok_or_else(|| bad_value("the array's elements are not all in its memory"))?;
        Ok(Self { addresses, is_writable, _owner: owner })
    }

    /// These bytes of a torch tensor's storage, which must be on the CPU. torch lets a storage be
    /// shrunk under its tensors, so they are checked against its present size.
    pub(crate) fn of_storage(storage: Bound<'py, PyAny>, bytes: Range<usize>) -> PyResult<Self> {
        let py = storage.py();
        let len: usize = storage.call_method0(intern!(py, "nbytes"))?.extract()?;
        let start: usize = storage.call_method0(intern!(py, "data_ptr"))?.extract()?;
        let addresses = if bytes.is_empty() {
            Some(0..0)
        } else {
            (start != 0 && bytes.end <= len).then(|| start + bytes.start..start + bytes.end)
        };
        Self::new(addresses, true, Owner::Storage { _storage: storage })
    }

    /// Borrows it for writing, and `source` for reading.
    pub(crate) fn borrow_with<'m>(
        &'m mut self,
        source: &'m Self,
    ) -> PyResult<(&'m [u8], &'m mut [u8])> {
        let (read, written) = (&source.addresses, &self.addresses);
        if read.start < written.end && written.start < read.end {
            return Err(bad_value("out overlaps the input in memory"));
        }
        if read.is_empty() {
            return Ok((&[], self.borrow_mut()?));
        }
        let start = ptr::with_exposed_provenance(read.start);
        // SAFETY: `new` checked the range, and its owner outlives the borrow. It does not overlap
        // the only mutable borrow, as checked above.
        Ok((unsafe { slice::from_raw_parts(start, read.len()) }, self.borrow_mut()?))
    }

    pub(crate) fn borrow_mut(&mut self) -> PyResult<&mut [u8]> {
        if !self.is_writable {
            return Err(bad_value("out is read-only"));
        }
        if self.addresses.is_empty() {
            return Ok(&mut []);
        }
        let start = ptr::with_exposed_provenance_mut(self.addresses.start);
        // SAFETY: `new` checked the range, its owner outlives the borrow, and it may be written.
        // A call borrows one other range at most, through `borrow_with`.
        Ok(unsafe { slice::from_raw_parts_mut(start, self.addresses.len()) })
    }
}

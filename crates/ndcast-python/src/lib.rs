//! The native half of the Python package: arrays in and out, and no logic of its own.
//!
//! The other half is in `python/ndcast`, where `_native.pyi` describes this module.

#![cfg(feature = "module")]
#![deny(unsafe_code)]

mod array;
#[allow(unsafe_code)]
mod buffer;
mod cast;
mod command;
mod dtypes;
mod errors;
mod framework;
mod numpy;
mod reader;
mod staged;
mod threads;
mod torch;

#[pyo3::pymodule]
mod _native {
    #[pymodule_export]
    use crate::cast::cast;
    #[pymodule_export]
    use crate::command::{call, flags, run};
    #[pymodule_export]
    use crate::dtypes::dtype_name;
    #[pymodule_export]
    use crate::reader::Reader;

    #[pymodule_export]
    const VERSION: &str = env!("CARGO_PKG_VERSION");
}

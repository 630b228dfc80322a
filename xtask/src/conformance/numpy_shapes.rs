//! Shapes and layouts against NumPy, on generated cases.

use anyhow::Result;

use super::python::Python;
use crate::shell;

pub(super) fn run() -> Result<()> {
    let python = Python::environment("numpy", &["numpy==2.4.6"])?;
    let driver = super::binary("ndcast-conformance", "shapes")?;
    shell::run(python.script("numpy_shapes.py").arg(driver))
}

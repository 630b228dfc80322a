//! `ndcast.cast`.

use std::fmt::Display;
use std::str::FromStr;

use ndcast::Caster;
use ndcast::dtype::ByteOrder;
use ndcast::tensor::{Error, TensorCaster, TensorView, TensorViewMut};
use pyo3::prelude::*;

use crate::array::{Array, Elements};
use crate::errors::{bad_type, bad_value, from_cast, wrong_type};
use crate::framework::Framework;
use crate::{dtypes, staged, threads};

/// Fewer elements than this take less time to cast than the GIL can take to get back.
const FEWEST_TO_DETACH: usize = 8 << 10;

/// Casts a NumPy array or a CPU torch tensor, and rounds each value once.
///
/// The result is a new array of the same framework, in C order; or `out`, which must have the
/// input's shape and may stand in for `dtype`. `overflow` is "native" (the default), "saturate" or
/// "error". `rounding` is "toward-zero" (the default) or "nearest-even", for floats that become
/// integers. `threads` is the most threads to use: 1 by default, or 0 for one a core.
#[pyfunction]
#[pyo3(signature = (x, dtype=None, *, out=None, overflow=None, rounding=None, threads=None))]
pub(crate) fn cast<'py>(
    x: &Bound<'py, PyAny>,
    dtype: Option<&Bound<'py, PyAny>>,
    out: Option<Bound<'py, PyAny>>,
    overflow: Option<&Bound<'py, PyAny>>,
    rounding: Option<&Bound<'py, PyAny>>,
    threads: Option<&Bound<'py, PyAny>>,
) -> PyResult<Bound<'py, PyAny>> {
    let (py, framework) = (x.py(), Framework::of(x, "x")?);
    let (overflow, rounding) = (choice("overflow", overflow)?, choice("rounding", rounding)?);
    let threads = threads.map_or(Ok(1), thread_count)?;
    let dtype = dtype.map(dtypes::parse).transpose()?;
    let source = framework.borrow(x)?;

    let (out, target) = match (out, dtype) {
        (Some(out), _) => {
            let framework = Framework::of(&out, "out")?;
            if let Framework::Torch(torch) = framework {
                torch.prepare_to_write(&out)?;
            }
            (out.clone(), framework.borrow(&out)?)
        }
        (None, Some((dtype, ByteOrder::NATIVE))) => {
            framework.allocate(py, &source.elements.shape, dtype)?
        }
        (None, Some(_)) => {
            return Err(bad_value(
                "a new array is in native byte order; pass a big-endian one as out",
            ));
        }
        (None, None) => return Err(bad_type("cast needs a dtype, or out")),
    };

    if let Some((dtype, _)) = dtype.filter(|&(dtype, _)| dtype != target.elements.dtype) {
        return Err(bad_value(format_args!(
            "out holds {}, and not {dtype}",
            target.elements.dtype
        )));
    }

    let caster = Caster::new(source.elements.dtype, target.elements.dtype).map_err(bad_type)?;
    let caster = overflow.map_or(caster, |overflow| caster.overflow(overflow));
    let caster = rounding.map_or(Ok(caster), |mode| caster.rounding(mode)).map_err(bad_value)?;
    cast_into(py, caster, &source, target, threads)?;
    Ok(out)
}

/// One of the library's named choices.
fn choice<T: FromStr<Err: Display>>(
    name: &str,
    value: Option<&Bound<'_, PyAny>>,
) -> PyResult<Option<T>> {
    let parse = |value: &Bound<'_, PyAny>| {
        let text: &str = value.extract().map_err(|_| wrong_type(name, "a string", value))?;
        text.parse().map_err(|error| bad_value(format_args!("{name}={text:?}: {error}")))
    };
    value.map(parse).transpose()
}

fn thread_count(value: &Bound<'_, PyAny>) -> PyResult<usize> {
    if !value.hasattr("__index__")? {
        return Err(wrong_type("threads", "an integer", value));
    }
    value.extract().map_err(|_| bad_value(format_args!("{value} is not a number of threads")))
}

pub(crate) fn cast_into<'py>(
    py: Python<'py>,
    caster: Caster,
    source: &Array<'py>,
    mut target: Array<'py>,
    threads: usize,
) -> PyResult<()> {
    let (from, to) = (&source.elements, &target.elements);
    if from.shape != to.shape {
        let (expected, found) = (&from.shape, &to.shape);
        return Err(bad_value(format_args!("out has the shape {found}, and not {expected}")));
    }
    let (src, dst) = target.memory.borrow_with(&source.memory)?;
    let mut work = |threads| run(caster, (from, src), (to, &mut *dst), threads);
    let result = if from.shape.element_count() < FEWEST_TO_DETACH {
        work(1)
    } else if let Some(pool) = (threads != 1).then(|| threads::pool(py)).flatten() {
        let most = pool.current_num_threads();
        py.detach(|| pool.install(|| work(threads.min(most))))
    } else {
        py.detach(|| work(1))
    };
    result.map_err(from_cast)
}

fn run(
    caster: Caster,
    (source, src): (&Elements, &[u8]),
    (target, dst): (&Elements, &mut [u8]),
    threads: usize,
) -> Result<(), Error> {
    if threads == 1 && source.is_dense() && target.is_dense() {
        return Ok(caster.run(src, dst, source.shape.element_count())?);
    }
    match (source.layout(), target.layout()) {
        (Some(from), Some(to)) if target.byte_order == ByteOrder::NATIVE => {
            let src = TensorView::new(source.dtype, from, src)?.with_byte_order(source.byte_order);
            let mut dst = TensorViewMut::new(target.dtype, to, dst)?;
            TensorCaster::new(caster).threads(threads).run_strided(&src, &mut dst)
        }
        _ => staged::run(caster, (source, src), (target, dst)),
    }
}

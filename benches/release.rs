//! The last release's jobs, behind C's calling convention. `src/loaded.rs` builds and loads it.

use std::ffi::{CStr, c_char, c_void};
use std::slice;

use anyhow::{Context, Result, bail};
use ndcast::shape::{Layout, Order, Shape};
use ndcast::tensor::{TensorCaster, TensorView};
use ndcast::{Backend, Caster};

#[path = "src/scheme.rs"]
mod scheme;

/// A closure, and the function that calls it.
#[repr(C)]
struct Job(*const c_void, unsafe extern "C" fn(*const c_void, *const u8, usize, *mut u8, usize));

impl Job {
    fn new<F: Fn(&[u8], &mut [u8]) + 'static>(job: F) -> Self {
        unsafe extern "C" fn run<F: Fn(&[u8], &mut [u8])>(
            job: *const c_void,
            src: *const u8,
            src_len: usize,
            dst: *mut u8,
            dst_len: usize,
        ) {
            // SAFETY: the benchmark passes this job's closure, which is never freed, and two live
            // slices that do not overlap.
            unsafe {
                let job = &*job.cast::<F>();
                job(slice::from_raw_parts(src, src_len), slice::from_raw_parts_mut(dst, dst_len));
            }
        }
        Self(Box::into_raw(Box::new(job)).cast(), run::<F>)
    }
}

#[unsafe(no_mangle)]
unsafe extern "C" fn new_job(request: *const c_char) -> Job {
    // SAFETY: the benchmark passes a live C string.
    prepare(unsafe { CStr::from_ptr(request) }.to_str().unwrap()).unwrap()
}

/// A request is the name of a back end, a kind of job and its arguments, with `;` between them.
fn prepare(request: &str) -> Result<Job> {
    let words = Vec::from_iter(request.split(';'));
    let backend = match words[0] {
        "best" => Backend::best(),
        name => Backend::available().find(|it| it.name() == name).context("no such back end")?,
    };
    let caster = |from: &str, to: &str| -> Result<Caster> {
        Ok(Caster::new(from.parse()?, to.parse()?)?.backend(backend))
    };
    Ok(match words[1..] {
        ["cast", from, to, count] => {
            let (caster, count) = (caster(from, to)?, count.parse()?);
            Job::new(move |src, dst| caster.run(src, dst, count).unwrap())
        }
        ["permute", from, to, shape, axes] => {
            let shape = shape.split(',').map(str::parse).collect::<Result<Vec<usize>, _>>()?;
            let axes = axes.split(',').map(str::parse).collect::<Result<Vec<isize>, _>>()?;
            let layout = Layout::contiguous(Shape::new(&shape[..])?, Order::C).permute(&axes)?;
            let (caster, from) = (TensorCaster::new(caster(from, to)?), from.parse()?);
            Job::new(move |src, dst| {
                caster.run(&TensorView::new(from, layout.clone(), src).unwrap(), dst).unwrap();
            })
        }
        [way @ ("encode" | "decode"), name, global] => {
            let mut schemes = scheme::Scheme::all(global.parse()?)?.into_iter();
            let scheme = schemes.find(|it| it.name == name).context("no such scheme")?;
            if way == "encode" {
                Job::new(move |src, dst| scheme.encode(backend, src, dst).unwrap())
            } else {
                Job::new(move |src, dst| assert_eq!(scheme.decode(backend, src, dst).unwrap(), 0))
            }
        }
        _ => bail!("unknown request: {request}"),
    })
}

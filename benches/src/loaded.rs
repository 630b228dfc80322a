//! Entrants that need a build of their own, as libraries: the rivals compiled for this CPU, and
//! ndcast's last release.

use std::env::consts::{DLL_PREFIX, DLL_SUFFIX};
use std::ffi::{CString, c_char, c_void};
use std::fs;
use std::path::Path;

use anyhow::{Context, Result};
use libloading::Library;
use ndcast::DType;

use crate::inputs::len;
use crate::process::{cargo, run};
use crate::race::{Entrant, Role, Turn, time};
use crate::report::root;

type Job = unsafe extern "C" fn(*const u8, usize, *mut u8, usize);

/// Loads a library for good, so that its functions never dangle.
pub(crate) fn load(path: &Path) -> Result<&'static Library> {
    // SAFETY: it is a library that we have just built, or one that the user named to be run.
    let library = unsafe { Library::new(path) };
    Ok(Box::leak(Box::new(library.with_context(|| format!("cannot load {}", path.display()))?)))
}

fn load_built(target: &Path, name: &str) -> Result<&'static Library> {
    load(&target.join(format!("release/{DLL_PREFIX}{name}{DLL_SUFFIX}")))
}

/// The package in `benches/native`.
pub(crate) struct Native(&'static Library);

impl Native {
    pub(crate) fn build() -> Result<Self> {
        let target = root().join("benches/target/native");
        run(cargo(&root().join("benches"), "build --release --package ndcast-native-rivals")
            .env("CARGO_TARGET_DIR", &target)
            .env("RUSTFLAGS", "-C target-cpu=native"))?;
        load_built(&target, "ndcast_native_rivals").map(Self)
    }

    fn job(&self, name: &str) -> Option<Job> {
        // SAFETY: the library exports nothing but jobs.
        unsafe { self.0.get(name.replace(' ', "_").as_bytes()) }.ok().map(|job| *job)
    }

    fn entrant(
        &self,
        name: &'static str,
        role: Role,
        job: &str,
        lens: [usize; 2],
    ) -> Option<Entrant<'static>> {
        let job = self.job(&format!("{name} {job}"))?;
        Some(Entrant::new(name, role, lens, move |src, dst| {
            // SAFETY: these are the arena's two buffers, and each starts a page.
            unsafe { job(src.as_ptr(), src.len(), dst.as_mut_ptr(), dst.len()) }
        }))
    }

    /// Those of the named loops that offer this cast.
    pub(crate) fn loops(
        &self,
        names: &[&'static str],
        (from, to): (DType, DType),
        count: usize,
    ) -> Vec<Entrant<'static>> {
        let (job, lens) = (format!("{from} {to}"), [len(from, count), len(to, count)]);
        names.iter().filter_map(|name| self.entrant(name, Role::Native, &job, lens)).collect()
    }

    /// The loop that only loads and stores so many bytes.
    pub(crate) fn limit(&self, [src, dst]: [usize; 2]) -> Option<Entrant<'static>> {
        let job = format!("{} {}", src / src.min(dst), dst / src.min(dst));
        self.entrant("limit", Role::Copy, &job, [src, dst])
    }

    /// anamnesis's decoder of this scheme to `bf16`, if it has one.
    pub(crate) fn anamnesis(
        &self,
        scheme: &str,
        [src_len, dst_len]: [usize; 2],
    ) -> Option<Entrant<'static>> {
        let job = self.job(&format!("anamnesis {scheme}"))?;
        let run = move |src: &[u8], dst: &mut [u8], turn: Turn| {
            // It allocates its result, which is copied to the target only to be checked.
            let dst = &mut dst[..if matches!(turn, Turn::Check) { dst_len } else { 0 }];
            let src = &src[..src_len];
            // SAFETY: these are the arena's two buffers, and each starts a page.
            Ok(time(turn.repeats(), || unsafe {
                job(src.as_ptr(), src.len(), dst.as_mut_ptr(), dst.len())
            }))
        };
        Some(Entrant { name: "anamnesis", role: Role::Native, run: Box::new(run) })
    }
}

/// The kernels of the release that `Cargo.toml` records, in a default build.
pub(crate) struct Release(&'static Library);

impl Release {
    pub(crate) fn build() -> Result<Self> {
        let workspace = fs::read_to_string(root().join("Cargo.toml"))?;
        let commit = workspace.lines().find_map(|line| line.strip_prefix("commit = "));
        let manifest = format!(
            "[workspace]\n[package]\nname = 'released'\nedition = '2024'\n\
             [lib]\ncrate-type = ['cdylib']\npath = '../../release.rs'\n\
             [dependencies]\nndcast-kernels = {{ git = 'file://{}', rev = {} }}\n",
            root().display(),
            commit.context("Cargo.toml records no release")?,
        );
        let folder = root().join("benches/target/released");
        fs::create_dir_all(&folder)?;
        fs::write(folder.join("Cargo.toml"), manifest)?;
        run(&mut cargo(&folder, "build --release"))?;
        load_built(&folder.join("target"), "released").map(Self)
    }

    pub(crate) fn entrant(
        &self,
        (from, to): (DType, DType),
        count: usize,
    ) -> Result<Entrant<'static>> {
        type New = unsafe extern "C" fn(*const c_char, *const c_char) -> *const c_void;
        type Run = unsafe extern "C" fn(*const c_void, *const u8, usize, *mut u8, usize, usize);

        let names = [CString::new(from.to_string())?, CString::new(to.to_string())?];
        // SAFETY: these are the signatures in `release.rs`, and the strings outlive the call.
        let (caster, run) = unsafe {
            let new = self.0.get::<New>(b"new_caster")?;
            (new(names[0].as_ptr(), names[1].as_ptr()), *self.0.get::<Run>(b"run_caster")?)
        };
        Ok(Entrant::new(
            "release",
            Role::Release,
            [len(from, count), len(to, count)],
            move |src, dst| {
                // SAFETY: the caster is never freed, and the slices do not overlap.
                unsafe { run(caster, src.as_ptr(), src.len(), dst.as_mut_ptr(), dst.len(), count) }
            },
        ))
    }
}

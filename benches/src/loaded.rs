//! Entrants that need a build of their own, as libraries: the rivals compiled for this CPU, and
//! ndcast's last release.

use std::env::consts::{DLL_PREFIX, DLL_SUFFIX};
use std::ffi::{CString, c_char, c_void};
use std::fmt::Display;
use std::fs;
use std::path::Path;

use anyhow::{Context, Result};
use libloading::Library;
use ndcast::{Backend, DType};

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
    /// Every rival, compiled for this CPU.
    pub(crate) fn build() -> Result<Self> {
        Self::build_for("native", &[])
    }

    /// The loops alone, compiled for the CPUs that the `avx2` back end serves. This must be one.
    pub(crate) fn build_for_avx2() -> Result<Self> {
        Self::build_for("x86-64-v3", &["--no-default-features"])
    }

    /// Each CPU has a folder of its own, so that a later run builds nothing.
    fn build_for(cpu: &str, flags: &[&str]) -> Result<Self> {
        let target = root().join("benches/target").join(cpu);
        run(cargo(&root().join("benches"), "build --release --package ndcast-native-rivals")
            .args(flags)
            .env("CARGO_TARGET_DIR", &target)
            .env("RUSTFLAGS", format!("-C target-cpu={cpu}")))?;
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

/// A back end on which we race the release, and the names of the two entrants.
#[derive(Clone, Copy)]
pub(crate) struct Side {
    pub(crate) backend: Backend,
    pub(crate) ours: &'static str,
    pub(crate) release: &'static str,
    /// The release chooses its own best back end.
    request: &'static str,
}

impl Side {
    pub(crate) fn best() -> Self {
        Self { backend: Backend::best(), ours: "ndcast", release: "release", request: "best" }
    }

    pub(crate) fn avx2() -> Option<Self> {
        let backend = Backend::available().find(|backend| backend.name() == "avx2")?;
        Some(Self { backend, ours: "avx2", release: "release's avx2", request: "avx2" })
    }

    pub(crate) fn available() -> impl Iterator<Item = Self> {
        [Self::best()].into_iter().chain(Self::avx2())
    }
}

/// The release that `Cargo.toml` records, in a default build.
pub(crate) struct Release(&'static Library);

impl Release {
    /// A value in `[workspace.metadata.release]`.
    pub(crate) fn recorded(key: &str) -> Result<String> {
        let workspace = fs::read_to_string(root().join("Cargo.toml"))?;
        let mut lines =
            workspace.lines().skip_while(|&line| line != "[workspace.metadata.release]");
        let value = lines.find_map(|line| line.strip_prefix(key)?.strip_prefix(" = "));
        Ok(value.context("Cargo.toml records no release")?.trim_matches('"').into())
    }

    /// The keys that make a dependency one of its crates.
    pub(crate) fn source() -> Result<String> {
        Ok(format!("git = 'file://{}', rev = '{}'", root().display(), Self::recorded("commit")?))
    }

    pub(crate) fn build() -> Result<Self> {
        let manifest = format!(
            "[workspace]\n[package]\nname = 'released'\nedition = '2024'\n\
             [lib]\ncrate-type = ['cdylib']\npath = '../../release.rs'\n\
             [dependencies]\nanyhow = '1'\n\
             ndcast = {{ {}, default-features = false, features = ['quant', 'rayon'] }}\n",
            Self::source()?,
        );
        let folder = root().join("benches/target/released");
        fs::create_dir_all(&folder)?;
        fs::write(folder.join("Cargo.toml"), manifest)?;
        run(&mut cargo(&folder, "build --release"))?;
        load_built(&folder.join("target"), "released").map(Self)
    }

    /// One of the jobs that `prepare` in `release.rs` knows.
    pub(crate) fn entrant(
        &self,
        side: Side,
        job: &[&dyn Display],
        lens: [usize; 2],
    ) -> Result<Entrant<'static>> {
        type Run = unsafe extern "C" fn(*const c_void, *const u8, usize, *mut u8, usize);
        #[repr(C)]
        struct Closure(*const c_void, Run);
        type New = unsafe extern "C" fn(*const c_char) -> Closure;

        let job = Vec::from_iter(job.iter().map(ToString::to_string)).join(";");
        let request = CString::new(format!("{};{job}", side.request))?;
        // SAFETY: this is the signature in `release.rs`, and the string outlives the call.
        let Closure(job, run) = unsafe { self.0.get::<New>(b"new_job")?(request.as_ptr()) };
        Ok(Entrant::new(side.release, Role::Release, lens, move |src, dst| {
            // SAFETY: the job is never freed, and the slices do not overlap.
            unsafe { run(job, src.as_ptr(), src.len(), dst.as_mut_ptr(), dst.len()) }
        }))
    }

    pub(crate) fn cast(
        &self,
        side: Side,
        (from, to): (DType, DType),
        count: usize,
    ) -> Result<Entrant<'static>> {
        self.entrant(side, &[&"cast", &from, &to, &count], [len(from, count), len(to, count)])
    }
}

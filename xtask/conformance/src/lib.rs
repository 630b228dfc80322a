//! What the binaries that question a framework share.
//!
//! Each is given a folder for its files, then the command of a driver. The driver answers each
//! line of its input with one line; fields are separated by tabs, and bytes are in hexadecimal.

use std::ffi::OsString;
use std::fmt::Display;
use std::fs::{self, File};
use std::path::PathBuf;
use std::process::{Command, Stdio};

use anyhow::{Context, Result, ensure};
use ndcast_dtype::{DType, Kind};
use ndcast_io::{Checkpoint, Entry};
use ndcast_reference::{Overflow, Rounding};
use ndcast_shape::Shape;
use ndcast_tensor::{Order, Tensor};

/// A framework's driver, and the tally of how its answers compared with ours.
#[derive(Debug)]
pub struct Driver {
    /// The first argument: which framework, or which version.
    pub subject: String,
    /// An empty folder.
    pub folder: PathBuf,
    command: Vec<OsString>,
    checks: usize,
    failures: usize,
}

impl Driver {
    /// Takes the subject, the folder and the command from the arguments.
    ///
    /// # Errors
    /// If one is missing, or the folder cannot be made.
    pub fn from_args() -> Result<Self> {
        let mut args = std::env::args_os().skip(1);
        let usage = "usage: SUBJECT FOLDER COMMAND...";
        let subject = args.next().context(usage)?.to_string_lossy().into_owned();
        let folder = PathBuf::from(args.next().context(usage)?).join(format!("files-{subject}"));
        let command: Vec<_> = args.collect();
        ensure!(!command.is_empty(), usage);
        if folder.exists() {
            fs::remove_dir_all(&folder)?;
        }
        fs::create_dir_all(&folder)?;
        Ok(Self { subject, folder, command, checks: 0, failures: 0 })
    }

    /// Runs the driver once, and gives its answer to each job.
    ///
    /// # Errors
    /// If it fails, or leaves a job unanswered.
    pub fn ask(&self, jobs: &[String]) -> Result<Vec<String>> {
        let path = self.folder.join("jobs.tsv");
        fs::write(&path, jobs.join("\n") + "\n")?;
        let output = Command::new(&self.command[0])
            .args(&self.command[1..])
            .current_dir(&self.folder)
            .stdin(File::open(path)?)
            .stderr(Stdio::inherit())
            .output()?;
        let answers: Vec<_> =
            String::from_utf8(output.stdout)?.lines().map(str::to_owned).collect();
        ensure!(
            output.status.success() && answers.len() == jobs.len(),
            "the driver gave {} answers to {} jobs ({}); the next was {:?}",
            answers.len(),
            jobs.len(),
            output.status,
            jobs.get(answers.len()),
        );
        Ok(answers)
    }

    /// Counts a check, and prints it if it fails.
    pub fn check(&mut self, what: impl Display, ours: &str, theirs: &str) {
        self.checks += 1;
        if ours != theirs {
            self.failures += 1;
            eprintln!("{what}\n  ours:   {ours}\n  theirs: {theirs}");
        }
    }

    /// Prints the tally.
    ///
    /// # Errors
    /// If a check failed, or there was none.
    pub fn finish(self) -> Result<()> {
        let Self { subject, checks, failures, .. } = self;
        ensure!(failures == 0 && checks > 0, "{subject}: {failures} of {checks} checks failed");
        println!("{subject}: {checks} checks agree");
        Ok(())
    }
}

/// Two digits a byte.
pub fn hex(bytes: &[u8]) -> String {
    bytes.iter().map(|byte| format!("{byte:02x}")).collect()
}

/// The items, between commas.
pub fn commas<T: ToString>(items: &[T]) -> String {
    items.iter().map(T::to_string).collect::<Vec<_>>().join(",")
}

/// An entry's elements in hexadecimal, or the error that reading them gave.
pub fn elements(checkpoint: &Checkpoint<'_>, entry: &Entry) -> String {
    checkpoint
        .read(entry.key())
        .map_or_else(|error| error.to_string(), |tensor| hex(tensor.bytes()))
}

/// A tensor whose values reach the edges of its dtype.
pub fn extremes(dtype: DType, extents: &[usize]) -> Tensor {
    let (tiny, max) = (dtype.min_positive(), dtype.max());
    let values = [1.5, -0.0, max, dtype.min(), tiny, -0.1, f64::INFINITY, 100.0, 3.0, -77.0, 0.0];
    let mut tensor = filled(dtype, extents, &values);
    if matches!(dtype.kind(), Kind::Signed | Kind::Unsigned) {
        // No two bytes alike, and too many bits for an f64.
        let element = tensor.bytes_mut().iter_mut().take(dtype.bits() as usize / 8);
        element.zip(0x11..).for_each(|(byte, value)| *byte = value);
    }
    tensor
}

/// A tensor of `values` in turn, each rounded to `dtype` by the reference cast.
///
/// # Panics
/// If the dtype is narrower than a byte.
pub fn filled(dtype: DType, extents: &[usize], values: &[f64]) -> Tensor {
    let shape = Shape::new(extents).expect("the shapes are small");
    let part = dtype.component();
    let bytes = values.iter().cycle().flat_map(|value| {
        let bits = cast(DType::F64, part, value.to_bits());
        bits.to_le_bytes().into_iter().take(part.bits() as usize / 8)
    });
    let len = shape.element_count() * dtype.bits() as usize / 8;
    Tensor::from_bytes(dtype, shape, Order::C, bytes.take(len).collect()).expect("the length fits")
}

/// One element's bits, by the reference cast.
pub fn cast(from: DType, to: DType, bits: u64) -> u64 {
    ndcast_reference::cast(from, to, Overflow::Native, Rounding::TowardZero, bits).bits
}

/// The manual's Rust examples, which run as this crate's doctests.
#[cfg(doctest)]
#[doc = include_str!("../../../README.md")]
#[doc = include_str!("../../../docs/casts.md")]
#[doc = include_str!("../../../docs/scaled.md")]
#[doc = include_str!("../../../docs/loading.md")]
#[doc = include_str!("../../../docs/dtypes.md")]
#[doc = include_str!("../../../docs/shapes.md")]
struct Manual;

/// Those of the last release's manual, as `cargo xtask record-release` kept them.
#[cfg(doctest)]
#[doc = include_str!("../../../crates/ndcast-cli/tests/released/manual/examples.md")]
struct ReleasedManual;

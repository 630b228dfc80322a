//! Loading a model as `Vec<f16>`, beside the safetensors crate with half.

use std::collections::BTreeMap;
use std::fs::File;
use std::path::Path;
use std::process::Command;

use anyhow::{Result, ensure};
use clap::ValueEnum;
use half::f16;
use half::slice::HalfFloatSliceExt;
use memmap2::Mmap;
use ndcast::io::Checkpoint;
use safetensors::SafeTensors;

use crate::Bench;
use crate::process::{peak_memory, run};
use crate::report::{Table, figure};

#[derive(Clone, Copy, ValueEnum)]
pub(crate) enum Loader {
    ReadVec,
    ReadVecMapped,
    Safetensors,
}

impl Loader {
    fn description(self) -> &'static str {
        match self {
            Self::ReadVec => "`Checkpoint::open` and `read_vec`",
            Self::ReadVecMapped => "`Checkpoint::from_bytes` of a memory map, and `read_vec`",
            Self::Safetensors => "safetensors on a memory map, and half",
        }
    }

    /// Every tensor of a file of `f32`.
    pub(crate) fn load(self, model: &Path) -> Result<BTreeMap<String, Vec<f16>>> {
        let read_all = |checkpoint: Checkpoint<'_>| {
            let names = checkpoint.entries().iter().map(|entry| entry.key());
            names.map(|name| Ok((name.into(), checkpoint.read_vec(name)?))).collect()
        };
        // SAFETY: nothing changes the model while the benchmark runs.
        let map = || unsafe { Mmap::map(&File::open(model)?) };
        match self {
            Self::ReadVec => read_all(Checkpoint::open(model)?),
            Self::ReadVecMapped => read_all(Checkpoint::from_bytes(&map()?)?),
            Self::Safetensors => {
                let map = map()?;
                let tensors = SafeTensors::deserialize(&map)?;
                Ok(tensors.iter().map(|(name, view)| (name.into(), by_half(view.data()))).collect())
            }
        }
    }
}

fn by_half(bytes: &[u8]) -> Vec<f16> {
    let mut halves: Vec<f16> = bytemuck::zeroed_vec(bytes.len() / 4);
    if let Ok(floats) = bytemuck::try_cast_slice(bytes) {
        halves.convert_from_f32_slice(floats);
        return halves;
    }
    // Older files do not align their data.
    let mut floats = [0_f32; 1024];
    for (bytes, halves) in bytes.chunks(4096).zip(halves.chunks_mut(1024)) {
        let floats = &mut floats[..halves.len()];
        bytemuck::cast_slice_mut(floats).copy_from_slice(bytes);
        halves.convert_from_f32_slice(floats);
    }
    halves
}

/// Each loader runs in a process of its own, so that its memory is fresh and can be measured.
pub(crate) fn model(bench: &mut Bench, model: &Path) -> Result<()> {
    let expected = Loader::Safetensors.load(model)?;
    let result =
        expected.values().map(|halves| 2 * halves.len()).sum::<usize>() as f64 / f64::from(1 << 20);
    let mut jobs = Vec::new();
    for &loader in Loader::value_variants() {
        ensure!(loader.load(model)? == expected, "{} is wrong", loader.description());
        let mut command = Command::new(std::env::current_exe()?);
        let name = loader.to_possible_value().expect("none is skipped");
        command.args(["--only-load", name.get_name(), "--model"]).arg(model);
        jobs.push((loader, command, f64::INFINITY));
    }
    for _ in 0..10 {
        for (_, command, best) in &mut jobs {
            *best = best.min(run(command)?.0);
        }
    }
    let mut table = Table::new(["Loader", "Seconds", "Peak memory, MiB", "× the result"]);
    for (loader, command, seconds) in jobs {
        let peak = peak_memory(&command)?;
        table.row([
            loader.description().into(),
            format!("{seconds:.3}"),
            format!("{peak:.0}"),
            figure(peak / result),
        ]);
    }
    bench.report.publish("load", &table)
}

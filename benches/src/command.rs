//! The whole command, beside `cp` and anamnesis.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::thread::available_parallelism;

use anyhow::{Context, Result};
use tempfile::TempDir;

use crate::gguf::Ggml;
use crate::process::{cargo, peak_memory, run};
use crate::report::{Table, figure, root};
use crate::{Bench, sample_files};

/// A folder in which commands run. `OUT` in a command is the file that it writes.
struct Workshop {
    folder: TempDir,
    ndcast: PathBuf,
    anamnesis: Option<PathBuf>,
}

impl Workshop {
    fn new(anamnesis: Option<&Path>) -> Result<Self> {
        run(&mut cargo(root(), "build --release --package ndcast-cli"))?;
        let ndcast = root().join("target/release/ndcast");
        Ok(Self { folder: tempfile::tempdir()?, ndcast, anamnesis: anamnesis.map(Into::into) })
    }

    /// A word in capitals is a safetensors file in the folder, as is one with an extension.
    fn path(&self, word: &str) -> Option<PathBuf> {
        let name = match word {
            _ if word.ends_with(".pth") || word.ends_with(".gguf") => word.into(),
            _ if word.starts_with(char::is_uppercase) => format!("{word}.safetensors"),
            _ => return None,
        };
        Some(self.folder.path().join(name))
    }

    fn command(&self, line: &str) -> Command {
        let (program, args) = line.split_once(' ').expect("every command has arguments");
        let mut command = Command::new(match (program, &self.anamnesis) {
            ("ndcast", _) => &self.ndcast,
            ("amn", Some(anamnesis)) => anamnesis,
            _ => Path::new(program),
        });
        command.args(args.split(' ').map(|word| self.path(word).unwrap_or(word.into())));
        command
    }

    fn run(&self, line: &str) -> Result<f64> {
        Ok(run(&mut self.command(line))?.0)
    }

    /// Checks each job by a comparison that must pass, then times them in turns. The first is `cp`.
    fn race(&self, jobs: &[(&str, &str)]) -> Result<Table<6>> {
        let output = self.path("OUT").expect("it is in capitals");
        let take_output = || {
            fs::metadata(&output)
                .map_or(Ok(0), |file| fs::remove_file(&output).map(|()| file.len()))
        };
        let mut results = Vec::new();
        for &(job, check) in
            jobs.iter().filter(|(job, _)| self.anamnesis.is_some() || !job.starts_with("amn"))
        {
            let peak = peak_memory(&self.command(job))?;
            if !check.is_empty() {
                self.run(&format!("ndcast compare {check}"))
                    .with_context(|| format!("`{job}` is wrong"))?;
            }
            results.push((job, peak, take_output()?, f64::INFINITY));
        }
        // Otherwise the inputs would be written back to disk during the race.
        run(&mut Command::new("sync"))?;
        for _ in 0..7 {
            for (job, _, _, best) in &mut results {
                *best = best.min(self.run(job)?);
                take_output()?;
            }
        }

        let mut table = Table::new([
            "Command",
            "Threads",
            "MB written",
            "Seconds",
            "× the time of `cp`",
            "Peak memory, MiB",
        ]);
        for &(job, peak, written, seconds) in &results {
            let is_serial = job.starts_with("cp") || job.ends_with("--threads 1");
            let threads =
                if is_serial { "1".into() } else { format!("≤ {}", available_parallelism()?) };
            table.row([
                format!("`{job}`"),
                threads,
                format!("{:.0}", written as f64 / 1e6),
                format!("{seconds:.3}"),
                figure(seconds / results[0].3),
                format!("{peak:.0}"),
            ]);
        }
        Ok(table)
    }
}

/// A real model of `f32`, to `bf16`.
pub(crate) fn model(bench: &mut Bench, model: &Path) -> Result<()> {
    let shop = Workshop::new(None)?;
    fs::copy(model, shop.folder.path().join("F32.safetensors"))?;
    // Half of bf16's last place, and of its least subnormal.
    let rounded = "F32 OUT --rtol 0.00390625 --atol 5e-41";
    let table = shop.race(&[
        ("cp F32 OUT", ""),
        ("ndcast convert F32 OUT --to bf16", rounded),
        ("ndcast convert F32 OUT --to bf16 --threads 1", rounded),
    ])?;
    bench.report.publish("command", &table)
}

/// Quantised weights, other formats and analysis, on 512 MiB of `bf16`.
pub(crate) fn files(bench: &mut Bench, ggml: Option<Ggml>, anamnesis: Option<&Path>) -> Result<()> {
    let shop = Workshop::new(anamnesis)?;
    let folder = shop.folder.path();
    sample_files::safetensors(&folder.join("BF16.safetensors"))?;
    shop.run("ndcast convert BF16 FP8 --quantize fp8-block")?;
    shop.run("ndcast convert BF16 MXFP4 --quantize mxfp4")?;
    shop.run("ndcast convert BF16 F16 --to f16")?;

    // Weights reach about 0.1, and a code of four bits is within a quarter of that.
    let (fine, coarse) =
        ("BF16 OUT --dequantize --atol 0.005", "BF16 OUT --dequantize --atol 0.025");
    let mut jobs = vec![
        ("cp BF16 OUT", ""),
        ("ndcast convert BF16 OUT --quantize fp8-channel", fine),
        ("ndcast convert BF16 OUT --quantize fp8-block", fine),
        ("ndcast convert BF16 OUT --quantize int4-group", coarse),
        ("ndcast convert BF16 OUT --quantize mxfp4", coarse),
        ("ndcast convert BF16 OUT --quantize nvfp4", coarse),
        ("ndcast convert MXFP4 OUT --dequantize --to bf16", coarse),
        ("ndcast convert FP8 OUT --dequantize --to bf16", fine),
        ("amn remember FP8 -o OUT", fine),
    ];
    if let Some(ggml) = ggml {
        sample_files::gguf(&folder.join("Q4_K.gguf"), ggml)?;
        let decoded = "Q4_K.gguf OUT --dequantize --rtol 0.00390625";
        jobs.push(("ndcast convert Q4_K.gguf OUT --dequantize --to bf16", decoded));
        jobs.push(("amn remember Q4_K.gguf -o OUT", decoded));
    }
    if let Some(python) = &bench.python {
        let weight = sample_files::weight();
        bench.arena.buffers().0[..weight.len()].copy_from_slice(&weight);
        python.save(&folder.join("BF16.pth"), sample_files::SIDE, sample_files::names())?;
        jobs.push(("ndcast convert BF16.pth OUT", "BF16 OUT"));
        jobs.push(("amn remember BF16.pth -o OUT", "BF16 OUT"));
    }
    jobs.extend([
        ("ndcast compare BF16 F16 --atol 1e-7", ""),
        ("ndcast compare BF16 FP8 --dequantize --atol 0.005", ""),
        ("ndcast inspect BF16 --stats", ""),
    ]);
    bench.report.publish("files", &shop.race(&jobs)?)
}

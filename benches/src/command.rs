//! The whole command, beside `cp` and anamnesis.

use std::fs;
use std::path::Path;
use std::thread::available_parallelism;

use anyhow::Result;

use crate::gguf::Ggml;
use crate::report::{Table, figure};
use crate::workshop::{Timing, Workshop};
use crate::{Bench, sample_files};

/// Races some jobs, of which the first is `cp`.
pub(crate) fn against_cp(shop: &Workshop, jobs: &[(&str, &str)]) -> Result<Table<6>> {
    let timings = shop.race(jobs, 7)?;
    let mut table = Table::new([
        "Command",
        "Threads",
        "MB written",
        "Seconds",
        "× the time of `cp`",
        "Peak memory, MiB",
    ]);
    for ((job, _), Timing { seconds, peak_mib, written }) in jobs.iter().zip(&timings) {
        let is_serial = job.starts_with("cp") || job.ends_with("--threads 1");
        let threads =
            if is_serial { "1".into() } else { format!("≤ {}", available_parallelism()?) };
        table.row([
            format!("`{job}`"),
            threads,
            format!("{:.0}", *written as f64 / 1e6),
            format!("{seconds:.3}"),
            figure(seconds / timings[0].seconds),
            format!("{peak_mib:.0}"),
        ]);
    }
    Ok(table)
}

/// A real model of `f32`, to `bf16`.
pub(crate) fn model(bench: &mut Bench, model: &Path) -> Result<()> {
    let shop = Workshop::new(Vec::new())?;
    fs::copy(model, shop.folder().join("F32.safetensors"))?;
    // Half of bf16's last place, and of its least subnormal.
    let rounded = "F32 OUT --rtol 0.00390625 --atol 5e-41";
    let table = against_cp(
        &shop,
        &[
            ("cp F32 OUT", ""),
            ("ndcast convert F32 OUT --to bf16", rounded),
            ("ndcast convert F32 OUT --to bf16 --threads 1", rounded),
        ],
    )?;
    bench.report.publish("command", &table)
}

/// Quantised weights, other formats and analysis, on 512 MiB of `bf16`.
pub(crate) fn files(bench: &mut Bench, ggml: Option<Ggml>, anamnesis: Option<&Path>) -> Result<()> {
    let shop = Workshop::new(Vec::from_iter(anamnesis.map(|path| ("amn", path.into()))))?;
    let folder = shop.folder();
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
        ("ndcast convert BF16 OUT --quantize int4-group --plain-scales", coarse),
        ("ndcast convert BF16 OUT --quantize mxfp4", coarse),
        ("ndcast convert BF16 OUT --quantize nvfp4 --plain-scales", coarse),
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
    jobs.retain(|(job, _)| anamnesis.is_some() || !job.starts_with("amn"));
    bench.report.publish("files", &against_cp(&shop, &jobs)?)
}

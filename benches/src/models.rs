//! The command on a whole model, beside llama.cpp's tools.

use std::path::Path;
use std::thread::available_parallelism;

use anyhow::Result;

use crate::command::against_cp;
use crate::report::{Table, figure};
use crate::workshop::Workshop;
use crate::{Bench, sample_files};

/// Each mix, and a relative RMS error that it stays within.
const MIXES: [(&str, f64); 5] =
    [("q8_0", 0.01), ("q6_k", 0.03), ("q4_k_m", 0.1), ("iq4_xs", 0.1), ("q2_k", 0.4)];

pub(crate) fn quantize(bench: &mut Bench, llama_cpp: &Path) -> Result<()> {
    let shop = Workshop::new(vec![("llama-quantize", llama_cpp.join("llama-quantize"))])?;
    sample_files::llama(&shop.folder().join("MODEL"))?;
    shop.run("ndcast convert MODEL/ BF16.gguf")?;
    let threads = available_parallelism()?;

    let mut table = Table::new([
        "Mix",
        "Seconds",
        "`llama-quantize`",
        "×",
        "× the time of `cp`",
        "From the folder, s",
        "Peak memory, MiB",
        "`llama-quantize`'s",
    ]);
    for (mix, error) in MIXES {
        let jobs = [
            format!("ndcast convert BF16.gguf OUT.gguf --quantize {mix}"),
            format!("llama-quantize BF16.gguf OUT.gguf {mix} {threads}"),
            format!("ndcast convert MODEL/ OUT.gguf --quantize {mix}"),
        ];
        let check = format!("BF16.gguf OUT.gguf --dequantize --rms {error}");
        let checked = jobs.iter().map(|job| (job.as_str(), check.as_str()));
        let timings =
            shop.race(&Vec::from_iter(checked.chain([("cp BF16.gguf OUT.gguf", "")])), 3)?;
        let [ours, theirs, from_folder, copy] = [0, 1, 2, 3].map(|at| &timings[at]);
        table.row([
            format!("`{mix}`"),
            format!("{:.2}", ours.seconds),
            format!("{:.2}", theirs.seconds),
            figure(theirs.seconds / ours.seconds),
            figure(ours.seconds / copy.seconds),
            format!("{:.2}", from_folder.seconds),
            format!("{:.0}", ours.peak_mib.max(from_folder.peak_mib)),
            format!("{:.0}", theirs.peak_mib),
        ]);
    }
    bench.report.publish("mixes", &table)?;

    shop.run("ndcast convert BF16.gguf Q8_0.gguf --quantize q8_0")?;
    shop.run("ndcast convert BF16.gguf Q4_K_M.gguf --quantize q4_k_m")?;
    let jobs = [
        ("cp -r MODEL/ OUT/", ""),
        ("ndcast convert BF16.gguf OUT/", "MODEL/ OUT/"),
        ("ndcast convert Q8_0.gguf OUT/", "MODEL/ OUT/ --rms 0.01"),
        ("ndcast convert Q4_K_M.gguf OUT/", "MODEL/ OUT/ --rms 0.1"),
        ("ndcast convert MODEL/ OUT.gguf", "MODEL/ OUT.gguf"),
    ];
    bench.report.publish("folders", &against_cp(&shop, &jobs)?)
}

//! Quantising a real model's folder, beside llm-compressor's `model_free_ptq`.

use std::fs;
use std::path::Path;

use anyhow::{Result, ensure};
use ndcast::io::Checkpoint;

use crate::Bench;
use crate::report::{Table, figure, root};
use crate::workshop::{Timing, Workshop};

/// Each scheme, the rival's preset for it, and whether we have a search.
const SCHEMES: [(&str, &str, bool); 4] = [
    ("fp8-channel", "fp8_dynamic", false),
    ("int4-group --group-size 64", "w4a16", true),
    ("int4-asymmetric --group-size 64", "w4a16_asym", true),
    ("nvfp4", "nvfp4a16", true),
];

/// `python` has llm-compressor.
pub(crate) fn quantize(bench: &mut Bench, model: &Path, python: &Path) -> Result<()> {
    let shop = Workshop::new(vec![("python", python.into())])?;
    fs::copy(root().join("benches/model_free.py"), shop.folder().join("Rival.py"))?;
    fs::create_dir(shop.folder().join("MODEL"))?;
    for name in ["config.json", "model.safetensors"] {
        fs::copy(model.join(name), shop.folder().join("MODEL").join(name))?;
    }

    let mut table = Table::new([
        "Scheme",
        "By",
        "Seconds",
        "× the time of `cp`",
        "Peak memory, MiB",
        "Relative RMS error",
    ]);
    let mut row = |scheme: &str, by: &str, timing: &Timing, copy: &Timing, error: Option<f64>| {
        table.row([
            scheme.into(),
            by.into(),
            format!("{:.3}", timing.seconds),
            figure(timing.seconds / copy.seconds),
            format!("{:.0}", timing.peak_mib),
            error.map_or("–".into(), |error| format!("{error:.4}")),
        ]);
    };
    let copy = &shop.race(&[("cp -r MODEL/ OUT/", "")], 7)?[0];
    row("–", "`cp -r`", copy, copy, None);
    row(
        "–",
        "the rival's imports alone",
        &shop.race(&[("python Rival.py", "")], 1)?[0],
        copy,
        None,
    );

    for (scheme, preset, has_search) in SCHEMES {
        let ours = |flags| format!("ndcast convert MODEL/ OUT/ --quantize {scheme}{flags}");
        let jobs = [
            ("ndcast", ours(""), 7),
            ("`model_free_ptq`", format!("python Rival.py MODEL/ OUT/ {preset}"), 1),
            ("ndcast, `--plain-scales`", ours(" --plain-scales"), 7),
        ];
        for (by, job, rounds) in &jobs[..if has_search { 3 } else { 2 }] {
            let (timing, error) = shop.time(job, *rounds, relative_error)?;
            let name = scheme.split(' ').next().unwrap_or_default();
            row(&format!("`{name}`"), by, &timing, copy, Some(error));
        }
    }
    bench.report.publish("serving", &table)
}

/// That of all the quantised weights in the folder `OUT`, against those in `MODEL`.
fn relative_error(folder: &Path) -> Result<f64> {
    let [model, output] = ["MODEL", "OUT"].map(|name| Checkpoint::open(folder.join(name)));
    let (model, output, mut errors, mut squares) = (model?, output?, 0.0, 0.0);
    for name in output.quantized_weights().iter().map(|weight| weight.name()) {
        let (original, decoded) = (model.read_vec::<f32>(name)?, output.read_decoded::<f32>(name)?);
        for (x, y) in original.into_iter().zip(decoded) {
            errors += f64::from(x - y).powi(2);
            squares += f64::from(x).powi(2);
        }
    }
    ensure!(squares > 0.0, "nothing was quantised");
    Ok((errors / squares).sqrt())
}

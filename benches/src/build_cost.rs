//! The time that the library takes to build, and the size that it adds to a program.

use std::fs;

use anyhow::Result;

use crate::Bench;
use crate::process::{cargo, run};
use crate::report::{Table, root};

/// Uses every default layer, and casts between dtypes that it learns only when it runs.
const PROGRAM: &str = r#"
use ndcast::{Caster, compression::Compressor, shape_info::ShapeInfo, tensor::Tensor};

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let args: Vec<String> = std::env::args().collect();
    let mut tensor = Tensor::zeros(args[1].parse()?, args[2].parse()?)?.cast(args[3].parse()?)?;
    let (dtype, count) = (tensor.dtype(), tensor.shape().element_count());
    Caster::new(dtype, args[4].parse()?)?.run(args[0].as_bytes(), tensor.bytes_mut(), count)?;
    let (_, payload) = Compressor::new(args[5].parse()?)?.compress(dtype, tensor.bytes(), count)?;
    scaled(&args)?;
    println!("{payload:?} {:?}", ShapeInfo::new(&[args.len() as i64; 6][..])?);
    Ok(())
}

#[allow(dead_code)]
fn scaled(args: &[String]) -> Result<(), Box<dyn std::error::Error>> {
    use ndcast::quant::{Decoder, Encoder, Grid, Recipe, Scales, Values};

    let (wide, narrow, src) = (args[1].parse()?, args[3].parse()?, args[0].as_bytes());
    let (grid, mut stored, mut dst) = (Grid::tensor(&[args.len()])?, src.to_vec(), src.to_vec());
    Recipe::symmetric(narrow, wide)?.choose(grid, Values::new(wide, src), &mut stored)?;
    let scales = Scales::new(grid, Values::new(wide, &stored))?;
    Encoder::new(wide, narrow)?.run(&scales, src, &mut dst)?;
    Decoder::new(narrow, wide)?.run(&scales, src, &mut dst)?;
    Ok(())
}
"#;

/// The line of the program that brings in the codecs, and with them zlib-rs.
const COMPRESSION: &str = "let (_, payload) = Compressor::new(args[5].parse()?)?.compress(dtype, tensor.bytes(), count)?;";

pub(crate) fn measure(bench: &mut Bench) -> Result<()> {
    let folder = tempfile::tempdir()?;
    let folder = folder.path();
    let manifest = format!(
        "[package]\nname = 'probe'\nedition = '2024'\n[dependencies]\nndcast.path = '{}'\n[profile.release]\nstrip = true\n",
        root().join("crates/ndcast").display(),
    );
    fs::create_dir(folder.join("src"))?;
    fs::write(folder.join("Cargo.toml"), manifest)?;
    fs::copy(root().join("Cargo.lock"), folder.join("Cargo.lock"))?;
    let build = |source: &str| -> Result<(f64, f64)> {
        fs::write(folder.join("src/main.rs"), source)?;
        let seconds = run(&mut cargo(folder, "build --release --jobs 2"))?.0;
        let binary = folder.join(format!("target/release/probe{}", std::env::consts::EXE_SUFFIX));
        Ok((seconds, fs::metadata(binary)?.len() as f64))
    };

    let empty = r#"fn main() { println!("{:?}", std::env::args()); }"#;
    fs::write(folder.join("src/main.rs"), empty)?;
    run(&mut cargo(folder, "fetch"))?;
    let (with_dependencies, bare) = build(empty)?;
    let ours =
        ["", "-dtype", "-shape", "-shape-info", "-kernels", "-quant", "-compression", "-tensor"];
    run(
        cargo(folder, "clean --release").args(ours.map(|layer| format!("--package=ndcast{layer}")))
    )?;
    let (own_crates, _) = build(empty)?;
    let (_, full) = build(PROGRAM)?;
    let unscaled = PROGRAM.replace("scaled(&args)?;", "");
    let (_, without_scaled) = build(&unscaled)?;
    let (_, without_codecs) =
        build(&unscaled.replace(COMPRESSION, "let payload = tensor.bytes();"))?;

    let mut table = Table::new(["The default facade", "Measured"]);
    table.row([
        "Clean release build on two cores, with dependencies".into(),
        format!("{with_dependencies:.0} s"),
    ]);
    table.row(["The same, ndcast's own crates alone".into(), format!("{own_crates:.0} s")]);
    table.row([
        "Added to a stripped program that uses every layer".into(),
        format!("{:.0} kB", (full - bare) / 1e3),
    ]);
    table.row([
        "The same, without scaled casts".into(),
        format!("{:.0} kB", (without_scaled - bare) / 1e3),
    ]);
    table.row([
        "The same, also without the codecs and their zlib-rs".into(),
        format!("{:.0} kB", (without_codecs - bare) / 1e3),
    ]);
    bench.report.publish("build", &table)
}

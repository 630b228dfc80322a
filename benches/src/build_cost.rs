//! The time that the library takes to build, and the size that it adds to a program.

use std::fs;
use std::path::Path;

use anyhow::{Context, Result};

use crate::Bench;
use crate::loaded::Release;
use crate::process::{cargo, run};
use crate::report::{Table, figure, root};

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

/// Casts between dtypes that it learns only when it runs.
const KERNELS_PROGRAM: &str = r#"
fn main() -> Result<(), Box<dyn std::error::Error>> {
    let args: Vec<String> = std::env::args().collect();
    let caster = ndcast_kernels::Caster::new(args[1].parse()?, args[2].parse()?)?;
    let mut dst = args[3].clone().into_bytes();
    caster.run(args[0].as_bytes(), &mut dst, args.len())?;
    println!("{dst:?}");
    Ok(())
}
"#;

/// Clean builds of a program that takes `ndcast-kernels` alone, beside the release's.
pub(crate) fn kernels(bench: &mut Bench) -> Result<()> {
    let here = format!("path = '{}'", root().join("crates/ndcast-kernels").display());
    let mut table = Table::new(["`ndcast-kernels` alone", "ndcast", "Last release", "Ratio"]);
    for profile in ["release", "dev"] {
        let [ours, release] =
            [clean_build(&here, profile)?, clean_build(&Release::source()?, profile)?];
        let measures = ["CPU seconds, its own crate", "CPU seconds, all crates", "Program, MB"];
        for ((measure, ours), release) in measures.iter().zip(ours).zip(release) {
            let [a, b, c] = [ours, release, ours / release].map(figure);
            table.row([format!("{measure}, `{profile}`"), a, b, c]);
        }
    }
    bench.report.publish("kernel-build", &table)
}

/// The user and system seconds of the kernels' compiler and of all, and the program's megabytes.
fn clean_build(source: &str, profile: &str) -> Result<[f64; 3]> {
    let folder = tempfile::tempdir()?;
    let folder = folder.path();
    make_probe(folder, &format!("ndcast-kernels = {{ {source} }}"), KERNELS_PROGRAM)?;
    // GNU time wraps each run of the compiler. A user's dependencies are not built incrementally.
    let (_, output) = run(cargo(folder, &format!("build --profile {profile}"))
        .env("RUSTC_WRAPPER", "/usr/bin/time")
        .env("TIME", "timed %U %S %C")
        .env("CARGO_INCREMENTAL", "0"))?;
    let (mut own, mut all) = (None, 0.0);
    for line in String::from_utf8(output.stderr)?.lines() {
        if let ["timed", user, system, command] = Vec::from_iter(line.splitn(4, ' '))[..] {
            let seconds = user.parse::<f64>()? + system.parse::<f64>()?;
            all += seconds;
            if command.contains("--crate-name ndcast_kernels ") {
                own = Some(seconds);
            }
        }
    }
    let size = probe_size(folder, if profile == "dev" { "debug" } else { profile })?;
    Ok([own.context("the kernels' compiler was not timed")?, all, size / 1e6])
}

/// Writes a package whose manifest ends with these dependencies, and fetches them.
fn make_probe(folder: &Path, dependencies: &str, program: &str) -> Result<()> {
    let manifest =
        format!("[package]\nname = 'probe'\nedition = '2024'\n[dependencies]\n{dependencies}\n");
    fs::create_dir(folder.join("src"))?;
    fs::write(folder.join("src/main.rs"), program)?;
    fs::write(folder.join("Cargo.toml"), manifest)?;
    fs::copy(root().join("Cargo.lock"), folder.join("Cargo.lock"))?;
    run(&mut cargo(folder, "fetch")).map(drop)
}

fn probe_size(folder: &Path, profile_folder: &str) -> Result<f64> {
    let program = format!("target/{profile_folder}/probe{}", std::env::consts::EXE_SUFFIX);
    Ok(fs::metadata(folder.join(program))?.len() as f64)
}

pub(crate) fn facade(bench: &mut Bench) -> Result<()> {
    let folder = tempfile::tempdir()?;
    let folder = folder.path();
    let empty = r#"fn main() { println!("{:?}", std::env::args()); }"#;
    let facade = root().join("crates/ndcast");
    let manifest = format!("ndcast.path = '{}'\n[profile.release]\nstrip = true", facade.display());
    make_probe(folder, &manifest, empty)?;
    let build = |source: &str| -> Result<(f64, f64)> {
        fs::write(folder.join("src/main.rs"), source)?;
        let seconds = run(&mut cargo(folder, "build --release --jobs 2"))?.0;
        Ok((seconds, probe_size(folder, "release")?))
    };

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

//! What is measured from outside: the whole command, and the cost of building the library.

use std::fs;
use std::path::Path;
use std::process::{Command, Output};
use std::time::Instant;

use anyhow::{Context, Result, ensure};

use crate::Bench;
use crate::report::{Table, figure, root};

fn run(command: &mut Command) -> Result<(f64, Output)> {
    let start = Instant::now();
    let output = command.output().with_context(|| format!("cannot start {command:?}"))?;
    let seconds = start.elapsed().as_secs_f64();
    ensure!(
        output.status.success(),
        "{command:?} failed: {}",
        String::from_utf8_lossy(&output.stderr)
    );
    Ok((seconds, output))
}

fn cargo(folder: &Path, args: &str) -> Command {
    let mut command = Command::new(env!("CARGO"));
    command
        .current_dir(folder)
        .env("CARGO_TARGET_DIR", folder.join("target"))
        .args(args.split(' '));
    command
}

pub(crate) fn whole_job(bench: &mut Bench, model: &Path) -> Result<()> {
    run(&mut cargo(root(), "build --release --package ndcast-cli"))?;
    let ndcast = root().join("target/release/ndcast");
    let folder = tempfile::tempdir()?;
    let output = folder.path().join("output.safetensors");
    let convert = |threads| {
        let mut command = Command::new(&ndcast);
        command.arg("convert").args([model, &output]).args(["--to", "bf16"]).args(threads);
        command
    };
    let mut cp = Command::new("cp");
    cp.args([model, &output]);

    // Half of bf16's last place, and of its least subnormal.
    run(&mut convert(&[][..]))?;
    run(Command::new(&ndcast).arg("compare").args([model, &output]).args([
        "--rtol",
        "0.00390625",
        "--atol",
        "5e-41",
    ]))?;

    let mut jobs = [
        ("`cp`", cp),
        ("`ndcast convert`", convert(&[])),
        ("`ndcast convert --threads 1`", convert(&["--threads", "1"])),
    ];
    let mut best = [f64::INFINITY; 3];
    for _ in 0..10 {
        for ((_, command), best) in jobs.iter_mut().zip(&mut best) {
            fs::remove_file(&output)?;
            *best = best.min(run(command)?.0);
        }
    }
    let mut table = Table::new(["Program", "Seconds", "× the time of `cp`", "Peak memory, MiB"]);
    for ((name, command), seconds) in jobs.iter().zip(best) {
        fs::remove_file(&output)?;
        let mut timed = Command::new("/usr/bin/time");
        timed.args(["--format", "%M"]).arg(command.get_program()).args(command.get_args());
        let report = String::from_utf8(run(&mut timed).context("install GNU time")?.1.stderr)?;
        let kibibytes: f64 = report.lines().last().unwrap_or_default().parse()?;
        table.row([
            name.to_string(),
            format!("{seconds:.3}"),
            figure(seconds / best[0]),
            figure(kibibytes / 1024.0),
        ]);
    }
    bench.report.publish("command", &table)
}

/// Uses every default layer, and casts between dtypes that it learns only when it runs.
const PROGRAM: &str = r#"
use ndcast::{Caster, compression::Compressor, shape_info::ShapeInfo, tensor::Tensor};

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let args: Vec<String> = std::env::args().collect();
    let mut tensor = Tensor::zeros(args[1].parse()?, args[2].parse()?)?.cast(args[3].parse()?)?;
    let (dtype, count) = (tensor.dtype(), tensor.shape().element_count());
    Caster::new(dtype, args[4].parse()?)?.run(args[0].as_bytes(), tensor.bytes_mut(), count)?;
    let (_, payload) = Compressor::new(args[5].parse()?)?.compress(dtype, tensor.bytes(), count)?;
    println!("{payload:?} {:?}", ShapeInfo::new(&[args.len() as i64; 6][..])?);
    Ok(())
}
"#;

/// The line of the program that brings in the codecs, and with them zlib-rs.
const COMPRESSION: &str = "let (_, payload) = Compressor::new(args[5].parse()?)?.compress(dtype, tensor.bytes(), count)?;";

pub(crate) fn build_cost(bench: &mut Bench) -> Result<()> {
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
    let ours = ["", "-dtype", "-shape", "-shape-info", "-kernels", "-compression", "-tensor"];
    run(
        cargo(folder, "clean --release").args(ours.map(|layer| format!("--package=ndcast{layer}")))
    )?;
    let (own_crates, _) = build(empty)?;
    let (_, full) = build(PROGRAM)?;
    let (_, without_codecs) =
        build(&PROGRAM.replace(COMPRESSION, "let payload = tensor.bytes();"))?;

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
        "The same, without the codecs and their zlib-rs".into(),
        format!("{:.0} kB", (without_codecs - bare) / 1e3),
    ]);
    bench.report.publish("build", &table)
}

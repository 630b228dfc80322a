//! `ndcast convert --compress` and `--generation`, and `--layers`.

use std::fs;
use std::io::Write;

use crate::folder::Folder;

#[test]
fn layers_replace_the_coefficients_in_every_command() {
    let folder = Folder::new();
    folder.run("convert in.safetensors w.nd4j --only w").exits(0);
    let configuration = br#"{"confs": [{"layer": {"dense": {"nin": 2, "nout": 1}}}]}"#;
    let coefficients = fs::read(folder.path("w.nd4j")).unwrap();
    let mut zip = zip::ZipWriter::new(fs::File::create(folder.path("net.zip")).unwrap());
    for (name, content) in
        [("configuration.json", &configuration[..]), ("coefficients.bin", &coefficients)]
    {
        zip.start_file(name, zip::write::SimpleFileOptions::default()).unwrap();
        zip.write_all(content).unwrap();
    }
    zip.finish().unwrap();

    assert_eq!(folder.run("inspect net.zip").prints("coefficients").prints("--layers").stderr, "");
    assert!(!folder.run("inspect net.zip --layers").prints("0_W").stdout.contains("--layers"));
    folder.run("convert net.zip net.npz --layers").exits(0);
    assert_eq!(folder.dtypes("net.npz"), "0_W:f32 0_b:f32");
    folder.run("compare net.zip net.npz --layers").exits(0);
    folder.run("compare net.zip net.npz").exits(1);
}

#[test]
fn an_array_is_compressed_for_the_chosen_generation() {
    let folder = Folder::new();
    folder.run("convert in.safetensors w.nd4j --only w --compress gzip").exits(0);
    folder.run("inspect w.nd4j").prints("typed").prints("GZIP");

    folder
        .run("convert in.safetensors b.bin --only b --format nd4j --compress Unit8 --generation LONG")
        .exits(0)
        .tells("only ND4J 1.0.0-beta2 and beta3");
    folder.run("inspect b.bin").prints("long").prints("UINT8");
}

#[test]
fn a_lossy_algorithm_is_written_for_the_newest_generation_that_reads_it() {
    let folder = Folder::new();
    let command = "convert in.safetensors b.nd4j --only b --compress float16";
    folder.run(&format!("{command} --generation typed")).exits(1).tells("no ND4J reads FLOAT16");
    folder.run(&format!("{command} --to bf16")).exits(1).tells("has no bf16");
    assert_eq!(folder.names(), ["in.safetensors"]);

    folder.run(command).exits(0).tells("only ND4J 1.0.0-beta2 and beta3");
    folder.run("inspect b.nd4j").prints("long").prints("FLOAT16");
}

#[test]
fn the_aliases_are_refused_with_both_of_their_meanings() {
    let folder = Folder::new();
    let run =
        |name| folder.run(&format!("convert in.safetensors b.nd4j --only b --compress {name}"));
    run("fp16").exits(2).tells("means FLOAT8").tells("reads as FLOAT16");
    run("FP32").exits(2).tells("means FLOAT16").tells("reads as NOOP");
    run("zstd").exits(2).tells("\"zstd\"").tells("GZIP");
    run("custom").exits(1).tells("only a label");
    assert_eq!(folder.names(), ["in.safetensors"]);
}

#[test]
fn a_lossy_algorithm_overflows_as_a_cast_does() {
    let folder = Folder::new();
    let command = "convert in.safetensors w.nd4j --only w --compress int16";
    folder.run(command).exits(1).tells("--compress gzip").tells("--overflow saturate");
    folder.run(&format!("{command} --overflow saturate")).exits(0).tells("1 value overflowed");
}

#[test]
fn other_formats_refuse_both_flags() {
    let folder = Folder::new();
    for flag in ["--compress gzip", "--generation long"] {
        folder
            .run(&format!("convert in.safetensors out.npz {flag}"))
            .exits(1)
            .tells("only the nd4j");
    }
}

//! `ndcast convert --compress` and `--generation`.

use crate::folder::Folder;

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

//! `ndcast convert`.

use std::fs;

use ndcast::Backend;
use serde_json::json;

use crate::folder::Folder;

#[test]
fn the_sample_converts_with_one_line_that_names_the_back_end() {
    let folder = Folder::new();
    let sample = concat!(env!("CARGO_MANIFEST_DIR"), "/../../samples/tiny.safetensors");
    fs::copy(sample, folder.path("tiny.safetensors")).unwrap();
    let run =
        folder.run("convert tiny.safetensors out.safetensors --to BF16 --keep *norm*").exits(0);
    assert_eq!((run.stdout.lines().count(), &*run.stderr), (1, ""));
    run.prints("5 tensors (3 cast)").prints(&format!("on {}\n", Backend::best()));
    assert_eq!(
        folder.dtypes("out.safetensors"),
        "embed.weight:bf16 fc.weight:bf16 fc.bias:bf16 norm.weight:f32 steps:i64"
    );
}

#[test]
fn an_overflow_is_an_error_that_says_what_to_do() {
    let folder = Folder::new();
    let run = folder.run("convert in.safetensors out.npz --to f16").exits(1);
    run.tells(r#"tensor "w""#).tells("--keep 'w'").tells("--overflow saturate");
    assert_eq!(folder.names(), ["in.safetensors"]);

    let run = folder
        .run("convert in.safetensors out.safetensors --to f16 --overflow Saturate --json")
        .exits(0);
    let mut summary =
        run.tells(r#"tensor "w": 1 value overflowed, and 1 non-zero value became zero"#).json();
    assert_eq!(
        summary["tensors"].take()[0],
        json!({ "key": "w", "name": "w", "shape": [3], "from": "f32", "to": "f16", "cast": true, "bytes": 6, "overflowed": 1, "vanished": 1,
                "full_precision": false, "transposed": false, "file": null, "decoded_from": null, "scheme": null, "relative_rms_error": null })
    );
    let bytes = fs::metadata(folder.path("out.safetensors")).unwrap().len();
    assert_eq!(
        summary,
        json!({ "output": "out.safetensors", "format": "safetensors", "dry_run": false, "bytes": bytes,
                "backend": Backend::best().name(), "warnings": [], "notes": [], "dropped": [], "tensors": null,
                "files": [], "left_out": [], "relative_rms_error": null })
    );
}

#[test]
fn a_dry_run_shows_the_plan_and_the_true_size() {
    let folder = Folder::new();
    let arguments = "convert in.safetensors out.safetensors --to f8e5m2 --keep w --drop n";
    let run = folder.run(&format!("{arguments} --dry-run")).exits(0).tells("no scale is applied");
    let run = run.prints("w     keep f32").prints("b     cast f32 to f8e5m2").prints("n     drop");
    assert_eq!(folder.names(), ["in.safetensors"]);
    folder.run(arguments).exits(0);
    run.prints(&format!("({} bytes)", fs::metadata(folder.path("out.safetensors")).unwrap().len()));
}

#[test]
fn flags_choose_cast_and_rename() {
    let folder = Folder::new();
    folder.run("convert in.safetensors a.bin --format SAFETENSORS --to i32 --cast n --only [nb] --metadata k=a=b").exits(0);
    assert_eq!(folder.dtypes("a.bin"), "b:f32 n:i32");
    assert_eq!(folder.json("inspect a.bin")["metadata"], json!({ "format": "pt", "k": "a=b" }));

    for (flags, value) in [("", 1), ("--rounding nearest-even --force", 2)] {
        folder
            .run(&format!("convert in.safetensors b.npy --only b --cast b --to u8 {flags}"))
            .exits(0);
        assert_eq!(fs::read(folder.path("b.npy")).unwrap().last(), Some(&value));
    }
    folder.safetensors("p.safetensors", &[("arg:w", "U8", 1, &[1]), ("aux:m", "U8", 1, &[2])]);
    folder
        .run("convert p.safetensors p.npz --strip-prefix arg: --strip-prefix aux: --threads 1")
        .exits(0)
        .tells("metadata");
    assert_eq!(folder.dtypes("p.npz"), "w:u8 m:u8");
}

#[test]
fn each_refusal_names_a_way_out() {
    let folder = Folder::new();
    folder.safetensors(
        "q.safetensors",
        &[
            ("weight", "F8_E4M3", 1, &[1]),
            ("weight_scale", "F16", 1, &[0, 60]),
            ("six", "F6_E3M2", 4, &[0; 3]),
        ],
    );
    for (arguments, words) in [
        ("in.safetensors in.safetensors", "--force"),
        ("in.safetensors out.xyz", "--format"),
        ("in.safetensors out.npy", "--only"),
        ("in.safetensors out.npz --drop nothing", r#"no tensor matches "nothing""#),
        ("in.safetensors out.npz --to bf16", "try --to f32"),
        ("in.safetensors out.safetensors --to bf16 --exact", "--keep 'w'"),
        ("in.safetensors no/such/folder.npz", "folder.npz: cannot create"),
        ("q.safetensors out.safetensors", "--drop 'six'"),
        ("q.safetensors out.safetensors --drop six --to f32", "weight_scale"),
    ] {
        assert_eq!(folder.run(&format!("convert {arguments}")).exits(1).tells(words).stdout, "");
    }
    assert_eq!(folder.names(), ["in.safetensors", "q.safetensors"]);
}

#[test]
fn an_opaque_array_is_read_once_its_dtype_is_named() {
    let folder = Folder::new();
    let dict = b"{'descr':'<V2','fortran_order':False,'shape':(1,)}";
    fs::write(
        folder.path("b.npy"),
        [b"\x93NUMPY\x01\x00", &[dict.len() as u8, 0][..], dict, &[0xe0, 0x3f]].concat(),
    )
    .unwrap();
    folder.run("inspect b.npy").exits(0).prints("cannot be converted");
    folder.run("convert b.npy out.safetensors").exits(1).tells("--assume");
    folder.run("convert b.npy out.safetensors --assume bf16").exits(0);
    assert_eq!(folder.dtypes("out.safetensors"), "b:bf16");
    let findings = folder.run("compare out.safetensors in.safetensors --json").exits(1).json();
    assert_eq!(findings["tensors"][0]["verdict"], "equal");
}

#[test]
fn shards_and_the_file_itself_can_be_the_output() {
    let folder = Folder::new();
    folder.run("convert in.safetensors shards/").exits(0).prints("safetensors-shards");
    folder.run("convert shards model.index.json --force").exits(0);
    folder.run("compare shards model.index.json").exits(0);
    folder.run("convert in.safetensors in.safetensors --to f64 --force").exits(0);
    assert_eq!(folder.dtypes("in.safetensors"), "w:f64 b:f64 n:i8");
    folder.run("compare shards in.safetensors").exits(0);
}

#[test]
fn a_dry_run_shows_a_models_files_and_new_names() {
    let folder = Folder::new();
    std::fs::create_dir_all(folder.path("m/.git")).unwrap();
    std::fs::rename(folder.path("in.safetensors"), folder.path("m/model.safetensors")).unwrap();
    std::fs::write(folder.path("m/config.json"), r#"{"dtype":"float32"}"#).unwrap();
    let command =
        "convert m out --whole-model --to bf16 --rename ^w$ fc.weight --max-shard-size 6B";
    let run = folder.run(&format!("{command} --dry-run")).exits(0).prints("fc.weight");
    run.prints("model-00002-of-00002.safetensors").prints("left out").tells("\".git\"");
    assert_eq!(folder.names(), ["m"]);

    let summary = folder.json(command);
    assert_eq!(
        summary["files"][3],
        serde_json::json!({ "name": "config.json", "kind": "config", "bytes": 20 })
    );
    assert_eq!(summary["tensors"][0]["file"], "model-00001-of-00002.safetensors");
    assert_eq!(folder.dtypes("out"), "fc.weight:bf16 b:bf16 n:i8");
    folder.run("convert m out.safetensors --whole-model").exits(0);
    assert!(folder.path("out.safetensors/config.json").is_file());
    folder.run("convert m out --max-shard-size 0").exits(2);
}

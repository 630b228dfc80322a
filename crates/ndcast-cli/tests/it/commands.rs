//! Every command but `convert`, and what they all share.

use std::fs;
use std::io::Write;
use std::process::Stdio;

use serde_json::json;

use crate::folder::{Folder, Run};

#[test]
fn every_command_has_help_with_an_example_and_json() {
    let folder = Folder::new();
    for command in ["inspect", "show", "convert", "compare", "shape-info", "dtype", "completions"] {
        let help = folder.run(&format!("{command} --help")).exits(0);
        help.prints("Example").prints(&format!("  ndcast {command} ")).prints("--json");
    }
}

#[test]
fn arguments_that_do_not_parse_exit_with_2() {
    let folder = Folder::new();
    for arguments in [
        "",
        "frobnicate",
        "inspect",
        "convert a b --overflow wrap",
        "convert a b --cast w",
        "convert a b --metadata x",
    ] {
        assert_eq!(folder.run(arguments).exits(2).stdout, "");
    }
    folder.run("dtype fp8").exits(2).tells("f8e4m3fn").tells("f8e5m2");
    folder.run("convert a b --to flaot16").exits(2).tells("did you mean f16");
}

#[test]
fn a_file_that_cannot_be_read_exits_with_1() {
    let folder = Folder::new();
    assert_eq!(
        folder.run("inspect missing --json").exits(1).tells("error: missing: cannot open").stdout,
        ""
    );
    fs::write(folder.path("model.bin"), "GGUF....").unwrap();
    folder.run("inspect model.bin").exits(1).tells("GGUF");
}

#[test]
fn inspect_gives_the_size_of_quantised_blocks() {
    let folder = Folder::new();
    // One tensor and no metadata; then `w`, of one axis of 32, as Q8_0 at offset 0.
    let mut file = vec![0; 64 + 34];
    file[..5].copy_from_slice(b"GGUF\x03");
    for (at, byte) in [(8, 1), (24, 1), (32, b'w'), (33, 1), (37, 32), (45, 8)] {
        file[at] = byte;
    }
    fs::write(folder.path("m.gguf"), file).unwrap();
    folder.run("inspect m.gguf").prints("gguf (3): 1 tensor, 34 B").prints("Q8_0   [32]   34 B");
}

#[test]
fn inspect_lists_the_header() {
    let folder = Folder::new();
    let expected = "safetensors: 3 tensors, 18 B\n  format = pt\n\n\
        NAME  DTYPE  SHAPE  SIZE\nb     f32    [1]    4 B\nn     i8     [2]    2 B\nw     f32    [3]    12 B\n\n\
        DTYPE  TENSORS  PARAMETERS  SIZE\nf32    2        4           16 B\ni8     1        2           2 B\n";
    assert_eq!(folder.run("inspect in.safetensors").exits(0).stdout, expected);

    let mut listing = folder.json("inspect in.safetensors");
    assert_eq!(
        listing["tensors"].take()[0],
        json!({ "part": "", "key": "w", "name": "w", "dtype": "f32", "type_name": "F32", "shape": [3], "bytes": 12,
                "shard": null, "compression": null, "unconvertible": null, "stats": null })
    );
    assert_eq!(
        listing,
        json!({ "format": "safetensors", "version": null, "bytes": 18, "metadata": { "format": "pt" }, "warnings": [], "networks": [], "tensors": null,
                "dtypes": { "f32": { "tensors": 2, "parameters": 4, "bytes": 16 }, "i8": { "tensors": 1, "parameters": 2, "bytes": 2 } },
                "quantized": [] })
    );
}

#[test]
fn inspect_adds_stats_on_request() {
    let folder = Folder::new();
    folder
        .run("inspect in.safetensors --stats")
        .exits(0)
        .prints("-1e30  30000")
        .prints("█·········██");
    let mut stats = folder.json("inspect in.safetensors --stats")["tensors"][2]["stats"].take();
    assert_eq!(stats["histogram"][11], json!({ "from": 65536.0, "to": "inf", "count": 0 }));
    assert_eq!(stats["histogram"].take()[7], json!({ "from": 1.0, "to": 16.0, "count": 2 }));
    assert_eq!(
        stats,
        json!({ "min": 1, "max": 2, "zeros": 0, "nans": 0, "infinities": 0, "histogram": null,
                "fits": ["u4", "i4"], "fits_exactly": ["u4", "i4"] })
    );
}

#[test]
fn a_name_never_becomes_a_terminal_escape() {
    let folder = Folder::new();
    let name = "a\u{1b}[2J\u{9b}\u{202e}\u{200e}\u{200f}\"\nz";
    folder.safetensors("odd.safetensors", &[(name, "F32", 1, &1e9_f32.to_le_bytes())]);
    for arguments in [
        "inspect odd.safetensors --stats",
        "inspect odd.safetensors --json",
        "show odd.safetensors --json",
        "show odd.safetensors 2J",
        "compare odd.safetensors in.safetensors",
        "convert odd.safetensors o.npy --dry-run",
        "convert odd.safetensors o.npz --to f16",
        "convert odd.safetensors o.npz --to f16 --overflow native",
    ] {
        let Run { stdout, stderr, .. } = folder.run(arguments);
        let printed = stdout + &stderr;
        assert!(printed.contains("[2J"), "{printed}");
        assert!(
            !printed.contains(['\u{1b}', '\u{9b}', '\u{202e}', '\u{200e}', '\u{200f}'])
                && !printed.contains("\nz"),
            "{printed}"
        );
    }
    assert_eq!(folder.json("inspect odd.safetensors")["tensors"][0]["name"], name);
}

#[test]
fn compare_exits_with_1_on_a_difference() {
    let folder = Folder::new();
    folder.run("convert in.safetensors same.npz").exits(0);
    folder.run("compare in.safetensors same.npz").exits(0).prints("Equal: 3 tensors");

    folder.run("convert in.safetensors near.safetensors --to bf16").exits(0);
    folder
        .run("compare in.safetensors near.safetensors")
        .exits(1)
        .prints("values-differ")
        .prints("1 of 3");
    folder.run("compare in.safetensors near.safetensors --rtol 0.004").exits(0);

    folder.safetensors(
        "other.safetensors",
        &[("w", "U8", 1, &[0]), ("b", "U8", 1, &[2]), ("n", "F16", 2, &[0xff; 4])],
    );
    let findings =
        folder.run("compare in.safetensors other.safetensors --atol 0.25 --json").exits(1).json();
    assert_eq!(
        (&findings["equal"], &findings["max_absolute_error"]),
        (&json!(false), &json!("inf"))
    );
    assert_eq!(findings["tensors"][0]["verdict"], "shapes-differ");
    assert_eq!(
        findings["tensors"][1],
        json!({ "key": "b", "verdict": "equal", "mismatches": 0, "max_absolute_error": 0.25, "max_relative_error": 0.125,
                "relative_rms_error": 0.125, "cosine": 1.0, "worst_index": [0],
                "a": { "dtype": "f32", "type_name": "F32", "shape": [1] }, "b": { "dtype": "u8", "type_name": "U8", "shape": [1] } })
    );
}

#[test]
fn shape_info_decodes_a_pasted_buffer() {
    let folder = Folder::new();
    assert_eq!(
        folder.json("shape-info [2L, 3L, 5L, 5L, 1L, 8192L, 1L, 99L]"),
        json!({ "dtype": "f32", "shape": [3, 5], "strides": [5, 1], "ews": 1, "order": "c",
                "generation": "typed", "offset": 0, "element_count": 15, "computed_ews": 1 })
    );
    let old = folder.json("shape-info 2 3 5 1 3 8192 -1 102 --generation INT32");
    assert_eq!(
        (&old["dtype"], &old["offset"], &old["ews"]),
        (&json!(null), &json!(8192), &json!(-1))
    );
    folder.run("shape-info 2,3,5,5,1,8192,1,99").exits(0).prints("typed");
    folder.run("shape-info 2,3,5,5,1,0,1,98").exits(1).tells("98");

    let mut child = folder
        .command("shape-info - --json")
        .stdin(Stdio::piped())
        .stdout(Stdio::piped())
        .spawn()
        .unwrap();
    child
        .stdin
        .take()
        .unwrap()
        .write_all("\u{feff}{1, 4, 1,\r\n 0, 1, 99}\r\n".as_bytes())
        .unwrap();
    assert_eq!(Run::from(child.wait_with_output().unwrap()).exits(0).json()["shape"], json!([4]));
}

#[test]
fn dtype_describes_any_spelling() {
    let folder = Folder::new();
    folder
        .run("dtype torch.float8_e4m3fn")
        .exits(0)
        .prints("f8e4m3fn: float, 8 bits")
        .prints("-448 to 448")
        .prints("F8_E4M3");
    let mut description = folder.json("dtype <u8");
    let systems = description["systems"].take();
    assert!(
        systems
            .as_array()
            .unwrap()
            .contains(&json!({ "system": "numpy", "name": "uint64", "code": "<u8" }))
    );
    assert_eq!(
        description,
        json!({ "name": "u64", "kind": "unsigned", "bits": 64, "precision": 64, "min": 0, "max": u64::MAX, "min_positive": 1,
                "has_infinity": false, "has_nan": false, "casts_exactly_to": [], "systems": null })
    );
}

#[test]
fn completions_know_the_flags_and_their_values() {
    let folder = Folder::new();
    for shell in ["bash", "zsh", "fish"] {
        folder
            .run(&format!("completions {shell}"))
            .exits(0)
            .prints("strip-prefix")
            .prints("saturate");
    }
    assert_eq!(folder.json("completions bash")["shell"], "bash");
}

#[test]
fn a_closed_pipe_is_no_failure() {
    let folder = Folder::new();
    for arguments in [
        "inspect in.safetensors",
        "dtype f16 --json",
        "completions zsh",
        "convert in.safetensors o.npz",
    ] {
        let (reader, writer) = std::io::pipe().unwrap();
        drop(reader);
        let status =
            folder.command(arguments).stderr(writer.try_clone().unwrap()).stdout(writer).status();
        assert_eq!(status.unwrap().code(), Some(0), "{arguments}");
    }
    assert!(folder.path("o.npz").exists());
}

//! Folders and shards, and what an output may replace.

use std::fs;
use std::ops::ControlFlow;
use std::time::SystemTime;

use ndcast_io::{Checkpoint, CompareOptions, ConvertOptions, DType, ErrorKind, Format};
use serde_json::{Value, json};

use crate::support::{assert_fails, dtypes, le, safetensors_with};
use crate::tree::{Tree, weights};

const INDEX: &str = "m/model.safetensors.index.json";
const FIRST: &str = "model-00001-of-00002.safetensors";

fn force() -> ConvertOptions {
    ConvertOptions::new().to(DType::BF16).overwrite(true)
}

fn sharded(count: usize) -> Tree {
    let tree = Tree::new();
    tree.shards(INDEX, "model-#.safetensors", count);
    tree
}

#[test]
fn an_input_is_replaced_only_if_it_is_named_as_the_output() {
    let tree = sharded(2);
    tree.write("one/model.safetensors", weights(&["w"]));
    tree.shards("other/model.safetensors.index.json", "model-#.safetensors", 2);
    let before = tree.contents(".");
    for (input, output, words) in [
        ("m", "m/bf16.index.json", "a file of the input"),
        ("m", "one/../m/bf16.index.json", "a file of the input"),
        ("one/model.safetensors", "one/", "a file of the input"),
        ("m", "other/bf16.index.json", "a shard of"),
    ] {
        assert_fails(tree.convert(input, output, force()), ErrorKind::Options, words);
    }
    assert_eq!(tree.contents("."), before);
    for (input, output) in [("m", INDEX), (INDEX, "m"), ("one", "one")] {
        tree.convert(input, output, force()).unwrap();
    }
    assert_eq!(dtypes(&tree.read(&format!("m/{FIRST}"))), "t1:bf16");
}

#[cfg(unix)]
#[test]
fn links_in_a_folder_are_replaced_and_what_they_lead_to_is_not() {
    let tree = sharded(2);
    for name in tree.names("m") {
        tree.link(&format!("links/{name}"), &format!("../m/{name}"));
        tree.link(&format!("snapshot/{name}"), &format!("../links/{name}"));
    }
    let before = tree.contents("m");
    for output in ["m", "links"] {
        assert_fails(tree.convert("snapshot", output, force()), ErrorKind::Options, "of the input");
    }
    tree.convert("snapshot", "snapshot", force()).unwrap();
    tree.convert("m", "links", force()).unwrap();
    assert_eq!(tree.contents("m"), before);
    assert_eq!(dtypes(&tree.read(&format!("snapshot/{FIRST}"))), "t1:bf16");

    tree.write("real.safetensors", "old").link("named.safetensors", "real.safetensors");
    assert!(tree.convert("m", "named.safetensors", force()).unwrap().contains("real.safetensors"));
    assert_eq!(dtypes(&tree.read("real.safetensors")), "t1:bf16 t2:bf16");

    tree.link("pipeline/vae", "../m");
    assert_fails(
        tree.convert_model("pipeline", "pipeline", force()),
        ErrorKind::Options,
        "leads out",
    );
    assert_eq!(tree.contents("m"), before);
}

#[test]
fn old_weights_that_hide_new_ones_are_named() {
    let tree = sharded(2);
    tree.write("out/model.safetensors", weights(&["old"]));
    assert_fails(
        tree.convert_model("m", "out", force()),
        ErrorKind::Options,
        "model.safetensors\" holds",
    );
    assert_eq!(tree.names("out"), ["model.safetensors"]);
    assert!(tree.convert("m", "out", force()).unwrap().contains("model.safetensors\" holds"));
    let both = Checkpoint::open(tree.path("out")).unwrap();
    assert!(both.warnings()[0].to_string().contains("also holds \"model.safetensors\""));
}

#[test]
fn variants_keep_their_names() {
    let tree = Tree::new();
    let index = "v/model.safetensors.index.fp16.json";
    tree.shards(index, "model.fp16-#.safetensors", 2);
    assert_eq!(tree.convert("v", "out/", force()).unwrap(), "");
    assert_eq!(tree.names("out"), tree.names("v"));
    tree.convert("v", "named/model.safetensors.index.fp16.json", force()).unwrap();
    assert_eq!(tree.names("named"), tree.names("v"));

    tree.shards("v/model.safetensors.index.json", "model-#.safetensors", 3);
    let base = tree.read("v/model.safetensors.index.json");
    tree.convert(index, "v", force()).unwrap();
    assert_eq!(tree.read("v/model.safetensors.index.json"), base);

    let name = "model.safetensors.index.bf16.json";
    tree.convert("v", &format!("v/{name}"), force().index_name(name)).unwrap();
    assert_eq!(dtypes(&tree.read("v/model.bf16-00003-of-00003.safetensors")), "t3:bf16");
    assert_eq!(dtypes(&tree.read("v/model-00003-of-00003.safetensors")), "t3:f32");
}

#[test]
fn half_a_model_and_a_name_too_many_are_told() {
    let tree = Tree::new();
    tree.write(&format!("m/{FIRST}"), weights(&["w"]));
    assert!(tree.convert("m", "a.safetensors", force()).unwrap().contains("one of 2 shards"));

    tree.write(
        INDEX,
        json!({ "weight_map": { "w": FIRST, "head": format!("./{FIRST}") } }).to_string(),
    );
    assert_fails(tree.convert("m", "out/", force()), ErrorKind::Unconvertible, "does not hold it");
    tree.convert("m", "out/", force().drop("head")).unwrap();
    assert_eq!(Checkpoint::open(tree.path("out")).unwrap().entries().len(), 1);
}

#[test]
fn metadata_that_a_cast_makes_false_is_updated_or_named() {
    let tree = Tree::new();
    let metadata = r#"{"sshs_model_hash":"a","crc_num":"1","ss_sd_model_hash":"b","note":"c"}"#;
    tree.write("m/a.safetensors", safetensors_with(metadata, &[("w", "F32", &[], le(&[1_f32]))]));
    let index =
        json!({ "metadata": { "dtype": "float32" }, "weight_map": { "w": "a.safetensors" } });
    tree.write(INDEX, index.to_string());
    assert!(
        tree.convert("m", "out/", force()).unwrap().contains(r#"["crc_num", "sshs_model_hash"]"#)
    );
    let index: Value =
        serde_json::from_slice(&tree.read("out/model.safetensors.index.json")).unwrap();
    assert_eq!(index["metadata"]["dtype"], "bfloat16");
    assert_eq!(tree.convert("m", "same/", ConvertOptions::new()).unwrap(), "");
}

#[test]
fn a_rename_that_fails_halfway_is_undone() {
    let tree = sharded(4);
    tree.convert("m", "out/", ConvertOptions::new()).unwrap();
    fs::remove_file(tree.path("out/model-00002-of-00004.safetensors")).unwrap();
    let third = "out/model-00003-of-00004.safetensors";
    let mut expected = tree.contents("out");
    expected.remove(&third[4..]);
    expected.insert(format!("{}/mine", &third[4..]), b"mine".to_vec());

    let checkpoint = Checkpoint::open(tree.path("m")).unwrap();
    let plan = force().plan(&checkpoint, Format::SafetensorsShards).unwrap().on_progress(|_| {
        if fs::remove_file(tree.path(third)).is_ok() {
            tree.write(&format!("{third}/mine"), "mine");
        }
        ControlFlow::Continue(())
    });
    assert_fails(plan.save(tree.path("out")), ErrorKind::Io, "00003-of-00004");
    assert_eq!(tree.contents("out"), expected);
}

#[test]
fn an_input_that_changes_meanwhile_is_an_error() {
    // The last of so many shards is not held open.
    for (count, shard) in [(2, FIRST), (40, "model-00040-of-00040.safetensors")] {
        let tree = sharded(count);
        let checkpoint = Checkpoint::open(tree.path("m")).unwrap();
        let plan =
            force().plan(&checkpoint, Format::Safetensors).unwrap().on_progress(|progress| {
                if progress.done() == progress.total() {
                    let file =
                        fs::File::options().write(true).open(tree.path(&format!("m/{shard}")));
                    file.unwrap().set_modified(SystemTime::UNIX_EPOCH).unwrap();
                }
                ControlFlow::Continue(())
            });
        assert_fails(plan.save(tree.path("out.safetensors")), ErrorKind::Changed, shard);
        assert!(!tree.path("out.safetensors").exists());
        assert_fails(
            CompareOptions::new().compare(&checkpoint, &checkpoint),
            ErrorKind::Changed,
            shard,
        );
    }
}

#[test]
fn a_file_with_bytes_that_were_not_read_is_not_converted_onto_itself() {
    let tree = Tree::new();
    tree.write("m/model.safetensors", [weights(&["w"]), b"more".to_vec()].concat());
    for path in ["m/model.safetensors", "m"] {
        assert_fails(tree.convert(path, path, force()), ErrorKind::Options, "were not read");
    }
    assert!(tree.convert("m", "out.safetensors", force()).unwrap().contains("4 bytes after"));
}

#[test]
fn shards_are_split_and_merged_to_a_size() {
    let tree = Tree::new();
    let tensor = |name, len: usize| (name, "U8", [len], vec![1; len]);
    let tensors =
        [tensor("a", 4), tensor("b", 6), tensor("big", 11), tensor("c", 1), tensor("d", 9)];
    let tensors = tensors
        .each_ref()
        .map(|(name, dtype, shape, bytes)| (*name, *dtype, &shape[..], bytes.clone()));
    tree.write("in.safetensors", safetensors_with(r#"{"k":"v"}"#, &tensors));
    let sized = |size| ConvertOptions::new().max_shard_size(size).overwrite(true);

    tree.convert("in.safetensors", "m/", sized(10)).unwrap();
    let shards =
        [1, 2, 3].map(|n| dtypes(&tree.read(&format!("m/model-0000{n}-of-00003.safetensors"))));
    assert_eq!(shards, ["a:u8 b:u8", "big:u8", "c:u8 d:u8"]);
    tree.convert("m", "m", sized(31)).unwrap();
    assert_eq!(tree.names("m"), ["model.safetensors"]);
    tree.convert("in.safetensors", "plain.safetensors", ConvertOptions::new()).unwrap();
    assert_eq!(tree.read("m/model.safetensors"), tree.read("plain.safetensors"));
    assert_fails(tree.convert("m", "x.safetensors", sized(10)), ErrorKind::Options, "in a folder");
}

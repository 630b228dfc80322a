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
    tree.convert("m", "named.safetensors", force()).unwrap();
    assert_eq!(dtypes(&tree.read("named.safetensors")), "t1:bf16 t2:bf16");
    assert_eq!(tree.text("real.safetensors"), "old");
    tree.write("blob", weights(&["w"])).link("own.safetensors", "blob");
    tree.convert("own.safetensors", "own.safetensors", force()).unwrap();
    assert_eq!(tree.read("blob"), weights(&["w"]));

    tree.link("pipeline/vae", "../m");
    assert_fails(
        tree.convert_model("pipeline", "pipeline", force()),
        ErrorKind::Options,
        "leads out",
    );
    assert_eq!(tree.contents("m"), before);
}

#[test]
fn old_weights_go_only_by_force_and_nothing_else_goes() {
    let tree = sharded(2);
    tree.shards("out/model.safetensors.index.json", "old-#.safetensors", 3);
    tree.shards("out/model.safetensors.index.fp16.json", "model.fp16-#.safetensors", 2);
    let mine = ["notes.txt", "lora.safetensors", "pytorch_model.bin"];
    let old = ["model.safetensors", "model-00004-of-00006.safetensors", "hf_quant_config.json"];
    for name in mine.iter().chain(&old) {
        tree.write(&format!("out/{name}"), weights(&["old"]));
    }
    let mut expected = tree.names("out");
    expected.retain(|name| name.contains("fp16") || mine.contains(&&**name));
    expected.extend(tree.names("m"));
    expected.sort();
    tree.convert("m", "out", force()).unwrap();
    assert_eq!(tree.names("out"), expected);

    for name in old {
        tree.write(&format!("{name}.d/{name}"), weights(&["old"]));
        assert_fails(
            tree.convert("m", &format!("{name}.d"), ConvertOptions::new()),
            ErrorKind::Exists,
            name,
        );
    }
}

#[test]
fn of_one_file_and_an_index_the_one_that_loaders_take_is_read() {
    let tree = sharded(2);
    tree.write("m/model.safetensors", weights(&["loaded"]));
    assert!(tree.convert("m", "out/", force()).unwrap().contains("is passed over"));
    assert_eq!(tree.names("out"), ["model.safetensors"]);
    assert_eq!(dtypes(&tree.read("out/model.safetensors")), "loaded:bf16");
}

#[test]
fn a_run_that_ends_during_another_is_wholly_replaced_or_refused() {
    let tree = sharded(3);
    let checkpoint = Checkpoint::open(tree.path("m")).unwrap();
    let meanwhile = |output: &'static str| {
        let (tree, mut is_done) = (&tree, false);
        force().plan(&checkpoint, Format::SafetensorsShards).unwrap().on_progress(move |_| {
            if !std::mem::replace(&mut is_done, true) {
                tree.convert("m", output, force().to(DType::F16).max_shard_size(100)).unwrap();
            }
            ControlFlow::Continue(())
        })
    };
    meanwhile("out/").save(tree.path("out/")).unwrap();
    assert_eq!(tree.names("out"), tree.names("m"));
    assert!(meanwhile("m").save(tree.path("m")).is_err());
    assert_eq!(tree.names("m"), ["model.safetensors"]);
}

#[test]
fn a_folder_that_a_killed_run_left_is_refused_until_it_is_restored() {
    for old in [".ndcast-run.old", ".ndcast-a1B2c3.old"] {
        let tree = sharded(2);
        tree.write(&format!("m/{old}/{FIRST}"), weights(&["t1"]))
            .write("one.safetensors", weights(&["w"]));
        for (input, output) in
            [("m", "m"), ("m", "out/"), (INDEX, "a.npz"), ("one.safetensors", "m")]
        {
            assert_fails(tree.convert(input, output, force()), ErrorKind::Unfinished, old);
        }
        fs::remove_dir_all(tree.path(&format!("m/{old}"))).unwrap();
        tree.convert("m", "m", force()).unwrap();
    }
}

#[test]
fn a_plan_is_not_saved_under_another_formats_extension() {
    let (tree, file) = (Tree::new(), weights(&["w"]));
    let checkpoint = Checkpoint::from_bytes(&file).unwrap();
    let plan = force().plan(&checkpoint, Format::Safetensors).unwrap();
    for name in ["a.npz", "a.onnx", "a.ckpt", "a.PT"] {
        assert_fails(plan.save(tree.path(name)), ErrorKind::Options, "the name says");
    }
    plan.save(tree.path("a.bin")).unwrap();
}

#[test]
fn an_index_may_hold_nan_and_one_in_utf16_is_named() {
    let tree = sharded(2);
    let index = tree.text(INDEX).replacen('{', r#"{"metadata": {"loss": NaN, "n": 3}, "#, 1);
    tree.write(INDEX, &index).convert("m", "out/", force()).unwrap();
    let written: Value =
        serde_json::from_slice(&tree.read("out/model.safetensors.index.json")).unwrap();
    assert_eq!(written["metadata"], json!({ "loss": null, "n": 3, "total_size": 8 }));

    let utf16 = |text: &str| {
        Vec::from_iter(format!("\u{feff}{text}").encode_utf16().flat_map(u16::to_le_bytes))
    };
    tree.write("m/config.json", utf16("{}"));
    assert_fails(tree.convert("m", "no/", force()), ErrorKind::Malformed, "UTF-16");
    tree.write(INDEX, utf16(&index));
    assert_fails(Checkpoint::open(tree.path("m")), ErrorKind::Malformed, "UTF-16");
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
    for output in ["a.safetensors", "out/"] {
        assert_fails(tree.convert("m", output, force()), ErrorKind::Incomplete, "one of 2 shards");
    }
    assert_fails(
        tree.convert_model("m", "out/", force()),
        ErrorKind::Incomplete,
        "one of 2 shards",
    );
    tree.convert(&format!("m/{FIRST}"), "a.safetensors", force()).unwrap();

    tree.write(
        INDEX,
        json!({ "weight_map": { "w": FIRST, "head": format!("./{FIRST}") } }).to_string(),
    );
    assert_fails(tree.convert("m", "out/", force()), ErrorKind::Unconvertible, "does not hold it");
    tree.convert("m", "out/", force().drop("head")).unwrap();
    assert_eq!(Checkpoint::open(tree.path("out")).unwrap().entries().len(), 1);
}

#[test]
fn metadata_that_a_cast_makes_false_is_updated_or_dropped() {
    let tree = Tree::new();
    let metadata = r#"{"sshs_model_hash":"a","crc_num":"1","ss_sd_model_hash":"b","note":"c"}"#;
    tree.write("m/a.safetensors", safetensors_with(metadata, &[("w", "F32", &[], le(&[1_f32]))]));
    let index =
        json!({ "metadata": { "dtype": "float32" }, "weight_map": { "w": "a.safetensors" } });
    tree.write(INDEX, index.to_string());
    assert!(
        tree.convert(INDEX, "out/", force()).unwrap().contains(r#"["crc_num", "sshs_model_hash"]"#)
    );
    let index: Value =
        serde_json::from_slice(&tree.read("out/model.safetensors.index.json")).unwrap();
    assert_eq!(index["metadata"]["dtype"], "bfloat16");
    let output = Checkpoint::open(tree.path("out")).unwrap();
    assert!(output.metadata().keys().eq(["note", "ss_sd_model_hash"]));
    assert_eq!(tree.convert(INDEX, "same/", ConvertOptions::new()).unwrap(), "");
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
fn a_second_record_after_the_first_is_never_dropped() {
    let npy = crate::support::npy("|u1", "(1,)", &[7]);
    let npz = crate::numpy::zip_of(&[("a.npy", &npy)]);
    for file in [[&weights(&["a"]), &weights(&["b"])], [&npy, &npy], [&npz, &npz], [&npy, &npz]] {
        assert_fails(
            Checkpoint::from_bytes(&file.map(Vec::clone).concat()),
            ErrorKind::Incomplete,
            ".distcp",
        );
    }
    assert!(Checkpoint::from_bytes(&[npy, vec![0; 4]].concat()).is_ok());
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
    tree.convert(
        "in.safetensors",
        "plain.safetensors",
        ConvertOptions::new().metadata("format", "pt"),
    )
    .unwrap();
    assert_eq!(tree.read("m/model.safetensors"), tree.read("plain.safetensors"));
    assert_fails(tree.convert("m", "x.safetensors", sized(10)), ErrorKind::Options, "in a folder");
}

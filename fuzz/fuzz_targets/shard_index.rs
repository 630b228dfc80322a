//! A shard index never reaches a file outside its folder. Exactly the tensors of the shards that it
//! names can be read, and planned anew.

#![no_main]

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::sync::LazyLock;
use std::{env, fs, process};

use ndcast_io::{Checkpoint, ConvertOptions, Format};
use ndcast_shape::Shape;
use ndcast_tensor::TensorView;
use serde_json::Value;

ndcast_fuzz::target!(check, seeds);

/// Holds the shards `a`, `b` and `sub/c`; `out` is beside it. Each has one tensor of that name.
static FOLDER: LazyLock<PathBuf> = LazyLock::new(|| {
    // Several processes may run this target at once.
    let own = format!("shard-index-files/{}/in", process::id());
    let folder = env::current_exe().unwrap().with_file_name(own);
    fs::create_dir_all(folder.join("sub")).unwrap();
    for (shard, name) in [("a", "a"), ("b", "b"), ("sub/c", "c"), ("../out", "out")] {
        let tensor = TensorView::from_slice(Shape::scalar(), &[1_u8]).unwrap();
        let checkpoint = Checkpoint::from_tensors([(name, tensor)]).unwrap();
        let plan = ConvertOptions::new().plan(&checkpoint, Format::Safetensors);
        fs::write(folder.join(shard), plan.unwrap().to_vec().unwrap().0).unwrap();
    }
    folder
});

fn check(data: &[u8]) {
    let path = FOLDER.join("index.json");
    fs::write(&path, data).unwrap();
    let Ok(checkpoint) = Checkpoint::open(&path) else {
        return;
    };
    if checkpoint.format() != Some(Format::SafetensorsShards) {
        return;
    }
    assert!(checkpoint.read("out").is_err());

    // A tensor that no shard holds is listed, but cannot be read.
    let mut readable = BTreeSet::new();
    for entry in checkpoint.entries() {
        let tensor = checkpoint.read(entry.key());
        assert_eq!(tensor.is_ok(), entry.unconvertible().is_none());
        if let Ok(tensor) = tensor {
            assert_eq!(tensor.bytes(), [1]);
            readable.insert(entry.key());
        }
    }
    // A tree cannot hold all that the reader may pass over, such as the number 1e999.
    if let Ok(index) = serde_json::from_slice::<Value>(data) {
        let shards = index["weight_map"].as_object().unwrap().values();
        let held = shards.map(|shard| Path::new(shard.as_str().unwrap()).file_name().unwrap());
        assert_eq!(readable, held.map(|name| name.to_str().unwrap()).collect());
    }

    let planned = |options: ConvertOptions| {
        options.plan(&checkpoint, Format::SafetensorsShards).ok().map(|it| it.tensors().count())
    };
    let is_whole = readable.len() == checkpoint.entries().len();
    assert_eq!(planned(ConvertOptions::new()), is_whole.then_some(readable.len()));
    if !readable.is_empty() {
        let only = readable.iter().fold(ConvertOptions::new(), |options, &key| options.only(key));
        assert_eq!(planned(only), Some(readable.len()));
    }
}

fn seeds() -> Vec<&'static str> {
    vec![
        r#"{"metadata":{"total_size":3,"x":[1.5,{"y":null}]},"weight_map":{"a":"a","b":"./b","c":"sub/c"}}"#,
        r#"{"weight_map":{"a":"a","tied":"a","c":"b"}}"#,
        r#"{"weight_map":{"out":"../out"}}"#,
        "\u{feff}{\"weight_map\":{\"out\":\"sub/\\u002e./../out\"}}",
    ]
}

//! A shard index never reaches a file outside its folder, and one that opens can be planned anew.

#![no_main]

use std::path::PathBuf;
use std::sync::LazyLock;
use std::{env, fs};

use ndcast_io::{Checkpoint, ConvertOptions, Format};
use ndcast_shape::Shape;
use ndcast_tensor::TensorView;

ndcast_fuzz::target!(check, seeds);

/// Holds the shards `a`, `b` and `sub/c`; `out` is beside it. Each has one tensor of that name.
static FOLDER: LazyLock<PathBuf> = LazyLock::new(|| {
    let folder = env::current_exe().unwrap().with_file_name("shard-index-files").join("in");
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
    // A tensor that no shard holds is listed, but cannot be read.
    assert!(checkpoint.read("out").is_err());
    for entry in checkpoint.entries() {
        match entry.unconvertible() {
            None => assert_eq!(checkpoint.read(entry.key()).unwrap().bytes(), [1]),
            Some(_) => assert!(checkpoint.read(entry.key()).is_err()),
        }
    }
    if checkpoint.entries().iter().all(|entry| entry.unconvertible().is_none()) {
        let plan = ConvertOptions::new().plan(&checkpoint, Format::SafetensorsShards);
        assert_eq!(plan.unwrap().tensors().count(), checkpoint.entries().len());
    }
}

fn seeds() -> Vec<&'static str> {
    vec![
        r#"{"metadata":{"total_size":3,"x":[1.5,{"y":null}]},"weight_map":{"a":"a","b":"./b","c":"sub/c"}}"#,
        r#"{"weight_map":{"out":"../out"}}"#,
        "\u{feff}{\"weight_map\":{\"out\":\"sub/\\u002e./../out\"}}",
    ]
}

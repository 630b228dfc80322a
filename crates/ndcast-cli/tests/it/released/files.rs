//! What a release wrote opens whole, with the values that the release itself read from it.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::path::{Path, PathBuf};

use ndcast::io::{Checkpoint, Format};
use serde::Deserialize;
use serde_json::json;
use sha2::{Digest, Sha256};

use super::{read, released};
use crate::folder::{Folder, Run};

/// A file or a folder, as its release described it. Each tensor is given as its [`summary`].
#[derive(Deserialize)]
struct Contents {
    format: String,
    metadata: BTreeMap<String, String>,
    tensors: BTreeMap<String, String>,
    /// The quantised weights, as `f32`.
    decoded: BTreeMap<String, String>,
}

/// All that any release wrote. Nothing may be missing from the record, or from the files.
fn written() -> Vec<(PathBuf, Contents)> {
    let paths = |folder| fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path());
    let mut written = Vec::new();
    for release in paths(released()).filter(|path| path.join("commands.txt").exists()) {
        let (files, record) = (release.join("files"), read(release.join("contents.json")));
        let record: BTreeMap<String, Contents> = serde_json::from_str(&record).unwrap();
        let recorded = BTreeSet::from_iter(record.keys().map(|name| files.join(name)));
        assert_eq!(BTreeSet::from_iter(paths(files.clone())), recorded);
        written.extend(record.into_iter().map(|(name, contents)| (files.join(name), contents)));
    }
    written
}

/// A tensor's dtype, its shape, and the SHA-256 of its elements.
fn summary(checkpoint: &Checkpoint<'_>, key: &str) -> String {
    let tensor = checkpoint.read(key).unwrap();
    let digest: String =
        Sha256::digest(tensor.bytes()).iter().map(|byte| format!("{byte:02x}")).collect();
    format!("{} {} {digest}", tensor.dtype(), json!(tensor.shape().extents()))
}

/// Runs the command on a released file, which goes after the first argument.
fn run_on(path: &Path, folder: &Folder, action: &str, rest: &str) {
    let output = folder.command(action).arg(path).args(rest.split(' ')).output().unwrap();
    Run::from(output).exits(0);
}

#[test]
fn every_tensor_and_all_metadata_are_read_as_they_were() {
    let folder = Folder::new();
    for (path, then) in written() {
        let checkpoint = Checkpoint::open(&path).unwrap();
        assert_eq!(checkpoint.format().map(Format::name), Some(&*then.format), "{path:?}");
        for (key, value) in &then.metadata {
            assert_eq!(checkpoint.metadata().get(key), Some(value), "{path:?}: {key}");
        }
        let keys = checkpoint.entries().iter().map(|entry| entry.key());
        let tensors = keys.map(|key| (key.to_owned(), summary(&checkpoint, key)));
        assert_eq!(BTreeMap::from_iter(tensors), then.tensors, "{path:?}");
        run_on(&path, &folder, "inspect", "--stats");
    }
}

#[test]
fn every_quantised_weight_decodes_as_it_did() {
    let quantised =
        Vec::from_iter(written().into_iter().filter(|(_, then)| !then.decoded.is_empty()));
    assert!(!quantised.is_empty());
    for (path, then) in quantised {
        let folder = Folder::new();
        run_on(&path, &folder, "convert", "decoded.safetensors --dequantize --to f32");
        let decoded = Checkpoint::open(folder.path("decoded.safetensors")).unwrap();
        for (name, expected) in &then.decoded {
            assert_eq!(&summary(&decoded, name), expected, "{path:?}: {name}");
        }
    }
}

#[test]
fn the_record_has_every_format_that_was_written() {
    let formats = BTreeSet::from_iter(written().into_iter().map(|(_, then)| then.format));
    let all = "safetensors safetensors-shards npy npz mxnet djl mindspore nd4j nd4j-serde";
    assert!(all.split(' ').all(|format| formats.contains(format)), "{formats:?}");
}

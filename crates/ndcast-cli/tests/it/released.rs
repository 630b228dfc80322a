//! What each release wrote and printed, as `cargo xtask record-release` kept it.

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use serde_json::Value;

use crate::folder::{NDCAST, Run};

struct Release {
    files: PathBuf,
    /// Each command's arguments, and its JSON.
    commands: Vec<(String, Value)>,
}

fn releases() -> Vec<Release> {
    let folders = fs::read_dir(Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/released"));
    let read = |folder: PathBuf| {
        let text = |name| fs::read_to_string(folder.join(name)).unwrap();
        let (commands, answers) = (text("commands.txt"), text("answers.jsonl"));
        let commands = commands.lines().filter(|line| !line.is_empty() && !line.starts_with('#'));
        assert_eq!(commands.clone().count(), answers.lines().count());
        let answers = answers.lines().map(|line| serde_json::from_str(line).unwrap());
        Release {
            files: folder.join("files"),
            commands: commands.map(str::to_owned).zip(answers).collect(),
        }
    };
    let releases: Vec<_> = folders.unwrap().map(|folder| read(folder.unwrap().path())).collect();
    assert!(!releases.is_empty());
    releases
}

/// Runs a command, which must exit as it did and print all that it did.
fn repeat(folder: &Path, arguments: &str, then: &Value) {
    let mut command = Command::new(NDCAST);
    command.args(arguments.split(' ')).arg("--json").current_dir(folder);
    let run = Run::from(command.output().unwrap()).exits((then["equal"] == false).into());
    assert_covers(&run.json(), then, arguments);
}

/// Every key that was there still is, with its value. Only warnings and the CPU may differ.
fn assert_covers(now: &Value, then: &Value, place: &str) {
    match (now, then) {
        (Value::Object(now), Value::Object(then)) => {
            for (key, then) in then {
                let place = format!("{place}: {key}");
                let now = now.get(key).unwrap_or_else(|| panic!("{place} is gone"));
                if key != "warnings" && key != "backend" {
                    assert_covers(now, then, &place);
                }
            }
        }
        (Value::Array(now), Value::Array(then)) => {
            assert_eq!(now.len(), then.len(), "{place}");
            now.iter().zip(then).for_each(|(now, then)| assert_covers(now, then, place));
        }
        _ => assert_eq!(now, then, "{place}"),
    }
}

/// The bytes of each file under a folder, by its relative path.
fn contents(folder: &Path) -> BTreeMap<PathBuf, Vec<u8>> {
    let mut files = BTreeMap::new();
    for file in fs::read_dir(folder).unwrap().map(Result::unwrap) {
        let name = PathBuf::from(file.file_name());
        if file.path().is_dir() {
            let inner = contents(&file.path()).into_iter();
            files.extend(inner.map(|(path, bytes)| (name.join(path), bytes)));
        } else {
            files.insert(name, fs::read(file.path()).unwrap());
        }
    }
    files
}

#[test]
fn what_a_release_wrote_opens_whole() {
    for Release { files, commands } in releases() {
        let reads = commands.iter().filter(|(arguments, _)| arguments.starts_with("inspect"));
        for (arguments, answer) in reads.clone() {
            repeat(&files, arguments, answer);
        }
        let formats: Vec<_> = reads.map(|(_, answer)| &answer["format"]).collect();
        let written = "safetensors safetensors-shards npy npz mxnet djl mindspore nd4j nd4j-serde";
        assert!(written.split(' ').all(|format| formats.contains(&&format.into())));
    }
}

#[test]
fn the_same_commands_give_the_same_bytes_and_json() {
    for Release { files, commands } in releases() {
        let folder = tempfile::tempdir().unwrap();
        fs::copy(files.join("tiny.safetensors"), folder.path().join("tiny.safetensors")).unwrap();
        for (arguments, answer) in &commands {
            repeat(folder.path(), arguments, answer);
        }
        let (now, then) = (contents(folder.path()), contents(&files));
        assert!(now.keys().eq(then.keys()), "{:?}", now.keys());
        for (path, bytes) in now {
            assert!(bytes == then[&path], "{} differs", path.display());
        }
    }
}

//! The commands that the README shows.

use std::fs;
use std::path::Path;

use crate::folder::Folder;

#[test]
fn every_command_succeeds() {
    let root = Path::new(env!("CARGO_MANIFEST_DIR")).join("../..");
    let folder = Folder::new();
    fs::create_dir(folder.path("samples")).unwrap();
    fs::copy(root.join("samples/tiny.safetensors"), folder.path("samples/tiny.safetensors"))
        .unwrap();

    let readme = fs::read_to_string(root.join("README.md")).unwrap();
    let starts = ["$ ndcast ", "cargo run --release -p ndcast-cli -- "];
    let commands: Vec<_> = readme
        .lines()
        .filter_map(|line| starts.iter().find_map(|start| line.strip_prefix(start)))
        .collect();
    assert_eq!(commands.len(), 5);
    for arguments in commands {
        folder.run(&arguments.replace('\'', "")).exits(0);
    }
}

//! A folder to run the binary in.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::{Command, Output};

use ndcast::shape::Shape;
use ndcast::tensor::TensorView;
use serde_json::{Value, json};
use tempfile::TempDir;

pub(crate) const NDCAST: &str = env!("CARGO_BIN_EXE_ndcast");

pub(crate) struct Folder(TempDir);

pub(crate) struct Run {
    pub(crate) code: Option<i32>,
    pub(crate) stdout: String,
    pub(crate) stderr: String,
}

impl Folder {
    /// Holds `in.safetensors`, in which `w` has one value too large for `f16` and one too small.
    pub(crate) fn new() -> Self {
        let folder = Self(tempfile::tempdir().unwrap());
        let w = [30000_f32, -1e30, 1e-9].map(f32::to_le_bytes).concat();
        let tensors = [
            ("w", "F32", 3, &w[..]),
            ("b", "F32", 1, &1.75_f32.to_le_bytes()),
            ("n", "I8", 2, &[1, 2]),
        ];
        folder.safetensors("in.safetensors", &tensors);
        folder
    }

    /// Writes vectors, each a name, a type, a length and bytes.
    pub(crate) fn safetensors(&self, file: &str, tensors: &[(&str, &str, usize, &[u8])]) {
        let (mut header, mut data) = (r#"{"__metadata__":{"format":"pt"}"#.to_owned(), Vec::new());
        for &(name, dtype, len, bytes) in tensors {
            let offsets = [data.len(), data.len() + bytes.len()];
            header += &format!(
                ",{}:{}",
                json!(name),
                json!({ "dtype": dtype, "shape": [len], "data_offsets": offsets })
            );
            data.extend(bytes);
        }
        header.push('}');
        fs::write(
            self.path(file),
            [&(header.len() as u64).to_le_bytes(), header.as_bytes(), &data].concat(),
        )
        .unwrap();
    }

    /// Writes `f32` tensors, each a name, extents and values.
    pub(crate) fn floats(&self, file: &str, tensors: &[(&str, &[usize], &[f32])]) {
        let views = tensors.iter().map(|&(name, extents, values)| {
            (name, TensorView::from_slice(Shape::new(extents).unwrap(), values).unwrap())
        });
        ndcast::io::save(self.path(file), views).unwrap();
    }

    pub(crate) fn path(&self, file: &str) -> PathBuf {
        self.0.path().join(file)
    }

    pub(crate) fn names(&self) -> Vec<String> {
        let files = fs::read_dir(self.0.path()).unwrap();
        let mut names: Vec<_> =
            files.map(|file| file.unwrap().file_name().into_string().unwrap()).collect();
        names.sort();
        names
    }

    /// The command with these arguments, which are split at spaces.
    pub(crate) fn command(&self, arguments: &str) -> Command {
        let mut command = Command::new(NDCAST);
        command.args(arguments.split_whitespace()).current_dir(self.0.path());
        command
    }

    pub(crate) fn run(&self, arguments: &str) -> Run {
        self.command(arguments).output().unwrap().into()
    }

    #[track_caller]
    pub(crate) fn json(&self, arguments: &str) -> Value {
        self.run(&format!("{arguments} --json")).exits(0).json()
    }

    /// `name:dtype` for each tensor of a file.
    pub(crate) fn dtypes(&self, file: &str) -> String {
        let listing = self.json(&format!("inspect {file}"));
        let pairs = listing["tensors"]
            .as_array()
            .unwrap()
            .iter()
            .map(|tensor| format!("{}:{}", tensor["key"], tensor["dtype"]));
        pairs.collect::<Vec<_>>().join(" ").replace('"', "")
    }
}

/// Copies a file, or a folder with all that is in it.
pub(crate) fn copy(from: &Path, to: &Path) {
    if from.is_dir() {
        fs::create_dir_all(to).unwrap();
        for entry in fs::read_dir(from).unwrap().map(Result::unwrap) {
            copy(&entry.path(), &to.join(entry.file_name()));
        }
    } else {
        fs::create_dir_all(to.parent().unwrap()).unwrap();
        fs::copy(from, to).unwrap();
    }
}

impl From<Output> for Run {
    fn from(output: Output) -> Self {
        Self {
            code: output.status.code(),
            stdout: String::from_utf8(output.stdout).unwrap(),
            stderr: String::from_utf8(output.stderr).unwrap(),
        }
    }
}

impl Run {
    #[track_caller]
    pub(crate) fn exits(self, code: i32) -> Self {
        assert_eq!(self.code, Some(code), "{}{}", self.stdout, self.stderr);
        self
    }

    #[track_caller]
    pub(crate) fn prints(self, words: &str) -> Self {
        assert!(self.stdout.contains(words), "{}", self.stdout);
        self
    }

    #[track_caller]
    pub(crate) fn tells(self, words: &str) -> Self {
        assert!(self.stderr.contains(words), "{}", self.stderr);
        self
    }

    #[track_caller]
    pub(crate) fn json(&self) -> Value {
        serde_json::from_str(&self.stdout).unwrap()
    }
}

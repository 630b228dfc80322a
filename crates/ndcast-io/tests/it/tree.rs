//! Folders of files to convert.

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};

use ndcast_io::{Checkpoint, ConvertOptions, Error, Format, Model};
use serde_json::json;

use crate::layouts::told;
use crate::support::{le, safetensors};

pub(crate) struct Tree(tempfile::TempDir);

/// A safetensors file in which each name has two `f32`.
pub(crate) fn weights(names: &[&str]) -> Vec<u8> {
    safetensors(&Vec::from_iter(
        names.iter().map(|&name| (name, "F32", &[2][..], le(&[1_f32, 2.0]))),
    ))
}

impl Tree {
    pub(crate) fn new() -> Self {
        Self(tempfile::tempdir().unwrap())
    }

    pub(crate) fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    fn place(&self, name: &str) -> PathBuf {
        let path = self.path(name);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        path
    }

    pub(crate) fn write(&self, name: &str, content: impl AsRef<[u8]>) -> &Self {
        fs::write(self.place(name), content).unwrap();
        self
    }

    #[cfg(unix)]
    pub(crate) fn link(&self, name: &str, target: &str) -> &Self {
        std::os::unix::fs::symlink(target, self.place(name)).unwrap();
        self
    }

    /// Writes shards of one tensor each, `t1` and so on, under an index. `#` is a shard's number.
    pub(crate) fn shards(&self, index: &str, shard: &str, count: usize) -> &Self {
        let mut map = BTreeMap::new();
        for number in 1..=count {
            let name = shard.replace('#', &format!("{number:05}-of-{count:05}"));
            let path = Path::new(index).with_file_name(&name);
            self.write(path.to_str().unwrap(), weights(&[&format!("t{number}")]));
            map.insert(format!("t{number}"), name);
        }
        self.write(index, json!({ "weight_map": map }).to_string())
    }

    pub(crate) fn read(&self, name: &str) -> Vec<u8> {
        fs::read(self.path(name)).unwrap()
    }

    pub(crate) fn text(&self, name: &str) -> String {
        String::from_utf8(self.read(name)).unwrap()
    }

    /// The bytes of every file under a folder. An empty folder ends in a slash.
    pub(crate) fn contents(&self, folder: &str) -> BTreeMap<String, Vec<u8>> {
        let mut found = BTreeMap::new();
        for file in fs::read_dir(self.path(folder)).unwrap().map(Result::unwrap) {
            let name = file.file_name().into_string().unwrap();
            if file.path().is_dir() {
                let inner = self.contents(&format!("{folder}/{name}"));
                found.extend(inner.is_empty().then(|| (format!("{name}/"), Vec::new())));
                found.extend(
                    inner.into_iter().map(|(path, bytes)| (format!("{name}/{path}"), bytes)),
                );
            } else {
                found.insert(name, fs::read(file.path()).unwrap());
            }
        }
        found
    }

    pub(crate) fn names(&self, folder: &str) -> Vec<String> {
        self.contents(folder).into_keys().collect()
    }

    /// Converts a checkpoint, and gives the warnings.
    pub(crate) fn convert(
        &self,
        input: &str,
        output: &str,
        options: ConvertOptions,
    ) -> Result<String, Error> {
        let (checkpoint, output) = (Checkpoint::open(self.path(input))?, self.path(output));
        let plan = options.plan(&checkpoint, Format::for_output(&output, None)?)?;
        plan.save(output).map(|_| told(&plan))
    }

    pub(crate) fn convert_model(
        &self,
        input: &str,
        output: &str,
        options: ConvertOptions,
    ) -> Result<String, Error> {
        let model = Model::open(self.path(input))?;
        let plan = options.plan_model(&model)?;
        plan.save(self.path(output)).map(|_| told(&plan))
    }
}

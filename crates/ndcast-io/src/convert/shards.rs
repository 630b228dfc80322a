//! Saving a plan as shards and their index.

use std::ffi::OsStr;
use std::path::Path;

use super::plan::Plan;
use super::report::Report;
use super::staging::Staging;
use crate::error::{Error, Result};
use crate::format::Format;
use crate::formats::{self, INDEX_NAME, SHARD_NAME};
use crate::writer::{Output, Sink};

impl Plan<'_> {
    /// Each output, under the name of the shard that it comes from.
    fn shards(&self) -> impl Iterator<Item = (&str, &Output)> {
        let names = self.checkpoint.index.shards.iter().map(|shard| &*shard.name);
        let own = self.input_name(Format::Safetensors).and_then(OsStr::to_str);
        names.chain([own.unwrap_or(SHARD_NAME)]).zip(&self.outputs)
    }

    /// The name of the input file, if both the name and the content are of `format`.
    fn input_name(&self, format: Format) -> Option<&OsStr> {
        let path = self.checkpoint.path().filter(|path| Format::from_path(path) == Some(format))?;
        path.file_name().filter(|_| self.checkpoint.format() == Some(format))
    }

    pub(super) fn shard_index(&self) -> Result<Vec<u8>> {
        formats::index_text(self.shards(), &self.checkpoint.index)
    }

    pub(super) fn save_shards(&self, path: &Path) -> Result<Report> {
        let index_path = if !path.is_dir() && Format::from_path(path) == Some(self.format) {
            path.to_owned()
        } else {
            path.join(self.input_name(self.format).unwrap_or(INDEX_NAME.as_ref()))
        };
        let folder = index_path.parent().unwrap_or(path);

        let mut staging = Staging::new(self.overwrite);
        let index = staging.target_in_new_folders(&index_path)?;
        let mut targets = Vec::new();
        for (name, _) in self.shards() {
            if folder.join(name) == index_path {
                return Err(
                    Error::options("a shard has the name of the index").in_file(&*index_path)
                );
            }
            targets.push(staging.target_in_new_folders(&folder.join(name))?);
        }
        let report = self.run(|run| {
            for (target, output) in targets.into_iter().zip(&self.outputs) {
                staging.stage(target, |file| run.write(output, file))?;
            }
            let text = self.shard_index()?;
            staging.stage(index, |file| file.put(&text))?;
            run.output_len += text.len() as u64;
            run.poll()
        })?;
        staging.commit()?;
        Ok(report)
    }
}
